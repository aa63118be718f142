//! The size of a state, known at compile time or at run time, and the memory for each.

use std::ops::DerefMut;

use super::arithmetic::Arithmetic;

/// Something that owns a slice.
pub(crate) trait Buffer<T>: DerefMut<Target = [T]> + Clone + Send + Sync {}
impl<T, B: DerefMut<Target = [T]> + Clone + Send + Sync> Buffer<T> for B {}

/// How many states and measurements a filter has. Every algorithm is written once, over this.
pub(crate) trait Shape: Arithmetic + Send + Sync + 'static {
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
    fn each<T: Copy + Send + Sync>(self, item: T) -> Self::Each<T>;
    fn vector(self) -> Self::Vector;
    fn matrix(self) -> Self::Matrix;
    fn pair(self) -> Self::Pair;
    fn wide(self) -> Self::Wide;
    fn channels<T: Clone + Send + Sync>(self, item: T) -> Self::Channels<T>;
}

/// Calls a function that is generic over [`Shape`] with the one that a system was built for.
macro_rules! with_shape {
    ($system:expr, $function:ident($($argument:expr),*)) => {{
        use $crate::kalman::algebra::{large::Large, small::Small};
        match $system.small {
            Some(1) => $function::<Small<1, 2, 1, 2>>($($argument),*),
            Some(2) => $function::<Small<2, 4, 4, 8>>($($argument),*),
            Some(_) => $function::<Small<3, 6, 9, 18>>($($argument),*),
            None => $function::<Large>($($argument),*),
        }
    }};
}
pub(crate) use with_shape;
