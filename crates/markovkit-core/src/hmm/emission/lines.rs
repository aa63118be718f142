//! The kernel of a regression.

use std::f64::consts::TAU;
use std::sync::Arc;

use fearless_simd::{f64x4, prelude::*};
use fearless_simd_macros::simd;

use super::{Family, Kernel, Regression};
use crate::Rows;
use crate::hmm::lanes::{Quad, load, pack, splat};
use crate::simd::vectorised;

pub(super) fn kernel(family: &Regression, first: usize) -> Arc<dyn Kernel> {
    let states = family.intercepts.len();
    let lanes = |value: &dyn Fn(usize) -> f64| pack(states, 0.0, value).collect::<Vec<_>>();
    Arc::new(Lines {
        first,
        frames: (0..family.cells() - 1)
            .map(|predictor| family.frame(predictor))
            .collect(),
        padding: pack(states, f64::NEG_INFINITY, |_| 0.0).collect(),
        intercepts: lanes(&|state| family.intercepts[state][0]),
        coefficients: (0..family.cells() - 1)
            .map(|index| lanes(&|state| family.coefficients[state][index]))
            .collect(),
        factors: lanes(&|state| -0.5 / family.variances[state][0]),
        peaks: lanes(&|state| -0.5 * (TAU * family.variances[state][0]).ln()),
    })
}

#[derive(Debug)]
struct Lines {
    first: usize,
    frames: Vec<(f64, f64)>,
    padding: Vec<Quad>,
    intercepts: Vec<Quad>,
    coefficients: Vec<Vec<Quad>>,
    factors: Vec<Quad>,
    peaks: Vec<Quad>,
}

impl Lines {
    /// NaN if the row lacks a cell.
    #[inline(always)]
    fn residual<S: Simd>(&self, simd: S, row: &[f64], quad: usize) -> f64x4<S> {
        let mut line = load(simd, &self.intercepts[quad]);
        for (coefficients, value) in self.coefficients.iter().zip(&row[self.first + 1..]) {
            line = load(simd, &coefficients[quad]).mul_add(*value, line);
        }
        splat(simd, row[self.first]) - line
    }
}

impl Kernel for Lines {
    fn log_likelihoods(&self, rows: Rows, logs: &mut [Quad], add: bool) {
        vectorised!(log_likelihoods(self, rows, logs, add));
    }

    fn slots(&self) -> usize {
        (self.frames.len() + 2) * (self.frames.len() + 3) / 2
    }

    fn accumulate(&self, rows: Rows, weights: &[Quad], sums: &mut [Quad]) {
        vectorised!(accumulate(self, rows, weights, sums));
    }
}

#[simd]
fn log_likelihoods<S: Simd>(simd: S, lines: &Lines, rows: Rows, logs: &mut [Quad], add: bool) {
    for (row, logs) in rows.iter().zip(logs.chunks_exact_mut(lines.padding.len())) {
        for (quad, log) in logs.iter_mut().enumerate() {
            let residual = lines.residual(simd, row, quad);
            let density = (residual * load(simd, &lines.factors[quad]))
                .mul_add(residual, load(simd, &lines.peaks[quad]));
            let before = load(simd, if add { log } else { &lines.padding[quad] });
            *log = *residual.is_nan().select(before, before + density);
        }
    }
}

#[simd]
fn accumulate<S: Simd>(simd: S, lines: &Lines, rows: Rows, weights: &[Quad], sums: &mut [Quad]) {
    let (quads, last) = (lines.padding.len(), lines.frames.len() + 1);
    let mut terms = vec![splat(simd, 1.0); last + 1];
    for (row, weights) in rows.iter().zip(weights.chunks_exact(quads)) {
        for ((term, (centre, scale)), value) in terms[1..]
            .iter_mut()
            .zip(&lines.frames)
            .zip(&row[lines.first + 1..])
        {
            *term = splat(simd, (value - centre) / scale);
        }
        for (quad, weight) in weights.iter().enumerate() {
            terms[last] = lines.residual(simd, row, quad);
            if terms[last][0].is_nan() {
                break;
            }
            let mut slot = quad;
            for (index, term) in terms.iter().enumerate() {
                let weighted = load(simd, weight) * *term;
                for other in &terms[..=index] {
                    sums[slot] = *weighted.mul_add(*other, load(simd, &sums[slot]));
                    slot += quads;
                }
            }
        }
    }
}
