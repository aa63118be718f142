//! Covariances as L D Lᵀ, which rounding cannot make asymmetric or negative.
//!
//! The state is its mean plus independent *sources*, each a column of L with a weight from D.
//! A negative weight marks a source of which nothing is known: its variance is that weight's size
//! times infinity. This gives the exact diffuse start without a second set of recursions.
//!
//! A *link* is further rows under L that say how the previous row's sources depend on this row's.
//! It undergoes the same column operations, and is all that the smoother needs.

use crate::kalman::algebra::arithmetic::{Arithmetic, Blend};
use crate::kalman::algebra::decompose::decompose_padded;
use crate::kalman::algebra::shape::Shape;

/// Below this share of its terms, a sum counts as zero. Only unknown sources need the distinction:
/// for them a rounding error would be infinitely large.
pub(crate) const CANCELLED: f64 = 1e-9;

/// Relative change under which a covariance counts as settled.
pub(crate) const SETTLED: f64 = 2e-13;

/// The largest variance that leaves room for a step's arithmetic.
const LARGEST: f64 = 1e300;

/// A sum that is exactly zero where its terms cancel.
pub(crate) fn flushed(terms: impl IntoIterator<Item = f64>) -> f64 {
    let add = |(sum, size): (f64, f64), term: f64| (sum + term, size + term.abs());
    let (sum, size) = terms.into_iter().fold((0.0, 0.0), add);
    if sum.abs() > CANCELLED * size {
        sum
    } else {
        0.0
    }
}

/// A unit lower triangle and the weights of its columns.
#[derive(Clone)]
pub(crate) struct Factor<S: Shape> {
    pub columns: S::Matrix,
    pub weights: S::Vector,
    /// Whether a [plain](super::plain) step has left the covariance itself here, and its diagonal.
    pub is_plain: bool,
}

impl<S: Shape> Factor<S> {
    pub fn new(shape: S) -> Self {
        Self {
            columns: shape.matrix(),
            weights: shape.vector(),
            is_plain: false,
        }
    }

    #[inline(always)]
    pub fn copy_from(&mut self, other: &Self) {
        self.columns.copy_from_slice(&other.columns);
        self.weights.copy_from_slice(&other.weights);
        self.is_plain = other.is_plain;
    }

    /// Becomes the factor of a `covariance` in padded columns, of which only one triangle is read.
    pub fn set_covariance(&mut self, shape: S, covariance: &[f64]) {
        let (states, stride) = (shape.states(), shape.stride());
        self.columns.copy_from_slice(covariance);
        decompose_padded(&mut self.columns, states, stride);
        shape.diagonal(&mut self.weights, &self.columns);
        for source in 0..states {
            self.columns[source * stride + source] = 1.0;
            for row in source + 1..states {
                self.columns[source * stride + row] =
                    std::mem::take(&mut self.columns[row * stride + source]);
            }
        }
        self.is_plain = false;
    }

    /// Writes the covariance of what is known, exactly symmetric. `shares` is scratch memory.
    pub fn expand(&self, shape: S, covariance: &mut [f64], shares: &mut [f64]) {
        if self.is_plain {
            covariance.copy_from_slice(&self.columns);
        }
        for state in 0..shape.states() {
            if !self.is_plain {
                let shares = &mut shares[..=state];
                shape.gather(shares, &self.columns, state);
                (shares.iter_mut().zip(&*self.weights))
                    .for_each(|(share, weight)| *share *= weight.max(0.0));
                shape.combine(
                    shape.column_mut(covariance, state),
                    &self.columns,
                    shares,
                    state,
                );
            }
            for other in 0..state {
                covariance[state * shape.stride() + other] =
                    covariance[other * shape.stride() + state];
            }
        }
    }

    /// The variance of one state.
    #[inline(always)]
    pub fn variance(&self, shape: impl Arithmetic, state: usize) -> f64 {
        if !S::FITS_REGISTERS && self.is_plain {
            return self.weights[state];
        }
        let loads = (0..=state).map(|source| self.columns[source * shape.stride() + state]);
        self.variance_of_sum(loads)
    }

    /// The variance of what `sensor` sees. `loads` is scratch memory.
    #[inline(always)]
    pub fn variance_along(&self, shape: impl Arithmetic, sensor: &[f64], loads: &mut [f64]) -> f64 {
        if !S::FITS_REGISTERS && self.is_plain {
            shape.combine(loads, &self.columns, &sensor[..shape.states()], 0);
            return shape.dot(sensor, loads);
        }
        self.loads::<true>(shape, sensor, loads);
        self.variance_of_sum(loads[..shape.states()].iter().copied())
    }

    /// The variance of a sum of the sources, given each one's load.
    #[inline(always)]
    fn variance_of_sum(&self, loads: impl Iterator<Item = f64>) -> f64 {
        let part = |(load, &weight): (f64, &f64)| match weight < 0.0 && load != 0.0 {
            true => f64::INFINITY,
            false => load * load * weight,
        };
        loads.zip(&*self.weights).map(part).sum::<f64>().abs()
    }

    /// Whether a variance is past what can be computed with.
    #[inline(always)]
    pub fn has_overflowed(&self) -> bool {
        !(self.weights.iter()).fold(true, |all, weight| all & (weight.abs() < LARGEST))
    }

    #[inline(always)]
    pub fn is_diffuse(&self) -> bool {
        self.weights.iter().any(|&weight| weight < 0.0)
    }

