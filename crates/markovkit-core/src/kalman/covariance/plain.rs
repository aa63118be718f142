//! Steps on the covariance itself, which take a fraction of the time of steps on its factor.
//!
//! They subtract variances, and so lose the digits by which the state's variance exceeds the
//! model's noise. That is bounded before each step, and the factor takes over beyond a limit: at a
//! vague start, after a long gap, or throughout if either noise is singular.

use super::factor::{Factor, SETTLED};
use super::gains::Update;
use crate::kalman::algebra::arithmetic::Arithmetic;
use crate::kalman::algebra::product::sandwich;
use crate::kalman::algebra::shape::Shape;
use crate::kalman::algebra::vectors::unrolled;
use crate::kalman::model::system::Blocks;
use crate::linalg::invert_positive;

/// The most by which a plain step may magnify rounding errors.
const MOST_STRAIN: f64 = 3e4;

/// What plain steps need of a part whose matrices do not vary.
#[derive(Debug, Clone)]
pub(crate) struct Plain {
    process_noise: Vec<f64>,
    /// What a unit of each state's variance adds to a step's strain.
    strains: Vec<f64>,
    /// How much they may add in all.
    allowance: f64,
}

/// Scratch memory for plain steps.
#[derive(Clone)]
pub(crate) struct Room<S: Shape> {
    expanded: S::Matrix,
    half: S::Matrix,
    shares: S::Vector,
    scales: S::Vector,
}

impl<S: Shape> Room<S> {
    pub fn new(shape: S) -> Self {
        Self {
            expanded: shape.matrix(),
            half: shape.matrix(),
            shares: shape.vector(),
            scales: shape.vector(),
        }
    }
}

impl Plain {
    /// For a part with this `process_noise`, in padded columns. `None` if no step could be plain.
    ///
    /// The strain is the sum of each predicted variance times the precision with which the step's
    /// noise, the measurements and the next step's noise could pin that state down.
    pub fn new(blocks: &Blocks, process_noise: Vec<f64>, stride: usize) -> Option<Self> {
        let (states, channels) = (process_noise.len() / stride, blocks.sensors.size / stride);
        let columns = || process_noise.chunks_exact(stride);
        let unpadded = Vec::from_iter(columns().flat_map(|column| &column[..states]).copied());
        let of_steps = invert_positive(&unpadded, states)?;
        let of_measurements = invert_positive(&blocks.observation_noise.values, channels)?;
        let moves = |state: usize| &blocks.transition.values[state * stride..][..states];
        let precision = |state: usize| {
            let loads = blocks.sensors.values[state..].iter().step_by(stride);
            of_steps[state * states + state]
                + quadratic(&of_steps, moves(state))
                + quadratic(&of_measurements, &Vec::from_iter(loads.copied()))
        };
        let precisions: Vec<f64> = (0..states).map(precision).collect();
        let strain = |state: usize| {
            let pairs = moves(state).iter().zip(&precisions);
            pairs.map(|(load, precision)| load * load * precision).sum()
        };
        let of_noise = |state: usize| unpadded[state * states + state] * precisions[state];
        let allowance = MOST_STRAIN - (0..states).map(of_noise).sum::<f64>();
        (allowance > 0.0).then(|| Self {
            strains: (0..states).map(strain).collect(),
            allowance,
            process_noise,
        })
    }

    /// Whether a plain step from `before` is accurate.
    #[inline(always)]
    pub fn suits<S: Shape>(&self, shape: S, before: &Factor<S>) -> bool {
        let strains = self.strains.iter().enumerate();
        let strains = strains.map(|(state, strain)| strain * before.variance(shape, state));
        strains.sum::<f64>() <= self.allowance
    }

    /// Writes the covariance that follows `before`, and the gains of the measured `updates`.
    /// Returns whether the covariance has settled.
    #[inline(never)]
    pub fn step<S: Shape>(
        &self,
        shape: S,
        (transition, updates): (&[f64], &mut [Update<S>]),
        (before, after): (&Factor<S>, &mut Factor<S>),
        room: &mut Room<S>,
    ) -> bool {
        if !before.is_plain {
            before.expand(shape, &mut room.expanded, &mut room.shares);
        }
        let earlier = if before.is_plain {
            &before.columns
        } else {
            &room.expanded
        };
        let (covariance, shares) = (&mut *after.columns, &mut *room.shares);
        sandwich(
            shape,
            (covariance, &mut room.half),
            &self.process_noise,
            (transition, earlier),
        );
        shape.diagonal(&mut room.scales, covariance);
        unrolled!(S, shape => observe(shape, covariance, updates, shares));
        shape.diagonal(&mut after.weights, covariance);
        after.is_plain = true;
        // What the measurements took from a variance leaves its rounding behind.
        for (scale, variance) in room.scales.iter_mut().zip(&*after.weights) {
            *scale = variance + *scale / 64.0;
        }
        let is_settled = before.is_plain && is_close(shape, covariance, earlier, &room.scales);
        if is_settled {
            after.copy_from(before);
        }
        is_settled
    }
}

/// `vector`ᵀ `matrix` `vector`.
pub(crate) fn quadratic(matrix: &[f64], vector: &[f64]) -> f64 {
    let dot = |line: &[f64]| -> f64 { line.iter().zip(vector).map(|(a, b)| a * b).sum() };
    let lines = matrix.chunks_exact(vector.len()).zip(vector);
    lines
        .filter(|(_, share)| **share != 0.0)
        .map(|(line, share)| share * dot(line))
        .sum()
}

#[inline(always)]
fn observe<S: Shape>(
    shape: impl Arithmetic,
    covariance: &mut [f64],
    updates: &mut [Update<S>],
    shares: &mut [f64],
) {
    let states = shape.states();
    for update in updates.iter_mut().filter(|update| update.measured) {
        shape.combine(shares, covariance, &update.sensor[..states], 0);
        let variance = shape.dot(&update.sensor, shares) + update.noise;
        update.set_variance(variance);
        shape.combine(&mut update.gain, shares, &[update.precision], 0);
        shape.subtract(covariance, &shares[..states], &update.gain, 0);
    }
}

/// Whether only rounding tells two symmetric matrices apart, given the size of each diagonal entry.
#[inline(always)]
pub(crate) fn is_close(
    shape: impl Arithmetic,
    first: &[f64],
    second: &[f64],
    sizes: &[f64],
) -> bool {
    (0..shape.states()).all(|column| {
        (column..shape.states()).all(|row| {
            let at = column * shape.stride() + row;
            (first[at] - second[at]).abs() <= SETTLED * sizes[row].sqrt() * sizes[column].sqrt()
        })
    })
}
