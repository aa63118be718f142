//! CSV, TSV and JSON Lines.

use std::path::Path;

use arrow_array::RecordBatch;
use arrow_schema::Schema;

use super::cells::{Column, Printer};
use super::{Format, output};
use crate::{Error, Result, formula};

/// A format with a line for each row.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TextFormat {
    /// Comma-separated values.
    Csv,
    /// Tab-separated values.
    Tsv,
    /// A JSON object on each line.
    JsonLines,
}

impl TextFormat {
    /// The format that `path` names, if that can be read while it is still being written.
    pub fn of(path: &Path) -> Result<Self> {
        match Format::of(path) {
            Ok(Format::Text(format)) if !output::is_gzip(path) => Ok(format),
            _ => Err(Error::Usage(format!(
                "{}: rows cannot be written one at a time in this format; end the name with .csv, .tsv or .jsonl",
                path.display()
            ))),
        }
    }

    fn separator(self) -> Option<u8> {
        match self {
            Self::Csv => Some(b','),
            Self::Tsv => Some(b'\t'),
            Self::JsonLines => None,
        }
    }

    /// What comes before the rows.
    pub fn header(self, schema: &Schema) -> Vec<u8> {
        self.separator()
            .map_or_else(Vec::new, |separator| header(schema, separator))
    }

    /// The lines of `batch`.
    pub fn rows(self, batch: &RecordBatch) -> Result<Vec<u8>> {
        self.separator().map_or_else(
            || json_lines(batch),
            |separator| delimited(batch, separator),
        )
    }
}

fn printers(batch: &RecordBatch) -> Result<Vec<Printer>> {
    batch.columns().iter().map(Printer::new).collect()
}

/// Appends `text` as a field that reads back unchanged and is no formula in a spreadsheet.
pub(crate) fn push_field(out: &mut Vec<u8>, text: &str, separator: u8) {
    // Any separator is quoted, as a spreadsheet in another country may split on it.
    let special = |byte: u8| byte == separator || b",;\t\"\r\n".contains(&byte);
    let in_quotes = text.bytes().any(special) || text.trim_ascii().len() < text.len();
    out.extend(in_quotes.then_some(b'"'));
    out.extend(formula::needs_guard(text).then_some(b'\''));
    match in_quotes {
        true => out.extend_from_slice(text.replace('"', "\"\"").as_bytes()),
        false => out.extend_from_slice(text.as_bytes()),
    }
    out.extend(in_quotes.then_some(b'"'));
}

fn header(schema: &Schema, separator: u8) -> Vec<u8> {
    let mut out = Vec::new();
    for (index, field) in schema.fields().iter().enumerate() {
        out.extend((index > 0).then_some(separator));
        push_field(&mut out, field.name(), separator);
    }
    out.push(b'\n');
    out
}

fn delimited(batch: &RecordBatch, separator: u8) -> Result<Vec<u8>> {
    let printers = printers(batch)?;
    let mut out = Vec::with_capacity(batch.num_rows() * printers.len() * 16);
    for row in 0..batch.num_rows() {
        let start = out.len();
        for (index, printer) in printers.iter().enumerate() {
            out.extend((index > 0).then_some(separator));
            match &printer.0 {
                Column::Text(labels) => push_field(&mut out, labels.get(row), separator),
                _ => printer.print(row, &mut out),
            }
        }
        // Readers skip a row with nothing in it.
        if out.len() - start < printers.len() {
            out.extend_from_slice(b"\"\"");
        }
        out.push(b'\n');
    }
    Ok(out)
}

fn json_lines(batch: &RecordBatch) -> Result<Vec<u8>> {
    let printers = printers(batch)?;
    let fields = batch.schema_ref().fields().iter();
    let keys: Vec<String> = fields
        .map(|field| serde_json::json!(field.name()).to_string())
        .collect();
    let (mut out, mut cell) = (Vec::new(), Vec::new());
    for row in 0..batch.num_rows() {
        out.push(b'{');
        for (index, (key, printer)) in keys.iter().zip(&printers).enumerate() {
            out.extend((index > 0).then_some(b','));
            out.extend_from_slice(key.as_bytes());
            out.push(b':');
            cell.clear();
            printer.print(row, &mut cell);
            match (&printer.0, &cell[..]) {
                (_, []) => out.extend_from_slice(b"null"),
                // JSON has no infinity, and null would pass for "not measured".
                (Column::Text(_) | Column::Times(..), _) | (_, b"inf" | b"-inf") => {
                    let text = String::from_utf8_lossy(&cell);
                    serde_json::to_writer(&mut out, &text).expect("a vector takes any string");
                }
                _ => out.extend_from_slice(&cell),
            }
        }
        out.extend_from_slice(b"}\n");
    }
    Ok(out)
}
