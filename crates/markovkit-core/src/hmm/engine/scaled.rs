//! Forward and backward on probabilities, rescaled now and then and guarded against underflow.
//!
//! Every likelihood and transition that is not zero is raised to [`FLOOR`]. So nothing underflows,
//! a zero is a true zero, and a belief is too high by at most the floor. That error is lost in
//! rounding as long as each predicted probability is zero or at least [`SAFE`]. A row where one is
//! not gets marked, and its sequence is done again in [wide](super::wide) arithmetic.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::links::Links;
use super::sweep::{Recursion, sweep};
use super::workspace::{DOUBTFUL, OPENS, Workspace};
use crate::hmm::lanes::{Quad, load, splat, total};

pub(super) const FLOOR: f64 = 1e-100;
pub(super) const SAFE: f64 = 1e-83;
/// Beliefs are scaled up once the largest falls below this.
const FAINT: f64 = 1e-18;

/// If every move is this likely, one prediction that is not faint shows that all are safe.
pub(super) const MIXING: f64 = 1e-60;

pub(in crate::hmm) fn floored(probability: f64) -> f64 {
    if probability > 0.0 {
        probability.max(FLOOR)
    } else {
        0.0
    }
}

struct Forward<'a> {
    mixing: bool,
    start: &'a [Quad],
    likelihoods: &'a mut [Quad],
    beliefs: &'a mut [Quad],
    log_scales: &'a mut [f64],
    marks: &'a mut [u8],
}

impl Recursion for Forward<'_> {
    #[inline(always)]
    fn source(&self) -> &[Quad] {
        self.beliefs
    }

    #[inline(always)]
    fn finish<S: Simd>(&mut self, simd: S, row: usize, predicted: &[Quad]) -> Quad {
        let cells = row * predicted.len()..(row + 1) * predicted.len();
        let likelihoods = &mut self.likelihoods[cells.clone()];
        let beliefs = &mut self.beliefs[cells];
        if self.marks[row] != OPENS {
            let mut highest = load(simd, &predicted[0]);
            if self.mixing && highest.simd_gt(FAINT).any_true() {
                return weigh(simd, predicted, likelihoods, beliefs);
            }
            let mut blurred = highest.simd_lt(SAFE) & highest.simd_gt(0.0);
            for quad in &predicted[1..] {
                let quad = load(simd, quad);
                highest = highest.max(quad);
                blurred |= quad.simd_lt(SAFE) & quad.simd_gt(0.0);
            }
            if highest.simd_gt(FAINT).any_true() && !blurred.any_true() {
                return weigh(simd, predicted, likelihoods, beliefs);
            }
            let highest = highest.reduce_max();
            if highest > 0.0 && !blurred.any_true() {
                // A power of two is exact. It goes into the likelihoods, so that the backward
                // pass meets the same scale.
                let doublings = 1022 - (highest.to_bits() >> 52);
                self.log_scales[row] -= doublings as f64 * std::f64::consts::LN_2;
                for quad in likelihoods.iter_mut() {
                    *quad = *(load(simd, quad) * f64::from_bits((1023 + doublings) << 52));
                }
                return weigh(simd, predicted, likelihoods, beliefs);
            }
            self.marks[row] = DOUBTFUL;
        }
        weigh(simd, &self.start[..predicted.len()], likelihoods, beliefs)
    }
}

#[inline(always)]
fn weigh<S: Simd>(simd: S, predicted: &[Quad], likelihoods: &[Quad], beliefs: &mut [Quad]) -> Quad {
    for quad in 0..predicted.len() {
        beliefs[quad] = *(load(simd, &predicted[quad]) * load(simd, &likelihoods[quad]));
    }
    beliefs[0]
}

/// Fills the beliefs of `runs`, whose first rows are done.
#[simd]
pub(super) fn forward<S: Simd>(
    simd: S,
    links: &Links,
    start: &[Quad],
    space: &mut Workspace,
    runs: &[Range<usize>],
) {
    let mut recursion = Forward {
        mixing: links.mixing,
        start,
        likelihoods: &mut space.likelihoods,
        beliefs: &mut space.beliefs,
        log_scales: &mut space.log_scales,
        marks: &mut space.marks,
    };
    sweep(
        simd,
        &mut recursion,
        &links.forward,
        links.floored.states(),
        runs,
    );
}

/// Turns each likelihood into the ratio of the posterior to the predicted probability.
struct Backward<'a> {
    ratios: &'a mut [Quad],
    beliefs: &'a [Quad],
    posteriors: &'a mut [Quad],
    marks: &'a [u8],
}

impl Recursion for Backward<'_> {
    const REVERSE: bool = true;

    #[inline(always)]
    fn source(&self) -> &[Quad] {
        self.ratios
    }

    #[inline(always)]
    fn finish<S: Simd>(&mut self, simd: S, row: usize, future: &[Quad]) -> Quad {
        let quads = future.len();
        if self.marks[row + 1] == OPENS {
            // No move leads from one sequence into the next.
            self.ratios[(row + 1) * quads..][..quads].fill([0.0; 4]);
            let scale = 1.0 / total(simd, &self.beliefs[row * quads..][..quads]);
            self.weigh(simd, row, quads, |_| [scale; 4])
        } else {
            self.weigh(simd, row, quads, |quad| future[quad])
        }
    }
}

impl Backward<'_> {
    #[inline(always)]
    fn weigh<S: Simd>(
        &mut self,
        simd: S,
        row: usize,
        quads: usize,
        future: impl Fn(usize) -> Quad,
    ) -> Quad {
        let cells = row * quads..(row + 1) * quads;
        let (beliefs, ratios) = (
            &self.beliefs[cells.clone()],
            &mut self.ratios[cells.clone()],
        );
        let posteriors = &mut self.posteriors[cells];
        for quad in 0..quads {
            let (belief, future) = (load(simd, &beliefs[quad]), load(simd, &future(quad)));
            // The ratio of a state that is out of reach could grow without bound.
            let likelihood =
                (belief.simd_gt(0.0)).select(load(simd, &ratios[quad]), splat(simd, 0.0));
            posteriors[quad] = *(belief * future);
            ratios[quad] = *(likelihood * future);
        }
        ratios[0]
    }
}

/// Fills the posteriors of `runs`, given that of each one's last row where it is known.
#[simd]
pub(super) fn backward<S: Simd>(
    simd: S,
    links: &Links,
    space: &mut Workspace,
    runs: &[Range<usize>],
    ends: &[Option<&[f64]>],
) {
    let quads = space.quads;
    let mut recursion = Backward {
        ratios: &mut space.likelihoods,
        beliefs: &space.beliefs,
        posteriors: &mut space.posteriors,
        marks: &space.marks,
    };
    for (run, end) in runs.iter().zip(ends) {
        let beliefs = &space.beliefs[(run.end - 1) * quads..][..quads];
        let scale = 1.0 / total(simd, beliefs);
        let future = |state: usize| match (end, beliefs.as_flattened()[state]) {
            (Some(posterior), belief) if belief > 0.0 => posterior[state] / belief,
            _ => scale,
        };
        let future = |quad: usize| std::array::from_fn(|lane| future(4 * quad + lane));
        recursion.weigh(simd, run.end - 1, quads, future);
    }
    sweep(
        simd,
        &mut recursion,
        links.backward(),
        links.floored.states(),
        runs,
    );
}
