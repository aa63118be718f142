//! Forward and backward in logarithms, for sequences whose beliefs span more than a float holds.

use std::ops::Range;

use fearless_simd::{f64x4, prelude::*};
use fearless_simd_macros::simd;

use super::workspace::Workspace;
use crate::hmm::Transitions;
use crate::hmm::lanes::{Quad, load, peak, splat};
use crate::simd::{exp, ln};

/// A term this far below the largest counts for nothing.
const NEGLIGIBLE: f64 = -300.0;

/// One move into each of four neighbouring states. Where a state has no more, the logarithm is
/// minus infinity.
#[derive(Debug, Clone)]
struct Moves {
    logs: Quad,
    origins: [u32; 4],
    /// Their places among the listed transitions.
    entries: [u32; 4],
}

impl Moves {
    /// The log-probabilities of being in the origins and taking these moves.
    #[inline(always)]
    fn after<S: Simd>(&self, simd: S, beliefs: &[f64]) -> f64x4<S> {
        let [a, b, c, d] = self.origins;
        let origins = [
            beliefs[a as usize],
            beliefs[b as usize],
            beliefs[c as usize],
            beliefs[d as usize],
        ];
        load(simd, &origins) + load(simd, &self.logs)
    }
}

/// For each vector of states, the moves into them.
#[derive(Debug, Clone)]
pub(super) struct Arrivals(Vec<Vec<Moves>>);

impl Arrivals {
    pub fn new(transitions: &Transitions) -> Self {
        let none = Moves {
            logs: [f64::NEG_INFINITY; 4],
            origins: [0; 4],
            entries: [0; 4],
        };
        let mut quads = vec![Vec::new(); transitions.states().div_ceil(4)];
        let mut listed = vec![0; transitions.states()];
        for (entry, (from, to, probability)) in transitions.entries().enumerate() {
            let (quad, lane) = (&mut quads[to / 4], to % 4);
            quad.resize(quad.len().max(listed[to] + 1), none.clone());
            let moves = &mut quad[listed[to]];
            (moves.logs[lane], moves.origins[lane], moves.entries[lane]) =
                (probability.ln(), from as u32, entry as u32);
            listed[to] += 1;
        }
        Self(quads)
    }

    /// Calls `each` with moves from `row` to the next row, and their posterior probabilities.
    #[inline(always)]
    fn share<S: Simd>(
        &self,
        simd: S,
        space: &Workspace,
        row: usize,
        mut each: impl FnMut(&Moves, Quad),
    ) {
        let (beliefs, next) = (space.belief(row), space.cells(&(row + 1..row + 2)));
        let targets = space.posteriors[next.clone()]
            .iter()
            .zip(&space.likelihoods[next]);
        for (arrivals, (posterior, predicted)) in self.0.iter().zip(targets) {
            let posterior = load(simd, posterior);
            if posterior.simd_gt(1e-120).any_true() {
                for moves in arrivals {
                    each(
                        moves,
                        *(posterior * relative(moves.after(simd, beliefs) - load(simd, predicted))),
                    );
                }
            }
        }
    }
}

/// The exponential of a gap to the largest term: zero if that is wide, or if both are impossible.
#[inline(always)]
fn relative<S: Simd>(gap: f64x4<S>) -> f64x4<S> {
    gap.simd_gt(NEGLIGIBLE)
        .select(exp(gap.max(NEGLIGIBLE)), splat(gap.simd, 0.0))
}

pub(super) fn highest(logs: impl Iterator<Item = f64>) -> f64 {
    logs.fold(f64::NEG_INFINITY, f64::max)
}

