//! What each state looks like in each column.

use markovkit::{Result, Table};
use serde_json::{Value, json};

use super::{COLUMNS, States};
use crate::charts::marks::{bars, line, pick, rounded};
use crate::charts::{Chart, GREY, colour, faded};
use crate::kinds::at;
use crate::thin;
use crate::words::{leading, percent, quoted, rough, shortened};

const SYMBOLS: usize = 10;

/// The table `distributions`, for the leading columns and the states that are shown.
pub(super) struct Distributions<'s> {
    states: &'s States,
    /// Each column's name, and the rows of each state.
    columns: Vec<(String, Vec<Vec<usize>>)>,
    values: Vec<f64>,
    symbols: Vec<String>,
    densities: Vec<f64>,
}

impl<'s> Distributions<'s> {
    pub fn new(table: &Table, states: &'s States) -> Result<Self> {
        let (owners, all_states) = table.to_codes("state")?;
        let place = |name| states.names.iter().position(|shown| shown == name);
        let places = Vec::from_iter(all_states.iter().map(place));
        let (kept, owners): (Vec<usize>, Vec<usize>) = (0..table.len())
            .filter_map(|row| Some((row, places[owners[row] as usize]?)))
            .unzip();
        let table = table.clone().take(&kept);
        let (codes, names) = table.to_codes("column")?;
        let empty = |name| (name, vec![Vec::new(); states.names.len()]);
        let mut columns = Vec::from_iter(names.into_iter().map(empty));
        for (row, (&column, state)) in codes.iter().zip(owners).enumerate() {
            columns[column as usize].1[state].push(row);
        }
        columns.retain(|(_, rows)| rows.iter().all(|rows| !rows.is_empty()));
        columns.truncate(2 * COLUMNS);
        let (values, densities) = (table.to_numbers("value")?, table.to_numbers("density")?);
        Ok(Self {
            states,
            columns,
            values,
            symbols: table.to_strings("symbol")?,
            densities,
        })
    }

    /// A sentence on the likeliest values of `state`.
    pub fn describe(&self, state: usize) -> String {
        let peak = |(name, rows): &(String, Vec<Vec<usize>>)| {
            let rows = &rows[state];
            let top = rows[*thin::largest(&at(&self.densities, rows), 1).first()?];
            if self.values[top].is_nan() {
                let (symbol, share) = (quoted(&self.symbols[top]), percent(self.densities[top]));
                return Some(format!("{} is most often {symbol} ({share})", quoted(name)));
            }
            let total = |of: &dyn Fn(usize) -> f64| {
                rows.iter()
                    .map(|&row| of(row) * self.densities[row])
                    .sum::<f64>()
            };
            let centre = total(&|row| self.values[row]) / total(&|_| 1.0);
            Some(format!("{} is around {}", quoted(name), rough(centre)))
        };
        match Vec::from_iter(self.columns.iter().take(COLUMNS).filter_map(peak)).join(", ") {
            none if none.is_empty() => none,
            peaks => format!("In it, {peaks}."),
        }
    }

    pub fn charts(&self, measured: Option<&Table>) -> Vec<Chart> {
        let draw = |(name, rows): &(String, Vec<Vec<usize>>)| {
            let title = format!("Each state's {}", shortened(name, 40));
            match self.values[rows[0][0]].is_nan() {
                true => self.of_symbols(title, rows),
                false => self
                    .of_numbers(
                        title,
                        rows,
                        measured.and_then(|table| table.to_numbers(name).ok()),
                    )
                    .axes(name, "density"),
            }
        };
        self.columns.iter().map(draw).collect()
    }

    fn of_symbols(&self, title: String, rows: &[Vec<usize>]) -> Chart {
        let weighted = rows.iter().zip(&self.states.shares);
        let overall = |place: usize| {
            weighted
                .clone()
                .map(|(rows, share)| share * self.densities[rows[place]])
                .sum()
        };
        let top = thin::largest(&Vec::from_iter((0..rows[0].len()).map(overall)), SYMBOLS);
        let titles = Vec::from_iter((0..rows.len()).map(|state| self.states.title(state)));
        let series = rows.iter().enumerate().map(|(state, rows)| {
            (
                &*titles[state],
                at(&self.densities, &at(rows, &top)),
                colour(state),
            )
        });
        let note = leading(top.len(), rows[0].len(), "symbols") + &self.states.note;
        let chart = Chart::new(title, note).axes("probability in the state", "");
        bars(
            chart,
            &at(&self.symbols, &at(&rows[0], &top)),
            &Vec::from_iter(series),
            ".1%",
        )
    }

    fn of_numbers(&self, title: String, rows: &[Vec<usize>], measured: Option<Vec<f64>>) -> Chart {
        let curves = rows.iter().enumerate().map(|(state, rows)| {
            let weighted = rounded(
                rows.iter()
                    .map(|&row| self.densities[row] * self.states.shares[state]),
            );
            line(
                &self.states.title(state),
                &pick(&self.values, rows),
                weighted,
                colour(state),
            )
        });
        let note = format!(
            "Each state's distribution, weighted by its share of the rows.{}",
            self.states.note
        );
        Chart::new(title, note)
            .traces(measured.and_then(histogram))
            .traces(curves)
    }
}

/// The histogram of all but the farthest thousandth, as a density.
fn histogram(mut values: Vec<f64>) -> Option<Value> {
    values.retain(|value| !value.is_nan());
    values.sort_unstable_by(f64::total_cmp);
    let trimmed = values.len() / 2000;
    let (low, high) = (*values.get(trimmed)?, values[values.len() - 1 - trimmed]);
    let bins = (2.0 * (values.len() as f64).sqrt())
        .clamp(8.0, 60.0)
        .round();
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
