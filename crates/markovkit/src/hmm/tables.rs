//! The named tables.

use markovkit_core::hmm::Emission;
use markovkit_core::job;
use markovkit_core::stats::{normal_half_width, wilson_interval};

use super::record::{Candidate, Record};
use super::{Hmm, names};
use crate::model::no_such_table;
use crate::{Result, Table};

/// A stay of so many times the fitted rows only says how far learning drove a move toward zero.
const ENDLESS: f64 = 1e4;

pub(super) fn names(model: &Hmm) -> Vec<&'static str> {
    let record = model.record.as_ref();
    let fitted = [
        record.map(|_| "selection"),
        record
            .and_then(|record| record.backtest.as_ref())
            .map(|_| "backtest"),
    ];
    ["states", "transitions", "parameters", "distributions"]
        .into_iter()
        .chain(fitted.into_iter().flatten())
        .collect()
}

pub(super) fn table(model: &Hmm, name: &str) -> Result<Table> {
    match (name, model.record.as_deref()) {
        ("states", _) => states(model),
        ("transitions", _) => Ok(transitions(model)),
        ("parameters", _) => Ok(parameters(model)),
        ("distributions", _) => distributions(model),
        ("selection", Some(record)) => Ok(selection(model, record)),
        (
            "backtest",
            Some(Record {
                backtest: Some(backtest),
                ..
            }),
        ) => Ok(backtest.table(model)),
        _ => Err(no_such_table(model, name)),
    }
}

impl Hmm {
    /// The standard error of the estimate at `index`: zero if it is fixed.
    pub(super) fn std_error(&self, index: usize) -> Option<f64> {
        *self.record.as_ref()?.std_errors.get(index)?
    }
}

/// `share` is of the rows that were fitted, or else of the long run.
pub(super) fn states(model: &Hmm) -> Result<Table> {
    let parameters = model.parameters();
    let long_run = parameters.long_run()?;
    let shares = model.record.as_ref().map_or(long_run.clone(), |record| {
        let total: f64 = record.rows.iter().sum();
        record.rows.iter().map(|rows| rows / total).collect()
    });
    let rows = (model.record.as_ref()).map_or(f64::INFINITY, |record| record.rows.iter().sum());
    let duration = |from: usize| {
        let moves = parameters
            .transitions
            .row(from)
            .filter(|(to, _)| *to != from);
        let duration = 1.0 / moves.fold(0.0, |sum, (_, p)| sum + p);
        if duration > ENDLESS * rows {
            f64::INFINITY
        } else {
            duration
        }
    };
    Ok((Table::new()
        .text("state", model.states())
        .numbers("share", shares))
    .numbers("duration", (0..long_run.len()).map(duration).collect())
    .numbers("start", parameters.start.clone())
    .numbers("stationary", long_run))
}

fn transitions(model: &Hmm) -> Table {
    let (moves, record) = (&model.parameters().transitions, model.record.as_deref());
    let mut totals = Vec::new();
    if let Some(record) = record {
        totals.extend(
            (0..moves.states()).map(|from| record.counts[moves.range(from)].iter().sum::<f64>()),
        );
    }
    let interval = |(entry, (from, _, probability)): (usize, (usize, usize, f64))| match model
        .std_error(moves.states() + entry)
    {
        // Symmetric in the log-odds, so that it stays between 0 and 1.
        Some(error) if probability < 1.0 => {
            let (odds, factor) = (
                probability / (1.0 - probability),
                (normal_half_width(95.0) * error / (probability * (1.0 - probability))).exp(),
            );
            (odds / (odds + factor), 1.0 / (1.0 + 1.0 / (odds * factor)))
        }
        _ if totals.get(from) == Some(&0.0) => (0.0, 1.0),
        _ => totals.get(from).map_or((f64::NAN, f64::NAN), |total| {
            let (low, high) = wilson_interval(probability * total, *total);
            (low.min(probability), high.max(probability))
        }),
    };
    let (low, high) = moves.entries().enumerate().map(interval).unzip();
    let (from, to) = moves
        .entries()
        .map(|(from, to, _)| (from as u32, to as u32))
        .unzip();
    (model.with_states(model.with_states(Table::new(), "from", from), "to", to))
        .numbers(
            "count",
            record.map_or(vec![f64::NAN; moves.values().len()], |record| {
                record.counts.clone()
            }),
        )
        .numbers("probability", moves.values().to_vec())
        .numbers("low_95", low)
        .numbers("high_95", high)
}

