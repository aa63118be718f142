//! Markov chains whose states are seen, on integer state codes.
//!
//! A [`Tally`] counts sequences into [`Counts`], which add up across data sets. With [`Rules`] they
//! make a [`Chain`], which answers its questions by linear solves on sparse matrices.

mod attribution;
mod compare;
mod counts;
mod flow;
mod graph;
mod histories;
mod long_run;
mod memory;
mod model;
mod numbers;
mod pairs;
mod predict;
mod reach;
mod routes;
mod score;
mod selection;
mod simulate;
mod solve;
mod sparse;
mod tally;
mod what_if;

pub use attribution::Attribution;
pub use compare::{Difference, SIGNIFICANT, compare};
pub use counts::{Counts, Credit, Ending, MAX_ORDER, Touches};
pub use flow::{Flows, Stop};
pub use long_run::{Absorption, Class};
pub use model::{Chain, Rules};
pub use numbers::SmallNumbers;
pub use predict::{Past, Predictor};
pub use reach::Reach;
pub use routes::Route;
pub use score::{Score, Scorer};
pub use selection::{Candidate, best_order};
pub use simulate::Simulation;
pub use solve::stationary;
pub use sparse::Sparse;
pub use tally::{Position, Tally};
pub use what_if::{Sensitivity, WhatIf};

#[cfg(test)]
mod tests;
