//! Parquet, a row group to a thread.

use std::io::{BufReader, Read, Seek, SeekFrom};
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder,
};
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};

use super::{Chunk, Chunks, Extent, Reader, frame, nested};
use crate::input::Bytes;
use crate::{Error, Hints, Input, Place, Result};

pub(super) const MAGIC: &[u8] = b"PAR1";

/// A row group of more rows than this is streamed rather than held whole.
const LARGEST_WHOLE_GROUP: usize = 1 << 20;

#[derive(Clone)]
struct Parquet {
    bytes: Bytes,
    file: Arc<str>,
    metadata: ArrowReaderMetadata,
    columns: Arc<[String]>,
}

pub(super) fn open(input: &Input, _: &Hints) -> Result<Arc<dyn Reader>> {
    let bytes = input.bytes()?;
    let metadata = ArrowReaderMetadata::load(&bytes, ArrowReaderOptions::new())
        .and_then(|stored| with_cheap_strings(&stored))
        .map_err(|error| Error::damaged(input.name(), error))?;
    let columns = nested::leaf_names(metadata.schema().fields()).into();
    Ok(Arc::new(Parquet {
        bytes,
        file: input.name().clone(),
        metadata,
        columns,
    }))
}

/// The schema, with its metadata, and all rows of a Parquet file; `None` for any other file.
pub fn read_whole(input: &Input) -> Result<Option<(SchemaRef, Vec<RecordBatch>)>> {
    if !input.head(4)?.starts_with(MAGIC) {
        return Ok(None);
    }
    let read = |bytes| -> Result<_, ParquetError> {
        let builder = ParquetRecordBatchReaderBuilder::try_new(bytes)?;
        let schema = builder.schema().clone();
        let batches = builder.with_batch_size(Extent::Whole.rows()).build()?;
        Ok((schema, batches.collect::<Result<_, _>>()?))
    };
    read(input.bytes()?)
        .map(Some)
        .map_err(|error| Error::damaged(input.name(), error))
}

/// Asks for strings without copying them: as codes where they are stored so, else as views.
fn with_cheap_strings(stored: &ArrowReaderMetadata) -> Result<ArrowReaderMetadata, ParquetError> {
    let is_coded = |name: &str| {
        let chunks = stored
            .metadata()
            .row_groups()
            .iter()
            .flat_map(|group| group.columns());
        // A writer that gives up on its dictionary midway leaves far more than a code per value.
        chunks
            .filter(|chunk| chunk.column_path().string() == name)
            .all(|chunk| {
                chunk.dictionary_page_offset().is_some()
                    && chunk.uncompressed_size() / 4 < chunk.num_values()
            })
    };
    let retype = |field: &Arc<Field>| {
        let values = match field.data_type() {
            DataType::Dictionary(_, values) => values,
            plain => plain,
        };
        field
            .as_ref()
            .clone()
            .with_data_type(match values.is_string() {
                true if is_coded(field.name()) => {
                    DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into())
                }
                true => DataType::Utf8View,
                false => field.data_type().clone(),
            })
    };
    let schema = Schema::new(
        stored
            .schema()
            .fields()
            .iter()
            .map(retype)
            .collect::<Vec<_>>(),
    );
    let options = ArrowReaderOptions::new().with_schema(schema.into());
    ArrowReaderMetadata::try_new(stored.metadata().clone(), options)
}

impl Parquet {
    fn group(
        &self,
        group: usize,
        names: &[String],
        rows: usize,
    ) -> Result<ParquetRecordBatchReader> {
        let roots = names
            .iter()
            .filter_map(|name| nested::root(self.metadata.schema().fields(), name));
        let mask = ProjectionMask::roots(
            self.metadata.parquet_schema(),
            roots.map(|(index, _)| index),
        );
        ParquetRecordBatchReaderBuilder::new_with_metadata(
            self.bytes.clone(),
            self.metadata.clone(),
        )
        .with_projection(mask)
        .with_row_groups(vec![group])
        .with_batch_size(rows)
        .build()
        .map_err(|error| Error::damaged(&self.file, error))
    }

    fn whole_group(self, group: usize, names: Arc<[String]>, rows: usize, first_row: u64) -> Chunk {
        Chunk::new(move || {
            let batch = self.group(group, &names, rows)?.next();
            let batch = batch.ok_or_else(|| Error::damaged(&self.file, "a row group is empty"))?;
            let batch = batch.map_err(|error| Error::damaged(&self.file, error))?;
            nested::project(&batch, names, Place::rows(&self.file, first_row))
        })
    }
}

impl Reader for Parquet {
    fn columns(&self) -> &[String] {
        &self.columns
    }

    fn may_hold(&self, column: &str) -> bool {
        nested::root(self.metadata.schema().fields(), column).is_some()
    }

    fn chunks(&self, names: Arc<[String]>, extent: Extent) -> Result<Chunks<'static>> {
        let (this, mut next_row) = (self.clone(), 1);
        let of_group = move |group: usize| -> Chunks<'static> {
            let rows = this.metadata.metadata().row_group(group).num_rows().max(0) as usize;
            let first_row = next_row;
            next_row += rows as u64;
            if extent == Extent::Whole && (1..=LARGEST_WHOLE_GROUP).contains(&rows) {
                let chunk = this
                    .clone()
                    .whole_group(group, names.clone(), rows, first_row);
                return Box::new(std::iter::once(Ok(chunk)));
            }
            match this.group(group, &names, extent.rows()) {
                Ok(batches) => {
                    frame::cut(batches, this.file.clone(), first_row, names.clone(), extent)
                }
                Err(error) => Box::new(std::iter::once(Err(error))),
            }
        };
        Ok(Box::new(
            (0..self.metadata.metadata().num_row_groups()).flat_map(of_group),
        ))
    }
}

impl Length for Bytes {
    fn len(&self) -> u64 {
        self.length().unwrap_or(0)
    }
}

impl ChunkReader for Bytes {
    type T = BufReader<Self>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        let mut bytes = self.clone();
        bytes.seek(SeekFrom::Start(start))?;
        Ok(BufReader::new(bytes))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<bytes::Bytes, ParquetError> {
        if start.saturating_add(length as u64) > self.length()? {
            return Err(ParquetError::EOF(
                "a page lies past the end of the file".into(),
            ));
        }
        let mut buffer = vec![0; length];
        self.get_read(start)?.read_exact(&mut buffer)?;
        Ok(buffer.into())
    }
}
