//! States and measurements of any number.

use fearless_simd::prelude::*;

use super::aligned::Aligned;
use super::arithmetic::{Arithmetic, Blend};
use super::shape::Shape;
use super::vectors::{Block, LANES, dot, lower_dots, normalise, padded, with_vectors};

/// Any number of states and measurements.
#[derive(Clone, Copy)]
pub(crate) struct Large {
    states: usize,
    channels: usize,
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
}

impl Arithmetic for Large {
    #[inline(always)]
    fn states(self) -> usize {
        self.states
    }

    #[inline(always)]
    fn stride(self) -> usize {
        padded(self.states)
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
