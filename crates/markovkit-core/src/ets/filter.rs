//! A fitted model running over a series, one step at a time.

use std::borrow::Cow;
use std::f64::consts::TAU;

use serde::{Deserialize, Serialize};

use super::form::Effect;
use super::model::{Fit, Member, Sign};
use super::smoother::Smoother;
use super::state::State;
use crate::{Result, job};

/// The members of a [`Fit`] at some point of a series. Batch and live filtering both use it.
#[derive(Debug, Clone)]
pub struct Filter<'a> {
    pub(super) fit: Cow<'a, Fit>,
    pub(super) smoothers: Vec<Smoother>,
    /// The fit's sign, until a value contradicts it.
    pub(super) sign: Sign,
}

/// All that a [`Filter`] knows beyond its fit.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Bookmark {
    states: Vec<State>,
    sign: Sign,
}

/// One step of a filter. In a combination each number is the members' weighted mean.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Step {
    /// The level after the step.
    pub level: f64,
    /// The trend after the step.
    pub trend: f64,
    /// This step's seasonal index after it: a factor for a single multiplicative model, and in
    /// the data's units otherwise.
    pub season: f64,
    /// The forecast for this step, from the earlier ones.
    pub fitted: f64,
    /// The value less `fitted`, or NaN in a gap.
    pub error: f64,
    /// The standard deviation of `error`.
    pub sd: f64,
}

impl Step {
    /// The Gaussian log-density of the value, or zero in a gap.
    pub fn log_likelihood(&self) -> f64 {
        if self.error.is_nan() {
            return 0.0;
        }
        // The model of a constant has no spread, but a value is only known to its last digit.
        let sd = self
            .sd
            .max(f64::EPSILON * self.fitted.abs())
            .max(f64::MIN_POSITIVE);
        -0.5 * (TAU.ln() + (self.error / sd).powi(2)) - sd.ln()
    }
}

impl<'a> Filter<'a> {
    /// Resumes from one state for each member.
    pub(super) fn resume<'s>(fit: &'a Fit, states: impl IntoIterator<Item = &'s State>) -> Self {
        let smoother =
            |(member, state): (&Member, _)| Smoother::new(member.form, member.parameters, state);
        Self {
            fit: Cow::Borrowed(fit),
            smoothers: fit.members.iter().zip(states).map(smoother).collect(),
            sign: fit.sign,
        }
    }

    /// Before the first step of the series that was fitted.
    pub fn at_start(fit: &'a Fit) -> Self {
        Self::resume(fit, fit.members.iter().map(|member| &member.start))
    }

    /// After the last step of the series that was fitted.
    pub fn at_end(fit: &'a Fit) -> Self {
        Self::resume(fit, fit.members.iter().map(Member::latest))
    }

    /// Before a history whose first value is `first`, `offset` steps after the fitted series began.
    ///
    /// The fit knows its state at its own start and end. Anywhere else the trend and the seasons
    /// come from one of those, and the level from `first`.
    pub fn at(fit: &'a Fit, offset: i64, first: f64) -> Self {
        let end = i64::from(fit.members[0].latest().step);
        if offset == 0 {
            return Self::at_start(fit);
        } else if offset == end {
            return Self::at_end(fit);
        }
        let mut filter = if offset < end {
            Self::at_start(fit)
        } else {
            Self::at_end(fit)
        };
        for smoother in &mut filter.smoothers {
            smoother.jump(offset, first);
        }
        filter
    }

    /// Where it stood when `bookmark` was made, unless that is not of this fit.
    pub fn at_bookmark(fit: &'a Fit, bookmark: &Bookmark) -> Option<Self> {
        let Bookmark { states, sign } = bookmark;
        let fits = states.len() == fit.members.len()
            && fit
                .members
                .iter()
                .zip(states)
                .all(|(member, state)| member.has_seasons_of(state));
        fits.then(|| Self {
            sign: *sign,
            ..Self::resume(fit, states)
        })
    }

    /// Where it stands.
    pub fn bookmark(&self) -> Bookmark {
        Bookmark {
            states: self.states(),
            sign: self.sign,
        }
    }

    /// The same filter, with a copy of its fit.
    pub fn into_owned(self) -> Filter<'static> {
        Filter {
            fit: Cow::Owned(self.fit.into_owned()),
            smoothers: self.smoothers,
            sign: self.sign,
        }
    }

    /// Each member's state.
    pub(super) fn states(&self) -> Vec<State> {
        let members = self.fit.members.iter().zip(&self.smoothers);
        members
            .map(|(member, smoother)| smoother.state(&member.start))
            .collect()
    }

    /// Takes all of `values`, and shows each step to `visit` with its index.
    pub fn run(&mut self, values: &[f64], mut visit: impl FnMut(usize, Step)) -> Result<()> {
        for (index, &value) in values.iter().enumerate() {
            pause(index)?;
            visit(index, self.step(value));
        }
        Ok(())
    }

    /// Takes the next value, or NaN for a gap.
    pub fn step(&mut self, value: f64) -> Step {
        let mut step = Step::default();
        for (member, smoother) in self.fit.members.iter().zip(&mut self.smoothers) {
            let expected = smoother.step(value);
            let sd = member.sd_at(expected.mean) * expected.widening.map_or(1.0, f64::sqrt);
            step.level += member.weight * smoother.level;
            step.trend += member.weight * smoother.trend;
            step.season += member.weight * self.fit.shown_season(smoother);
            step.fitted += member.weight * expected.mean;
            step.sd += member.weight * sd;
        }
        step.fitted = self.sign.clamp(step.fitted);
        step.error = value - step.fitted;
        if !value.is_nan() && self.sign.clamp(value) != value {
            self.sign = Sign::Any;
        }
        step
    }
}

/// Lets a long run over steps be stopped now and then.
#[inline]
pub(super) fn pause(index: usize) -> Result<()> {
    if index as u16 == u16::MAX {
        job::checkpoint()
    } else {
        Ok(())
    }
}

impl Fit {
    /// The season of the step that a member has just taken, as [`Step::season`] describes it.
    pub(super) fn shown_season(&self, smoother: &Smoother) -> f64 {
        match smoother.last_season() {
            Some((Effect::Multiplicative, index)) if self.single().is_none() => {
                smoother.level * (index - 1.0)
            }
            Some((_, index)) => index,
            None => 0.0,
        }
    }
}

impl Member {
    /// Whether the seasons of `state` are as long as its own.
    pub(super) fn has_seasons_of(&self, state: &State) -> bool {
        self.start
            .seasons
            .iter()
            .map(Vec::len)
            .eq(state.seasons.iter().map(Vec::len))
    }

    /// The standard deviation of a one-step error where `mean` is expected.
    pub(super) fn sd_at(&self, mean: f64) -> f64 {
        match self.form.error {
            Effect::Additive => self.sd,
            Effect::Multiplicative => self.sd * mean.abs(),
        }
    }
}
