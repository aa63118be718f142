//! Covariances as L D Lᵀ, which rounding cannot make asymmetric or negative.
//!
//! The state is its mean plus independent *sources*, each a column of L with a weight from D.
//! A negative weight marks a source of which nothing is known: its variance is that weight's size
//! times infinity. This gives the exact diffuse start without a second set of recursions.
//!
//! A *link* is further rows under L that say how the previous row's sources depend on this row's.
//! It undergoes the same column operations, and is all that the smoother needs.

use super::shape::{Blend, Shape};

/// Below this share of its terms, a sum counts as zero. Only unknown sources need the distinction:
/// for them a rounding error would be infinitely large.
pub(super) const CANCELLED: f64 = 1e-9;

/// Relative change under which a covariance counts as settled.
const SETTLED: f64 = 2e-13;

/// A sum that is exactly zero where its terms cancel.
pub(super) fn flushed(terms: impl IntoIterator<Item = f64>) -> f64 {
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
pub(super) struct Factor<S: Shape> {
    pub columns: S::Matrix,
    pub weights: S::Vector,
}

impl<S: Shape> Factor<S> {
    pub fn new(shape: S) -> Self {
        Self {
            columns: shape.matrix(),
            weights: shape.vector(),
        }
    }

    #[inline(always)]
    pub fn copy_from(&mut self, other: &Self) {
        self.columns.copy_from_slice(&other.columns);
        self.weights.copy_from_slice(&other.weights);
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
        let is_close = self.is_close(shape, before);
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
    pub fn transform<const DIFFUSE: bool>(&self, shape: S, matrix: &[f64], columns: &mut [f64]) {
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
    pub fn loads<const DIFFUSE: bool>(&self, shape: S, sensor: &[f64], loads: &mut [f64]) {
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
        shape: S,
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
        let inverse = 1.0 / (*total + part);
        let shares = (*total * inverse, *weight * load * inverse);
        *weight *= shares.0;
        *total += part;
        shares
    };
    Blend { load, keep, take }
}

/// [`Shape::exchange`] where some sources stay unknown: those with negative `weights`.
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

/// Factors a symmetric row-major matrix in place: D on the diagonal and L below it.
///
/// Returns false if the matrix is not a covariance. Singular ones are welcome.
pub(super) fn decompose(matrix: &mut [f64], size: usize) -> bool {
    /// What typing a singular matrix to eight digits can leave of a zero.
    const ROUNDING: f64 = 1e-7;
    let diagonal: Vec<f64> = (0..size).map(|at| matrix[at * size + at]).collect();
    let mut is_covariance = true;
    for pivot in 0..size {
        let weight = matrix[pivot * size + pivot];
        let is_zero = weight <= 8.0 * f64::EPSILON * diagonal[pivot];
        is_covariance &= weight >= -ROUNDING * diagonal[pivot].abs();
        for row in (pivot + 1..size).rev() {
            let entry = matrix[row * size + pivot];
            is_covariance &=
                !is_zero || entry * entry <= ROUNDING * diagonal[pivot] * diagonal[row];
            let share = if is_zero { 0.0 } else { entry / weight };
            for column in pivot + 1..=row {
                matrix[row * size + column] -= share * matrix[column * size + pivot];
            }
            matrix[row * size + pivot] = share;
        }
        if is_zero {
            matrix[pivot * size + pivot] = 0.0;
        }
    }
    is_covariance
}
