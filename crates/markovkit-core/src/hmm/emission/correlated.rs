//! Gaussians with covariance matrices.
//!
//! A missing cell is filled in with its expectation given the others. The full density there,
//! divided by the peak of that conditional distribution, is the exact marginal density.

use std::cell::Cell;
use std::f64::consts::TAU;
use std::sync::Arc;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::cells::{has_gaps, padding};
use super::{ByState, Kernel, Matrices};
use crate::hmm::lanes::{Quad, load, splat};
use crate::simd::ln;
use crate::simd::vectorised;
use crate::{Error, Result, Rows, linalg};

/// Rows that share one load of the parameters.
const TILE: usize = 8;

/// The weight, each column's deviation from the state's mean, and the product of each pair.
pub(super) fn slots(columns: usize) -> usize {
    1 + columns + triangle(columns, 0)
}

#[inline(always)]
pub(super) fn triangle(row: usize, column: usize) -> usize {
    row * (row + 1) / 2 + column
}

/// The tables of four states.
#[derive(Debug)]
struct Four {
    padding: Quad,
    /// The log-density at the mean.
    peak: Quad,
    means: Vec<Quad>,
    /// The lower triangle that turns deviations into independent standard normals.
    whitening: Vec<Quad>,
    precision: Vec<Quad>,
}

#[derive(Debug)]
struct Correlated {
    first: usize,
    columns: usize,
    quads: Vec<Four>,
}

pub(super) fn kernel(
    first: usize,
    means: &ByState,
    covariances: &Matrices,
) -> Result<Arc<dyn Kernel>> {
    let (states, columns) = (means.len(), means.width());
    let whiten =
        |matrix: &Vec<f64>| Some(invert_lower(&linalg::cholesky(matrix, columns)?, columns));
    let Some(whitening) = covariances.0.iter().map(whiten).collect::<Option<Vec<_>>>() else {
        return Err(Error::Model(
            "a covariance matrix is not positive definite".into(),
        ));
    };
    let four = |(quad, padding): (usize, Quad)| {
        // The padding repeats the last state, so that its arithmetic stays finite.
        let lanes = |value: &dyn Fn(usize) -> f64| {
            std::array::from_fn(|lane| value((4 * quad + lane).min(states - 1)))
        };
        let log_diagonal = |state: usize| {
            (0..columns)
                .map(|row| whitening[state][triangle(row, row)].ln())
                .sum::<f64>()
        };
        let precision = |state: usize, a: usize, b: usize| {
            let rows = a.max(b)..columns;
            rows.map(|row| whitening[state][triangle(row, a)] * whitening[state][triangle(row, b)])
                .sum()
        };
        Four {
            padding,
            peak: lanes(&|state| log_diagonal(state) - 0.5 * columns as f64 * TAU.ln()),
            means: (0..columns)
                .map(|column| lanes(&|state| means[state][column]))
                .collect(),
            whitening: (0..triangle(columns, 0))
                .map(|cell| lanes(&|state| whitening[state][cell]))
                .collect(),
            precision: (0..columns * columns)
                .map(|cell| lanes(&|state| precision(state, cell / columns, cell % columns)))
                .collect(),
        }
    };
    let quads = padding(states).into_iter().enumerate().map(four).collect();
    Ok(Arc::new(Correlated {
        first,
        columns,
        quads,
    }))
}

/// The inverse of a lower triangular matrix, as a packed triangle.
fn invert_lower(factor: &[f64], size: usize) -> Vec<f64> {
    let mut inverse = Vec::with_capacity(triangle(size, 0));
    for (row, entries) in factor.chunks(size).enumerate() {
        for column in 0..=row {
            let known: f64 = (column..row)
                .map(|inner| entries[inner] * inverse[triangle(inner, column)])
                .sum();
            inverse.push((f64::from(row == column) - known) / entries[row]);
        }
    }
    inverse
}

impl Kernel for Correlated {
    fn log_likelihoods(&self, rows: Rows, logs: &mut [Quad], add: bool) {
        vectorised!(log_likelihoods(self, rows, logs, add));
    }

    fn slots(&self) -> usize {
        slots(self.columns)
    }

    fn accumulate(&self, rows: Rows, weights: &[Quad], sums: &mut [Quad]) {
        vectorised!(accumulate(self, rows, weights, sums));
    }
}

