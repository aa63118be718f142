//! How likely each sequence is.

use markovkit_core::chain::Scorer;
use markovkit_core::parallel;

use super::{Observed, observe};
use crate::{Chain, Data, Error, Result, Table};

/// Sequences that one thread scores at a time.
const BATCH: usize = 1 << 14;

pub(crate) fn score(chain: &Chain, data: &Data<'_>) -> Result<Table> {
    let Observed {
        sequences,
        order,
        leading,
    } = observe(chain, data)?;
    let scorer = Scorer::new(&chain.core)?;
    let scores = parallel::map(order.chunks(BATCH), |batch| {
        Ok::<_, Error>(Vec::from_iter(
            batch
                .iter()
                .map(|&index| scorer.score(sequences.states(index))),
        ))
    })?;
    let scores = scores.concat();
    let steps = Vec::from_iter(
        order
            .iter()
            .map(|&index| sequences.states(index).len() as i64),
    );
    let per_step = scores
        .iter()
        .zip(&steps)
        .map(|(score, &steps)| score.log_likelihood / steps as f64);
    let per_step = per_step.collect();
    let table = Table::new()
        .integers("steps", steps)
        .numbers(
            "log_likelihood",
            scores.iter().map(|score| score.log_likelihood).collect(),
        )
        .numbers("per_step", per_step)
        .integers(
            "unseen",
            scores.iter().map(|score| score.unseen as i64).collect(),
        );
    let is_new = |&state: &u32| state as usize >= chain.states.len();
    let all = || order.iter().flat_map(|&index| sequences.states(index));
    let strange = (all().filter(|state| is_new(state)).count() * 2 > all().count()).then(|| {
        "Most of these states are new to the chain; check that they are the right column."
            .to_owned()
    });
    Ok(leading.beside(table).warn(strange))
}
