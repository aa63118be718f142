//! The options of a fit.

use std::fmt;
use std::str::FromStr;

use markovkit_core::ets::{Fixed, Method, Settings};
use markovkit_io::names::quoted;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::gathering::{Absent, Aggregate, Gathering};
use super::time::Every;
#[cfg(feature = "clap")]
use crate::options::word;
use crate::options::{Counts, one_or_many};
use crate::{Error, Result};

/// The most origins of a backtest, each of which costs a fit.
const MOST_ORIGINS: usize = 100_000;

/// Options of [`Ets::fit`](super::Ets::fit).
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
#[serde(default, deny_unknown_fields)]
pub struct EtsOptions {
    /// auto (a combination of models), aicc (the one ETS model of lowest AICc), holt-winters, or
    /// a code such as MAdM: error A or M, trend N, A or Ad, season N, A or M.
    #[cfg_attr(feature = "clap", arg(long, default_value_t))]
    pub model: EtsModel,

    /// The length of the season in steps, or of two, such as 24,168; 1 for none. By default it is
    /// worked out from the dates, or else from the values.
    #[cfg_attr(feature = "clap", arg(long, value_name = "STEPS"))]
    pub season: Option<Counts>,

    /// Gather the rows into periods of this length, such as 1h, 1d, 1w, 1mo or quarter.
    #[cfg_attr(feature = "clap", arg(long, value_name = "PERIOD"))]
    pub every: Option<Every>,

    /// How the rows of one period or time are joined: sum (the default with --every), mean, count,
    /// min, max, first or last.
    #[cfg_attr(feature = "clap", arg(long, value_name = "HOW", value_parser = word::<Aggregate>))]
    pub aggregate: Option<Aggregate>,

    /// What a date without a row is: a gap or a zero. A gap by default, unless the data looks like
    /// counts or totals with the zeros left out; then it must be given.
    #[cfg_attr(feature = "clap", arg(long, value_name = "WHAT", value_parser = word::<Absent>))]
    pub absent: Option<Absent>,

    /// Also fit and forecast from each of the last N origins, and report the errors.
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub backtest: Option<usize>,

    /// How far a backtest forecasts from each origin; by default one season, or one step.
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub backtest_steps: Option<usize>,

    /// Fix the level's smoothing rate.
    #[cfg_attr(feature = "clap", arg(long, value_name = "RATE"))]
    pub alpha: Option<f64>,

    /// Fix the trend's smoothing rate: as in R, alpha times Holt's.
    #[cfg_attr(feature = "clap", arg(long, value_name = "RATE"))]
    pub beta: Option<f64>,

    /// Fix the season's smoothing rate, or those of both seasons.
    #[cfg_attr(
        feature = "clap",
        arg(long, value_name = "RATES", value_delimiter = ',')
    )]
    #[serde(deserialize_with = "one_or_many")]
    pub gamma: Vec<f64>,

    /// Fix the share of the trend that is left after each step.
    #[cfg_attr(feature = "clap", arg(long, value_name = "SHARE"))]
    pub phi: Option<f64>,

    /// Fix the level before the first value.
    #[cfg_attr(
        feature = "clap",
        arg(long, value_name = "LEVEL", allow_negative_numbers = true)
    )]
    pub initial_level: Option<f64>,

    /// Fix the trend before the first value.
    #[cfg_attr(
        feature = "clap",
        arg(long, value_name = "TREND", allow_negative_numbers = true)
    )]
    pub initial_trend: Option<f64>,

    /// Fix the seasonal indices of the first cycle, in the order of its steps.
    #[cfg_attr(
        feature = "clap",
        arg(
            long,
            value_name = "INDICES",
            value_delimiter = ',',
            allow_hyphen_values = true
        )
    )]
    pub initial_season: Vec<f64>,
}

impl EtsOptions {
    /// Checks the options, and turns them into what the mathematics needs.
    pub(super) fn settings(&self) -> Result<Settings> {
        if self.gamma.len() > 2 {
            return Err(Error::usage(
                "--gamma takes one rate for each season, so two at most",
            ));
        }
        if self
            .backtest
            .is_some_and(|origins| !(1..=MOST_ORIGINS).contains(&origins))
        {
            return Err(Error::usage(format!(
                "--backtest takes 1 to {MOST_ORIGINS} origins"
            )));
        }
        if self
            .backtest_steps
            .is_some_and(|steps| steps == 0 || self.backtest.is_none())
        {
            return Err(Error::usage(
                "--backtest-steps must be 1 or more, and needs --backtest",
            ));
        }
        let periods = self.season.as_ref().map(|Counts(periods)| {
            let mut periods: Vec<usize> = periods
                .iter()
                .copied()
                .filter(|&period| period != 1)
                .collect();
            periods.sort_unstable();
            periods.dedup();
            periods
        });
        let settings = Settings {
            method: self.model.0,
            periods,
            fixed: Fixed {
                alpha: self.alpha,
                beta: self.beta,
                gamma: self.gamma.first().copied(),
                gamma2: self.gamma.get(1).copied(),
                phi: self.phi,
                level: self.initial_level,
                trend: self.initial_trend,
                season: Some(self.initial_season.clone()).filter(|indices| !indices.is_empty()),
            },
        };
        settings.check().map_err(Error::usage)?;
        Ok(settings)
    }

    pub(super) fn gathering(&self) -> Gathering {
        Gathering {
            every: self.every.clone(),
            aggregate: self
                .aggregate
                .or(self.every.as_ref().map(|_| Aggregate::Sum)),
            absent: self.absent,
        }
    }
}

/// How each series' model is arrived at: `auto`, `aicc`, `holt-winters` or a code such as `MAdM`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct EtsModel(pub(super) Method);

impl FromStr for EtsModel {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(Self(match text.to_lowercase().replace('_', "-").as_str() {
            "auto" => Method::Auto,
            "aicc" => Method::Aicc,
            "holt-winters" => Method::HoltWinters,
            code => Method::Form(code.parse().map_err(|_| {
                Error::usage(format!(
                    "{} is not a model; write auto, aicc, holt-winters, or a code such as MAdM: \
                     error A or M, trend N, A or Ad, season N, A or M",
                    quoted(text)
                ))
            })?),
        }))
    }
}

impl fmt::Display for EtsModel {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Method::Auto => formatter.write_str("auto"),
            Method::Aicc => formatter.write_str("aicc"),
            Method::HoltWinters => formatter.write_str("holt-winters"),
            Method::Form(form) => form.fmt(formatter),
        }
    }
}

impl TryFrom<String> for EtsModel {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<EtsModel> for String {
    fn from(model: EtsModel) -> Self {
        model.to_string()
    }
}
