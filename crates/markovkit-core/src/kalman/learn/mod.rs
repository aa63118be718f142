//! Maximum likelihood: a motion and its noise, or the entries of a model's matrices.

mod entries;
mod gradient;
mod heads;
mod kept;
mod line_search;
mod motion;
mod noise;
mod screen;
mod tally;
mod variables;

pub use entries::{Entry, MatricesFit, fit_matrices};
pub use motion::{Candidate, MotionFit, fit_motion};
pub use noise::{Group, Noise, Parameter};
pub use variables::Unknown;

/// Rounds of judging rows and learning again, at most. Two or three are usual.
const MOST_ROUNDS: usize = 8;
