//! What a caller can ask of a fit.

use super::form::{Effect, Form, Trend};
use crate::{Error, Result};

/// The longest season, in steps: more than a year of minutes.
pub const MAX_PERIOD: usize = 1_000_000;

/// How a series' model is arrived at.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Method {
    /// A weighted combination of smoothing models and the Theta method.
    #[default]
    Auto,
    /// The one form of lowest AICc.
    Aicc,
    /// `AAA` or `MAM`, whichever has the lower AICc.
    HoltWinters,
    /// This form.
    Form(Form),
}

/// Numbers that are given and not estimated. Only models that have them all are tried.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Fixed {
    /// The level's smoothing rate.
    pub alpha: Option<f64>,
    /// The trend's smoothing rate.
    pub beta: Option<f64>,
    /// The season's smoothing rate.
    pub gamma: Option<f64>,
    /// The second season's smoothing rate.
    pub gamma2: Option<f64>,
    /// The trend's damping.
    pub phi: Option<f64>,
    /// The level before the first step.
    pub level: Option<f64>,
    /// The trend before the first step.
    pub trend: Option<f64>,
    /// The indices of the first cycle of the only season.
    pub season: Option<Vec<f64>>,
}

impl Fixed {
    pub(super) fn has_trend(&self) -> bool {
        self.beta.or(self.phi).or(self.trend).is_some()
    }

    pub(super) fn has_season(&self) -> bool {
        self.gamma.or(self.gamma2).is_some() || self.season.is_some()
    }

    pub(super) fn suits(&self, form: Form) -> bool {
        (form.trend != Trend::None || !self.has_trend())
            && (form.trend == Trend::Damped || self.phi.is_none())
            && (form.season.is_some() || !self.has_season())
    }
}

/// Everything that steers a fit.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Settings {
    /// How the model is arrived at.
    pub method: Method,
    /// The seasons' lengths in steps, shortest first. `None` works them out from the values.
    pub periods: Option<Vec<usize>>,
    /// What is not to be estimated.
    pub fixed: Fixed,
}

impl Settings {
    /// Refuses settings that no series could satisfy.
    pub fn check(&self) -> Result<()> {
        self.check_periods()
            .and_then(|()| self.check_fixed())
            .map_err(Error::Model)
    }

    fn check_periods(&self) -> Result<(), String> {
        let periods = self.periods.as_deref().unwrap_or_default();
        if periods.len() > 2 || !periods.is_sorted_by(|a, b| a < b) {
            return Err("season takes one period, or a shorter and a longer one".into());
        }
        match periods.iter().find(|p| !(2..=MAX_PERIOD).contains(p)) {
            Some(period) => Err(format!(
                "a season is 2 to {MAX_PERIOD} steps long, not {period}"
            )),
            None => Ok(()),
        }
    }

    fn check_fixed(&self) -> Result<(), String> {
        let fixed = &self.fixed;
        let names = ["alpha", "beta", "gamma", "the second gamma", "phi"];
        let rates = [
            fixed.alpha,
            fixed.beta,
            fixed.gamma,
            fixed.gamma2,
            fixed.phi,
        ];
        for (name, rate) in names.into_iter().zip(rates) {
            if let Some(rate) = rate.filter(|rate| !(0.0..=1.0).contains(rate)) {
                return Err(format!("{name} must be from 0 to 1, not {rate}"));
            }
        }
        let indices = fixed.season.as_deref().unwrap_or_default();
        let mut states = fixed.level.iter().chain(&fixed.trend).chain(indices);
        if states.any(|value| !value.is_finite()) {
            return Err("the initial level, trend and season must be finite numbers".into());
        }
        if let Method::Form(form) = self.method
            && !fixed.suits(form)
        {
            return Err(format!(
                "{form} lacks a parameter that was given: beta needs a trend, phi a damped trend \
                 (Ad) and gamma a season"
            ));
        }
        if self.method == Method::HoltWinters && fixed.phi.is_some() {
            return Err("holt-winters has no phi; its damped forms are AAdA and MAdM".into());
        }
        if fixed.season.is_none() {
            return Ok(());
        }
        let Method::Form(form) = self.method else {
            return Err("an initial season needs a model code, such as AAA or MAM".into());
        };
        if indices.len() < 2 || self.periods.as_ref().is_some_and(|p| p != &[indices.len()]) {
            return Err("the initial season needs one index for each step of one season".into());
        }
        if form.season == Some(Effect::Multiplicative) && indices.iter().any(|&i| i <= 0.0) {
            return Err("the indices of a multiplicative season must be positive".into());
        }
        Ok(())
    }
}
