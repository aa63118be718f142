//! CSV and JSON Lines where every line stands alone, so that a bad one spoils no other.

use std::io::Cursor;
use std::sync::Arc;

use super::csv::Csv;
use super::{Chunk, Chunks, Extent, Reader, json};
use crate::blocks::Block;
use crate::{Batch, Content, Error, Hints, Input, Lines, Result, Source, names};

/// The header and a sound row must be among this many lines.
const LONGEST_OPENING: usize = 100;

/// What tells a stream's header from its rows, since there is no sample to go by.
#[derive(Debug, Clone, Copy, Default)]
pub struct Expected<'a> {
    /// The names of the measurements.
    pub measurements: &'a [String],
    /// The names of other columns.
    pub keys: &'a [String],
    /// Text that is data.
    pub symbols: &'a [String],
    /// The header of an earlier part of the stream, for a part that comes without.
    pub header: &'a [String],
}

/// How the lines of a stream are laid out.
#[derive(Clone)]
pub struct Dialect {
    /// `None` for JSON Lines.
    csv: Option<Arc<Csv>>,
    columns: Vec<String>,
    notes: Vec<String>,
    /// The rows that had arrived when it was settled.
    head: Lines,
}

/// Decodes some columns of a stream's lines.
pub struct Decoder(Box<dyn Fn(Block) -> Result<Batch> + Send + Sync>);

impl Dialect {
    /// The dialect of a stream that opens with `lines`, unless more must arrive to tell.
    pub fn settle(
        lines: &Lines,
        has_ended: bool,
        hints: &Hints,
        expected: Expected<'_>,
    ) -> Result<Option<Self>> {
        if let Some((line, text)) = lines.filled().next()
            && (text.trim_ascii().contains(&b'\r')
                || matches!(text.trim_ascii(), b"[" | [b'[', b'{', ..])
                || text.iter().take(8).any(|&byte| byte == 0))
        {
            let problem = "--live reads CSV or JSON Lines, with a line feed after each row; leave it out for this file";
            return Err(Error::on_line(&lines.file, line, problem));
        }
        let is_json = lines
            .filled()
            .take(2)
            .any(|(_, line)| json::recognises(line));
        let dialect = match is_json {
            true => Some(Self::of_json(lines, expected)),
            false => Self::of_csv(lines, hints, expected)?,
        };
        let Some(dialect) = dialect else {
            return Ok(None);
        };
        let mut rows = dialect
            .decoder(&dialect.columns)
            .sift(dialect.head.clone(), &Ok::<_, Error>);
        if rows.iter().flatten().any(|batch| !batch.is_empty()) {
            return Ok(Some(dialect));
        }
        rows.retain(|rows| rows.is_err() && (has_ended || lines.count() > LONGEST_OPENING as u64));
        rows.into_iter().next().transpose().map(|_| None)
    }

    fn of_json(lines: &Lines, expected: Expected<'_>) -> Self {
        let objects = Decoder(Box::new(json::objects));
        let mut columns: Vec<String> = Vec::new();
        for name in objects
            .sift(lines.clone(), &|objects| json::columns(&objects))
            .into_iter()
            .flatten()
            .flatten()
        {
            columns.extend((!columns.contains(&name)).then_some(name));
        }
        // A line may leave out what was not measured.
        let mut absent = expected.measurements.to_vec();
        absent.retain(|name| names::matches(&columns, name).is_empty());
        let mut notes = Vec::new();
        if (1..expected.measurements.len()).contains(&absent.len()) {
            notes.push(format!(
                "The first lines lack {}, which counts as not measured.",
                names::list(&absent)
            ));
            columns.extend(absent);
        }
        Self {
            csv: None,
            columns,
            notes,
            head: lines.clone(),
        }
    }

    fn of_csv(lines: &Lines, hints: &Hints, expected: Expected<'_>) -> Result<Option<Self>> {
        let header = hints.header.or_else(|| header_line(lines, expected));
        let first_row = header.and_then(|header| lines.filled().find(|(line, _)| *line > header));
        let Some((first_row, _)) = first_row else {
            return Ok(None);
        };
        // Only the first row is looked at, so that nothing depends on how much had arrived.
        let opening = lines.clone().take_before(first_row + 1);
        let mut head = lines.clone();
        head.take_before(header.unwrap_or(0) + 1)
            .block()
            .take_text()?;
        let text = String::from_utf8_lossy(opening.bytes()).into_owned();
        let reopen = Box::new(move || Ok(Box::new(Cursor::new(text.clone())) as _));
        let mut csv = Csv::new(
            reopen,
            &lines.file,
            &Hints {
                header,
                ..hints.clone()
            },
        )?;
        if !csv.has_header && expected.header.len() >= csv.columns.len() {
            (csv.columns, csv.has_header) = (expected.header.to_vec(), true);
        }
        let (columns, notes) = (csv.columns.clone(), csv.notes.clone());
        Ok(Some(Self {
            csv: Some(Arc::new(csv)),
            columns,
            notes,
            head,
        }))
    }