/// A tile of rows as four states see it.
#[derive(Default)]
struct Tile {
    /// By column, then by row.
    deviations: Vec<[Quad; TILE]>,
    /// The missing cells of the row that was last completed, and their conditional covariance.
    missing: Vec<usize>,
    uncertainty: Vec<Quad>,
    pulls: Vec<Quad>,
}

thread_local!(static SPARE: Cell<Tile> = Cell::default());

impl Tile {
    /// Takes this thread's [`SPARE`], so that a stream's rows cost no allocation.
    fn new(columns: usize) -> Self {
        let mut tile = SPARE.take();
        tile.deviations.clear();
        tile.deviations.resize(columns, [[0.0; 4]; TILE]);
        tile
    }

    /// Takes the deviations of `rows`, and tells whether any cell is missing.
    #[inline(always)]
    fn read<S: Simd>(&mut self, simd: S, four: &Four, rows: Rows, first: usize) -> bool {
        for (index, row) in rows.iter().take(TILE).enumerate() {
            for ((deviations, mean), value) in self
                .deviations
                .iter_mut()
                .zip(&four.means)
                .zip(&row[first..])
            {
                deviations[index] = *(splat(simd, *value) - load(simd, mean));
            }
        }
        has_gaps(simd, rows.values())
    }

    /// Fills in the missing cells of row `index`, and returns what that adds to the log-density.
    #[inline(always)]
    fn complete<S: Simd>(&mut self, simd: S, four: &Four, index: usize) -> Quad {
        let Self {
            deviations,
            missing,
            uncertainty,
            pulls,
        } = self;
        let columns = deviations.len();
        missing.clear();
        missing.extend((0..columns).filter(|column| deviations[*column][index][0].is_nan()));
        missing
            .iter()
            .for_each(|column| deviations[*column][index] = [0.0; 4]);
        uncertainty.clear();
        pulls.clear();
        for row in missing
            .iter()
            .map(|column| &four.precision[column * columns..][..columns])
        {
            uncertainty.extend(missing.iter().map(|column| row[*column]));
            let mut pull = splat(simd, 0.0);
            for (precision, deviations) in row.iter().zip(&*deviations) {
                pull = load(simd, precision).mul_add(load(simd, &deviations[index]), pull);
            }
            pulls.push(*pull);
        }
        let log_determinant = invert(simd, uncertainty, missing.len());
        for (row, column) in missing.iter().enumerate() {
            let mut expected = splat(simd, 0.0);
            for (covariance, pull) in uncertainty[row * missing.len()..].iter().zip(&*pulls) {
                expected -= load(simd, covariance) * load(simd, pull);
            }
            deviations[*column][index] = *expected;
        }
        *((log_determinant - missing.len() as f64 * TAU.ln()) * -0.5)
    }
}

/// Inverts four positive definite matrices in place (Gauss-Jordan), and returns the logarithms of
/// their determinants.
#[inline(always)]
fn invert<S: Simd>(simd: S, matrix: &mut [Quad], size: usize) -> fearless_simd::f64x4<S> {
    let mut log_determinant = splat(simd, 0.0);
    for step in 0..size {
        let pivot = load(
            simd,
            &std::mem::replace(&mut matrix[step * size + step], [1.0; 4]),
        );
        log_determinant += ln(pivot);
        let reciprocal = splat(simd, 1.0) / pivot;
        for entry in &mut matrix[step * size..][..size] {
            *entry = *(load(simd, entry) * reciprocal);
        }
        for row in (0..size).filter(|row| *row != step) {
            let factor = -load(simd, &std::mem::take(&mut matrix[row * size + step]));
            for column in 0..size {
                let (pivotal, entry) = (
                    load(simd, &matrix[step * size + column]),
                    &mut matrix[row * size + column],
                );
                *entry = *factor.mul_add(pivotal, load(simd, entry));
            }
        }
    }
    log_determinant
}

