//! A series to be fitted, and the plain facts about it.

use crate::{Error, Result};

/// Squares and sums of squares of values up to this size cannot overflow.
const LARGEST: f64 = 1e100;

/// Values at even steps, NaN in a gap.
#[derive(Debug, Clone, Copy)]
pub(super) struct Series<'a> {
    pub values: &'a [f64],
    /// How many of them are not gaps.
    pub observations: usize,
    pub lowest: f64,
    pub highest: f64,
    /// The mean absolute value, or 1 if that is zero.
    pub unit: f64,
}

impl<'a> Series<'a> {
    pub fn new(values: &'a [f64]) -> Result<Self> {
        check_values(values)?;
        let (mut observations, mut total) = (0, 0.0);
        let (mut lowest, mut highest) = (f64::INFINITY, f64::NEG_INFINITY);
        for (_, value) in observed(values) {
            observations += 1;
            total += value.abs();
            (lowest, highest) = (lowest.min(value), highest.max(value));
        }
        if observations == 0 {
            return Err(Error::Data("the series has no values".into()));
        }
        let unit = total / observations as f64;
        Ok(Self {
            values,
            observations,
            lowest,
            highest,
            unit: if unit.is_normal() { unit } else { 1.0 },
        })
    }

    /// Whether no value is zero or below, nor as good as zero beside the others.
    pub fn is_positive(&self) -> bool {
        self.lowest > 1e-12 * self.highest.abs()
    }
}

/// Refuses the first value that is infinite or too large to square.
pub fn check_values(values: &[f64]) -> Result<()> {
    match values.iter().position(|value| value.abs() > LARGEST) {
        Some(row) => Err(Error::Row {
            row,
            message: format!(
                "{:e} is too large to forecast (the limit is {LARGEST:e}); leave the cell empty \
                 if it was not measured",
                values[row]
            ),
        }),
        None => Ok(()),
    }
}

/// The steps that are not gaps, with their values.
pub(super) fn observed(values: &[f64]) -> impl Iterator<Item = (usize, f64)> + Clone {
    let steps = values.iter().copied().enumerate();
    steps.filter(|(_, value)| !value.is_nan())
}

/// The least-squares line through some points, as its value at step 0 and its slope.
pub(super) fn line(points: impl Iterator<Item = (usize, f64)> + Clone) -> (f64, f64) {
    let (mut count, mut steps, mut values) = (0.0, 0.0, 0.0);
    for (step, value) in points.clone() {
        count += 1.0;
        steps += step as f64;
        values += value;
    }
    let (mean_step, mean_value) = (steps / count, values / count);
    let (mut spread, mut covariance) = (0.0, 0.0);
    for (step, value) in points {
        let offset = step as f64 - mean_step;
        spread += offset * offset;
        covariance += offset * (value - mean_value);
    }
    let slope = if spread > 0.0 {
        covariance / spread
    } else {
        0.0
    };
    (mean_value - slope * mean_step, slope)
}
