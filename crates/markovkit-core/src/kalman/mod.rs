//! Linear Gaussian models: the state is a vector, seen through noise.
//!
//! A [`Motion`] or any [`Matrices`] become a [`System`], whose methods run over [`Tracks`].

mod aligned;
mod arithmetic;
mod backward;
mod convoy;
mod decompose;
mod estimates;
mod evidence;
mod factor;
mod filter;
mod gains;
mod gate;
pub mod globe;
mod hindsight;
mod innovations;
mod lanes;
mod large;
mod later;
pub mod learn;
mod matrices;
mod motion;
mod plain;
mod product;
mod relay;
mod replay;
mod shape;
mod simulate;
mod small;
mod smooth;
mod sources;
mod state;
mod step;
mod stepper;
mod system;
#[cfg(test)]
mod tests;
mod tracks;
mod vectors;

pub use estimates::Estimates;
pub use evidence::Evidence;
pub use filter::{Filtered, Score};
pub use innovations::Check;
pub use matrices::{MOST_STATES, Matrices, Matrix};
pub use motion::{Axis, Motion};
pub use simulate::Simulation;
pub use state::{Moments, State};
pub use stepper::{Row, Stepper};
pub use system::System;
pub use tracks::{Tracks, Verdict};
