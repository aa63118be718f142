//! Where a filter is between rows, in a form that can be saved.

use serde::{Deserialize, Serialize};

use super::factor::Factor;
use super::large::padded;
use super::matrices::Matrix;
use super::shape::Shape;
use super::step::Filter;
use super::system::System;
use super::tracks::Track;

/// All that a filter needs to go on with a sequence. The default has seen no row.
///
/// Stopping and resuming gives the same bits as one run. It belongs to the system that made it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct State {
    /// Rows seen.
    pub rows: usize,
    /// The time of the last.
    pub time: f64,
    /// Its control inputs.
    pub inputs: Vec<f64>,
    rejections: usize,
    /// For each part: its mean, the columns of its covariance's factor, and their weights.
    beliefs: Vec<f64>,
}

impl<S: Shape> Filter<'_, S> {
    /// Gets ready for the first row of `track`.
    pub(super) fn begin(&mut self, track: &Track<'_>) {
        self.rejections = track.resume.map_or(0, |state| state.rejections);
        let Some(state) = track.resume else { return };
        let mut rest = &state.beliefs[..];
        let mut take = |length| {
            rest.split_off(..length)
                .expect("the state is this system's")
        };
        for part in &mut self.parts {
            let mean = take(part.mean.len());
            let mut factor = Factor::new(part.shape);
            factor
                .columns
                .copy_from_slice(take(part.shape.states() * mean.len()));
            factor.weights.copy_from_slice(take(mean.len()));
            part.restore(mean, &factor);
        }
    }

    /// The state after the last row of `track`.
    pub(super) fn state(&self, track: &Track<'_>) -> State {
        let Some(last) = track.rows.len().checked_sub(1) else {
            return track.resume.cloned().unwrap_or_default();
        };
        let beliefs = self.parts.iter().flat_map(|part| {
            let factor = &part.gains().factor;
            [&*part.mean, &*factor.columns, &*factor.weights]
        });
        State {
            rows: track.earlier + last + 1,
            time: track
                .times
                .map_or((track.earlier + last) as f64, |times| times[last]),
            inputs: track
                .inputs
                .map_or(Vec::new(), |inputs| inputs.row(last).to_vec()),
            rejections: self.rejections,
            beliefs: beliefs.collect::<Vec<_>>().concat(),
        }
    }
}

impl System {
    /// The state of a filter that believes this after `rows` rows, the last at `time`.
    ///
    /// `covariance` is row-major. A state whose variance is not finite is unknown.
    pub fn state(&self, rows: usize, time: f64, mean: &[f64], covariance: &[f64]) -> State {
        let finite = |&entry: &f64| if entry.is_finite() { entry } else { 0.0 };
        let known = Matrix {
            values: covariance.iter().map(finite).collect(),
            rows: self.states,
            columns: self.states,
        };
        let mut beliefs = Vec::new();
        for part in &self.parts {
            let count = part.states.len();
            let stride = self.small.unwrap_or(padded(count));
            let mut factor = known.factors(&part.states, stride).values;
            for (weight, state) in factor[count * stride..].iter_mut().zip(&part.states) {
                if !covariance[state * self.states + state].is_finite() {
                    *weight = -1.0;
                }
            }
            let padding = std::iter::repeat_n(0.0, stride - count);
            beliefs.extend(
                part.states
                    .iter()
                    .map(|&state| mean[state])
                    .chain(padding.clone()),
            );
            beliefs.extend(factor.into_iter().chain(padding));
        }
        State {
            rows,
            time,
            beliefs,
            ..State::default()
        }
    }
}
