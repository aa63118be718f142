//! Gaussians with covariance matrices.
//!
//! A missing cell is filled in with its expectation given the others. The full density there,
//! divided by the peak of that conditional distribution, is the exact marginal density.

use std::cell::Cell;
use std::f64::consts::TAU;
use std::sync::{Arc, OnceLock};

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::cells::has_gaps;
use super::{ByState, Kernel, Matrices};
use crate::hmm::lanes::Quad;
use crate::hmm::vector::{Slot, Vector, widest, width};
use crate::simd::ln;
use crate::{Error, Result, Rows, job, linalg};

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

/// The tables of one vector of states.
#[derive(Debug)]
struct Group {
    padding: Slot,
    /// The log-density at the mean.
    peak: Slot,
    means: Vec<Slot>,
    /// The lower triangle that turns deviations into independent standard normals.
    whitening: Vec<Slot>,
    precision: OnceLock<Vec<Slot>>,
}

impl Group {
    /// The inverse of each covariance matrix, which only rows with gaps need.
    fn precision(&self) -> &[Slot] {
        let columns = self.means.len();
        let entry = |cell: usize| {
            let (a, b, mut sums) = (cell / columns, cell % columns, Slot::default());
            for row in (a.max(b)..columns).map(|row| &self.whitening[triangle(row, 0)..]) {
                sums.0 = std::array::from_fn(|lane| sums.0[lane] + row[a].0[lane] * row[b].0[lane]);
            }
            sums
        };
        self.precision
            .get_or_init(|| (0..columns * columns).map(entry).collect())
    }
}

#[derive(Debug)]
struct Correlated {
    first: usize,
    columns: usize,
    states: usize,
    groups: Vec<Group>,
}

