//! The members of the ETS family, and their codes.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::number::Number;
use crate::Error;

/// How an error or a season acts on the level.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// It is added, in the data's units.
    Additive,
    /// It is a proportion, so the data must be positive.
    Multiplicative,
}

impl Effect {
    #[inline(always)]
    pub(super) fn apply<N: Number>(self, value: N, season: N) -> N {
        match self {
            Self::Additive => value + season,
            Self::Multiplicative => value * season,
        }
    }

    #[inline(always)]
    pub(super) fn remove<N: Number>(self, value: N, season: N) -> N {
        match self {
            Self::Additive => value - season,
            Self::Multiplicative => value * season.recip(),
        }
    }

    /// The seasonal index that changes nothing.
    pub(super) fn neutral(self) -> f64 {
        f64::from(self == Self::Multiplicative)
    }

    fn letter(self) -> &'static str {
        match self {
            Self::Additive => "A",
            Self::Multiplicative => "M",
        }
    }
}

/// How the level moves by itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trend {
    /// It stays.
    None,
    /// By the same amount each step.
    Additive,
    /// By an amount that fades.
    Damped,
}

/// Error, trend and season, written as a code such as `MAdM`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Form {
    /// How the error acts.
    pub error: Effect,
    /// The kind of trend.
    pub trend: Trend,
    /// How the seasons act, if there are any.
    pub season: Option<Effect>,
}

impl Form {
    /// All forms, the simplest first.
    pub const ALL: [Self; 18] = {
        use Effect::{Additive, Multiplicative};
        let mut forms = [Self::SIMPLEST; 18];
        let mut index = 0;
        while index < forms.len() {
            forms[index] = Self {
                error: [Additive, Multiplicative][index % 2],
                trend: [Trend::None, Trend::Additive, Trend::Damped][index / 2 % 3],
                season: [None, Some(Additive), Some(Multiplicative)][index / 6],
            };
            index += 1;
        }
        forms
    };

    /// Simple smoothing, `ANN`.
    pub(super) const SIMPLEST: Self = Self {
        error: Effect::Additive,
        trend: Trend::None,
        season: None,
    };

    /// Whether the form suits positive data only.
    pub fn is_multiplicative(self) -> bool {
        self.error == Effect::Multiplicative || self.season == Some(Effect::Multiplicative)
    }
}

impl fmt::Display for Form {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let trend = match self.trend {
            Trend::None => "N",
            Trend::Additive => "A",
            Trend::Damped => "Ad",
        };
        let season = self.season.map_or("N", Effect::letter);
        write!(formatter, "{}{trend}{season}", self.error.letter())
    }
}

impl FromStr for Form {
    type Err = Error;

    fn from_str(code: &str) -> Result<Self, Error> {
        let named = |form: &Self| form.to_string().eq_ignore_ascii_case(code);
        Self::ALL.into_iter().find(named).ok_or_else(|| {
            Error::Model(format!(
                "{code:?} is no ETS code: write the error (A or M), the trend (N, A or Ad) and \
                 the season (N, A or M), as in MAdM"
            ))
        })
    }
}

impl TryFrom<String> for Form {
    type Error = Error;

    fn try_from(code: String) -> Result<Self, Error> {
        code.parse()
    }
}

impl From<Form> for String {
    fn from(form: Form) -> Self {
        form.to_string()
    }
}
