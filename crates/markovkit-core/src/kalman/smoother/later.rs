//! What the later rows say of a state, as the slope and curvature of their log-likelihood in its
//! mean. Going back, these need no factorisation (the modified Bryson-Frazier recursion).

use crate::kalman::algebra::arithmetic::Arithmetic;
use crate::kalman::algebra::product::sandwich;
use crate::kalman::algebra::shape::Shape;
use crate::kalman::algebra::vectors::unrolled;
use crate::kalman::covariance::factor::Factor;
use crate::kalman::covariance::gains::{Arrival, Gains};
use crate::kalman::covariance::plain::is_close;

/// The slope and curvature at one point of a sequence. The shape must have padded columns.
pub(crate) struct Later<S: Shape> {
    shape: S,
    pub slope: S::Vector,
    pub curvature: S::Matrix,
    /// Each measurement's own slope, as the last row was passed, with the noise made independent.
    pub pulls: S::Channels<f64>,
    /// The curvature before the last row's measurements.
    pub predicted: S::Matrix,
    /// After passing a step, its transposed transition times `predicted`.
    pub half: S::Matrix,
    transposed: S::Matrix,
    /// Which step's transition that is.
    clock: f64,
    zeros: S::Matrix,
    spare: S::Matrix,
    shares: S::Vector,
}

impl<S: Shape> Later<S> {
    pub fn new(shape: S) -> Self {
        Self {
            shape,
            slope: shape.vector(),
            curvature: shape.matrix(),
            pulls: shape.channels(0.0),
            predicted: shape.matrix(),
            half: shape.matrix(),
            transposed: shape.matrix(),
            clock: f64::NAN,
            zeros: shape.matrix(),
            spare: shape.matrix(),
            shares: shape.vector(),
        }
    }

    /// Starts at the end of a sequence, or of a piece that a jump follows.
    pub fn begin(&mut self) {
        self.slope.fill(0.0);
        self.curvature.fill(0.0);
        self.half.fill(0.0);
    }

    /// Writes the mean in hindsight, given the `filtered` one and its covariance.
    #[inline(always)]
    pub fn mean(
        &self,
        shape: impl Arithmetic,
        mean: &mut [f64],
        filtered: &[f64],
        covariance: &[f64],
    ) {
        shape.combine(mean, covariance, &self.slope[..shape.states()], 0);
        shape.add(mean, 1.0, filtered);
    }

    /// Writes the plain covariance in hindsight, given the `filtered` one.
    pub fn covariance(&mut self, covariance: &mut Factor<S>, filtered: &[f64]) {
        let room = (&mut *covariance.columns, &mut *self.spare);
        sandwich(self.shape, room, filtered, (filtered, &self.curvature));
        self.shape
            .diagonal(&mut covariance.weights, &covariance.columns);
        covariance.is_plain = true;
    }

    /// Takes the slope back past a row's measurements.
    #[inline(always)]
    pub fn pass_measurements(
        &mut self,
        shape: impl Arithmetic,
        gains: &Gains<S>,
        innovations: &[f64],
    ) {
        let (slope, updates) = (&mut *self.slope, gains.updates.iter().zip(innovations));
        for ((update, innovation), pull) in updates.zip(&mut *self.pulls).rev() {
            *pull = 0.0;
            if update.measured {
                *pull = update.known_precision() * innovation - shape.dot(&update.gain, slope);
                shape.add(slope, *pull, &update.sensor);
            }
        }
    }

    /// Then takes it back past the step that led to the row.
    #[inline(always)]
    pub fn pass_step(&mut self, shape: impl Arithmetic, gains: &Gains<S>) {
        if gains.conditions.arrival != Arrival::Step {
            return self.slope.fill(0.0);
        }
        if self.clock != gains.conditions.clock {
            self.clock = gains.conditions.clock;
            self.shape
                .transpose(&mut self.transposed, &gains.transition);
        }
        shape.combine(
            &mut self.shares,
            &self.transposed,
            &self.slope[..shape.states()],
            0,
        );
        std::mem::swap(&mut self.slope, &mut self.shares);
    }

