//! Forward and backward where beliefs span more than a float holds, as those of a left-to-right
//! model soon do.
//!
//! Each probability is a factor near 1 and an exponent of its own. That is as exact as logarithms,
//! yet a sum of such numbers needs neither `exp` nor `ln`.

use std::f64::consts::LN_2;
use std::ops::Range;

use fearless_simd::{f64x4, prelude::*};
use fearless_simd_macros::simd;

use super::moves::Moves;
use super::workspace::{OPENS, Workspace};
use crate::hmm::lanes::{Quad, load, peak, splat, subtract_peaks, total};
use crate::hmm::vector::{Vector, widest};
use crate::simd::{ln, power_of_two, split, split_exp};

/// A term whose exponent is this far below the largest counts for nothing.
const NEGLIGIBLE: f64 = -400.0;
/// A posterior below this is zero, so that no product of them is slow to compute.
const VANISHING: f64 = 1e-120;
/// A row's exponents are raised once the largest falls below this, so that they stay exact.
const FAINT: f64 = -4096.0;

/// Two to the power of a gap to the largest exponent: zero if that is wide, or if both are
/// minus infinity.
#[inline(always)]
fn relative<S: Simd>(gap: f64x4<S>) -> f64x4<S> {
    gap.simd_gt(NEGLIGIBLE)
        .select(power_of_two(gap), splat(gap.simd, 0.0))
}

/// A number for each state.
#[derive(Clone, Copy)]
struct Row<'a> {
    factors: &'a [Quad],
    exponents: &'a [Quad],
}

impl<'a> Row<'a> {
    #[inline(always)]
    fn new(factors: &'a [Quad], exponents: &'a [Quad], row: usize, quads: usize) -> Self {
        Self {
            factors: &factors[row * quads..(row + 1) * quads],
            exponents: &exponents[row * quads..(row + 1) * quads],
        }
    }

    /// The factors and exponents of the probabilities that four states have one step later.
    #[inline(always)]
    fn carry<S: Simd>(self, simd: S, arrivals: &[Moves]) -> (f64x4<S>, f64x4<S>) {
        let Some((first, rest)) = arrivals.split_first() else {
            return (splat(simd, 0.0), splat(simd, f64::NEG_INFINITY));
        };
        let (mut sum, mut largest) = self.along(simd, first);
        for moves in rest {
            let (factor, exponent) = self.along(simd, moves);
            let top = largest.max(exponent);
            sum = factor.mul_add(relative(exponent - top), sum * relative(largest - top));
            largest = top;
        }
        (sum, largest)
    }

    /// The probabilities of `moves`, times this row's numbers at their other ends.
    #[inline(always)]
    fn along<S: Simd>(self, simd: S, moves: &Moves) -> (f64x4<S>, f64x4<S>) {
        let (factors, exponents) = moves.gather(simd, self.factors, self.exponents);
        (
            factors * load(simd, &moves.factors),
            exponents + load(simd, &moves.exponents),
        )
    }

    /// The posterior of `moves` out of states whose beliefs have `exponents`, but for those beliefs'
    /// factors. This row holds the ratios of posteriors to predictions at the other ends.
    #[inline(always)]
    fn share<S: Simd>(self, simd: S, moves: &Moves, exponents: &Quad) -> f64x4<S> {
        let (ratios, predicted) = moves.gather(simd, self.factors, self.exponents);
        // Summed in the forward pass's order, so that the largest term meets its own exponent.
        let gap = (load(simd, exponents) + load(simd, &moves.exponents)) - predicted;
        relative(gap) * load(simd, &moves.factors) * ratios
    }

    /// The largest exponent, and the row's total in units of its power of two.
    #[inline(always)]
    fn total<S: Simd>(self, simd: S) -> (f64, f64) {
        let (top, mut sum) = (peak(simd, self.exponents), splat(simd, 0.0));
        for (factor, exponent) in self.factors.iter().zip(self.exponents) {
            sum = load(simd, factor).mul_add(relative(load(simd, exponent) - top), sum);
        }
        (top, sum.reduce_sum())
    }
}

