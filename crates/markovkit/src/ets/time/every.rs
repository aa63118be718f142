//! The periods into which raw rows are gathered.

use std::str::FromStr;

use markovkit_io::names::quoted;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::calendar::{Calendar, DAY, HOUR, Moment, MonthDay, SECOND, Seconds, Start, Step, WEEK};
use crate::{Error, Result};

/// The length of a period: `15m`, `hour`, `1d`, `2w`, `month`, `quarter`, `year`, or a bare number
/// if the times are plain numbers.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Value", into = "String")]
pub struct Every {
    text: String,
    step: Step,
}

const FIXED_UNITS: [(i64, &[&str]); 6] = [
    (SECOND / 1000, &["ms", "millisecond"]),
    (SECOND, &["s", "sec", "second"]),
    (60 * SECOND, &["m", "min", "minute"]),
    (HOUR, &["h", "hr", "hour", "hourly"]),
    (DAY, &["d", "day", "daily"]),
    (WEEK, &["w", "wk", "week", "weekly"]),
];

const MONTH_UNITS: [(i64, &[&str]); 3] = [
    (1, &["mo", "month", "monthly"]),
    (3, &["q", "quarter", "quarterly"]),
    (12, &["y", "yr", "year", "yearly"]),
];

impl FromStr for Every {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let step = parse(text.trim()).ok_or_else(|| {
            Error::usage(format!(
                "{} is not a period; write it like 15m, 1h, 1d, 1w, 1mo, quarter or year",
                quoted(text)
            ))
        })?;
        Ok(Self {
            text: text.into(),
            step,
        })
    }
}

fn parse(text: &str) -> Option<Step> {
    let (count, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let count: f64 = if count.is_empty() && !unit.is_empty() {
        1.0
    } else {
        count.trim().parse().ok()?
    };
    if unit.is_empty() {
        return (count > 0.0 && count.is_finite()).then_some(Step::Number(count));
    }
    // In pandas these are months, and never minutes or milliseconds.
    let unit = if matches!(unit, "M" | "MS" | "ME") {
        "mo".into()
    } else {
        unit.to_lowercase()
    };
    let size = |units: &[(i64, &[&str])]| {
        let is_named =
            |name: &&str| unit == *name || (name.len() > 1 && unit.strip_suffix('s') == Some(name));
        let found = units.iter().find(|(_, names)| names.iter().any(is_named));
        found.map(|&(size, _)| count * size as f64)
    };
    if let Some(months) = size(&MONTH_UNITS) {
        let is_whole = months.fract() == 0.0 && (1.0..=12_000.0).contains(&months);
        return is_whole.then_some(Step::Months {
            count: months as u32,
            day: MonthDay::Day(1),
        });
    }
    match size(&FIXED_UNITS)?.round() as i64 {
        length @ 1..=HOUR => Some(Step::Elapsed(Seconds(length))),
        length => (1..=100_000 * DAY)
            .contains(&length)
            .then_some(Step::Wall(Seconds(length))),
    }
}

impl TryFrom<Value> for Every {
    type Error = Error;

    fn try_from(value: Value) -> Result<Self> {
        match value {
            Value::String(text) => text.parse(),
            other => other.to_string().parse(),
        }
    }
}

impl From<Every> for String {
    fn from(every: Every) -> Self {
        every.text
    }
}

impl Every {
    /// The periods around `moment`: days start at midnight, weeks on Monday, quarters in January.
    pub(super) fn calendar(&self, moment: Moment) -> Result<Calendar> {
        let start = match (self.step, moment) {
            (Step::Number(_), Moment::Number(_)) => Start::Number(0.0),
            (Step::Number(_), _) | (_, Moment::Number(_)) => {
                return Err(Error::usage(format!(
                    "--every {} does not suit the time column; dates take a period such as 1d, \
                     and plain numbers a bare number",
                    self.text
                )));
            }
            (Step::Wall(Seconds(length)), _) if length % WEEK == 0 => Start::Date(-3 * DAY),
            (Step::Elapsed(_), Moment::Date { utc, wall }) => Start::Date(utc - wall),
            _ => Start::Date(0),
        };
        Ok(Calendar {
            start,
            step: self.step,
        })
    }
}
