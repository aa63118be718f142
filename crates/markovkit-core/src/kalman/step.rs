//! The filter of one part: its state, and its step.

use std::f64::consts::TAU;

use super::evidence::{Evidence, gross};
use super::factor::{CANCELLED, Factor};
use super::gains::{Arrival, Gains};
use super::shape::Shape;
use super::sources::Sources;
use super::system::{Law, Part};
use super::tracks::{Reading, Verdict};

/// What is believed of one part of the state.
#[derive(Clone)]
pub(super) struct Belief<S: Shape> {
    pub mean: S::Vector,
    pub factor: Factor<S>,
}

/// Follows one part from row to row.
///
/// It keeps a tape of gains, each computed from the one before. A sequence whose rows have the
/// same conditions as the last sequence's walks along the tape and computes nothing.
#[derive(Clone)]
pub(super) struct PartFilter<'a, S: Shape> {
    pub shape: S,
    pub part: &'a Part,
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
    earlier_mean: S::Vector,
    earlier_slot: usize,
    values: S::Channels<f64>,
    sources: Sources<S>,
}

impl<'a, S: Shape> PartFilter<'a, S> {
    /// A filter that remembers the gains of `rows` rows, with links for a smoother if `linked`.
    pub fn new(part: &'a Part, rows: usize, linked: bool) -> Self {
        let shape = part.shape::<S>();
        Self {
            shape,
            part,
            mean: shape.vector(),
            innovations: shape.channels(0.0),
            tape: vec![Gains::new(shape, linked)],
            slot: 0,
            computed: 0,
            valid: 1,
            capacity: if rows == 0 { 0 } else { rows + 1 },
            earlier_mean: shape.vector(),
            earlier_slot: 0,
            values: shape.channels(0.0),
            sources: Sources::new(shape),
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
        self.tape[0].factor.copy_from(factor);
        self.tape[0].settled = false;
        (self.slot, self.valid) = (0, 1);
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
                if next == self.tape.len() {
                    self.lengthen_tape();
                }
                let [before, gains] = (self.tape.get_disjoint_mut([self.slot, next]))
                    .expect("a slot is followed by another");
                let row = (conditions, &*self.values);
                gains.compute(
                    (self.shape, self.part),
                    row,
                    &before.factor,
                    &mut self.sources,
                );
                self.valid = (next + 1).min(self.capacity);
                self.computed += 1;
            }
            self.slot = next;
        }
        self.predict_mean(reading.inputs);
        self.update_mean()
    }

    #[cold]
    fn lengthen_tape(&mut self) {
        self.tape
            .push(Gains::new(self.shape, self.tape[0].link.is_some()));
    }

    #[inline(always)]
    fn predict_mean(&mut self, inputs: &[f64]) {
        let (shape, gains) = (self.shape, &self.tape[self.slot]);
        self.earlier_mean.copy_from_slice(&self.mean);
        if gains.conditions.arrival == Arrival::Start {
            return match &self.part.law {
                Law::Matrices(blocks) => self.mean.copy_from_slice(&blocks.start_mean),
                Law::Motion(_) => self.mean.fill(0.0),
            };
        }
        self.part
            .advance(shape, gains, &self.earlier_mean, inputs, &mut self.mean);
    }

    #[inline(always)]
    fn update_mean(&mut self) -> Evidence {
        let (shape, gains) = (self.shape, &self.tape[self.slot]);
        let mut evidence = Evidence::default();
        for (channel, update) in gains.updates.iter().enumerate() {
            if !update.measured {
                self.values[channel] = 0.0;
                continue;
            }
            if channel > 0 && !gains.mixing.is_empty() {
                let shares = &gains.mixing[channel * gains.updates.len()..][..channel];
                let shared = shares
                    .iter()
                    .zip(&*self.values)
                    .map(|(share, value)| share * value);
                self.values[channel] -= shared.sum::<f64>();
            }
            let value = self.values[channel];
            let innovation = value - shape.dot(&update.sensor, &self.mean);
            shape.add(&mut self.mean, innovation, &update.gain);
            self.innovations[channel] = innovation;
            let left = update.noise * update.precision;
            if left < 1e-8 {
                // The prediction may have been so far off that its rounding outweighs the noise.
                let rounding =
                    value - shape.dot(&update.sensor, &self.mean) - innovation * left.max(0.0);
                shape.add(&mut self.mean, rounding, &update.gain);
            }
            if update.precision < 0.0 {
                evidence.diffuse += TAU.ln() + update.log_variance;
            } else if update.precision < f64::INFINITY {
                evidence.count += 1;
                evidence.squares += innovation * innovation * update.precision;
                evidence.log_variances += update.log_variance;
            } else if innovation.abs() > CANCELLED * largest(&self.mean).max(value.abs()) {
                // The model is certain of this measurement, and wrong.
                evidence.squares = f64::INFINITY;
            }
        }
        evidence
    }
}

#[cold]
fn largest(values: &[f64]) -> f64 {
    values.iter().fold(0.0, |most, value| value.abs().max(most))
}

/// The filters of all parts, stepping together.
#[derive(Clone)]
pub(super) struct Filter<'a, S: Shape> {
    pub parts: Vec<PartFilter<'a, S>>,
    /// Rows in a row that were just rejected.
    pub rejections: usize,
}

impl<'a, S: Shape> Filter<'a, S> {
    /// Rejections in a row after which the filter, not the data, is taken to be wrong.
    const PATIENCE: usize = 3;

    /// A filter that remembers the gains of `rows` rows.
    pub fn new(parts: &'a [Part], rows: usize) -> Self {
        Self {
            parts: parts
                .iter()
                .map(|part| PartFilter::new(part, rows, false))
                .collect(),
            rejections: 0,
        }
    }

    /// Goes on from where `other` is.
    #[inline]
    pub fn follow(&mut self, other: &Self) {
        for (part, other) in self.parts.iter_mut().zip(&other.parts) {
            part.restore(&other.mean, &other.gains().factor);
        }
    }

    #[inline(always)]
    pub fn step(&mut self, reading: &Reading<'_>) -> Evidence {
        let mut evidence = Evidence::default();
        for part in &mut self.parts {
            evidence += part.step(reading);
        }
        evidence
    }

    /// Like [`Self::step`], but if `rejects`, a gross error is set aside or starts the filter
    /// afresh. Such a row counts as one at the limit of what is kept.
    #[inline(always)]
    pub fn judge(&mut self, reading: &Reading<'_>, rejects: bool) -> (Evidence, Verdict) {
        let evidence = self.step(reading);
        if rejects && evidence.squares > gross(0) && evidence.squares > gross(evidence.count) {
            let squares = gross(evidence.count);
            return (
                Evidence {
                    squares,
                    ..evidence
                },
                self.reject(reading),
            );
        }
        if evidence.count > 0 {
            self.rejections = 0;
        }
        (evidence, reading.verdict)
    }

    #[cold]
    fn reject(&mut self, reading: &Reading<'_>) -> Verdict {
        self.parts.iter_mut().for_each(PartFilter::undo);
        self.rejections = (self.rejections + 1) % (Self::PATIENCE + 1);
        let verdict = if self.rejections == 0 {
            Verdict::Jump
        } else {
            Verdict::Outlier
        };
        self.step(&reading.judged(verdict));
        verdict
    }
}
