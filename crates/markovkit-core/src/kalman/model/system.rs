//! A model made ready to run: independent parts, each with a small filter of its own.

use std::ops::Range;
use std::sync::Arc;

use super::motion::{Axis, Motion};
use crate::kalman::algebra::arithmetic::Arithmetic;
use crate::kalman::algebra::shape::Shape;
use crate::kalman::covariance::gains::{Arrival, Conditions, Gains, Update};
use crate::kalman::covariance::plain::Plain;
use crate::{Result, job};

/// A linear Gaussian model, ready to filter, smooth, score and simulate.
#[derive(Debug, Clone)]
pub struct System {
    pub(crate) parts: Vec<Arc<Part>>,
    /// The states of each part, if all have the same few and one measurement.
    pub(crate) small: Option<usize>,
    pub(crate) clock: Clock,
    pub(crate) states: usize,
    /// For each measurement, the column of the estimates that holds its noise-free value.
    pub(crate) signals: Vec<usize>,
}

/// What makes one step differ from another.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Clock {
    /// Nothing.
    Fixed,
    /// The time between rows.
    Time,
    /// The row's number: there are matrices for this many rows.
    Rows(usize),
}

/// States that interact, and the measurements that see them.
#[derive(Debug, Clone)]
pub(crate) struct Part {
    /// Places in the whole state.
    pub states: Vec<usize>,
    /// Places in a row of measurements.
    pub channels: Vec<usize>,
    /// Each channel that is not simply a state, and its column of the estimates.
    pub signals: Vec<(usize, usize)>,
    pub law: Law,
}

/// How a part moves and is seen.
#[derive(Debug, Clone)]
pub(crate) enum Law {
    Motion(Axis),
    Matrices(Box<Blocks>),
}

/// A part's share of a model's matrices, in padded columns.
#[derive(Debug, Clone)]
pub(crate) struct Blocks {
    pub transition: Steps,
    /// The columns of L, then D.
    pub process_noise: Steps,
    /// A column per measurement.
    pub sensors: Steps,
    /// Row-major and unpadded.
    pub observation_noise: Steps,
    pub correlated: bool,
    /// A column per input.
    pub control: Steps,
    pub start_mean: Vec<f64>,
    /// Laid out as `process_noise` is. `None` is a diffuse start.
    pub start_covariance: Option<Vec<f64>>,
    /// Present if steps on the covariance itself can be accurate.
    pub plain: Option<Plain>,
}

/// One block of numbers for every step, or one for each.
#[derive(Debug, Clone)]
pub(crate) struct Steps {
    pub values: Vec<f64>,
    pub size: usize,
}

impl Steps {
    #[inline(always)]
    pub fn at(&self, step: f64) -> &[f64] {
        match self.values.len() == self.size {
            true => &self.values,
            false => &self.values[step as usize * self.size..][..self.size],
        }
    }
}

impl System {
    /// The same kind of motion along independent axes, one for each measurement.
    ///
    /// The state holds the first axis's position and derivatives, then the second's, and so on.
    pub fn from_motion(motion: Motion, axes: &[Axis]) -> Self {
        Self::from_some_axes(motion, axes.iter().copied().enumerate())
    }

    /// Axes for some of the measurements only, each with its place in a row.
    pub(crate) fn from_some_axes(
        motion: Motion,
        axes: impl Iterator<Item = (usize, Axis)>,
    ) -> Self {
        let size = motion.states();
        let part = |(index, (channel, axis))| Part {
            states: (index * size..(index + 1) * size).collect(),
            channels: vec![channel],
            signals: Vec::new(),
            law: Law::Motion(axis),
        };
        let parts: Vec<Arc<Part>> = axes.enumerate().map(part).map(Arc::new).collect();
        Self {
            small: Some(size),
            clock: Clock::Time,
            states: size * parts.len(),
            signals: parts.iter().map(|part| part.states[0]).collect(),
            parts,
        }
    }

    /// The length of the state.
    pub fn states(&self) -> usize {
        self.states
    }

    /// For each measurement, the column of the estimates that holds its noise-free value.
    pub fn signals(&self) -> &[usize] {
        &self.signals
    }

    /// The state is this many consecutive states at a time, uncorrelated with the others.
    pub fn band(&self) -> usize {
        self.small
            .filter(|_| self.clock == Clock::Time)
            .unwrap_or(self.states)
    }

    /// Columns of the estimates: the states, then each measurement that is not simply one of them.
    pub fn width(&self) -> usize {
        let extra = self.parts.iter().map(|part| part.signals.len());
        self.states + extra.sum::<usize>()
    }

    /// How many rows' gains fit in the share of the cache that a filter may fill.
    pub(crate) fn remembered_rows(&self) -> usize {
        let cells = self.parts.iter().map(|part| {
            let (states, channels) = (part.states.len(), part.channels.len());
            5 * states * states + channels * (3 * states + channels) + 16
        });
        ((1 << 20) / cells.sum::<usize>()).clamp(16, 2048)
    }

