//! Where each sequence ended, which is what `predict` goes on from.

use markovkit_core::kalman::{Evidence, Moments, Verdict};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Kalman;
use super::geography::Map;
use super::given::Given;
use crate::series::{Ids, Series};
use crate::timeline::{Timeline, usual_gap};
use crate::{Error, Result};

/// The last state of each sequence.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Ends {
    #[serde(skip_serializing_if = "Ids::is_empty")]
    pub ids: Ids,
    pub states: Vec<End>,
}

/// The state at the last row of a sequence.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct End {
    /// The rows of the sequence.
    pub rows: usize,
    /// The time of the last: on a clock, in seconds since 1970.
    pub time: f64,
    /// The usual time between them.
    pub step: f64,
    /// The state's mean; null for an axis that was never measured.
    pub mean: Vec<Option<f64>>,
    /// Its covariance, row after row: of a motion, one matrix for each axis. Null is infinite.
    pub covariance: Vec<Option<f64>>,
}

impl Ends {
    pub fn is_empty(&self) -> bool {
        self.states.is_empty()
    }

    /// Whether they suit a model with these many `states` and covariances for each.
    pub fn check(&self, states: usize, band: usize) -> Result<()> {
        let is_sound = |end: &End| {
            let sizes = (end.mean.len(), end.covariance.len());
            sizes == (states, states * band) && end.step > 0.0 && (1..1 << 48).contains(&end.rows)
        };
        match self.states.iter().all(is_sound) && self.ids.covers(self.states.len()) {
            true => Ok(()),
            false => Err(Error::model(
                "ends do not match the rest of the model; remove them, or fit again",
            )),
        }
    }
}

impl End {
    pub fn moments(&self) -> Moments {
        Moments {
            mean: self
                .mean
                .iter()
                .map(|mean| mean.unwrap_or(f64::NAN))
                .collect(),
            covariance: self
                .covariance
                .iter()
                .map(|entry| entry.unwrap_or(f64::INFINITY))
                .collect(),
        }
    }
}

impl Kalman {
    /// Filters each sequence to its end, and returns the ends and the evidence of all.
    pub(super) fn run_to_ends(
        &self,
        series: &Series<'_>,
        given: &Given<'_>,
        verdicts: &[Verdict],
    ) -> Result<(Ends, Evidence)> {
        let (scores, states) = self.system.advance(&given.judged(verdicts), false)?;
        let (timeline, tracks, size) = (
            Timeline::of(&series.reading),
            given.tracks(),
            self.system.band(),
        );
        let moments: Vec<Moments> = states
            .iter()
            .map(|state| self.system.moments(state))
            .collect();
        let mut means: Vec<f64> = moments
            .iter()
            .flat_map(|moments| &moments.mean)
            .copied()
            .collect();
        for (axis, mean) in means
            .chunks_exact_mut(size)
            .enumerate()
            .filter(|_| self.law.moving().is_some())
        {
            if tracks
                .sequences
                .get(axis / given.width)
                .column(axis % given.width)
                .all(f64::is_nan)
            {
                mean.fill(f64::NAN);
            }
        }
        if let Some(map) = &given.map {
            let pins = given.bounds[1..]
                .iter()
                .map(|end| map.pins[end - 1])
                .collect();
            Map {
                pins,
                atlases: map.atlases.clone(),
                columns: map.columns,
            }
            .restore_means(&mut means, size, true)?;
        }
        let gap = |rows| usual_gap(&tracks.times?[rows]).map(|gap| timeline.units(gap));
        let common_step = std::cell::LazyCell::new(|| gap(0..given.rows().len()).unwrap_or(1.0));
        let finite = |numbers: &[f64]| {
            numbers
                .iter()
                .map(|&number| number.is_finite().then_some(number))
                .collect()
        };
        let end = |(sequence, mean): (usize, &[f64])| End {
            rows: states[sequence].rows,
            time: timeline.units(states[sequence].time),
            step: gap(tracks.sequences.range(sequence)).unwrap_or_else(|| *common_step),
            mean: finite(mean),
            covariance: finite(&moments[sequence].covariance),
        };
        let ends = Ends {
            ids: series.ids.clone(),
            states: means
                .chunks_exact(self.system.states())
                .enumerate()
                .map(end)
                .collect(),
        };
        Ok((ends, scores.iter().map(|score| score.evidence).sum()))
    }
}
