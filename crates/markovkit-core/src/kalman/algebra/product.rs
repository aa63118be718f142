//! The product that carries a covariance through a matrix, in tiles that stay in registers.

use fearless_simd::{f64x4, f64x8, prelude::*};

use super::arithmetic::Arithmetic;
use super::vectors::{LANES, with_vectors};

/// A vector's worth of a column.
type Cells = [f64; LANES];

/// Writes `base` + `outer` `middle` `outer`ᵀ, exactly symmetric. The stride must be whole vectors.
///
/// `half` is left with `outer` `middle`.
#[inline(never)]
pub(crate) fn sandwich(
    shape: impl Arithmetic,
    (sum, half): (&mut [f64], &mut [f64]),
    base: &[f64],
    (outer, middle): (&[f64], &[f64]),
) {
    let (states, blocks) = (shape.states(), shape.stride() / LANES);
    let (sum, half) = (sum.as_chunks_mut().0, half.as_chunks_mut().0);
    let [base, outer, middle] = [base, outer, middle].map(|matrix| matrix.as_chunks().0);
    let matrices = [base, outer, middle];
    // This is the one kernel that arithmetic alone limits, so wider vectors halve its time.
    #[cfg(target_arch = "x86_64")]
    if let Some(simd) = crate::simd::level().as_avx512().filter(|_| blocks >= 4) {
        let tiling = Tiling::<_, true> {
            simd,
            states,
            blocks,
        };
        return simd.vectorize(
            #[inline(always)]
            || tiling.sandwich(sum, half, matrices),
        );
    }
    with_vectors!(simd => Tiling::<_, false> { simd, states, blocks }.sandwich(sum, half, matrices));
}

/// Square matrices of `states` columns, each of `blocks` vectors. If `WIDE`, a register holds two.
#[derive(Clone, Copy)]
struct Tiling<S, const WIDE: bool> {
    simd: S,
    states: usize,
    blocks: usize,
}

/// `left` `right`ᵀ. With a `base` to add, that is symmetric, and half of it is mirrored.
struct Product<'a> {
    sum: &'a mut [Cells],
    base: Option<&'a [Cells]>,
    left: &'a [Cells],
    right: &'a [Cells],
}

impl<S: Simd, const WIDE: bool> Tiling<S, WIDE> {
    #[inline(always)]
    fn sandwich(self, sum: &mut [Cells], half: &mut [Cells], [base, outer, middle]: [&[Cells]; 3]) {
        self.multiply(&mut Product {
            sum: half,
            base: None,
            left: outer,
            right: middle,
        });
        self.multiply(&mut Product {
            sum,
            base: Some(base),
            left: half,
            right: outer,
        });
    }

    #[inline(always)]
    fn multiply(self, product: &mut Product<'_>) {
        for column in 0..self.blocks {
            let diagonal = column - if WIDE { column % 2 } else { 0 };
            let mut row = if product.base.is_some() { diagonal } else { 0 };
            while row < self.blocks {
                row += match self.blocks - row {
                    1 => self.tile::<1>(product, (row, column)),
                    2 | 3 if WIDE => self.wide_tile::<1>(product, (row, column)),
                    4 | 5 | 10 | 11 if WIDE => self.wide_tile::<2>(product, (row, column)),
                    6 | 7 if WIDE => self.wide_tile::<3>(product, (row, column)),
                    _ if WIDE => self.wide_tile::<4>(product, (row, column)),
                    2 | 4 => self.tile::<2>(product, (row, column)),
                    _ => self.tile::<3>(product, (row, column)),
                };
            }
        }
    }

    /// Writes `ROWS` square blocks, one under the other, and returns their number.
    #[inline(always)]
    fn tile<const ROWS: usize>(
        self,
        product: &mut Product<'_>,
        (row, column): (usize, usize),
    ) -> usize {
        let mut squares = [[f64x4::splat(self.simd, 0.0); LANES]; ROWS];
        for first in (0..self.states).map(|inner| inner * self.blocks) {
            let entries = &product.left[first + row..first + row + ROWS];
            for (lane, &share) in product.right[first + column].iter().enumerate() {
                for (square, entries) in squares.iter_mut().zip(entries) {
                    let entries = f64x4::load_array_ref(self.simd, entries);
                    square[lane] = entries.mul_add(share, square[lane]);
                }
            }
        }
        for (row, square) in (row..).zip(squares) {
            self.finish(product, (row, column), square);
        }
        ROWS
    }

    /// Like [`Self::tile`], with the same roundings, for `PAIRS` pairs of blocks.
    #[inline(always)]
    fn wide_tile<const PAIRS: usize>(
        self,
        product: &mut Product<'_>,
        (row, column): (usize, usize),
    ) -> usize {
        let mut pairs = [[f64x8::splat(self.simd, 0.0); LANES]; PAIRS];
        for first in (0..self.states).map(|inner| inner * self.blocks) {
            let entries = product.left[first + row..first + row + 2 * PAIRS].as_flattened();
            for (lane, &share) in product.right[first + column].iter().enumerate() {
                for (pair, entries) in pairs.iter_mut().zip(entries.as_chunks().0) {
                    let entries = f64x8::load_array_ref(self.simd, entries);
                    pair[lane] = entries.mul_add(share, pair[lane]);
                }
            }
        }
        for (at, [first, second, third, fourth]) in pairs.into_iter().enumerate() {
            let (row, halves) = (
                row + 2 * at,
                [first.split(), second.split(), third.split(), fourth.split()],
            );
            if row >= column || product.base.is_none() {
                self.finish(product, (row, column), halves.map(|halves| halves.0));
            }
            self.finish(product, (row + 1, column), halves.map(|halves| halves.1));
        }
        2 * PAIRS
    }

    /// Stores a square block, and if the product is symmetric, its mirror image.
    #[inline(always)]
    fn finish(
        self,
        product: &mut Product<'_>,
        (row, column): (usize, usize),
        mut square: [f64x4<S>; LANES],
    ) {
        if let Some(base) = product.base {
            for (lane, vector) in square.iter_mut().enumerate() {
                if let Some(cells) = base.get((column * LANES + lane) * self.blocks + row) {
                    *vector += f64x4::load_array_ref(self.simd, cells);
                }
            }
            let mirrored = transposed(square);
            if row == column {
                for (vector, mirrored) in square.iter_mut().zip(mirrored) {
                    *vector = (*vector + mirrored) * 0.5;
                }
            } else {
                self.store(product.sum, (column, row), mirrored);
            }
        }
        self.store(product.sum, (row, column), square);
    }

    #[inline(always)]
    fn store(self, sum: &mut [Cells], (row, column): (usize, usize), square: [f64x4<S>; LANES]) {
        for (lane, vector) in square.into_iter().enumerate() {
            if let Some(cells) = sum.get_mut((column * LANES + lane) * self.blocks + row) {
                vector.store_array(cells);
            }
        }
    }
}

#[inline(always)]
fn transposed<S: Simd>(square: [f64x4<S>; LANES]) -> [f64x4<S>; LANES] {
    let (even, odd) = (
        square[0].interleave(square[2]),
        square[1].interleave(square[3]),
    );
    let (upper, lower) = (even.0.interleave(odd.0), even.1.interleave(odd.1));
    [upper.0, upper.1, lower.0, lower.1]
}