pub(super) fn kernel(
    first: usize,
    means: &ByState,
    covariances: &Matrices,
) -> Result<Arc<dyn Kernel>> {
    let (states, columns) = (means.len(), means.width());
    let whiten = |matrix: &Vec<f64>| {
        job::checkpoint()?;
        let factor = linalg::cholesky(matrix, columns);
        let factor = factor
            .ok_or_else(|| Error::Model("a covariance matrix is not positive definite".into()))?;
        Ok(invert_lower(&factor, columns))
    };
    let whitening = covariances
        .0
        .iter()
        .map(whiten)
        .collect::<Result<Vec<_>>>()?;
    let group = |first: usize| {
        let lanes = |value: &dyn Fn(usize) -> f64| Slot::of(first, states, value);
        let log_diagonal = |state: usize| {
            (0..columns)
                .map(|row| whitening[state][triangle(row, row)].ln())
                .sum::<f64>()
        };
        Group {
            padding: Slot::padding(first, states),
            peak: lanes(&|state| log_diagonal(state) - 0.5 * columns as f64 * TAU.ln()),
            means: (0..columns)
                .map(|column| lanes(&|state| means[state][column]))
                .collect(),
            whitening: (0..triangle(columns, 0))
                .map(|cell| lanes(&|state| whitening[state][cell]))
                .collect(),
            precision: OnceLock::new(),
        }
    };
    let groups = (0..states).step_by(width(states)).map(group).collect();
    Ok(Arc::new(Correlated {
        first,
        columns,
        states,
        groups,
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
        widest!(self.states, log_likelihoods(self, rows, logs, add));
    }

    fn slots(&self) -> usize {
        slots(self.columns)
    }

    fn accumulate(&self, rows: Rows, weights: &[Quad], sums: &mut [Quad]) {
        widest!(self.states, accumulate(self, rows, weights, sums));
    }
}

/// A tile of rows as one vector of states sees it.
#[derive(Default)]
struct Tile {
    /// By column, then by row.
    deviations: Vec<[Slot; TILE]>,
    /// The missing cells of the row that was last completed, and their conditional covariance.
    missing: Vec<usize>,
    uncertainty: Vec<Slot>,
    pulls: Vec<Slot>,
}

thread_local!(static SPARE: Cell<Tile> = Cell::default());

impl Tile {
    /// Takes this thread's [`SPARE`], so that a stream's rows cost no allocation.
    fn new(columns: usize) -> Self {
        let mut tile = SPARE.take();
        tile.deviations.clear();
        tile.deviations.resize(columns, [Slot::default(); TILE]);
        tile
    }

    /// Takes the deviations of `rows`, and tells whether any cell is missing.
    #[inline(always)]
    fn read<S: Simd, V: Vector<S>>(
        &mut self,
        simd: S,
        group: &Group,
        rows: Rows,
        first: usize,
    ) -> bool {
        for (index, row) in rows.iter().take(TILE).enumerate() {
            for ((deviations, mean), value) in self
                .deviations
                .iter_mut()
                .zip(&group.means)
                .zip(&row[first..])
            {
                (V::splat(simd, *value) - V::get(simd, mean)).put(&mut deviations[index]);
            }
        }
        has_gaps(simd, rows.values())
    }

    /// Fills in the missing cells of row `index`, and returns what that adds to the log-density.
    #[inline(always)]
    fn complete<S: Simd, V: Vector<S>>(&mut self, zero: V, group: &Group, index: usize) -> V {
        let Self {
            deviations,
            missing,
            uncertainty,
            pulls,
        } = self;
        let (simd, columns) = (zero.token(), deviations.len());
        missing.clear();
        missing.extend((0..columns).filter(|column| deviations[*column][index].0[0].is_nan()));
        uncertainty.clear();
        pulls.clear();
        for &column in &*missing {
            zero.put(&mut deviations[column][index]);
            pulls.push(Slot::default());
        }
        for (column, slot) in missing.iter().zip(&mut *pulls) {
            let (row, mut pull) = (&group.precision()[column * columns..][..columns], zero);
            uncertainty.extend(missing.iter().map(|column| row[*column]));
            for (precision, deviations) in row.iter().zip(&*deviations) {
                pull = V::get(simd, precision).mul_add(V::get(simd, &deviations[index]), pull);
            }
            pull.put(slot);
        }
        let log_determinant = invert(zero, uncertainty, missing.len());
        for (row, column) in missing.iter().enumerate() {
            let mut expected = zero;
            for (covariance, pull) in uncertainty[row * missing.len()..].iter().zip(&*pulls) {
                expected -= V::get(simd, covariance) * V::get(simd, pull);
            }
            expected.put(&mut deviations[*column][index]);
        }
        (log_determinant - missing.len() as f64 * TAU.ln()) * -0.5
    }
}

/// Inverts a vector of positive definite matrices in place (Gauss-Jordan), and returns the logarithms
/// of their determinants.
#[inline(always)]
fn invert<S: Simd, V: Vector<S>>(zero: V, matrix: &mut [Slot], size: usize) -> V {
    let (simd, mut log_determinant) = (zero.token(), zero);
    for step in 0..size {
        let pivot = V::get(
            simd,
            &std::mem::replace(&mut matrix[step * size + step], Slot([1.0; 8])),
        );
        log_determinant += ln(pivot);
        let reciprocal = V::splat(simd, 1.0) / pivot;
        for entry in &mut matrix[step * size..][..size] {
            (V::get(simd, entry) * reciprocal).put(entry);
        }
        for row in (0..size).filter(|row| *row != step) {
            let factor = -V::get(simd, &std::mem::take(&mut matrix[row * size + step]));
            for column in 0..size {
                let pivotal = V::get(simd, &matrix[step * size + column]);
                let entry = &mut matrix[row * size + column];
                factor.mul_add(pivotal, V::get(simd, entry)).put(entry);
            }
        }
    }
    log_determinant
}

#[simd]
fn log_likelihoods<S: Simd, V: Vector<S>>(
    simd: S,
    zero: V,
    kernel: &Correlated,
    rows: Rows,
    logs: &mut [Quad],
    add: bool,
) {
    let (mut tile, quads) = (Tile::new(kernel.columns), kernel.states.div_ceil(4));
    for (values, logs) in rows
        .values()
        .chunks(TILE * rows.width())
        .zip(logs.chunks_mut(TILE * quads))
    {
        for (vector, group) in kernel.groups.iter().enumerate() {
            let mut peaks = [V::get(simd, &group.peak); TILE];
            if tile.read::<S, V>(simd, group, Rows::new(values, rows.width()), kernel.first) {
                for (index, peak) in peaks.iter_mut().enumerate() {
                    *peak += tile.complete(zero, group, index);
                }
            }
            let mut squares = [zero; TILE];
            for row in 0..kernel.columns {
                let mut normals = [zero; TILE];
                for (weight, deviations) in group.whitening[triangle(row, 0)..][..=row]
                    .iter()
                    .zip(&tile.deviations)
                {
                    for (normal, deviation) in normals.iter_mut().zip(deviations) {
                        *normal = V::get(simd, weight).mul_add(V::get(simd, deviation), *normal);
                    }
                }
                for (square, normal) in squares.iter_mut().zip(normals) {
                    *square = normal.mul_add(normal, *square);
                }
            }
            for ((logs, square), peak) in logs.chunks_mut(quads).zip(squares).zip(peaks) {
                let logs = &mut logs[vector * V::QUADS..];
                let before = if add {
                    V::read(simd, logs)
                } else {
                    V::get(simd, &group.padding)
                };
                (before + square.mul_add(-0.5, peak)).write(logs);
            }
        }
    }
    SPARE.set(tile);
}

#[simd]
fn accumulate<S: Simd, V: Vector<S>>(
    simd: S,
    zero: V,
    kernel: &Correlated,
    rows: Rows,
    weights: &[Quad],
    sums: &mut [Quad],
) {
    let (columns, quads) = (kernel.columns, kernel.states.div_ceil(4));
    let (mut tile, mut own) = (Tile::new(columns), vec![Slot::default(); slots(columns)]);
    for (group, quad) in kernel.groups.iter().zip((0..).step_by(V::QUADS)) {
        for (values, weights) in rows
            .values()
            .chunks(TILE * rows.width())
            .zip(weights.chunks(TILE * quads))
        {
            let mut shares = [zero; TILE];
            for (share, weights) in shares.iter_mut().zip(weights.chunks(quads)) {
                *share = V::read(simd, &weights[quad..]);
            }
            let (lower, products) = own.split_at_mut(1 + columns);
            if tile.read::<S, V>(simd, group, Rows::new(values, rows.width()), kernel.first) {
                for (index, share) in shares.iter_mut().enumerate() {
                    tile.complete(zero, group, index);
                    // A row without measurements would only slow learning down.
                    *share *= f64::from(tile.missing.len() < columns);
                    for (row, a) in tile.missing.iter().enumerate() {
                        for (covariance, b) in tile.uncertainty[row * tile.missing.len()..]
                            .iter()
                            .zip(&tile.missing[..=row])
                        {
                            let sum = &mut products[triangle(*a, *b)];
                            share
                                .mul_add(V::get(simd, covariance), V::get(simd, sum))
                                .put(sum);
                        }
                    }
                }
            }
            add_tile(zero, &tile.deviations, shares, lower, products);
        }
        for (sums, own) in sums.chunks_mut(quads).zip(&mut own) {
            let sums = &mut sums[quad..];
            (V::read(simd, sums) + V::get(simd, &std::mem::take(own))).write(sums);
        }
    }
    SPARE.set(tile);
}

#[inline(always)]
fn add_tile<S: Simd, V: Vector<S>>(
    zero: V,
    deviations: &[[Slot; TILE]],
    shares: [V; TILE],
    lower: &mut [Slot],
    products: &mut [Slot],
) {
    let simd = zero.token();
    for share in shares {
        (V::get(simd, &lower[0]) + share).put(&mut lower[0]);
    }
    for (row, these) in deviations.iter().enumerate() {
        let (mut weighted, mut first) = (shares, V::get(simd, &lower[1 + row]));
        for (weighted, deviation) in weighted.iter_mut().zip(these) {
            *weighted *= V::get(simd, deviation);
            first += *weighted;
        }
        first.put(&mut lower[1 + row]);
        for (sum, others) in products[triangle(row, 0)..][..=row]
            .iter_mut()
            .zip(deviations)
        {
            let mut halves = [V::get(simd, sum), zero];
            for index in 0..TILE {
                halves[index % 2] =
                    weighted[index].mul_add(V::get(simd, &others[index]), halves[index % 2]);
            }
            (halves[0] + halves[1]).put(sum);
        }
    }
}
