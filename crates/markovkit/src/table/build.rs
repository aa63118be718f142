//! Puts tables together, column by column, without copying what the kernels wrote.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, Int64Array, StringArray, UInt64Array};
use arrow_buffer::{Buffer, ScalarBuffer};
use markovkit_core::parallel;

use super::{Column, Table, View};
use crate::data::Intake;

/// In [`Table::take`], a row with no values.
pub(crate) const NO_ROW: usize = usize::MAX;

/// Row-major numbers that several columns and views share.
#[derive(Debug, Clone)]
pub(crate) struct Block {
    values: ScalarBuffer<f64>,
    width: usize,
}

impl Block {
    /// One column, top to bottom.
    pub fn column(&self, offset: usize) -> impl Iterator<Item = f64> {
        self.values.iter().skip(offset).step_by(self.width).copied()
    }

    pub fn new(values: Vec<f64>, width: usize) -> Self {
        Self {
            values: values.into(),
            width,
        }
    }
}

impl Table {
    pub(crate) fn new() -> Self {
        Self::default()
    }

    fn with(mut self, name: impl Into<String>, column: Column) -> Self {
        assert!(
            self.columns.is_empty() || self.rows == column.len(),
            "columns differ in length"
        );
        self.rows = column.len();
        self.columns.push((name.into(), column));
        self
    }

    /// Adds a column of numbers, in which NaN is "no value".
    pub(crate) fn numbers(self, name: impl Into<String>, values: Vec<f64>) -> Self {
        self.strided(name, &Block::new(values, 1), 0)
    }

    /// Adds one column of `block`.
    pub(crate) fn strided(self, name: impl Into<String>, block: &Block, offset: usize) -> Self {
        self.with(
            name,
            Column::Numbers {
                values: block.values.clone(),
                offset,
                stride: block.width,
            },
        )
    }

    pub(crate) fn integers(self, name: impl Into<String>, values: Vec<i64>) -> Self {
        self.arrow(name, Arc::new(Int64Array::from(values)))
    }

    pub(crate) fn flags(self, name: impl Into<String>, values: Vec<bool>) -> Self {
        self.arrow(name, Arc::new(BooleanArray::from(values)))
    }

    /// Columns with these `names` through row-major `cells`.
    pub(crate) fn of_rows(
        names: impl IntoIterator<Item = impl Into<String>>,
        cells: Vec<f64>,
    ) -> Self {
        let names = Vec::from_iter(names);
        let block = Block::new(cells, names.len());
        let add = |table: Self, (at, name)| table.strided(name, &block, at);
        names.into_iter().enumerate().fold(Self::new(), add)
    }

    /// The result of `score`, from each sequence's steps, log-likelihood and unseen moves or symbols.
    pub(crate) fn scores(sequences: impl Iterator<Item = (usize, f64, usize)> + Clone) -> Self {
        let each = || sequences.clone();
        Self::new()
            .integers("steps", each().map(|(steps, ..)| steps as i64).collect())
            .numbers(
                "log_likelihood",
                each().map(|(_, total, _)| total).collect(),
            )
            .numbers(
                "per_step",
                each()
                    .map(|(steps, total, _)| total / steps as f64)
                    .collect(),
            )
            .integers("unseen", each().map(|(.., unseen)| unseen as i64).collect())
    }

