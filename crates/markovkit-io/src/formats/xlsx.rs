//! Excel workbooks. A sheet becomes CSV, so that titles and headers are found as they are there.

use std::io::{BufReader, Cursor, Read};
use std::sync::Arc;

use calamine::{DataRef, Reader as _, SheetType, SheetVisible, Xlsx, XlsxError};

use super::Reader;
use super::csv::Csv;
use crate::input::Bytes;
use crate::names::{self, quoted};
use crate::write::push_field;
use crate::{Error, Hints, Input, Result};

/// A small archive can unpack to any size.
const LARGEST_SHEET: usize = 2 << 30;

pub(super) fn open(input: &Input, hints: &Hints) -> Result<Arc<dyn Reader>> {
    let file = input.name();
    let mut book = Xlsx::new(BufReader::new(input.bytes()?)).map_err(|error| {
        Error::in_file(
            file,
            format!("this is no whole .xlsx workbook ({error}); if it is a zip archive, unpack it"),
        )
    })?;
    let shown = book.sheets_metadata().iter().filter(|sheet| {
        sheet.typ == SheetType::WorkSheet
            && (sheet.visible == SheetVisible::Visible || hints.sheet.is_some())
    });
    let sheets: Vec<String> = shown.map(|sheet| sheet.name.clone()).collect();
    let candidates = match &hints.sheet {
        None => (0..sheets.len()).collect(),
        Some(wanted) => match names::matches(&sheets, wanted) {
            none if none.is_empty() => {
                let choices = names::suggest(wanted, &sheets);
                return Err(Error::in_file(
                    file,
                    format!("there is no sheet {}; {choices}", quoted(wanted)),
                ));
            }
            found => found,
        },
    };
    let mut chosen = None;
    for sheet in candidates.into_iter().map(|index| &sheets[index]) {
        let text = as_csv(&mut book, sheet).map_err(|error| Error::damaged(file, error))?;
        // A cover sheet has a line or two of text.
        let filled = text
            .split(|&byte| byte == b'\n')
            .filter(|line| line.iter().any(|&byte| byte != b','));
        let lines = filled.take(3).count();
        if lines == 3 || (lines > 0 && chosen.is_none()) {
            chosen = Some((sheet, Arc::<[u8]>::from(text)));
        }
        if lines == 3 {
            break;
        }
    }
    let (sheet, text) = chosen.ok_or_else(|| Error::in_file(file, "the sheet is empty"))?;
    let reopen = Box::new(move || Ok(Box::new(Cursor::new(text.clone())) as Box<dyn Read + Send>));
    let mut csv = Csv::new(
        reopen,
        file,
        &Hints {
            separator: Some(b','),
            ..hints.clone()
        },
    )?;
    if sheets.len() > 1 && hints.sheet.is_none() {
        csv.notes.push(format!(
            "Read the sheet {}; --sheet chooses another.",
            quoted(sheet)
        ));
    }
    Ok(Arc::new(csv))
}

/// Reads cell by cell, since one stray cell far out would make a dense range enormous.
fn as_csv(book: &mut Xlsx<BufReader<Bytes>>, sheet: &str) -> Result<Vec<u8>, XlsxError> {
    let mut cells = book.worksheet_cells_reader(sheet)?;
    // Rows are padded to one width, as a spreadsheet pads them when it saves CSV.
    let (mut text, mut row, mut column, mut width) = (Vec::new(), 0, 0, 0);
    let repeat =
        |text: &mut Vec<u8>, byte, count: u32| text.resize(text.len() + count as usize, byte);
    while let Some(cell) = cells.next_cell()? {
        let value = cell_text(cell.get_value());
        if value.is_empty() {
            continue;
        }
        let (at_row, at_column) = cell.get_position();
        if text.len() > LARGEST_SHEET
            || (at_row, at_column) < (row, column)
            || at_row > 1 << 21
            || at_column > 1 << 15
        {
            return Err(XlsxError::Unexpected(
                "the sheet is too large or out of order",
            ));
        }
        if at_row > row {
            repeat(&mut text, b',', width - column);
            repeat(&mut text, b'\n', at_row - row);
            (row, column) = (at_row, 0);
        }
        repeat(&mut text, b',', at_column - column);
        (column, width) = (at_column, width.max(at_column));
        push_field(&mut text, &value, b',');
    }
    Ok(text)
}

fn cell_text(value: &DataRef<'_>) -> String {
    match value {
        DataRef::Empty => String::new(),
        DataRef::Int(number) => number.to_string(),
        DataRef::Float(number) => number.to_string(),
        DataRef::Bool(flag) => flag.to_string(),
        DataRef::SharedString(text) => text.trim().into(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            text.trim().into()
        }
        DataRef::Error(error) => error.to_string(),
        DataRef::DateTime(span) if span.is_duration() => (span.as_f64() * 86_400.0).to_string(),
        DataRef::DateTime(time) => match time.to_ymd_hms_milli() {
            (year, month, day, 0, 0, 0, 0) => format!("{year:04}-{month:02}-{day:02}"),
            (year, month, day, hour, minute, second, milli) => {
                format!(
                    "{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{milli:03}"
                )
            }
        },
    }
}
