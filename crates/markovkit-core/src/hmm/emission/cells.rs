//! The loops of families whose cells are independent of each other.

use fearless_simd::{f64x4, prelude::*};

use crate::Rows;
use crate::hmm::lanes::{Quad, load, pack, splat, unrolled};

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

/// `N` constants for each state and cell, of which the first is a term of every log-density.
#[derive(Debug)]
pub(super) struct Cells<const N: usize> {
    first: usize,
    pub columns: usize,
    padding: Vec<Quad>,
    /// The padding plus the first constants of a row without gaps.
    complete: Vec<Quad>,
    /// By vector, then by cell.
    constants: Vec<[Quad; N]>,
}

impl<const N: usize> Cells<N> {
    /// Tabulates `constants(state, cell)` for `columns` cells from `first` on.
    pub fn new(
        first: usize,
        columns: usize,
        states: usize,
        constants: impl Fn(usize, usize) -> [f64; N],
    ) -> Self {
        let mut table = vec![[[0.0; 4]; N]; states.div_ceil(4) * columns];
        for (state, column) in
            (0..states).flat_map(|state| (0..columns).map(move |column| (state, column)))
        {
            for (quad, constant) in table[state / 4 * columns + column]
                .iter_mut()
                .zip(constants(state, column))
            {
                quad[state % 4] = constant;
            }
        }
        let sum = |state: usize| {
            table[state / 4 * columns..][..columns]
                .iter()
                .map(|constants| constants[0][state % 4])
                .sum()
        };
        let complete = pack(states, f64::NEG_INFINITY, sum).collect();
        Self {
            first,
            columns,
            padding: padding(states),
            complete,
            constants: table,
        }
    }

    /// Sums the log-densities of each row's measured cells. `density(value, constants, sum)` adds
    /// one to `sum`, but for its first constant.
    #[inline(always)]
    pub fn log_likelihoods<S: Simd>(
        &self,
        simd: S,
        rows: Rows,
        logs: &mut [Quad],
        add: bool,
        density: impl Fn(f64, &[Quad; N], f64x4<S>) -> f64x4<S> + Copy,
    ) {
        let (quads, width) = (self.padding.len(), rows.width());
        let gaps = has_gaps(simd, rows.values());
        let (tiles, rest) = rows.values().split_at(rows.len() / TILE * TILE * width);
        let (tile_logs, rest_logs) = logs.split_at_mut(rows.len() / TILE * TILE * quads);
        match (gaps, width) {
            (false, 1) if !add => unrolled(
                quads,
                #[inline(always)]
                |quads| self.single(simd, quads, tiles, tile_logs, density),
            ),
            (false, _) => self.tiles::<S, TILE, false>(
                simd,
                (tiles, width, self.columns),
                tile_logs,
                add,
                density,
            ),
            (true, _) => self.tiles::<S, TILE, true>(
                simd,
                (tiles, width, self.columns),
                tile_logs,
                add,
                density,
            ),
        }
        self.tiles::<S, 1, true>(simd, (rest, width, self.columns), rest_logs, add, density);
    }

    /// For rows of one cell, whose tiles would be all overhead.
    #[inline(always)]
    fn single<S: Simd>(
        &self,
        simd: S,
        quads: usize,
        values: &[f64],
        logs: &mut [Quad],
        density: impl Fn(f64, &[Quad; N], f64x4<S>) -> f64x4<S>,
    ) {
        for quad in 0..quads {
            let (constants, base) = (self.constants[quad], load(simd, &self.complete[quad]));
            for (value, logs) in values.iter().zip(logs.chunks_exact_mut(quads)) {
                logs[quad] = *density(*value, &constants, base);
            }
        }
    }

    #[inline(always)]
    fn tiles<S: Simd, const ROWS: usize, const GAPS: bool>(
        &self,
        simd: S,
        (values, width, columns): (&[f64], usize, usize),
        logs: &mut [Quad],
        add: bool,
        density: impl Fn(f64, &[Quad; N], f64x4<S>) -> f64x4<S>,
    ) {
        let (quads, first) = (self.padding.len(), self.first.min(width - columns));
        for (quad, base) in (if GAPS { &self.padding } else { &self.complete })
            .iter()
            .enumerate()
        {
            let constants = &self.constants[quad * columns..][..columns];
            for (values, logs) in values
                .chunks_exact(ROWS * width)
                .zip(logs.chunks_exact_mut(ROWS * quads))
            {
                let mut cells: [&[f64]; ROWS] = [&[]; ROWS];
                let mut sums = [load(simd, base); ROWS];
                for row in 0..ROWS {
                    cells[row] = &values[row * width + first..][..columns];
                    if add {
                        sums[row] += load(simd, &logs[row * quads + quad]);
                    }
                }
                for (column, constants) in constants.iter().enumerate() {
                    for (sum, cells) in sums.iter_mut().zip(cells) {
                        *sum = if GAPS {
                            let added =
                                density(cells[column], constants, *sum + load(simd, &constants[0]));
                            splat(simd, cells[column]).is_nan().select(*sum, added)
                        } else {
                            density(cells[column], constants, *sum)
                        };
                    }
                }
                for (row, sum) in sums.iter().enumerate() {
                    logs[row * quads + quad] = **sum;
                }
            }
        }
    }

    /// Lets `add(value, weights, constants, totals)` add each measured cell to its column's sums.
    #[inline(always)]
    pub fn accumulate<S: Simd, const SLOTS: usize>(
        &self,
        simd: S,
        rows: Rows,
        weights: &[Quad],
        sums: &mut [Quad],
        add: impl Fn(f64, f64x4<S>, &[Quad; N], &mut [f64x4<S>; SLOTS]),
    ) {
        let (quads, width, count) = (self.padding.len(), rows.width(), rows.len());
        for (index, constants) in self.constants.iter().enumerate() {
            let (quad, column) = (index / self.columns, index % self.columns);
            let cell = self.first + column;
            // Rows take turns between two sets of totals, so that no addition waits for the last.
            let mut totals = [[splat(simd, 0.0); SLOTS]; 2];
            for (values, weights) in rows
                .values()
                .chunks_exact(2 * width)
                .zip(weights.chunks_exact(2 * quads))
            {
                for (row, totals) in totals.iter_mut().enumerate() {
                    let (value, weight) = (
                        values[row * width + cell],
                        load(simd, &weights[row * quads + quad]),
                    );
                    if !value.is_nan() {
                        add(value, weight, constants, totals);
                    }
                }
            }
            let last = rows.row(count - 1)[cell];
            if count % 2 == 1 && !last.is_nan() {
                add(
                    last,
                    load(simd, &weights[(count - 1) * quads + quad]),
                    constants,
                    &mut totals[0],
                );
            }
            for slot in 0..SLOTS {
                let sum = &mut sums[(column * SLOTS + slot) * quads + quad];
                *sum = *(load(simd, sum) + totals[0][slot] + totals[1][slot]);
            }
        }
    }
}
