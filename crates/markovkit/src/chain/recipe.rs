//! How rows become sequences. A model keeps this, to read later data alike.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Keep;
use super::read::Naming;
use crate::Result;
use crate::options::Duration;

/// The shape of a chain's data.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Layout {
    /// A row for each event.
    #[default]
    Events,
    /// A row for each sequence, and a column for each step.
    Wide,
    /// A sequence on each line of a text.
    Lines,
    /// A row for each path, written `a > b > c`, with its counts.
    Paths,
    /// Counts of moves: from, to and count, or a labelled square table.
    Counts,
    /// The same with rates or percentages.
    Probabilities,
    /// The common or combined log of Apache and nginx.
    #[serde(alias = "access_log")]
    AccessLog,
}

impl Layout {
    /// Whether the data holds moves only, and no sequences.
    pub(super) fn is_matrix(self) -> bool {
        matches!(self, Self::Counts | Self::Probabilities)
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// The layout, the columns and the clean-up of a chain's data.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Recipe {
    pub layout: Layout,
    /// The column of states, of paths, or of the states that moves leave.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<String>,
    /// The column of the states that moves reach.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to: Option<String>,
    /// The column that says how often a row was seen.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<String>,
    /// The column that says how often a path converted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conversions: Option<String>,
    /// The column that says how often a path did not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nulls: Option<String>,
    /// The column of what conversions were worth.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// The longest pause within a session.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session_gap: Option<Duration>,
    /// Whether a page is cut off at its `?`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub drop_queries: bool,
    /// Whether `1.0` is the code `1`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub whole_codes: bool,
    /// The name of each code.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// The patterns of pages that count as one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub group: Vec<String>,
    /// The state that stands for all pages that are no states of their own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub other: Option<String>,
    /// Whether a state that follows itself is dropped.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub collapse_repeats: bool,
    /// The conditions that rows must meet.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub segment: Vec<String>,
    /// What is kept of an access log besides page views.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub keep: Vec<Keep>,
    /// A model file has these at its top level.
    #[serde(skip)]
    pub goal: Vec<String>,
}

impl Recipe {
    pub fn columns(&self) -> [&Option<String>; 6] {
        [
            &self.state,
            &self.to,
            &self.count,
            &self.conversions,
            &self.nulls,
            &self.value,
        ]
    }

    pub fn columns_mut(&mut self) -> [&mut Option<String>; 6] {
        [
            &mut self.state,
            &mut self.to,
            &mut self.count,
            &mut self.conversions,
            &mut self.nulls,
            &mut self.value,
        ]
    }

    /// Leaves only what applies to data of another shape, which has the `layout`.
    pub fn forget_columns(&mut self, layout: Option<Layout>) {
        if (layout, self.layout) != (Some(Layout::AccessLog), Layout::AccessLog) {
            self.segment.clear();
        }
        self.columns_mut()
            .into_iter()
            .for_each(|column| *column = None);
    }

    pub fn naming(&self) -> Result<Naming> {
        Naming::new(self)
    }
}
