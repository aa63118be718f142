//! Where a filter is between rows, in a form that can be saved.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::gate::Filter;
use super::step::PartFilter;
use crate::kalman::algebra::shape::Shape;
use crate::kalman::algebra::vectors::padded;
use crate::kalman::model::matrix::Matrix;
use crate::kalman::model::system::{Law, Part, System};
use crate::kalman::tracks::Track;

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
    /// For each part: its mean, the columns of its covariance's factor, their weights, 1 if
    /// that is plain, and its count of rejections.
    beliefs: Vec<f64>,
}

/// One part's share of [`State::beliefs`].
struct Saved<'a> {
    mean: &'a [f64],
    columns: &'a [f64],
    weights: &'a [f64],
    is_plain: bool,
    rejections: usize,
}

impl<'a> Saved<'a> {
    #[inline(always)]
    fn length(states: usize, stride: usize) -> usize {
        (states + 2) * stride + 2
    }

    /// Splits the next part off `beliefs`.
    #[inline(always)]
    fn take(beliefs: &mut &'a [f64], states: usize, stride: usize) -> Self {
        let own = beliefs.split_off(..Self::length(states, stride));
        let (mean, rest) = own.expect("the state is this system's").split_at(stride);
        let (columns, rest) = rest.split_at(states * stride);
        Self {
            mean,
            columns,
            weights: &rest[..stride],
            is_plain: rest[stride] != 0.0,
            rejections: rest[stride + 1] as usize,
        }
    }
}

impl<S: Shape> Filter<S> {
    /// Gets ready for the first row of `track`.
    pub(crate) fn begin(&mut self, track: &Track<'_>) {
        self.is_wary = false;
        let mut beliefs = track.resume.map(|state| &state.beliefs[..]);
        for part in &mut self.parts {
            part.reset();
            let Some(beliefs) = &mut beliefs else {
                continue;
            };
            let saved = Saved::take(beliefs, part.shape.states(), part.shape.stride());
            part.mean.copy_from_slice(saved.mean);
            part.rejections = saved.rejections;
            self.is_wary |= saved.rejections > 0;
            // From the covariance that it already has, the filter can reuse settled gains.
            let own = &part.gains().factor;
            if (&*own.weights, &*own.columns, own.is_plain)
                != (saved.weights, saved.columns, saved.is_plain)
            {
                let factor = part.rewind();
                factor.columns.copy_from_slice(saved.columns);
                factor.weights.copy_from_slice(saved.weights);
                factor.is_plain = saved.is_plain;
            }
        }
    }

    /// Writes what is believed now into `state`.
    pub(crate) fn save(&self, state: &mut State) {
        state.beliefs.clear();
        for part in &self.parts {
            let factor = &part.gains().factor;
            state.beliefs.extend_from_slice(&part.mean);
            state.beliefs.extend_from_slice(&factor.columns);
            state.beliefs.extend_from_slice(&factor.weights);
            state
                .beliefs
                .extend([f64::from(factor.is_plain), part.rejections as f64]);
        }
    }

    /// The state after the last row of `track`.
    pub(crate) fn state(&self, track: &Track<'_>) -> State {
        let Some(last) = track.rows.len().checked_sub(1) else {
            return track.resume.cloned().unwrap_or_default();
        };
        let length = |part: &PartFilter<S>| Saved::length(part.shape.states(), part.shape.stride());
        let mut state = State {
            rows: track.earlier + last + 1,
            time: track
                .times
                .map_or((track.earlier + last) as f64, |times| times[last]),
            inputs: track
                .inputs
                .map_or(Vec::new(), |inputs| inputs.row(last).to_vec()),
            beliefs: Vec::with_capacity(self.parts.iter().map(length).sum()),
        };
        self.save(&mut state);
        state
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
    fn stride(&self, part: &Part) -> usize {
        self.small.unwrap_or(padded(part.states.len()))
    }

    /// Whether a filter can go on from `state`, as it may not from one that was read from a file.
    pub fn can_resume(&self, state: &State) -> bool {
        let length = |part: &Arc<Part>| Saved::length(part.states.len(), self.stride(part));
        let has_inputs = |part: &Arc<Part>| match &part.law {
            Law::Matrices(blocks) => blocks.control.size == state.inputs.len() * self.stride(part),
            Law::Motion(_) => true,
        };
        let has_beliefs = state.beliefs.len() == self.parts.iter().map(length).sum::<usize>();
        state.rows == 0 || state.rows < 1 << 48 && has_beliefs && self.parts.iter().all(has_inputs)
    }

    /// What a filter believes in `state`, which has seen a row.
    pub fn moments(&self, state: &State) -> Moments {
        let band = self.band();
        let mut moments = Moments {
            mean: vec![0.0; self.states],
            covariance: vec![0.0; self.states * band],
        };
        let mut rest = &state.beliefs[..];
        for part in &self.parts {
            let stride = self.stride(part);
            let saved = Saved::take(&mut rest, part.states.len(), stride);
            let sources = || saved.columns.chunks_exact(stride).zip(saved.weights);
            for (row, &state) in part.states.iter().enumerate() {
                moments.mean[state] = saved.mean[row];
                let line = &mut moments.covariance[state * band..];
                for (column, &other) in part.states.iter().enumerate() {
                    line[other % band] = match saved.is_plain {
                        true => saved.columns[row.min(column) * stride + row.max(column)],
                        false => sources()
                            .map(|(loads, weight)| loads[row] * loads[column] * weight.max(0.0))
                            .sum(),
                    };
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
            let (count, stride) = (part.states.len(), self.stride(part));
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
            beliefs.extend(factor.into_iter().chain(padding).chain([0.0; 2]));
        }
        State {
            rows,
            time,
            beliefs,
            ..State::default()
        }
    }
}
