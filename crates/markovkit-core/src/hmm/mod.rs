//! Hidden Markov models.
//!
//! [`Parameters`] become an [`Hmm`], which answers questions about [`Observations`]. Learning
//! accumulates [`Statistics`], which merge, and solves them for better parameters: [`fit`] does so
//! from many starts, and [`refine`] from a given model.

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

pub use answers::{Beliefs, Path};
pub use emission::{
    ByState, Categorical, Covariance, Emission, FamilyName, Gaussian, GaussianMixture, Matrices,
    Poisson, Regression, Shape, StudentT,
};
pub use engine::Scratch;
pub use filter::Filter;
pub use fit::{Design, Fit, Hold, Learner, Settings, Spread, fit, refine, standard_errors};
pub use forecast::Outlook;
pub use model::{Hmm, Observations};
pub use parameters::{Estimate, Parameters};
pub use simulate::Simulation;
pub use statistics::Statistics;
pub use transitions::Transitions;

#[cfg(test)]
mod tests;