#[simd]
fn log_likelihoods<S: Simd>(
    simd: S,
    kernel: &Correlated,
    rows: Rows,
    logs: &mut [Quad],
    add: bool,
) {
    let (mut tile, quads) = (Tile::new(kernel.columns), kernel.quads.len());
    for (values, logs) in rows
        .values()
        .chunks(TILE * rows.width())
        .zip(logs.chunks_mut(TILE * quads))
    {
        for (quad, four) in kernel.quads.iter().enumerate() {
            let mut peaks = [load(simd, &four.peak); TILE];
            if tile.read(simd, four, Rows::new(values, rows.width()), kernel.first) {
                for (index, peak) in peaks.iter_mut().enumerate() {
                    *peak += load(simd, &tile.complete(simd, four, index));
                }
            }
            let mut squares = [splat(simd, 0.0); TILE];
            for row in 0..kernel.columns {
                let mut normals = [splat(simd, 0.0); TILE];
                for (weight, deviations) in four.whitening[triangle(row, 0)..][..=row]
                    .iter()
                    .zip(&tile.deviations)
                {
                    for (normal, deviation) in normals.iter_mut().zip(deviations) {
                        *normal = load(simd, weight).mul_add(load(simd, deviation), *normal);
                    }
                }
                for (square, normal) in squares.iter_mut().zip(normals) {
                    *square = normal.mul_add(normal, *square);
                }
            }
            for ((logs, square), peak) in logs.chunks_mut(quads).zip(squares).zip(peaks) {
                let before = load(simd, if add { &logs[quad] } else { &four.padding });
                logs[quad] = *(before + square.mul_add(-0.5, peak));
            }
        }
    }
    SPARE.set(tile);
}

#[simd]
fn accumulate<S: Simd>(
    simd: S,
    kernel: &Correlated,
    rows: Rows,
    weights: &[Quad],
    sums: &mut [Quad],
) {
    let (columns, quads) = (kernel.columns, kernel.quads.len());
    let (mut tile, mut own) = (Tile::new(columns), vec![[0.0; 4]; slots(columns)]);
    for (quad, four) in kernel.quads.iter().enumerate() {
        for (values, weights) in rows
            .values()
            .chunks(TILE * rows.width())
            .zip(weights.chunks(TILE * quads))
        {
            let mut shares = [splat(simd, 0.0); TILE];
            for (share, weights) in shares.iter_mut().zip(weights.chunks(quads)) {
                *share = load(simd, &weights[quad]);
            }
            let (lower, products) = own.split_at_mut(1 + columns);
            if tile.read(simd, four, Rows::new(values, rows.width()), kernel.first) {
                for (index, share) in shares.iter_mut().enumerate() {
                    tile.complete(simd, four, index);
                    // A row without measurements would only slow learning down.
                    *share *= f64::from(tile.missing.len() < columns);
                    for (row, a) in tile.missing.iter().enumerate() {
                        for (covariance, b) in tile.uncertainty[row * tile.missing.len()..]
                            .iter()
                            .zip(&tile.missing[..=row])
                        {
                            let sum = &mut products[triangle(*a, *b)];
                            *sum = *share.mul_add(load(simd, covariance), load(simd, sum));
                        }
                    }
                }
            }
            add_tile(simd, &tile.deviations, shares, lower, products);
        }
        for (sums, own) in sums.chunks_mut(quads).zip(&mut own) {
            sums[quad] = *(load(simd, &sums[quad]) + load(simd, &std::mem::take(own)));
        }
    }
    SPARE.set(tile);
}

#[inline(always)]
fn add_tile<S: Simd>(
    simd: S,
    deviations: &[[Quad; TILE]],
    shares: [fearless_simd::f64x4<S>; TILE],
    lower: &mut [Quad],
    products: &mut [Quad],
) {
    for share in shares {
        lower[0] = *(load(simd, &lower[0]) + share);
    }
    for (row, these) in deviations.iter().enumerate() {
        let (mut weighted, mut first) = (shares, load(simd, &lower[1 + row]));
        for (weighted, deviation) in weighted.iter_mut().zip(these) {
            *weighted *= load(simd, deviation);
            first += *weighted;
        }
        lower[1 + row] = *first;
        for (sum, others) in products[triangle(row, 0)..][..=row]
            .iter_mut()
            .zip(deviations)
        {
            let mut halves = [load(simd, sum), splat(simd, 0.0)];
            for index in 0..TILE {
                halves[index % 2] =
                    weighted[index].mul_add(load(simd, &others[index]), halves[index % 2]);
            }
            *sum = *(halves[0] + halves[1]);
        }
    }
}
