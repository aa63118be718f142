//! What a fit can be told.

use serde::{Deserialize, Serialize};

use crate::options::{Time, one_or_many};

/// Options of [`Trajectory::fit`](super::Trajectory::fit).
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
#[serde(default, deny_unknown_fields)]
pub struct TrajectoryOptions {
    /// The powers of time to fit; 0,2 is motion from rest under constant acceleration.
    #[cfg_attr(feature = "clap", arg(long, value_delimiter = ',', allow_hyphen_values = true, default_values_t = Self::default().powers))]
    #[serde(deserialize_with = "one_or_many")]
    pub powers: Vec<f64>,

    /// The time that counts as zero, or `first` for each object's own first. By default plain
    /// numbers are used as given, and timestamps count in seconds from the object's first.
    #[cfg_attr(
        feature = "clap",
        arg(long, value_name = "TIME", allow_hyphen_values = true)
    )]
    pub origin: Option<Time>,

    /// A column of weights, in proportion to one over each row's variance.
    #[cfg_attr(feature = "clap", arg(long, value_name = "COLUMN"))]
    pub weights: Option<String>,
}

impl Default for TrajectoryOptions {
    fn default() -> Self {
        Self {
            powers: vec![0.0, 1.0, 2.0],
            origin: None,
            weights: None,
        }
    }
}
