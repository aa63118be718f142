//! Each series' history, forecast and components.

use markovkit::{Array, Data, PredictOptions, Reading, Result, StateOptions, Verbs};
use serde_json::{Value, json};

use super::{Story, cell, numbers, table};
use crate::charts::marks::{band, bars, line, on_panel, pick, unlisted};
use crate::charts::{BLUE, Chart, GREY, merged};
use crate::sequences::{Keyed, Sequence};
use crate::thin;
use crate::words::{quoted, rough};

/// The series whose forecasts are put in words.
const TOLD: usize = 3;
const COMPONENTS: [&str; 4] = ["level", "trend", "season", "error"];
const MEASURES: [(&str, &str); 2] = [
    ("mae", "mean absolute error"),
    ("rmse", "root mean square error"),
];

pub(super) fn story(model: &dyn Verbs, data: Option<&Data<'_>>) -> Result<Story> {
    let measured = data.map(|data| model.measurements(data)).transpose()?;
    let roles = measured
        .as_ref()
        .map_or(model.reading(), |measured| &measured.reading);
    let by_column: &[&str] = if roles.columns.len() > 1 {
        &["column"]
    } else {
        &[]
    };
    let options = PredictOptions {
        level: vec![80.0, 95.0],
        ..PredictOptions::steps(horizon(model)?)
    };
    let ahead = Ahead::new(Keyed::new(
        model.predict(data, &options)?,
        roles,
        by_column,
    )?)?;
    let history = data.zip(measured.as_ref()).map(|(data, measured)| {
        let ids = measured
            .table
            .select(&[Array::ID])
            .ok()
            .filter(|_| roles.id.is_empty());
        let filtered = model.filter(data, &StateOptions::default())?;
        Keyed::new(ids.unwrap_or_default().beside(filtered), roles, &[])
    });
    let history = history.transpose()?;
    let tests = table(model, "backtest")?
        .map(|tests| Keyed::new(tests, roles, by_column))
        .transpose()?;

    let size = |sequence: &Sequence| {
        sequence
            .rows
            .iter()
            .map(|&row| ahead.forecast[row].abs())
            .sum()
    };
    let gallery = ahead.keyed.gallery(
        (&size, "with the largest forecasts"),
        |Sequence { name, rows }, room| {
            let column = cell(&ahead.keyed.table, "column", rows[0])?;
            let past = history
                .as_ref()
                .map(|history| Past::new(history, roles, name, &column, room))
                .transpose()?;
            let fan = ahead
                .fan(rows, past.as_ref(), roles.time.is_some())?
                .axes(ahead.keyed.time_name(), &column);
            let tested = tests
                .as_ref()
                .map(|tests| backtest(tests, name))
                .transpose()?
                .flatten();
            Ok([fan]
                .into_iter()
                .chain(past.map(|past| past.components(ahead.keyed.time_name())))
                .chain(tested)
                .collect())
        },
    )?;
    let sequences = &ahead.keyed.sequences;
    let largest = thin::largest(&Vec::from_iter(sequences.iter().map(size)), TOLD);
    let findings = largest
        .into_iter()
        .map(|place| ahead.in_words(&sequences[place]));
    Ok(Story {
        findings: findings.collect::<Result<_>>()?,
        galleries: vec![gallery],
    })
}

/// The forecasts of all series.
struct Ahead {
    keyed: Keyed,
    forecast: Vec<f64>,
    /// The low and high ends at 95%, then at 80%.
    edges: Vec<Vec<f64>>,
}

impl Ahead {
    fn new(keyed: Keyed) -> Result<Self> {
        let edges = numbers(&keyed.table, &["low_95", "high_95", "low_80", "high_80"])?;
        Ok(Self {
            forecast: keyed.table.to_numbers("forecast")?,
            edges,
            keyed,
        })
    }

    fn in_words(&self, Sequence { name, rows }: &Sequence) -> Result<String> {
        let (table, time) = (&self.keyed.table, self.keyed.time_name());
        let at = |row: usize| {
            let [value, low, high] =
                [&self.forecast, &self.edges[0], &self.edges[1]].map(|values| rough(values[row]));
            let when = cell(table, time, row)?;
            let when = if time == "step" {
                format!("at step {when}")
            } else {
                format!("for {when}")
            };
            Ok::<_, markovkit::Error>(format!("{value} {when} (95% interval {low} to {high})"))
        };
        let subject = if name.is_empty() {
            cell(table, "column", rows[0])?
        } else {
            name.clone()
        };
        Ok(format!(
            "The forecast of {} is {}, and {}.",
            quoted(&subject),
            at(rows[0])?,
            at(rows[rows.len() - 1])?
        ))
    }

