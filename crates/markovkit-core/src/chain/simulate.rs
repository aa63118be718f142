//! Random sequences from a chain.

use super::Chain;
use super::memory::Memory;
use crate::{Error, Result, job, parallel, random};

/// The most steps in one task, or between two checks for an interruption.
const BATCH: usize = 1 << 18;

/// Simulated sequences, one after another.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Simulation {
    /// The states of all sequences.
    pub states: Vec<u32>,
    /// The length of each sequence.
    pub lengths: Vec<usize>,
}

impl Chain {
    /// Draws `sequences` sequences, each until it ends or has `steps` states.
    pub fn simulate(&self, steps: usize, sequences: usize, seed: u64) -> Result<Simulation> {
        let goes_on = self.rules.cut && !self.has_goal();
        let walk = if goes_on {
            Memory::new(self)?.onward()?
        } else {
            self.journey()?
        };
        // Each node's running totals end with its leak, so node `i` has `i` more before it.
        let mut totals = Vec::with_capacity(walk.moves.stored() + walk.leak.len());
        for (node, &leak) in walk.leak.iter().enumerate() {
            let mut total = 0.0;
            totals.extend(walk.moves.values(node).iter().chain([&leak]).map(|chance| {
                total += chance;
                total
            }));
        }
        let entries = random::cumulative(&walk.start);
        let draw = |sequence: usize, states: &mut Vec<u32>| {
            let mut rng = random::stream(seed, sequence as u64);
            let mut node = random::pick(&entries, &mut rng);
            for step in 0..steps {
                if step % BATCH == BATCH - 1 {
                    job::checkpoint()?;
                }
                states.push(walk.state[node]);
                let span = walk.moves.span(node);
                let choice = random::pick(&totals[span.start + node..=span.end + node], &mut rng);
                match walk.moves.columns(node).get(choice) {
                    Some(&next) => node = next as usize,
                    None if self.is_absorbing(walk.state[node])
                        && !self.is_goal(walk.state[node]) => {}
                    None => return Ok(step + 1),
                }
            }
            Ok::<_, Error>(steps)
        };
        let batch = BATCH.div_ceil(steps.max(1));
        let parts = parallel::map((0..sequences).step_by(batch), |first| {
            let mut part = Simulation::default();
            for sequence in first..sequences.min(first + batch) {
                part.lengths.push(draw(sequence, &mut part.states)?);
            }
            Ok::<_, Error>(part)
        })?;
        let join = |mut all: Simulation, part: Simulation| {
            all.states.extend(part.states);
            all.lengths.extend(part.lengths);
            all
        };
        Ok(parts.into_iter().reduce(join).unwrap_or_default())
    }
}
