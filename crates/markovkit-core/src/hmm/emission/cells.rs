//! The kernel of families whose cells are independent of each other.

use std::fmt::Debug;
use std::ops::Range;
use std::sync::Arc;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::Kernel;
use crate::Rows;
use crate::hmm::lanes::{Quad, load, splat, unrolled};
use crate::hmm::vector::{Slot, Vector, widest, width};

/// Rows that share one load of the parameters.
const TILE: usize = 8;

/// Whether any value may be NaN: values near the largest float can also make their sum so.
#[inline(always)]
pub(super) fn has_gaps<S: Simd>(simd: S, values: &[f64]) -> bool {
    let (quads, rest) = values.as_chunks();
    let mut sum = splat(simd, rest.iter().sum());
    for quad in quads {
        sum += load(simd, quad);
    }
    sum.is_nan().any_true()
}

/// The distribution of one cell in a vector of states. Each has `N` constants, of which the first is
/// a term of every log-density, and learns from `SLOTS` sums.
pub(super) trait Density<const N: usize, const SLOTS: usize>:
    Debug + Send + Sync + Sized + 'static
{
    /// Adds the log-density of `value` to `sum`, but for the first constant.
    fn add_log<S: Simd, V: Vector<S>>(&self, value: V, constants: [V; N], sum: V) -> V;

    /// What `value` adds to each of the sums.
    fn terms<S: Simd, V: Vector<S>>(&self, value: V, weight: V, constants: [V; N]) -> [V; SLOTS];

    /// Tabulates `constants(state, column)` for the `cells` of a row.
    fn kernel(
        self,
        cells: Range<usize>,
        states: usize,
        constants: impl Fn(usize, usize) -> [f64; N],
    ) -> Arc<dyn Kernel> {
        let (columns, width) = (cells.len(), width(states));
        let mut table = vec![[Slot::default(); N]; states.div_ceil(width) * columns];
        let firsts = (0..states).step_by(width);
        let mut bases: Vec<_> = firsts
            .map(|first| [Slot::padding(first, states); 2])
            .collect();
        for (vector, lane, state) in (0..states).map(|state| (state / width, state % width, state))
        {
            for (column, slots) in table[vector * columns..][..columns].iter_mut().enumerate() {
                for (slot, constant) in slots.iter_mut().zip(constants(state, column)) {
                    slot.0[lane] = constant;
                }
                bases[vector][1].0[lane] += slots[0].0[lane];
            }
        }
        Arc::new(Cells::<Self, N, SLOTS> {
            density: self,
            first: cells.start,
            columns,
            states,
            bases,
            constants: table,
        })
    }
}

#[derive(Debug)]
struct Cells<D, const N: usize, const SLOTS: usize> {
    density: D,
    first: usize,
    columns: usize,
    states: usize,
    /// For each vector, its padding, and that plus the first constants of a row without gaps.
    bases: Vec<[Slot; 2]>,
    /// By vector, then by cell.
    constants: Vec<[Slot; N]>,
}

impl<D: Density<N, SLOTS>, const N: usize, const SLOTS: usize> Kernel for Cells<D, N, SLOTS> {
    fn log_likelihoods(&self, rows: Rows, logs: &mut [Quad], add: bool) {
        widest!(self.states, log_likelihoods(self, rows, logs, add));
    }

    fn slots(&self) -> usize {
        SLOTS * self.columns
    }

    fn accumulate(&self, rows: Rows, weights: &[Quad], sums: &mut [Quad]) {
        widest!(self.states, accumulate(self, rows, weights, sums));
    }
}

#[inline(always)]
fn get<S: Simd, V: Vector<S>, const N: usize>(simd: S, slots: &[Slot; N]) -> [V; N] {
    let mut vectors = [V::get(simd, &slots[0]); N];
    for (vector, slot) in vectors.iter_mut().zip(slots) {
        *vector = V::get(simd, slot);
    }
    vectors
}

#[simd]
fn log_likelihoods<
    S: Simd,
    V: Vector<S>,
    D: Density<N, SLOTS>,
    const N: usize,
    const SLOTS: usize,
>(
    simd: S,
    _width: V,
    cells: &Cells<D, N, SLOTS>,
    rows: Rows,
    logs: &mut [Quad],
    add: bool,
) {
    let (quads, width) = (cells.states.div_ceil(4), rows.width());
    if width == 1 && !add {
        return unrolled(
            quads,
            #[inline(always)]
            |quads| cells.single::<S, V>(simd, quads, rows.values(), logs),
        );
    }
    let (tiles, mut tile_logs) = (
        rows.values().chunks_exact(TILE * width),
        logs.chunks_exact_mut(TILE * quads),
    );
    let rest = tiles.remainder().chunks_exact(width);
    // Looking for gaps tile by tile lets the wait for memory hide behind the arithmetic.
    for (tile, logs) in tiles.zip(&mut tile_logs) {
        match has_gaps(simd, tile) {
            false => cells.tile::<S, V, TILE, false>(simd, tile, width, logs, add),
            true => cells.tile::<S, V, TILE, true>(simd, tile, width, logs, add),
        }
    }
    for (row, logs) in rest.zip(tile_logs.into_remainder().chunks_exact_mut(quads)) {
        cells.tile::<S, V, 1, true>(simd, row, width, logs, add);
    }
}

