//! How forecasts from earlier origins would have done.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::filter::Filter;
use super::fit::fit;
use super::forecast::Levels;
use super::series::observed;
use super::settings::Settings;
use crate::stats::normal_half_width;
use crate::{Error, Result, job};

/// The errors of forecasts from a series' last origins.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Backtest {
    /// How many forecasts were compared with a value.
    pub forecasts: u64,
    /// The mean absolute change over one season before the first origin: the unit of MASE.
    pub scale: f64,
    /// The errors of the model, fitted anew at each origin.
    pub model: Accuracy,
    /// The errors of repeating the last season.
    pub seasonal_naive: Accuracy,
}

/// Means over forecasts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "ForecastAccuracy")]
pub struct Accuracy {
    /// The mean absolute error.
    pub mae: f64,
    /// The mean squared error.
    pub mse: f64,
    /// The symmetric mean absolute percentage error, from 0 to 200.
    pub smape: f64,
    /// The share of values inside their 95% interval.
    pub coverage_95: f64,
}

impl Accuracy {
    /// Takes in the `count`th value, and its forecast with the interval's ends.
    fn add(&mut self, count: u64, value: f64, [mean, low, high]: [f64; 3]) {
        let error = (value - mean).abs();
        let size = (value.abs() + mean.abs()).max(f64::MIN_POSITIVE);
        let update = |so_far: &mut f64, new: f64| *so_far += (new - *so_far) / count as f64;
        update(&mut self.mae, error);
        update(&mut self.mse, error * error);
        update(&mut self.smape, 200.0 * error / size);
        update(
            &mut self.coverage_95,
            f64::from((low..=high).contains(&value)),
        );
    }
}

/// Fits the series up to each of its last `origins` steps, and forecasts up to `steps` ahead.
///
/// `period` is the season that the naive forecast repeats, or 1. Origins at which nothing can be
/// fitted yet are left out, and the result is `None` if that leaves none.
pub fn backtest(
    values: &[f64],
    settings: &Settings,
    (origins, steps): (usize, usize),
    period: usize,
) -> Result<Option<Backtest>> {
    let levels = Levels::new(&[95.0]);
    let first = values.len().saturating_sub(origins).max(period + 1);
    let mut result = Backtest::default();
    for origin in first..values.len() {
        job::checkpoint()?;
        let (history, future) = values.split_at(origin);
        let future = &future[..steps.min(future.len())];
        let fitted = match fit(history, settings) {
            Ok(fitted) => fitted,
            Err(Error::Interrupted) => return Err(Error::Interrupted),
            Err(_) => continue,
        };
        let mut rows = vec![[0.0; 3]; future.len()];
        Filter::at_end(&fitted).forecast(&levels, rows.as_flattened_mut())?;
        let (mean_change, rms_change) = seasonal_changes(history, period);
        if result.forecasts == 0 {
            result.scale = mean_change;
        }
        for (ahead, value) in observed(future) {
            let mut same_phase = history
                .iter()
                .rev()
                .skip(period - 1 - ahead % period)
                .step_by(period)
                .enumerate();
            let Some((gaps, &last)) = same_phase.find(|(_, value)| !value.is_nan()) else {
                continue;
            };
            let cycles = (1 + gaps + ahead / period) as f64;
            let reach = normal_half_width(95.0) * rms_change * cycles.sqrt();
            result.forecasts += 1;
            result.model.add(result.forecasts, value, rows[ahead]);
            (result.seasonal_naive).add(
                result.forecasts,
                value,
                [last, last - reach, last + reach],
            );
        }
    }
    Ok((result.forecasts > 0).then_some(result))
}

/// The mean absolute and the root mean square change over `period` steps.
fn seasonal_changes(values: &[f64], period: usize) -> (f64, f64) {
    let changes = values
        .iter()
        .zip(&values[period..])
        .map(|(before, after)| after - before);
    let (mut count, mut absolute, mut squares) = (0.0_f64, 0.0, 0.0);
    for change in changes.filter(|change| !change.is_nan()) {
        count += 1.0;
        absolute += change.abs();
        squares += change * change;
    }
    (absolute / count.max(1.0), (squares / count.max(1.0)).sqrt())
}