/// Fills the beliefs of `runs`, and turns their log-likelihoods into predictions. `entries` are the
/// log-predictions for their first rows, and `start` that for any other sequence's.
#[simd]
pub(super) fn forward<S: Simd>(
    simd: S,
    arrivals: &[Vec<Moves>],
    start: &[Quad],
    space: &mut Workspace,
    runs: &[Range<usize>],
    entries: &[&[Quad]],
) {
    for run in runs {
        widest!(4 * space.quads, split_likelihoods(space, run));
    }
    let (cells, cell_exponents) = (
        &mut space.likelihoods[..],
        &mut space.likelihood_exponents[..],
    );
    let (factors, exponents) = (&mut space.beliefs[..], &mut space.belief_exponents[..]);
    let quads = space.quads;
    // The runs take turns, so that one's latency hides behind the others.
    for step in 0..runs.iter().map(Range::len).max().unwrap_or(0) {
        for (run, entry) in runs.iter().zip(entries).filter(|(run, _)| step < run.len()) {
            let (row, entry) = (run.start + step, if step == 0 { *entry } else { start });
            let (own, opens) = (
                row * quads..(row + 1) * quads,
                step == 0 || space.marks[row] == OPENS,
            );
            let (earlier_factors, factors) = factors[..own.end].split_at_mut(own.start);
            let (earlier_exponents, exponents) = exponents[..own.end].split_at_mut(own.start);
            let previous = Row {
                factors: &earlier_factors[own.start.saturating_sub(quads)..],
                exponents: &earlier_exponents[own.start.saturating_sub(quads)..],
            };
            let (cells, cell_exponents) = (&mut cells[own.clone()], &mut cell_exponents[own]);
            let mut highest = splat(simd, f64::NEG_INFINITY);
            for (quad, arrivals) in arrivals[..quads].iter().enumerate() {
                let (sum, largest) = match opens {
                    true => split_exp(load(simd, &entry[quad])),
                    false => previous.carry(simd, arrivals),
                };
                let (factor, carried) = split(sum * load(simd, &cells[quad]));
                let exponent = largest + load(simd, &cell_exponents[quad]) + carried;
                (factors[quad], exponents[quad]) = (*factor, *exponent);
                // No move leads into a sequence's first row: any gap to it is infinite.
                cell_exponents[quad] = if opens { [f64::INFINITY; 4] } else { *largest };
                cells[quad] = *sum;
                highest = highest.max(exponent);
            }
            if !highest.simd_gt(FAINT).any_true() {
                space.log_scales[row] += raise(exponents.as_flattened_mut());
            }
        }
    }
}

/// Turns log-likelihoods into factors and exponents, relative to each row's largest.
#[simd]
fn split_likelihoods<S: Simd, V: Vector<S>>(
    simd: S,
    _width: V,
    space: &mut Workspace,
    rows: &Range<usize>,
) {
    let cells = space.cells(rows);
    let (logs, exponents) = (
        &mut space.likelihoods[cells.clone()],
        &mut space.likelihood_exponents[cells],
    );
    subtract_peaks(simd, logs, &mut space.log_scales[rows.clone()]);
    for (logs, exponents) in logs
        .chunks_mut(V::QUADS)
        .zip(exponents.chunks_mut(V::QUADS))
    {
        let (factors, doublings) = split_exp(V::read(simd, logs));
        factors.write(logs);
        doublings.write(exponents);
    }
}

/// Makes the largest of `exponents` zero, and returns the logarithm of what that takes out.
#[cold]
fn raise(exponents: &mut [f64]) -> f64 {
    let top = exponents.iter().copied().fold(f64::MIN, f64::max);
    exponents.iter_mut().for_each(|exponent| *exponent -= top);
    top * LN_2
}

/// Fills the posteriors of `runs`, given that of each one's last row where it is known, and turns
/// the predictions' factors into the ratios of posteriors to them.
#[simd]
pub(super) fn backward<S: Simd>(
    simd: S,
    departures: &[Vec<Moves>],
    space: &mut Workspace,
    runs: &[Range<usize>],
    ends: &[Option<&[f64]>],
) {
    let (ratios, predicted) = (&mut space.likelihoods[..], &space.likelihood_exponents[..]);
    let (factors, exponents) = (&space.beliefs[..], &space.belief_exponents[..]);
    let (posteriors, quads) = (&mut space.posteriors[..], space.quads);
    for step in 0..runs.iter().map(Range::len).max().unwrap_or(0) {
        for (run, end) in runs.iter().zip(ends).filter(|(run, _)| step < run.len()) {
            let row = run.end - 1 - step;
            let (beliefs, own) = (
                Row::new(factors, exponents, row, quads),
                row * quads..(row + 1) * quads,
            );
            let posteriors = &mut posteriors[own.clone()];
            if let (0, Some(known)) = (step, end) {
                posteriors.as_flattened_mut().copy_from_slice(known);
            } else if step == 0 || space.marks[row + 1] == OPENS {
                posteriors.copy_from_slice(beliefs.factors);
                normalise(simd, posteriors, beliefs.exponents);
            } else {
                let next = Row::new(ratios, predicted, row + 1, quads);
                for (quad, departures) in departures[..quads].iter().enumerate() {
                    let mut sum = splat(simd, 0.0);
                    for moves in departures {
                        sum += next.share(simd, moves, &beliefs.exponents[quad]);
                    }
                    let posterior = sum * load(simd, &beliefs.factors[quad]);
                    posteriors[quad] = *posterior
                        .simd_gt(VANISHING)
                        .select(posterior, splat(simd, 0.0));
                }
            }
            for (ratio, posterior) in ratios[own].iter_mut().zip(posteriors) {
                // A prediction's factor is near 1 or more, unless the state is out of reach.
                *ratio = *(load(simd, posterior) * (splat(simd, 1.0) / load(simd, ratio).max(0.5)));
            }
        }
    }
}

