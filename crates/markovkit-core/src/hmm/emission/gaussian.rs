//! Normally distributed numbers.

use std::f64::consts::{SQRT_2, TAU};
use std::sync::Arc;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use rand::RngExt;
use rand_distr::StandardNormal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::cells::Cells;
use super::values::NO_WEIGHT;
use super::{
    Block, ByState, Domain, Family, Kernel, Law, Matrices, Rules, Sampler, Sums, correlated,
    covariances,
};
use crate::hmm::fit::Spread;
use crate::hmm::lanes::{Quad, load, splat};
use crate::simd::vectorised;
use crate::{Error, Result, Rows, linalg};

/// How the columns of a Gaussian vary together.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Covariance {
    /// Independently, given the state.
    Diagonal,
    /// By a matrix for each state.
    Full,
    /// By one matrix that all states share.
    Tied,
}

/// Normal numbers, one in each cell. It has either `variances` or `covariances`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Gaussian {
    /// Each state's mean in each column.
    pub means: ByState,
    /// Each state's variance in each column, where the columns are independent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub variances: Option<ByState>,
    /// Each state's covariance matrix.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub covariances: Option<Matrices>,
    /// Whether learning keeps the variances or covariances the same in every state.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub tied: bool,
}

impl Gaussian {
    pub(super) fn blank(spreads: &[Spread], covariance: Covariance) -> Self {
        let columns = spreads.len();
        let independent = columns == 1 || covariance == Covariance::Diagonal;
        let entry = |cell: usize| {
            spreads[cell / columns].variance * f64::from(cell.is_multiple_of(columns + 1))
        };
        Self {
            means: ByState::single(spreads.iter().map(|spread| spread.centre)),
            variances: independent
                .then(|| ByState::single(spreads.iter().map(|spread| spread.variance))),
            covariances: (!independent)
                .then(|| Matrices(vec![(0..columns * columns).map(entry).collect()])),
            tied: covariance == Covariance::Tied,
        }
    }

    /// Each state's standard deviation in each column.
    fn deviations(&self) -> Vec<Vec<f64>> {
        let diagonal = |matrix: &Vec<f64>| {
            matrix
                .iter()
                .step_by(self.cells() + 1)
                .map(|entry| entry.sqrt())
                .collect()
        };
        match (&self.variances, &self.covariances) {
            (Some(variances), _) => variances.map(f64::sqrt),
            (None, matrices) => matrices
                .iter()
                .flat_map(|matrices| &matrices.0)
                .map(diagonal)
                .collect(),
        }
    }

    fn variance(&self, state: usize, column: usize) -> f64 {
        match (&self.variances, &self.covariances) {
            (Some(variances), _) => variances[state][column],
            (None, matrices) => matrices.as_ref().map_or(0.0, |matrices| {
                matrices.0[state][column * (self.cells() + 1)]
            }),
        }
    }

    pub(super) fn slots(&self) -> usize {
        if self.variances.is_some() {
            3 * self.cells()
        } else {
            correlated::slots(self.cells())
        }
    }
}

/// Each state's mean squares, from its weight and summed squares, pooled if `tied`.
/// `None` where it keeps the spread it has.
pub(super) fn learn_spreads(
    squares: Vec<(f64, Vec<f64>)>,
    tied: bool,
    held: impl Fn(usize) -> bool,
) -> Vec<Option<Vec<f64>>> {
    let mean = |(weight, squares): &(f64, Vec<f64>)| {
        (*weight > NO_WEIGHT).then(|| squares.iter().map(|square| square / weight).collect())
    };
    let states = squares.len();
    if !tied {
        return (0..states)
            .map(|state| mean(&squares[state]).filter(|_| !held(state)))
            .collect();
    }
    let pooled = squares
        .into_iter()
        .reduce(|(total, mut sums), (weight, squares)| {
            sums.iter_mut()
                .zip(squares)
                .for_each(|(sum, square)| *sum += square);
            (total + weight, sums)
        });
    vec![
        pooled
            .as_ref()
            .and_then(mean)
            .filter(|_| !(0..states).any(held));
        states
    ]
}

/// Learns one column of `variances` from each state's weight and summed squares, and returns the
/// states that are at the floor.
pub(super) fn learn_variances(
    variances: &mut ByState,
    column: usize,
    squares: Vec<(f64, Vec<f64>)>,
    tied: bool,
    rules: &Rules,
) -> Vec<usize> {
    let (floor, mut floored) = (rules.spreads[column].floor, Vec::new());
    let learnt = learn_spreads(squares, tied, |state| (rules.held)("variances", state));
    for (state, learnt) in learnt.iter().enumerate() {
        if let Some(learnt) = learnt {
            floored.extend((learnt[0] < floor).then_some(state));
            variances.0[state][column] = learnt[0].max(floor);
        }
    }
    floored
}

impl Family for Gaussian {
    fn cells(&self) -> usize {
        self.means.width()
    }

