//! The kernel of families whose cells are independent of each other.

use std::fmt::Debug;
use std::ops::Range;
use std::sync::Arc;

use fearless_simd::{f64x4, prelude::*};
use fearless_simd_macros::simd;

use super::Kernel;
use crate::Rows;
use crate::hmm::lanes::{Quad, load, pack, splat, unrolled};
use crate::simd::vectorised;

/// Rows that share one load of the parameters.
const TILE: usize = 8;

/// Zero for each state and minus infinity beyond, in vectors.
pub(super) fn padding(states: usize) -> Vec<Quad> {
    pack(states, f64::NEG_INFINITY, |_| 0.0).collect()
}

/// Whether any value is NaN.
#[inline(always)]
pub(super) fn has_gaps<S: Simd>(simd: S, values: &[f64]) -> bool {
    let (quads, rest) = values.as_chunks();
    let mut gaps = splat(simd, 0.0).is_nan();
    for quad in quads {
        gaps |= load(simd, quad).is_nan();
    }
    gaps.any_true() || rest.iter().any(|value| value.is_nan())
}

/// The distribution of one cell in four states. Each has `N` constants, of which the first is a term
/// of every log-density, and learns from `SLOTS` sums.
pub(super) trait Density<const N: usize, const SLOTS: usize>:
    Debug + Send + Sync + Sized + 'static
{
    /// Adds the log-density of `value` to `sum`, but for the first constant.
    fn add_log<S: Simd>(
        &self,
        simd: S,
        value: f64,
        constants: &[Quad; N],
        sum: f64x4<S>,
    ) -> f64x4<S>;

    /// What `value` adds to each of the sums.
    fn terms<S: Simd>(
        &self,
        value: f64x4<S>,
        weight: f64x4<S>,
        constants: &[Quad; N],
    ) -> [f64x4<S>; SLOTS];

    /// Tabulates `constants(state, column)` for the `cells` of a row.
    fn kernel(
        self,
        cells: Range<usize>,
        states: usize,
        constants: impl Fn(usize, usize) -> [f64; N],
    ) -> Arc<dyn Kernel> {
        let columns = cells.len();
        let mut table = vec![[[0.0; 4]; N]; states.div_ceil(4) * columns];
        let mut complete = padding(states);
        for state in 0..states {
            for (column, quads) in table[state / 4 * columns..][..columns]
                .iter_mut()
                .enumerate()
            {
                for (quad, constant) in quads.iter_mut().zip(constants(state, column)) {
                    quad[state % 4] = constant;
                }
                complete[state / 4][state % 4] += quads[0][state % 4];
            }
        }
        Arc::new(Cells::<Self, N, SLOTS> {
            density: self,
            first: cells.start,
            columns,
            padding: padding(states),
            complete,
            constants: table,
        })
    }
}

#[derive(Debug)]
struct Cells<D, const N: usize, const SLOTS: usize> {
    density: D,
    first: usize,
    columns: usize,
    padding: Vec<Quad>,
    /// The padding plus the first constants of a row without gaps.
    complete: Vec<Quad>,
    /// By vector, then by cell.
    constants: Vec<[Quad; N]>,
}

impl<D: Density<N, SLOTS>, const N: usize, const SLOTS: usize> Kernel for Cells<D, N, SLOTS> {
    fn log_likelihoods(&self, rows: Rows, logs: &mut [Quad], add: bool) {
        vectorised!(log_likelihoods(self, rows, logs, add));
    }

    fn slots(&self) -> usize {
        SLOTS * self.columns
    }

    fn accumulate(&self, rows: Rows, weights: &[Quad], sums: &mut [Quad]) {
        vectorised!(accumulate(self, rows, weights, sums));
    }
}

#[simd]
fn log_likelihoods<S: Simd, D: Density<N, SLOTS>, const N: usize, const SLOTS: usize>(
    simd: S,
    cells: &Cells<D, N, SLOTS>,
    rows: Rows,
    logs: &mut [Quad],
    add: bool,
) {
    let (quads, width) = (cells.padding.len(), rows.width());
    if width == 1 && !add {
        return unrolled(
            quads,
            #[inline(always)]
            |quads| cells.single(simd, quads, rows.values(), logs),
        );
    }
    let tiled = rows.len() / TILE * TILE;
    let (tiles, rest) = rows.values().split_at(tiled * width);
    let (tile_logs, rest_logs) = logs.split_at_mut(tiled * quads);
    match has_gaps(simd, tiles) {
        false => cells.tiles::<S, TILE, false>(simd, tiles, width, tile_logs, add),
        true => cells.tiles::<S, TILE, true>(simd, tiles, width, tile_logs, add),
    }
    cells.tiles::<S, 1, true>(simd, rest, width, rest_logs, add);
}

