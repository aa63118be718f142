//! Whole numbers written as `3`, `2,4` or `2-6`.

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Error, Result};

const MOST: usize = 10_000;

/// One whole number or several, in the order given.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Value")]
pub struct Counts(pub Vec<usize>);

impl FromStr for Counts {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let invalid = || {
            let text = markovkit_io::names::quoted(text);
            Error::usage(format!(
                "{text} is not a whole number, a list such as 2,4 or a range such as 2-6"
            ))
        };
        let mut counts = Vec::new();
        for part in text.split(',') {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            let number = |text: &str| text.trim().parse::<usize>().map_err(|_| invalid());
            let (first, last) = (number(first)?, number(last)?);
            if first > last || (last - first).saturating_add(counts.len()) >= MOST {
                return Err(Error::usage(format!(
                    "the range {first}-{last} must go upward and hold under {MOST} numbers"
                )));
            }
            counts.extend(first..=last);
        }
        Ok(Self(counts))
    }
}

impl TryFrom<Value> for Counts {
    type Error = Error;

    fn try_from(value: Value) -> Result<Self> {
        match value {
            Value::String(text) => text.parse(),
            Value::Array(items) => {
                let parts: Vec<Self> = items
                    .into_iter()
                    .map(Self::try_from)
                    .collect::<Result<_>>()?;
                Ok(parts.into_iter().flat_map(|part| part.0).collect())
            }
            other => other.to_string().parse(),
        }
    }
}

impl From<usize> for Counts {
    fn from(count: usize) -> Self {
        Self(vec![count])
    }
}

impl FromIterator<usize> for Counts {
    fn from_iter<I: IntoIterator<Item = usize>>(counts: I) -> Self {
        Self(counts.into_iter().collect())
    }
}
