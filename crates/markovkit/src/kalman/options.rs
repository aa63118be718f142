//! What a fit can be told.

use markovkit_core::kalman::Motion;
use markovkit_core::kalman::learn::Unknown;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::options::one_or_many;
#[cfg(feature = "clap")]
use crate::options::word;

/// A motion, or leave it to the data.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum MotionChoice {
    /// Whichever of the others predicts the next row best.
    #[default]
    Auto,
    /// The position wanders.
    Level,
    /// The velocity wanders.
    Velocity,
    /// The acceleration wanders.
    Acceleration,
}

impl MotionChoice {
    pub(super) fn candidates(self) -> &'static [Motion] {
        match self {
            Self::Auto => &Motion::ALL,
            Self::Level => &[Motion::Level],
            Self::Velocity => &[Motion::Velocity],
            Self::Acceleration => &[Motion::Acceleration],
        }
    }
}

/// Options of [`Kalman::fit`](super::Kalman::fit).
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
#[serde(default, deny_unknown_fields)]
pub struct KalmanOptions {
    /// What wanders: level, velocity or acceleration; auto takes the one that predicts best.
    #[cfg_attr(feature = "clap", arg(long, default_value = "auto", value_parser = word::<MotionChoice>))]
    pub motion: MotionChoice,

    /// How far it wanders in one unit of time, for all columns or for each; learnt by default.
    #[cfg_attr(feature = "clap", arg(long, value_name = "SD", value_delimiter = ','))]
    #[serde(deserialize_with = "one_or_many")]
    pub process_sd: Vec<f64>,

    /// The error of a measurement, for all columns or for each; learnt by default.
    #[cfg_attr(feature = "clap", arg(long, value_name = "SD", value_delimiter = ','))]
    #[serde(deserialize_with = "one_or_many")]
    pub observation_sd: Vec<f64>,

    /// A column that gives each row's own standard deviation, in place of --observation-sd.
    #[cfg_attr(feature = "clap", arg(long, value_name = "COLUMN"))]
    pub accuracy: Option<String>,

    /// Whether to set gross errors aside: on by default, but with --init as that model does.
    #[cfg_attr(feature = "clap", arg(long, value_name = "ON|OFF", value_parser = clap::builder::BoolishValueParser::new(), hide_possible_values = true))]
    pub outliers: Option<bool>,

    /// Whether two columns are latitude and longitude in degrees; by default their names tell.
    #[cfg_attr(feature = "clap", arg(long, value_name = "ON|OFF", value_parser = clap::builder::BoolishValueParser::new(), hide_possible_values = true))]
    pub geographic: Option<bool>,

    /// A model of matrices to start from, in place of a motion: its file's path, or its JSON.
    #[cfg_attr(feature = "clap", arg(long, value_name = "MODEL", value_parser = |path: &str| Ok::<_, String>(Value::from(path))))]
    pub init: Option<Value>,

    /// The matrices of --init to learn: any of process_noise, observation_noise (both by default),
    /// transition, observation and control. Zeros stay zero.
    #[cfg_attr(feature = "clap", arg(long, value_name = "MATRICES", value_delimiter = ',', value_parser = word::<Unknown>))]
    #[serde(deserialize_with = "one_or_many")]
    pub learn: Vec<Unknown>,

    /// The most iterations in learning the matrices of --init; 500 by default.
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub max_iterations: Option<usize>,
}
