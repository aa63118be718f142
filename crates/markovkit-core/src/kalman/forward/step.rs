//! The filter of one part: its state, and its step.

use std::sync::Arc;

use crate::kalman::algebra::arithmetic::Arithmetic;
use crate::kalman::algebra::shape::Shape;
use crate::kalman::algebra::vectors::unrolled;
use crate::kalman::covariance::factor::{CANCELLED, Factor};
use crate::kalman::covariance::gains::{Arrival, Conditions, Gains, Scratch};
use crate::kalman::evidence::Evidence;
use crate::kalman::model::system::{Law, Part};
use crate::kalman::tracks::{Reading, Verdict};

/// What is believed of one part of the state.
#[derive(Clone)]
pub(crate) struct Belief<S: Shape> {
    pub mean: S::Vector,
    pub factor: Factor<S>,
}

/// Follows one part from row to row.
///
/// It keeps a tape of gains, each computed from the one before. A sequence whose rows have the
/// same conditions as the last sequence's walks along the tape and computes nothing.
#[derive(Clone)]
pub(crate) struct PartFilter<S: Shape> {
    pub shape: S,
    pub part: Arc<Part>,
    pub mean: S::Vector,
    /// Each measurement's innovation in the last step, if it was measured.
    pub innovations: S::Channels<f64>,
    pub tape: Vec<Gains<S>>,
    /// Where on the tape the last row's gains are.
    pub slot: usize,
    /// How many gains have been computed.
    pub computed: usize,
    /// Slots below this follow one from another.
    valid: usize,
    /// From this slot on, two slots take turns.
    capacity: usize,
    /// How many of its measurements in a row were just rejected.
    pub rejections: usize,
    earlier_mean: S::Vector,
    earlier_slot: usize,
    values: S::Channels<f64>,
    scratch: Scratch<S>,
    /// Whether any covariance so far was too large for a float.
    overflowed: bool,
}

impl<S: Shape> PartFilter<S> {
    /// A filter that remembers the gains of `rows` rows, with links for a smoother if `linked`.
    pub fn new(part: &Arc<Part>, rows: usize, linked: bool) -> Self {
        let shape = part.shape::<S>();
        Self {
            shape,
            part: Arc::clone(part),
            mean: shape.vector(),
            innovations: shape.channels(0.0),
            tape: vec![Gains::new(shape, linked)],
            slot: 0,
            computed: 0,
            valid: 1,
            capacity: if rows == 0 { 0 } else { rows + 1 },
            rejections: 0,
            earlier_mean: shape.vector(),
            earlier_slot: 0,
            values: shape.channels(0.0),
            scratch: Scratch::new(shape),
            overflowed: false,
        }
    }

    #[inline(always)]
    pub fn gains(&self) -> &Gains<S> {
        &self.tape[self.slot]
    }

    pub fn belief(&self) -> Belief<S> {
        Belief {
            mean: self.mean.clone(),
            factor: self.gains().factor.clone(),
        }
    }

    /// Goes on from this mean and covariance.
    #[inline]
    pub fn restore(&mut self, mean: &[f64], factor: &Factor<S>) {
        self.mean.copy_from_slice(mean);
        self.rewind().copy_from(factor);
    }

    /// Forgets the tape, and returns the covariance to go on from.
    #[inline]
    pub fn rewind(&mut self) -> &mut Factor<S> {
        (self.slot, self.valid, self.tape[0].settled) = (0, 1, false);
        &mut self.tape[0].factor
    }

    /// Whether a number has grown too large for a float. An axis that is not measured may have no mean.
    pub fn has_overflowed(&self) -> bool {
        let is_matrices = matches!(self.part.law, Law::Matrices(_));
        let is_lost = |mean: &f64| {
            mean.is_infinite() || mean.is_nan() && (is_matrices || self.was_measured())
        };
        self.overflowed || self.mean.iter().any(is_lost)
    }

    /// Forgets the count of rejections, and any overflow.
    #[inline]
    pub fn reset(&mut self) {
        if std::mem::take(&mut self.overflowed) {
            self.rewind();
        }
        self.rejections = 0;
    }

    /// Goes on from where `other` is, or from where it was before its last step if `earlier`.
    pub fn follow(&mut self, other: &Self, earlier: bool) {
        match earlier {
            true => self.restore(&other.earlier_mean, &other.tape[other.earlier_slot].factor),
            false => self.restore(&other.mean, &other.gains().factor),
        }
    }

