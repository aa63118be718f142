//! Each series' history, forecast and components.

use markovkit::{Data, PredictOptions, Reading, Result, StateOptions, Table, Verbs};
use serde_json::{Value, json};

use super::table;
use crate::charts::marks::{band, bars, line, on_panel, pick, unlisted};
use crate::charts::{BLUE, Chart, GREY, Gallery, merged};
use crate::sequences::{Keyed, Sequence};
use crate::thin;

const COMPONENTS: [&str; 4] = ["level", "trend", "season", "error"];
const MEASURES: [(&str, &str); 2] = [
    ("mae", "mean absolute error"),
    ("rmse", "root mean square error"),
];

pub(super) fn galleries(model: &dyn Verbs, data: Option<&Data<'_>>) -> Result<Vec<Gallery>> {
    let measured = data.map(|data| model.measurements(data)).transpose()?;
    let roles = measured.map_or_else(|| model.reading().clone(), |measured| measured.reading);
    let by_column: &[&str] = if roles.columns.len() > 1 {
        &["column"]
    } else {
        &[]
    };
    let options = PredictOptions {
        level: vec![80.0, 95.0],
        ..PredictOptions::steps(horizon(model)?)
    };
    let ahead = Keyed::new(model.predict(data, &options)?, &roles, by_column)?;
    let forecasts = numbers(
        &ahead.table,
        &["forecast", "low_95", "high_95", "low_80", "high_80"],
    )?;
    let history = data
        .map(|data| Keyed::new(model.filter(data, &StateOptions::default())?, &roles, &[]))
        .transpose()?;
    let tests = table(model, "backtest")?
        .map(|tests| Keyed::new(tests, &roles, by_column))
        .transpose()?;

    let size = |sequence: &Sequence| {
        sequence
            .rows
            .iter()
            .map(|&row| forecasts[0][row].abs())
            .sum()
    };
    let gallery = ahead.gallery(
        (&size, "with the largest forecasts"),
        |Sequence { name, rows }, room| {
            let column = ahead
                .table
                .select(&["column"])?
                .take(&rows[..1])
                .to_strings("column")?
                .concat();
            let past = history
                .as_ref()
                .map(|history| Past::new(history, &roles, name, &column, room))
                .transpose()?;
            let times = match &past {
                Some(past) if roles.time.is_none() => {
                    json!(Vec::from_iter(past.length..past.length + rows.len()))
                }
                _ => ahead.times(rows)?,
            };
            let edges = |first: usize| {
                [
                    pick(&forecasts[first], rows),
                    pick(&forecasts[first + 1], rows),
                ]
            };
            let thinned = past.as_ref().is_some_and(|past| past.length > room);
            let note = if thinned {
                "The history is thinned to the highest and lowest of each stretch."
            } else {
                ""
            };
            let fan = Chart::new(
                "Forecast",
                format!("The bands hold the outcome with 80% and 95% probability. {note}"),
            )
            .traces(band("95%", &times, edges(1), BLUE))
            .traces(band("80%", &times, edges(3), BLUE))
            .traces(
                past.iter()
                    .map(|past| line("history", &past.times, past.actual.clone(), "#333333")),
            )
            .traces([line("forecast", &times, pick(&forecasts[0], rows), BLUE)]);
            let fan = fan
                .wide()
                .axes(ahead.time_name(), &column)
                .layout(json!({"height": 400}));
            let tested = tests
                .as_ref()
                .map(|tests| backtest(tests, name))
                .transpose()?
                .flatten();
            Ok([fan]
                .into_iter()
                .chain(past.map(|past| past.components(ahead.time_name())))
                .chain(tested)
                .collect())
        },
    )?;
    Ok(vec![gallery])
}

fn numbers(table: &Table, names: &[impl AsRef<str>]) -> Result<Vec<Vec<f64>>> {
    names
        .iter()
        .map(|name| table.to_numbers(name.as_ref()))
        .collect()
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
