//! Counts.

use std::sync::{Arc, LazyLock};

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use rand::RngExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use statrs::function::gamma::{checked_gamma_ur, ln_gamma};

use super::cells::Cells;
use super::values::NO_WEIGHT;
use super::{Block, ByState, Domain, Family, Kernel, Law, Rules, Sampler, Sums};
use crate::hmm::fit::Spread;
use crate::hmm::lanes::{Quad, load};
use crate::simd::vectorised;
use crate::{Result, Rows};

/// Independent counts, one in each cell.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Poisson {
    /// Each state's mean count in each column.
    pub rates: ByState,
}

impl Poisson {
    pub(super) fn blank(spreads: &[Spread]) -> Self {
        Self {
            rates: ByState::single(spreads.iter().map(|spread| spread.centre.max(0.5))),
        }
    }
}

impl Family for Poisson {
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
        Ok(Arc::new(Counts(Cells::new(
            first,
            self.cells(),
            self.rates.len(),
            |state, column| {
                let rate = self.rates[state][column];
                [-rate, rate.ln()]
            },
        ))))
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
        let cdf = move |count: f64| match count < 0.0 {
            true => 0.0,
            false => checked_gamma_ur(count.floor() + 1.0, rate).unwrap_or(1.0),
        };
        Some(Law {
            centre: rate,
            width: rate.sqrt() + 1.0,
            whole: true,
            cdf: Box::new(cdf),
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

/// Minus the rate, and its logarithm.
#[derive(Debug)]
struct Counts(Cells<2>);

impl Kernel for Counts {
    fn log_likelihoods(&self, rows: Rows, logs: &mut [Quad], add: bool) {
        static SMALL: LazyLock<Vec<f64>> = LazyLock::new(|| {
            (0..1024)
                .map(statrs::function::factorial::ln_factorial)
                .collect()
        });
        vectorised!(log_likelihoods(&self.0, &SMALL, rows, logs, add));
    }

    fn slots(&self) -> usize {
        2 * self.0.columns
    }

    fn accumulate(&self, rows: Rows, weights: &[Quad], sums: &mut [Quad]) {
        vectorised!(accumulate(&self.0, rows, weights, sums));
    }
}

#[simd]
fn log_likelihoods<S: Simd>(
    simd: S,
    cells: &Cells<2>,
    log_factorials: &[f64],
    rows: Rows,
    logs: &mut [Quad],
    add: bool,
) {
    cells.log_likelihoods(
        simd,
        rows,
        logs,
        add,
        #[inline(always)]
        |count, [_, log_rate], sum| {
            let log_factorial = log_factorials.get(count as u32 as usize).copied();
            let rest = sum - log_factorial.unwrap_or_else(|| ln_gamma(count + 1.0));
            // No events have no cost, also at a rate of zero.
            let events = crate::hmm::lanes::splat(simd, count);
            events
                .simd_eq(0.0)
                .select(rest, load(simd, log_rate).mul_add(events, rest))
        },
    );
}

#[simd]
fn accumulate<S: Simd>(simd: S, cells: &Cells<2>, rows: Rows, weights: &[Quad], sums: &mut [Quad]) {
    cells.accumulate(
        simd,
        rows,
        weights,
        sums,
        #[inline(always)]
        |count, weight, _, [total, events]| {
            (*total, *events) = (*total + weight, weight.mul_add(count, *events));
        },
    );
}
