//! Motion in continuous time along one axis, discretised exactly for a step of any length.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::kalman::algebra::arithmetic::Arithmetic;

/// Which derivative of the position wanders as a random walk.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Motion {
    /// The position itself.
    Level,
    /// The velocity.
    Velocity,
    /// The acceleration.
    Acceleration,
}

impl Motion {
    /// Every motion, the simplest first.
    pub const ALL: [Self; 3] = [Self::Level, Self::Velocity, Self::Acceleration];

    /// States per axis: the position and its derivatives.
    pub fn states(self) -> usize {
        self as usize + 1
    }

    /// The motion's name in options and model files.
    pub fn name(self) -> &'static str {
        ["level", "velocity", "acceleration"][self as usize]
    }
}

/// The noise of one axis.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Axis {
    /// How far the motion's last derivative wanders in one unit of time.
    pub process_sd: f64,
    /// The error of one measurement.
    pub observation_sd: f64,
    /// Whether a row's own accuracy, where it has one, replaces `observation_sd`.
    pub uses_accuracy: bool,
}

/// For one to three states, the columns of L in the noise covariance L D Lᵀ of a step of length 1.
const NOISE_COLUMNS: [[[f64; 3]; 3]; 3] = [
    [[1.0, 0.0, 0.0], [0.0; 3], [0.0; 3]],
    [[1.0, 1.5, 0.0], [0.0, 1.0, 0.0], [0.0; 3]],
    [[1.0, 2.5, 10.0 / 3.0], [0.0, 1.0, 4.0], [0.0, 0.0, 1.0]],
];

/// Likewise D.
const NOISE_WEIGHTS: [[f64; 3]; 3] = [
    [1.0, 0.0, 0.0],
    [1.0 / 3.0, 0.25, 0.0],
    [0.05, 1.0 / 48.0, 1.0 / 9.0],
];

impl Axis {
    /// Writes the transition and the noise of a step of length `gap`.
    #[inline(always)]
    pub(crate) fn discretise(
        &self,
        shape: impl Arithmetic,
        gap: f64,
        transition: &mut [f64],
        (columns, weights): (&mut [f64], &mut [f64]),
    ) {
        let states = shape.states().min(3);
        let (taylor, powers) = ([1.0, gap, 0.5 * gap * gap], [1.0, gap, gap * gap]);
        let variance = self.process_sd * self.process_sd * gap;
        for column in 0..states {
            weights[column] = variance * NOISE_WEIGHTS[states - 1][column];
            for row in 0..states {
                let at = column * shape.stride() + row;
                transition[at] = if row <= column {
                    taylor[column - row]
                } else {
                    0.0
                };
                columns[at] = NOISE_COLUMNS[states - 1][column][row] * powers[states - 1 - row];
            }
        }
    }

    /// The variance of a measurement whose own `accuracy` is negative if it has none.
    #[inline(always)]
    pub(crate) fn observation_variance(&self, accuracy: f64) -> f64 {
        let is_own = self.uses_accuracy && accuracy >= 0.0;
        (if is_own {
            accuracy
        } else {
            self.observation_sd
        })
        .powi(2)
    }
}
