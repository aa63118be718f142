//! What a fitted model remembers of its fit.

use markovkit_core::Sequences;
use markovkit_core::hmm::{self as core, Observations, Parameters};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::backtest::Backtest;
use super::layout::Layout;
use crate::data::Intake;
use crate::series::{Ids, Series};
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

/// How each sequence ended.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "HmmEnds")]
pub(super) struct Ends {
    pub ids: Ids,
    /// The state probabilities at each one's last row, sequence after sequence.
    pub probabilities: Vec<f64>,
    /// The cells of those rows, if a regression looks back on them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cells: Vec<Option<f64>>,
    /// For each sequence, the inputs of the rows after that one, which held nothing else.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub planned: Vec<Vec<f64>>,
}

impl Ends {
    pub fn new(layout: &Layout, ids: Ids, probabilities: Vec<f64>, cells: Sequences<'_>) -> Self {
        let ends = if layout.lags() + layout.inputs.len() > 0 {
            &cells.bounds()[1..]
        } else {
            &[]
        };
        let last_rows = ends.iter().flat_map(|end| cells.rows().row(end - 1));
        Self {
            ids,
            probabilities,
            cells: last_rows
                .map(|value| (!value.is_nan()).then_some(*value))
                .collect(),
            planned: Vec::new(),
        }
    }

    /// The ends of sequences that close with planned rows, which hold inputs and no measurement.
    /// `None` if no sequence does. One that is never measured is all history.
    pub fn before_plans(
        model: &core::Hmm,
        layout: &Layout,
        series: &Series<'_>,
        cells: Observations<'_>,
    ) -> Result<Option<Self>> {
        if layout.inputs.is_empty() {
            return Ok(None);
        }
        let (rows, measured) = (series.rows(), layout.columns.len());
        let is_planned = |row: usize| {
            let (own, inputs) = rows.row(row).split_at(measured);
            own.iter().all(|value| value.is_nan()) && !inputs.iter().any(|value| value.is_nan())
        };
        // Each sequence is cut in two: its history, and its plans.
        let (mut bounds, mut planned, mut last_rows) = (vec![0], Vec::new(), Vec::new());
        for pair in series.sequences().bounds().windows(2) {
            let last = (pair[0]..pair[1])
                .rfind(|row| !is_planned(*row))
                .unwrap_or(pair[1] - 1);
            bounds.extend([last + 1, pair[1]]);
            let plans = (last + 1..pair[1]).flat_map(|row| &rows.row(row)[measured..]);
            planned.push(plans.copied().collect::<Vec<_>>());
            last_rows.extend(
                cells
                    .sequences
                    .rows()
                    .row(last)
                    .iter()
                    .map(|value| (!value.is_nan()).then_some(*value)),
            );
        }
        if planned.iter().all(Vec::is_empty) {
            return Ok(None);
        }
        let sequences = Sequences::new(cells.sequences.rows(), &bounds);
        let labels = cells.labels.map(|labels| {
            let mut labels = labels.to_vec();
            bounds[1..]
                .chunks(2)
                .for_each(|plans| labels[plans[0]..plans[1]].fill(f64::NAN));
            labels
        });
        let halves = Observations {
            sequences,
            labels: labels.as_deref(),
        };
        let (beliefs, _) = model
            .last_beliefs(halves)
            .map_err(|error| series.locate(error))?;
        Ok(Some(Self {
            ids: series.ids.clone(),
            probabilities: beliefs
                .chunks(model.states())
                .step_by(2)
                .flatten()
                .copied()
                .collect(),
            cells: last_rows,
            planned,
        }))
    }
}

impl Record {
    /// Checks that a loaded record belongs to `parameters`.
    pub fn check(&self, parameters: &Parameters) -> Result<()> {
        let states = parameters.start.len();
        let ends_fit = |ends: &Ends| {
            let sums_to_one = |row: &[f64]| {
                row.len() == states
                    && row.iter().all(|p| *p >= 0.0)
                    && (row.iter().sum::<f64>() - 1.0).abs() < 1e-6
            };
            !ends.probabilities.is_empty()
                && ends.probabilities.chunks(states).all(sums_to_one)
                && ends.ids.covers(ends.probabilities.len() / states)
        };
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
            ("ends", self.ends.as_ref().is_none_or(ends_fit)),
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
