//! A model in a page of text.

use markovkit_core::hmm::Emission;
use markovkit_io::names::list;

use super::layout::Group;
use super::record::Record;
use super::{Hmm, names, tables};
use crate::table::{number, plural};
use crate::{Result, Summary, Table};

/// The most states that stand side by side.
const ACROSS: usize = 8;
const ROWS: usize = 24;

pub(super) fn summary(model: &Hmm) -> Result<Summary> {
    let states = model.states().len();
    let groups = model
        .layout
        .groups
        .iter()
        .zip(&model.parameters().emissions);
    let parts: Vec<_> = groups
        .take(6)
        .map(|(group, emission)| describe(model, group, emission))
        .collect();
    let more = if parts.len() < model.layout.groups.len() {
        "; and more"
    } else {
        ""
    };
    let mut summary = Summary::new(format!(
        "Hidden Markov model with {}: {}{more}",
        plural(states as u64, "state"),
        parts.join("; ")
    ));
    let errors = if model
        .record
        .as_ref()
        .is_some_and(|record| !record.std_errors.is_empty())
    {
        " (± standard error)"
    } else {
        ""
    };
    let first = if states > ACROSS {
        format!(", in the first {ACROSS} states")
    } else {
        String::new()
    };
    summary = summary
        .table(
            &format!("What each state shows{errors}{first}"),
            emissions(model),
            ROWS,
        )
        .table(
            "Share of the rows, and expected duration in rows",
            shares(model)?,
            ROWS,
        );
    summary = match states <= ACROSS {
        true => summary.table(
            "Transition probabilities, from row to column",
            matrix(model),
            ROWS,
        ),
        false => summary.text("The table transitions lists the moves between states."),
    };
    Ok(match &model.record {
        Some(record) => with_fit(summary, model, record),
        None => summary,
    })
}

fn with_fit(mut summary: Summary, model: &Hmm, record: &Record) -> Summary {
    if record.selection.len() > 1 {
        summary = summary.table(
            "The number of states was chosen by the lowest BIC",
            tables::selection(model, record),
            ROWS,
        );
    }
    summary = summary.quality(record.quality);
    if let Some(backtest) = &record.backtest {
        let score = backtest
            .log_likelihood
            .map_or("minus infinity".into(), |total| {
                number(total / backtest.len() as f64)
            });
        summary = summary.text(format!(
            "Backtest on the last {}, each filtered by a model of earlier rows only: the log-likelihood per row is {score}, and {:.0}% are in the state that this model filters.",
            plural(backtest.len() as u64, "row"),
            100.0 * backtest.agreement
        ));
    }
    summary.text(record.advice.join(" ")).intake(&record.intake)
}

fn describe(model: &Hmm, group: &Group, emission: &Emission) -> String {
    let columns: Vec<_> = group
        .columns
        .iter()
        .map(|column| &model.layout.columns[*column])
        .collect();
    let family = emission.describe();
    format!(
        "{} {} {family}",
        list(&columns),
        if columns.len() == 1 { "is" } else { "are" }
    )
}

/// A value to the digits that its standard error leaves certain, and that error.
fn with_error(value: f64, error: Option<f64>) -> String {
    match error {
        Some(0.0) => format!("{} fixed", number(value)),
        Some(error) if (1e-6..1e6).contains(&error) => {
            let decimals = (1.0 - error.log10().floor()).max(0.0) as usize;
            format!("{value:.decimals$} ± {error:.decimals$}")
        }
        Some(error) => format!("{} ± {error:.1e}", number(value)),
        None => number(value),
    }
}

/// A row for each parameter of the emissions, and a column for each state.
fn emissions(model: &Hmm) -> Table {
    let states = &model.states()[..model.states().len().min(ACROSS)];
    let (mut titles, mut cells) = (Vec::new(), vec![Vec::new(); states.len()]);
    for (index, estimate) in model.parameters().estimates().iter().enumerate() {
        if estimate.emission.is_none() || estimate.state.is_some_and(|state| state >= states.len())
        {
            continue;
        }
        if estimate.state.is_none_or(|state| state == 0) {
            titles.push(names::title(model, estimate));
        }
        let value = if estimate.name == "probabilities" {
            tidy(estimate.value)
        } else {
            estimate.value
        };
        // Errors would crowd out the values.
        let text = with_error(value, model.std_error(index).filter(|_| states.len() <= 5));
        let shown = estimate
            .state
            .map_or(0..states.len(), |state| state..state + 1);
        cells[shown]
            .iter_mut()
            .for_each(|cells| cells.push(text.clone()));
    }
    let table = Table::new()
        .text("column", titles.iter().map(|title| title.column))
        .text("parameter", titles.iter().map(|title| title.spell(None)));
    table.beside(
        states
            .iter()
            .zip(cells)
            .fold(Table::new(), |table, (state, cells)| {
                table.text(state, cells)
            }),
    )
}

/// A probability without the digits that only say how far learning drove it toward zero.
fn tidy(probability: f64) -> f64 {
    (probability * 1e4).round() / 1e4
}

fn shares(model: &Hmm) -> Result<Table> {
    let table = tables::states(model)?;
    let rounded = |name: &str, unit: f64| -> Result<Vec<f64>> {
        Ok(table
            .to_numbers(name)?
            .iter()
            .map(|value| (value * unit).round() / unit)
            .collect())
    };
    Ok((Table::new().text("state", model.states()))
        .numbers("share", rounded("share", 1e4)?)
        .numbers("duration", rounded("duration", 10.0)?))
}

fn matrix(model: &Hmm) -> Table {
    let (states, matrix) = (model.states(), model.parameters().transitions.dense());
    let column = |to: usize| {
        matrix
            .iter()
            .skip(to)
            .step_by(states.len())
            .copied()
            .map(tidy)
            .collect()
    };
    let columns = states
        .iter()
        .enumerate()
        .fold(Table::new(), |table, (to, name)| {
            table.numbers(name, column(to))
        });
    Table::new().text("from", states).beside(columns)
}
