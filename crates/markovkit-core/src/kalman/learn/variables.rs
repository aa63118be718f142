//! The entries that are learnt, as variables of about size 1 that are free of constraints.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::gradient::Slopes;
use crate::kalman::algebra::decompose::decompose;
use crate::kalman::{Matrices, Matrix};
use crate::{Error, Result};

/// A matrix that can be learnt.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Unknown {
    /// The rows of [`Matrices::transition`] that have process noise. The others are identities.
    Transition,
    /// [`Matrices::observation`].
    Observation,
    /// [`Matrices::control`].
    Control,
    /// [`Matrices::process_noise`].
    ProcessNoise,
    /// [`Matrices::observation_noise`].
    ObservationNoise,
}

impl Unknown {
    /// The matrix's name in options and model files.
    pub fn name(self) -> &'static str {
        [
            "transition",
            "observation",
            "control",
            "process_noise",
            "observation_noise",
        ][self as usize]
    }

    /// Whether it has a say in what a diffuse start leaves unknown.
    pub(super) fn shapes_start(self) -> bool {
        matches!(self, Self::Transition | Self::Observation)
    }

    fn is_noise(self) -> bool {
        matches!(self, Self::ProcessNoise | Self::ObservationNoise)
    }

    pub(super) fn of(self, matrices: &mut Matrices) -> Option<&mut Matrix> {
        match self {
            Self::Transition => Some(&mut matrices.transition),
            Self::Observation => Some(&mut matrices.observation),
            Self::Control => matrices.control.as_mut(),
            Self::ProcessNoise => Some(&mut matrices.process_noise),
            Self::ObservationNoise => Some(&mut matrices.observation_noise),
        }
    }
}

/// An entry, or one of a covariance's Cholesky factor.
#[derive(Clone, Copy)]
pub(super) struct Variable {
    pub matrix: Unknown,
    pub place: (usize, usize),
    start: f64,
    unit: f64,
}

impl Variable {
    /// The entry at a coordinate, and its slope there. The diagonal of a factor moves in
    /// proportion when it is large, and can still reach zero.
    fn at(&self, coordinate: f64) -> (f64, f64) {
        let (angle, size) = (coordinate + 0.5_f64.asinh(), 2.0 * self.start);
        match self.matrix.is_noise() && self.place.0 == self.place.1 {
            true => (size * angle.sinh(), size * angle.cosh()),
            false => (self.start + self.unit * coordinate, self.unit),
        }
    }
}

/// The models that can be reached from a start, which is at the origin.
pub(super) struct Space {
    start: Matrices,
    pub variables: Vec<Variable>,
}

impl Space {
    pub fn new(mut start: Matrices, unknowns: &[Unknown]) -> Result<Self> {
        let mut variables = Vec::new();
        let states = start.transition.rows;
        let is_noisy: Vec<bool> = (0..states)
            .map(|at| start.process_noise.values[at * states + at] > 0.0)
            .collect();
        for &unknown in unknowns {
            let Some(matrix) = unknown.of(&mut start).filter(|matrix| matrix.steps() == 1) else {
                let name = unknown.name();
                return Err(Error::Model(format!(
                    "{name} can be learnt only from a single matrix to start with"
                )));
            };
            let is_free =
                |variable: &Variable| unknown != Unknown::Transition || is_noisy[variable.place.0];
            variables.extend(variables_of(unknown, matrix).into_iter().filter(is_free));
        }
        Ok(Self { start, variables })
    }

