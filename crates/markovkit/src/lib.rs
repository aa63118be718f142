//! Markov models for real data.
//!
//! There are five kinds of model: [`Chain`], [`Hmm`], [`Kalman`], [`Trajectory`] and [`Ets`]. Each
//! is fitted to [`Data`] by its `fit`, and then answers the same [`Verbs`] with a [`Table`].

pub mod chain;
pub mod ets;
pub mod hmm;
pub mod kalman;
pub mod live;
pub mod trajectory;

mod calendar;
mod data;
mod error;
mod labels;
mod limits;
mod model;
pub mod options;
mod series;
mod summary;
mod table;
mod timeline;

pub use chain::{Chain, ChainOptions};
pub use data::{Array, Cells, Coordinates, Data, Reading, coordinates};
pub use error::{Error, ErrorKind, Result};
pub use ets::{Ets, EtsOptions};
pub use hmm::{Hmm, HmmOptions};
pub use kalman::{Kalman, KalmanOptions};
pub use markovkit_core::job::{Monitor, monitored};
pub use markovkit_io::{Decimal, TimeFormat, TimeStyle};
pub use model::{Kind, Measurements, Model, Quality, Verbs};
pub use options::{PredictOptions, SimulateOptions, StateOptions, TableOptions};
pub use summary::{Section, Summary};
pub use table::{Column, Printed, Table, View, check_output, grouped, printable, write_text};
pub use trajectory::{Trajectory, TrajectoryOptions};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/install.md")]
struct Manual;
