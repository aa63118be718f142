//! What follows the last row of a regression.

use super::emission::Law;
use super::forecast::{mean, quantile};
use super::simulate::Walker;
use super::{Hmm, Outlook, Regression};
use crate::random::{self, Rng};
use crate::{Result, job};

/// Simulated futures behind the intervals of a regression on its own past.
const PATHS: usize = 20_000;

impl Hmm {
    /// The [outlook](Self::outlook) of a regression. It is exact while no predictor is itself a
    /// forecast. From then on the means are, and the quantiles come from simulated futures.
    pub(super) fn extrapolate(
        &self,
        regression: &Regression,
        forecast: &[f64],
        recent: &[f64],
        planned: &[f64],
        quantiles: &[f64],
    ) -> Result<Option<Outlook>> {
        let (own, latest) = recent.split_at(1 + regression.lags);
        let past = &own[..regression.lags];
        let inputs = |step: usize| match planned.len().checked_div(latest.len()) {
            Some(rows @ 1..) => &planned[step.min(rows - 1) * latest.len()..][..latest.len()],
            _ => latest,
        };
        if past.iter().chain(inputs(0)).any(|value| value.is_nan()) {
            return Ok(None);
        }
        let mut outlook = Outlook {
            means: Vec::new(),
            quantiles: vec![Vec::new(); quantiles.len()],
        };
        let (mut futures, mut paths) = (None, Vec::new());
        for (step, weights) in forecast.chunks(self.states()).enumerate() {
            job::checkpoint()?;
            let regression = regression.given(inputs(step));
            if !past.is_empty() && forecast.len() > self.states() {
                let futures = futures.get_or_insert_with(|| Futures::new(self, weights, own));
                let expected = futures.advance(&regression, weights, &mut paths);
                if step > 0 {
                    outlook.means.push(expected);
                    for (found, share) in outlook.quantiles.iter_mut().zip(quantiles) {
                        let rank = ((share * PATHS as f64) as usize).min(PATHS - 1);
                        found.push(*paths.select_nth_unstable_by(rank, f64::total_cmp).1);
                    }
                    continue;
                }
            }
            let laws: Vec<Law> = (0..self.states())
                .map(|state| regression.law_after(state, past))
                .collect();
            outlook.means.push(mean(&laws, weights));
            for (found, share) in outlook.quantiles.iter_mut().zip(quantiles) {
                found.push(quantile(&laws, weights, *share));
            }
        }
        Ok(Some(outlook))
    }
}

/// A regression on its own past, some steps into the future.
struct Futures<'a> {
    model: &'a Hmm,
    walker: Walker<'a>,
    rng: Rng,
    /// Each simulated future's next state, and its latest row.
    states: Vec<usize>,
    cells: Vec<f64>,
    /// For each lag, its expectation joint with each next state.
    lags: Vec<Vec<f64>>,
}

impl<'a> Futures<'a> {
    /// Follows a row of a response and its lags, after which the states have `weights`.
    fn new(model: &'a Hmm, weights: &[f64], row: &[f64]) -> Self {
        let (mut rng, totals) = (random::stream(0, 0), random::cumulative(weights));
        let joint = |value: &f64| weights.iter().map(|weight| weight * value).collect();
        Self {
            model,
            walker: Walker::new(model),
            states: (0..PATHS)
                .map(|_| random::pick(&totals, &mut rng))
                .collect(),
            rng,
            cells: row.repeat(PATHS),
            lags: row[..row.len() - 1].iter().map(joint).collect(),
        }
    }

    /// Takes a step whose states have `weights`. Returns the response's mean, and leaves its value
    /// in each future in `values`.
    fn advance(&mut self, regression: &Regression, weights: &[f64], values: &mut Vec<f64>) -> f64 {
        values.clear();
        for (state, cells) in self
            .states
            .iter_mut()
            .zip(self.cells.chunks_mut(1 + regression.lags))
        {
            regression.draw(*state, &mut self.rng, cells);
            *state = self.walker.next(*state, &mut self.rng);
            values.push(cells[0]);
        }
        let expected = |(state, weight): (usize, &f64)| {
            let terms = regression.coefficients[state].iter().zip(&self.lags);
            weight * regression.intercepts[state][0]
                + terms.map(|(slope, lag)| slope * lag[state]).sum::<f64>()
        };
        let joint: Vec<_> = weights.iter().enumerate().map(expected).collect();
        let lags = std::iter::once(&joint)
            .chain(&self.lags)
            .take(regression.lags);
        self.lags = lags
            .map(|lag| self.model.parameters().transitions.step(lag))
            .collect();
        joint.iter().sum()
    }
}
