//! Vector kernels for padded columns, in blocks of rows that stay in registers.

use fearless_simd::{f64x4, prelude::*};

use super::arithmetic::{Arithmetic, Blend};

/// Numbers in a vector.
pub(crate) const LANES: usize = 4;

/// The length of a padded column.
#[inline(always)]
pub(crate) fn padded(states: usize) -> usize {
    states.next_multiple_of(LANES)
}

/// `VECTORS` vectors' worth of rows of a matrix, from `row` down.
#[derive(Clone, Copy)]
pub(crate) struct Block<S, const VECTORS: usize> {
    pub simd: S,
    pub row: usize,
    pub stride: usize,
}

impl<S: Simd, const VECTORS: usize> Block<S, VECTORS> {
    #[inline(always)]
    fn load(self, matrix: &[f64], column: usize) -> [f64x4<S>; VECTORS] {
        let start = column * self.stride + self.row;
        let (cells, _) = matrix[start..start + VECTORS * LANES].as_chunks::<LANES>();
        let mut vectors = [f64x4::splat(self.simd, 0.0); VECTORS];
        for at in 0..VECTORS {
            vectors[at] = f64x4::load_array_ref(self.simd, &cells[at]);
        }
        vectors
    }

    #[inline(always)]
    fn store(self, matrix: &mut [f64], column: usize, vectors: [f64x4<S>; VECTORS]) {
        let start = column * self.stride + self.row;
        let (cells, _) = matrix[start..start + VECTORS * LANES].as_chunks_mut::<LANES>();
        for at in 0..VECTORS {
            vectors[at].store_array(&mut cells[at]);
        }
    }

    /// `sum` plus `share` times `vectors`.
    #[inline(always)]
    fn add(
        mut sum: [f64x4<S>; VECTORS],
        share: f64,
        vectors: [f64x4<S>; VECTORS],
    ) -> [f64x4<S>; VECTORS] {
        for at in 0..VECTORS {
            sum[at] = vectors[at].mul_add(share, sum[at]);
        }
        sum
    }

    #[inline(always)]
    pub fn combine(self, sum: &mut [f64], columns: &[f64], shares: &[f64]) {
        let mut even = [f64x4::splat(self.simd, 0.0); VECTORS];
        let mut done = 0;
        if VECTORS <= 6 {
            // A second set of sums keeps the multipliers busy while the first waits for its adds.
            let mut odd = even;
            for [first, second] in shares.as_chunks().0 {
                even = Self::add(even, *first, self.load(columns, done));
                odd = Self::add(odd, *second, self.load(columns, done + 1));
                done += 2;
            }
            even = Self::add(even, 1.0, odd);
        }
        for (column, &share) in shares.iter().enumerate().skip(done) {
            even = Self::add(even, share, self.load(columns, column));
        }
        self.store(sum, 0, even);
    }

    #[inline(always)]
    pub fn subtract(self, columns: &mut [f64], shares: &[f64], vector: &[f64]) {
        let mut held = self.load(vector, 0);
        for vector in &mut held {
            *vector = -*vector;
        }
        for (column, &share) in shares.iter().enumerate() {
            let less = Self::add(self.load(columns, column), share, held);
            self.store(columns, column, less);
        }
    }

    #[inline(always)]
    pub fn exchange(self, columns: &mut [f64], gain: &mut [f64], blends: &[Blend], is_lower: bool) {
        let mut held = [f64x4::splat(self.simd, 0.0); VECTORS];
        let reached = if is_lower {
            blends.len().min(self.row + VECTORS * LANES)
        } else {
            blends.len()
        };
        for (column, blend) in blends[..reached].iter().enumerate().rev() {
            let entries = self.load(columns, column);
            self.store(columns, column, Self::add(entries, -blend.load, held));
            for at in 0..VECTORS {
                held[at] = held[at].mul_add(blend.keep, entries[at] * blend.take);
            }
        }
        self.store(gain, 0, held);
    }
}

#[inline(always)]
pub(crate) fn dot<S: Simd>(simd: S, left: &[f64], right: &[f64]) -> f64 {
    let mut total = f64x4::splat(simd, 0.0);
    for (left, right) in left.as_chunks().0.iter().zip(right.as_chunks().0) {
        total =
            f64x4::load_array_ref(simd, left).mul_add(f64x4::load_array_ref(simd, right), total);
    }
    total.reduce_sum()
}

