//! The series coloured by state, over the states' probabilities.

use markovkit::{Column, Data, Measurements, Result, StateOptions, Table, Verbs};
use serde_json::{Value, json};

use super::{COLUMNS, States};
use crate::charts::marks::{axis, line, on_panel, pick, points, unlisted};
use crate::charts::{Chart, colour, faded, merged, short};
use crate::kinds::{Story, numbers};
use crate::sequences::{Keyed, LONGEST, Sequence};
use crate::thin;
use crate::words::{leading, percent};

const NOTE: &str = "Each point has the colour of its likeliest state in hindsight. Below, the states' \
                    probabilities as known at the time (filtered) and in hindsight (smoothed).";

pub(super) fn add(
    story: &mut Story,
    model: &dyn Verbs,
    data: &Data<'_>,
    measured: &Measurements,
    states: &States,
) -> Result<()> {
    let keyed = Keyed::new(measured.table.clone(), &measured.reading, &[])?;
    let headings = Vec::from_iter(states.names.iter().map(|name| format!("p_{name}")));
    let filtered = numbers(&model.filter(data, &StateOptions::default())?, &headings)?;
    let hindsight = model.smooth(data, &StateOptions::default())?;
    let smoothed = numbers(&hindsight, &headings)?;
    let (likeliest, all_states) = hindsight.to_codes("state")?;
    let all_columns = &measured.reading.columns;
    let names = &all_columns[..all_columns.len().min(COLUMNS)];
    let columns: Vec<Measured> = names
        .iter()
        .map(|name| Measured::new(&keyed.table, name))
        .collect::<Result<_>>()?;

    if let [Sequence { rows, .. }] = &keyed.sequences[..] {
        let last = Vec::from_iter(filtered.iter().map(|chances| chances[rows[rows.len() - 1]]));
        story
            .findings
            .extend(thin::largest(&last, 1).into_iter().map(|state| {
                format!(
                    "The last row is in state {} with a probability of {}.",
                    states.mention(state),
                    percent(last[state])
                )
            }));
    }
    let note = format!(
        "{NOTE}{}{}",
        states.note,
        leading(names.len(), all_columns.len(), "columns")
    );
    story.galleries.push(keyed.gallery(LONGEST, |Sequence { rows, .. }, room| {
        let mut chart = Chart::new("The states over time", &note);
        for (panel, column) in columns.iter().enumerate() {
            let rows = thin::cloud(rows, &[&column.values], room);
            let thread = line(&names[panel], &keyed.times(&rows)?, pick(&column.values, &rows), "#cfd5dc");
            let faint = json!({"line": {"width": 1}, "hoverinfo": "skip", "hovertemplate": null});
            chart = chart.traces([on_panel(panel, merged(unlisted(thread), faint))]);
            for (state, name) in states.names.iter().enumerate() {
                let is_own = |&row: &usize| all_states.get(likeliest[row] as usize) == Some(name);
                let own = Vec::from_iter(rows.iter().copied().filter(is_own));
                let trace = points(&states.title(state), &keyed.times(&own)?, pick(&column.values, &own), colour(state));
                let legend = json!({"showlegend": panel == 0, "legendgroup": state});
                chart = chart.traces([on_panel(panel, merged(trace, legend))]);
            }
            chart = chart.layout(column.ticks(panel));
        }
        for (panel, chances) in (columns.len()..).zip([&filtered, &smoothed]) {
            let scale = json!({"range": [0, 1], "tickformat": ".0%", "tickvals": [0, 1], "fixedrange": true});
            let traces = stack(&keyed, rows, room / 2, chances, states)?;
            let stacked = |trace| on_panel(panel, merged(trace, json!({"stackgroup": panel})));
            chart = chart.traces(traces.into_iter().map(stacked)).layout(json!({axis("yaxis", panel): scale}));
        }
        let share = if columns.len() == 1 { 2.0 } else { 1.2 };
        let panels = names.iter().map(|name| (name.as_str(), share)).chain([("filtered", 0.75), ("smoothed", 0.75)]);
        Ok(vec![chart.panels(keyed.time_name(), &Vec::from_iter(panels))])
    })?);
    Ok(())
}

/// An area for each state. Where `rows` are too many, each stretch of them shows its mean.
fn stack(
    keyed: &Keyed,
    rows: &[usize],
    room: usize,
    chances: &[Vec<f64>],
    states: &States,
) -> Result<Vec<Value>> {
    let stretches = rows.chunks(rows.len().div_ceil(room));
    let times = keyed.times(&Vec::from_iter(
        stretches.clone().map(|rows| rows[rows.len() / 2]),
    ))?;
    let area = |(state, chances): (usize, &Vec<f64>)| {
        let mean =
            |rows: &[usize]| rows.iter().map(|&row| chances[row]).sum::<f64>() / rows.len() as f64;
        let means = stretches
            .clone()
            .map(|rows| (mean(rows) * 1e3).round() / 1e3)
            .collect();
        let style = json!({"fillcolor": faded(colour(state), 0.75), "line": {"width": 0}, "legendgroup": state});
        merged(
            unlisted(line(&states.title(state), &times, means, colour(state))),
            style,
        )
    };
    Ok(chances.iter().enumerate().map(area).collect())
}

/// A measured column: numbers, or the codes of symbols.
struct Measured {
    values: Vec<f64>,
    symbols: Vec<String>,
}

impl Measured {
    fn new(table: &Table, name: &str) -> Result<Self> {
        if !matches!(table.column(name)?, Column::Coded { .. }) {
            return Ok(Self {
                values: table.to_numbers(name)?,
                symbols: Vec::new(),
            });
        }
        let (codes, symbols) = table.to_codes(name)?;
        let value = |&code: &i32| if code < 0 { f64::NAN } else { code.into() };
        Ok(Self {
            values: codes.iter().map(value).collect(),
            symbols,
        })
    }

    /// Names the symbols on the axis of `panel`, if they are few.
    fn ticks(&self, panel: usize) -> Value {
        let texts = self.symbols.iter().map(|symbol| short(symbol, 14));
        let ticks = match self.symbols.len() {
            0 => json!({}),
            count @ ..=12 => {
                json!({"tickvals": Vec::from_iter(0..count), "ticktext": Vec::from_iter(texts)})
            }
            _ => json!({"showticklabels": false}),
        };
        json!({axis("yaxis", panel): ticks})
    }
}
