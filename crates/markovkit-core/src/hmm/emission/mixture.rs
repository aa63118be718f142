//! Numbers from one of several normal distributions.

use std::cell::Cell;
use std::sync::Arc;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::categorical::{learn_shares, shares_gradient};
use super::{Block, ByState, Domain, Family, Gaussian, Kernel, Law, Rules, Sampler, Shape, Sums};
use crate::hmm::fit::Spread;
use crate::hmm::lanes::{Quad, load, pack, splat};
use crate::simd::vectorised;
use crate::simd::{exp, ln};
use crate::{Error, Result, Rows, random};

/// In each state, a weighted choice among Gaussians over the same cells.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GaussianMixture {
    /// Each state's probability of each component.
    pub weights: ByState,
    /// The components, each with parameters for every state.
    pub components: Vec<Gaussian>,
}

impl GaussianMixture {
    /// Each component's own sums, which follow those of the weights.
    fn split<'a>(&self, sums: Sums<'a>) -> Vec<Sums<'a>> {
        let mut next = self.components.len();
        let own = |component: &Gaussian| {
            next += component.slots();
            sums.skip(next - component.slots())
        };
        self.components.iter().map(own).collect()
    }
}

impl Family for GaussianMixture {
    fn blank(shape: &Shape, spreads: &[Spread]) -> Self {
        let components = shape.components;
        Self {
            weights: ByState::single(vec![1.0 / components as f64; components]),
            components: vec![Gaussian::blank(shape, spreads); components],
        }
    }

    fn describe(&self) -> String {
        match self.components.len() {
            1 => "a mixture of 1 Gaussian".into(),
            count => format!("a mixture of {count} Gaussians"),
        }
    }

    fn cells(&self) -> usize {
        self.components.first().map_or(0, Gaussian::cells)
    }

    fn blocks(&mut self) -> Vec<Block<'_>> {
        let mut blocks = vec![Block::new(
            "weights",
            Domain::Probabilities,
            self.components.len(),
            &mut self.weights.0,
        )];
        for (index, component) in self.components.iter_mut().enumerate() {
            blocks.extend(component.blocks().into_iter().map(|block| Block {
                component: Some(index),
                ..block
            }));
        }
        blocks
    }

    fn validate(&self) -> Result<()> {
        if self.cells() == 0
            || self
                .components
                .iter()
                .any(|component| component.cells() != self.cells())
        {
            return Err(Error::Model(
                "a mixture needs components, all with the same columns".into(),
            ));
        }
        self.components.iter().try_for_each(Gaussian::validate)
    }

    fn kernel(&self, first: usize) -> Result<Arc<dyn Kernel>> {
        let logs = |index: usize| {
            pack(self.weights.len(), 0.0, |state| {
                self.weights[state][index].ln()
            })
            .collect()
        };
        Ok(Arc::new(Mixed {
            log_weights: (0..self.components.len()).map(logs).collect(),
            components: self
                .components
                .iter()
                .map(|component| component.kernel(first))
                .collect::<Result<_>>()?,
        }))
    }

    fn update(&mut self, sums: Sums, rules: &Rules) -> Vec<usize> {
        for (state, weights) in self.weights.0.iter_mut().enumerate() {
            if !(rules.held)("weights", state) {
                learn_shares(weights, sums, state);
            }
        }
        let parts = self.split(sums).into_iter().zip(&mut self.components);
        parts
            .flat_map(|(sums, component)| component.update(sums, rules))
            .collect()
    }

    fn least_share(&self, state: usize) -> f64 {
        self.weights[state].iter().copied().fold(1.0, f64::min)
    }

    fn gradient(&self, sums: Sums, state: usize) -> Vec<Vec<f64>> {
        let parts = self.split(sums).into_iter().zip(&self.components);
        let components = parts.flat_map(|(sums, component)| component.gradient(sums, state));
        std::iter::once(shares_gradient(&self.weights[state], sums, state))
            .chain(components)
            .collect()
    }

    fn level(&self, state: usize) -> Vec<f64> {
        let parts = self.weights[state].iter().zip(&self.components);
        let mean = |cell: usize| {
            parts
                .clone()
                .map(|(weight, component)| weight * component.means[state][cell])
                .sum()
        };
        (0..self.cells()).map(mean).collect()
    }

    fn law(&self, state: usize, cell: usize) -> Option<Law> {
        let laws: Vec<_> = self
            .components
            .iter()
            .map(|component| component.law(state, cell))
            .collect::<Option<_>>()?;
        let (weights, width) = (self.weights[state].clone(), laws[0].width);
        let cdf = move |value| {
            weights
                .iter()
                .zip(&laws)
                .map(|(weight, law)| weight * (law.cdf)(value))
                .sum()
        };
        Some(Law {
            centre: self.level(state)[cell],
            width,
            whole: false,
            cdf: Box::new(cdf),
        })
    }

    fn sampler(&self) -> Result<Sampler<'_>> {
        let totals: Vec<_> = self
            .weights
            .iter()
            .map(|weights| random::cumulative(weights))
            .collect();
        let samplers = self
            .components
            .iter()
            .map(Gaussian::sampler)
            .collect::<Result<Vec<_>>>()?;
        Ok(Box::new(move |state, rng, cells| {
            samplers[random::pick(&totals[state], rng)](state, rng, cells)
        }))
    }
}