    pub(crate) fn text(
        self,
        name: impl Into<String>,
        values: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Self {
        self.arrow(name, Self::labels(values))
    }

    /// Adds a column of positions in `values`, from [`Self::codes`] and [`Self::labels`].
    pub(crate) fn coded(
        self,
        name: impl Into<String>,
        codes: ScalarBuffer<i32>,
        values: ArrayRef,
    ) -> Self {
        self.with(name, Column::Coded { codes, values })
    }

    pub(crate) fn arrow(self, name: impl Into<String>, array: ArrayRef) -> Self {
        self.with(name, Column::Arrow(array))
    }

    /// Codes that columns and views can share. `u32::MAX` is "no value".
    pub(crate) fn codes(codes: Vec<u32>) -> ScalarBuffer<i32> {
        Buffer::from_vec(codes).into()
    }

    /// The values of a coded column.
    pub(crate) fn labels(labels: impl IntoIterator<Item = impl AsRef<str>>) -> ArrayRef {
        Arc::new(labels.into_iter().map(Some).collect::<StringArray>())
    }

    /// Offers `block` as an array in which each row has `shape`.
    pub(crate) fn with_view(mut self, name: &'static str, block: &Block, shape: &[usize]) -> Self {
        assert_eq!(
            shape.iter().product::<usize>(),
            block.width,
            "the shape is not that of a row"
        );
        self.views
            .push((name, View::Numbers(block.values.clone(), shape.to_vec())));
        self
    }

    /// Offers `codes` as an array of integers.
    pub(crate) fn with_code_view(mut self, name: &'static str, codes: ScalarBuffer<i32>) -> Self {
        self.views.push((name, View::Integers(codes)));
        self
    }

    pub(crate) fn note(mut self, notes: impl IntoIterator<Item = String>) -> Self {
        self.notes.extend(notes);
        self
    }

    pub(crate) fn warn(mut self, warnings: impl IntoIterator<Item = String>) -> Self {
        self.warnings.extend(warnings);
        self
    }

    /// Says what was assumed about the data, and which of its rows were left out.
    pub(crate) fn account(self, intake: &Intake) -> Self {
        self.note(intake.remarks()).warn(intake.losses())
    }

    /// These columns, then those of `other`. A name that is taken gains `_2`.
    pub fn beside(mut self, other: Self) -> Self {
        if self.columns.is_empty() && self.notes.is_empty() && self.warnings.is_empty() {
            return other;
        }
        let taken: HashSet<String> = self.names().into_iter().map(String::from).collect();
        self.views.extend(other.views);
        let add = |table: Self, (name, column): (String, Column)| match taken.contains(&name) {
            true => table.with(name + "_2", column),
            false => table.with(name, column),
        };
        other
            .columns
            .into_iter()
            .fold(self, add)
            .note(other.notes)
            .warn(other.warnings)
    }

    /// The given rows, in their order. A row past the end is empty.
    pub fn take(mut self, rows: &[usize]) -> Self {
        let (mut blocks, length) = (HashMap::new(), self.rows);
        let mut take_block = |block: &ScalarBuffer<f64>, width: usize| {
            let taken = blocks.entry(block.as_ptr()).or_insert_with(|| {
                let values = parallel::pick(block, width, rows, f64::NAN);
                // The old block is kept, so that no new one can take its address.
                (block.clone(), ScalarBuffer::from(values))
            });
            taken.1.clone()
        };
        let take_codes = |codes: &[i32]| parallel::pick(codes, 1, rows, -1).into();
        let indices = std::cell::LazyCell::new(|| {
            rows.iter()
                .map(|&row| (row < length).then_some(row as u64))
                .collect::<UInt64Array>()
        });
        for (_, column) in &mut self.columns {
            match column {
                Column::Numbers { values, stride, .. } => *values = take_block(values, *stride),
                Column::Coded { codes, .. } => *codes = take_codes(codes),
                Column::Arrow(array) => {
                    let take = |array: &ArrayRef| arrow_select::take::take(array, &*indices, None);
                    // Repeated rows can take text past the 2 GiB that 32-bit offsets reach.
                    let large = || arrow_cast::cast(array, &arrow_schema::DataType::LargeUtf8);
                    *array = take(array)
                        .or_else(|_| take(&large()?))
                        .expect("the rows are in the table");
                }
            }
        }
        for (_, view) in &mut self.views {
            match view {
                View::Numbers(values, shape) => {
                    *values = take_block(values, shape.iter().product())
                }
                View::Integers(codes) => *codes = take_codes(codes),
            }
        }
        Self {
            rows: rows.len(),
            ..self
        }
    }

    /// The first `rows` rows.
    pub fn head(self, rows: usize) -> Self {
        let rows: Vec<usize> = (0..rows.min(self.rows)).collect();
        self.take(&rows)
    }
}
