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
        let mut tally = Tally::default();
        cells.for_each(|cell| tally.add(self, cell));
        tally.value(self)
    }
}

/// The cells of one period so far.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Tally {
    count: f64,
    result: f64,
}

impl Tally {
    pub fn add(&mut self, aggregate: Aggregate, cell: f64) {
        self.result = match aggregate {
            _ if cell.is_nan() => return,
            _ if self.count == 0.0 => cell,
            Aggregate::Sum | Aggregate::Mean => self.result + cell,
            Aggregate::Min => self.result.min(cell),
            Aggregate::Max => self.result.max(cell),
            Aggregate::First | Aggregate::Count => self.result,
            Aggregate::Last => cell,
        };
        self.count += 1.0;
    }

    pub fn value(self, aggregate: Aggregate) -> f64 {
        match aggregate {
            Aggregate::Count => self.count,
            _ if self.count == 0.0 => f64::NAN,
            Aggregate::Mean => self.result / self.count,
            _ => self.result,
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
pub struct Gathering {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) every: Option<Every>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) aggregate: Option<Aggregate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) absent: Option<Absent>,
}

impl Gathering {
    /// Reads what `select` chooses. Text can be counted, and only numbers summed.
    pub(super) fn read<'d>(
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

    /// The value of a step that has no row.
    pub(super) fn absent_value(&self) -> f64 {
        if self.absent == Some(Absent::Zero) {
            0.0
        } else {
            f64::NAN
        }
    }

    /// Whether steps are periods whose value grows with their number of rows.
    pub(super) fn has_totals(&self) -> bool {
        self.every.is_some() && matches!(self.aggregate, Some(Aggregate::Sum | Aggregate::Count))
    }
}
