//! The half of a filter's step that does not depend on the measured values.
//!
//! It is a pure function of the previous covariance and the row's [`Conditions`], and most of the
//! work. So it is remembered: a settled filter, or a track like the last, only updates its mean.

use super::factor::Factor;
use super::plain::Room;
use super::sources::Sources;
use crate::kalman::algebra::arithmetic::Arithmetic;
use crate::kalman::algebra::decompose::decompose;
use crate::kalman::algebra::shape::Shape;
use crate::kalman::algebra::vectors::unrolled;
use crate::kalman::evidence::{Evidence, LOG_TAU};
use crate::kalman::model::system::Part;

/// How the state reaches a row.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Arrival {
    /// It is the sequence's first.
    Start,
    /// By the model's dynamics.
    Step,
    /// By a jump, after which nothing is known.
    Afresh,
}

/// All that a row's gains depend on, but for which cells were measured.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Conditions {
    pub arrival: Arrival,
    /// The time since the previous row, or the row's number where matrices vary by step.
    pub clock: f64,
    /// The row's own standard deviation, or negative if it has none.
    pub accuracy: f64,
}

/// What one measurement does to the mean.
#[derive(Clone)]
pub(crate) struct Update<S: Shape> {
    pub measured: bool,
    /// The row of the observation matrix, less what it shares with earlier measurements' noise.
    pub sensor: S::Vector,
    pub noise: f64,
    pub gain: S::Vector,
    /// The gain of the previous row's sources.
    pub link_gain: S::Vector,
    /// One over the innovation's variance: negative if that is infinite, and infinite if it is zero.
    pub precision: f64,
    pub log_variance: f64,
}

impl<S: Shape> Update<S> {
    /// Takes the innovation's variance, which is negative if it is infinite.
    #[inline(always)]
    pub fn set_variance(&mut self, variance: f64) {
        self.precision = 1.0 / variance;
        self.log_variance = variance.abs().ln();
    }

    /// The precision, or zero if the measurement could not be predicted or was certain.
    #[inline(always)]
    pub fn known_precision(&self) -> f64 {
        if self.is_certain() {
            0.0
        } else {
            self.precision.max(0.0)
        }
    }

    /// Whether the model allows the measurement only one value.
    #[inline(always)]
    pub fn is_certain(&self) -> bool {
        self.precision == f64::INFINITY
    }

    /// The share of an innovation that the update leaves, if that is so small that the rounding of
    /// a far-off prediction may outweigh it. The mean then needs a second correction.
    #[inline(always)]
    pub fn share_left_if_tiny(&self) -> Option<f64> {
        let left = self.noise * self.precision;
        (left < 1e-8).then_some(left.max(0.0))
    }

    #[inline(always)]
    pub fn evidence(&self, innovation: f64) -> Evidence {
        match self.precision < 0.0 {
            true => Evidence {
                diffuse: LOG_TAU + self.log_variance,
                ..Evidence::default()
            },
            false => Evidence {
                count: 1,
                squares: innovation * innovation * self.precision,
                log_variances: self.log_variance,
                diffuse: -0.0,
            },
        }
    }
}

/// One row's covariance and gains.
#[derive(Clone)]
pub(crate) struct Gains<S: Shape> {
    pub conditions: Conditions,
    /// Whether the same conditions lead from these gains to themselves.
    pub settled: bool,
    pub transition: S::Matrix,
    pub updates: S::Channels<Update<S>>,
    /// The factor of the measurement noise, row-major. Empty where that noise is independent.
    pub mixing: Vec<f64>,
    /// The covariance after the row's measurements.
    pub factor: Factor<S>,
    /// Only the smoother asks for this.
    pub link: Option<Link<S>>,
}

/// The previous row's sources, as `columns` times this row's plus an independent remainder.
#[derive(Clone)]
pub(crate) struct Link<S: Shape> {
    pub columns: S::Matrix,
    pub remainder: Factor<S>,
}

/// Scratch memory for computing gains.
#[derive(Clone)]
pub(crate) struct Scratch<S: Shape> {
    sources: Sources<S>,
    room: Room<S>,
    /// The factor of a plain covariance, where the next step cannot be plain.
    factored: Factor<S>,
}

impl<S: Shape> Scratch<S> {
    pub fn new(shape: S) -> Self {
        Self {
            sources: Sources::new(shape),
            room: Room::new(shape),
            factored: Factor::new(shape),
        }
    }
}

impl<S: Shape> Gains<S> {
    pub fn new(shape: S, linked: bool) -> Self {
        Self {
            conditions: Conditions {
                arrival: Arrival::Start,
                clock: f64::NAN,
                accuracy: f64::NAN,
            },
            settled: false,
            transition: shape.matrix(),
            updates: shape.channels(Update {
                measured: false,
                sensor: shape.vector(),
                noise: 0.0,
                gain: shape.vector(),
                link_gain: shape.vector(),
                precision: 0.0,
                log_variance: 0.0,
            }),
            mixing: Vec::new(),
            factor: Factor::new(shape),
            link: linked.then(|| Link {
                columns: shape.matrix(),
                remainder: Factor::new(shape),
            }),
        }
    }

    #[inline(always)]
    pub fn link(&self) -> &Link<S> {
        self.link.as_ref().expect("a smoother's gains are linked")
    }

