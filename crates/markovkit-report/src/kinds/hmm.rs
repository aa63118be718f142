//! The hidden states behind the data, and what each looks like.

use markovkit::{Data, Measurements, Reading, Result, StateOptions, Table, Verbs, grouped};
use serde_json::{Value, json};

use super::{at, table};
use crate::charts::diagram::Transitions;
use crate::charts::marks::{bars, line, on_panel, pick, points, rounded, unlisted};
use crate::charts::{BLUE, COLOURS, Chart, GREY, Gallery, RED, colour, faded, merged, short};
use crate::sequences::{Keyed, LONGEST, Sequence};
use crate::thin;

/// Measured columns that are drawn.
const COLUMNS: usize = 3;

/// The states that get a colour: all, or the most visited.
struct States {
    names: Vec<String>,
    shares: Vec<f64>,
    note: String,
}

impl States {
    fn title(&self, state: usize) -> String {
        let name = &self.names[state];
        if name.parse::<f64>().is_ok() {
            format!("state {name}")
        } else {
            name.clone()
        }
    }
}

pub(super) fn galleries(model: &dyn Verbs, data: Option<&Data<'_>>) -> Result<Vec<Gallery>> {
    let named = |name| model.table(name, &Default::default());
    let all = named("states")?;
    let (names, shares) = (all.to_strings("state")?, all.to_numbers("share")?);
    let (shown, note) = match names.len() > COLOURS.len() {
        true => (
            thin::largest(&shares, COLOURS.len()),
            format!(
                " The {} most visited of {} states.",
                COLOURS.len(),
                grouped(names.len() as u64)
            ),
        ),
        false => ((0..names.len()).collect(), String::new()),
    };
    let states = States {
        names: at(&names, &shown),
        shares: at(&shares, &shown),
        note,
    };
    let observed = data.map(|data| model.measurements(data)).transpose()?;

    let mut galleries = Vec::new();
    if let (
        Some(data),
        Some(Measurements {
            table: rows,
            reading: roles,
        }),
    ) = (data, &observed)
    {
        galleries.push(over_time(
            model,
            data,
            Keyed::new(rows.clone(), roles, &[])?,
            roles,
            &states,
        )?);
    }
    let mut charts =
        vec![Transitions::new(&named("transitions")?, &names, &shares)?.diagram(colour)];
    charts.extend(distributions(
        &named("distributions")?,
        observed.as_ref().map(|observed| &observed.table),
        &states,
    )?);
    charts.extend(
        table(model, "selection")?
            .filter(|tried| tried.len() > 1)
            .as_ref()
            .map(selection)
            .transpose()?,
    );
    galleries.push(Gallery::of(charts));
    Ok(galleries)
}

