//! What a page says and shows of each kind, from its named tables and the tables of its verbs.

mod chain;
pub(crate) mod compare;
mod ets;
mod hmm;
mod track;

use markovkit::{Data, Kind, Result, Table, TableOptions, Verbs};

use crate::charts::Gallery;

/// What a report adds to a model's summary.
#[derive(Default)]
pub(crate) struct Story {
    pub findings: Vec<String>,
    /// The main chart comes first.
    pub galleries: Vec<Gallery>,
}

pub(crate) fn story(model: &dyn Verbs, data: Option<&Data<'_>>) -> Result<Story> {
    match model.kind() {
        Kind::Chain => chain::story(model),
        Kind::Hmm => hmm::story(model, data),
        Kind::Kalman | Kind::Trajectory => track::story(model, data),
        Kind::Ets => ets::story(model, data),
    }
}

/// The table `name`, if this model has it.
fn table(model: &dyn Verbs, name: &str) -> Result<Option<Table>> {
    let has = model.table_names().contains(&name);
    has.then(|| model.table(name, &TableOptions::default()))
        .transpose()
}

fn numbers(table: &Table, names: &[impl AsRef<str>]) -> Result<Vec<Vec<f64>>> {
    names
        .iter()
        .map(|name| table.to_numbers(name.as_ref()))
        .collect()
}

/// One cell as text.
fn cell(table: &Table, name: &str, row: usize) -> Result<String> {
    Ok(table
        .select(&[name])?
        .take(&[row])
        .to_strings(name)?
        .concat())
}

fn at<T: Clone>(values: &[T], rows: &[usize]) -> Vec<T> {
    rows.iter().map(|&row| values[row].clone()).collect()
}

/// "from → to" for each row of `moves`.
fn move_names(moves: &Table) -> Result<Vec<String>> {
    let pairs = moves
        .to_strings("from")?
        .into_iter()
        .zip(moves.to_strings("to")?);
    Ok(pairs.map(|(from, to)| format!("{from} → {to}")).collect())
}
