//! Numbers with heavy tails.

use std::f64::consts::PI;
use std::sync::Arc;

use fearless_simd::prelude::*;
use rand::RngExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::function::gamma::{digamma, ln_gamma};

use super::cells::Density;
use super::values::NO_WEIGHT;
use super::{Block, ByState, Domain, Family, Kernel, Law, Rules, Sampler, Shape, Sums};
use crate::Result;
use crate::hmm::fit::Spread;
use crate::hmm::vector::Vector;
use crate::simd::ln;

/// Learnt degrees of freedom lie between Cauchy's tails and ones that pass for normal.
const DEGREES: (f64, f64) = (1.0, 100.0);
const SLOTS: usize = 5;

/// Independent Student-t numbers, one in each cell.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StudentT {
    /// Each state's centre in each column.
    pub means: ByState,
    /// Each state's scale in each column, which is a little less than its standard deviation.
    pub scales: ByState,
    /// Each state's degrees of freedom in each column: the fewer, the heavier the tails.
    pub degrees: ByState,
}

impl StudentT {
    fn get(&self, state: usize, column: usize) -> [f64; 3] {
        [&self.means, &self.scales, &self.degrees].map(|values| values[state][column])
    }
}

/// Sums of the weight; of that times each row's trust, which is low in the tails, and times the
/// trusted deviation and its square; and of the weighted `ln(1 + deviation² / (degrees scale²))`.
fn moments(sums: Sums, state: usize, column: usize) -> [f64; SLOTS] {
    std::array::from_fn(|slot| sums.get(SLOTS * column + slot, state))
}

/// Where the decreasing function `ln(x / 2) - digamma(x / 2)` reaches `target`.
fn solve_degrees(target: f64) -> f64 {
    let mut degrees = 1.0 / target.max(1e-9);
    for _ in 0..12 {
        // The function is close to 1 / x, so this gains a digit or more at each turn.
        degrees *= ((degrees / 2.0).ln() - digamma(degrees / 2.0)) / target.max(1e-9);
    }
    degrees.clamp(DEGREES.0, DEGREES.1)
}

impl Family for StudentT {
    fn blank(_: &Shape, spreads: &[Spread]) -> Self {
        Self {
            means: ByState::single(spreads.iter().map(|spread| spread.centre)),
            scales: ByState::single(spreads.iter().map(|spread| spread.variance.sqrt())),
            degrees: ByState::single(spreads.iter().map(|_| 8.0)),
        }
    }

    fn describe(&self) -> String {
        "Student-t".into()
    }

    fn cells(&self) -> usize {
        self.means.width()
    }

    fn blocks(&mut self) -> Vec<Block<'_>> {
        let columns = self.cells();
        vec![
            Block::real("means", self.scales.0.clone(), columns, &mut self.means.0),
            Block::new("scales", Domain::Positive, columns, &mut self.scales.0),
            Block::new("degrees", Domain::Positive, columns, &mut self.degrees.0),
        ]
    }

    fn kernel(&self, first: usize) -> Result<Arc<dyn Kernel>> {
        Ok(Tails.kernel(
            first..first + self.cells(),
            self.means.len(),
            |state, column| {
                let [mean, scale, degrees] = self.get(state, column);
                let power = (degrees + 1.0) / 2.0;
                let peak = ln_gamma(power)
                    - ln_gamma(degrees / 2.0)
                    - 0.5 * (PI * degrees).ln()
                    - scale.ln();
                [
                    peak,
                    mean,
                    1.0 / (scale * degrees.sqrt()),
                    -power,
                    1.0 + 1.0 / degrees,
                ]
            },
        ))
    }

    fn update(&mut self, sums: Sums, rules: &Rules) -> Vec<usize> {
        let mut floored = Vec::new();
        for state in 0..self.means.len() {
            for (column, spread) in rules.spreads.iter().enumerate() {
                let [weight, trust, first, second, logs] = moments(sums, state, column);
                if weight <= NO_WEIGHT {
                    continue;
                }
                let shift = if (rules.held)("means", state) {
                    0.0
                } else {
                    first / trust
                };
                self.means.0[state][column] += shift;
                if !(rules.held)("scales", state) {
                    let variance = (second - shift * first) / weight;
                    floored.extend((variance < spread.floor).then_some(state));
                    self.scales.0[state][column] = variance.max(spread.floor).sqrt();
                }
                if !(rules.held)("degrees", state) {
                    let degrees = &mut self.degrees.0[state][column];
                    let log_trust =
                        digamma((*degrees + 1.0) / 2.0) - (*degrees / 2.0).ln() - logs / weight;
                    *degrees = solve_degrees(trust / weight - log_trust - 1.0);
                }
            }
        }
        floored
    }

    fn gradient(&self, sums: Sums, state: usize) -> Vec<Vec<f64>> {
        let mut slopes = vec![Vec::new(); 3];
        for column in 0..self.cells() {
            let [_, scale, degrees] = self.get(state, column);
            let [weight, trust, first, second, logs] = moments(sums, state, column);
            let gap = digamma((degrees + 1.0) / 2.0) - digamma(degrees / 2.0);
            slopes[0].push(first / (scale * scale));
            slopes[1].push((second / (scale * scale) - weight) / scale);
            slopes[2].push((weight * (gap + 1.0) - logs - trust) / 2.0);
        }
        slopes
    }

    fn level(&self, state: usize) -> Vec<f64> {
        self.means[state].clone()
    }

    fn law(&self, state: usize, cell: usize) -> Option<Law> {
        let [centre, width, degrees] = self.get(state, cell);
        let law = StudentsT::new(centre, width, degrees).ok()?;
        Some(Law {
            centre,
            width,
            whole: false,
            cdf: Box::new(move |value| law.cdf(value)),
        })
    }

    fn sampler(&self) -> Result<Sampler<'_>> {
        Ok(Box::new(|state, rng, cells| {
            for (column, cell) in cells.iter_mut().enumerate() {
                let [mean, scale, degrees] = self.get(state, column);
                *cell = mean
                    + scale * rand_distr::StudentT::new(degrees).map_or(0.0, |law| rng.sample(law));
            }
        }))
    }
}

/// Its constants are the log-density at the mean, the mean, the factor that standardises a
/// deviation, the density's power, and the trust in a row at the mean.
#[derive(Debug)]
struct Tails;

impl Density<5, SLOTS> for Tails {
    #[inline(always)]
    fn add_log<S: Simd, V: Vector<S>>(
        &self,
        value: V,
        [_, mean, factor, power, _]: [V; 5],
        sum: V,
    ) -> V {
        let distance = (value - mean) * factor;
        ln(distance.mul_add(distance, 1.0)).mul_add(power, sum)
    }

    #[inline(always)]
    fn terms<S: Simd, V: Vector<S>>(
        &self,
        value: V,
        weight: V,
        [_, mean, factor, _, trust]: [V; 5],
    ) -> [V; SLOTS] {
        let deviation = value - mean;
        let distance = deviation * factor;
        let remoteness = distance.mul_add(distance, 1.0);
        let trust = weight * trust / remoteness;
        [
            weight,
            trust,
            trust * deviation,
            trust * deviation * deviation,
            weight * ln(remoteness),
        ]
    }
}
