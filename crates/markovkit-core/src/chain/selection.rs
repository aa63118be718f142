//! How many states of memory the data supports.
//!
//! Each move is held out in turn and predicted from all the others. That needs only the counts, so
//! it involves no chance, and gives the same answer however the data was cut up or ordered.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Chain, Scorer};
use crate::{Error, Result, parallel};

/// Histories in one task.
const BATCH: usize = 8192;

/// How well one order predicts moves that it has not seen.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "ChainCandidate")]
pub struct Candidate {
    /// The order.
    pub order: usize,
    /// The log-likelihood of all moves, each held out in turn.
    pub held_out: f64,
    /// The standard error of its distance from the best candidate.
    pub std_error: f64,
    /// The log-likelihood of all moves under their own rates.
    pub log_likelihood: f64,
    /// The rates that are free to vary.
    pub parameters: usize,
}

/// The lowest order that is within a standard error of the best, or that has as good an AIC.
///
/// The second test is for moves that are certain: each longer history weakens their smoothing, and
/// so predicts a little better without knowing anything more.
pub fn best_order(candidates: &[Candidate]) -> Option<usize> {
    let best = candidates
        .iter()
        .max_by(|one, other| one.held_out.total_cmp(&other.held_out))?;
    let penalised = |one: &Candidate| one.log_likelihood - one.parameters as f64;
    let is_as_good = |one: &&Candidate| {
        one.held_out + one.std_error >= best.held_out || penalised(one) >= penalised(best)
    };
    candidates.iter().find(is_as_good).map(|one| one.order)
}

impl Chain {
    /// Tries every order from `lowest` up to the chain's own.
    pub fn candidates(&self, lowest: usize) -> Result<Vec<Candidate>> {
        let (scorer, counts) = (Scorer::new(self)?, &self.counts);
        let orders = counts.order();
        let batches = parallel::map((0..counts.histories()).step_by(BATCH), |first| {
            let (mut sums, mut squares) = (vec![0.0; orders], vec![0.0; orders * orders]);
            let (mut contexts, mut logs) = (Vec::new(), vec![0.0; orders]);
            for history in first..counts.histories().min(first + BATCH) {
                contexts.clear();
                contexts.push(history);
                for shorter in scorer.memory.shorter.iter().rev() {
                    contexts.insert(0, shorter[contexts[0]] as usize);
                }
                // One step before the start is a context of its own; two say no more than one.
                contexts.truncate(counts.history(history).len() + 1);
                for (state, count) in counts.moves().row(history) {
                    let held_out = count.min(1.0);
                    let mut chance = scorer.frequency(state, held_out);
                    for (level, log) in logs.iter_mut().enumerate() {
                        if let Some(&context) = contexts.get(level) {
                            let seen = scorer.memory.levels[level].moves().get(context, state);
                            chance =
                                scorer.followers[level][context].chance(seen, chance, held_out);
                        }
                        *log = chance.ln();
                        sums[level] += count * *log;
                    }
                    for (pair, square) in squares.iter_mut().enumerate() {
                        *square += count * (logs[pair / orders] - logs[pair % orders]).powi(2);
                    }
                }
            }
            Ok::<_, Error>((sums, squares))
        })?;
        let sum = |level: usize| batches.iter().fold(0.0, |sum, batch| sum + batch.0[level]);
        let tried = lowest - 1..orders;
        let best = (tried
            .clone()
            .max_by(|&one, &other| sum(one).total_cmp(&sum(other))))
        .unwrap_or(0);
        let moves: f64 = (0..counts.histories())
            .map(|at| counts.moves().total(at))
            .sum();
        let candidate = |level: usize| {
            let squares: f64 = batches
                .iter()
                .map(|batch| batch.1[level * orders + best])
                .sum();
            let spread = squares - (sum(level) - sum(best)).powi(2) / moves;
            Ok(Candidate {
                order: level + 1,
                held_out: sum(level),
                std_error: spread.max(0.0).sqrt(),
                log_likelihood: scorer.memory.levels[level].log_likelihood(),
                parameters: scorer.memory.levels[level].parameters(),
            })
        };
        parallel::map(tried, candidate)
    }
}
