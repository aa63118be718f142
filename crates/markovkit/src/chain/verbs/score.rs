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
    let steps = order.iter().map(|&index| sequences.states(index).len());
    let table = Table::scores(
        steps
            .zip(&scores)
            .map(|(steps, score)| (steps, score.log_likelihood, score.unseen)),
    );
    let is_new = |&state: &u32| state as usize >= chain.states.len();
    let all = || order.iter().flat_map(|&index| sequences.states(index));
    let strange = (all().filter(|state| is_new(state)).count() * 2 > all().count()).then(|| {
        "Most of these states are new to the chain; check that they are the right column."
            .to_owned()
    });
    Ok(leading.beside(table).warn(strange))
}
