//! What the innovations say of a model, in sums that merge.

use std::iter::Sum;
use std::ops::AddAssign;

/// The natural logarithm of 2π.
pub(crate) const LOG_TAU: f64 = 1.837_877_066_409_345_5;

/// Sums over measurements, from which the likelihood follows at any common scale of the noise.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Evidence {
    /// Measurements that could be predicted.
    pub count: usize,
    /// Their squared innovations, each over its variance.
    pub squares: f64,
    /// The logarithms of those variances.
    pub log_variances: f64,
    /// Minus twice the log-likelihood of the measurements that a diffuse start used up.
    pub diffuse: f64,
}

impl Evidence {
    /// The exact diffuse log-likelihood, in the convention of statsmodels.
    pub fn log_likelihood(&self) -> f64 {
        self.predictive() - 0.5 * self.diffuse
    }

    /// The log-likelihood of the measurements that could be predicted.
    pub fn predictive(&self) -> f64 {
        -0.5 * (self.count as f64 * LOG_TAU + self.log_variances + self.squares)
    }

    /// The evidence if every variance of the model were multiplied by `scale`.
    pub(crate) fn scaled(self, scale: f64) -> Self {
        Self {
            squares: self.squares / scale,
            log_variances: self.log_variances + self.count as f64 * scale.ln(),
            ..self
        }
    }
}

/// The sum of `count` squared normal errors that about one row in a billion exceeds.
#[inline]
pub(crate) fn gross(count: usize) -> f64 {
    const TAIL: f64 = 15.0;
    count as f64 + 2.0 * (count as f64 * TAIL).sqrt() + 2.0 * TAIL
}

impl AddAssign for Evidence {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        self.count += other.count;
        self.squares += other.squares;
        self.log_variances += other.log_variances;
        self.diffuse += other.diffuse;
    }
}

impl Sum for Evidence {
    fn sum<I: Iterator<Item = Self>>(items: I) -> Self {
        let mut total = Self::default();
        items.for_each(|item| total += item);
        total
    }
}
