//! Files or frames as one table that can be read again and again.

use std::sync::{Arc, OnceLock};

use arrow_array::RecordBatch;

use crate::formats::{self, Extent, Reader, frame::Frame};
use crate::names::{self, quoted};
use crate::{Batch, Chunks, Decimal, Error, Input, Result, TimeFormat};

/// What the user says of a file's form. Whatever is left out is worked out from the file.
#[derive(Debug, Clone, Default)]
pub struct Hints {
    /// The character between fields.
    pub separator: Option<u8>,
    /// The decimal mark.
    pub decimal: Option<Decimal>,
    /// The encoding of text that is not UTF-8 and has no byte-order mark.
    pub encoding: Option<String>,
    /// The line that holds the column names; 0 if none does.
    pub header: Option<u64>,
    /// The sheet of a workbook.
    pub sheet: Option<String>,
    /// The format of the time column.
    pub time_format: Option<TimeFormat>,
}

/// One table, made of any number of files or of Arrow batches.
///
/// The first file decides the names of the columns; the others may order them differently.
pub struct Source {
    inputs: Vec<Input>,
    hints: Hints,
    first: OnceLock<Arc<dyn Reader>>,
}

impl Source {
    /// The rows of `inputs`, one file after another.
    pub fn files(inputs: Vec<Input>, hints: Hints) -> Self {
        let first = OnceLock::new();
        Self {
            inputs,
            hints,
            first,
        }
    }

    /// The rows of `batches`, which share one schema.
    pub fn frame(batches: Vec<RecordBatch>, hints: Hints) -> Result<Self> {
        let frame: Arc<dyn Reader> = Arc::new(Frame::new(batches)?);
        let (inputs, first) = (Vec::new(), frame.into());
        Ok(Self {
            inputs,
            hints,
            first,
        })
    }

    /// The rows that `reader` has of `input`.
    pub(crate) fn opened(input: &Input, hints: &Hints, reader: Arc<dyn Reader>) -> Self {
        Self {
            inputs: vec![input.clone()],
            hints: hints.clone(),
            first: reader.into(),
        }
    }

    /// The files, of which a frame has none.
    pub fn inputs(&self) -> &[Input] {
        &self.inputs
    }

    /// What messages call the table.
    pub fn name(&self) -> &str {
        self.inputs
            .first()
            .map_or(formats::frame::NAME, |input| input.name())
    }

    pub(crate) fn hints(&self) -> &Hints {
        &self.hints
    }

    fn first(&self) -> Result<&Arc<dyn Reader>> {
        if let Some(reader) = self.first.get() {
            return Ok(reader);
        }
        let input = self.inputs.first();
        let input = input.ok_or_else(|| Error::Usage("no data file was given".into()))?;
        let reader = formats::open(input, &self.hints)?;
        Ok(self.first.get_or_init(|| reader))
    }

    /// The names of the columns. Nested fields have dotted names; unnamed ones are `x0`, `x1`...
    pub fn columns(&self) -> Result<&[String]> {
        Ok(self.first()?.columns())
    }

    /// Whether the columns have names of their own.
    pub fn has_header(&self) -> Result<bool> {
        Ok(self.first()?.has_header())
    }

    /// What was decided about the first file that its user should know, such as a skipped title.
    pub fn notes(&self) -> Result<Vec<String>> {
        Ok(self.first()?.notes())
    }

    /// The table's own spelling of the column `wanted`, or an error that suggests a near match.
    pub fn find(&self, wanted: &str) -> Result<String> {
        find(self.first()?.as_ref(), self.name(), wanted)
    }

    /// The first rows of some columns: a few thousand, or all of a small table.
    pub fn sample<S: AsRef<str>>(&self, columns: &[S]) -> Result<Batch> {
        let columns = find_all(self.first()?.as_ref(), self.name(), columns)?;
        for chunk in self.first()?.chunks(columns, Extent::Sample)? {
            let batch = chunk?.decode()?;
            if !batch.is_empty() {
                return Ok(batch);
            }
        }
        Err(Error::in_file(self.name(), "there are no rows of data"))
    }

    /// All rows of some columns, in order.
    pub fn chunks<S: AsRef<str>>(&self, columns: &[S]) -> Chunks<'_> {
        let columns: Vec<String> = columns.iter().map(|name| name.as_ref().into()).collect();
        let of_file = move |index: usize| {
            let (reader, file) = match self.inputs.get(index).filter(|_| index > 0) {
                Some(input) => (formats::open(input, &self.hints)?, input.name().as_ref()),
                None => (self.first()?.clone(), self.name()),
            };
            reader.chunks(find_all(reader.as_ref(), file, &columns)?, Extent::Whole)
        };
        flatten((0..self.inputs.len().max(1)).map(of_file))
    }

    /// Whether the source is plain text (not JSON or GPX), so that [`Self::lines`] makes sense.
    pub fn is_plain_text(&self) -> Result<bool> {
        let first = self.inputs.first();
        first.map_or(Ok(false), |input| {
            formats::is_plain_text(input, &self.hints)
        })
    }

    /// Every line that is not blank, trimmed, as the single column of its batch.
    pub fn lines(&self) -> Chunks<'_> {
        flatten(
            self.inputs
                .iter()
                .map(|input| formats::lines::chunks(input, &self.hints, formats::lines::split)),
        )
    }
}

fn flatten<'a>(files: impl Iterator<Item = Result<Chunks<'static>>> + Send + 'a) -> Chunks<'a> {
    let or_error = |error| -> Chunks<'static> { Box::new(std::iter::once(Err(error))) };
    Box::new(files.flat_map(move |chunks| chunks.unwrap_or_else(or_error)))
}

fn find_all<S: AsRef<str>>(reader: &dyn Reader, file: &str, wanted: &[S]) -> Result<Arc<[String]>> {
    wanted
        .iter()
        .map(|name| find(reader, file, name.as_ref()))
        .collect()
}

fn find(reader: &dyn Reader, file: &str, wanted: &str) -> Result<String> {
    let columns = reader.columns();
    let problem = match names::matches(columns, wanted)[..] {
        [only] => return Ok(columns[only].clone()),
        [] if reader.may_hold(wanted) => return Ok(wanted.into()),
        [] => {
            let problem = format!(
                "there is no column {}; {}",
                quoted(wanted),
                names::suggest(wanted, columns)
            );
            // The sheet or the header that was taken may be the cause.
            reader
                .notes()
                .iter()
                .fold(problem, |problem, note| format!("{problem} ({note})"))
        }
        _ => format!(
            "several columns are called {}; rename all but one",
            quoted(wanted)
        ),
    };
    Err(Error::in_file(file, problem))
}
