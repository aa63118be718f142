//! Delimited text: CSV, TSV and their relatives.

mod header;
mod sniff;
mod split;

use std::io::Read;
use std::sync::{Arc, OnceLock};

use self::header::Start;
use self::sniff::Row;
use self::split::{Dialect, Records, UnclosedQuote};
use super::{Chunk, Chunks, Extent, Reader, positions};
use crate::batch::Cells;
use crate::blocks::{Block, Blocks, after_last_line};
use crate::number::{self, Marks};
use crate::{Batch, Content, Decimal, Error, Hints, Input, Place, Result, Text};

const MOST_COLUMNS: usize = 1_000_000;

/// Opens the text anew for each pass.
type Reopen = Box<dyn Fn() -> Result<Box<dyn Read + Send>> + Send + Sync>;

pub(super) struct Csv {
    reopen: Reopen,
    file: Arc<str>,
    separator: Option<u8>,
    decimal: Option<Decimal>,
    pub columns: Vec<String>,
    pub has_header: bool,
    /// The first line that may hold data.
    first_line: u64,
    /// The rows of data in the sample.
    sample: Vec<Row>,
    /// The decimal mark that each column proves, and that of all columns of numbers together.
    proven: Vec<OnceLock<Option<Decimal>>>,
    proven_by_all: OnceLock<Option<Decimal>>,
    pub notes: Vec<String>,
}

pub(super) fn open(input: &Input, hints: &Hints) -> Result<Arc<dyn Reader>> {
    let (source, encoding) = (input.clone(), hints.encoding.clone());
    let reopen = Box::new(move || source.text(encoding.as_deref()));
    Ok(Arc::new(Csv::new(reopen, input.name(), hints)?))
}

impl Csv {
    pub fn new(reopen: Reopen, file: &Arc<str>, hints: &Hints) -> Result<Self> {
        let empty = || Error::in_file(file, "the file is empty");
        let mut block = Blocks::new(reopen()?, file, after_last_line)
            .next()
            .ok_or_else(empty)??;
        let (text, newline) = (block.take_text()?, block.newline);
        let separator = hints.separator.or_else(|| sniff::separator(&text, newline));
        let mut rows = sniff::rows(&text, Dialect { separator, newline });
        if rows.is_empty() {
            return Err(if text.contains('"') {
                unclosed(file, UnclosedQuote(1))
            } else {
                empty()
            });
        }
        let start = match hints.header {
            None => header::find(&rows),
            Some(0) => Start::Data(0),
            Some(line) => Start::Header(rows.iter().position(|row| row.line == line).ok_or_else(
                || {
                    Error::on_line(
                        file,
                        line,
                        "--header names this line, but no row starts on it",
                    )
                },
            )?),
        };
        let (titles, heading_rows) = match start {
            Start::Data(titles) => (titles, 0),
            Start::Header(titles) => (titles, 1),
            Start::HeaderAndUnits(titles) => (titles, 2),
        };
        let has_header = heading_rows > 0;
        let sample = rows.split_off(titles + heading_rows);
        let first_line = match rows.last().filter(|_| has_header) {
            Some(heading) => heading.line + 1,
            None => sample[0].line,
        };
        let columns = column_names(rows.get(titles), &sample);
        if columns.len() > MOST_COLUMNS {
            let problem =
                format!("there are more than {MOST_COLUMNS} columns; put each step in a row");
            return Err(Error::in_file(file, problem));
        }
        let mut notes = Vec::new();
        if titles > 0 {
            notes.push(format!(
                "Skipped {titles} title row(s) above the table; --header overrides that."
            ));
        }
        if heading_rows > 1 {
            notes.push("Skipped the row of units below the header.".into());
        }
        if !has_header && hints.header.is_none() {
            notes.push(
                "Found no header, so the columns are x0, x1...; --header overrides that.".into(),
            );
        }
        let (file, decimal) = (file.clone(), hints.decimal);
        Ok(Self {
            reopen,
            file,
            separator,
            decimal,
            proven: vec![OnceLock::new(); columns.len()],
            proven_by_all: OnceLock::new(),
            columns,
            has_header,
            first_line,
            sample,
            notes,
        })
    }

    pub fn plan(&self, names: Arc<[String]>) -> Plan {
        let wanted = positions(&self.columns, &names);
        Plan {
            marks: wanted.iter().map(|&column| self.marks(column)).collect(),
            names,
            wanted,
            separator: self.separator,
            width: self.columns.len(),
            fewest_fields: 0,
            first_line: self.first_line,
        }
    }

    fn cells(&self, column: usize) -> impl Iterator<Item = &str> {
        self.sample.iter().map(move |row| row.cell(column))
    }

    /// The decimal marks of a column: by its own cells, else by its neighbours'.
    fn marks(&self, column: usize) -> Marks {
        let own = || *self.proven[column].get_or_init(|| number::evidence(self.cells(column)));
        let of_all = || {
            let numeric =
                |column: &usize| Content::of_cells(self.cells(*column)) == Content::Numbers;
            let columns = (0..self.columns.len()).filter(numeric);
            number::evidence(columns.flat_map(|column| self.cells(column)))
        };
        let neighbours = || *self.proven_by_all.get_or_init(of_all);
        match self.decimal.or_else(own).or_else(neighbours) {
            Some(decimal) => Marks::settled(decimal),
            None => Marks::usual(self.separator).or_thousands(self.cells(column)),
        }
    }
}

