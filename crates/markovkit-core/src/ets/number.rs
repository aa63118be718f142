//! The numbers that the recursion runs on: plain, or with their derivatives in vector lanes.

use std::array::from_fn;
use std::ops::{Add, Mul, Sub};

/// What the recursion needs of a number.
pub(super) trait Number:
    Copy + From<f64> + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self>
{
    /// The search's variable number `index`, standing at `value`.
    fn variable(value: f64, index: usize) -> Self;
    fn value(self) -> f64;
    fn recip(self) -> Self;
}

impl Number for f64 {
    #[inline(always)]
    fn variable(value: f64, _: usize) -> Self {
        value
    }

    #[inline(always)]
    fn value(self) -> f64 {
        self
    }

    #[inline(always)]
    fn recip(self) -> Self {
        1.0 / self
    }
}

/// A value and its derivatives by up to `WIDTH` variables.
///
/// Unlike differences these stay exact for a series that barely moves around a huge level.
#[derive(Debug, Clone, Copy)]
#[repr(C, align(32))]
pub(super) struct Dual<const WIDTH: usize> {
    pub slopes: [f64; WIDTH],
    pub value: f64,
}

impl<const WIDTH: usize> Dual<WIDTH> {
    /// A function of this number, given the function's value and derivative.
    #[inline(always)]
    pub fn chain(self, value: f64, derivative: f64) -> Self {
        let slopes = from_fn(|lane| self.slopes[lane] * derivative);
        Self { slopes, value }
    }
}

impl<const WIDTH: usize> Number for Dual<WIDTH> {
    #[inline(always)]
    fn variable(value: f64, index: usize) -> Self {
        let slopes = from_fn(|lane| f64::from(lane == index));
        Self { slopes, value }
    }

    #[inline(always)]
    fn value(self) -> f64 {
        self.value
    }

    #[inline(always)]
    fn recip(self) -> Self {
        let inverse = 1.0 / self.value;
        self.chain(inverse, -inverse * inverse)
    }
}

impl<const WIDTH: usize> From<f64> for Dual<WIDTH> {
    #[inline(always)]
    fn from(value: f64) -> Self {
        let slopes = [0.0; WIDTH];
        Self { slopes, value }
    }
}

impl<const WIDTH: usize> Add for Dual<WIDTH> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self {
            slopes: from_fn(|lane| self.slopes[lane] + other.slopes[lane]),
            value: self.value + other.value,
        }
    }
}

impl<const WIDTH: usize> Sub for Dual<WIDTH> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self {
            slopes: from_fn(|lane| self.slopes[lane] - other.slopes[lane]),
            value: self.value - other.value,
        }
    }
}

impl<const WIDTH: usize> Mul for Dual<WIDTH> {
    type Output = Self;

    #[inline(always)]
    #[expect(clippy::suspicious_arithmetic_impl, reason = "the product rule")]
    fn mul(self, other: Self) -> Self {
        let slope = |lane: usize| self.slopes[lane] * other.value + other.slopes[lane] * self.value;
        Self {
            slopes: from_fn(slope),
            value: self.value * other.value,
        }
    }
}
