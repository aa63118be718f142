//! How raw rows become the values of steps.

use markovkit_io::Content;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::time::Every;
use crate::Result;
use crate::series::{Candidates, Selection, Series};

/// How the rows of one period become one value. Empty cells are passed over.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Aggregate {
    /// Their total.
    Sum,
    /// Their mean.
    Mean,
    /// How many there are.
    Count,
    /// The lowest.
    Min,
    /// The highest.
    Max,
    /// The earliest.
    First,
    /// The latest.
    Last,
}

impl Aggregate {
    pub(super) fn of(self, cells: impl Iterator<Item = f64>) -> f64 {
        let (mut count, mut result) = (0.0, f64::NAN);
        for cell in cells.filter(|cell| !cell.is_nan()) {
            count += 1.0;
            result = match self {
                _ if result.is_nan() => cell,
                Self::Sum | Self::Mean => result + cell,
                Self::Min => result.min(cell),
                Self::Max => result.max(cell),
                Self::First | Self::Count => result,
                Self::Last => cell,
            };
        }
        match self {
            Self::Count => count,
            Self::Mean => result / count,
            _ => result,
        }
    }
}

/// What a date without a row means.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Absent {
    /// Nothing was measured.
    Gap,
    /// Nothing happened.
    Zero,
}

/// How rows become the values of steps. A model keeps it for the data of later verbs.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Gathering {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub every: Option<Every>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub aggregate: Option<Aggregate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub absent: Option<Absent>,
}

impl Gathering {
    /// Reads what `select` chooses. Text can be counted, and only numbers summed.
    pub fn read<'d>(
        &self,
        select: impl FnOnce(Candidates) -> Result<Selection<'d, 'static>>,
    ) -> Result<Series<'d>> {
        if self.aggregate != Some(Aggregate::Count) {
            return select(Candidates::Numbers)?.read();
        }
        let mut selection = select(Candidates::NumbersAndText)?;
        for (column, content) in selection.contents()?.into_iter().enumerate() {
            if content != Content::Numbers {
                selection.as_symbols(column, None);
            }
        }
        selection.read()
    }

    /// Whether a period's value grows with its number of rows.
    pub fn is_total(&self) -> bool {
        matches!(self.aggregate, Some(Aggregate::Sum | Aggregate::Count))
    }
}
