//! Finds a file's separator from its first rows.

use super::split::{Dialect, Records};
use crate::number::is_number;

const SAMPLE_ROWS: usize = 300;

/// A record of the sample that has something in it.
pub(super) struct Row {
    pub line: u64,
    pub cells: Vec<String>,
    /// Whether an empty row comes directly before it.
    pub after_gap: bool,
}

impl Row {
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", |cell| cell.trim())
    }

    pub fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }
}

/// The first rows of `text`. An unclosed quote ends them: it is reported when the data is read.
pub(super) fn rows(text: &str, dialect: Dialect) -> Vec<Row> {
    let mut records = Records::new(text, dialect, 1);
    let (mut rows, mut fields, mut after_gap) = (Vec::new(), Vec::new(), false);
    while rows.len() < SAMPLE_ROWS {
        let line = records.line;
        if !records.next(&mut fields).unwrap_or(false) {
            break;
        }
        let is_gap = fields.iter().all(|[start, end]| start == end);
        if !is_gap {
            let cells = fields
                .iter()
                .map(|&span| records.cell(span).into())
                .collect();
            rows.push(Row {
                line,
                cells,
                after_gap,
            });
        }
        after_gap = is_gap;
    }
    rows
}

/// The commonest number of fields, and how many rows have it.
pub(super) fn usual_width(rows: &[Row]) -> (usize, usize) {
    let mut widths: Vec<usize> = rows.iter().map(|row| row.cells.len()).collect();
    widths.sort_unstable();
    let runs = widths
        .chunk_by(|a, b| a == b)
        .map(|run| (run[0], run.len()));
    runs.max_by_key(|&(_, rows)| rows).unwrap_or((0, 0))
}

/// The separator that gives the most rows one width; `None` if the file has a single column.
pub(super) fn separator(text: &str, newline: u8) -> Option<u8> {
    let split = |separator| rows(text, Dialect { separator, newline });
    let lines = split(None);
    if let [b's', b'e', b'p', b'=', declared, b'\r' | b'\n', ..] = text.as_bytes() {
        return Some(*declared);
    }
    // A spreadsheet saves one column of 1,5 and 2,5 under its name with no quotes.
    if let [name, numbers @ ..] = &lines[..]
        && !name.cell(0).contains([',', ';', '\t', '|'])
        && !is_number(name.cell(0))
        && numbers
            .iter()
            .all(|row| is_number(row.cell(0)) || crate::is_missing(row.cell(0)))
    {
        return None;
    }
    // On a tie the later wins: commas also stand inside numbers and sentences.
    let agreeing = (*b"|,;\t").into_iter().filter_map(|separator| {
        let rows = split(Some(separator));
        let (width, agreeing) = usual_width(&rows);
        let several = rows.iter().filter(|row| row.cells.len() > 1).count();
        (width > 1 || several * 2 > rows.len()).then_some((separator, agreeing))
    });
    let best = agreeing
        .max_by_key(|&(_, agreeing)| agreeing)
        .map(|(separator, _)| separator);
    // Spaces also stand inside labels and times, so they separate only rows of numbers.
    best.or_else(|| {
        let rows = split(Some(b' '));
        let numbers = |row: &Row| row.filled() > 1 && row.cells.iter().all(|cell| is_number(cell));
        (rows.len() > 1 && rows[rows.len() / 2..].iter().all(numbers)).then_some(b' ')
    })
}
