//! A fitted curve, and what can be read from it.

use std::f64::consts::TAU;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::basis::{MOST_POWERS, Powers, Window};

/// A value and its standard error, which is NaN for a curve that merely joins its points.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Estimate {
    /// The value.
    pub value: f64,
    /// Its standard error.
    pub std_error: f64,
}

/// One measurement of one object, as a sum of powers of `(time - centre) / scale`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Curve {
    /// Taken from the time, which keeps the digits that plain powers of a large time would lose.
    #[serde(default)]
    pub centre: f64,
    /// What the time is then divided by.
    #[serde(default = "one")]
    pub scale: f64,
    /// One for each power.
    pub coefficients: Vec<f64>,
    /// The upper triangle R of the QR factorisation of the weighted powers, row by row. A curve
    /// written by hand needs neither this nor what follows, and then has no standard errors.
    #[serde(default)]
    pub triangle: Vec<f64>,
    /// Rows that were fitted.
    #[serde(default)]
    pub rows: usize,
    /// The sum of their weighted squared residuals.
    #[serde(default)]
    pub residual_squares: f64,
    /// The same about their weighted mean, or about zero if there is no power 0.
    #[serde(default)]
    pub total_squares: f64,
}

fn one() -> f64 {
    1.0
}

impl Curve {
    pub(super) fn window(&self) -> Window {
        Window {
            centre: self.centre,
            scale: self.scale,
        }
    }

    /// Whether it can be a curve of these powers.
    pub fn is_valid(&self, powers: &Powers) -> bool {
        let count = powers.values().len();
        let is_fitted = self.triangle.len() == count * (count + 1) / 2 && self.rows >= count;
        let is_by_hand = self.triangle.is_empty() && self.rows == 0;
        let is_shiftable = self.centre == 0.0 || powers.is_polynomial();
        let is_sound = self.scale > 0.0 && self.residual_squares >= 0.0 && is_shiftable;
        self.coefficients.len() == count && (is_fitted || is_by_hand) && is_sound
    }

    /// Rows less coefficients.
    pub fn degrees_of_freedom(&self) -> usize {
        self.rows.saturating_sub(self.coefficients.len())
    }

    /// The standard deviation of a measurement of weight 1. NaN without degrees of freedom.
    pub fn residual_sd(&self) -> f64 {
        match self.degrees_of_freedom() {
            0 => f64::NAN,
            freedom => (self.residual_squares / freedom as f64).sqrt(),
        }
    }

    /// The share of the variation that the curve explains.
    pub fn r_squared(&self) -> f64 {
        if self.total_squares > 0.0 {
            1.0 - self.residual_squares / self.total_squares
        } else {
            1.0
        }
    }

    /// The variance of a measurement of weight 1 that makes the fitted rows likeliest. It is no
    /// less than their rounding, so that an exact fit has a finite likelihood.
    fn likeliest_variance(&self) -> f64 {
        let size = (self.coefficients[0] * self.triangle.first().unwrap_or(&0.0)).powi(2)
            + self.total_squares;
        let squares = self.residual_squares.max(f64::EPSILON.powi(2) * size);
        (squares / self.rows as f64).max(f64::MIN_POSITIVE)
    }

    /// The log-likelihood of `rows` measurements of weight 1 with these squared residuals.
    pub fn log_likelihood(&self, rows: usize, residual_squares: f64) -> f64 {
        let variance = self.likeliest_variance();
        -0.5 * (rows as f64 * (TAU * variance).ln() + residual_squares / variance)
    }

    /// The curve at `time` for an `order` of 0, its velocity for 1, and its acceleration for 2.
    pub fn at(&self, powers: &Powers, time: f64, order: usize) -> Estimate {
        self.combination(|terms| powers.evaluate(self.window(), time, order, terms))
    }

    /// The curve at `time`, without its standard error.
    pub fn value(&self, powers: &Powers, time: f64) -> f64 {
        let terms = &mut [0.0; MOST_POWERS][..self.coefficients.len()];
        powers.evaluate(self.window(), time, 0, terms);
        self.sum(terms)
    }

    fn sum(&self, terms: &[f64]) -> f64 {
        let pairs = terms.iter().zip(&self.coefficients);
        pairs.rev().map(|(term, by)| term * by).sum()
    }

    /// The coefficient of plain time to the power at `place`.
    pub fn coefficient(&self, powers: &Powers, place: usize) -> Estimate {
        self.combination(|terms| powers.unwindow(self.window(), place, terms))
    }

    /// The sum of the coefficients, each times a term that `write` gives.
    #[inline]
    fn combination(&self, write: impl FnOnce(&mut [f64])) -> Estimate {
        let terms = &mut [0.0; MOST_POWERS][..self.coefficients.len()];
        write(terms);
        let value = self.sum(terms);
        // Solves Rᵀ z = terms: the variance is that of one measurement times |z|².
        let (mut rows, mut leverage) = (&self.triangle[..], 0.0);
        for place in 0..terms.len().min(rows.len()) {
            let row;
            (row, rows) = rows.split_at(terms.len() - place);
            let solved = terms[place] / row[0];
            leverage += solved * solved;
            terms[place..]
                .iter_mut()
                .zip(row)
                .for_each(|(term, entry)| *term -= solved * entry);
        }
        Estimate {
            value,
            std_error: self.residual_sd() * leverage.sqrt(),
        }
    }
}
