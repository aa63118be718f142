//! Counts.

use std::sync::{Arc, LazyLock};

use fearless_simd::prelude::*;
use rand::RngExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use statrs::function::erf::erfc;
use statrs::function::factorial::ln_factorial;
use statrs::function::gamma::{checked_gamma_ur, ln_gamma};

use super::cells::Density;
use super::values::NO_WEIGHT;
use super::{Block, ByState, Domain, Family, Kernel, Law, Rules, Sampler, Shape, Sums};
use crate::Result;
use crate::hmm::fit::Spread;
use crate::hmm::vector::Vector;

/// Independent counts, one in each cell.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Poisson {
    /// Each state's mean count in each column.
    pub rates: ByState,
}

impl Family for Poisson {
    fn blank(_: &Shape, spreads: &[Spread]) -> Self {
        Self {
            rates: ByState::single(spreads.iter().map(|spread| spread.centre.max(0.5))),
        }
    }

    fn takes_counts() -> bool {
        true
    }

    fn describe(&self) -> String {
        "Poisson".into()
    }

    fn cells(&self) -> usize {
        self.rates.width()
    }

    fn blocks(&mut self) -> Vec<Block<'_>> {
        vec![Block::new(
            "rates",
            Domain::NonNegative,
            self.cells(),
            &mut self.rates.0,
        )]
    }

    fn kernel(&self, first: usize) -> Result<Arc<dyn Kernel>> {
        static SMALL: LazyLock<Vec<f64>> = LazyLock::new(|| (0..1024).map(ln_factorial).collect());
        let counts = Counts {
            log_factorials: &SMALL,
        };
        Ok(counts.kernel(
            first..first + self.cells(),
            self.rates.len(),
            |state, column| {
                let rate = self.rates[state][column];
                [-rate, rate.ln()]
            },
        ))
    }

    fn update(&mut self, sums: Sums, rules: &Rules) -> Vec<usize> {
        for (state, rates) in self.rates.0.iter_mut().enumerate() {
            for (column, rate) in rates.iter_mut().enumerate() {
                let weight = sums.get(2 * column, state);
                if weight > NO_WEIGHT && !(rules.held)("rates", state) {
                    *rate = sums.get(2 * column + 1, state) / weight;
                }
            }
        }
        Vec::new()
    }

    fn gradient(&self, sums: Sums, state: usize) -> Vec<Vec<f64>> {
        let slope =
            |(column, rate)| sums.get(2 * column + 1, state) / rate - sums.get(2 * column, state);
        vec![self.rates[state].iter().enumerate().map(slope).collect()]
    }

    fn level(&self, state: usize) -> Vec<f64> {
        self.rates[state].clone()
    }

    fn law(&self, state: usize, cell: usize) -> Option<Law> {
        let rate = self.rates[state][cell];
        Some(Law {
            centre: rate,
            width: rate.sqrt() + 1.0,
            whole: true,
            cdf: Box::new(move |count| at_most(count, rate)),
        })
    }

    fn sampler(&self) -> Result<Sampler<'_>> {
        let laws = |rates: &Vec<f64>| {
            rates
                .iter()
                .map(|rate| rand_distr::Poisson::new(*rate).map_err(|_| *rate))
                .collect()
        };
        let laws: Vec<Vec<_>> = self.rates.iter().map(laws).collect();
        Ok(Box::new(move |state, rng, cells| {
            for (cell, law) in cells.iter_mut().zip(&laws[state]) {
                // A rate of zero, or one too large to draw from, is its own count.
                *cell = law
                    .as_ref()
                    .map_or_else(|rate| *rate, |law| rng.sample(law));
            }
        }))
    }
}

/// The chance of no more than `count` events.
fn at_most(count: f64, rate: f64) -> f64 {
    let shape = count.floor() + 1.0;
    if count < 0.0 {
        0.0
    } else if rate < 1e6 {
        checked_gamma_ur(shape, rate).unwrap_or(1.0)
    } else {
        // The series takes about √rate terms. Wilson and Hilferty's form is off by under 1 / rate.
        let excess = (rate / shape).cbrt() - 1.0 + 1.0 / (9.0 * shape);
        0.5 * erfc(3.0 * excess * (shape / 2.0).sqrt())
    }
}

/// Its constants are minus the rate, and the rate's logarithm.
#[derive(Debug)]
struct Counts {
    /// Those of small counts.
    log_factorials: &'static [f64],
}

impl Density<2, 2> for Counts {
    #[inline(always)]
    fn add_log<S: Simd, V: Vector<S>>(&self, count: V, [_, log_rate]: [V; 2], sum: V) -> V {
        let log_factorial = self.log_factorials.get(count[0] as u32 as usize).copied();
        let rest = sum - log_factorial.unwrap_or_else(|| ln_gamma(count[0] + 1.0));
        // No events have no cost, also at a rate of zero.
        count
            .simd_eq(0.0)
            .select(rest, log_rate.mul_add(count, rest))
    }

    #[inline(always)]
    fn terms<S: Simd, V: Vector<S>>(&self, count: V, weight: V, _: [V; 2]) -> [V; 2] {
        [weight, weight * count]
    }
}
