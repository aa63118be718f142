//! The pictures of each kind, made from its named tables and the tables of its verbs.

mod chain;
pub(crate) mod compare;
mod ets;
mod hmm;
mod track;

use markovkit::{Data, Kind, Result, Table, TableOptions, Verbs};

use crate::charts::Gallery;

/// The main chart comes first.
pub(crate) fn galleries(model: &dyn Verbs, data: Option<&Data<'_>>) -> Result<Vec<Gallery>> {
    match model.kind() {
        Kind::Chain => chain::galleries(model),
        Kind::Hmm => hmm::galleries(model, data),
        Kind::Kalman | Kind::Trajectory => track::galleries(model, data),
        Kind::Ets => ets::galleries(model, data),
    }
}

/// The table `name`, if this model has it.
fn table(model: &dyn Verbs, name: &str) -> Result<Option<Table>> {
    let has = model.table_names().contains(&name);
    has.then(|| model.table(name, &TableOptions::default()))
        .transpose()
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