/// The products of `vector` with a lower triangle's columns, four at a time.
#[inline(always)]
pub(crate) fn lower_dots<S: Simd>(simd: S, products: &mut [f64], columns: &[f64], vector: &[f64]) {
    let ((vector, _), (columns, _)) = (vector.as_chunks::<LANES>(), columns.as_chunks::<LANES>());
    let last = columns.len() - vector.len();
    for (first, products) in products.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
        let column = |lane: usize| {
            &columns[((first * LANES + lane) * vector.len()).min(last)..][..vector.len()]
        };
        let group = [column(0), column(1), column(2), column(3)];
        let mut totals = [f64x4::splat(simd, 0.0); LANES];
        for at in first..vector.len() {
            let entries = f64x4::load_array_ref(simd, &vector[at]);
            for lane in 0..LANES {
                totals[lane] =
                    f64x4::load_array_ref(simd, &group[lane][at]).mul_add(entries, totals[lane]);
            }
        }
        let (low, high) = (
            totals[0].deinterleave(totals[1]),
            totals[2].deinterleave(totals[3]),
        );
        let (even, odd) = (low.0 + low.1).deinterleave(high.0 + high.1);
        (even + odd).store_array(products);
    }
}

/// Stores whole vectors only: loading one that was stored in pieces would stall.
#[inline(always)]
pub(crate) fn normalise<S: Simd>(simd: S, column: &mut [f64], inverse: f64, pivot: usize) {
    let mut rows = f64x4::load_array(simd, [0.0, 1.0, 2.0, 3.0]) - (pivot % LANES) as f64;
    for cells in &mut column.as_chunks_mut().0[pivot / LANES..] {
        let scaled = f64x4::load_array_ref(simd, cells) * inverse;
        rows.simd_eq(0.0)
            .select(f64x4::splat(simd, 1.0), scaled)
            .store_array(cells);
        rows += LANES as f64;
    }
}

/// States whose columns are one block of `VECTORS` vectors, so that no operation needs a call.
#[derive(Clone, Copy)]
pub(crate) struct Unrolled<S, const VECTORS: usize> {
    pub simd: S,
    pub states: usize,
}

impl<S: Simd, const VECTORS: usize> Unrolled<S, VECTORS> {
    #[inline(always)]
    fn block(self) -> Block<S, VECTORS> {
        Block {
            simd: self.simd,
            row: 0,
            stride: self.stride(),
        }
    }
}

impl<S: Simd, const VECTORS: usize> Arithmetic for Unrolled<S, VECTORS> {
    #[inline(always)]
    fn states(self) -> usize {
        self.states.min(self.stride())
    }

    #[inline(always)]
    fn stride(self) -> usize {
        VECTORS * LANES
    }

    #[inline(always)]
    fn combine(self, sum: &mut [f64], columns: &[f64], shares: &[f64], _: usize) {
        self.block().combine(sum, columns, shares);
    }

    #[inline(always)]
    fn subtract(self, columns: &mut [f64], shares: &[f64], vector: &[f64], _: usize) {
        self.block().subtract(columns, shares, vector);
    }

    #[inline(always)]
    fn dot(self, left: &[f64], right: &[f64]) -> f64 {
        dot(self.simd, &left[..self.stride()], &right[..self.stride()])
    }

    #[inline(always)]
    fn lower_dots(self, products: &mut [f64], columns: &[f64], vector: &[f64]) {
        let stride = self.stride();
        lower_dots(
            self.simd,
            &mut products[..stride],
            columns,
            &vector[..stride],
        );
    }

    #[inline(always)]
    fn exchange(self, columns: &mut [f64], gain: &mut [f64], blends: &[Blend], is_lower: bool) {
        self.block().exchange(columns, gain, blends, is_lower);
    }

    #[inline(always)]
    fn normalise(self, column: &mut [f64], inverse: f64, pivot: usize) {
        normalise(self.simd, &mut column[..self.stride()], inverse, pivot);
    }
}

/// Evaluates `$work` in a function of its own, compiled for the instructions of `$simd`.
macro_rules! with_vectors {
    ($simd:ident => $work:expr) => {
        $crate::simd::vectorised!($simd => $simd.vectorize(#[inline(always)] || $work))
    };
}
pub(crate) use with_vectors;

/// Evaluates `$work` with `$shape`, of the type `$kind`, as [`Unrolled`] if its columns are short
/// enough: on those, a call for each operation would cost more than the arithmetic.
macro_rules! unrolled {
    ($kind:ty, $shape:ident => $work:expr) => {
        unrolled!($kind, $shape => $work, 1 2 3 4)
    };
    ($kind:ty, $shape:ident => $work:expr, $($vectors:literal)*) => {'done: {
        #[cfg(target_arch = "x86_64")]
        if !<$kind>::FITS_REGISTERS && let Some(simd) = $crate::simd::level().as_avx2() {
            use $crate::kalman::algebra::vectors::{LANES, Unrolled};
            let states = $shape.states();
            $(if states.div_ceil(LANES) == $vectors {
                break 'done fearless_simd::Simd::vectorize(simd, #[inline(always)] || {
                    let $shape = Unrolled::<_, $vectors> { simd, states };
                    $work
                });
            })*
        }
        $work
    }};
}
pub(crate) use unrolled;
