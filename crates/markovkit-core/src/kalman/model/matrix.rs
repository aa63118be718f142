//! One matrix of a model: its checks, and its blocks in padded columns.

use super::system::Steps;
use crate::kalman::algebra::decompose::{decompose, is_covariance};
use crate::{Error, Result};

/// A row-major matrix, or one for each step.
#[derive(Debug, Clone, PartialEq)]
pub struct Matrix {
    /// Every entry, matrix after matrix.
    pub values: Vec<f64>,
    /// Rows in each matrix.
    pub rows: usize,
    /// Columns in each matrix.
    pub columns: usize,
}

impl Matrix {
    /// How many matrices there are: 1 if it does not vary.
    pub fn steps(&self) -> usize {
        self.values.len() / (self.rows * self.columns).max(1)
    }

    fn each(&self) -> impl Iterator<Item = &[f64]> {
        self.values.chunks_exact((self.rows * self.columns).max(1))
    }

    /// The row and column of every entry that is not zero, at any step.
    pub(crate) fn links(&self) -> impl Iterator<Item = (usize, usize)> {
        let entries = self.each().flat_map(|matrix| matrix.iter().enumerate());
        let nonzero = entries.filter(|(_, entry)| **entry != 0.0);
        nonzero.map(|(at, _)| (at / self.columns, at % self.columns))
    }

    pub(crate) fn check(&self, name: &str, rows: usize, columns: usize) -> Result<()> {
        if (self.rows, self.columns) != (rows, columns) || self.steps() == 0 {
            let (has_rows, has_columns) = (self.rows, self.columns);
            return Err(Error::Model(format!(
                "{name} is {has_rows} x {has_columns}, but must be {rows} x {columns} to match the \
                 other matrices"
            )));
        }
        check_finite(name, &self.values)
    }

    pub(crate) fn check_covariance(&self, name: &str, size: usize) -> Result<()> {
        self.check(name, size, size)?;
        for (step, matrix) in self.each().enumerate() {
            let sd = |at: usize| matrix[at * size + at].abs().sqrt();
            let is_symmetric = (0..size * size).all(|at| {
                let (row, column) = (at / size, at % size);
                (matrix[at] - matrix[column * size + row]).abs() <= 1e-7 * sd(row) * sd(column)
            });
            if !(is_symmetric && is_covariance(matrix, size)) {
                let place = if self.steps() > 1 {
                    format!(" at step {step}")
                } else {
                    String::new()
                };
                return Err(Error::Model(format!(
                    "{name}{place} is not a covariance: it must be symmetric, with no negative \
                     variance in any direction"
                )));
            }
        }
        Ok(())
    }

    /// At every step, a padded column for each of `outer`, holding `entry(inner, outer)`.
    fn block(
        &self,
        (inner, outer): (&[usize], &[usize]),
        stride: usize,
        place: impl Fn(usize, usize) -> usize,
    ) -> Steps {
        let size = outer.len() * stride;
        let mut values = vec![0.0; size * self.steps()];
        for (matrix, block) in self.each().zip(values.chunks_exact_mut(size.max(1))) {
            for (column, &outer) in block.chunks_exact_mut(stride).zip(outer) {
                for (entry, &inner) in column.iter_mut().zip(inner) {
                    *entry = matrix[place(inner, outer)];
                }
            }
        }
        Steps { values, size }
    }

    pub(crate) fn columns_of(&self, rows: &[usize], columns: &[usize], stride: usize) -> Steps {
        self.block((rows, columns), stride, |row, column| {
            row * self.columns + column
        })
    }

    pub(crate) fn rows_of(&self, rows: &[usize], columns: &[usize], stride: usize) -> Steps {
        self.block((columns, rows), stride, |column, row| {
            row * self.columns + column
        })
    }

    /// At every step, the factor of the covariance of `states`.
    pub(crate) fn factors(&self, states: &[usize], stride: usize) -> Steps {
        let count = states.len();
        let size = count * stride + count;
        let mut covariances = self.rows_of(states, states, count).values;
        let mut values = vec![0.0; size * self.steps()];
        let covariances = covariances.chunks_exact_mut(count * count);
        for (covariance, factor) in covariances.zip(values.chunks_exact_mut(size)) {
            decompose(covariance, count);
            for source in 0..count {
                factor[count * stride + source] = covariance[source * count + source];
                factor[source * stride + source] = 1.0;
                for row in source + 1..count {
                    factor[source * stride + row] = covariance[row * count + source];
                }
            }
        }
        Steps { values, size }
    }
}

pub(crate) fn check_finite(name: &str, values: &[f64]) -> Result<()> {
    match values.iter().find(|value| !value.is_finite()) {
        Some(bad) => Err(Error::Model(format!(
            "{name} holds {bad}, but must hold finite numbers"
        ))),
        None => Ok(()),
    }
}
