//! Powers of time, in a form that keeps least squares well conditioned.

use crate::{Error, Result};

/// The most powers in one curve. Beyond this no digit of a polynomial's coefficients is left.
pub const MOST_POWERS: usize = 32;

/// The powers of time that a curve is made of.
#[derive(Debug, Clone, PartialEq)]
pub struct Powers {
    powers: Vec<f64>,
    /// Whether they are 0, 1, 2, ... with none left out, so that shifting time changes no curve.
    is_polynomial: bool,
}

/// Time as a curve sees it: `(time - centre) / scale`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Window {
    pub centre: f64,
    pub scale: f64,
}

impl Powers {
    /// Checks and sorts the powers.
    pub fn new(powers: &[f64]) -> Result<Self> {
        let mut powers = powers.to_vec();
        powers.sort_by(f64::total_cmp);
        let is_distinct = powers.array_windows().all(|[one, next]| one != next);
        let is_modest = powers.iter().all(|power| power.abs() <= 100.0);
        if !(is_distinct && is_modest && (1..=MOST_POWERS).contains(&powers.len())) {
            return Err(Error::Model(format!(
                "powers must be 1 to {MOST_POWERS} different numbers from -100 to 100, such as 0,1,2"
            )));
        }
        let is_polynomial = (0..)
            .zip(&powers)
            .all(|(place, &power)| power == f64::from(place));
        Ok(Self {
            powers,
            is_polynomial,
        })
    }

    /// The powers, lowest first.
    pub fn values(&self) -> &[f64] {
        &self.powers
    }

    pub(super) fn is_polynomial(&self) -> bool {
        self.is_polynomial
    }

    /// Whether every power of `time` is a number.
    pub fn are_defined_at(&self, time: f64) -> bool {
        let is_defined = |power: &f64| {
            if time == 0.0 {
                *power >= 0.0
            } else {
                power.fract() == 0.0
            }
        };
        self.is_polynomial || time > 0.0 || self.powers.iter().all(is_defined)
    }

    /// A window that holds these times within about -1 to 1.
    pub(super) fn window(&self, first: f64, last: f64) -> Window {
        let centre = if self.is_polynomial {
            0.5 * (first + last)
        } else {
            0.0
        };
        let reach = (first - centre).abs().max((last - centre).abs());
        // A power of two divides without rounding.
        let scale = f64::from_bits(reach.to_bits() & f64::INFINITY.to_bits());
        Window {
            centre,
            scale: if scale > 0.0 { scale } else { 1.0 },
        }
    }

    /// Writes the `order`th derivative by time of each power of the windowed time.
    #[inline]
    pub(super) fn evaluate(&self, window: Window, time: f64, order: usize, terms: &mut [f64]) {
        let windowed = (time - window.centre) / window.scale;
        if self.is_polynomial && order == 0 {
            let mut power = 1.0;
            return terms
                .iter_mut()
                .for_each(|term| (*term, power) = (power, power * windowed));
        }
        for (term, &power) in terms.iter_mut().zip(&self.powers) {
            let factor: f64 = (0..order)
                .map(|lower| (power - lower as f64) / window.scale)
                .product();
            *term = if factor == 0.0 {
                0.0
            } else {
                factor * raise(windowed, power - order as f64)
            };
        }
    }

    /// Writes how the coefficient at `place` of plain time follows from those of windowed time.
    pub(super) fn unwindow(&self, window: Window, place: usize, terms: &mut [f64]) {
        terms.fill(0.0);
        let mut term = raise(window.scale, -self.powers[place]);
        let end = if self.is_polynomial {
            terms.len()
        } else {
            place + 1
        };
        for (power, slot) in terms.iter_mut().enumerate().take(end).skip(place) {
            *slot = term;
            term *= -window.centre / window.scale * (power + 1) as f64 / (power + 1 - place) as f64;
        }
    }
}

#[inline]
fn raise(base: f64, power: f64) -> f64 {
    if f64::from(power as i32) == power {
        base.powi(power as i32)
    } else {
        base.powf(power)
    }
}
