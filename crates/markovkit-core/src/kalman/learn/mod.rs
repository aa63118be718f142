//! Maximum likelihood: a motion and its noise, or the entries of a model's matrices.

mod entries;
mod kept;
mod line_search;
mod motion;
mod noise;
mod screen;

pub use entries::{Entry, MatricesFit, Unknown, fit_matrices};
pub use motion::{Candidate, MotionFit, fit_motion};
pub use noise::{Group, Noise, Parameter};

/// Rounds of judging rows and learning again, at most. Two or three are usual.
const MOST_ROUNDS: usize = 8;
