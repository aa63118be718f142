//! A check of a model against its data: its one-step errors should be as large as it expects them
//! to be, and tell nothing of the next.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use statrs::distribution::{ChiSquared, ContinuousCDF};

use super::algebra::shape::{Shape, with_shape};
use super::model::system::System;
use super::tracks::Tracks;
use crate::Result;

/// How many rows apart errors are compared.
const LAGS: usize = 10;

/// What one measurement's one-step errors look like, each in units of its standard deviation.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Check {
    /// How many errors there are.
    pub count: usize,
    /// Their root mean square: 1 if the model is right.
    pub size: f64,
    /// Their strongest autocorrelation over ten lags: 0 if the model is right.
    pub correlation: f64,
    /// The p-value of the Box-Pierce test that they are uncorrelated.
    pub p_value: f64,
}

impl Check {
    /// A misfit must be this unlikely to be chance, besides being large enough to matter.
    const SIGNIFICANCE: f64 = 1e-4;

    /// Whether the errors are clearly larger or smaller than the model expects.
    pub fn is_misscaled(&self) -> bool {
        let below = chi_squared_below(self.count, self.size.powi(2) * self.count as f64);
        self.size.ln().abs() > 1.3_f64.ln() && below.min(1.0 - below) < Self::SIGNIFICANCE
    }

    /// Whether the errors clearly follow a pattern that the model misses.
    pub fn is_correlated(&self) -> bool {
        self.correlation.abs() > 0.2 && self.p_value < Self::SIGNIFICANCE
    }
}

fn chi_squared_below(count: usize, value: f64) -> f64 {
    let distribution = ChiSquared::new(count as f64)
        .ok()
        .filter(|_| value.is_finite());
    distribution.map_or(0.5, |distribution| distribution.cdf(value))
}

/// A measurement that could be predicted.
pub(crate) struct Innovation {
    pub sequence: usize,
    pub row: usize,
    pub channel: usize,
    /// In standard deviations.
    pub error: f64,
    pub log_variance: f64,
}

#[derive(Clone, Default)]
struct Sums {
    sequence: usize,
    recent: [f64; LAGS],
    count: usize,
    squares: f64,
    products: [f64; LAGS],
}

impl System {
    /// Checks each measurement.
    pub fn check(&self, tracks: &Tracks<'_>) -> Result<Vec<Check>> {
        let mut sums = vec![Sums::default(); self.signals.len()];
        self.each_innovation(tracks, &mut |innovation| {
            let (sums, error) = (&mut sums[innovation.channel], innovation.error);
            if sums.sequence != innovation.sequence {
                (sums.sequence, sums.recent) = (innovation.sequence, [0.0; LAGS]);
            }
            sums.count += 1;
            sums.squares += error * error;
            let mut newer = error;
            for (product, earlier) in sums.products.iter_mut().zip(&mut sums.recent) {
                *product += error * *earlier;
                newer = std::mem::replace(earlier, newer);
            }
        })?;
        let check = |sums: &Sums| {
            let correlations = sums
                .products
                .map(|product| product / sums.squares.max(f64::MIN_POSITIVE));
            let statistic = sums.count as f64 * correlations.iter().map(|r| r * r).sum::<f64>();
            let stronger = |most: f64, next: f64| if next.abs() > most.abs() { next } else { most };
            Check {
                count: sums.count,
                size: (sums.squares / sums.count.max(1) as f64)
                    .sqrt()
                    .min(f64::MAX),
                correlation: correlations.into_iter().fold(0.0, stronger),
                p_value: 1.0 - chi_squared_below(LAGS, statistic),
            }
        };
        Ok(sums.iter().map(check).collect())
    }

    pub(crate) fn each_innovation(
        &self,
        tracks: &Tracks<'_>,
        visit: &mut dyn FnMut(Innovation),
    ) -> Result<()> {
        with_shape!(self, each_innovation(self, tracks, visit))
    }
}

fn each_innovation<S: Shape>(
    system: &System,
    tracks: &Tracks<'_>,
    visit: &mut dyn FnMut(Innovation),
) -> Result<()> {
    let mut filter = system.new_filter::<S>(tracks);
    for sequence in 0..tracks.sequences.len() {
        crate::job::checkpoint()?;
        let (track, first) = (
            tracks.track(system, sequence)?,
            tracks.sequences.bounds()[sequence],
        );
        filter.begin(&track);
        system.each_row(0..track.rows.len(), |row| {
            filter.step(&track.reading(row));
            for part in &filter.parts {
                let updates = part.gains().updates.iter().zip(&*part.innovations);
                for ((update, innovation), &channel) in updates.zip(&part.part.channels) {
                    if update.measured && update.precision > 0.0 && update.precision.is_finite() {
                        visit(Innovation {
                            sequence,
                            row: first + row,
                            channel,
                            error: innovation * update.precision.sqrt(),
                            log_variance: update.log_variance,
                        });
                    }
                }
            }
        })?;
    }
    Ok(())
}