fn column_names(header: Option<&Row>, sample: &[Row]) -> Vec<String> {
    let used = |row: &Row| {
        row.cells
            .iter()
            .rposition(|cell| !cell.is_empty())
            .map_or(0, |last| last + 1)
    };
    let Some(header) = header else {
        let width = sample.iter().map(used).max().unwrap_or(1);
        return (0..width).map(|column| format!("x{column}")).collect();
    };
    let mut names: Vec<&str> = (0..header.cells.len())
        .map(|column| header.cell(column))
        .collect();
    // NumPy writes its header as a comment.
    names[0] = names[0].strip_prefix("# ").unwrap_or(names[0]);
    // R leaves the column of row numbers out of the header.
    let numbered = |(row, number): (&Row, u64)| {
        used(row) == names.len() + 1 && row.cell(0) == number.to_string()
    };
    if !sample.is_empty() && sample.iter().zip(1..).all(numbered) {
        names.insert(0, "");
    }
    let width = sample.iter().map(used).fold(used(header), usize::max);
    let name = |(column, name): (usize, &&str)| match (column, *name) {
        (0, "") => "Unnamed: 0".into(),
        (_, "") => format!("x{column}"),
        _ => name.to_string(),
    };
    names
        .iter()
        .take(width.max(1))
        .enumerate()
        .map(name)
        .collect()
}

fn names_total(cell: &str) -> bool {
    let words = ["total", "totals", "total:", "grand total"];
    words.iter().any(|word| cell.eq_ignore_ascii_case(word))
}

fn unclosed(file: &str, UnclosedQuote(line): UnclosedQuote) -> Error {
    Error::on_line(
        file,
        line,
        "a quote opens here and is not closed; close it or remove it",
    )
}

impl Reader for Csv {
    fn columns(&self) -> &[String] {
        &self.columns
    }

    fn has_header(&self) -> bool {
        self.has_header
    }

    fn notes(&self) -> Vec<String> {
        self.notes.clone()
    }

    fn chunks(&self, names: Arc<[String]>, _: Extent) -> Result<Chunks<'static>> {
        let (separator, plan) = (self.separator, Arc::new(self.plan(names)));
        let cut =
            move |bytes: &[u8], newline| Dialect { separator, newline }.after_last_record(bytes);
        let blocks = Blocks::new((self.reopen)()?, &self.file, cut);
        Ok(Box::new(blocks.map(move |block| {
            let plan = plan.clone();
            block.map(|block| Chunk::new(move || plan.decode(block)))
        })))
    }
}

/// What to take from each block.
pub(super) struct Plan {
    names: Arc<[String]>,
    wanted: Vec<usize>,
    marks: Vec<Marks>,
    separator: Option<u8>,
    width: usize,
    fewest_fields: usize,
    first_line: u64,
}

impl Plan {
    /// Refuses short rows. A spreadsheet may write them, but from a program they are cut off.
    pub fn with_full_rows(self) -> Self {
        Self {
            fewest_fields: self.width,
            ..self
        }
    }

    pub fn decode(&self, mut block: Block) -> Result<Batch> {
        let mut text = block.take_text()?;
        let dialect = Dialect {
            separator: self.separator,
            newline: block.newline,
        };
        let mut records = Records::new(&text, dialect, block.first_line);
        let mut columns: Vec<_> = self
            .wanted
            .iter()
            .map(|_| Vec::with_capacity(block.lines))
            .collect();
        let mut place = Place::lines(&block.file);
        let (mut fields, mut rows, mut empty_rows) = (Vec::new(), 0, 0);
        let mut rows_of_totals = Vec::new();
        loop {
            let line = records.line;
            if !records
                .next(&mut fields)
                .map_err(|quote| unclosed(&block.file, quote))?
            {
                break;
            } else if line < self.first_line {
                continue;
            } else if fields.is_empty() {
                empty_rows += 1;
                continue;
            } else if fields.len() < self.fewest_fields
                || fields
                    .iter()
                    .skip(self.width)
                    .any(|[start, end]| start < end)
            {
                let advice = match fields.len() < self.width {
                    true => "leave a cell empty if it was not measured",
                    false => "put quotes around text that holds the separator",
                };
                let problem = format!(
                    "this row has {} fields, but the table has {} columns; {advice}",
                    fields.len(),
                    self.width
                );
                return Err(Error::on_line(&block.file, line, problem));
            }
            for (spans, &column) in columns.iter_mut().zip(&self.wanted) {
                spans.push(fields.get(column).copied().unwrap_or([0, 0]));
            }
            if block.is_last && names_total(records.cell(fields[0])) {
                rows_of_totals.push(rows);
            }
            place.push(rows, line);
            rows += 1;
        }
        // A spreadsheet's last row often sums the others. A series called "Total" has more rows.
        let totals = block.is_last && self.width > 1 && rows > 2 && rows_of_totals == [rows - 1];
        if totals {
            rows -= 1;
            columns.iter_mut().for_each(|spans| spans.truncate(rows));
        }
        let unescaped = records.unescaped;
        text.push_str(&unescaped);
        let text = Arc::new(text);
        let cells = |(spans, &marks)| Cells::Text(Text::from_spans(text.clone(), spans), marks);
        let columns = columns.into_iter().zip(&self.marks).map(cells).collect();
        Ok(Batch {
            names: self.names.clone(),
            columns,
            rows,
            empty_rows,
            totals,
            place,
        })
    }
}