fn over_time(
    model: &dyn Verbs,
    data: &Data<'_>,
    keyed: Keyed,
    roles: &Reading,
    states: &States,
) -> Result<Gallery> {
    let options = StateOptions::default();
    let chances = |table: &Table| {
        states
            .names
            .iter()
            .map(|name| table.to_numbers(&format!("p_{name}")))
            .collect::<Result<Vec<_>>>()
    };
    let filtered = chances(&model.filter(data, &options)?)?;
    let hindsight = model.smooth(data, &options)?;
    let smoothed = chances(&hindsight)?;
    let names = &roles.columns[..roles.columns.len().min(COLUMNS)];
    let columns: Vec<Measured> = names
        .iter()
        .map(|name| Measured::new(&keyed.table, name))
        .collect::<Result<_>>()?;

    keyed.gallery(LONGEST, |Sequence { rows, .. }, room| {
        let note = "Each point has the colour of its likeliest state in hindsight. Below, the states' probabilities as known at the time (filtered) and in hindsight (smoothed).";
        let mut chart = Chart::new("The states over time", note.to_owned() + &states.note);
        for (panel, column) in columns.iter().enumerate() {
            let rows = thin::extremes(rows, &[&column.values], room);
            let likeliest = hindsight.select(&["state"])?.take(&rows).to_strings("state")?;
            let thread = line(&names[panel], &keyed.times(&rows)?, pick(&column.values, &rows), "#cfd5dc");
            chart = chart.traces([on_panel(panel, merged(unlisted(thread), json!({"line": {"width": 1}, "hoverinfo": "skip", "hovertemplate": null})))]);
            for (state, name) in states.names.iter().enumerate() {
                let own: Vec<usize> = rows.iter().zip(&likeliest).filter(|(_, found)| *found == name).map(|(&row, _)| row).collect();
                let trace = points(&states.title(state), &keyed.times(&own)?, pick(&column.values, &own), colour(state));
                chart = chart.traces([on_panel(panel, merged(trace, json!({"showlegend": panel == 0, "legendgroup": state})))]);
            }
            chart = chart.layout(column.ticks(panel));
        }
        for (panel, chances) in (columns.len()..).zip([&filtered, &smoothed]) {
            let rows = thin::extremes(rows, &Vec::from_iter(chances.iter().map(Vec::as_slice)), room / 2);
            let times = keyed.times(&rows)?;
            chart = chart.traces(chances.iter().enumerate().map(|(state, chances)| {
                let rounded = json!(Vec::from_iter(rows.iter().map(|&row| (chances[row] * 1e3).round() / 1e3)));
                let area = json!({"stackgroup": panel, "fillcolor": faded(colour(state), 0.75), "line": {"width": 0}, "legendgroup": state});
                on_panel(panel, merged(unlisted(line(&states.title(state), &times, rounded, colour(state))), area))
            }));
            chart = chart.layout(json!({format!("yaxis{}", panel + 1): {"range": [0, 1], "tickformat": ".0%", "tickvals": [0, 1], "fixedrange": true}}));
        }
        let share = if columns.len() == 1 { 2.0 } else { 1.2 };
        let panels = names.iter().map(|name| (name.as_str(), share)).chain([("filtered", 0.75), ("smoothed", 0.75)]);
        Ok(vec![chart.panels(keyed.time_name(), &Vec::from_iter(panels))])
    })
}

/// A measured column: numbers, or the codes of symbols.
struct Measured {
    values: Vec<f64>,
    symbols: Vec<String>,
}

impl Measured {
    fn new(table: &Table, name: &str) -> Result<Self> {
        let (values, symbols) = match table.column(name)? {
            markovkit::Column::Coded { codes, .. } => {
                let values = Vec::from_iter(
                    codes
                        .iter()
                        .map(|&code| if code < 0 { f64::NAN } else { code.into() }),
                );
                let firsts = (0..=codes.iter().copied().max().unwrap_or(0))
                    .take(13)
                    .map(|code| {
                        codes
                            .iter()
                            .position(|&found| found == code)
                            .unwrap_or(usize::MAX)
                    });
                (
                    values,
                    table
                        .select(&[name])?
                        .take(&Vec::from_iter(firsts))
                        .to_strings(name)?,
                )
            }
            _ => (table.to_numbers(name)?, Vec::new()),
        };
        Ok(Self { values, symbols })
    }

    /// Names the symbols on the axis of `panel`, if they are few.
    fn ticks(&self, panel: usize) -> Value {
        let axis = if panel == 0 {
            "yaxis".into()
        } else {
            format!("yaxis{}", panel + 1)
        };
        match self.symbols.len() {
            0 => json!({}),
            count @ ..=12 => {
                json!({axis: {"tickvals": Vec::from_iter(0..count), "ticktext": Vec::from_iter(self.symbols.iter().map(|symbol| short(symbol, 14)))}})
            }
            _ => json!({axis: {"showticklabels": false}}),
        }
    }
}

