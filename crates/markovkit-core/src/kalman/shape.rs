//! The size of a state, known at compile time or at run time, and the vector arithmetic for each.
//!
//! Matrices here are stored column by column, each column padded to the shape's stride.

use std::ops::{Deref, DerefMut};

/// Something that owns a slice.
pub(super) trait Buffer<T>: DerefMut<Target = [T]> + Clone + Send + Sync {}
impl<T, B: DerefMut<Target = [T]> + Clone + Send + Sync> Buffer<T> for B {}

/// How many states and measurements a filter has. Every algorithm is written once, over this.
pub(super) trait Shape: Copy + Send + Sync + 'static {
    /// Whether scratch memory is best made afresh on the stack, where it can live in registers.
    const FITS_REGISTERS: bool;
    /// An item per state.
    type Each<T: Copy + Send + Sync>: Buffer<T>;
    /// One column.
    type Vector: Buffer<f64>;
    /// A column per state.
    type Matrix: Buffer<f64>;
    /// A number for each column of a `Wide`.
    type Pair: Buffer<f64>;
    /// Two columns per state.
    type Wide: Buffer<f64>;
    /// An item per measurement.
    type Channels<T: Clone + Send + Sync>: Buffer<T>;

    fn new(states: usize, channels: usize) -> Self;
    fn states(self) -> usize;
    fn stride(self) -> usize;
    fn each<T: Copy + Send + Sync>(self, item: T) -> Self::Each<T>;
    fn vector(self) -> Self::Vector;
    fn matrix(self) -> Self::Matrix;
    fn pair(self) -> Self::Pair;
    fn wide(self) -> Self::Wide;
    fn channels<T: Clone + Send + Sync>(self, item: T) -> Self::Channels<T>;

    /// Calls `visit` with each state's index in turn.
    fn for_states(self, visit: impl FnMut(usize));

    /// Sets `sum` to the first columns times their `shares`. Rows above `from` may be left as they are.
    fn combine(self, sum: &mut [f64], columns: &[f64], shares: &[f64], from: usize);

    /// Takes `vector` times its share from each of the first columns. `vector` is zero above `from`.
    fn subtract(self, columns: &mut [f64], shares: &[f64], vector: &[f64], from: usize);

    fn dot(self, left: &[f64], right: &[f64]) -> f64;

    /// The product of `vector` with each column of a lower triangle.
    fn lower_dots(self, products: &mut [f64], columns: &[f64], vector: &[f64]);

    /// Builds `gain` from zero by applying each column's blend, the last column first.
    fn exchange(self, columns: &mut [f64], gain: &mut [f64], blends: &[Blend], is_lower: bool);

    /// Scales `column` by `inverse`, and sets its entry at `pivot` to exactly 1.
    fn normalise(self, column: &mut [f64], inverse: f64, pivot: usize);

    #[inline(always)]
    fn set_identity(self, matrix: &mut [f64]) {
        matrix.fill(0.0);
        (0..self.states()).for_each(|state| matrix[state * self.stride() + state] = 1.0);
    }

    /// Adds `share` times `vector` to `sum`.
    #[inline(always)]
    fn add(self, sum: &mut [f64], share: f64, vector: &[f64]) {
        self.subtract(sum, &[-share], vector, 0);
    }

    #[inline(always)]
    fn column(self, matrix: &[f64], index: usize) -> &[f64] {
        &matrix[index * self.stride()..][..self.stride()]
    }

    #[inline(always)]
    fn column_mut(self, matrix: &mut [f64], index: usize) -> &mut [f64] {
        &mut matrix[index * self.stride()..][..self.stride()]
    }

    /// Copies the start of one row of `matrix` into `entries`.
    #[inline(always)]
    fn gather(self, entries: &mut [f64], matrix: &[f64], row: usize) {
        for (column, entry) in entries.iter_mut().enumerate() {
            *entry = matrix[column * self.stride() + row];
        }
    }
}

/// What a measurement does to one column: it loses `load` times the gain so far, and joins the gain.
#[derive(Clone, Copy, Default)]
pub(super) struct Blend {
    /// How strongly the measurement sees the column.
    pub load: f64,
    /// The share of the gain that stays.
    pub keep: f64,
    /// The share of the column that joins the gain.
    pub take: f64,
}

/// An array that derefs to a slice, as a `Vec` does.
#[derive(Clone, Copy)]
pub(super) struct Inline<T, const N: usize>([T; N]);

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
pub(super) struct Small<const N: usize, const PAIR: usize, const SQUARE: usize, const WIDE: usize>;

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

    #[inline(always)]
    fn states(self) -> usize {
        N
    }

    #[inline(always)]
    fn stride(self) -> usize {
        N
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

/// Calls a function that is generic over [`Shape`] with the one that a system was built for.
macro_rules! with_shape {
    ($system:expr, $function:ident($($argument:expr),*)) => {{
        use $crate::kalman::{large::Large, shape::Small};
        match $system.small {
            Some(1) => $function::<Small<1, 2, 1, 2>>($($argument),*),
            Some(2) => $function::<Small<2, 4, 4, 8>>($($argument),*),
            Some(_) => $function::<Small<3, 6, 9, 18>>($($argument),*),
            None => $function::<Large>($($argument),*),
        }
    }};
}
pub(super) use with_shape;

/// The most states that have a [`Small`] shape.
pub(super) const MOST_SMALL: usize = 3;
