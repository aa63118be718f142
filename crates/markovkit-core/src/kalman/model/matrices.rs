//! Any linear Gaussian model, given as matrices: its checks, and its split into independent parts.

use std::sync::Arc;

use super::matrix::{Matrix, check_finite};
use super::system::{Blocks, Clock, Law, Part, Steps, System};
use crate::kalman::algebra::small::MOST_SMALL;
use crate::kalman::algebra::vectors::padded;
use crate::kalman::covariance::plain::Plain;
use crate::{Error, Result};

/// The most states, and the most measurements, that a model may have.
pub const MOST_STATES: usize = 1000;

/// A linear Gaussian model. Step `t` of `transition`, `control` and `process_noise` leads from row
/// `t` to the next.
#[derive(Debug, Clone, PartialEq)]
pub struct Matrices {
    /// States x states: the next state's mean from this one.
    pub transition: Matrix,
    /// Measurements x states: what is measured.
    pub observation: Matrix,
    /// The covariance of what is added to the state in each step.
    pub process_noise: Matrix,
    /// The covariance of the measurements' errors.
    pub observation_noise: Matrix,
    /// States x inputs: what a row's inputs add to the next state.
    pub control: Option<Matrix>,
    /// The state's mean at the first row, before that is seen. Zero if left out.
    pub start_mean: Option<Vec<f64>>,
    /// Its covariance. Nothing is known of the state if it is left out.
    pub start_covariance: Option<Matrix>,
}

impl Matrices {
    fn check(&self) -> Result<()> {
        let (states, channels) = (self.transition.rows, self.observation.rows);
        if states.min(channels) == 0 || states.max(channels) > MOST_STATES {
            return Err(Error::Model(format!(
                "the model has {states} states and {channels} measurements, but each must number \
                 from 1 to {MOST_STATES}"
            )));
        }
        self.transition.check("transition", states, states)?;
        self.observation.check("observation", channels, states)?;
        self.process_noise
            .check_covariance("process_noise", states)?;
        self.observation_noise
            .check_covariance("observation_noise", channels)?;
        if let Some(control) = &self.control {
            control.check("control", states, control.columns)?;
        }
        if let Some(mean) = &self.start_mean {
            check_finite("start_mean", mean)?;
            if mean.len() != states {
                let length = mean.len();
                let message =
                    format!("start_mean has {length} numbers, but there are {states} states");
                return Err(Error::Model(message));
            }
        }
        match &self.start_covariance {
            Some(start) if start.steps() > 1 => Err(Error::Model(
                "start_covariance must be a single matrix".into(),
            )),
            Some(start) => start.check_covariance("start_covariance", states),
            None => Ok(()),
        }
    }

    fn clock(&self) -> Clock {
        let between = [
            Some(&self.transition),
            Some(&self.process_noise),
            self.control.as_ref(),
        ];
        let between = between
            .into_iter()
            .flatten()
            .map(|matrix| (matrix.steps(), 1));
        let at_rows =
            [&self.observation, &self.observation_noise].map(|matrix| (matrix.steps(), 0));
        let varying = between.chain(at_rows).filter(|&(steps, _)| steps > 1);
        let rows = varying.map(|(steps, more)| steps + more).min();
        rows.map_or(Clock::Fixed, Clock::Rows)
    }

    /// The states and measurements of each set that no matrix ties to another.
    fn independent_sets(&self) -> Vec<(Vec<usize>, Vec<usize>)> {
        let (states, channels) = (self.transition.rows, self.observation.rows);
        let mut labels: Vec<usize> = (0..states + channels).collect();
        let join = |labels: &mut [usize], first: usize, second: usize| {
            let (kept, gone) = (labels[first], labels[second]);
            if kept != gone {
                labels
                    .iter_mut()
                    .filter(|label| **label == gone)
                    .for_each(|label| *label = kept);
            }
        };
        let mut tie = |matrix: &Matrix, first_row: usize, first_column: usize| {
            for (row, column) in matrix.links() {
                join(&mut labels, first_row + row, first_column + column);
            }
        };
        tie(&self.transition, 0, 0);
        tie(&self.process_noise, 0, 0);
        tie(&self.observation, states, 0);
        tie(&self.observation_noise, states, states);
        self.start_covariance
            .iter()
            .for_each(|start| tie(start, 0, 0));
        // A measurement of pure noise still needs a filter to score it.
        for channel in states..states + channels {
            if !labels[..states].contains(&labels[channel]) {
                join(&mut labels, 0, channel);
            }
        }
        let members = |labels: &[usize], label| {
            (0..labels.len())
                .filter(|&at| labels[at] == label)
                .collect()
        };
        let firsts = (0..states).filter(|&state| !labels[..state].contains(&labels[state]));
        let (of_states, of_channels) = labels.split_at(states);
        let set = |first: usize| {
            (
                members(of_states, labels[first]),
                members(of_channels, labels[first]),
            )
        };
        firsts.map(set).collect()
    }