/// Turns the factors of a row into probabilities.
#[inline(always)]
fn normalise<S: Simd>(simd: S, factors: &mut [Quad], exponents: &[Quad]) {
    let top = peak(simd, exponents);
    for (factor, exponent) in factors.iter_mut().zip(exponents) {
        *factor = *(load(simd, factor) * relative(load(simd, exponent) - top));
    }
    let scale = 1.0 / total(simd, factors);
    for factor in factors {
        *factor = *(load(simd, factor) * scale);
    }
}

/// Adds the expected number of each move that leaves one of `rows`.
#[simd]
pub(super) fn count_moves<S: Simd>(
    simd: S,
    departures: &[Vec<Moves>],
    space: &Workspace,
    rows: Range<usize>,
    counts: &mut [f64],
) {
    let (ratios, predicted) = (&space.likelihoods[..], &space.likelihood_exponents[..]);
    let (factors, exponents, quads) =
        (&space.beliefs[..], &space.belief_exponents[..], space.quads);
    // Blocks of rows that stay in the cache while every move passes over them.
    let block = (256 / quads).max(8);
    for first in rows.clone().step_by(block) {
        for (quad, departures) in departures.iter().enumerate() {
            for moves in departures {
                let mut sum = splat(simd, 0.0);
                for row in first..rows.end.min(first + block) {
                    let (next, cell) = (
                        Row::new(ratios, predicted, row + 1, quads),
                        row * quads + quad,
                    );
                    sum = next
                        .share(simd, moves, &exponents[cell])
                        .mul_add(load(simd, &factors[cell]), sum);
                }
                for (entry, count) in moves.entries.into_iter().zip(*sum) {
                    entry
                        .into_iter()
                        .for_each(|entry| counts[entry as usize] += count);
                }
            }
        }
    }
}

/// The logarithm of the total of a row's beliefs: minus infinity if it is impossible. Also writes
/// the next row's normalised log-prediction into as much of `predicted` as there is.
#[simd]
pub(super) fn level<S: Simd>(
    simd: S,
    arrivals: &[Vec<Moves>],
    space: &Workspace,
    row: usize,
    predicted: &mut [f64],
) -> f64 {
    let beliefs = Row::new(&space.beliefs, &space.belief_exponents, row, space.quads);
    let (top, total) = beliefs.total(simd);
    if top == f64::NEG_INFINITY {
        return top;
    }
    for (predicted, arrivals) in predicted.chunks_mut(4).zip(arrivals) {
        let (sum, largest) = beliefs.carry(simd, arrivals);
        let logs = (largest - top).mul_add(LN_2, ln(sum / total));
        predicted
            .iter_mut()
            .zip(*logs)
            .for_each(|(predicted, log)| *predicted = log);
    }
    top * LN_2 + total.ln()
}

/// Turns the beliefs of `rows` into probabilities, or into their logarithms.
#[simd]
pub(super) fn narrow<S: Simd>(simd: S, space: &mut Workspace, rows: &Range<usize>, logs: bool) {
    let cells = space.cells(rows);
    let exponents = space.belief_exponents[cells.clone()].chunks_exact(space.quads);
    for (factors, exponents) in space.beliefs[cells]
        .chunks_exact_mut(space.quads)
        .zip(exponents)
    {
        if logs {
            for (factor, exponent) in factors.iter_mut().zip(exponents) {
                *factor = *load(simd, exponent).mul_add(LN_2, ln(load(simd, factor)));
            }
        } else {
            normalise(simd, factors, exponents);
        }
    }
}
