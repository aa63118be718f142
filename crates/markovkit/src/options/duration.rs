//! Lengths of time written as `30m`, `1.5s`, `1h 30m` or a bare number.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Error, Result};

/// A length of time, zero or more. A day is 24 hours; months and years have no fixed length.
///
/// A bare number is in the time column's own unit if that holds plain numbers, and else seconds.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Value", into = "String")]
#[schemars(with = "String")]
pub struct Duration {
    text: String,
    amount: f64,
}

impl Duration {
    /// The seconds, or the bare number. It is infinite for `none`.
    pub fn amount(&self) -> f64 {
        self.amount
    }

    /// Whether it was written with a unit.
    pub fn has_unit(&self) -> bool {
        self.amount.is_finite() && self.text.parse::<f64>().is_err()
    }
}

impl FromStr for Duration {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let seconds = || {
            let span: jiff::Span = text.parse().ok()?;
            let duration = span.to_duration(jiff::SpanRelativeTo::days_are_24_hours());
            Some(duration.ok()?.as_secs_f64())
        };
        let endless = (text == "none").then_some(f64::INFINITY);
        let amount = endless.or_else(|| text.parse().ok()).or_else(seconds);
        let amount = amount.filter(|&amount| amount >= 0.0).ok_or_else(|| {
            let text = markovkit_io::names::quoted(text);
            Error::usage(format!(
                "{text} is no length of time; write it like 90s, 30m, 1h30m or 2d"
            ))
        })?;
        let text = text.into();
        Ok(Self { text, amount })
    }
}

impl TryFrom<Value> for Duration {
    type Error = Error;

    fn try_from(value: Value) -> Result<Self> {
        match value {
            Value::String(text) => text.parse(),
            other => other.to_string().parse(),
        }
    }
}

impl From<Duration> for String {
    fn from(duration: Duration) -> Self {
        duration.text
    }
}

/// As it was written.
impl fmt::Display for Duration {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lengths_are_written_as_people_write_them() {
        let cases = [
            ("30m", 1800.0),
            ("30 min", 1800.0),
            ("1h30m", 5400.0),
            ("2d", 172_800.0),
            ("1.500000s", 1.5),
            ("90", 90.0),
        ];
        for (text, amount) in cases {
            assert_eq!(text.parse::<Duration>().unwrap().amount(), amount);
        }
        for text in ["", "soon", "-5m", "nan", "1 month"] {
            assert!(text.parse::<Duration>().is_err(), "{text}");
        }
    }
}
