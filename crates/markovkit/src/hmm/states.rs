//! The verbs that answer for each row: filter, smooth and decode.

use markovkit_core::hmm::{self as core, Beliefs, Observations};

use super::Hmm;
use super::layout::Unseen;
use crate::table::Block;
use crate::{Data, Error, Result, Table, limits};

/// Reads `data`, and makes a table of a row for each of its rows, with `columns` cells in each.
fn per_row(
    model: &Hmm,
    data: &Data<'_>,
    columns: usize,
    answer: &dyn Fn(Observations<'_>) -> markovkit_core::Result<Table>,
) -> Result<Table> {
    let series = model.select(data)?.read()?;
    limits::cells(
        &[series.rows().len(), columns],
        "pass the data in parts, or decode it",
    )?;
    let table = answer(model.layout.arrange(&series)?.sequences().into())
        .map_err(|error| series.locate(error))?;
    Ok(series.per_row(table).warn(Unseen::of(&series).warning()))
}

impl Hmm {
    /// Adds a column for each state's `probabilities`, which are rows x states.
    pub(super) fn with_probabilities(&self, table: Table, probabilities: Vec<f64>) -> Table {
        let states = self.states().len();
        let block = Block::new(probabilities, states);
        let add = |table: Table, (state, heading)| table.strided(heading, &block, state);
        (self.states.headings.iter().enumerate().fold(table, add)).with_view(
            "probabilities",
            &block,
            &[states],
        )
    }

    pub(super) fn with_states(&self, table: Table, name: &str, states: Vec<u32>) -> Table {
        table.coded(name, Table::codes(states), self.states.labels.clone())
    }
}

pub(super) fn beliefs(
    model: &Hmm,
    data: &Data<'_>,
    verb: fn(&core::Hmm, Observations<'_>) -> markovkit_core::Result<Beliefs>,
) -> Result<Table> {
    per_row(model, data, model.states().len(), &|rows| {
        let Beliefs {
            probabilities,
            states,
        } = verb(&model.model, rows)?;
        Ok(model.with_probabilities(
            model.with_states(Table::new(), "state", states),
            probabilities,
        ))
    })
}

pub(super) fn decode(model: &Hmm, data: &Data<'_>) -> Result<Table> {
    per_row(model, data, 1, &|rows| {
        let path = model.model.decode(rows)?;
        let codes = Table::codes(path.states);
        let table = Table::new().coded("state", codes.clone(), model.states.labels.clone());
        Ok(table
            .numbers("path_log_probability", path.log_probabilities)
            .with_code_view("path", codes))
    })
}

/// A column for each of `samples` paths drawn from the posterior.
pub(super) fn sample(model: &Hmm, data: &Data<'_>, samples: usize, seed: u64) -> Result<Table> {
    if !(1..=100_000).contains(&samples) {
        return Err(Error::usage(
            "--samples must be from 1 to the limit of 100000",
        ));
    }
    per_row(model, data, samples, &|rows| {
        (1..=samples as u64).try_fold(Table::new(), |table, number| {
            let path = model.model.sample_path(rows, seed, number)?;
            Ok(model.with_states(table, &format!("state_{number}"), path))
        })
    })
}
