//! The two forms of a model: a motion, or matrices.

use markovkit_core::kalman::{Axis, Matrices, Motion, System};

use crate::Result;

/// The names of a position and its derivatives, after the column's own.
pub(super) const DERIVATIVES: [&str; 3] = ["", "_velocity", "_acceleration"];

/// How the state moves and is seen.
#[derive(Debug, Clone)]
pub(super) enum Law {
    Moving(Moving),
    Linear(Box<Linear>),
}

/// The same kind of motion along each measured column.
#[derive(Debug, Clone)]
pub(super) struct Moving {
    pub motion: Motion,
    pub axes: Vec<Axis>,
    /// Which columns are latitude and longitude. Their noise is in metres.
    pub globe: Option<[usize; 2]>,
    /// The column of each row's standard deviation.
    pub accuracy: Option<String>,
}

/// Any matrices.
#[derive(Debug, Clone)]
pub(super) struct Linear {
    pub matrices: Matrices,
    /// The states' names, or none.
    pub states: Vec<String>,
    /// The columns of control inputs.
    pub inputs: Vec<String>,
}

/// Whether a row's accuracy speaks of a column: that of a fix on the globe is horizontal.
pub(super) fn uses_accuracy(globe: Option<[usize; 2]>, column: usize) -> bool {
    globe.is_none_or(|globe| globe.contains(&column))
}

impl Law {
    pub fn system(&self) -> Result<System> {
        Ok(match self {
            Self::Moving(moving) => System::from_motion(moving.motion, &moving.axes),
            Self::Linear(linear) => linear.matrices.system()?,
        })
    }

    pub fn moving(&self) -> Option<&Moving> {
        match self {
            Self::Moving(moving) => Some(moving),
            Self::Linear(_) => None,
        }
    }

    pub fn globe(&self) -> Option<[usize; 2]> {
        self.moving()?.globe
    }

    pub fn inputs(&self) -> &[String] {
        match self {
            Self::Moving(_) => &[],
            Self::Linear(linear) => &linear.inputs,
        }
    }

    /// Each state's name, given those of the measured `columns`.
    pub fn state_names(&self, columns: &[String]) -> Vec<String> {
        match self {
            Self::Moving(moving) => {
                let derivatives = &DERIVATIVES[..moving.motion.states()];
                let of_column = |column: &String| {
                    derivatives
                        .iter()
                        .map(|end| format!("{column}{end}"))
                        .collect::<Vec<_>>()
                };
                columns.iter().flat_map(of_column).collect()
            }
            Self::Linear(linear) if linear.states.is_empty() => {
                (0..linear.matrices.transition.rows)
                    .map(|state| format!("state{state}"))
                    .collect()
            }
            Self::Linear(linear) => linear.states.clone(),
        }
    }

    /// The variance of a column's measurement at `row` of a sequence.
    pub fn observation_variance(&self, column: usize, row: usize) -> f64 {
        match self {
            Self::Moving(moving) => moving.axes[column].observation_sd.powi(2),
            Self::Linear(linear) => {
                let noise = &linear.matrices.observation_noise;
                noise.values
                    [(row.min(noise.steps() - 1) * noise.rows + column) * noise.rows + column]
            }
        }
    }
}
