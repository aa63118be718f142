//! A number that is normal around a linear function of others: Markov switching.

use std::sync::Arc;

use rand::RngExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::gaussian::normal_law;
use super::values::NO_WEIGHT;
use super::variances::learn_variances;
use super::{
    Block, ByState, Covariance, Domain, Family, Kernel, Law, Rules, Sampler, Shape, Sums, lines,
};
use crate::hmm::fit::Spread;
use crate::random::Rng;
use crate::{Error, Result, linalg};

/// Its cells are the response, then the response's earlier values from the latest back, then the
/// inputs. A row that lacks any of them counts as not measured.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Regression {
    /// How many of the response's earlier values are predictors.
    #[serde(default)]
    pub lags: usize,
    /// Each state's constant term.
    pub intercepts: ByState,
    /// Each state's coefficient of each lag, then of each input.
    pub coefficients: ByState,
    /// Each state's variance around the line.
    pub variances: ByState,
    /// Whether learning keeps the variance the same in every state.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub tied: bool,
    /// The centre and scale of each predictor, in which sums are kept for their accuracy.
    #[serde(skip)]
    frames: Vec<(f64, f64)>,
}

impl Regression {
    /// A regression whose first `lags` coefficients are those of the response's earlier values.
    pub fn new(
        lags: usize,
        intercepts: ByState,
        coefficients: ByState,
        variances: ByState,
    ) -> Self {
        Self {
            lags,
            intercepts,
            coefficients,
            variances,
            tied: false,
            frames: Vec::new(),
        }
    }

    pub(super) fn frame(&self, predictor: usize) -> (f64, f64) {
        self.frames.get(predictor).copied().unwrap_or((0.0, 1.0))
    }

    fn line(&self, state: usize, predictors: impl Iterator<Item = f64>) -> f64 {
        self.intercepts[state][0]
            + self.coefficients[state]
                .iter()
                .zip(predictors)
                .map(|(a, b)| a * b)
                .sum::<f64>()
    }

    /// The weighted sum of products of two of: 1, the framed predictors, the residual.
    fn product(sums: Sums, state: usize, a: usize, b: usize) -> f64 {
        sums.get(a.max(b) * (a.max(b) + 1) / 2 + a.min(b), state)
    }

    /// Moves the line of `state` by least squares, and returns the squares that remain.
    fn refit(&mut self, sums: Sums, state: usize, rules: &Rules) -> f64 {
        let (residual, product) = (self.cells(), |a, b| Self::product(sums, state, a, b));
        let level_free = !(rules.held)("intercepts", state);
        // Each free direction is a term, plus so much of the constant as keeps a fixed intercept.
        let constant = |term: usize| {
            if level_free {
                0.0
            } else {
                self.frame(term - 1).0 / self.frame(term - 1).1
            }
        };
        let slopes = (1..residual)
            .filter(|_| !(rules.held)("coefficients", state))
            .map(|term| (term, constant(term)));
        let free: Vec<_> = level_free
            .then_some((0, 0.0))
            .into_iter()
            .chain(slopes)
            .collect();
        let with = |(term, constant): (usize, f64), other| {
            product(term, other) + constant * product(0, other)
        };
        let normal = free
            .iter()
            .flat_map(|a| free.iter().map(|b| with(*a, b.0) + b.1 * with(*a, 0)));
        let mut normal: Vec<_> = normal.collect();
        // Keeps a step finite where predictors repeat each other, without moving the optimum.
        normal
            .iter_mut()
            .step_by(free.len() + 1)
            .for_each(|entry| *entry += 1e-12 * (*entry + product(0, 0)));
        let pulls: Vec<_> = free
            .iter()
            .map(|direction| with(*direction, residual))
            .collect();
        let solvable = !free.is_empty() && product(0, 0) > NO_WEIGHT;
        let steps = solvable
            .then(|| linalg::solve(&normal, &pulls, free.len()))
            .flatten()
            .unwrap_or_default();
        for (&(term, _), step) in free.iter().zip(&steps) {
            if term == 0 {
                self.intercepts.0[state][0] += step;
                continue;
            }
            let (centre, scale) = self.frame(term - 1);
            self.coefficients.0[state][term - 1] += step / scale;
            self.intercepts.0[state][0] -= if level_free {
                step / scale * centre
            } else {
                0.0
            };
        }
        product(residual, residual)
            - steps
                .iter()
                .zip(pulls)
                .map(|(step, pull)| step * pull)
                .sum::<f64>()
    }

    /// The regression on the lags alone that this one is at the given `inputs`.
    pub(in crate::hmm) fn given(&self, inputs: &[f64]) -> Self {
        let predictors = || std::iter::repeat_n(0.0, self.lags).chain(inputs.iter().copied());
        let states = 0..self.intercepts.len();
        let intercepts = states.map(|state| vec![self.line(state, predictors())]);
        let slopes = self
            .coefficients
            .iter()
            .map(|all| all[..self.lags].to_vec());
        Self::new(
            self.lags,
            ByState(intercepts.collect()),
            ByState(slopes.collect()),
            self.variances.clone(),
        )
    }

