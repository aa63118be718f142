//! Where a filter has got to in one sequence, and how a run of later rows moves it on.

use markovkit_core::kalman::globe::Atlas;
use markovkit_core::kalman::{State, System, Tracks};
use serde::{Deserialize, Serialize};

use super::Kalman;
use super::geography::check_degrees;
use super::given::{Extras, Given};
use crate::series::Series;
use crate::{Error, Result};

/// All that a filter needs to go on with one sequence. The default has seen no row.
///
/// Its size does not grow with the rows, it survives JSON exactly, and it belongs to one model.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Track {
    pub(super) state: State,
    /// Present on the globe.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) atlas: Option<Box<Atlas>>,
    /// Whether each column has been measured yet. Empty once all have.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) seen: Vec<bool>,
    pub(super) gap: Gap,
}

/// The time between rows that came one at a time, by a running majority vote (Boyer and Moore).
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Gap {
    /// The gap of most rows if they share one, and otherwise a recent one. Zero if there was none.
    pub ticks: f64,
    /// By how many rows it leads.
    lead: usize,
}

impl Gap {
    pub fn vote(&mut self, ticks: f64) {
        if ticks == 0.0 {
            return;
        }
        if self.lead == 0 {
            *self = Self { ticks, lead: 1 };
        } else if (ticks - self.ticks).abs() <= 1e-6 * ticks {
            self.lead = self.lead.saturating_add(1);
        } else {
            self.lead -= 1;
        }
    }

    /// Whether it is clearly the usual one of so many `rows`.
    pub fn is_usual(self, rows: usize) -> bool {
        self.lead > rows / 8
    }
}

impl Track {
    /// How many rows it has seen.
    pub fn rows(&self) -> usize {
        self.state.rows
    }

    /// The time of the last, if there was one.
    pub fn time(&self) -> Option<f64> {
        (self.state.rows > 0).then_some(self.state.time)
    }

    /// Refuses a track that another model made.
    pub(super) fn check(&self, system: &System) -> Result<()> {
        let has_atlas = self.atlas.as_ref().is_none_or(|atlas| atlas.is_valid());
        match has_atlas && system.can_resume(&self.state) {
            true => Ok(()),
            false => Err(Error::model(
                "the saved state is not of this model; start without it",
            )),
        }
    }
}

/// Notes in `seen` which of a row's `values` are measured, and empties the `means` of every axis
/// that has not been yet: a motion has no place to start. Returns whether any is left.
pub(super) fn blank_unseen(
    seen: &mut Vec<bool>,
    is_first: bool,
    values: &[f64],
    means: &mut [f64],
) -> bool {
    if is_first && values.iter().any(|value| value.is_nan()) {
        seen.resize(values.len(), false);
    }
    if seen.is_empty() {
        return false;
    }
    let axes = means.chunks_exact_mut(means.len() / values.len());
    for ((seen, value), means) in seen.iter_mut().zip(values).zip(axes) {
        *seen |= !value.is_nan();
        if !*seen {
            means.fill(f64::NAN);
        }
    }
    if !seen.contains(&false) {
        seen.clear();
    }
    !seen.is_empty()
}

impl Kalman {
    /// Has `run` take the rows of `series`, each sequence from where its track is, and leaves the
    /// tracks in the states that it returns.
    pub(super) fn move_on<R>(
        &self,
        (series, extras): (&Series<'_>, Extras),
        tracks: &mut [&mut Track],
        outliers: bool,
        run: impl FnOnce(&Given<'_>, &Tracks<'_>, &mut [&mut Track]) -> Result<(R, Vec<State>)>,
    ) -> Result<R> {
        let globe = self.law.globe();
        check_degrees(series, globe)?;
        let mut given = Given::new(series, extras)?;
        let atlas = |track: &mut &mut Track| globe.map(|_| *track.atlas.take().unwrap_or_default());
        given.flatten(
            globe,
            tracks.iter_mut().map_while(atlas).collect(),
            outliers,
        )?;
        let is_resumed = tracks.iter().any(|track| track.rows() > 0);
        let states =
            is_resumed.then(|| Vec::from_iter(tracks.iter().map(|track| track.state.clone())));
        let resumed = Tracks {
            resume: states.as_deref(),
            ..given.tracks()
        };
        let (result, states) = run(&given, &resumed, tracks)?;
        tracks
            .iter_mut()
            .zip(states)
            .for_each(|(track, state)| track.state = state);
        for (track, mut atlas) in tracks
            .iter_mut()
            .zip(given.map.into_iter().flat_map(|map| map.atlases))
        {
            atlas.trim();
            track.atlas = Some(Box::new(atlas));
        }
        Ok(result)
    }
}
