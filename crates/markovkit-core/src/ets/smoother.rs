//! The recursion of exponential smoothing. Fitting, filtering, forecasting and simulation all
//! run this one.

use super::form::{Effect, Form, Trend};
use super::number::Number;
use super::state::{Parameters, State};

/// Doubt below this changes no digit of a forecast.
const SETTLED: f64 = 1e-17;

/// One season's indices, and which of them comes next. Empty for a season that is absent.
#[derive(Debug, Clone)]
pub(super) struct Cycle<N> {
    pub indices: Vec<N>,
    next: usize,
}

impl<N: Number> Cycle<N> {
    /// The index `skipped` steps after the next one.
    #[inline(always)]
    fn after(&self, skipped: usize) -> N {
        let mut phase = self.next + skipped;
        while phase >= self.indices.len() {
            phase -= self.indices.len();
        }
        self.indices[phase]
    }

    #[inline(always)]
    fn correct(&mut self, effect: Effect, change: N) {
        let index = &mut self.indices[self.next];
        *index = match effect {
            Effect::Additive => *index + change,
            Effect::Multiplicative => *index + *index * change,
        };
    }

    #[inline(always)]
    fn advance(&mut self) {
        self.next += 1;
        if self.next >= self.indices.len() {
            self.next = 0;
        }
    }
}

/// What was expected of a step before its value was seen.
pub(super) struct Expectation<N> {
    pub mean: N,
    /// The factor by which gaps have raised the error's variance, if they have.
    pub widening: Option<N>,
}

/// One model running over a series.
#[derive(Debug, Clone)]
pub(super) struct Smoother<N = f64> {
    pub form: Form,
    pub parameters: Parameters<N>,
    pub level: N,
    pub trend: N,
    pub cycles: [Cycle<N>; 2],
    /// `None` in a model without `rho`.
    carry: Option<N>,
    pub doubt: Option<N>,
    pub missed: u32,
    pub step: u32,
}

impl<N: Number> Smoother<N> {
    #[inline(always)]
    pub fn new(form: Form, parameters: Parameters<N>, state: &State) -> Self {
        let cycle = |season: usize| {
            let indices = state.seasons.get(season).map_or(&[][..], Vec::as_slice);
            Cycle {
                indices: indices.iter().map(|&index| index.into()).collect(),
                next: state.step as usize % indices.len().max(1),
            }
        };
        Self {
            form,
            parameters,
            level: state.level.into(),
            trend: state.trend.into(),
            cycles: [cycle(0), cycle(1)],
            carry: (parameters.rho.value() != 0.0).then(|| state.carry.into()),
            doubt: (state.doubt > 0.0).then(|| state.doubt.into()),
            missed: state.missed,
            step: state.step,
        }
    }

    /// How the seasons act and their joint index, `skipped` steps after the next one.
    #[inline(always)]
    pub fn season(&self, skipped: usize) -> Option<(Effect, N)> {
        let effect = self.form.season?;
        let [short, long] = &self.cycles;
        let mut index = short.after(skipped);
        if !long.indices.is_empty() {
            index = effect.apply(index, long.after(skipped));
        }
        Some((effect, index))
    }

    /// The mean `skipped` steps after the next one, given how many times the trend has been
    /// added by then and what is left of the carried error.
    #[inline(always)]
    pub fn look_ahead(&self, skipped: usize, trend_steps: N, carry_left: N) -> N {
        let mut base = self.level;
        if self.form.trend != Trend::None {
            base = base + trend_steps * self.trend;
        }
        if let Some(carry) = self.carry {
            base = base + carry_left * carry;
        }
        match self.season(skipped) {
            Some((effect, index)) => effect.apply(base, index),
            None => base,
        }
    }

    /// Takes one step. NaN is a gap, over which the state moves on uncorrected.
    #[inline(always)]
    pub fn step(&mut self, value: f64) -> Expectation<N> {
        if self.form.trend == Trend::Damped {
            self.trend = self.parameters.phi * self.trend;
        }
        if self.form.trend != Trend::None {
            self.level = self.level + self.trend;
        }
        let mut mean = self.level;
        if let Some(carry) = &mut self.carry {
            *carry = self.parameters.rho * *carry;
            mean = mean + *carry;
        }
        let mut adjusted = N::from(value);
        if let Some((effect, index)) = self.season(0) {
            mean = effect.apply(mean, index);
            adjusted = effect.remove(adjusted, index);
        }
        let mut widening = None;
        if value.is_nan() {
            self.missed = self.missed.saturating_add(1);
        } else {
            widening = self.correct(adjusted);
        }
        self.cycles[0].advance();
        self.cycles[1].advance();
        self.step = self.step.saturating_add(1);
        Expectation { mean, widening }
    }

