//! The one set of verbs.

use std::path::Path;

use markovkit_io::names::{quoted, suggest};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::live::{Stream, StreamOptions};
use crate::{
    Data, Error, Kind, PredictOptions, Reading, Result, SimulateOptions, StateOptions, Summary,
    Table, TableOptions,
};

/// What every model can be asked. A verb that means nothing for a kind fails, and says what to use.
pub trait Verbs: Send + Sync {
    /// The model's kind.
    fn kind(&self) -> Kind;

    /// How well the model fits the data that it was fitted to.
    fn quality(&self) -> Quality;

    /// What the model's user must know before relying on it.
    fn warnings(&self) -> Vec<String>;

    /// The model in a page of text.
    fn summary(&self) -> Result<Summary>;

    /// The names that [`Self::table`] takes.
    fn table_names(&self) -> Vec<&'static str>;

    /// One of the model's named tables, computed now.
    fn table(&self, name: &str, options: &TableOptions) -> Result<Table>;

    /// Each row's state, from that row and earlier ones only.
    fn filter(&self, data: &Data<'_>, options: &StateOptions) -> Result<Table>;

    /// Each row's state, in hindsight.
    fn smooth(&self, data: &Data<'_>, options: &StateOptions) -> Result<Table>;

    /// The single most likely path of states.
    fn decode(&self, data: &Data<'_>, options: &StateOptions) -> Result<Table>;

    /// What follows `data`, which is a whole history, or else the data that the model was fitted to.
    fn predict(&self, data: Option<&Data<'_>>, options: &PredictOptions) -> Result<Table>;

    /// The log-likelihood of each sequence.
    fn score(&self, data: &Data<'_>) -> Result<Table>;

    /// New sequences drawn from the model.
    fn simulate(&self, options: &SimulateOptions) -> Result<Table>;

    /// A filter that takes rows one at a time.
    fn stream(&self, _options: &StreamOptions) -> Result<Stream> {
        let advice = "predict says what follows the rows so far";
        Err(not_for(self.kind(), "a live stream", advice))
    }

    /// How the model's data was read, which later verbs repeat.
    fn reading(&self) -> &Reading;

    /// The rows of `data` as the model reads them, to set beside its answers.
    fn measurements(&self, data: &Data<'_>) -> Result<Measurements>;

    /// The text of the model's file.
    fn to_json(&self) -> Result<String>;

    /// Writes the model's file, whole or not at all: Parquet if `path` ends so, and otherwise JSON.
    fn save(&self, path: &Path) -> Result<()>;
}

/// Data as a model reads it.
#[derive(Debug, Clone)]
pub struct Measurements {
    /// The id, time and measured columns, with a row for each input row.
    pub table: Table,
    /// Which column has which role.
    pub reading: Reading,
}

/// How well a model fits. A figure is `None` for a model built by hand or combined from several.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Quality {
    /// The natural logarithm of the likelihood.
    pub log_likelihood: Option<f64>,
    /// Akaike's information criterion; lower is better.
    pub aic: Option<f64>,
    /// The Bayesian information criterion; lower is better.
    pub bic: Option<f64>,
    /// False if the search for the parameters ran out of iterations.
    pub converged: Option<bool>,
}

impl Quality {
    /// The criteria of a fit of `parameters` free parameters to `observations` observations.
    pub(crate) fn new(
        log_likelihood: f64,
        parameters: usize,
        observations: f64,
        converged: bool,
    ) -> Self {
        let finite = |value: f64| value.is_finite().then_some(value);
        let penalised = |penalty: f64| finite(penalty * parameters as f64 - 2.0 * log_likelihood);
        Self {
            log_likelihood: finite(log_likelihood),
            aic: penalised(2.0),
            bic: penalised(observations.ln()),
            converged: Some(converged),
        }
    }
}

/// The error for a verb that means nothing for `kind`. `advice` names the one that does.
pub(crate) fn not_for(kind: Kind, verb: &str, advice: &str) -> Error {
    Error::usage(format!(
        "{verb} means nothing for {}; {advice}",
        kind.with_article()
    ))
}

/// The error for a table that `model` does not have.
pub(crate) fn no_such_table(model: &dyn Verbs, name: &str) -> Error {
    let choices = suggest(name, &model.table_names());
    Error::usage(format!(
        "this model has no table {}; {choices}",
        quoted(name)
    ))
}