#[derive(Debug)]
struct Mixed {
    log_weights: Vec<Vec<Quad>>,
    components: Vec<Arc<dyn Kernel>>,
}

impl Mixed {
    /// Shows `work` each component's share of each row and state, and the mixture's log-likelihoods.
    fn explain(&self, rows: Rows, work: impl FnOnce(&mut [Quad], &[Quad])) {
        thread_local!(static SPARE: Cell<Vec<Quad>> = Cell::default());
        let (cells, mut memory) = (rows.len() * self.log_weights[0].len(), SPARE.take());
        memory.resize(cells * (1 + self.components.len()), [0.0; 4]);
        let (logs, shares) = memory.split_at_mut(cells);
        for (component, shares) in self.components.iter().zip(shares.chunks_mut(cells)) {
            component.log_likelihoods(rows, shares, false);
        }
        vectorised!(normalise(&self.log_weights, shares, logs));
        work(shares, logs);
        SPARE.set(memory);
    }
}

#[simd]
fn normalise<S: Simd>(simd: S, log_weights: &[Vec<Quad>], shares: &mut [Quad], logs: &mut [Quad]) {
    let cells = logs.len();
    for ((cell, log), quad) in logs
        .iter_mut()
        .enumerate()
        .zip((0..log_weights[0].len()).cycle())
    {
        let (mut peak, mut total) = (splat(simd, f64::NEG_INFINITY), splat(simd, 0.0));
        for (component, log_weights) in log_weights.iter().enumerate() {
            let share = &mut shares[component * cells + cell];
            *share = *(load(simd, share) + load(simd, &log_weights[quad]));
            peak = peak.max(load(simd, share));
        }
        for share in shares[cell..].iter_mut().step_by(cells) {
            let gap = load(simd, share) - peak;
            *share = *gap.simd_gt(-300.0).select(exp(gap), splat(simd, 0.0));
            total += load(simd, share);
        }
        *log = *(peak + ln(total));
        let scale = splat(simd, 1.0) / total.max(1.0);
        for share in shares[cell..].iter_mut().step_by(cells) {
            *share = *(load(simd, share) * scale);
        }
    }
}

impl Kernel for Mixed {
    fn log_likelihoods(&self, rows: Rows, logs: &mut [Quad], add: bool) {
        self.explain(rows, |_, own| {
            let cells = logs.as_flattened_mut().iter_mut().zip(own.as_flattened());
            cells.for_each(|(log, own)| *log = if add { *log + own } else { *own });
        });
    }

    fn slots(&self) -> usize {
        self.components
            .iter()
            .map(|component| 1 + component.slots())
            .sum()
    }

    fn accumulate(&self, rows: Rows, weights: &[Quad], sums: &mut [Quad]) {
        self.explain(rows, |shares, _| {
            self.add_shares(rows, weights, shares, sums)
        });
    }
}

impl Mixed {
    fn add_shares(&self, rows: Rows, weights: &[Quad], shares: &mut [Quad], sums: &mut [Quad]) {
        let quads = self.log_weights[0].len();
        let (totals, mut sums) = sums.split_at_mut(self.components.len() * quads);
        for ((component, shares), totals) in self
            .components
            .iter()
            .zip(shares.chunks_mut(weights.len()))
            .zip(totals.chunks_mut(quads))
        {
            for ((share, weight), quad) in shares.iter_mut().zip(weights).zip((0..quads).cycle()) {
                *share = std::array::from_fn(|lane| share[lane] * weight[lane]);
                totals[quad] = std::array::from_fn(|lane| totals[quad][lane] + share[lane]);
            }
            let (own, rest) = sums.split_at_mut(component.slots() * quads);
            component.accumulate(rows, shares, own);
            sums = rest;
        }
    }
}
