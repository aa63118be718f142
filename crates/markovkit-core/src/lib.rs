//! The mathematics of markovkit, on slices.
//!
//! Nothing here knows of files, Arrow or the names of columns: the `markovkit` crate adds those.
//! Matrices are row-major, and NaN in a measurement means "not measured".

#![cfg_attr(
    not(target_arch = "x86_64"),
    allow(unused, reason = "some forms of kernels are for x86-64 alone")
)]

pub mod chain;
pub mod ets;
pub mod hmm;
pub mod kalman;
pub mod trajectory;

mod error;
pub mod job;
pub mod linalg;
pub mod optimise;
pub mod parallel;
pub mod probability;
pub mod random;
mod rows;
pub mod simd;
pub mod stats;

pub use error::{Error, Result};
pub use rows::{Rows, Sequences, lengths};