fn distributions(
    densities: &Table,
    observed: Option<&Table>,
    states: &States,
) -> Result<Vec<Chart>> {
    let (columns, owners) = (
        densities.to_strings("column")?,
        densities.to_strings("state")?,
    );
    let (values, symbols, heights) = (
        densities.to_numbers("value")?,
        densities.to_strings("symbol")?,
        densities.to_numbers("density")?,
    );
    let mut names: Vec<&String> = Vec::new();
    columns.iter().for_each(|name| {
        names.extend((names.len() < 2 * COLUMNS && !names.contains(&name)).then_some(name))
    });
    let draw = |name: &String| {
        let rows_of = |state: &String| {
            Vec::from_iter(
                (0..columns.len()).filter(|&row| columns[row] == *name && owners[row] == *state),
            )
        };
        let rows = Vec::from_iter(states.names.iter().map(rows_of));
        let titles = Vec::from_iter((0..rows.len()).map(|state| states.title(state)));
        let title = format!("What each state looks like: {name}");
        if rows[0].iter().all(|&row| values[row].is_nan()) {
            let overall = |place: usize| {
                rows.iter()
                    .zip(&states.shares)
                    .map(|(rows, share)| share * heights[rows[place]])
                    .sum()
            };
            let top = thin::largest(&Vec::from_iter((0..rows[0].len()).map(overall)), 10);
            let series = rows.iter().enumerate().map(|(state, rows)| {
                (
                    &*titles[state],
                    at(&heights, &at(rows, &top)),
                    colour(state),
                )
            });
            let chart = Chart::new(title, format!("The likeliest symbols.{}", states.note))
                .axes("probability in the state", "");
            return Ok(bars(
                chart,
                &at(&symbols, &at(&rows[0], &top)),
                &Vec::from_iter(series),
                ".1%",
            ));
        }
        let measured = observed.and_then(|table| table.to_numbers(name).ok());
        let curves = rows.iter().enumerate().map(|(state, rows)| {
            let weighted = rounded(rows.iter().map(|&row| heights[row] * states.shares[state]));
            line(
                &titles[state],
                &pick(&values, rows),
                weighted,
                colour(state),
            )
        });
        let note = format!(
            "Each state's distribution, weighted by its share of the rows.{}",
            states.note
        );
        Ok(Chart::new(title, note)
            .axes(name, "density")
            .traces(measured.and_then(histogram))
            .traces(curves))
    };
    names.into_iter().map(draw).collect()
}

/// The histogram of all but the farthest thousandth, as a density.
fn histogram(mut values: Vec<f64>) -> Option<Value> {
    values.retain(|value| !value.is_nan());
    values.sort_unstable_by(f64::total_cmp);
    let trimmed = values.len() / 2000;
    let (low, high) = (*values.get(trimmed)?, values[values.len() - 1 - trimmed]);
    let bins = (values.len() as f64).sqrt().clamp(8.0, 60.0).round();
    // Whole numbers need bins of whole widths, or some would hold more of them than others.
    let (start, width) = match values.iter().all(|value| value.fract() == 0.0) {
        true => (low - 0.5, ((high - low + 1.0) / bins).ceil()),
        false => (low, (high - low) / bins * (1.0 + 1e-9)),
    };
    let edges = Vec::from_iter((0..=bins as u32).map(|bin| start + width * f64::from(bin)));
    let below =
        |edge: f64| values.partition_point(|&value| value < edge) as f64 / values.len() as f64;
    let used = edges.windows(2).filter(|pair| pair[0] <= high);
    (width > 0.0).then(|| json!({
        "type": "bar", "name": "data", "marker": {"color": faded(GREY, 0.4)}, "width": width * 0.96,
        "x": rounded(used.clone().map(|pair| pair[0] + width / 2.0)),
        "y": rounded(used.map(|pair| (below(pair[1]) - below(pair[0])) / width)),
        "hovertemplate": "about %{x:.4~g}: <b>%{y:.3~g}</b><extra></extra>",
    }))
}

fn selection(tried: &Table) -> Result<Chart> {
    let (counts, scores) = (tried.to_numbers("states")?, tried.to_numbers("bic")?);
    let chosen = thin::largest(&tried.to_numbers("chosen")?, 1);
    let traces = [
        merged(
            line("BIC", &json!(counts), json!(scores), BLUE),
            json!({"mode": "lines+markers"}),
        ),
        merged(
            points(
                "chosen",
                &pick(&counts, &chosen),
                pick(&scores, &chosen),
                RED,
            ),
            json!({"marker": {"size": 13}}),
        ),
    ];
    let chart = Chart::new(
        "How many states",
        "The lower the BIC, the better the fit for the parameters spent.",
    );
    Ok(chart
        .axes("states", "BIC")
        .traces(traces)
        .layout(json!({"xaxis": {"tickvals": counts}})))
}
