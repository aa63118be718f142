//! The options of fitting a hidden Markov model.

use std::ffi::OsString;
use std::path::PathBuf;

use markovkit_core::hmm::Settings;
use serde::Deserialize;

#[cfg(feature = "clap")]
use crate::options::word;
use crate::options::{Counts, one_or_many};
use crate::{Error, Hmm, Model, Result};

/// The most states that can be learnt from scratch.
pub(super) const MOST_STATES: usize = 1000;

/// Options of [`Hmm::fit`].
#[derive(Debug, Clone, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
#[serde(default, deny_unknown_fields)]
pub struct HmmOptions {
    /// The number of states, or several to choose among by BIC, such as 2-6. By default, as many as
    /// lower the BIC.
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub states: Option<Counts>,

    /// One family for all columns, one for each, or COLUMN=FAMILY: categorical, gaussian,
    /// gaussian-mixture, poisson, student-t or regression. By default numbers are gaussian, and
    /// text and booleans categorical.
    #[cfg_attr(
        feature = "clap",
        arg(long, value_name = "FAMILIES", value_delimiter = ',')
    )]
    #[serde(deserialize_with = "one_or_many")]
    pub emission: Vec<String>,

    /// How Gaussian columns vary together: full (the default), diagonal, or tied, which all states
    /// share.
    #[cfg_attr(feature = "clap", arg(long, value_name = "FORM", value_parser = word::<Covariance>))]
    pub covariance: Option<Covariance>,

    /// Make each state a mixture of this many Gaussians.
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub components: Option<usize>,

    /// Regress each number on this many of its own earlier values.
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", default_value_t = 0))]
    pub lags: usize,

    /// Regress each number on these columns.
    #[cfg_attr(
        feature = "clap",
        arg(long, value_name = "COLUMNS", value_delimiter = ',')
    )]
    #[serde(deserialize_with = "one_or_many")]
    pub inputs: Vec<String>,

    /// Start sequences from the transitions' long-run shares, rather than learn where they start.
    #[cfg_attr(feature = "clap", arg(long))]
    pub stationary: bool,

    /// Start in the first state, and only ever move on to the next.
    #[cfg_attr(feature = "clap", arg(long))]
    pub left_to_right: bool,

    /// The column that names each row's state where it is known, and is empty elsewhere.
    #[cfg_attr(feature = "clap", arg(long, value_name = "COLUMN"))]
    pub state: Option<String>,

    /// A model to learn on from. Its form, its order of states and its zeros are kept.
    #[cfg_attr(feature = "clap", arg(long, value_name = "MODEL"))]
    pub init: Option<Init>,

    /// Parameters of --init to keep, such as start, transitions, emissions, means, `means[calm]`,
    /// `transitions[calm>wild]` or `speed.variances`.
    #[cfg_attr(
        feature = "clap",
        arg(long, value_name = "NAMES", value_delimiter = ',')
    )]
    #[serde(deserialize_with = "one_or_many")]
    pub fixed: Vec<String>,

    /// How many different starts to try: by default 18, or only --init.
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub restarts: Option<usize>,

    /// The most steps of Baum-Welch from one start.
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", default_value_t = Self::default().max_iterations))]
    pub max_iterations: usize,

    /// Stop when a step gains less log-likelihood than this per row; 0 takes every step.
    #[cfg_attr(feature = "clap", arg(long, value_name = "GAIN", default_value_t = Self::default().tolerance))]
    pub tolerance: f64,

    /// Seeds the starts. The same seed gives the same model.
    #[cfg_attr(feature = "clap", arg(long, default_value_t = Self::default().seed))]
    pub seed: u64,

    /// Walk forward through the later half of the data in N stretches (10 if not given), filtering
    /// each with a model fitted on the rows before it.
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", num_args = 0..=1, default_missing_value = "10"))]
    #[serde(deserialize_with = "stretches")]
    pub backtest: Option<usize>,
}

