//! States of up to three numbers with one measurement, which live in registers.

use std::ops::{Deref, DerefMut};

use super::arithmetic::{Arithmetic, Blend};
use super::shape::Shape;

/// The most states that have a [`Small`] shape.
pub(crate) const MOST_SMALL: usize = 3;

/// An array that derefs to a slice, as a `Vec` does.
#[derive(Clone, Copy)]
pub(crate) struct Inline<T, const N: usize>([T; N]);

impl<T, const N: usize> Deref for Inline<T, N> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T, const N: usize> DerefMut for Inline<T, N> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.0
    }
}

/// `N` states and one measurement, with every loop unrolled. The others are 2N, N² and 2N².
#[derive(Clone, Copy)]
pub(crate) struct Small<const N: usize, const PAIR: usize, const SQUARE: usize, const WIDE: usize>;

impl<const N: usize, const PAIR: usize, const SQUARE: usize, const WIDE: usize> Shape
    for Small<N, PAIR, SQUARE, WIDE>
{
    const FITS_REGISTERS: bool = true;
    type Each<T: Copy + Send + Sync> = Inline<T, N>;
    type Vector = Inline<f64, N>;
    type Matrix = Inline<f64, SQUARE>;
    type Pair = Inline<f64, PAIR>;
    type Wide = Inline<f64, WIDE>;
    type Channels<T: Clone + Send + Sync> = Inline<T, 1>;

    fn new(_: usize, _: usize) -> Self {
        Self
    }

    fn each<T: Copy + Send + Sync>(self, item: T) -> Self::Each<T> {
        Inline([item; N])
    }

    fn vector(self) -> Self::Vector {
        Inline([0.0; N])
    }

    fn matrix(self) -> Self::Matrix {
        Inline([0.0; SQUARE])
    }

    fn pair(self) -> Self::Pair {
        Inline([0.0; PAIR])
    }

    fn wide(self) -> Self::Wide {
        Inline([0.0; WIDE])
    }

    fn channels<T: Clone + Send + Sync>(self, item: T) -> Self::Channels<T> {
        Inline([item])
    }
}

impl<const N: usize, const PAIR: usize, const SQUARE: usize, const WIDE: usize> Arithmetic
    for Small<N, PAIR, SQUARE, WIDE>
{
    #[inline(always)]
    fn states(self) -> usize {
        N
    }

    #[inline(always)]
    fn stride(self) -> usize {
        N
    }

    #[inline(always)]
    fn for_states(self, mut visit: impl FnMut(usize)) {
        // Spelt out, because the compiler would keep a long body as a loop, and its data in memory.
        visit(0);
        if N > 1 {
            visit(1);
        }
        if N > 2 {
            visit(2);
        }
    }

    #[inline(always)]
    fn combine(self, sum: &mut [f64], columns: &[f64], shares: &[f64], from: usize) {
        for row in from..N {
            // Two sums halve the wait for the last addition. Adding to -0.0 costs nothing.
            let mut halves = [-0.0; 2];
            for (at, share) in shares.iter().enumerate() {
                halves[at % 2] += columns[at * N + row] * share;
            }
            sum[row] = halves[0] + halves[1];
        }
    }

    #[inline(always)]
    fn subtract(self, columns: &mut [f64], shares: &[f64], vector: &[f64], from: usize) {
        for (at, share) in shares.iter().enumerate() {
            for row in from..N {
                columns[at * N + row] -= share * vector[row];
            }
        }
    }

    #[inline(always)]
    fn dot(self, left: &[f64], right: &[f64]) -> f64 {
        (0..N).map(|row| left[row] * right[row]).sum()
    }

    #[inline(always)]
    fn normalise(self, column: &mut [f64], inverse: f64, pivot: usize) {
        column[pivot] = 1.0;
        column[pivot + 1..]
            .iter_mut()
            .for_each(|entry| *entry *= inverse);
    }

    #[inline(always)]
    fn lower_dots(self, products: &mut [f64], columns: &[f64], vector: &[f64]) {
        for column in 0..N {
            products[column] = (column..N)
                .map(|row| columns[column * N + row] * vector[row])
                .sum();
        }
    }

    #[inline(always)]
    fn exchange(self, columns: &mut [f64], gain: &mut [f64], blends: &[Blend], is_lower: bool) {
        let mut held = [0.0; N];
        self.for_states(
            #[inline(always)]
            |from_last| {
                let (column, blend) = (N - 1 - from_last, blends[N - 1 - from_last]);
                for row in if is_lower { column } else { 0 }..N {
                    let entry = columns[column * N + row];
                    columns[column * N + row] = entry - blend.load * held[row];
                    held[row] = blend.keep * held[row] + blend.take * entry;
                }
            },
        );
        gain.copy_from_slice(&held);
    }
}