/// The emissions' parameters first, since they say what the states are.
fn parameters(model: &Hmm) -> Table {
    let mut rows: Vec<_> = model
        .parameters()
        .estimates()
        .into_iter()
        .enumerate()
        .collect();
    rows.sort_by_key(|(_, estimate)| estimate.emission.is_none());
    let titles: Vec<_> = rows
        .iter()
        .map(|(_, estimate)| names::title(model, estimate))
        .collect();
    let spelt = titles.iter().zip(&rows).map(|(title, (_, estimate))| {
        title.spell(estimate.state.map(|state| &*model.states()[state]))
    });
    let error = |index| {
        model
            .std_error(index)
            .filter(|error| *error > 0.0)
            .unwrap_or(f64::NAN)
    };
    (Table::new()
        .text("column", titles.iter().map(|title| title.column))
        .text("name", spelt))
    .numbers(
        "estimate",
        rows.iter().map(|(_, estimate)| estimate.value).collect(),
    )
    .numbers(
        "std_error",
        rows.iter().map(|(index, _)| error(*index)).collect(),
    )
}

/// Each state's density across the bulk of each column, or its probability of each symbol.
fn distributions(model: &Hmm) -> Result<Table> {
    let (mut owners, mut points, mut codes, mut symbols) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for (index, (group, emission)) in model
        .layout
        .groups
        .iter()
        .zip(&model.parameters().emissions)
        .enumerate()
    {
        for (cell, column) in group.columns.iter().enumerate() {
            for state in 0..model.states().len() {
                job::checkpoint()?;
                if let Emission::Categorical(family) = emission {
                    points.extend(family.probabilities[state].iter().map(|p| (f64::NAN, *p)));
                    codes.extend((symbols.len() as u32..).take(family.probabilities.width()));
                }
                points.extend(model.model.density(index, cell, state, 200));
                codes.resize(points.len(), u32::MAX);
                owners.resize(points.len(), (*column as u32, state as u32));
            }
        }
        symbols.extend(group.symbols.iter().flatten());
    }
    let ((columns, states), (values, densities)) =
        (owners.into_iter().unzip(), points.into_iter().unzip());
    let table = Table::new().coded(
        "column",
        Table::codes(columns),
        Table::labels(&model.layout.columns),
    );
    Ok((model
        .with_states(table, "state", states)
        .numbers("value", values))
    .coded("symbol", Table::codes(codes), Table::labels(symbols))
    .numbers("density", densities))
}

pub(super) fn selection(model: &Hmm, record: &Record) -> Table {
    let tried = || record.selection.iter();
    let figures = |figure: fn(&Candidate) -> Option<f64>| {
        tried().map(|one| figure(one).unwrap_or(f64::NAN)).collect()
    };
    (Table::new().integers("states", tried().map(|one| one.states as i64).collect()))
        .integers(
            "parameters",
            tried().map(|one| one.parameters as i64).collect(),
        )
        .numbers("log_likelihood", figures(|one| one.quality.log_likelihood))
        .numbers("aic", figures(|one| one.quality.aic))
        .numbers("bic", figures(|one| one.quality.bic))
        .flags(
            "converged",
            tried()
                .map(|one| one.quality.converged == Some(true))
                .collect(),
        )
        .flags(
            "chosen",
            tried()
                .map(|one| one.states == model.states().len())
                .collect(),
        )
}