    /// Whether these were computed for such a row.
    #[inline(always)]
    pub fn suit(&self, conditions: Conditions, values: &[f64]) -> bool {
        let mut cells = self.updates.iter().zip(values);
        self.conditions == conditions
            && cells.all(|(update, value)| update.measured != value.is_nan())
    }

    /// Takes the matrices of a row with these `values`, and puts its process noise in `sources`.
    #[inline(always)]
    pub fn load(
        &mut self,
        (shape, part): (S, &Part),
        row: (Conditions, &[f64]),
        sources: &mut Sources<S>,
    ) {
        part.dynamics(shape, row.0, &mut self.transition, sources.noise(shape));
        self.load_sensors((shape, part), row);
    }

    #[inline(always)]
    fn load_sensors(
        &mut self,
        (shape, part): (S, &Part),
        (conditions, values): (Conditions, &[f64]),
    ) {
        if !S::FITS_REGISTERS && self.suit(conditions, values) {
            return;
        }
        self.conditions = conditions;
        for (update, value) in self.updates.iter_mut().zip(values) {
            update.measured = !value.is_nan();
        }
        part.sensors(shape, conditions, &mut self.updates, &mut self.mixing);
        if self.updates.len() > 1 && !self.mixing.is_empty() {
            unrolled!(S, shape => self.decorrelate(shape));
        }
    }

    /// Computes the gains of a row with these `values` that follows `before`.
    #[inline(always)]
    pub fn compute(
        &mut self,
        (shape, part): (S, &Part),
        row: (Conditions, &[f64]),
        before: &Factor<S>,
        scratch: &mut Scratch<S>,
    ) {
        let (is_step, was_plain) = (
            row.0.arrival == Arrival::Step,
            !S::FITS_REGISTERS && before.is_plain,
        );
        if !S::FITS_REGISTERS
            && is_step
            && let Some(plain) = part.plain().filter(|plain| plain.suits(shape, before))
        {
            match self.conditions == row.0 {
                true => self.load_sensors((shape, part), row),
                false => self.load((shape, part), row, &mut scratch.sources),
            }
            let (matrices, factors) = (
                (&*self.transition, &mut *self.updates),
                (before, &mut self.factor),
            );
            self.settled = plain.step(shape, matrices, factors, &mut scratch.room);
            return;
        }
        if was_plain {
            scratch.factored.set_covariance(shape, &before.columns);
        }
        let before = if was_plain { &scratch.factored } else { before };
        if !S::FITS_REGISTERS && std::mem::take(&mut self.factor.is_plain) {
            // A factored step leaves what is above the diagonal as it finds it.
            self.factor.columns.fill(0.0);
        }
        if !is_step || before.is_diffuse() {
            return self.compute_diffuse((shape, part), row, before, &mut scratch.sources);
        }
        Sources::at_hand(
            shape,
            &mut scratch.sources,
            #[inline(always)]
            |sources| {
                self.load((shape, part), row, sources);
                unrolled!(S, shape => {
                    before.transform::<false>(shape, &self.transition, &mut sources.columns);
                    self.advance::<false>(shape, before, sources);
                });
            },
        );
        self.settled = !was_plain && self.factor.settle(shape, before);
    }

    #[inline(never)]
    fn compute_diffuse(
        &mut self,
        (shape, part): (S, &Part),
        row: (Conditions, &[f64]),
        before: &Factor<S>,
        sources: &mut Sources<S>,
    ) {
        self.load((shape, part), row, sources);
        match self.conditions.arrival {
            Arrival::Step => {
                before.transform::<true>(shape, &self.transition, &mut sources.columns)
            }
            _ => sources.columns[..self.transition.len()].fill(0.0),
        }
        self.advance::<true>(shape, before, sources);
        self.settled = false;
    }

    #[inline(always)]
    fn advance<const DIFFUSE: bool>(
        &mut self,
        shape: impl Arithmetic,
        before: &Factor<S>,
        sources: &mut Sources<S>,
    ) {
        match &mut self.link {
            None => sources.predict::<DIFFUSE>(shape, before, &mut self.factor),
            Some(link) => sources.predict_linked::<DIFFUSE>(shape, before, &mut self.factor, link),
        }
        for update in self.updates.iter_mut().filter(|update| update.measured) {
            let link = self.link.as_mut();
            let link = link.map(|link| (&mut *link.columns, &mut *update.link_gain));
            let (measurement, room) = (
                (&*update.sensor, update.noise),
                (&mut *update.gain, &mut *sources.blends),
            );
            let variance = self
                .factor
                .observe::<DIFFUSE>(shape, measurement, room, link);
            update.set_variance(variance);
        }
    }

    /// Turns correlated measurements into independent ones, which can be taken one at a time.
    #[inline(always)]
    fn decorrelate(&mut self, shape: impl Arithmetic) {
        let width = self.updates.len();
        for (channel, update) in self.updates.iter().enumerate() {
            if !update.measured {
                for other in 0..width {
                    self.mixing[channel * width + other] = 0.0;
                    self.mixing[other * width + channel] = 0.0;
                }
            }
        }
        decompose(&mut self.mixing, width);
        for channel in 0..width {
            let (earlier, rest) = self.updates.split_at_mut(channel);
            let shares = &self.mixing[channel * width..][..=channel];
            for (other, &share) in earlier.iter().zip(shares) {
                shape.add(&mut rest[0].sensor, -share, &other.sensor);
            }
            rest[0].noise = shares[channel];
        }
    }
}