impl Default for HmmOptions {
    fn default() -> Self {
        let Settings {
            max_iterations,
            tolerance,
            restarts,
            seed,
        } = Settings::default();
        Self {
            states: None,
            emission: Vec::new(),
            covariance: None,
            components: None,
            lags: 0,
            inputs: Vec::new(),
            stationary: false,
            left_to_right: false,
            state: None,
            init: None,
            fixed: Vec::new(),
            restarts,
            max_iterations,
            tolerance,
            seed,
            backtest: None,
        }
    }
}

/// Takes `true` as the command line takes the bare flag.
fn stretches<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<usize>, D::Error> {
    match serde_json::Value::deserialize(deserializer)? {
        serde_json::Value::Bool(wanted) => Ok(wanted.then_some(10)),
        count => Option::deserialize(count).map_err(serde::de::Error::custom),
    }
}

/// How the Gaussian columns of a state vary together.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Covariance {
    /// By a matrix of its own.
    Full,
    /// Independently.
    #[serde(alias = "diag")]
    Diagonal,
    /// By a matrix that all states share.
    Tied,
}

/// A model to learn on from. In JSON it is a path, or what the file would hold.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "serde_json::Value")]
pub enum Init {
    /// Its file.
    Path(PathBuf),
    /// The model itself, which must be an [`Hmm`].
    Model(Model),
}

impl TryFrom<serde_json::Value> for Init {
    type Error = Error;

    fn try_from(value: serde_json::Value) -> Result<Self> {
        match value {
            serde_json::Value::String(path) => Ok(Self::Path(path.into())),
            file => Model::from_json(&file.to_string()).map(Self::Model),
        }
    }
}

impl From<PathBuf> for Init {
    fn from(path: PathBuf) -> Self {
        Self::Path(path)
    }
}

impl From<OsString> for Init {
    fn from(path: OsString) -> Self {
        Self::Path(path.into())
    }
}

impl From<Hmm> for Init {
    fn from(model: Hmm) -> Self {
        Self::Model(Model::Hmm(model.into()))
    }
}

impl Init {
    fn open(&self) -> Result<Hmm> {
        let model = match self {
            Self::Path(path) => Model::load(path)?,
            Self::Model(model) => model.clone(),
        };
        match model {
            Model::Hmm(model) => Ok(*model),
            other => Err(Error::usage(format!(
                "--init needs a hidden Markov model, not {}",
                other.kind().with_article()
            ))),
        }
    }
}

impl HmmOptions {
    pub(super) fn open_init(&self) -> Result<Option<Hmm>> {
        self.init.as_ref().map(Init::open).transpose()
    }

    pub(super) fn counts(&self) -> &[usize] {
        self.states.as_ref().map_or(&[], |counts| &counts.0)
    }

    pub(super) fn settings(&self) -> Settings {
        Settings {
            max_iterations: self.max_iterations,
            tolerance: self.tolerance,
            restarts: self.restarts,
            seed: self.seed,
        }
    }

    pub(super) fn check(&self) -> Result<()> {
        let most_states = if self.init.is_some() {
            usize::MAX
        } else {
            MOST_STATES
        };
        let counts = self
            .counts()
            .iter()
            .map(|count| ("states", Some(*count), most_states));
        let others = [
            ("components", self.components, 100),
            ("lags", Some(self.lags).filter(|lags| *lags > 0), 200),
            ("restarts", self.restarts, 10_000),
            ("backtest", self.backtest, 10_000),
        ];
        for (name, value, most) in counts.chain(others) {
            if let Some(value) = value.filter(|value| !(1..=most).contains(value)) {
                return Err(Error::usage(format!(
                    "--{name} must be from 1 to the limit of {most}, not {value}"
                )));
            }
        }
        let faults = [
            (
                !(0.0..f64::INFINITY).contains(&self.tolerance),
                "--tolerance must be zero or more",
            ),
            (
                self.stationary && self.left_to_right,
                "--left-to-right starts in the first state, so it cannot be --stationary",
            ),
            (
                !self.fixed.is_empty() && self.init.is_none(),
                "--fixed keeps values of a given model; name that model with --init",
            ),
        ];
        faults
            .iter()
            .find(|(found, _)| *found)
            .map_or(Ok(()), |(_, message)| Err(Error::usage(message)))
    }
}