    /// Each learnt matrix's variables, with their coordinates at `point`.
    fn groups<'s>(&'s self, point: &'s [f64]) -> impl Iterator<Item = (&'s [Variable], &'s [f64])> {
        let groups = self
            .variables
            .chunk_by(|first, second| first.matrix == second.matrix);
        groups.scan(point, |rest, group| {
            Some((group, rest.split_off(..group.len())?))
        })
    }

    /// The model at `point`, but with the factor of each learnt covariance in its place.
    fn roots(&self, point: &[f64]) -> Matrices {
        let mut roots = self.start.clone();
        for (variables, coordinates) in self.groups(point) {
            let Some(matrix) = variables[0].matrix.of(&mut roots) else {
                continue;
            };
            if variables[0].matrix.is_noise() {
                matrix.values.fill(0.0);
            }
            for (variable, &coordinate) in variables.iter().zip(coordinates) {
                let (row, column) = variable.place;
                matrix.values[row * matrix.columns + column] = variable.at(coordinate).0;
            }
        }
        roots
    }

    pub fn matrices(&self, point: &[f64]) -> Matrices {
        let mut matrices = self.roots(point);
        let learnt = self.groups(point).map(|(variables, _)| variables[0].matrix);
        for unknown in learnt.filter(|unknown| unknown.is_noise()) {
            let Some(root) = unknown.of(&mut matrices) else {
                continue;
            };
            let rows = || root.values.chunks_exact(root.columns);
            let dot = |first: &[f64], second: &[f64]| {
                first.iter().zip(second).map(|(a, b)| a * b).sum::<f64>()
            };
            root.values = rows()
                .flat_map(|first| rows().map(move |second| dot(first, second)))
                .collect();
        }
        matrices
    }

    /// Each variable's entry of the model at `point`.
    pub fn entries(&self, point: &[f64]) -> Vec<f64> {
        let mut matrices = self.matrices(point);
        let entry = |variable: &Variable| {
            let (matrix, (row, column)) = (variable.matrix.of(&mut matrices)?, variable.place);
            Some(matrix.values[row * matrix.columns + column])
        };
        self.variables.iter().filter_map(entry).collect()
    }

    /// The slope in each variable at `point`, given the `slopes` in the model's entries.
    pub fn slopes(&self, point: &[f64], slopes: &Slopes) -> Vec<f64> {
        let mut roots = self.roots(point);
        let slope = |(variable, &coordinate): (&Variable, &f64)| {
            let (root, (row, column)) = (variable.matrix.of(&mut roots)?, variable.place);
            let line = &slopes[variable.matrix as usize][row * root.columns..][..root.columns];
            let shares = root.values[column..].iter().step_by(root.columns);
            let slope = match variable.matrix.is_noise() {
                true => line
                    .iter()
                    .zip(shares)
                    .map(|(slope, share)| 2.0 * slope * share)
                    .sum(),
                false => line[column],
            };
            Some(slope * variable.at(coordinate).1)
        };
        self.variables.iter().zip(point).filter_map(slope).collect()
    }
}

/// The entries of a matrix, or of a covariance's Cholesky factor, that are not zero.
fn variables_of(unknown: Unknown, matrix: &Matrix) -> Vec<Variable> {
    let (size, mut values) = (matrix.columns, matrix.values.clone());
    if unknown.is_noise() {
        decompose(&mut values, size);
        // What rounding leaves of a singular noise is no direction to learn in.
        for at in (0..size * size).step_by(size + 1) {
            if values[at] < 1e-10 * matrix.values[at] {
                values[at] = 0.0;
            }
        }
    }
    let variable = |at: usize| {
        let (row, column) = (at / size, at % size);
        let (start, unit) = if unknown.is_noise() {
            let share = if row == column {
                1.0
            } else {
                f64::from(row > column) * values[at]
            };
            (
                share * values[column * size + column].sqrt(),
                matrix.values[row * size + row].sqrt(),
            )
        } else {
            let line = &values[row * size..][..size];
            (
                values[at],
                0.3 * line.iter().fold(0.0, |most, entry| entry.abs().max(most)),
            )
        };
        Variable {
            matrix: unknown,
            place: (row, column),
            start,
            unit,
        }
    };
    (0..values.len())
        .map(variable)
        .filter(|variable| variable.start != 0.0)
        .collect()
}
