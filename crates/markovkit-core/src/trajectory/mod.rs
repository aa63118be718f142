//! Least squares on powers of time: motion without process noise.

mod basis;
mod curves;
mod fit;
#[cfg(test)]
mod tests;

pub use basis::{MOST_POWERS, Powers};
pub use curves::{Curve, Estimate};
pub use fit::{Observations, Unfit, fit};
