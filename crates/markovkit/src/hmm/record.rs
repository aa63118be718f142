//! What a fitted model remembers of its fit.

use markovkit_core::hmm::{Parameters, Standing};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::backtest::Backtest;
use super::ends::Ends;
use crate::data::Intake;
use crate::{Error, Quality, Result};

/// What learning found. None of it changes the model's answers about new data.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "HmmFit")]
pub(super) struct Record {
    pub quality: Quality,
    /// Steps of Baum-Welch from the winning start.
    pub iterations: usize,
    pub intake: Intake,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// Suggestions for a better model.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub advice: Vec<String>,
    /// The expected number of rows in each state.
    pub rows: Vec<f64>,
    /// The expected number of each transition that is not zero, row by row.
    pub counts: Vec<f64>,
    /// One for each row of the parameters table; zero for a fixed parameter.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub std_errors: Vec<Option<f64>>,
    pub selection: Vec<Candidate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ends: Option<Ends>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backtest: Option<Backtest>,
}

/// One number of states that was tried.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "HmmCandidate")]
pub(super) struct Candidate {
    pub states: usize,
    pub parameters: usize,
    pub quality: Quality,
}

impl Candidate {
    /// Judges a model of so many `measured` rows.
    pub fn new(standing: Standing, measured: usize) -> Self {
        let Standing {
            states,
            free_parameters: parameters,
            log_likelihood,
            converged,
        } = standing;
        Self {
            states,
            parameters,
            quality: Quality::new(log_likelihood, parameters, measured as f64, converged),
        }
    }
}

impl Record {
    /// Checks that a loaded record belongs to `parameters`.
    pub fn check(&self, parameters: &Parameters) -> Result<()> {
        let states = parameters.start.len();
        let parts = [
            ("rows", self.rows.len() == states),
            (
                "counts",
                self.counts.len() == parameters.transitions.values().len(),
            ),
            (
                "std_errors",
                self.std_errors.is_empty() || self.std_errors.len() == parameters.estimates().len(),
            ),
            (
                "ends",
                self.ends.as_ref().is_none_or(|ends| ends.fits(states)),
            ),
            (
                "backtest",
                self.backtest
                    .as_ref()
                    .is_none_or(|backtest| backtest.fits(states)),
            ),
        ];
        match parts.iter().find(|(_, fits)| !fits) {
            Some((name, _)) => Err(Error::model(format!(
                "fit.{name} does not match the model; remove `fit` from a file whose form you change"
            ))),
            None => Ok(()),
        }
    }
}
