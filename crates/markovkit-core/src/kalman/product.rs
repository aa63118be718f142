//! The product that carries a covariance through a matrix, in tiles that stay in registers.

use fearless_simd::{f64x4, prelude::*};

use super::arithmetic::Arithmetic;
use super::vectors::{LANES, with_vectors};

/// A vector's worth of a column.
type Cells = [f64; LANES];

/// Writes `base` + `outer` `middle` `outer`ᵀ, exactly symmetric. The stride must be whole vectors.
///
/// `half` is left with `outer` `middle`.
#[inline(never)]
pub(super) fn sandwich(
    shape: impl Arithmetic,
    (sum, half): (&mut [f64], &mut [f64]),
    base: &[f64],
    (outer, middle): (&[f64], &[f64]),
) {
    let (states, blocks) = (shape.states(), shape.stride() / LANES);
    let (sum, half) = (sum.as_chunks_mut().0, half.as_chunks_mut().0);
    let [base, outer, middle] = [base, outer, middle].map(|matrix| matrix.as_chunks().0);
    with_vectors!(simd => {
        let tiling = Tiling { simd, states, blocks };
        tiling.multiply(half, None, outer, middle);
        tiling.multiply(sum, Some(base), half, outer);
    });
}

/// Square matrices of `states` columns, each of `blocks` vectors.
#[derive(Clone, Copy)]
struct Tiling<S> {
    simd: S,
    states: usize,
    blocks: usize,
}

impl<S: Simd> Tiling<S> {
    /// Writes `left` `right`ᵀ. With a `base` to add, that is symmetric, and half of it is mirrored.
    #[inline(always)]
    fn multiply(self, sum: &mut [Cells], base: Option<&[Cells]>, left: &[Cells], right: &[Cells]) {
        for column in 0..self.blocks {
            let mut row = if base.is_some() { column } else { 0 };
            while row < self.blocks {
                row += match self.blocks - row {
                    1 => self.tile::<1>(sum, base, (left, right), (row, column)),
                    2 | 4 => self.tile::<2>(sum, base, (left, right), (row, column)),
                    _ => self.tile::<3>(sum, base, (left, right), (row, column)),
                };
            }
        }
    }

    /// Writes `ROWS` square blocks, one under the other, and returns their number.
    #[inline(always)]
    fn tile<const ROWS: usize>(
        self,
        sum: &mut [Cells],
        base: Option<&[Cells]>,
        (left, right): (&[Cells], &[Cells]),
        (row, column): (usize, usize),
    ) -> usize {
        let mut squares = [[f64x4::splat(self.simd, 0.0); LANES]; ROWS];
        for inner in 0..self.states {
            let first = inner * self.blocks;
            let (entries, shares) = (
                &left[first + row..first + row + ROWS],
                &right[first + column],
            );
            for (lane, &share) in shares.iter().enumerate() {
                for (square, entries) in squares.iter_mut().zip(entries) {
                    let entries = f64x4::load_array_ref(self.simd, entries);
                    square[lane] = entries.mul_add(share, square[lane]);
                }
            }
        }
        for (row, mut square) in (row..).zip(squares) {
            if let Some(base) = base {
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
                    self.store(sum, (column, row), mirrored);
                }
            }
            self.store(sum, (row, column), square);
        }
        ROWS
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
