//! One of a list of symbols.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use std::sync::{Arc, OnceLock};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::values::NO_WEIGHT;
use super::{Block, ByState, Domain, Family, Kernel, Rules, Sampler, Shape, Sums};
use crate::hmm::engine::floored;
use crate::hmm::fit::Spread;
use crate::hmm::lanes::{Quad, load, take_logs, unrolled};
use crate::simd::vectorised;
use crate::{Result, Rows, random};

/// One cell that holds a symbol's number. Any other value counts as not measured.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Categorical {
    /// Each state's probability of each symbol.
    pub probabilities: ByState,
}

impl Family for Categorical {
    fn blank(shape: &Shape, _: &[Spread]) -> Self {
        let symbols = shape.symbols;
        Self {
            probabilities: ByState::single(vec![1.0 / symbols as f64; symbols]),
        }
    }

    fn describe(&self) -> String {
        "categorical".into()
    }

    fn cells(&self) -> usize {
        1
    }

    fn blocks(&mut self) -> Vec<Block<'_>> {
        let symbols = self.probabilities.width();
        vec![Block::new(
            "probabilities",
            Domain::Probabilities,
            symbols,
            &mut self.probabilities.0,
        )]
    }

    fn kernel(&self, cell: usize) -> Result<Arc<dyn Kernel>> {
        let (states, symbols) = (self.probabilities.len(), self.probabilities.width());
        let quads = states.div_ceil(4);
        let mut probabilities = vec![[0.0; 4]; (symbols + 1) * quads];
        for (state, row) in self.probabilities.iter().enumerate() {
            for (symbol, probability) in row.iter().chain(&[1.0]).enumerate() {
                // Subnormal numbers are beyond the vector logarithm.
                let normal = if *probability > 0.0 {
                    probability.max(f64::MIN_POSITIVE)
                } else {
                    0.0
                };
                probabilities[symbol * quads + state / 4][state % 4] = normal;
            }
        }
        let likelihoods = probabilities.iter().map(|quad| quad.map(floored)).collect();
        Ok(Arc::new(Tables {
            cell,
            symbols,
            quads,
            probabilities,
            likelihoods,
            logs: OnceLock::new(),
        }))
    }

    fn update(&mut self, sums: Sums, rules: &Rules) -> Vec<usize> {
        for (state, row) in self.probabilities.0.iter_mut().enumerate() {
            if !(rules.held)("probabilities", state) {
                learn_shares(row, sums, state);
            }
        }
        Vec::new()
    }

    fn gradient(&self, sums: Sums, state: usize) -> Vec<Vec<f64>> {
        vec![shares_gradient(&self.probabilities[state], sums, state)]
    }

    fn level(&self, state: usize) -> Vec<f64> {
        let symbols = self.probabilities[state].iter().enumerate();
        vec![
            symbols
                .map(|(symbol, probability)| symbol as f64 * probability)
                .sum(),
        ]
    }

    fn sampler(&self) -> Result<Sampler<'_>> {
        let totals: Vec<_> = self
            .probabilities
            .iter()
            .map(|row| random::cumulative(row))
            .collect();
        Ok(Box::new(move |state, rng, cells| {
            cells[0] = random::pick(&totals[state], rng) as f64
        }))
    }
}

/// Sets `shares` in proportion to the state's first sums.
pub(super) fn learn_shares(shares: &mut [f64], sums: Sums, state: usize) {
    let total: f64 = (0..shares.len()).map(|slot| sums.get(slot, state)).sum();
    if total > NO_WEIGHT {
        (shares.iter_mut().enumerate())
            .for_each(|(slot, share)| *share = sums.get(slot, state) / total);
    }
}

pub(super) fn shares_gradient(shares: &[f64], sums: Sums, state: usize) -> Vec<f64> {
    (shares.iter().enumerate())
        .map(|(slot, share)| sums.get(slot, state) / share)
        .collect()
}

/// Each table has a row of vectors for every symbol, and one more for a missing cell.
#[derive(Debug)]
struct Tables {
    cell: usize,
    symbols: usize,
    quads: usize,
    probabilities: Vec<Quad>,
    likelihoods: Vec<Quad>,
    logs: OnceLock<Vec<Quad>>,
}

impl Tables {
    #[inline(always)]
    fn symbol(&self, row: &[f64]) -> usize {
        let code = row[self.cell];
        if code >= 0.0 {
            (code as i32 as usize).min(self.symbols)
        } else {
            self.symbols
        }
    }
}

impl Kernel for Tables {
    fn log_likelihoods(&self, rows: Rows, logs: &mut [Quad], add: bool) {
        let table = self.logs.get_or_init(|| {
            let mut logs = self.probabilities.clone();
            vectorised!(take_logs(&mut logs));
            logs
        });
        vectorised!(gather(self, table, rows, logs, add));
    }

    fn look_up(&self, rows: Rows, likelihoods: &mut [Quad]) -> bool {
        vectorised!(gather(self, &self.likelihoods, rows, likelihoods, false));
        true
    }

    fn slots(&self) -> usize {
        self.symbols + 1
    }

    fn accumulate(&self, rows: Rows, weights: &[Quad], sums: &mut [Quad]) {
        vectorised!(scatter(self, rows, weights, sums));
    }
}

#[simd]
fn gather<S: Simd>(
    simd: S,
    tables: &Tables,
    table: &[Quad],
    rows: Rows,
    output: &mut [Quad],
    add: bool,
) {
    unrolled(
        tables.quads,
        #[inline(always)]
        |quads| {
            for (row, output) in rows.iter().zip(output.chunks_exact_mut(quads)) {
                let entries = &table[tables.symbol(row) * quads..][..quads];
                for (output, entry) in output.iter_mut().zip(entries) {
                    *output = if add {
                        *(load(simd, output) + load(simd, entry))
                    } else {
                        *entry
                    };
                }
            }
        },
    );
}

#[simd]
fn scatter<S: Simd>(simd: S, tables: &Tables, rows: Rows, weights: &[Quad], sums: &mut [Quad]) {
    unrolled(
        tables.quads,
        #[inline(always)]
        |quads| {
            for (row, weights) in rows.iter().zip(weights.chunks_exact(quads)) {
                for (sum, weight) in sums[tables.symbol(row) * quads..][..quads]
                    .iter_mut()
                    .zip(weights)
                {
                    *sum = *(load(simd, sum) + load(simd, weight));
                }
            }
        },
    );
}
