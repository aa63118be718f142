//! The data that verbs take: files, Arrow tables or arrays, and how to read them.

mod array;
mod intake;
mod reading;
mod roles;

use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;
use markovkit_core::{job, parallel};
use markovkit_io::{Batch, Chunks, Input, Source};

pub use self::array::{Array, Cells};
pub(crate) use self::intake::Intake;
pub use self::reading::Reading;
pub(crate) use self::roles::Roles;
pub use self::roles::{Coordinates, coordinates};
use crate::ets::Outline;
use crate::{Error, Result};

/// Rows to learn from or to answer about. Nothing is read until a verb needs it.
#[derive(Debug, Clone)]
pub struct Data<'a> {
    pub(crate) origin: Origin<'a>,
    pub(crate) reading: Reading,
    /// Present if the rows are a part of a larger table.
    pub(crate) whole: Option<Outline>,
}

#[derive(Debug, Clone)]
pub(crate) enum Origin<'a> {
    Files(Vec<Input>),
    Frame(Vec<RecordBatch>),
    Array(Array<'a>),
}

impl<'a> Data<'a> {
    fn new(origin: Origin<'a>) -> Self {
        let reading = Reading::default();
        Self {
            origin,
            reading,
            whole: None,
        }
    }

    /// A file in any supported format; `-` is standard input.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self::files([path])
    }

    /// Several files, as one table.
    pub fn files(paths: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        Self::new(Origin::Files(paths.into_iter().map(Input::new).collect()))
    }

    /// Arrow batches of one schema.
    pub fn frame(batches: Vec<RecordBatch>) -> Self {
        Self::new(Origin::Frame(batches))
    }

    /// An array, which is not copied.
    pub fn array(array: Array<'a>) -> Self {
        Self::new(Origin::Array(array))
    }

    /// One sequence of single measurements.
    pub fn values(values: &'a [f64]) -> Self {
        Self::array(Array::new(Cells::Numbers(values), 1))
    }

    /// Sets all reading options at once.
    pub fn reading(self, reading: Reading) -> Self {
        Self { reading, ..self }
    }

    /// Names the column that says which sequence a row belongs to. Call it again to add another.
    pub fn id(mut self, column: impl Into<String>) -> Self {
        self.reading.id.push(column.into());
        self
    }

    /// Names the column that orders and spaces the rows.
    pub fn time(mut self, column: impl Into<String>) -> Self {
        self.reading.time = Some(column.into());
        self
    }

    /// Names the columns of measurements.
    pub fn columns(mut self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.reading.columns = columns.into_iter().map(Into::into).collect();
        self
    }

    /// Says that the rows are some of the ids of a larger table, whose times `whole` outlines.
    ///
    /// An ETS model then treats them as it would within that table. It is no error if none of them
    /// can be fitted or answered.
    pub fn part(self, whole: Outline) -> Self {
        Self {
            whole: Some(whole),
            ..self
        }
    }

    /// The files that this data comes from.
    pub fn paths(&self) -> Vec<&Path> {
        match &self.origin {
            Origin::Files(inputs) => inputs.iter().map(Input::path).collect(),
            _ => Vec::new(),
        }
    }

    /// The data as a table, read as this data's options say and otherwise as `saved` ones do.
    pub(crate) fn source(&self, saved: &Reading) -> Result<Source> {
        let hints = self.reading.over(saved).hints()?;
        Ok(match &self.origin {
            Origin::Files(inputs) => Source::files(inputs.clone(), hints),
            Origin::Frame(batches) => Source::frame(batches.clone(), hints)?,
            Origin::Array(array) => Source::frame(vec![array.to_batch()?], hints)?,
        })
    }
}

/// Decodes and transforms `chunks` on all cores, and consumes the results in order.
///
/// Each thread has its own `scratch`, which both stages see. Rows are counted into the result.
pub(crate) fn scan<S, R>(
    chunks: Chunks<'_>,
    scratch: impl Fn() -> S + Sync,
    transform: impl Fn(&mut S, Batch) -> Result<R> + Sync,
    mut consume: impl FnMut(&mut S, R) -> Result<()> + Send,
) -> Result<Intake> {
    let mut intake = Intake::default();
    parallel::pipeline(
        chunks.map(|chunk| chunk.map_err(Error::from)),
        scratch,
        |scratch, chunk| {
            let batch = chunk.decode()?;
            let counts = (batch.len() as u64, batch.empty_rows(), batch.had_totals());
            Ok((counts, transform(scratch, batch)?))
        },
        |scratch, ((rows, empty_rows, totals), transformed)| {
            intake.rows_of_totals += u64::from(totals);
            intake.rows += rows;
            intake.empty_rows += empty_rows;
            job::progress("reading rows", intake.rows, None);
            consume(scratch, transformed)
        },
    )?;
    Ok(intake)
}
