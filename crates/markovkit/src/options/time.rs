//! A time that a user names.

use std::convert::Infallible;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A time, to be read as the cells of the time column are.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a time is a number or a date")]
pub enum Time {
    /// A plain number, or a Unix time.
    Number(f64),
    /// A date, with or without a time of day.
    Text(String),
}

impl FromStr for Time {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        let number = text
            .trim()
            .parse()
            .ok()
            .filter(|number: &f64| number.is_finite());
        Ok(number.map_or_else(|| Self::Text(text.into()), Self::Number))
    }
}

impl From<f64> for Time {
    fn from(number: f64) -> Self {
        Self::Number(number)
    }
}
