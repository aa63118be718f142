//! Linear Gaussian models: the state is a vector, seen through noise.
//!
//! A [`Motion`] or any [`Matrices`] become a [`System`], whose methods run over [`Tracks`].

mod algebra;
mod convoy;
mod covariance;
mod estimates;
mod evidence;
mod forward;
pub mod globe;
mod hindsight;
mod innovations;
mod lanes;
pub mod learn;
mod model;
mod simulate;
mod smoother;
#[cfg(test)]
mod tests;
mod tracks;

pub use estimates::Estimates;
pub use evidence::Evidence;
pub use forward::filter::Filtered;
pub use forward::score::Score;
pub use forward::state::{Moments, State};
pub use forward::stepper::{Row, Stepper};
pub use innovations::Check;
pub use model::matrices::{MOST_STATES, Matrices};
pub use model::matrix::Matrix;
pub use model::motion::{Axis, Motion};
pub use model::system::System;
pub use simulate::Simulation;
pub use tracks::{Tracks, Verdict};
