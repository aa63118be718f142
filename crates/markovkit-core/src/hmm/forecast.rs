//! What follows the last row of a sequence.

use super::emission::Law;
use super::{Emission, Hmm};
use crate::{Result, job};

/// A number's distribution at each step ahead.
#[derive(Debug, Clone, PartialEq)]
pub struct Outlook {
    /// Its mean.
    pub means: Vec<f64>,
    /// For each quantile that was asked for, its value at each step.
    pub quantiles: Vec<Vec<f64>>,
}

impl Hmm {
    /// The state probabilities at each of `steps` rows after one with `belief`, row-major.
    pub fn forecast(&self, belief: &[f64], steps: usize) -> Result<Vec<f64>> {
        let mut ahead = Vec::with_capacity(steps * self.states());
        let mut belief = belief.to_vec();
        for _ in 0..steps {
            job::checkpoint()?;
            belief = self.parameters().transitions.step(&belief);
            let total: f64 = belief.iter().sum();
            ahead.extend(belief.iter().map(|probability| probability / total));
        }
        Ok(ahead)
    }

    /// The distribution of one of an emission's cells at each step of `forecast`. `recent` is the
    /// emission's cells in the sequence's last row. `planned` is a regression's inputs in the rows
    /// that follow; where it ends, the latest inputs stay as they are.
    ///
    /// `None` for a symbol, and for a regression whose predictors are not known.
    pub fn outlook(
        &self,
        emission: usize,
        cell: usize,
        forecast: &[f64],
        (recent, planned): (&[f64], &[f64]),
        quantiles: &[f64],
    ) -> Result<Option<Outlook>> {
        let emission = &self.parameters().emissions[emission];
        if let Emission::Regression(regression) = emission {
            return self.extrapolate(regression, forecast, recent, planned, quantiles);
        }
        let laws = (0..self.states()).map(|state| emission.family().law(state, cell));
        let Some(laws) = laws.collect::<Option<Vec<_>>>() else {
            return Ok(None);
        };
        let steps = forecast.chunks(self.states());
        let follow = |share: &f64| {
            let mut last: (&[f64], f64) = (&[], 0.0);
            let at = |(step, weights)| {
                job::checkpoint_at(step * self.states().next_power_of_two())?;
                // Once the chain has settled, so has the answer.
                if last.0 != weights {
                    last = (weights, quantile(&laws, weights, *share));
                }
                Ok(last.1)
            };
            steps.clone().enumerate().map(at).collect()
        };
        Ok(Some(Outlook {
            means: steps.clone().map(|weights| mean(&laws, weights)).collect(),
            quantiles: quantiles.iter().map(follow).collect::<Result<_>>()?,
        }))
    }

    /// The density of one of an emission's cells in `state`, as `(value, density)` at about `points`
    /// values across its bulk. A count has its probabilities; a symbol or a regression has nothing.
    pub fn density(
        &self,
        emission: usize,
        cell: usize,
        state: usize,
        points: usize,
    ) -> Vec<(f64, f64)> {
        let Some(law) = self.parameters().emissions[emission]
            .family()
            .law(state, cell)
        else {
            return Vec::new();
        };
        let [low, high] =
            [0.002, 0.998].map(|share| quantile(std::slice::from_ref(&law), &[1.0], share));
        let spacing = (high - low) / (points - 1) as f64;
        let (spacing, reach) = if law.whole {
            (spacing.ceil().max(1.0), 0.5)
        } else {
            (spacing, 1e-3 * law.width)
        };
        let values = (0..points)
            .map(|point| low + point as f64 * spacing)
            .take_while(|value| *value < high + spacing);
        values
            .map(|value| {
                (
                    value,
                    ((law.cdf)(value + reach) - (law.cdf)(value - reach)) / (2.0 * reach),
                )
            })
            .collect()
    }
}

/// The mean of a mixture.
pub(super) fn mean(laws: &[Law], weights: &[f64]) -> f64 {
    (weights.iter().zip(laws))
        .map(|(weight, law)| weight * law.centre)
        .sum()
}

/// The value below which a mixture has `share` of its weight; for counts, the least with that much.
pub(super) fn quantile(laws: &[Law], weights: &[f64], share: f64) -> f64 {
    let parts = || (weights.iter().zip(laws)).filter(|(weight, _)| **weight > 1e-17);
    let excess = |value| {
        parts()
            .map(|(weight, law)| weight * (law.cdf)(value))
            .sum::<f64>()
            - share
    };
    let Some((_, typical)) = parts().max_by(|a, b| a.0.total_cmp(b.0)) else {
        return f64::NAN;
    };
    // Strides that double, from the centre until they pass the answer.
    let mut near = (typical.centre, excess(typical.centre));
    let (mut far, mut stride) = (
        near,
        if near.1 < 0.0 {
            typical.width
        } else {
            -typical.width
        },
    );
    while (far.1 < 0.0) == (near.1 < 0.0) {
        (near, stride) = (far, 2.0 * stride);
        if !(near.0 + stride).is_finite() {
            return f64::NAN;
        }
        far = (near.0 + stride, excess(near.0 + stride));
    }
    let ends = if stride > 0.0 {
        [near, far]
    } else {
        [far, near]
    };
    match typical.whole {
        true => narrow(&excess, ends, 0.5, 1).floor(),
        false => narrow(&excess, ends, 1e-12 * typical.width, 8),
    }
}

/// Closes in on where a rising function reaches zero, between two `ends` and its values there.
/// It takes the secant (Anderson and Björck), but bisects at one turn in `bisecting`.
fn narrow(
    function: &dyn Fn(f64) -> f64,
    mut ends: [(f64, f64); 2],
    precision: f64,
    bisecting: usize,
) -> f64 {
    let mut moved = None;
    for turn in 1.. {
        let [(low, below), (high, above)] = ends;
        let margin = precision.max(4.0 * f64::EPSILON * high.abs().max(low.abs())) / 2.0;
        if high - low <= 2.0 * margin {
            break;
        }
        let secant = low + (high - low) * (below / (below - above));
        let guess = match turn % bisecting {
            0 => low.midpoint(high),
            _ => secant.max(low + margin).min(high - margin),
        };
        let value = function(guess);
        let side = usize::from(value >= 0.0);
        if moved.replace(side) == Some(side) {
            let damping = 1.0 - value / ends[side].1;
            ends[1 - side].1 *= if damping > 0.0 { damping } else { 0.5 };
        }
        ends[side] = (guess, value);
    }
    ends[1].0
}
