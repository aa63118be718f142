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
    /// For each part: its mean, the columns of its covariance's factor, their weights, and its
    /// count of rejections.
    beliefs: Vec<f64>,
}

impl<S: Shape> Filter<'_, S> {
    /// Gets ready for the first row of `track`.
    pub(super) fn begin(&mut self, track: &Track<'_>) {
        self.parts.iter_mut().for_each(|part| part.rejections = 0);
        self.is_wary = track.resume.is_some();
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
            part.rejections = take(1)[0] as usize;
        }
    }

    /// The state after the last row of `track`.
    pub(super) fn state(&self, track: &Track<'_>) -> State {
        let Some(last) = track.rows.len().checked_sub(1) else {
            return track.resume.cloned().unwrap_or_default();
        };
        let mut beliefs = Vec::new();
        for part in &self.parts {
            let factor = &part.gains().factor;
            for numbers in [
                &*part.mean,
                &factor.columns,
                &factor.weights,
                &[part.rejections as f64],
            ] {
                beliefs.extend_from_slice(numbers);
            }
        }
        State {
            rows: track.earlier + last + 1,
            time: track
                .times
                .map_or((track.earlier + last) as f64, |times| times[last]),
            inputs: track
                .inputs
                .map_or(Vec::new(), |inputs| inputs.row(last).to_vec()),
            beliefs,
        }
    }
}

/// A filter's belief as a mean and a covariance.
#[derive(Debug, Clone, PartialEq)]
pub struct Moments {
    /// The mean of each state.
    pub mean: Vec<f64>,
    /// Each state's covariance with the [`System::band`] states that it belongs to, row-major.
    /// The variance of an unknown state is infinite.
    pub covariance: Vec<f64>,
}

impl System {
    /// What a filter believes in `state`, which has seen a row.
    pub fn moments(&self, state: &State) -> Moments {
        let band = self.band();
        let mut moments = Moments {
            mean: vec![0.0; self.states],
            covariance: vec![0.0; self.states * band],
        };
        let mut rest = &state.beliefs[..];
        for part in &self.parts {
            let (count, stride) = (
                part.states.len(),
                self.small.unwrap_or(padded(part.states.len())),
            );
            let mut take = |length| {
                rest.split_off(..length)
                    .expect("the state is this system's")
            };
            let (mean, columns, weights) = (take(stride), take(count * stride), take(stride + 1));
            let sources = || columns.chunks_exact(stride).zip(weights);
            for (row, &state) in part.states.iter().enumerate() {
                moments.mean[state] = mean[row];
                let line = &mut moments.covariance[state * band..];
                for (column, &other) in part.states.iter().enumerate() {
                    line[other % band] = sources()
                        .map(|(loads, weight)| loads[row] * loads[column] * weight.max(0.0))
                        .sum();
                }
                if sources().any(|(loads, &weight)| weight < 0.0 && loads[row] != 0.0) {
                    line[state % band] = f64::INFINITY;
                }
            }
        }
        moments
    }

    /// The state of a filter that believes `moments` after `rows` rows, the last at `time`.
    pub fn state(&self, rows: usize, time: f64, moments: &Moments) -> State {
        let (band, mut beliefs) = (self.band(), Vec::new());
        let entry = |state: usize, other: usize| moments.covariance[state * band + other % band];
        for part in &self.parts {
            let (count, stride) = (
                part.states.len(),
                self.small.unwrap_or(padded(part.states.len())),
            );
            let entries = part
                .states
                .iter()
                .flat_map(|&state| part.states.iter().map(move |&other| entry(state, other)));
            let values = entries
                .map(|entry| if entry.is_finite() { entry } else { 0.0 })
                .collect();
            let known = Matrix {
                values,
                rows: count,
                columns: count,
            };
            let mut factor = known.factors(&Vec::from_iter(0..count), stride).values;
            for (weight, &state) in factor[count * stride..].iter_mut().zip(&part.states) {
                *weight = if entry(state, state).is_finite() {
                    *weight
                } else {
                    -1.0
                };
            }
            let padding = std::iter::repeat_n(0.0, stride - count);
            beliefs.extend(
                part.states
                    .iter()
                    .map(|&state| moments.mean[state])
                    .chain(padding.clone()),
            );
            beliefs.extend(factor.into_iter().chain(padding).chain([0.0]));
        }
        State {
            rows,
            time,
            beliefs,
            ..State::default()
        }
    }
}
