//! The verbs of a fitted chain, and how they read their data.

mod predict;
mod score;
mod simulate;

pub(super) use self::predict::predict;
pub(super) use self::score::score;
pub(super) use self::simulate::simulate;
use super::Chain;
use super::read::{Sequences, Sink, Vocabulary, settle};
use crate::{Data, Error, Result, Table};

/// The sequences of some data, in the codes of a chain.
struct Observed {
    sequences: Sequences,
    /// Their numbers, in the order of their first rows.
    order: Vec<usize>,
    /// The columns that tell them apart, in that order.
    leading: Table,
}

fn observe(chain: &Chain, data: &Data<'_>) -> Result<Observed> {
    let (input, settled) = settle(data, chain.recipe.clone(), Some(&chain.reading), None)?;
    if settled.recipe.layout.is_matrix() {
        return Err(Error::data(
            "this is a table of moves, but sequences are needed; use compare for two tables",
        ));
    }
    let vocabulary = Vocabulary::new(
        settled.recipe.naming()?,
        chain.states.clone(),
        chain.recipe.other.as_deref(),
    );
    let read = settled.read(&input, &vocabulary, &|| Sink::Keep(Sequences::default()))?;
    let Sink::Keep(sequences) = read.sink else {
        unreachable!("the sink stays the one it was made")
    };
    if sequences.len() == 0 {
        return Err(super::fit::nothing_left(&read.intake));
    }
    let mut firsts = Vec::from_iter(sequences.origins.iter().map(|origin| origin.row).zip(0..));
    markovkit_core::parallel::sort_by(&mut firsts, Ord::cmp)?;
    let order = Vec::from_iter(firsts.into_iter().map(|first| first.1));
    let origins = Vec::from_iter(order.iter().map(|&index: &usize| sequences.origins[index]));
    let leading = settled
        .identify(&input, &vocabulary, &origins)?
        .account(&read.intake);
    Ok(Observed {
        sequences,
        order,
        leading,
    })
}

impl Chain {
    /// How the verbs would read `data`.
    pub(crate) fn keys(&self, data: &Data<'_>) -> Result<crate::Reading> {
        Ok(
            settle(data, self.recipe.clone(), Some(&self.reading), None)?
                .1
                .reading,
        )
    }
}
