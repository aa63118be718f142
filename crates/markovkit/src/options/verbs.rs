//! The options of the verbs. A kind refuses those that mean nothing to it.

use serde::{Deserialize, Deserializer, Serialize};

use super::{Duration, Time, one_or_many};
use crate::{Error, Result};

/// Options of `filter`, `smooth` and `decode`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
#[serde(default, deny_unknown_fields)]
pub struct StateOptions {
    /// Keep each row's whole covariance matrix (kalman).
    #[cfg_attr(feature = "clap", arg(long))]
    pub covariances: bool,

    /// Draw this many paths from the posterior, in place of the most likely one (hmm, decode).
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub samples: Option<usize>,

    /// The same seed gives the same samples.
    #[cfg_attr(feature = "clap", arg(long, default_value_t = 0))]
    pub seed: u64,

    /// Other times to estimate at, written as the time column's are (kalman, trajectory).
    #[cfg_attr(
        feature = "clap",
        arg(
            long,
            value_name = "TIMES",
            value_delimiter = ',',
            allow_hyphen_values = true
        )
    )]
    #[serde(deserialize_with = "some_times")]
    pub at: Option<Vec<Time>>,

    /// Estimate at regular times this far apart, such as 1s (kalman, trajectory).
    #[cfg_attr(feature = "clap", arg(long, value_name = "DURATION"))]
    pub every: Option<Duration>,

    /// Whether to set gross errors aside: on or off; by default as the model does (kalman).
    #[cfg_attr(feature = "clap", arg(long, value_name = "ON|OFF", value_parser = clap::builder::BoolishValueParser::new(), hide_possible_values = true))]
    pub outliers: Option<bool>,

    /// The column of each row's standard deviation; by default the model's (kalman).
    #[cfg_attr(feature = "clap", arg(long, value_name = "COLUMN"))]
    pub accuracy: Option<String>,
}

/// Options of `predict`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
#[serde(default, deny_unknown_fields)]
pub struct PredictOptions {
    /// How many steps to look ahead.
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", default_value_t = Self::default().steps))]
    pub steps: usize,

    /// The percentages that intervals are to cover, such as 80,95.
    #[cfg_attr(feature = "clap", arg(long, value_name = "PERCENT", value_delimiter = ',', default_values_t = Self::default().level))]
    #[serde(deserialize_with = "one_or_many")]
    pub level: Vec<f64>,

    /// The states visited so far, oldest first (chain).
    #[cfg_attr(
        feature = "clap",
        arg(long, value_name = "STATES", value_delimiter = ',')
    )]
    #[serde(deserialize_with = "one_or_many")]
    pub after: Vec<String>,

    /// Give only this many of the likeliest states at each step (chain).
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub top: Option<usize>,

    /// Times to predict at in place of steps, written as the time column's are (kalman, trajectory).
    #[cfg_attr(
        feature = "clap",
        arg(
            long,
            value_name = "TIMES",
            value_delimiter = ',',
            allow_hyphen_values = true
        )
    )]
    #[serde(deserialize_with = "some_times")]
    pub at: Option<Vec<Time>>,

    /// The length of a step, such as 1s; by default the usual one of the data (kalman, trajectory).
    #[cfg_attr(feature = "clap", arg(long, value_name = "DURATION"))]
    pub every: Option<Duration>,

    /// Keep each row's whole covariance matrix (kalman).
    #[cfg_attr(feature = "clap", arg(long))]
    pub covariances: bool,
}

impl Default for PredictOptions {
    fn default() -> Self {
        Self {
            steps: 1,
            level: vec![95.0],
            after: Vec::new(),
            top: None,
            at: None,
            every: None,
            covariances: false,
        }
    }
}

impl PredictOptions {
    /// The defaults, for `steps` steps.
    pub fn steps(steps: usize) -> Self {
        Self {
            steps,
            ..Self::default()
        }
    }

    pub(crate) fn check(&self) -> Result<()> {
        at_least_one(self.steps, "--steps")?;
        at_least_one(self.top.unwrap_or(1), "--top")?;
        match self
            .level
            .iter()
            .find(|level| !(1.0..100.0).contains(*level))
        {
            Some(level) => Err(Error::usage(format!(
                "--level {level} is not a percentage from 1 to under 100; write 95 for a 95% interval"
            ))),
            None => Ok(()),
        }
    }
}

/// Options of `simulate`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
#[serde(default, deny_unknown_fields)]
pub struct SimulateOptions {
    /// The length of each sequence; a chain's may end sooner.
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", default_value_t = Self::default().steps))]
    pub steps: usize,

    /// How many sequences to make.
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", default_value_t = Self::default().sequences))]
    pub sequences: usize,

    /// The same seed gives the same rows.
    #[cfg_attr(feature = "clap", arg(long, default_value_t = Self::default().seed))]
    pub seed: u64,
}

impl Default for SimulateOptions {
    fn default() -> Self {
        Self {
            steps: 100,
            sequences: 1,
            seed: 0,
        }
    }
}

impl SimulateOptions {
    /// Checks the options for a result of `columns` columns.
    pub(crate) fn check(&self, columns: usize) -> Result<()> {
        at_least_one(self.steps, "--steps")?;
        at_least_one(self.sequences, "--sequences")?;
        crate::limits::cells(
            &[self.steps, self.sequences, columns],
            "ask for fewer steps or sequences",
        )?;
        Ok(())
    }
}

/// Options of the named tables that answer a question.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
#[serde(default, deny_unknown_fields)]
pub struct TableOptions {
    /// How many of the leading rows to work out, in tables that rank them (chain).
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub top: Option<usize>,

    /// The states to reach, in the table hitting (chain).
    #[cfg_attr(
        feature = "clap",
        arg(long, value_name = "STATES", value_delimiter = ',')
    )]
    #[serde(deserialize_with = "one_or_many")]
    pub target: Vec<String>,

    /// The move that the table what_if changes (chain).
    #[cfg_attr(
        feature = "clap",
        arg(long, value_name = "FROM,TO", value_delimiter = ',')
    )]
    pub transition: Vec<String>,

    /// The new rates of that move, each a share of the visits to its first state (chain).
    #[cfg_attr(
        feature = "clap",
        arg(long, value_name = "RATES", value_delimiter = ',')
    )]
    #[serde(deserialize_with = "one_or_many")]
    pub rate: Vec<f64>,
}

/// An empty list asks for no times at all, which is not the same as leaving the option out.
fn some_times<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<Time>>, D::Error> {
    one_or_many(deserializer).map(Some)
}

fn at_least_one(count: usize, option: &str) -> Result<()> {
    match count {
        0 => Err(Error::usage(format!("{option} must be 1 or more"))),
        _ => Ok(()),
    }
}
