//! The fitted model of one series.

use std::collections::BTreeMap;
use std::f64::consts::TAU;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::form::Form;
use super::state::{Parameters, State, is_default, one};

/// One or more smoothing models of a series, whose forecasts are averaged.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "SeriesModel")]
pub struct Fit {
    /// How many values it was fitted on. Zero means that its numbers are known, not estimated.
    #[serde(default)]
    pub observations: u32,
    /// The side of zero that forecasts keep to.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sign: Sign,
    /// The models that are averaged.
    pub members: Vec<Member>,
    /// The models that were tried.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub candidates: Vec<Candidate>,
    /// Where the fit fell short of what was asked.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<Note>,
}

impl Fit {
    /// The only member, unless this is a combination.
    pub fn single(&self) -> Option<&Member> {
        match &self.members[..] {
            [member] if member.role.is_none() => Some(member),
            _ => None,
        }
    }

    /// The lengths of the seasons.
    pub fn periods(&self) -> Vec<usize> {
        let seasons = self.members.iter().map(|member| &member.start.seasons[..]);
        let most = seasons.max_by_key(|seasons| seasons.len());
        most.unwrap_or_default().iter().map(Vec::len).collect()
    }

    /// How well a single fitted model does for its size.
    pub fn criteria(&self) -> Option<Criteria> {
        self.single()?.criteria(self.observations as usize)
    }
}

/// One smoothing model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "SmoothingModel")]
pub struct Member {
    /// Its part in a combination.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub role: Option<Role>,
    /// Its error, trend and season.
    pub form: Form,
    /// Its share of the forecast.
    #[serde(default = "one::<f64>")]
    pub weight: f64,
    /// Its smoothing rates.
    pub parameters: Parameters,
    /// The root mean square of its one-step errors, as a proportion if they are multiplicative.
    pub sd: f64,
    /// Its state before the first step.
    pub start: State,
    /// Its state after the last step, if it has seen data.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub end: Option<State>,
    /// How many numbers were estimated, `sd` aside. Shrunken seasonal indices count in part.
    #[serde(default, skip_serializing_if = "is_default")]
    pub estimated: f64,
    /// The Gaussian log-likelihood of the data it was fitted on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub log_likelihood: Option<f64>,
    /// The standard errors of estimates that are not at a bound.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub std_errors: BTreeMap<Quantity, f64>,
}

impl Member {
    /// The state that forecasts start from.
    pub fn latest(&self) -> &State {
        self.end.as_ref().unwrap_or(&self.start)
    }

    pub(super) fn criteria(&self, observations: usize) -> Option<Criteria> {
        let (count, size) = (observations as f64, self.estimated + 1.0);
        let log_likelihood = self.log_likelihood.filter(|_| observations > 0)?;
        let deviance = -2.0 * log_likelihood + count * (count.ln() - TAU.ln() - 1.0);
        let aic = deviance + 2.0 * size;
        Some(Criteria {
            log_likelihood,
            aic,
            aicc: aic + 2.0 * size * (size + 1.0) / (count - size - 1.0).max(0.0),
            bic: deviance + size * count.ln(),
        })
    }
}

/// A model's likelihood and information criteria.
///
/// The criteria are those that R's `ets` prints. For n values they exceed the textbook ones by
/// n (ln n - ln 2π - 1), which changes no comparison between models of one series.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Criteria {
    /// The Gaussian log-likelihood, with all its constants.
    pub log_likelihood: f64,
    /// Akaike's criterion.
    pub aic: f64,
    /// Akaike's criterion, corrected for small samples. Infinite if the sample is too small.
    pub aicc: f64,
    /// Schwarz's criterion.
    pub bic: f64,
}

/// A model that was tried.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "SmoothingCandidate")]
pub struct Candidate {
    /// The part in a combination that it was tried for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub role: Option<Role>,
    /// Its error, trend and season.
    pub form: Form,
    /// Its AICc, or in a combination the logarithm of the best weight over its own.
    pub score: f64,
}

/// The parts of the `auto` combination.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "SmoothingRole")]
pub enum Role {
    /// No trend.
    Level,
    /// The Theta method: a drift of half the least-squares slope.
    Theta,
    /// A drift of the mean change so far.
    Drift,
    /// A trend that fades.
    Damped,
    /// A trend that fades, fitted on errors several steps ahead.
    DampedAhead,
    /// A trend that lasts.
    Trend,
}

impl Role {
    pub(super) const ALL: [Self; 6] = [
        Self::Level,
        Self::Theta,
        Self::Drift,
        Self::Damped,
        Self::DampedAhead,
        Self::Trend,
    ];

    /// Its name in tables and model files.
    pub fn name(self) -> &'static str {
        ["level", "theta", "drift", "damped", "damped_ahead", "trend"][self as usize]
    }
}

/// A number of a model that can have a standard error.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "SmoothingQuantity")]
pub enum Quantity {
    /// [`Parameters::alpha`].
    Alpha,
    /// [`Parameters::beta`].
    Beta,
    /// [`Parameters::gamma`].
    Gamma,
    /// [`Parameters::gamma2`].
    Gamma2,
    /// [`Parameters::phi`].
    Phi,
    /// The level before the first step.
    InitialLevel,
    /// The trend before the first step.
    InitialTrend,
}

impl Quantity {
    pub(super) const ALL: [Self; 7] = [
        Self::Alpha,
        Self::Beta,
        Self::Gamma,
        Self::Gamma2,
        Self::Phi,
        Self::InitialLevel,
        Self::InitialTrend,
    ];
}

/// The side of zero that a series keeps to.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Sign {
    /// Either.
    #[default]
    Any,
    /// Zero or above.
    NeverNegative,
    /// Zero or below.
    NeverPositive,
}

impl Sign {
    /// The nearest value on this side.
    pub(super) fn clamp(self, value: f64) -> f64 {
        match self {
            Self::NeverNegative if value < 0.0 => 0.0,
            Self::NeverPositive if value > 0.0 => 0.0,
            _ => value,
        }
    }
}

/// A way in which a fit fell short of what was asked.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "SeriesNote")]
pub enum Note {
    /// Every value is the same.
    Constant,
    /// There are too few values for the model.
    Short,
    /// A season was left out, as the series does not span it twice.
    SeasonDropped,
    /// A search ran out of iterations.
    NotConverged,
}

impl Note {
    pub(super) const ALL: [Self; 4] = [
        Self::Constant,
        Self::Short,
        Self::SeasonDropped,
        Self::NotConverged,
    ];
}

impl fmt::Display for Note {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Constant => "every value is the same, so that is the forecast",
            Self::Short => "too few values, so a simpler model was fitted",
            Self::SeasonDropped => "a season was left out, as it needs two full cycles",
            Self::NotConverged => "the search for the parameters ran out of iterations",
        })
    }
}
