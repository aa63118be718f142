//! Accounts for every row that was read.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::table::plural;

/// What became of the rows of the data.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Intake {
    /// Rows read, the ones left out included.
    pub rows: u64,
    /// How many rows were left out for each reason.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub left_out: BTreeMap<String, u64>,
    /// Rows with nothing in them, which do not count as read.
    #[serde(skip_serializing_if = "is_zero")]
    pub empty_rows: u64,
    /// Last rows that sum the others, which do not count as read either.
    #[serde(skip_serializing_if = "is_zero")]
    pub rows_of_totals: u64,
    /// What was assumed about the data.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Intake {
    /// Counts `rows` as left out. The reason completes "12 with ...", as "no id" does.
    pub fn leave_out(&mut self, reason: &str, rows: u64) {
        if rows > 0 {
            *self.left_out.entry(reason.into()).or_default() += rows;
        }
    }

    /// Counts the rows of `other` too.
    pub fn add(&mut self, other: &Self) {
        self.rows = self.rows.saturating_add(other.rows);
        self.empty_rows = self.empty_rows.saturating_add(other.empty_rows);
        self.rows_of_totals = self.rows_of_totals.saturating_add(other.rows_of_totals);
        (other.left_out.iter()).for_each(|(reason, &rows)| self.leave_out(reason, rows));
    }

    pub fn used(&self) -> u64 {
        self.left_out
            .values()
            .fold(self.rows, |used, &rows| used.saturating_sub(rows))
    }

    /// A sentence on the rows that were left out, if any were.
    pub fn losses(&self) -> Option<String> {
        let reasons = self
            .left_out
            .iter()
            .map(|(reason, &rows)| format!("{} with {reason}", plural(rows, "row")));
        let reasons: Vec<String> = reasons.collect();
        (!reasons.is_empty()).then(|| format!("Left out {}.", reasons.join(", ")))
    }

    /// The notes, and the rows that were skipped.
    pub fn remarks(&self) -> impl Iterator<Item = String> {
        let skipped = [
            (self.empty_rows, "empty row"),
            (self.rows_of_totals, "closing \"Total\" row"),
        ];
        let skipped = skipped.into_iter().filter(|&(rows, _)| rows > 0);
        let sentences = skipped.map(|(rows, noun)| format!("Skipped {}.", plural(rows, noun)));
        self.notes.iter().cloned().chain(sentences)
    }
}