    /// Takes the curvature back past the row that the slope has just passed, whose filtered
    /// `covariance` is given. Returns whether nothing changed.
    #[inline(never)]
    pub fn pass_curvature(&mut self, gains: &Gains<S>, covariance: &[f64]) -> bool {
        let (shape, predicted, shares) = (self.shape, &mut *self.predicted, &mut *self.shares);
        predicted.copy_from_slice(&self.curvature);
        unrolled!(S, shape => for update in gains.updates.iter().rev().filter(|update| update.measured) {
            let states = shape.states();
            shape.combine(shares, predicted, &update.gain[..states], 0);
            let own = update.known_precision() - shape.dot(&update.gain, shares);
            shape.add(shares, 0.5 * own, &update.sensor);
            shape.subtract(predicted, &shares[..states], &update.sensor, 0);
            shape.subtract(predicted, &update.sensor[..states], shares, 0);
        });
        if gains.conditions.arrival != Arrival::Step {
            self.begin();
            return false;
        }
        let room = (&mut *self.spare, &mut *self.half);
        sandwich(shape, room, &self.zeros, (&self.transposed, predicted));
        let is_settled = gains.settled && {
            for (state, size) in shares[..shape.states()].iter_mut().enumerate() {
                let at = state * shape.stride() + state;
                let beside_filter =
                    Some(1.0 / 64.0 / covariance[at]).filter(|size| size.is_finite());
                *size = self.spare[at].abs() + beside_filter.unwrap_or(0.0);
            }
            is_close(shape, &self.spare, &self.curvature, shares)
        };
        if !is_settled {
            std::mem::swap(&mut self.curvature, &mut self.spare);
        }
        is_settled
    }

    /// Writes the mean and covariance in hindsight of the sources of `filtered`.
    #[cold]
    pub fn write_sources(&self, filtered: &Factor<S>, mean: &mut [f64], factor: &mut Factor<S>) {
        let shape = self.shape;
        let [mut scaled, mut turn, mut covariance, mut half] = [(); 4].map(|()| shape.matrix());
        for (source, &weight) in filtered.weights[..shape.states()].iter().enumerate() {
            shape.add(
                shape.column_mut(&mut scaled, source),
                weight,
                shape.column(&filtered.columns, source),
            );
        }
        shape.transpose(&mut turn, &scaled);
        shape.combine(mean, &turn, &self.slope[..shape.states()], 0);
        sandwich(
            shape,
            (&mut covariance, &mut half),
            &self.zeros,
            (&turn, &self.curvature),
        );
        for (source, weight) in filtered.weights[..shape.states()].iter().enumerate() {
            covariance[source * shape.stride() + source] += weight;
        }
        factor.set_covariance(shape, &covariance);
    }

    /// The reverse, for the sources of the factor of a `filtered` covariance that is plain.
    #[cold]
    pub fn read_sources(&mut self, filtered: &[f64], mean: &[f64], factor: &Factor<S>) {
        let (shape, mut own) = (self.shape, Factor::new(self.shape));
        own.set_covariance(shape, filtered);
        // The inverse of D Lᵀ, by back substitution.
        let mut turn = shape.matrix();
        for source in 0..shape.states() {
            let column = shape.column_mut(&mut turn, source);
            column[source] = 1.0 / own.weights[source];
            for row in (0..source).rev() {
                column[row] = -shape.dot(shape.column(&own.columns, row), column);
            }
        }
        shape.combine(&mut self.slope, &turn, &mean[..shape.states()], 0);
        factor.expand(shape, &mut self.spare, &mut self.shares);
        for (source, weight) in own.weights[..shape.states()].iter().enumerate() {
            self.spare[source * shape.stride() + source] -= weight;
        }
        sandwich(
            shape,
            (&mut self.curvature, &mut self.half),
            &self.zeros,
            (&turn, &self.spare),
        );
    }
}