    /// How many rows take some tens of milliseconds at most.
    pub(crate) fn rows_between_checkpoints(&self) -> usize {
        let work = |part: &Arc<Part>| (part.states.len() + part.channels.len()).pow(3) + 64;
        ((1 << 24) / self.parts.iter().map(work).sum::<usize>()).max(1)
    }

    /// Calls `visit` with each of `rows`, and stops if the job should.
    #[inline(always)]
    pub(crate) fn each_row(&self, rows: Range<usize>, mut visit: impl FnMut(usize)) -> Result<()> {
        let run = self.rows_between_checkpoints();
        for first in rows.clone().step_by(run) {
            if first > rows.start {
                job::checkpoint()?;
            }
            for row in first..rows.end.min(first + run) {
                visit(row);
            }
        }
        Ok(())
    }
}

impl Part {
    pub fn shape<S: Shape>(&self) -> S {
        S::new(self.states.len(), self.channels.len())
    }

    #[inline(always)]
    pub fn plain(&self) -> Option<&Plain> {
        match &self.law {
            Law::Matrices(blocks) => blocks.plain.as_ref(),
            Law::Motion(_) => None,
        }
    }

    /// Writes the transition into a row, and the factor of the noise that the state gains there.
    #[inline(always)]
    pub fn dynamics(
        &self,
        shape: impl Arithmetic,
        Conditions { arrival, clock, .. }: Conditions,
        transition: &mut [f64],
        (columns, weights): (&mut [f64], &mut [f64]),
    ) {
        let noise = match (&self.law, arrival) {
            (Law::Motion(axis), _) => {
                axis.discretise(shape, clock, transition, (columns, weights));
                if arrival == Arrival::Step {
                    return;
                }
                None
            }
            (Law::Matrices(blocks), Arrival::Start) => blocks.start_covariance.as_deref(),
            (Law::Matrices(blocks), _) => {
                transition.copy_from_slice(blocks.transition.at(clock - 1.0));
                (arrival == Arrival::Step).then(|| blocks.process_noise.at(clock - 1.0))
            }
        };
        if let Some(noise) = noise {
            columns.copy_from_slice(&noise[..columns.len()]);
            weights.copy_from_slice(&noise[columns.len()..]);
        } else {
            shape.set_identity(columns);
            weights.fill(-1.0);
        }
    }

    /// Writes where the `earlier` state and the `inputs` lead in the step that `gains` are for.
    #[inline(always)]
    pub fn advance<S: Shape>(
        &self,
        shape: impl Arithmetic,
        gains: &Gains<S>,
        earlier: &[f64],
        inputs: &[f64],
        state: &mut [f64],
    ) {
        if gains.conditions.arrival == Arrival::Start {
            return match &self.law {
                Law::Matrices(blocks) => state.copy_from_slice(&blocks.start_mean),
                Law::Motion(_) => state.fill(0.0),
            };
        }
        shape.combine(state, &gains.transition, &earlier[..shape.states()], 0);
        if !inputs.is_empty()
            && let Law::Matrices(blocks) = &self.law
        {
            let control = blocks.control.at(gains.conditions.clock - 1.0);
            for (index, input) in inputs.iter().enumerate() {
                shape.add(state, *input, shape.column(control, index));
            }
        }
    }

    /// Writes each measurement's sensor and noise, and their covariance if they are correlated.
    #[inline(always)]
    pub fn sensors<S: Shape>(
        &self,
        shape: S,
        conditions: Conditions,
        updates: &mut [Update<S>],
        mixing: &mut Vec<f64>,
    ) {
        match &self.law {
            Law::Motion(axis) => {
                updates[0].sensor[0] = 1.0;
                updates[0].noise = axis.observation_variance(conditions.accuracy);
            }
            Law::Matrices(blocks) => {
                let sensors = blocks.sensors.at(conditions.clock);
                let (noise, width) = (blocks.observation_noise.at(conditions.clock), updates.len());
                for (channel, update) in updates.iter_mut().enumerate() {
                    update
                        .sensor
                        .copy_from_slice(shape.column(sensors, channel));
                    update.noise = noise[channel * width + channel];
                }
                if blocks.correlated {
                    noise.clone_into(mixing);
                }
            }
        }
    }

    /// Each signal's sensor and its column of the estimates.
    #[inline(always)]
    pub fn signal_sensors(
        &self,
        shape: impl Arithmetic,
        clock: f64,
    ) -> impl Iterator<Item = (&[f64], usize)> {
        self.signals
            .iter()
            .filter_map(move |&(channel, column)| match &self.law {
                Law::Matrices(blocks) => {
                    Some((shape.column(blocks.sensors.at(clock), channel), column))
                }
                Law::Motion(_) => None,
            })
    }
}
