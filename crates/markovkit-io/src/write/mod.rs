//! Arrow batches to files that appear whole or not at all.

mod cells;
#[cfg(feature = "gpx")]
mod gpx;
mod output;
mod text;

use std::io::Write;
use std::path::Path;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

pub use self::cells::Printer;
pub use self::output::{Output, same_file};
pub use self::text::TextFormat;
#[cfg(feature = "xlsx")]
pub(crate) use self::text::push_field;
use crate::{Error, Result};

/// A format that tables can be written in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// A line for each row.
    Text(TextFormat),
    /// Parquet.
    #[cfg(feature = "parquet")]
    Parquet,
    /// A GPX track, from columns of latitude and longitude.
    #[cfg(feature = "gpx")]
    Gpx,
}

const EXTENSIONS: &[(&str, Format)] = &[
    ("csv", Format::Text(TextFormat::Csv)),
    ("tsv", Format::Text(TextFormat::Tsv)),
    ("jsonl", Format::Text(TextFormat::JsonLines)),
    ("ndjson", Format::Text(TextFormat::JsonLines)),
    #[cfg(feature = "parquet")]
    ("parquet", Format::Parquet),
    #[cfg(feature = "gpx")]
    ("gpx", Format::Gpx),
];

impl Format {
    /// The format that the extension of `path` names, before any `.gz`; CSV if it has none.
    pub fn of(path: &Path) -> Result<Self> {
        let unpacked = if output::is_gzip(path) {
            path.with_extension("")
        } else {
            path.into()
        };
        let Some(extension) = unpacked.extension() else {
            return Ok(Self::Text(TextFormat::Csv));
        };
        let known = EXTENSIONS
            .iter()
            .find(|(name, _)| extension.eq_ignore_ascii_case(name));
        known.map(|&(_, format)| format).ok_or_else(|| {
            let names: Vec<_> = EXTENSIONS
                .iter()
                .map(|(name, _)| format!(".{name}"))
                .collect();
            Error::Usage(format!(
                "{}: a table cannot be written in this format; end the name with one of {}",
                path.display(),
                names.join(", ")
            ))
        })
    }

    /// Does the part of writing `batch` that any thread can do.
    pub fn encode(self, batch: RecordBatch) -> Result<Encoded> {
        Ok(Encoded(match self {
            Self::Text(format) => Piece::Bytes(format.rows(&batch)?),
            #[cfg(any(feature = "parquet", feature = "gpx"))]
            _ => Piece::Batch(batch),
        }))
    }
}

/// Rows that are ready for a [`TableWriter`].
pub struct Encoded(Piece);

enum Piece {
    Bytes(Vec<u8>),
    #[cfg(any(feature = "parquet", feature = "gpx"))]
    Batch(RecordBatch),
}

/// Writes the rows of one table in order.
pub struct TableWriter {
    name: String,
    sink: Sink,
}

enum Sink {
    Text(Output),
    #[cfg(feature = "parquet")]
    Parquet(Box<parquet::arrow::ArrowWriter<Output>>),
    /// A track's points must be together, so they wait for the end.
    #[cfg(feature = "gpx")]
    Gpx(Output, Vec<RecordBatch>),
}

impl TableWriter {
    /// Starts a table of `schema` in `output`.
    pub fn new(mut output: Output, format: Format, schema: &SchemaRef) -> Result<Self> {
        let name = output.name().to_owned();
        let sink = match format {
            Format::Text(format) => {
                let written = output.write_all(&format.header(schema));
                written.map_err(|error| Error::system(&name, error))?;
                Sink::Text(output)
            }
            #[cfg(feature = "parquet")]
            Format::Parquet => {
                let properties = parquet::file::properties::WriterProperties::builder()
                    // A row group waits in memory, however wide its rows.
                    .set_max_row_group_bytes(Some(64 << 20))
                    .set_compression(parquet::basic::Compression::SNAPPY);
                let writer = parquet::arrow::ArrowWriter::try_new(
                    output,
                    schema.clone(),
                    Some(properties.build()),
                );
                Sink::Parquet(writer.map_err(|error| parquet_failed(&name, error))?.into())
            }
            #[cfg(feature = "gpx")]
            Format::Gpx => Sink::Gpx(output, Vec::new()),
        };
        Ok(Self { name, sink })
    }

    /// Appends rows that [`Format::encode`] prepared for this writer's format.
    pub fn write(&mut self, rows: Encoded) -> Result<()> {
        match (&mut self.sink, rows.0) {
            (Sink::Text(output), Piece::Bytes(bytes)) => output
                .write_all(&bytes)
                .map_err(|error| Error::system(&self.name, error)),
            #[cfg(feature = "parquet")]
            (Sink::Parquet(writer), Piece::Batch(batch)) => writer
                .write(&batch)
                .map_err(|error| parquet_failed(&self.name, error)),
            #[cfg(feature = "gpx")]
            (Sink::Gpx(_, batches), Piece::Batch(batch)) => {
                batches.push(batch);
                Ok(())
            }
            #[cfg(any(feature = "parquet", feature = "gpx"))]
            _ => Err(Error::Usage(
                "the rows were encoded for another format".into(),
            )),
        }
    }

    /// Ends the table and puts the file in place.
    pub fn finish(self) -> Result<()> {
        match self.sink {
            Sink::Text(output) => output.commit(),
            #[cfg(feature = "parquet")]
            Sink::Parquet(writer) => writer
                .into_inner()
                .map_err(|error| parquet_failed(&self.name, error))?
                .commit(),
            #[cfg(feature = "gpx")]
            Sink::Gpx(mut output, batches) => {
                gpx::write(&mut output, &batches).and_then(|()| output.commit())
            }
        }
    }
}

#[cfg(feature = "parquet")]
fn parquet_failed(name: &str, error: parquet::errors::ParquetError) -> Error {
    Error::system(name, error.into())
}
