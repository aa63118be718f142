//! The filter of one part: its state, and its step.

use super::evidence::{Evidence, gross};
use super::factor::{CANCELLED, Factor};
use super::gains::{Arrival, Conditions, Gains};
use super::shape::Shape;
use super::sources::Sources;
use super::system::Part;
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
    /// How many of its measurements in a row were just rejected.
    pub rejections: usize,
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
            rejections: 0,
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

    /// Goes on from where `other` is, or from where it was before its last step if `earlier`.
    fn follow(&mut self, other: &Self, earlier: bool) {
        match earlier {
            true => self.restore(&other.earlier_mean, &other.tape[other.earlier_slot].factor),
            false => self.restore(&other.mean, &other.gains().factor),
        }
    }

    fn was_measured(&self) -> bool {
        self.gains().updates.iter().any(|update| update.measured)
    }

    /// Takes back the last step.
    fn undo(&mut self) {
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
        let mean = in_registers.as_mut().unwrap_or(&mut self.mean);
        self.part
            .advance(shape, gains, &self.earlier_mean, reading.inputs, mean);
        let evidence = update_mean(shape, gains, mean, &mut self.values, &mut self.innovations);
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
            (self.shape, self.part),
            (conditions, &self.values),
            &before.factor,
            &mut self.sources,
        );
        self.valid = (next + 1).min(self.capacity);
        self.computed += 1;
    }
}

/// Takes a row's measured `values` into the predicted `mean`, one at a time.
#[inline(always)]
fn update_mean<S: Shape>(
    shape: S,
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

/// The filters of all parts, stepping together.
#[derive(Clone)]
pub(super) struct Filter<'a, S: Shape> {
    pub parts: Vec<PartFilter<'a, S>>,
    /// Whether any part may have rejections on its count.
    pub is_wary: bool,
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
            is_wary: false,
        }
    }

    /// Goes on from where `other` is, or from where it was before its last step if `earlier`.
    pub fn follow(&mut self, other: &Self, earlier: bool) {
        (self.parts.iter_mut().zip(&other.parts))
            .for_each(|(part, other)| part.follow(other, earlier));
    }

    #[inline(always)]
    fn step_inline(&mut self, reading: &Reading<'_>) -> Evidence {
        let mut evidence = Evidence::default();
        for part in &mut self.parts {
            evidence += part.step(reading);
        }
        evidence
    }

    /// Moves to the next row and takes in its measurements.
    #[inline(never)]
    pub fn step(&mut self, reading: &Reading<'_>) -> Evidence {
        self.step_inline(reading)
    }

    /// Like [`Self::step`], but if `rejects`, a gross error is set aside or starts the filter
    /// afresh. Such a row counts as one at the limit of what is kept.
    #[inline(always)]
    pub fn judge(&mut self, reading: &Reading<'_>, rejects: bool) -> (Evidence, Verdict) {
        let evidence = self.step_inline(reading);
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
        if self.is_wary {
            self.relax();
        }
        (evidence, reading.verdict)
    }

    /// Each part keeps its own count, or one sensor's good rows would hide another's lock-out.
    #[cold]
    fn relax(&mut self) {
        let measured = self.parts.iter_mut().filter(|part| part.was_measured());
        measured.for_each(|part| part.rejections = 0);
        self.is_wary = self.parts.iter().any(|part| part.rejections > 0);
    }

    #[cold]
    fn reject(&mut self, reading: &Reading<'_>) -> Verdict {
        for part in &mut self.parts {
            part.rejections += usize::from(part.was_measured());
            part.undo();
        }
        self.is_wary = self
            .parts
            .iter()
            .all(|part| part.rejections <= Self::PATIENCE);
        if !self.is_wary {
            self.parts.iter_mut().for_each(|part| part.rejections = 0);
        }
        let verdict = if self.is_wary {
            Verdict::Outlier
        } else {
            Verdict::Jump
        };
        self.step(&reading.judged(verdict));
        verdict
    }
}
