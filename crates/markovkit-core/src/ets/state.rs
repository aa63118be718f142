//! What one smoothing model knows: its parameters, and its state between two steps.

use std::ops::Deref;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How fast each part of the state follows the data, in the error-correction form of R's `ets`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[serde(bound(
    serialize = "N: Serialize + Default + PartialEq + From<f64>",
    deserialize = "N: Deserialize<'de> + Default + From<f64>"
))]
#[schemars(bound = "N: JsonSchema + Serialize + Default + PartialEq + From<f64>")]
#[schemars(rename = "SmoothingParameters")]
pub struct Parameters<N = f64> {
    /// The share of an error that goes to the level.
    pub alpha: N,
    /// The share that goes to the trend.
    #[serde(default, skip_serializing_if = "is_default")]
    pub beta: N,
    /// The share that goes to the season.
    #[serde(default, skip_serializing_if = "is_default")]
    pub gamma: N,
    /// The share that goes to the second, longer season.
    #[serde(default, skip_serializing_if = "is_default")]
    pub gamma2: N,
    /// The share of the trend that is left after a step.
    #[serde(default = "one::<N>", skip_serializing_if = "is_one")]
    pub phi: N,
    /// The share of an error that is expected again at the next step.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rho: N,
}

impl<N: Copy> Parameters<N> {
    /// In the order of a search's variables.
    pub(super) fn listed(&self) -> [N; 6] {
        [
            self.alpha,
            self.beta,
            self.gamma,
            self.gamma2,
            self.phi,
            self.rho,
        ]
    }

    pub(super) fn from_list([alpha, beta, gamma, gamma2, phi, rho]: [N; 6]) -> Self {
        Self {
            alpha,
            beta,
            gamma,
            gamma2,
            phi,
            rho,
        }
    }
}

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

pub(super) fn one<N: From<f64>>() -> N {
    1.0.into()
}

fn is_one<N: From<f64> + PartialEq>(value: &N) -> bool {
    *value == one()
}

/// A model's state between two steps.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "SmoothingState")]
pub struct State {
    /// Steps taken since the series began, gaps included.
    #[serde(default, skip_serializing_if = "is_default")]
    pub step: u32,
    /// The level, without season.
    pub level: f64,
    /// The level's change per step.
    #[serde(default, skip_serializing_if = "is_default")]
    pub trend: f64,
    /// The indices of each season. The first of each belongs to the series' first step.
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub seasons: Seasons,
    /// The last error, which `rho` carries forward.
    #[serde(default, skip_serializing_if = "is_default")]
    pub carry: f64,
    /// Steps since the last measurement.
    #[serde(default, skip_serializing_if = "is_default")]
    pub missed: u32,
    /// The level's variance that earlier gaps have left, in one-step variances.
    #[serde(default, skip_serializing_if = "is_default")]
    pub doubt: f64,
}

/// The indices of no, one or two seasons.
///
/// They are most of a model's size and often the same in several states, so clones share them.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "Vec<Vec<f64>>", into = "Vec<Vec<f64>>")]
pub struct Seasons(Option<Arc<[Vec<f64>]>>);

impl Deref for Seasons {
    type Target = [Vec<f64>];

    fn deref(&self) -> &Self::Target {
        self.0.as_deref().unwrap_or_default()
    }
}

impl From<Vec<Vec<f64>>> for Seasons {
    fn from(seasons: Vec<Vec<f64>>) -> Self {
        Self((!seasons.is_empty()).then(|| seasons.into()))
    }
}

impl From<Seasons> for Vec<Vec<f64>> {
    fn from(seasons: Seasons) -> Self {
        seasons.to_vec()
    }
}
