//! A model of any kind, and the verbs that all kinds share.

mod file;
mod pretty;
mod verbs;

use std::fmt;
use std::ops::Deref;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use self::file::{Saved, Version};
pub use self::verbs::{Measurements, Quality, Verbs};
pub(crate) use self::verbs::{no_such_table, not_for};
use crate::{Chain, Data, Ets, Hmm, Kalman, Result, Trajectory, options};

/// The five kinds of model.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// A Markov chain.
    Chain,
    /// A hidden Markov model.
    Hmm,
    /// A Kalman filter.
    Kalman,
    /// A least-squares trajectory.
    Trajectory,
    /// Exponential smoothing.
    Ets,
}

impl Kind {
    /// Such as "a chain", for messages.
    pub(crate) fn with_article(self) -> &'static str {
        match self {
            Self::Chain => "a chain",
            Self::Hmm => "a hidden Markov model",
            Self::Kalman => "a Kalman filter",
            Self::Trajectory => "a trajectory",
            Self::Ets => "an ETS model",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// A model whose kind is known only at run time. It dereferences to its [`Verbs`].
#[derive(Debug, Clone)]
pub enum Model {
    /// A Markov chain.
    Chain(Box<Chain>),
    /// A hidden Markov model.
    Hmm(Box<Hmm>),
    /// A Kalman filter.
    Kalman(Box<Kalman>),
    /// A least-squares trajectory.
    Trajectory(Box<Trajectory>),
    /// Exponential smoothing.
    Ets(Box<Ets>),
}

impl Model {
    /// Fits a model of `kind`, with its options given as a JSON object.
    pub fn fit(kind: Kind, data: &Data<'_>, json: &str) -> Result<Self> {
        use options::from_json;
        Ok(match kind {
            Kind::Chain => Self::Chain(Chain::fit(data, &from_json(json)?)?.into()),
            Kind::Hmm => Self::Hmm(Hmm::fit(data, &from_json(json)?)?.into()),
            Kind::Kalman => Self::Kalman(Kalman::fit(data, &from_json(json)?)?.into()),
            Kind::Trajectory => Self::Trajectory(Trajectory::fit(data, &from_json(json)?)?.into()),
            Kind::Ets => Self::Ets(Ets::fit(data, &from_json(json)?)?.into()),
        })
    }

    /// What differs between two chains.
    pub fn compare(&self, other: &Self) -> Result<crate::Table> {
        match (self, other) {
            (Self::Chain(first), Self::Chain(second)) => first.compare(second),
            (Self::Chain(_), odd) | (odd, _) => Err(not_for(
                odd.kind(),
                "compare",
                "score both models on the same data",
            )),
        }
    }
}

impl Deref for Model {
    type Target = dyn Verbs;

    fn deref(&self) -> &Self::Target {
        match self {
            Self::Chain(model) => &**model,
            Self::Hmm(model) => &**model,
            Self::Kalman(model) => &**model,
            Self::Trajectory(model) => &**model,
            Self::Ets(model) => &**model,
        }
    }
}