    fn blocks(&mut self) -> Vec<Block<'_>> {
        let (columns, tied) = (self.cells(), self.tied);
        let means = Block::real("means", self.deviations(), columns, &mut self.means.0);
        let variances = (self.variances.as_mut())
            .map(|values| Block::new("variances", Domain::Positive, columns, &mut values.0));
        let covariances = (self.covariances.as_mut()).map(|values| {
            Block::new(
                "covariances",
                Domain::Covariance,
                columns * columns,
                &mut values.0,
            )
        });
        let spreads = variances
            .into_iter()
            .chain(covariances)
            .map(|block| Block { tied, ..block });
        std::iter::once(means).chain(spreads).collect()
    }

    fn validate(&self) -> Result<()> {
        match self.variances.is_some() == self.covariances.is_some() {
            true => Err(Error::Model(
                "a Gaussian needs either variances or covariances".into(),
            )),
            false => Ok(()),
        }
    }

    fn kernel(&self, first: usize) -> Result<Arc<dyn Kernel>> {
        if let Some(covariances) = &self.covariances {
            return correlated::kernel(first, &self.means, covariances);
        }
        Ok(Arc::new(Independent(Cells::new(
            first,
            self.cells(),
            self.means.len(),
            |state, column| {
                let variance = self.variance(state, column);
                [
                    -0.5 * (TAU * variance).ln(),
                    self.means[state][column],
                    -0.5 / variance,
                ]
            },
        ))))
    }

    fn update(&mut self, sums: Sums, rules: &Rules) -> Vec<usize> {
        let Some(variances) = &mut self.variances else {
            let covariances = self.covariances.as_mut();
            return covariances.map_or(Vec::new(), |matrices| {
                covariances::update(&mut self.means, matrices, self.tied, sums, rules)
            });
        };
        let mut floored = Vec::new();
        for column in 0..rules.spreads.len() {
            let shift_mean = |(state, means): (usize, &mut Vec<f64>)| {
                let [weight, first, second] = moments(sums, state, column);
                let free = weight > NO_WEIGHT && !(rules.held)("means", state);
                let shift = if free { first / weight } else { 0.0 };
                means[column] += shift;
                (weight, vec![second - shift * first])
            };
            let squares = self
                .means
                .0
                .iter_mut()
                .enumerate()
                .map(shift_mean)
                .collect();
            floored.extend(learn_variances(
                variances, column, squares, self.tied, rules,
            ));
        }
        floored
    }

    fn gradient(&self, sums: Sums, state: usize) -> Vec<Vec<f64>> {
        if let Some(covariances) = &self.covariances {
            return covariances::gradient(&covariances.0[state], sums, state);
        }
        let slopes = |column| {
            let ([weight, first, second], variance) =
                (moments(sums, state, column), self.variance(state, column));
            (
                first / variance,
                (second / variance - weight) / (2.0 * variance),
            )
        };
        <[_; 2]>::from((0..self.cells()).map(slopes).collect::<(Vec<_>, Vec<_>)>()).into()
    }

    fn level(&self, state: usize) -> Vec<f64> {
        self.means[state].clone()
    }

    fn law(&self, state: usize, cell: usize) -> Option<Law> {
        let (centre, width) = (self.means[state][cell], self.variance(state, cell).sqrt());
        let cdf = move |value: f64| {
            0.5 * statrs::function::erf::erfc((centre - value) / (width * SQRT_2))
        };
        Some(Law {
            centre,
            width,
            whole: false,
            cdf: Box::new(cdf),
        })
    }

    fn sampler(&self) -> Result<Sampler<'_>> {
        let (columns, deviations) = (self.cells(), self.deviations());
        let matrices = self.covariances.iter().flat_map(|matrices| &matrices.0);
        let factors: Vec<_> = matrices
            .filter_map(|matrix| linalg::cholesky(matrix, columns))
            .collect();
        Ok(Box::new(move |state, rng, cells| {
            cells.fill_with(|| rng.sample(StandardNormal));
            // From the last cell back, because each needs the plain draws of those before it.
            for column in (0..columns).rev() {
                let noise = factors.get(state).map_or(
                    deviations[state][column] * cells[column],
                    |factor| {
                        (factor[column * columns..].iter().zip(&cells[..=column]))
                            .map(|(weight, draw)| weight * draw)
                            .sum()
                    },
                );
                cells[column] = self.means[state][column] + noise;
            }
        }))
    }
}

/// The weight, and the weighted deviations from the state's mean and their squares.
fn moments(sums: Sums, state: usize, column: usize) -> [f64; 3] {
    std::array::from_fn(|slot| sums.get(3 * column + slot, state))
}

/// The log-density at the mean, the mean, and the factor of the squared deviation.
#[derive(Debug)]
struct Independent(Cells<3>);

impl Kernel for Independent {
    fn log_likelihoods(&self, rows: Rows, logs: &mut [Quad], add: bool) {
        vectorised!(log_likelihoods(&self.0, rows, logs, add));
    }

    fn slots(&self) -> usize {
        3 * self.0.columns
    }

    fn accumulate(&self, rows: Rows, weights: &[Quad], sums: &mut [Quad]) {
        vectorised!(accumulate(&self.0, rows, weights, sums));
    }
}

#[simd]
fn log_likelihoods<S: Simd>(simd: S, cells: &Cells<3>, rows: Rows, logs: &mut [Quad], add: bool) {
    cells.log_likelihoods(
        simd,
        rows,
        logs,
        add,
        #[inline(always)]
        |value, [_, mean, factor], sum| {
            let deviation = splat(simd, value) - load(simd, mean);
            (deviation * load(simd, factor)).mul_add(deviation, sum)
        },
    );
}

#[simd]
fn accumulate<S: Simd>(simd: S, cells: &Cells<3>, rows: Rows, weights: &[Quad], sums: &mut [Quad]) {
    cells.accumulate(
        simd,
        rows,
        weights,
        sums,
        #[inline(always)]
        |value, weight, [_, mean, _], [total, first, second]| {
            let deviation = splat(simd, value) - load(simd, mean);
            let weighted = weight * deviation;
            (*total, *first, *second) = (
                *total + weight,
                *first + weighted,
                weighted.mul_add(deviation, *second),
            );
        },
    );
}