    /// The distribution of the response in `state`, given its predictors.
    pub(in crate::hmm) fn law_after(&self, state: usize, predictors: &[f64]) -> Law {
        normal_law(
            self.line(state, predictors.iter().copied()),
            self.variances[state][0],
        )
    }

    /// The state's long-run level, or zero if it has none.
    #[cold]
    fn resting(&self, state: usize) -> f64 {
        match self.coefficients[state].iter().sum::<f64>() {
            persistence if persistence.abs() < 1.0 => {
                self.intercepts[state][0] / (1.0 - persistence)
            }
            _ => 0.0,
        }
    }

    /// Moves `cells` on by one row, whose response is drawn in `state`. Lags from before the
    /// sequence begins stand at its [resting](Self::resting) level.
    pub(in crate::hmm) fn draw(&self, state: usize, rng: &mut Rng, cells: &mut [f64]) {
        for lag in (1..cells.len()).rev() {
            cells[lag] = if cells[lag - 1].is_nan() {
                self.resting(state)
            } else {
                cells[lag - 1]
            };
        }
        let noise: f64 = rng.sample(rand_distr::StandardNormal);
        cells[0] =
            self.line(state, cells[1..].iter().copied()) + noise * self.variances[state][0].sqrt();
    }
}

impl Family for Regression {
    fn blank(shape: &Shape, spreads: &[Spread]) -> Self {
        let (lags, tied) = (shape.lags, shape.covariance == Covariance::Tied);
        let (intercepts, variances) = (
            ByState::single([spreads[0].centre]),
            ByState::single([spreads[0].variance]),
        );
        Self {
            tied,
            ..Self::new(
                lags,
                intercepts,
                ByState::single(vec![0.0; spreads.len() - 1]),
                variances,
            )
        }
    }

    fn describe(&self) -> String {
        "a regression".into()
    }

    fn cells(&self) -> usize {
        1 + self.coefficients.width()
    }

    fn blocks(&mut self) -> Vec<Block<'_>> {
        let (predictors, deviations) = (self.coefficients.width(), self.variances.map(f64::sqrt));
        let slopes = |deviation: &Vec<f64>| {
            (0..predictors)
                .map(|index| deviation.iter().sum::<f64>() / self.frame(index).1)
                .collect()
        };
        let slopes = deviations.iter().map(slopes).collect();
        vec![
            Block::real("intercepts", deviations, 1, &mut self.intercepts.0),
            Block::real("coefficients", slopes, predictors, &mut self.coefficients.0),
            Block {
                tied: self.tied,
                ..Block::new("variances", Domain::Positive, 1, &mut self.variances.0)
            },
        ]
    }

    fn validate(&self) -> Result<()> {
        match self.lags < self.cells() {
            true => Ok(()),
            false => Err(Error::Model(
                "a regression needs a coefficient for each of its lags".into(),
            )),
        }
    }

    fn adapt(&mut self, spreads: &[Spread]) {
        self.frames = spreads[1..]
            .iter()
            .map(|spread| (spread.centre, spread.variance.sqrt()))
            .collect();
    }

    fn kernel(&self, first: usize) -> Result<Arc<dyn Kernel>> {
        Ok(lines::kernel(self, first))
    }

    fn update(&mut self, sums: Sums, rules: &Rules) -> Vec<usize> {
        let squares = (0..self.intercepts.len())
            .map(|state| (sums.get(0, state), vec![self.refit(sums, state, rules)]))
            .collect();
        learn_variances(&mut self.variances, 0, squares, self.tied, rules)
    }

    fn gradient(&self, sums: Sums, state: usize) -> Vec<Vec<f64>> {
        let (residual, variance) = (self.cells(), self.variances[state][0]);
        let pull = |term| Self::product(sums, state, term, residual) / variance;
        let slope =
            |term: usize| pull(term) * self.frame(term - 1).1 + pull(0) * self.frame(term - 1).0;
        let spread = (pull(residual) - sums.get(0, state)) / (2.0 * variance);
        vec![
            vec![pull(0)],
            (1..residual).map(slope).collect(),
            vec![spread],
        ]
    }

    fn level(&self, state: usize) -> Vec<f64> {
        vec![self.line(state, self.frames.iter().map(|frame| frame.0))]
    }

    fn sampler(&self) -> Result<Sampler<'_>> {
        if self.lags + 1 < self.cells() {
            return Err(Error::Model(
                "a regression on other columns cannot make up their values".into(),
            ));
        }
        Ok(Box::new(|state, rng, cells| self.draw(state, rng, cells)))
    }
}
