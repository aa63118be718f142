//! Data that is already an array in memory.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray};

use crate::{Error, Result};

/// A row-major array. Its columns are called `x0`, `x1`...
#[derive(Debug, Clone, Copy)]
pub struct Array<'a> {
    /// Every cell, row after row.
    pub cells: Cells<'a>,
    /// Cells in a row.
    pub width: usize,
    /// The number of rows in each sequence. Without it, all rows are one sequence.
    pub lengths: Option<&'a [usize]>,
    /// The time of each row.
    pub times: Option<&'a [f64]>,
}

/// The cells of an [`Array`].
#[derive(Debug, Clone, Copy)]
pub enum Cells<'a> {
    /// Numbers, with NaN for "not measured".
    Numbers(&'a [f64]),
    /// Whole numbers.
    Integers(&'a [i64]),
    /// Text.
    Labels {
        /// Each cell's position in `labels`. A position past their end means "not measured".
        codes: &'a [u32],
        /// The distinct texts.
        labels: &'a [String],
    },
}

impl<'a> Array<'a> {
    /// The name of the id column that `lengths` amounts to.
    pub const ID: &'static str = "sequence";
    /// The name of the column that `times` amounts to.
    pub(crate) const TIME: &'static str = "time";

    /// One sequence of rows that are `width` cells wide.
    pub fn new(cells: Cells<'a>, width: usize) -> Self {
        Self {
            cells,
            width,
            lengths: None,
            times: None,
        }
    }

    /// The number of rows, once the parts of the array are seen to agree.
    pub(crate) fn rows(&self) -> Result<usize> {
        let cells = match self.cells {
            Cells::Numbers(numbers) => numbers.len(),
            Cells::Integers(integers) => integers.len(),
            Cells::Labels { codes, .. } => codes.len(),
        };
        if cells == 0 {
            return Err(Error::data("the array is empty; there are no rows of data"));
        } else if !cells.is_multiple_of(self.width) {
            return Err(Error::data(format!(
                "{cells} cells do not make rows of {}",
                self.width
            )));
        }
        let rows = cells / self.width;
        let total = |lengths: &[usize]| {
            lengths
                .iter()
                .fold(0, |sum: usize, &n| sum.saturating_add(n))
        };
        match (self.lengths.map(total), self.times.map(<[f64]>::len)) {
            (Some(total), _) if total != rows => Err(Error::data(format!(
                "the lengths add up to {total}, but the array has {rows} rows"
            ))),
            (_, Some(times)) if times != rows => Err(Error::data(format!(
                "there are {times} times, but the array has {rows} rows"
            ))),
            _ => Ok(rows),
        }
    }

    /// The first row of each sequence, then the number of rows.
    pub(crate) fn bounds(&self) -> Result<Vec<usize>> {
        let whole = [self.rows()?];
        let lengths = self.lengths.unwrap_or(&whole);
        if let Some(empty) = lengths.iter().position(|&length| length == 0) {
            return Err(Error::data(format!(
                "sequence {empty} has no rows; leave it out"
            )));
        }
        let mut bounds = Vec::with_capacity(lengths.len() + 1);
        let mut end = 0;
        bounds.push(end);
        bounds.extend(lengths.iter().map(|length| {
            end += length;
            end
        }));
        Ok(bounds)
    }

    pub(crate) fn column_names(&self) -> Vec<String> {
        (0..self.width).map(|column| format!("x{column}")).collect()
    }

    /// A copy as a table, for the cases that the arrays' own fast path leaves out.
    pub(super) fn to_batch(self) -> Result<RecordBatch> {
        let rows = self.rows()?;
        let column = |column: usize| -> ArrayRef {
            let cells = (0..rows).map(|row| row * self.width + column);
            match self.cells {
                Cells::Numbers(all) => {
                    Arc::new(Float64Array::from_iter_values(cells.map(|cell| all[cell])))
                }
                Cells::Integers(all) => {
                    Arc::new(Int64Array::from_iter_values(cells.map(|cell| all[cell])))
                }
                Cells::Labels { codes, labels } => Arc::new(
                    cells
                        .map(|cell| labels.get(codes[cell] as usize))
                        .collect::<StringArray>(),
                ),
            }
        };
        let mut columns: Vec<_> = self
            .column_names()
            .into_iter()
            .zip((0..self.width).map(column))
            .collect();
        if let Some(lengths) = self.lengths {
            let ids = lengths
                .iter()
                .zip(0..)
                .flat_map(|(&length, id)| std::iter::repeat_n(id, length));
            columns.push((Self::ID.into(), Arc::new(ids.collect::<Int64Array>())));
        }
        if let Some(times) = self.times {
            columns.push((
                Self::TIME.into(),
                Arc::new(Float64Array::from(times.to_vec())),
            ));
        }
        Ok(RecordBatch::try_from_iter(columns)?)
    }
}