#[simd]
fn accumulate<S: Simd, D: Density<N, SLOTS>, const N: usize, const SLOTS: usize>(
    simd: S,
    cells: &Cells<D, N, SLOTS>,
    rows: Rows,
    weights: &[Quad],
    sums: &mut [Quad],
) {
    let (quads, width) = (cells.padding.len(), rows.width());
    for (index, constants) in cells.constants.iter().enumerate() {
        let (quad, column) = (index / cells.columns, index % cells.columns);
        let (values, mut totals) = (rows.values(), [splat(simd, 0.0); SLOTS]);
        let (mut cell, mut place) = (cells.first + column, quad);
        while cell < values.len() && place < weights.len() {
            if !values[cell].is_nan() {
                let terms = cells.density.terms(
                    splat(simd, values[cell]),
                    load(simd, &weights[place]),
                    constants,
                );
                for (total, term) in totals.iter_mut().zip(terms) {
                    *total += term;
                }
            }
            (cell, place) = (cell + width, place + quads);
        }
        for (slot, total) in totals.into_iter().enumerate() {
            let sum = &mut sums[(column * SLOTS + slot) * quads + quad];
            *sum = *(load(simd, sum) + total);
        }
    }
}

impl<D: Density<N, SLOTS>, const N: usize, const SLOTS: usize> Cells<D, N, SLOTS> {
    /// For rows of one cell, whose tiles would be all overhead.
    #[inline(always)]
    fn single<S: Simd>(&self, simd: S, quads: usize, values: &[f64], logs: &mut [Quad]) {
        for quad in 0..quads {
            let (constants, base) = (self.constants[quad], load(simd, &self.complete[quad]));
            let padding = load(simd, &self.padding[quad]);
            for (value, logs) in values.iter().zip(logs.chunks_exact_mut(quads)) {
                let log = self.density.add_log(simd, *value, &constants, base);
                logs[quad] = *splat(simd, *value).is_nan().select(padding, log);
            }
        }
    }

    /// Gives the same bits with `GAPS` and without, so that a later gap changes no earlier row.
    #[inline(always)]
    fn tiles<S: Simd, const ROWS: usize, const GAPS: bool>(
        &self,
        simd: S,
        values: &[f64],
        width: usize,
        logs: &mut [Quad],
        add: bool,
    ) {
        let (quads, columns) = (self.padding.len(), self.columns);
        let tiles = values
            .chunks_exact(ROWS * width)
            .zip(logs.chunks_exact_mut(ROWS * quads));
        for (values, logs) in tiles {
            let mut cells: [&[f64]; ROWS] = [&[]; ROWS];
            for (row, cells) in cells.iter_mut().enumerate() {
                *cells = &values[row * width + self.first..][..columns];
            }
            for (quad, constants) in self.constants.chunks_exact(columns).enumerate() {
                let mut sums = [load(simd, &self.complete[quad]); ROWS];
                if GAPS {
                    sums = [load(simd, &self.padding[quad]); ROWS];
                    for (column, constants) in constants.iter().enumerate() {
                        for (sum, cells) in sums.iter_mut().zip(cells) {
                            let added = *sum + load(simd, &constants[0]);
                            *sum = splat(simd, cells[column]).is_nan().select(*sum, added);
                        }
                    }
                }
                for (column, constants) in constants.iter().enumerate() {
                    for (sum, cells) in sums.iter_mut().zip(cells) {
                        let added = self.density.add_log(simd, cells[column], constants, *sum);
                        *sum = if GAPS {
                            splat(simd, cells[column]).is_nan().select(*sum, added)
                        } else {
                            added
                        };
                    }
                }
                for (row, sum) in sums.into_iter().enumerate() {
                    let log = &mut logs[row * quads + quad];
                    *log = if add { *(sum + load(simd, log)) } else { *sum };
                }
            }
        }
    }
}
