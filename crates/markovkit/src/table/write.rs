//! Tables to files.

use std::io::Write;
use std::path::Path;

use arrow_schema::SchemaRef;
use markovkit_core::{job, parallel};
use markovkit_io::write::{Format, Output, TableWriter, same_file};

use super::Table;
use crate::{Error, Result};

impl Table {
    /// Writes the table whole or not at all, in the format that the extension of `path` names:
    /// `.csv`, `.tsv`, `.jsonl`, `.parquet` or `.gpx`, and `.gz` after any. `-` is standard output.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        self.write_as(path.as_ref(), &self.schema())
    }

    /// Like [`Self::write`], under a schema that may carry metadata.
    pub(crate) fn write_as(&self, path: &Path, schema: &SchemaRef) -> Result<()> {
        let format = Format::of(path)?;
        let mut writer = TableWriter::new(Output::create(path)?, format, schema)?;
        parallel::pipeline(
            self.batch_rows().map(Ok::<_, Error>),
            || (),
            |(), rows| Ok((rows.end, format.encode(self.batch(rows)?)?)),
            |(), (done, encoded)| {
                job::progress("writing rows", done as u64, Some(self.rows as u64));
                Ok(writer.write(encoded)?)
            },
        )?;
        job::checkpoint()?;
        Ok(writer.finish()?)
    }

    /// Refuses, before any work is done, a path that [`Self::write`] has no format for.
    pub fn check_format(path: &Path) -> Result<()> {
        Ok(Format::of(path).map(drop)?)
    }
}

/// Writes `text` whole or not at all; `-` is standard output.
pub fn write_text(path: &Path, text: &str) -> Result<()> {
    let mut output = Output::create(path)?;
    let written = output.write_all(text.as_bytes());
    written.map_err(|error| markovkit_io::Error::system(output.name(), error))?;
    Ok(output.commit()?)
}

/// Refuses an `output` that would replace one of `inputs`.
pub fn check_output<'p>(output: &Path, inputs: impl IntoIterator<Item = &'p Path>) -> Result<()> {
    match inputs.into_iter().any(|input| same_file(input, output)) {
        true => Err(Error::usage(
            "this file is also an input, and would be lost; write to another",
        )
        .about(output.display())),
        false => Ok(()),
    }
}
