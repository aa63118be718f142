//! Arrow IPC, as a file (Feather) or as a stream.

use std::io::BufReader;
use std::sync::Arc;

use arrow_array::RecordBatchReader;
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::{ArrowError, Fields};

use super::{Chunks, Extent, Reader, frame, nested};
use crate::{Error, Hints, Input, Result};

const FILE_MAGIC: &[u8] = b"ARROW1";

pub(super) fn recognises(head: &[u8]) -> bool {
    head.starts_with(FILE_MAGIC) || head.starts_with(&[0xff; 4])
}

struct Ipc {
    input: Input,
    columns: Vec<String>,
    fields: Fields,
}

pub(super) fn open(input: &Input, _: &Hints) -> Result<Arc<dyn Reader>> {
    let fields = batches(input)?.schema().fields().clone();
    Ok(Arc::new(Ipc {
        input: input.clone(),
        columns: nested::leaf_names(&fields),
        fields,
    }))
}

fn batches(input: &Input) -> Result<Box<dyn RecordBatchReader + Send>> {
    let bytes = BufReader::new(input.bytes()?);
    let damaged = |error: ArrowError| Error::damaged(input.name(), error);
    Ok(match input.head(8)?.starts_with(FILE_MAGIC) {
        true => Box::new(FileReader::try_new(bytes, None).map_err(damaged)?),
        false => Box::new(StreamReader::try_new(bytes, None).map_err(damaged)?),
    })
}

impl Reader for Ipc {
    fn columns(&self) -> &[String] {
        &self.columns
    }

    fn may_hold(&self, column: &str) -> bool {
        nested::root(&self.fields, column).is_some()
    }

    fn chunks(&self, names: Arc<[String]>, extent: Extent) -> Result<Chunks<'static>> {
        Ok(frame::cut(
            batches(&self.input)?,
            self.input.name().clone(),
            1,
            names,
            extent,
        ))
    }
}
