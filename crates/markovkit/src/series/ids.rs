//! The ids of sequences.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, StringArray};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::labels::natural;
use crate::{Array, Table};

/// Joins the values of several id columns into one label.
pub(crate) const JOINT: &str = "\u{1f}";

/// The id columns, with a value for each sequence. There are none if the data had no id.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Ids(Vec<IdColumn>);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct IdColumn {
    column: String,
    values: IdValues,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
enum IdValues {
    Integers(Vec<i64>),
    Text(Vec<String>),
}

impl Ids {
    /// Sequences known by their positions; a single one needs no id.
    pub fn numbered(sequences: usize) -> Self {
        let values = || IdValues::Integers((0..sequences as i64).collect());
        let column = (sequences > 1).then(|| IdColumn {
            column: Array::ID.into(),
            values: values(),
        });
        Self(column.into_iter().collect())
    }

    /// Ids from each sequence's [`Self::label`], for columns given as their names and whether they
    /// hold integers.
    pub fn from_labels<'l>(
        columns: &[(String, bool)],
        labels: impl Iterator<Item = &'l str> + Clone,
    ) -> Self {
        let column = |(index, (name, integers)): (usize, &(String, bool))| {
            let parts = labels
                .clone()
                .map(|label| label.splitn(columns.len(), JOINT).nth(index).unwrap_or(""));
            let numbers = integers
                .then(|| parts.clone().map(|part| part.parse().ok()).collect())
                .flatten();
            let values = numbers.map_or_else(
                || IdValues::Text(parts.map(String::from).collect()),
                IdValues::Integers,
            );
            IdColumn {
                column: name.clone(),
                values,
            }
        };
        Self(columns.iter().enumerate().map(column).collect())
    }

    /// Joins the ids of the parts of some data, each with its number of sequences. Also returns, for
    /// each sequence in natural order, its part and its place there.
    pub fn join(parts: &[(&Self, usize)]) -> (Self, Vec<(usize, usize)>) {
        let mut sequences = Vec::new();
        for (part, (ids, count)) in parts.iter().enumerate() {
            sequences.extend((0..*count).map(|sequence| (ids.label(sequence), (part, sequence))));
        }
        sequences.sort_by(|one, other| natural(&one.0, &other.0));
        let columns = parts.iter().take(1).flat_map(|(ids, _)| &ids.0);
        let columns: Vec<_> = columns
            .map(|id| {
                (
                    id.column.clone(),
                    matches!(id.values, IdValues::Integers(_)),
                )
            })
            .collect();
        let (labels, places): (Vec<_>, _) = sequences.into_iter().unzip();
        (
            Self::from_labels(&columns, labels.iter().map(String::as_str)),
            places,
        )
    }

    /// Whether there are no id columns.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether every id column has a value for each of `sequences`, as a loaded file may not.
    pub fn covers(&self, sequences: usize) -> bool {
        self.0.iter().all(|column| column.values.len() == sequences)
    }

    /// One text that tells a sequence from the others, whatever the types of its id columns.
    pub fn label(&self, sequence: usize) -> String {
        let part = |column: &IdColumn| match &column.values {
            IdValues::Integers(values) => values[sequence].to_string(),
            IdValues::Text(values) => values[sequence].clone(),
        };
        self.0.iter().map(part).collect::<Vec<_>>().join(JOINT)
    }

    /// A sequence's id as messages quote it.
    pub fn describe(&self, sequence: usize) -> String {
        markovkit_io::names::quoted(&self.label(sequence).replace(JOINT, ", "))
    }

    /// The id columns of a table whose rows belong to the given `sequences`.
    pub fn table(&self, sequences: Vec<u32>) -> Table {
        let codes = Table::codes(sequences);
        let add = |table: Table, id: &IdColumn| {
            table.coded(&id.column, codes.clone(), id.values.to_arrow())
        };
        self.0.iter().fold(Table::new(), add)
    }

    /// The id columns, with a row for each sequence.
    pub fn each(&self) -> Table {
        self.0.iter().fold(Table::new(), |table, id| {
            table.arrow(&id.column, id.values.to_arrow())
        })
    }
}

impl IdValues {
    fn len(&self) -> usize {
        match self {
            Self::Integers(values) => values.len(),
            Self::Text(values) => values.len(),
        }
    }

    fn to_arrow(&self) -> ArrayRef {
        match self {
            Self::Integers(values) => Arc::new(Int64Array::from(values.clone())),
            Self::Text(values) => Arc::new(StringArray::from_iter_values(values)),
        }
    }
}
