//! Linear Gaussian models: the state is a vector, seen through noise.
//!
//! A [`Motion`] or any [`Matrices`] become a [`System`], whose methods run over [`Tracks`].

mod aligned;
mod backward;
mod convoy;
mod estimates;
mod evidence;
mod factor;
mod filter;
mod gains;
pub mod globe;
mod hindsight;
mod innovations;
mod lanes;
mod large;
pub mod learn;
mod matrices;
mod motion;
mod shape;
mod simulate;
mod smooth;
mod sources;
mod state;
mod step;
mod system;
#[cfg(test)]
mod tests;
mod tracks;

pub use estimates::Estimates;
pub use evidence::Evidence;
pub use filter::Score;
pub use innovations::Check;
pub use matrices::{MOST_STATES, Matrices, Matrix};
pub use motion::{Axis, Motion};
pub use simulate::Simulation;
pub use state::{Moments, State};
pub use system::System;
pub use tracks::{Tracks, Verdict};