    fn fan(&self, rows: &[usize], past: Option<&Past>, has_times: bool) -> Result<Chart> {
        let times = match past {
            Some(past) if !has_times => {
                json!(Vec::from_iter(past.length..past.length + rows.len()))
            }
            _ => self.keyed.times(rows)?,
        };
        let edges = |first: usize| {
            [
                pick(&self.edges[first], rows),
                pick(&self.edges[first + 1], rows),
            ]
        };
        let thinned = past.is_some_and(|past| past.is_thinned);
        let note = if thinned {
            "The history is thinned, keeping the extremes."
        } else {
            ""
        };
        let fan = Chart::new(
            "Forecast",
            format!("The bands hold the outcome with 80% and 95% probability. {note}"),
        )
        .traces(past.map(|past| line("history", &past.times, past.actual.clone(), "#333333")))
        .traces(band("95% interval", &times, edges(0), 0.14))
        .traces(band("80% interval", &times, edges(2), 0.28))
        .traces([line("forecast", &times, pick(&self.forecast, rows), BLUE)]);
        Ok(fan.wide().layout(json!({"height": 400})))
    }
}

/// Two seasons, within reason.
fn horizon(model: &dyn Verbs) -> Result<usize> {
    let seasons = model
        .table("series", &Default::default())?
        .head(100)
        .to_strings("season")?;
    let periods = seasons
        .iter()
        .flat_map(|seasons| seasons.split(','))
        .filter_map(|period| period.parse::<usize>().ok());
    Ok(periods
        .max()
        .map_or(10, |period| (2 * period).clamp(8, period.clamp(48, 400))))
}

/// The rows of one series that are drawn.
struct Past {
    length: usize,
    is_thinned: bool,
    times: Value,
    actual: Value,
    components: Vec<(&'static str, Value)>,
}

impl Past {
    /// The history of the series called `name`, which ends in its `column` if there are several.
    fn new(
        history: &Keyed,
        roles: &Reading,
        name: &str,
        column: &str,
        room: usize,
    ) -> Result<Self> {
        let (id, prefix) = match roles.columns.len() {
            ..=1 => (name, String::new()),
            _ => (
                name.strip_suffix(column)
                    .unwrap_or(name)
                    .trim_end_matches(", "),
                format!("{column}_"),
            ),
        };
        let own = history.rows_of(id);
        let names = Vec::from_iter(
            COMPONENTS
                .iter()
                .chain(&["fitted"])
                .map(|part| format!("{prefix}{part}")),
        );
        let parts = numbers(&history.table.select(&names)?.take(own), &names)?;
        let actual = Vec::from_iter(
            parts[4]
                .iter()
                .zip(&parts[3])
                .map(|(fitted, error)| fitted + error),
        );
        let places = thin::extremes(&Vec::from_iter(0..own.len()), &[&actual], room);
        let varies = |(_, values): &(&str, &Vec<f64>)| {
            values.iter().any(|value| !value.is_nan() && *value != 0.0)
        };
        let components = COMPONENTS
            .into_iter()
            .zip(&parts)
            .filter(|part| part.0 == "level" || varies(part));
        Ok(Self {
            length: own.len(),
            is_thinned: places.len() < own.len(),
            times: history.times(&super::at(own, &places))?,
            actual: pick(&actual, &places),
            components: components
                .map(|(name, values)| (name, pick(values, &places)))
                .collect(),
        })
    }

    fn components(self, time: &str) -> Chart {
        let panels = Vec::from_iter(self.components.iter().map(|(name, _)| (*name, 0.85)));
        let traces = self
            .components
            .into_iter()
            .enumerate()
            .map(|(panel, (name, values))| {
                let colour = if name == "error" { GREY } else { BLUE };
                on_panel(
                    panel,
                    merged(
                        unlisted(line(name, &self.times, values, colour)),
                        json!({"line": {"width": 1.5}}),
                    ),
                )
            });
        let note = "What the model knew at each step, and its error in forecasting that step.";
        Chart::new("Components", note)
            .traces(traces)
            .panels(time, &panels)
    }
}

fn backtest(tests: &Keyed, name: &str) -> Result<Option<Chart>> {
    let row @ [_] = tests.rows_of(name) else {
        return Ok(None);
    };
    let test = tests.table.clone().take(row);
    let figures = |prefix: &str| {
        Ok::<_, markovkit::Error>(
            numbers(
                &test,
                &MEASURES.map(|(measure, _)| format!("{prefix}{measure}")),
            )?
            .concat(),
        )
    };
    let series = [
        ("this model", figures("")?, BLUE),
        ("seasonal naive", figures("naive_")?, GREY),
    ];
    let covered = 100.0 * test.to_numbers("coverage_95")?[0];
    let note = format!(
        "Forecasts made from the past alone; lower is better. The 95% intervals held {covered:.0}% of the outcomes."
    );
    let names = MEASURES.map(|(_, name)| name.to_owned());
    Ok(Some(bars(
        Chart::new("Backtest", note).wide().axes("error", ""),
        &names,
        &series,
        ".4~g",
    )))
}