    /// Becomes `before` if only rounding tells them apart, and returns whether it did.
    ///
    /// That makes a fixed point exact, so results do not depend on which steps were skipped.
    #[inline(always)]
    pub fn settle(&mut self, shape: S, before: &Self) -> bool {
        let is_close = self.is_close(shape, before) && !self.has_overflowed();
        if is_close {
            self.copy_from(before);
        }
        is_close
    }

    #[inline(always)]
    fn is_close(&self, shape: S, other: &Self) -> bool {
        (0..shape.states()).all(|source| {
            let weight = self.weights[source];
            let entry_is_close = |row: usize| {
                let at = source * shape.stride() + row;
                let (entry, change) = (self.columns[at], self.columns[at] - other.columns[at]);
                let variance = self.weights[row] + entry * entry * weight;
                change * change * weight <= SETTLED * SETTLED * variance
            };
            (weight - other.weights[source]).abs() <= SETTLED * weight
                && (source + 1..shape.states()).all(entry_is_close)
        })
    }

    /// Writes the columns of `matrix` times L.
    #[inline(always)]
    pub fn transform<const DIFFUSE: bool>(
        &self,
        shape: impl Arithmetic,
        matrix: &[f64],
        columns: &mut [f64],
    ) {
        shape.for_states(
            #[inline(always)]
            |source| {
                let shares = &shape.column(&self.columns, source)[source..shape.states()];
                let moved = &matrix[source * shape.stride()..];
                let column = shape.column_mut(columns, source);
                if DIFFUSE && self.weights[source] < 0.0 {
                    for (row, entry) in column.iter_mut().enumerate() {
                        let entries = moved[row..].iter().step_by(shape.stride());
                        *entry = flushed(entries.zip(shares).map(|(entry, share)| entry * share));
                    }
                } else {
                    shape.combine(column, moved, shares, 0);
                }
            },
        );
    }

    /// Writes how strongly `sensor` sees each source.
    #[inline(always)]
    pub fn loads<const DIFFUSE: bool>(
        &self,
        shape: impl Arithmetic,
        sensor: &[f64],
        loads: &mut [f64],
    ) {
        shape.lower_dots(loads, &self.columns, sensor);
        for source in (0..shape.states()).filter(|&source| DIFFUSE && self.weights[source] < 0.0) {
            let pairs = sensor.iter().zip(shape.column(&self.columns, source));
            loads[source] = flushed(pairs.map(|(weight, entry)| weight * entry));
        }
    }

    /// Conditions on `sensor` times the state, seen with variance `noise` (Bierman's update).
    ///
    /// Writes the gain, also of the link if there is one, and returns the innovation's variance.
    #[inline(always)]
    pub fn observe<const DIFFUSE: bool>(
        &mut self,
        shape: impl Arithmetic,
        (sensor, noise): (&[f64], f64),
        (gain, blends): (&mut [f64], &mut [Blend]),
        link: Option<(&mut [f64], &mut [f64])>,
    ) -> f64 {
        self.loads::<DIFFUSE>(shape, sensor, gain);
        let mut total = noise;
        for source in (0..shape.states()).rev() {
            blends[source] = absorb::<DIFFUSE>(&mut total, &mut self.weights[source], gain[source]);
        }
        if DIFFUSE {
            exchange_flushed(&mut self.columns, gain, blends, &self.weights);
        } else {
            shape.exchange(&mut self.columns, gain, blends, true);
        }
        match link {
            Some((link, gain)) if DIFFUSE => exchange_flushed(link, gain, blends, &self.weights),
            Some((link, gain)) => shape.exchange(link, gain, blends, false),
            None => {}
        }
        total
    }
}

/// Adds a source's part to the `total` variance of a measurement, and leaves it the `weight` that
/// remains once the measurement is known.
#[inline(always)]
fn absorb<const DIFFUSE: bool>(total: &mut f64, weight: &mut f64, load: f64) -> Blend {
    let part = *weight * load * load;
    let (keep, take) = if load == 0.0 {
        (1.0, 0.0)
    } else if DIFFUSE && *weight < 0.0 && *total >= 0.0 {
        (*weight, *total) = (*total / (load * load), part);
        (0.0, 1.0 / load)
    } else if DIFFUSE && *weight >= 0.0 && *total < 0.0 || (*total + part).abs() < f64::MIN_POSITIVE
    {
        (1.0, 0.0)
    } else {
        // Divided, so that the gain is exactly 1 where a vague prediction is far off.
        let (before, after) = (*total, *total + part);
        let shares = (before / after, *weight * load / after);
        (*weight, *total) = (*weight * shares.0, after);
        shares
    };
    Blend { load, keep, take }
}

/// [`Arithmetic::exchange`] where some sources stay unknown: those with negative `weights`.
fn exchange_flushed(columns: &mut [f64], gain: &mut [f64], blends: &[Blend], weights: &[f64]) {
    gain.fill(0.0);
    for ((column, blend), &weight) in columns
        .chunks_exact_mut(gain.len())
        .zip(blends)
        .zip(weights)
        .rev()
    {
        let sum = |terms: [f64; 2]| {
            if weight < 0.0 {
                flushed(terms)
            } else {
                terms[0] + terms[1]
            }
        };
        for (entry, gain) in column.iter_mut().zip(&mut *gain) {
            (*entry, *gain) = (
                sum([*entry, -blend.load * *gain]),
                sum([blend.keep * *gain, blend.take * *entry]),
            );
        }
    }
}
