//! Where a filter has got to in one sequence, and what follows from there.

use markovkit_core::hmm::Filter;
use serde::{Deserialize, Serialize};

use super::ends::{Ends, measured};
use super::{Hmm, predict};
use crate::{Error, PredictOptions, Result, Table};

/// All that a filter needs to go on with one sequence. The default has seen no row.
///
/// Its size does not grow with the rows, it survives JSON exactly, and it belongs to one model.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Track {
    pub rows: u64,
    pub time: Option<f64>,
    /// Present from the first row on.
    pub filter: Option<Filter>,
    /// The cells of the last row, if a regression looks back on them.
    #[serde(default, skip_serializing_if = "Vec::is_empty", with = "gaps")]
    pub last: Vec<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backlog: Option<Box<Backlog>>,
}

/// The latest rows, whose answers wait for later ones.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Backlog {
    /// As it was before the first of them.
    pub filter: Filter,
    #[serde(with = "gaps")]
    pub cells: Vec<f64>,
    pub times: Vec<Option<f64>>,
}

/// Cells with null for NaN, which JSON lacks.
mod gaps {
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(cells: &[f64], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(super::measured(cells))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<f64>, D::Error> {
        let cells = Vec::<Option<f64>>::deserialize(deserializer)?;
        Ok(cells.iter().map(|cell| cell.unwrap_or(f64::NAN)).collect())
    }
}

impl Track {
    /// Refuses a track whose sizes are not those of a model of so many `states` and cells in a row.
    pub fn check_sizes(&self, states: usize, width: usize) -> Result<()> {
        let fits = |filter: &Filter| filter.log_predicted.len() == states;
        let backlog_fits = self.backlog.as_ref().is_none_or(|backlog| {
            let rows = backlog.times.len();
            fits(&backlog.filter)
                && backlog.cells.len() == rows * width
                && (1..=self.rows).contains(&(rows as u64))
        });
        match self.filter.as_ref().is_none_or(fits)
            && [0, width].contains(&self.last.len())
            && backlog_fits
        {
            true => Ok(()),
            false => Err(foreign()),
        }
    }
}

fn foreign() -> Error {
    Error::model("the saved state is not of this model; start without it")
}

impl Hmm {
    /// Refuses a track that this model cannot have made.
    pub(super) fn check_track(&self, track: &Track) -> Result<()> {
        track.check_sizes(self.states().len(), self.layout.width())?;
        let mut filters = track
            .filter
            .iter()
            .chain(track.backlog.as_ref().map(|backlog| &backlog.filter));
        match filters.all(|filter| self.model.accepts(filter)) {
            true => Ok(()),
            false => Err(foreign()),
        }
    }

    /// What `predict` gives after the rows of each of `tracks` in turn, without id columns. A
    /// regression's inputs stay as they last were.
    pub(super) fn predict_tracks<'t>(
        &self,
        tracks: impl IntoIterator<Item = &'t Track>,
        options: &PredictOptions,
    ) -> Result<Table> {
        predict::check(options)?;
        let (begin, width) = (self.model.begin(), self.layout.width());
        let (mut ends, mut filters) = (Ends::default(), Vec::new());
        for track in tracks {
            self.check_track(track)?;
            filters.push(track.filter.as_ref().unwrap_or(&begin));
            ends.cells.extend(measured(&track.last));
            ends.cells.resize(filters.len() * width, None);
        }
        let forecast = |track: usize| self.model.look_ahead(filters[track], options.steps);
        predict::tabulate(self, &ends, filters.len(), options, &forecast)
    }
}
