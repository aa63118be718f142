//! Arrow batches that are already in memory.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{ArrowError, Fields};

use super::{Chunk, Chunks, Extent, Reader, nested};
use crate::{Error, Place, Result};

/// What messages call a table that is no file.
pub(crate) const NAME: &str = "the table";

pub(crate) struct Frame {
    batches: Vec<RecordBatch>,
    columns: Vec<String>,
    fields: Fields,
}

impl Frame {
    pub fn new(batches: Vec<RecordBatch>) -> Result<Self> {
        let first = batches
            .first()
            .ok_or_else(|| Error::in_file(NAME, "there are no rows of data"))?;
        let fields = first.schema().fields().clone();
        Ok(Self {
            columns: nested::leaf_names(&fields),
            batches,
            fields,
        })
    }
}

impl Reader for Frame {
    fn columns(&self) -> &[String] {
        &self.columns
    }

    fn may_hold(&self, column: &str) -> bool {
        nested::root(&self.fields, column).is_some()
    }

    fn chunks(&self, names: Arc<[String]>, extent: Extent) -> Result<Chunks<'static>> {
        Ok(cut(
            self.batches.clone().into_iter().map(Ok),
            NAME.into(),
            1,
            names,
            extent,
        ))
    }
}

/// The chunks of a stream of batches, whose first row has the number `next_row`.
pub(super) fn cut(
    batches: impl Iterator<Item = Result<RecordBatch, ArrowError>> + Send + 'static,
    file: Arc<str>,
    mut next_row: u64,
    names: Arc<[String]>,
    extent: Extent,
) -> Chunks<'static> {
    Box::new(batches.flat_map(move |batch| {
        let batch = match batch {
            Ok(batch) => batch,
            Err(error) => return vec![Err(Error::damaged(&file, error))],
        };
        let chunk = |start: usize| {
            let rows = batch.slice(start, extent.rows().min(batch.num_rows() - start));
            let (names, place) = (names.clone(), Place::rows(&file, next_row + start as u64));
            Ok(Chunk::new(move || nested::project(&rows, names, place)))
        };
        let most = if extent == Extent::Sample {
            1
        } else {
            usize::MAX
        };
        let chunks = (0..batch.num_rows())
            .step_by(extent.rows())
            .take(most)
            .map(chunk)
            .collect();
        next_row += batch.num_rows() as u64;
        chunks
    }))
}