    /// The names in the header of a CSV stream.
    pub fn header(&self) -> &[String] {
        self.csv
            .as_ref()
            .filter(|csv| csv.has_header)
            .map_or(&[], |csv| &csv.columns)
    }

    /// The rows that have arrived so far.
    pub fn head(&self) -> &Lines {
        &self.head
    }

    /// The sound ones among the first `rows` of them, as a table whose columns can be given roles.
    pub fn source(&self, input: &Input, hints: &Hints, rows: usize) -> Source {
        let mut dialect = self.clone();
        if let Some((line, _)) = self.head.filled().nth(rows) {
            dialect.head = dialect.head.take_before(line);
        }
        Source::opened(input, hints, Arc::new(dialect))
    }

    /// The decoder of `columns`, which are spelt as the stream spells them.
    pub fn decoder(&self, columns: &[String]) -> Decoder {
        let names: Arc<[String]> = columns.into();
        Decoder(match &self.csv {
            Some(csv) => {
                let plan = csv.plan(names).with_full_rows();
                Box::new(move |block| plan.decode(block))
            }
            None => Box::new(move |block| json::project(json::objects(block)?, names.clone())),
        })
    }
}

/// The line that names an expected column, else 0 if the first holds data, else the first.
fn header_line(lines: &Lines, expected: Expected<'_>) -> Option<u64> {
    let has_cell = |line: &[u8], test: &dyn Fn(&str) -> bool| {
        let text = String::from_utf8_lossy(line);
        let mut cells = text.split([',', ';', '\t', '|']);
        cells.any(|cell| test(cell.trim().trim_matches('"')))
    };
    let known = [expected.measurements, expected.keys].concat();
    let is_name = |cell: &str| !cell.is_empty() && !names::matches(&known, cell).is_empty();
    let is_data = |cell: &str| {
        matches!(Content::of_cell(cell), Content::Numbers | Content::Times)
            || expected.symbols.iter().any(|symbol| symbol == cell)
    };
    let (number, first) = lines.filled().next()?;
    let named = lines
        .filled()
        .take(LONGEST_OPENING)
        .find(|(_, line)| has_cell(line, &is_name));
    Some(named.map_or(
        if has_cell(first, &is_data) { 0 } else { number },
        |(number, _)| number,
    ))
}

impl Reader for Dialect {
    fn columns(&self) -> &[String] {
        &self.columns
    }

    fn has_header(&self) -> bool {
        self.csv.as_ref().is_none_or(|csv| csv.has_header)
    }

    fn notes(&self) -> Vec<String> {
        self.notes.clone()
    }

    fn chunks(&self, columns: Arc<[String]>, _: Extent) -> Result<Chunks<'static>> {
        let batches = self
            .decoder(&columns)
            .sift(self.head.clone(), &Ok::<_, Error>);
        Ok(Box::new(
            batches
                .into_iter()
                .flatten()
                .map(|batch| Ok(Chunk::new(|| Ok(batch)))),
        ))
    }
}

impl Decoder {
    /// What `parse` makes of each run of sound lines, and an error for each other line, in order.
    pub fn sift<T, E: From<Error>>(
        &self,
        lines: Lines,
        parse: &dyn Fn(Batch) -> Result<T, E>,
    ) -> Vec<Result<T, E>> {
        let (mut outcomes, mut waiting) = (Vec::new(), vec![lines]);
        while let Some(lines) = waiting.pop() {
            let block = lines.block();
            let count = block.lines;
            let outcome = match self.0(block) {
                // Two stray quotes would join lines into one row.
                Ok(batch) if count > 1 && batch.len() + (batch.empty_rows() as usize) < count => {
                    None
                }
                decoded => Some(decoded.map_err(E::from).and_then(parse)),
            };
            match outcome.filter(|outcome| outcome.is_ok() || count <= 1) {
                Some(outcome) => outcomes.push(outcome),
                None => waiting.extend(lines.halves().into_iter().rev()),
            }
        }
        outcomes
    }
}