/// The log-probabilities of four states one step after `beliefs`.
#[inline(always)]
fn predict_four<S: Simd>(simd: S, arrivals: &[Moves], beliefs: &[f64]) -> f64x4<S> {
    let Some((first, rest)) = arrivals.split_first() else {
        return splat(simd, f64::NEG_INFINITY);
    };
    let (mut peak, mut sum) = (first.after(simd, beliefs), splat(simd, 1.0));
    for moves in rest {
        // The sum is kept relative to the largest term so far, for one exponential a term.
        let term = moves.after(simd, beliefs);
        let ratio = relative(-(term - peak).abs());
        sum = term
            .simd_gt(peak)
            .select(sum.mul_add(ratio, 1.0), sum + ratio);
        peak = peak.max(term);
    }
    peak + ln(sum)
}

/// The log-probability of each state, padding included, one step after `beliefs`.
#[simd]
pub(super) fn predict<S: Simd>(simd: S, arrivals: &Arrivals, beliefs: &[f64]) -> Vec<f64> {
    let mut predicted = Vec::with_capacity(beliefs.len());
    for arrivals in &arrivals.0 {
        predicted.extend(*predict_four(simd, arrivals, beliefs));
    }
    predicted
}

/// Turns the log-likelihoods of `rows` into log-predictions, and fills their log-beliefs. Stops at
/// a row that is impossible, and returns it.
#[simd]
pub(super) fn forward<S: Simd>(
    simd: S,
    arrivals: &Arrivals,
    entry: &[Quad],
    space: &mut Workspace,
    rows: Range<usize>,
) -> Option<usize> {
    let (quads, likelihoods, beliefs) = (
        space.quads,
        &mut space.likelihoods[..],
        &mut space.beliefs[..],
    );
    for row in rows.clone() {
        let cells = &mut likelihoods[row * quads..][..quads];
        let (earlier, beliefs) = beliefs.split_at_mut(row * quads);
        let previous = earlier[earlier.len().saturating_sub(quads)..].as_flattened();
        // Taken out first, so that a far outlier does not round the predictions away.
        let common = peak(simd, cells).max(f64::MIN);
        for (quad, (cell, belief)) in cells.iter_mut().zip(&mut *beliefs).enumerate() {
            let predicted = match row == rows.start {
                true => load(simd, &entry[quad]),
                false => predict_four(simd, &arrivals.0[quad], previous),
            };
            *belief = *(predicted + (load(simd, cell) - common));
            *cell = *predicted;
        }
        let highest = peak(simd, &beliefs[..quads]);
        if !highest.is_finite() {
            return Some(row);
        }
        for belief in &mut beliefs[..quads] {
            *belief = *(load(simd, belief) - highest);
        }
        space.log_scales[row] = common + highest;
    }
    None
}

/// Turns log-beliefs into probabilities relative to each row's largest.
#[simd]
pub(super) fn leave_logs<S: Simd>(simd: S, beliefs: &mut [Quad]) {
    for belief in beliefs {
        *belief = *relative(load(simd, belief));
    }
}

/// Fills the posteriors of `rows`, given that of the last if it is known.
#[simd]
pub(super) fn backward<S: Simd>(
    simd: S,
    arrivals: &Arrivals,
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
            arrivals.share(
                simd,
                space,
                row,
                #[inline(always)]
                |moves, shares| scatter(&mut posterior, moves.origins, shares),
            );
        }
        let scale = 1.0 / posterior.iter().sum::<f64>();
        let cells = &mut space.posteriors.as_flattened_mut()[row * posterior.len()..];
        for (cell, share) in cells.iter_mut().zip(&mut posterior) {
            *cell = std::mem::take(share) * scale;
        }
    }
}

/// Adds the expected number of each move that leaves one of `rows`.
#[simd]
pub(super) fn count_moves<S: Simd>(
    simd: S,
    arrivals: &Arrivals,
    space: &Workspace,
    rows: Range<usize>,
    counts: &mut [f64],
) {
    for row in rows {
        arrivals.share(
            simd,
            space,
            row,
            #[inline(always)]
            |moves, shares| scatter(counts, moves.entries, shares),
        );
    }
}

#[inline(always)]
fn scatter(sums: &mut [f64], places: [u32; 4], terms: Quad) {
    for (place, term) in places.into_iter().zip(terms) {
        sums[place as usize] += term;
    }
}
