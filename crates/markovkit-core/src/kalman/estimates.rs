//! Each row's estimate of the state, and how it is written from a part's mean and covariance.

use std::ops::Range;

use super::algebra::arithmetic::Arithmetic;
use super::algebra::shape::Shape;
use super::algebra::vectors::unrolled;
use super::covariance::factor::Factor;
use super::model::system::{Part, System};
use crate::{Result, parallel};

/// The state at each row. A state of which nothing is known has an infinite deviation.
#[derive(Debug, Clone, PartialEq)]
pub struct Estimates {
    /// Rows x [`System::width`].
    pub means: Vec<f64>,
    /// Their standard deviations, in rows of the same width.
    pub sds: Vec<f64>,
    /// Where many rows share their deviations, each row's place in `sds`.
    pub sd_rows: Option<Vec<u32>>,
    /// Rows x states x states, or empty if they were not asked for.
    pub covariances: Vec<f64>,
}

impl Estimates {
    /// Zeros for `rows` rows of `system`.
    pub fn new(system: &System, rows: usize, covariances: bool) -> Self {
        let area = if covariances { system.states.pow(2) } else { 0 };
        Self {
            means: vec![0.0; rows * system.width()],
            sds: vec![0.0; rows * system.width()],
            sd_rows: None,
            covariances: vec![0.0; rows * area],
        }
    }

    /// Gives every row its own deviations.
    pub fn unshare(&mut self) {
        if let Some(rows) = self.sd_rows.take() {
            let width = self.means.len() / rows.len();
            let shared = std::mem::replace(&mut self.sds, Vec::with_capacity(self.means.len()));
            rows.iter().for_each(|&row| {
                self.sds
                    .extend_from_slice(&shared[row as usize * width..][..width])
            });
        }
    }

    /// The estimates at these `rows` of the `count` that there are.
    pub fn take(mut self, rows: &[usize], count: usize) -> Result<Self> {
        self.unshare();
        for cells in [&mut self.means, &mut self.sds, &mut self.covariances] {
            let (all, width) = (&cells[..], cells.len() / count);
            if width > 0 {
                *cells = parallel::rows(rows.len(), width, &|at, row| {
                    row.copy_from_slice(&all[rows[at] * width..][..width])
                })?;
            }
        }
        Ok(self)
    }

    pub(crate) fn sheet(&mut self, system: &System) -> Sheet<'_> {
        Sheet {
            width: system.width(),
            states: if self.covariances.is_empty() {
                0
            } else {
                system.states
            },
            means: &mut self.means,
            sds: &mut self.sds,
            covariances: &mut self.covariances,
        }
    }
}

/// A run of rows of [`Estimates`], to be filled in.
pub(crate) struct Sheet<'a> {
    width: usize,
    /// The side of a covariance matrix: zero if none are wanted.
    states: usize,
    means: &'a mut [f64],
    sds: &'a mut [f64],
    covariances: &'a mut [f64],
}

impl<'a> Sheet<'a> {
    /// Splits off the first `rows` rows.
    pub fn take(&mut self, rows: usize) -> Self {
        let front = |cells: &mut &'a mut [f64], width: usize| {
            cells
                .split_off_mut(..rows * width)
                .expect("the sheet has a row for each measured")
        };
        Self {
            means: front(&mut self.means, self.width),
            sds: front(&mut self.sds, self.width),
            covariances: front(&mut self.covariances, self.states.pow(2)),
            ..*self
        }
    }

    pub fn wants_covariances(&self) -> bool {
        self.states > 0
    }

    #[inline(always)]
    pub fn write_mean(
        &mut self,
        row: usize,
        (shape, part): (impl Arithmetic, &Part),
        clock: f64,
        mean: &[f64],
    ) {
        let means = &mut self.means[row * self.width..][..self.width];
        for (&column, &value) in part.states[..shape.states()].iter().zip(mean) {
            means[column] = value;
        }
        for (sensor, column) in part.signal_sensors(shape, clock) {
            means[column] = shape.dot(sensor, mean);
        }
    }

    #[inline(always)]
    pub fn write_spread<S: Shape>(
        &mut self,
        row: usize,
        (shape, part): (impl Arithmetic, &Part),
        spread: &Spread<S>,
    ) {
        let states = &part.states[..shape.states()];
        let sds = &mut self.sds[row * self.width..][..self.width];
        for (&column, &sd) in states.iter().zip(&*spread.sds) {
            sds[column] = sd;
        }
        for (&(_, column), &sd) in part.signals.iter().zip(&*spread.signal_sds) {
            sds[column] = sd;
        }
        if let Some(covariance) = &spread.covariance {
            for (local, &state) in states.iter().enumerate() {
                let line = &mut self.covariances[(row * self.states + state) * self.states..];
                for (&column, &entry) in states.iter().zip(shape.column(covariance, local)) {
                    line[column] = entry;
                }
            }
        }
    }

    /// Copies the deviations and covariances of `rows` to the rows that follow them.
    pub fn repeat_spreads(&mut self, rows: Range<usize>) {
        for (cells, width) in [
            (&mut *self.sds, self.width),
            (&mut *self.covariances, self.states.pow(2)),
        ] {
            cells.copy_within(rows.start * width..rows.end * width, rows.end * width);
        }
    }
}

/// A part's uncertainty at one row, in the terms of the output.
#[derive(Clone)]
pub(crate) struct Spread<S: Shape> {
    sds: S::Vector,
    signal_sds: S::Channels<f64>,
    covariance: Option<S::Matrix>,
    loads: S::Vector,
}

impl<S: Shape> Spread<S> {
    pub fn new(shape: S, covariance: bool) -> Self {
        Self {
            sds: shape.vector(),
            signal_sds: shape.channels(0.0),
            covariance: covariance.then(|| shape.matrix()),
            loads: shape.vector(),
        }
    }

    /// Takes the spread of a state with this covariance.
    #[inline(never)]
    pub fn set(&mut self, (shape, part): (S, &Part), clock: f64, factor: &Factor<S>) {
        let (sds, signal_sds, loads) = (&mut *self.sds, &mut *self.signal_sds, &mut *self.loads);
        unrolled!(S, shape => {
            for (state, sd) in sds[..shape.states()].iter_mut().enumerate() {
                *sd = factor.variance(shape, state).sqrt();
            }
            for (sd, (sensor, _)) in signal_sds.iter_mut().zip(part.signal_sensors(shape, clock)) {
                *sd = factor.variance_along(shape, sensor, loads).sqrt();
            }
        });
        let Some(covariance) = &mut self.covariance else {
            return;
        };
        factor.expand(shape, covariance, loads);
        // Of an unknown state, only the infinite variance means anything.
        for state in (0..shape.states()).filter(|&state| sds[state] == f64::INFINITY) {
            for other in 0..shape.states() {
                covariance[other * shape.stride() + state] = 0.0;
                covariance[state * shape.stride() + other] = 0.0;
            }
            covariance[state * shape.stride() + state] = f64::INFINITY;
        }
    }
}
