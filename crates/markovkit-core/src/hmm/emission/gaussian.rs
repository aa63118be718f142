//! Normally distributed numbers.

use std::f64::consts::{SQRT_2, TAU};
use std::sync::Arc;

use fearless_simd::prelude::*;
use rand::RngExt;
use rand_distr::StandardNormal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::cells::Density;
use super::values::NO_WEIGHT;
use super::variances::learn_variances;
use super::{
    Block, ByState, Domain, Family, Kernel, Law, Matrices, Rules, Sampler, Shape, Sums, correlated,
    covariances,
};
use crate::hmm::fit::Spread;
use crate::hmm::vector::Vector;
use crate::{Error, Result, linalg};

/// How the columns of a Gaussian vary together.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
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

impl Family for Gaussian {
    fn blank(shape: &Shape, spreads: &[Spread]) -> Self {
        let covariance = shape.covariance;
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

    fn describe(&self) -> String {
        "Gaussian".into()
    }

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
        Ok(Normal.kernel(
            first..first + self.cells(),
            self.means.len(),
            |state, column| {
                let variance = self.variance(state, column);
                [
                    -0.5 * (TAU * variance).ln(),
                    self.means[state][column],
                    -0.5 / variance,
                ]
            },
        ))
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
        Some(normal_law(
            self.means[state][cell],
            self.variance(state, cell),
        ))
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

pub(super) fn normal_law(centre: f64, variance: f64) -> Law {
    let width = variance.sqrt();
    let cdf =
        move |value: f64| 0.5 * statrs::function::erf::erfc((centre - value) / (width * SQRT_2));
    Law {
        centre,
        width,
        whole: false,
        cdf: Box::new(cdf),
    }
}

/// The weight, and the weighted deviations from the state's mean and their squares.
fn moments(sums: Sums, state: usize, column: usize) -> [f64; 3] {
    std::array::from_fn(|slot| sums.get(3 * column + slot, state))
}

/// Its constants are the log-density at the mean, the mean, and the factor of the squared deviation.
#[derive(Debug)]
struct Normal;

impl Density<3, 3> for Normal {
    #[inline(always)]
    fn add_log<S: Simd, V: Vector<S>>(&self, value: V, [_, mean, factor]: [V; 3], sum: V) -> V {
        let deviation = value - mean;
        (deviation * factor).mul_add(deviation, sum)
    }

    #[inline(always)]
    fn terms<S: Simd, V: Vector<S>>(&self, value: V, weight: V, [_, mean, _]: [V; 3]) -> [V; 3] {
        let deviation = value - mean;
        [weight, weight * deviation, weight * deviation * deviation]
    }
}
