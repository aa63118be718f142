//! Hidden Markov models.
//!
//! [`Parameters`] become an [`Hmm`], which answers questions about [`Observations`]. Learning
//! accumulates [`Statistics`], which merge, and solves them for better parameters: [`fit`] does so
//! from many starts, [`refine`] from a given model, and a [`Contest`] for data that lies in parts.

mod answers;
mod emission;
mod engine;
mod extrapolate;
mod filter;
mod fit;
mod forecast;
mod lanes;
mod model;
mod parameters;
mod simulate;
mod statistics;
mod transitions;
mod vector;

pub use answers::{Beliefs, Path};
pub use emission::*;
pub use engine::Scratch;
pub use filter::Filter;
pub use fit::{
    Contest, Curvature, Design, Fit, Hold, Learner, Settings, Spread, Standing, fit, refine,
    standard_errors,
};
pub use forecast::Outlook;
pub use model::{Hmm, Observations};
pub use parameters::{Estimate, Parameters};
pub use simulate::Simulation;
pub use statistics::Statistics;
pub use transitions::Transitions;

#[cfg(test)]
mod tests;
