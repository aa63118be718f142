//! Vector arithmetic for states of any size, in blocks of rows that stay in registers.

use fearless_simd::{f64x4, prelude::*};

use super::aligned::Aligned;
use super::shape::{Blend, Shape};
use crate::simd::vectorised;

const LANES: usize = 4;

/// Any number of states and measurements.
#[derive(Clone, Copy)]
pub(super) struct Large {
    states: usize,
    channels: usize,
}

/// The length of a padded column.
#[inline(always)]
pub(super) fn padded(states: usize) -> usize {
    states.next_multiple_of(LANES)
}

/// `VECTORS` vectors' worth of rows of a matrix, from `row` down.
#[derive(Clone, Copy)]
struct Block<S, const VECTORS: usize> {
    simd: S,
    row: usize,
    stride: usize,
}

/// Evaluates `$work` in a function of its own, compiled for the instructions of `$simd`.
macro_rules! with_vectors {
    ($simd:ident => $work:expr) => {
        vectorised!($simd => $simd.vectorize(#[inline(always)] || $work))
    };
}

/// Calls a method of [`Block`] for each block of the rows from `$from` down.
macro_rules! in_blocks {
    ($shape:expr, $from:expr, $method:ident $arguments:tt) => {{
        let (mut row, stride) = ($from / LANES * LANES, $shape.stride());
        with_vectors!(simd => while row < stride {
            let vectors = [0, 1, 2, 3, 4, 5, 6, 4, 8][((stride - row) / LANES).min(8)];
            match vectors {
                1 => Block::<_, 1> { simd, row, stride }.$method $arguments,
                2 => Block::<_, 2> { simd, row, stride }.$method $arguments,
                3 => Block::<_, 3> { simd, row, stride }.$method $arguments,
                4 => Block::<_, 4> { simd, row, stride }.$method $arguments,
                5 => Block::<_, 5> { simd, row, stride }.$method $arguments,
                6 => Block::<_, 6> { simd, row, stride }.$method $arguments,
                _ => Block::<_, 8> { simd, row, stride }.$method $arguments,
            }
            row += vectors * LANES;
        })
    }};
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
    fn combine(self, sum: &mut [f64], columns: &[f64], shares: &[f64]) {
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
    fn subtract(self, columns: &mut [f64], shares: &[f64], vector: &[f64]) {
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
    fn exchange(self, columns: &mut [f64], gain: &mut [f64], blends: &[Blend], is_lower: bool) {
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
fn dot<S: Simd>(simd: S, left: &[f64], right: &[f64]) -> f64 {
    let mut total = f64x4::splat(simd, 0.0);
    for (left, right) in left.as_chunks().0.iter().zip(right.as_chunks().0) {
        total =
            f64x4::load_array_ref(simd, left).mul_add(f64x4::load_array_ref(simd, right), total);
    }
    total.reduce_sum()
}

/// The products of `vector` with a lower triangle's columns, four at a time.
#[inline(always)]
fn lower_dots<S: Simd>(simd: S, products: &mut [f64], columns: &[f64], vector: &[f64]) {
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
fn normalise<S: Simd>(simd: S, column: &mut [f64], inverse: f64, pivot: usize) {
    let mut rows = f64x4::load_array(simd, [0.0, 1.0, 2.0, 3.0]) - (pivot % LANES) as f64;
    for cells in &mut column.as_chunks_mut().0[pivot / LANES..] {
        let scaled = f64x4::load_array_ref(simd, cells) * inverse;
        rows.simd_eq(0.0)
            .select(f64x4::splat(simd, 1.0), scaled)
            .store_array(cells);
        rows += LANES as f64;
    }
}

impl Shape for Large {
    const FITS_REGISTERS: bool = false;
    type Each<T: Copy + Send + Sync> = Vec<T>;
    type Vector = Aligned;
    type Matrix = Aligned;
    type Pair = Vec<f64>;
    type Wide = Aligned;
    type Channels<T: Clone + Send + Sync> = Vec<T>;

    fn new(states: usize, channels: usize) -> Self {
        Self { states, channels }
    }

    #[inline(always)]
    fn states(self) -> usize {
        self.states
    }

    #[inline(always)]
    fn stride(self) -> usize {
        padded(self.states)
    }

    fn each<T: Copy + Send + Sync>(self, item: T) -> Vec<T> {
        vec![item; self.states]
    }

    fn vector(self) -> Aligned {
        Aligned::zeros(self.stride())
    }

    fn matrix(self) -> Aligned {
        Aligned::zeros(self.states * self.stride())
    }

    fn pair(self) -> Vec<f64> {
        vec![0.0; 2 * self.states]
    }

    fn wide(self) -> Aligned {
        Aligned::zeros(2 * self.states * self.stride())
    }

    fn channels<T: Clone + Send + Sync>(self, item: T) -> Vec<T> {
        vec![item; self.channels]
    }

    #[inline(always)]
    fn for_states(self, visit: impl FnMut(usize)) {
        (0..self.states).for_each(visit);
    }

    fn combine(self, sum: &mut [f64], columns: &[f64], shares: &[f64], from: usize) {
        in_blocks!(self, from, combine(sum, columns, shares));
    }

    fn subtract(self, columns: &mut [f64], shares: &[f64], vector: &[f64], from: usize) {
        in_blocks!(self, from, subtract(columns, shares, vector));
    }

    fn dot(self, left: &[f64], right: &[f64]) -> f64 {
        with_vectors!(simd => dot(simd, left, right))
    }

    fn normalise(self, column: &mut [f64], inverse: f64, pivot: usize) {
        with_vectors!(simd => normalise(simd, column, inverse, pivot));
    }

    fn lower_dots(self, products: &mut [f64], columns: &[f64], vector: &[f64]) {
        with_vectors!(simd => lower_dots(simd, products, columns, vector));
    }

    fn exchange(self, columns: &mut [f64], gain: &mut [f64], blends: &[Blend], is_lower: bool) {
        in_blocks!(self, 0, exchange(columns, gain, blends, is_lower));
    }
}
