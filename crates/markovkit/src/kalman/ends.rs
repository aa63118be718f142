//! Where each sequence ended, which is what `predict` goes on from.

use markovkit_core::kalman::{Evidence, Moments, State, Verdict};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::geography::Compass;
use super::given::Given;
use super::{Kalman, Track};
use crate::calendar::Calendar;
use crate::series::{Ids, Series};
use crate::timeline::{Pace, Timeline, usual_gap};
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
    /// The calendar that they keep to from the last on, where steps differ in length.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub calendar: Option<Calendar>,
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
            sizes == (states, states * band)
                && end.step > 0.0
                && end.calendar.is_none_or(|calendar| calendar.is_valid())
                && (1..1 << 48).contains(&end.rows)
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
    /// The end of a sequence in `state`, with the rows one `step` apart.
    pub fn new(state: &State, moments: &Moments, timeline: Timeline<'_>, step: f64) -> Self {
        let finite = |numbers: &[f64]| {
            numbers
                .iter()
                .map(|&number| number.is_finite().then_some(number))
                .collect()
        };
        Self {
            rows: state.rows,
            time: timeline.units(state.time),
            step,
            calendar: None,
            mean: finite(&moments.mean),
            covariance: finite(&moments.covariance),
        }
    }

    pub fn pace(&self, timeline: Timeline<'_>) -> Pace {
        timeline.pace(self.time, self.step, self.calendar)
    }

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
        let gap = |rows| usual_gap(&tracks.times?[rows]);
        let common_gap = std::cell::LazyCell::new(|| gap(0..given.rows().len()));
        let end = |(sequence, state): (usize, &State)| {
            let (rows, mut moments) =
                (tracks.sequences.range(sequence), self.system.moments(state));
            let axes = moments
                .mean
                .chunks_exact_mut(size)
                .filter(|_| self.law.moving().is_some());
            for (column, mean) in axes.enumerate() {
                if tracks
                    .sequences
                    .get(sequence)
                    .column(column)
                    .all(f64::is_nan)
                {
                    mean.fill(f64::NAN);
                }
            }
            if let Some(map) = &given.map {
                let place = (&map.atlases[sequence], map.pins[rows.end - 1].1);
                Compass::new(map.columns, size).restore(
                    place,
                    true,
                    [&mut moments.mean, &mut [], &mut []],
                );
            }
            let own_gap = gap(rows.clone());
            let step = own_gap
                .or_else(|| *common_gap)
                .map_or(1.0, |gap| timeline.units(gap));
            End {
                calendar: timeline.calendar(series, rows, own_gap),
                ..End::new(state, &moments, timeline, step)
            }
        };
        let ends = Ends {
            ids: series.ids.clone(),
            states: states.iter().enumerate().map(end).collect(),
        };
        Ok((ends, scores.iter().map(|score| score.evidence).sum()))
    }

    /// The end of a track that has seen a row. Its pace is its own if that is steady, or else the fitted one.
    pub(super) fn end_of(&self, track: &Track, timeline: Timeline<'_>) -> End {
        let (mut moments, size) = (self.system.moments(&track.state), self.system.band());
        let axes = moments.mean.chunks_exact_mut(size).zip(&track.seen);
        axes.filter(|(_, seen)| !**seen)
            .for_each(|(mean, _)| mean.fill(f64::NAN));
        if let Some((globe, atlas)) = self.law.globe().zip(track.atlas.as_deref()) {
            Compass::new(globe, size).restore(
                (atlas, atlas.pin()),
                true,
                [&mut moments.mean, &mut [], &mut []],
            );
        }
        let is_alike = timeline.has_column() == Timeline::of(&self.reading).has_column();
        let fitted = self.ends.states.first().filter(|_| is_alike);
        let step = match fitted {
            Some(fitted) if !track.gap.is_usual(track.rows()) => fitted.step,
            _ if track.gap.ticks > 0.0 => timeline.units(track.gap.ticks),
            _ => 1.0,
        };
        let end = End::new(&track.state, &moments, timeline, step);
        End {
            calendar: timeline.move_calendar(fitted.and_then(|fitted| fitted.calendar), end.time),
            ..end
        }
    }
}