    /// Moves the state toward a seasonally adjusted value.
    #[inline(always)]
    fn correct(&mut self, adjusted: N) -> Option<N> {
        let (base, alpha) = (self.level, self.parameters.alpha);
        let mut error = adjusted - base;
        if let Some(carry) = &mut self.carry {
            *carry = error;
        }
        if self.missed > 0 {
            self.doubt = Some(doubt_after_gap(self.parameters, self.doubt, self.missed));
            self.missed = 0;
        }
        let mut widening = None;
        if let Some(doubt) = self.doubt {
            // The Kalman update of an uncertain level: it takes more of the error than `alpha`
            // would give it, and the other components take less.
            let (total, kept) = (N::from(1.0) + doubt, N::from(1.0) - alpha);
            let share = total.recip();
            error = error * share;
            self.level = self.level + doubt * error;
            self.doubt = Some(doubt * share * kept * kept).filter(|left| left.value() > SETTLED);
            widening = Some(total);
        }
        self.level = self.level + alpha * error;
        if self.form.trend != Trend::None {
            self.trend = self.trend + self.parameters.beta * error;
        }
        if let Some(effect) = self.form.season {
            if effect == Effect::Multiplicative {
                // Only a ratio of positive numbers keeps the indices positive.
                if base.value() <= 0.0 || adjusted.value() <= 0.0 {
                    return widening;
                }
                error = error * base.recip();
            }
            self.cycles[0].correct(effect, self.parameters.gamma * error);
            if !self.cycles[1].indices.is_empty() {
                self.cycles[1].correct(effect, self.parameters.gamma2 * error);
            }
        }
        widening
    }
}

/// Adds the variance that `missed` unseen errors have left in the level.
#[cold]
fn doubt_after_gap<N: Number>(parameters: Parameters<N>, before: Option<N>, missed: u32) -> N {
    let mut doubt = before.unwrap_or(0.0.into());
    let mut through_trend = N::from(0.0);
    for _ in 0..missed {
        through_trend = parameters.phi * (through_trend + parameters.beta);
        let effect = parameters.alpha + through_trend;
        doubt = doubt + effect * effect;
    }
    doubt
}

impl Smoother {
    /// The factor by which gaps raise the variance of the next error.
    pub fn widening(&self) -> f64 {
        1.0 + doubt_after_gap(self.parameters, self.doubt, self.missed)
    }

    /// Like [`Smoother::season`], for the step just taken.
    pub fn last_season(&self) -> Option<(Effect, f64)> {
        let effect = self.form.season?;
        let last = |cycle: &Cycle<f64>| {
            cycle.indices[..cycle.next]
                .last()
                .or(cycle.indices.last())
                .copied()
        };
        let indices = self.cycles.iter().filter_map(last);
        Some((
            effect,
            indices.reduce(|short, long| effect.apply(short, long))?,
        ))
    }

    /// Goes to `step`, which may be before the start, and sets the level so that `value` comes next.
    pub fn jump(&mut self, step: i64, value: f64) {
        for cycle in &mut self.cycles {
            let period = cycle.indices.len().max(1) as i64;
            // Steps before the start cannot be counted, so there the indices turn instead.
            cycle.indices.rotate_right((-step.min(0) % period) as usize);
            cycle.next = (step.max(0) % period) as usize;
        }
        self.step = u32::try_from(step.max(0)).unwrap_or(u32::MAX);
        let adjusted = self
            .season(0)
            .map_or(value, |(effect, index)| effect.remove(value, index));
        self.level = adjusted - self.parameters.phi * self.trend;
        self.carry = self.carry.map(|_| 0.0);
        (self.doubt, self.missed) = (None, 0);
    }

    /// The state now. It shares the seasons of `earlier` if they have not changed.
    pub fn state(&self, earlier: &State) -> State {
        let seasons = self.cycles.iter().map(|cycle| &cycle.indices);
        let seasons = seasons.filter(|indices| !indices.is_empty());
        State {
            step: self.step,
            level: self.level,
            trend: self.trend,
            seasons: if seasons.clone().eq(earlier.seasons.iter()) {
                earlier.seasons.clone()
            } else {
                seasons.cloned().collect::<Vec<_>>().into()
            },
            carry: self.carry.unwrap_or(0.0),
            missed: self.missed,
            doubt: self.doubt.unwrap_or(0.0),
        }
    }
}
