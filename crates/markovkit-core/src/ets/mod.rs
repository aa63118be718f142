//! Exponential smoothing: the state is a level, a trend and a season.
//!
//! [`fit`] turns a series into a [`Fit`], one or more models that all run the same recursion. A
//! [`Filter`] takes a fit through a series step by step, and forecasts from wherever it stands.

mod backtest;
mod combine;
mod decompose;
mod detect;
mod estimate;
mod filter;
mod fit;
mod forecast;
mod form;
mod least_squares;
mod loss;
mod model;
mod number;
mod outlook;
mod packed;
mod problem;
mod select;
mod series;
mod settings;
mod simulate;
mod smoother;
mod state;
#[cfg(test)]
mod tests;
mod validate;

pub use backtest::{Accuracy, Backtest, backtest};
pub use filter::{Bookmark, Filter, Step};
pub use fit::fit;
pub use forecast::Levels;
pub use form::{Effect, Form, Trend};
pub use model::{Candidate, Criteria, Fit, Member, Note, Quantity, Role, Sign};
pub use packed::PackedFit;
pub use series::check_values;
pub use settings::{Fixed, MAX_PERIOD, Method, Settings};
pub use state::{Parameters, Seasons, State};
pub use validate::MAX_STEPS;
