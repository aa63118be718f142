//! CSV, TSV and JSON Lines.

use arrow_array::RecordBatch;
use arrow_schema::Schema;

use super::cells::{Column, Printer};
use crate::{Result, formula};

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

pub(super) fn header(schema: &Schema, separator: u8) -> Vec<u8> {
    let mut out = Vec::new();
    for (index, field) in schema.fields().iter().enumerate() {
        out.extend((index > 0).then_some(separator));
        push_field(&mut out, field.name(), separator);
    }
    out.push(b'\n');
    out
}

pub(super) fn delimited(batch: &RecordBatch, separator: u8) -> Result<Vec<u8>> {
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

pub(super) fn json_lines(batch: &RecordBatch) -> Result<Vec<u8>> {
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