    pub fn was_measured(&self) -> bool {
        self.gains().updates.iter().any(|update| update.measured)
    }

    /// Takes back the last step.
    pub fn undo(&mut self) {
        self.mean.copy_from_slice(&self.earlier_mean);
        self.slot = self.earlier_slot;
        self.valid = self.valid.min(self.slot + 1);
    }

    /// Moves to the next row and takes in its measurements.
    #[inline(always)]
    pub fn step(&mut self, reading: &Reading<'_>) -> Evidence {
        let mut conditions = reading.conditions;
        if reading.verdict == Verdict::Jump && conditions.arrival == Arrival::Step {
            conditions.arrival = Arrival::Afresh;
        }
        for (value, &channel) in self.values.iter_mut().zip(&self.part.channels) {
            let is_outlier = reading.verdict == Verdict::Outlier;
            *value = if is_outlier {
                f64::NAN
            } else {
                reading.values[channel]
            };
        }
        if conditions.arrival == Arrival::Start {
            self.slot = 0;
        }
        self.earlier_slot = self.slot;
        if !(self.gains().settled && self.gains().suit(conditions, &self.values)) {
            let next = if self.slot > self.capacity {
                self.capacity
            } else {
                self.slot + 1
            };
            if !(next < self.valid && self.tape[next].suit(conditions, &self.values)) {
                self.compute(next, conditions);
            }
            self.slot = next;
        }
        let (shape, gains) = (self.shape, &self.tape[self.slot]);
        std::mem::swap(&mut self.mean, &mut self.earlier_mean);
        let mut in_registers = S::FITS_REGISTERS.then(|| shape.vector());
        let mean = &mut **in_registers.as_mut().unwrap_or(&mut self.mean);
        let (part, earlier) = (&*self.part, &*self.earlier_mean);
        let (values, innovations) = (&mut *self.values, &mut *self.innovations);
        let evidence = unrolled!(S, shape => {
            part.advance(shape, gains, earlier, reading.inputs, mean);
            update_mean(shape, gains, mean, values, innovations)
        });
        if let Some(mean) = in_registers {
            self.mean = mean;
        }
        evidence
    }

    /// Computes the gains that follow the last row's into slot `next`.
    #[inline(never)]
    fn compute(&mut self, next: usize, conditions: Conditions) {
        if next == self.tape.len() {
            self.tape
                .push(Gains::new(self.shape, self.tape[0].link.is_some()));
        }
        let [before, gains] =
            (self.tape.get_disjoint_mut([self.slot, next])).expect("a slot is followed by another");
        gains.compute(
            (self.shape, &self.part),
            (conditions, &self.values),
            &before.factor,
            &mut self.scratch,
        );
        self.overflowed |= gains.factor.has_overflowed();
        self.valid = (next + 1).min(self.capacity);
        self.computed += 1;
    }
}

/// Takes a row's measured `values` into the predicted `mean`, one at a time.
#[inline(always)]
fn update_mean<S: Shape>(
    shape: impl Arithmetic,
    gains: &Gains<S>,
    mean: &mut [f64],
    values: &mut [f64],
    innovations: &mut [f64],
) -> Evidence {
    let mut evidence = Evidence {
        squares: -0.0,
        log_variances: -0.0,
        ..Evidence::default()
    };
    for (channel, update) in gains.updates.iter().enumerate() {
        if !update.measured {
            values[channel] = 0.0;
            continue;
        }
        if channel > 0 && !gains.mixing.is_empty() {
            let shares = &gains.mixing[channel * gains.updates.len()..][..channel];
            let shared = shares
                .iter()
                .zip(&*values)
                .map(|(share, value)| share * value);
            values[channel] -= shared.sum::<f64>();
        }
        let value = values[channel];
        let innovation = value - shape.dot(&update.sensor, mean);
        shape.add(mean, innovation, &update.gain);
        innovations[channel] = innovation;
        if let Some(left) = update.share_left_if_tiny() {
            let rounding = value - shape.dot(&update.sensor, mean) - innovation * left;
            shape.add(mean, rounding, &update.gain);
        }
        if !update.is_certain() {
            evidence += update.evidence(innovation);
        } else if innovation.abs()
            > CANCELLED
                * mean
                    .iter()
                    .fold(value.abs(), |most, entry| entry.abs().max(most))
        {
            evidence.squares = f64::INFINITY;
        }
    }
    evidence
}