#[simd]
fn accumulate<S: Simd, V: Vector<S>, D: Density<N, SLOTS>, const N: usize, const SLOTS: usize>(
    simd: S,
    zero: V,
    cells: &Cells<D, N, SLOTS>,
    rows: Rows,
    weights: &[Quad],
    sums: &mut [Quad],
) {
    let (quads, width) = (cells.states.div_ceil(4), rows.width());
    for (index, constants) in cells.constants.iter().enumerate() {
        let (quad, column) = (index / cells.columns * V::QUADS, index % cells.columns);
        let (values, constants, mut totals) = (rows.values(), get(simd, constants), [zero; SLOTS]);
        let (mut cell, mut place) = (cells.first + column, quad);
        while cell < values.len() && place < weights.len() {
            if !values[cell].is_nan() {
                // Lanes that reach into the next row are never stored.
                let weight = V::read(simd, &weights[place..]);
                let terms = cells
                    .density
                    .terms(V::splat(simd, values[cell]), weight, constants);
                for (total, term) in totals.iter_mut().zip(terms) {
                    *total += term;
                }
            }
            (cell, place) = (cell + width, place + quads);
        }
        for (slot, total) in totals.into_iter().enumerate() {
            let sums = &mut sums[(column * SLOTS + slot) * quads..][quad..quads];
            (V::read(simd, sums) + total).write(sums);
        }
    }
}

impl<D: Density<N, SLOTS>, const N: usize, const SLOTS: usize> Cells<D, N, SLOTS> {
    /// For rows of one cell, whose tiles would be all overhead.
    #[inline(always)]
    fn single<S: Simd, V: Vector<S>>(
        &self,
        simd: S,
        quads: usize,
        values: &[f64],
        logs: &mut [Quad],
    ) {
        for vector in 0..quads.div_ceil(V::QUADS) {
            let (constants, [padding, base]) = (
                get::<S, V, N>(simd, &self.constants[vector]),
                get::<S, V, 2>(simd, &self.bases[vector]),
            );
            for (value, logs) in values.iter().zip(logs.chunks_exact_mut(quads)) {
                let value = V::splat(simd, *value);
                let log = self.density.add_log(value, constants, base);
                (value.is_nan().select(padding, log)).write(&mut logs[vector * V::QUADS..]);
            }
        }
    }

    /// Gives the same bits with `GAPS` and without, so that a later gap changes no earlier row.
    #[inline(always)]
    fn tile<S: Simd, V: Vector<S>, const ROWS: usize, const GAPS: bool>(
        &self,
        simd: S,
        values: &[f64],
        width: usize,
        logs: &mut [Quad],
        add: bool,
    ) {
        let (quads, columns) = (self.states.div_ceil(4), self.columns);
        let mut cells: [&[f64]; ROWS] = [&[]; ROWS];
        for (row, cells) in cells.iter_mut().enumerate() {
            *cells = &values[row * width + self.first..][..columns];
        }
        for (vector, bases) in self.bases.iter().enumerate() {
            let constants = &self.constants[vector * columns..][..columns];
            let mut sums = [V::get(simd, &bases[usize::from(!GAPS)]); ROWS];
            for (column, constants) in constants.iter().enumerate().filter(|_| GAPS) {
                for (sum, cells) in sums.iter_mut().zip(cells) {
                    let added = *sum + V::get(simd, &constants[0]);
                    *sum = V::splat(simd, cells[column]).is_nan().select(*sum, added);
                }
            }
            for (column, constants) in constants.iter().enumerate() {
                let constants = get(simd, constants);
                for (sum, cells) in sums.iter_mut().zip(cells) {
                    let value = V::splat(simd, cells[column]);
                    let added = self.density.add_log(value, constants, *sum);
                    *sum = if GAPS {
                        value.is_nan().select(*sum, added)
                    } else {
                        added
                    };
                }
            }
            for (row, sum) in sums.into_iter().enumerate() {
                let logs = &mut logs[row * quads + vector * V::QUADS..(row + 1) * quads];
                (if add { sum + V::read(simd, logs) } else { sum }).write(logs);
            }
        }
    }
}
