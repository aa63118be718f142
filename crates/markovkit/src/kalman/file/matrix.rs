//! Matrices as people write them.

use markovkit_core::kalman::{MOST_STATES, Matrix};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// A number, a list, a matrix as a list of rows, or a list of matrices with one for each step.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "expected a number, a list of numbers, a matrix as a list of rows, or a list of matrices"
)]
pub(super) enum Nested {
    Number(f64),
    List(Vec<f64>),
    Rows(Vec<Vec<f64>>),
    Steps(Vec<Vec<Vec<f64>>>),
}

/// The matrix that a lone list stands for.
#[derive(Clone, Copy)]
pub(super) enum Lone {
    Row,
    Column,
    /// Its diagonal, which a lone number fills to this length.
    Diagonal(usize),
}

impl Nested {
    pub fn of(matrix: &Matrix) -> Self {
        let rows = |values: &[f64]| values.chunks(matrix.columns).map(<[f64]>::to_vec).collect();
        match matrix.steps() {
            1 => Self::Rows(rows(&matrix.values)),
            _ => Self::Steps(
                matrix
                    .values
                    .chunks(matrix.rows * matrix.columns)
                    .map(rows)
                    .collect(),
            ),
        }
    }

    pub fn list(&self, name: &str) -> Result<Vec<f64>> {
        match self {
            Self::Number(number) => Ok(vec![*number]),
            Self::List(list) => Ok(list.clone()),
            _ => Err(Error::model(format!(
                "{name} must be a number or a list of numbers"
            ))),
        }
    }

    pub fn matrix(&self, name: &str, lone: Lone) -> Result<Matrix> {
        let steps = match (self, lone) {
            (Self::Number(number), Lone::Diagonal(size)) => {
                return Self::List(vec![*number; size]).matrix(name, lone);
            }
            (Self::Number(number), _) => return Self::List(vec![*number]).matrix(name, lone),
            (Self::List(list), _) => return of_list(list, name, lone),
            (Self::Rows(rows), _) => std::slice::from_ref(rows),
            (Self::Steps(steps), _) => steps,
        };
        let rows = steps.first().map_or(0, Vec::len);
        let columns = steps.iter().flatten().next().map_or(0, Vec::len);
        let is_even = |step: &Vec<Vec<f64>>| {
            step.len() == rows && step.iter().all(|row| row.len() == columns)
        };
        match steps.iter().all(is_even) && columns > 0 {
            true => Ok(Matrix {
                values: steps.iter().flatten().flatten().copied().collect(),
                rows,
                columns,
            }),
            false => Err(Error::model(format!(
                "the rows of {name} must all have the same length, of 1 or more"
            ))),
        }
    }
}

fn of_list(list: &[f64], name: &str, lone: Lone) -> Result<Matrix> {
    let size = list.len();
    if !(1..=MOST_STATES).contains(&size) {
        return Err(Error::model(format!(
            "{name} has {size} numbers, but must have from 1 to {MOST_STATES}"
        )));
    }
    let entry = |at: usize| {
        if at / size == at % size {
            list[at % size]
        } else {
            0.0
        }
    };
    let (values, rows, columns) = match lone {
        Lone::Row => (list.to_vec(), 1, size),
        Lone::Column => (list.to_vec(), size, 1),
        Lone::Diagonal(_) => ((0..size * size).map(entry).collect(), size, size),
    };
    Ok(Matrix {
        values,
        rows,
        columns,
    })
}
