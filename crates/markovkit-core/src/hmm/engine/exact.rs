//! Forward and backward in logarithms, for sequences whose beliefs span more than a float holds.

use std::ops::Range;

use super::workspace::Workspace;
use crate::hmm::Transitions;

/// A term this far below the largest does not change a sum.
const NEGLIGIBLE: f64 = -40.0;
/// A posterior below this is not passed on.
const NOTHING: f64 = 1e-120;

pub(super) fn highest(logs: impl Iterator<Item = f64>) -> f64 {
    logs.fold(
        f64::NEG_INFINITY,
        |peak, log| if log > peak { log } else { peak },
    )
}

/// The logarithm of a sum of exponentials.
#[inline]
pub(super) fn log_sum(logs: impl Iterator<Item = f64> + Clone) -> f64 {
    let peak = highest(logs.clone());
    let terms = logs.map(|log| log - peak).filter(|gap| *gap > NEGLIGIBLE);
    let sum: f64 = terms
        .map(|gap| if gap == 0.0 { 1.0 } else { gap.exp() })
        .sum();
    if sum > 1.0 { peak + sum.ln() } else { peak }
}

/// The log-probability of `state` one step after `beliefs`.
#[inline]
pub(super) fn predict(incoming: &Transitions, beliefs: &[f64], state: usize) -> f64 {
    log_sum(incoming.row(state).map(|(from, log)| beliefs[from] + log))
}

/// Turns the log-likelihoods of `rows` into log-predictions, and fills their log-beliefs. Stops at
/// a row that is impossible, and returns it.
pub(super) fn forward(
    incoming: &Transitions,
    entry: &[f64],
    space: &mut Workspace,
    rows: Range<usize>,
) -> Option<usize> {
    let (states, width) = (incoming.states(), 4 * space.quads);
    for row in rows.clone() {
        let cells = &mut space.likelihoods.as_flattened_mut()[row * width..][..states];
        let (earlier, beliefs) = space.beliefs.as_flattened_mut().split_at_mut(row * width);
        let (previous, beliefs) = (
            &earlier[earlier.len().saturating_sub(width)..],
            &mut beliefs[..width],
        );
        // Taken out first, so that a far outlier does not round the predictions away.
        let common = highest(cells.iter().copied());
        for (state, cell) in cells.iter_mut().enumerate() {
            let predicted = if row == rows.start {
                entry[state]
            } else {
                predict(incoming, previous, state)
            };
            beliefs[state] = predicted + (*cell - common);
            *cell = predicted;
        }
        beliefs[states..].fill(f64::NEG_INFINITY);
        let peak = highest(beliefs.iter().copied());
        if peak == f64::NEG_INFINITY {
            return Some(row);
        }
        beliefs.iter_mut().for_each(|belief| *belief -= peak);
        space.log_scales[row] = common + peak;
    }
    None
}

/// Calls `each` with the origin and the posterior probability of every way to reach `state` in
/// the row after `row`.
#[inline]
fn arrivals(
    incoming: &Transitions,
    space: &Workspace,
    row: usize,
    state: usize,
    mut each: impl FnMut(usize, f64),
) {
    let cell = (row + 1) * 4 * space.quads + state;
    let posterior = space.posteriors.as_flattened()[cell];
    if posterior > NOTHING {
        let (beliefs, predicted) = (space.belief(row), space.likelihoods.as_flattened()[cell]);
        for (from, log) in incoming.row(state) {
            each(from, posterior * (beliefs[from] + log - predicted).exp());
        }
    }
}

/// Fills the posteriors of `rows`, given that of the last if it is known.
pub(super) fn backward(
    incoming: &Transitions,
    end: Option<&[f64]>,
    space: &mut Workspace,
    rows: Range<usize>,
) {
    let mut posterior: Vec<f64> = match end {
        Some(known) => known.to_vec(),
        None => space
            .belief(rows.end - 1)
            .iter()
            .map(|log| log.exp())
            .collect(),
    };
    for row in rows.clone().rev() {
        if row + 1 < rows.end {
            for state in 0..incoming.states() {
                arrivals(incoming, space, row, state, |from, share| {
                    posterior[from] += share
                });
            }
        }
        let scale = 1.0 / posterior.iter().sum::<f64>();
        let cells = &mut space.posteriors.as_flattened_mut()[row * posterior.len()..];
        for (cell, share) in cells.iter_mut().zip(&mut posterior) {
            *cell = std::mem::take(share) * scale;
        }
    }
}

/// Adds the expected number of each move that leaves one of `rows`.
pub(super) fn count_moves(
    outgoing: &Transitions,
    space: &Workspace,
    rows: Range<usize>,
    counts: &mut [f64],
) {
    for row in rows {
        let (beliefs, posteriors) = (space.belief(row), space.posterior(row));
        let next = space.posterior(row + 1);
        let predicted = &space.likelihoods.as_flattened()[(row + 1) * next.len()..];
        for from in (0..outgoing.states()).filter(|from| posteriors[*from] > NOTHING) {
            for ((to, log), count) in outgoing.row(from).zip(&mut counts[outgoing.range(from)]) {
                if next[to] > NOTHING {
                    *count += next[to] * (beliefs[from] + log - predicted[to]).exp();
                }
            }
        }
    }
}