    /// The state that a measurement simply is, if there is one.
    fn measured_state(&self, channel: usize) -> Option<usize> {
        let states = self.transition.rows;
        let sensor = &self.observation.values[channel * states..][..states];
        let state = sensor.iter().position(|&entry| entry == 1.0)?;
        let is_alone = sensor.iter().filter(|&&entry| entry != 0.0).count() == 1;
        (is_alone && self.observation.steps() == 1).then_some(state)
    }

    fn blocks(&self, states: &[usize], channels: &[usize], stride: usize) -> Blocks {
        let mut start_mean = vec![0.0; stride];
        if let Some(mean) = &self.start_mean {
            (start_mean.iter_mut().zip(states)).for_each(|(entry, &state)| *entry = mean[state]);
        }
        let control = self
            .control
            .as_ref()
            .map(|control| control.columns_of(states, &Vec::from_iter(0..control.columns), stride));
        let noise = &self.observation_noise;
        Blocks {
            transition: self.transition.columns_of(states, states, stride),
            process_noise: self.process_noise.factors(states, stride),
            sensors: self.observation.rows_of(channels, states, stride),
            observation_noise: noise.rows_of(channels, channels, channels.len()),
            correlated: noise
                .links()
                .any(|(row, column)| row != column && channels.contains(&row)),
            control: control.unwrap_or(Steps {
                values: Vec::new(),
                size: 0,
            }),
            start_mean,
            start_covariance: (self.start_covariance.as_ref())
                .map(|start| start.factors(states, stride).values),
            plain: None,
        }
    }

    /// Checks the matrices and makes them ready to run.
    pub fn system(&self) -> Result<System> {
        self.system_with_small(MOST_SMALL)
    }

    /// Like [`Self::system`], with padded columns for any part of more than `most_small` states.
    pub(crate) fn system_with_small(&self, most_small: usize) -> Result<System> {
        self.check()?;
        let sets = self.independent_sets();
        let size = sets[0].0.len();
        let is_like_first =
            |(states, channels): &(Vec<_>, Vec<_>)| states.len() == size && channels.len() == 1;
        let small = (size <= most_small && sets.iter().all(is_like_first)).then_some(size);

        let count = self.transition.rows;
        let mut extra_columns = count..;
        let column = |channel| {
            self.measured_state(channel)
                .or_else(|| extra_columns.next())
        };
        let signals: Vec<usize> = (0..self.observation.rows).filter_map(column).collect();
        let part = |(states, channels): (Vec<usize>, Vec<usize>)| {
            let stride = small.unwrap_or(padded(states.len()));
            let columns = channels.iter().map(|&channel| signals[channel]).enumerate();
            let mut blocks = self.blocks(&states, &channels, stride);
            if small.is_none() && self.clock() == Clock::Fixed && !channels.is_empty() {
                let noise = self.process_noise.columns_of(&states, &states, stride);
                blocks.plain = Plain::new(&blocks, noise.values, stride);
            }
            Part {
                signals: columns.filter(|&(_, column)| column >= count).collect(),
                law: Law::Matrices(Box::new(blocks)),
                states,
                channels,
            }
        };
        Ok(System {
            parts: sets.into_iter().map(part).map(Arc::new).collect(),
            small,
            clock: self.clock(),
            states: count,
            signals,
        })
    }
}
