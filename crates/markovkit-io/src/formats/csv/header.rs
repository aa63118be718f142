//! Finds the row of column names among titles, or finds that there is none.

use super::sniff::{Row, usual_width};
use crate::Content;

/// Titles and notes above the header take at most this many rows.
const LONGEST_PREAMBLE: usize = 40;

/// Where a table starts, as a position among the rows of the sample.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Start {
    Header(usize),
    /// A header with a row of units below it.
    HeaderAndUnits(usize),
    Data(usize),
}

/// What the lower half of the sample, which is surely data, looks like.
struct Body<'a> {
    rows: &'a [Row],
    width: usize,
    /// The columns of numbers or times.
    typed: Vec<(usize, Content)>,
}

pub(super) fn find(rows: &[Row]) -> Start {
    let body = Body::new(rows);
    let mut header: Option<usize> = None;
    let mut first_data = None;
    for (index, row) in rows.iter().enumerate().take(LONGEST_PREAMBLE) {
        if index == 0 && row.cell(0).starts_with("sep=") {
            continue;
        }
        let opens_table = || {
            body.is_all_names(index) && rows.get(index + 1).is_some_and(|next| !body.misfits(next))
        };
        match (header, first_data) {
            // Lines such as "Rows,120" can pass for data, but an empty row sets them apart.
            (_, Some(_))
                if row.after_gap
                    && !body.typed.is_empty()
                    && body.is_full(row)
                    && opens_table() =>
            {
                if header.is_none_or(|header| rows[header].cells != row.cells) && body.width > 1 {
                    (header, first_data) = (Some(index), None);
                }
            }
            (_, Some(_)) => {}
            (Some(above), None)
                if above + 1 == index && !body.typed.is_empty() && is_units(row) =>
            {
                return Start::HeaderAndUnits(above);
            }
            (None, None) if body.is_full(row) && !body.is_data(index) => header = Some(index),
            (None, None) if !body.is_full(row) && !body.is_sparse_data(row) => {}
            (Some(above), None)
                if body.is_full(row)
                    && body.is_all_names(index)
                    && body.may_be_title(&rows[above], row) =>
            {
                header = Some(index);
            }
            (Some(_), None) if !body.is_full(row) && body.is_note(row) => {}
            _ => first_data = Some(index),
        }
    }
    match (header, first_data) {
        (Some(header), _) => Start::Header(header),
        (None, Some(first)) => Start::Data(first),
        (None, None) => Start::Header(0),
    }
}

fn is_units(row: &Row) -> bool {
    const UNITS: &str =
        "- s ms sec min h m mm cm km ft kg g deg rad hz v w kw mw kwh pa hpa usd eur";
    let is_unit = |cell: &str| {
        let bracketed = cell.starts_with(['(', '[']) && cell.ends_with([')', ']']);
        let known = |part: &str| UNITS.split(' ').any(|unit| part.eq_ignore_ascii_case(unit));
        Content::of_cell(cell) != Content::Numbers
            && (cell.is_empty()
                || bracketed
                || cell.starts_with(['%', '°'])
                || ["$", "€", "£", "¥", "₹"].contains(&cell)
                || cell.split('/').all(known))
    };
    // Dashes alone may be a first row of gaps.
    let says_something =
        row.cell(0).is_empty() || row.cells.iter().any(|cell| !crate::is_missing(cell));
    !row.after_gap && says_something && (0..row.cells.len()).all(|column| is_unit(row.cell(column)))
}

impl<'a> Body<'a> {
    fn new(rows: &'a [Row]) -> Self {
        let lower = &rows[rows.len() / 2..];
        let width = usual_width(lower).0;
        let content = |column| {
            (
                column,
                Content::of_cells(lower.iter().map(|row| row.cell(column))),
            )
        };
        let is_typed =
            |(_, content): &(usize, Content)| matches!(content, Content::Numbers | Content::Times);
        let typed = (0..width).map(content).filter(is_typed).collect();
        Self { rows, width, typed }
    }

    /// Whether the row has enough cells to name the columns.
    fn is_full(&self, row: &Row) -> bool {
        let used = |column: &usize| self.rows.iter().any(|row| !row.cell(*column).is_empty());
        let columns = (0..self.width).filter(used).count();
        let unnamed_index = usize::from(row.cell(0).is_empty());
        row.filled() + unnamed_index >= columns.min(2).max(columns / 2 + 1)
            && row.cells.len() + 1 >= columns
    }

    /// For each typed column that the row fills, whether the cell is of the column's type.
    fn fits<'r>(&'r self, row: &'r Row) -> impl Iterator<Item = bool> + 'r {
        let cells = self
            .typed
            .iter()
            .map(|&(column, content)| (Content::of_cell(row.cell(column)), content));
        cells
            .filter(|(cell, _)| *cell != Content::Empty)
            .map(|(cell, content)| cell == content)
    }

    fn misfits(&self, row: &Row) -> bool {
        self.fits(row).any(|fits| !fits)
    }

    fn is_sparse_data(&self, row: &Row) -> bool {
        self.fits(row).next().is_some()
            && !self.misfits(row)
            && row.cells.len() > 1
            && !self.is_note(row)
    }

    fn is_note(&self, row: &Row) -> bool {
        let first = row.cell(0);
        first.starts_with('#')
            || first.ends_with(':')
            || (first.contains(' ') && Content::of_cell(first) == Content::Text)
    }

    /// How many cells of the row stand again further down. States do; names do not.
    fn recurring(&self, index: usize) -> usize {
        let (row, below) = (&self.rows[index], &self.rows[index + 1..]);
        let recurs = |column: &usize| {
            let cell = row.cell(*column);
            let same = |other: &Row| {
                other.cell(*column) == cell && (self.width == 1 || other.cells != row.cells)
            };
            !cell.is_empty() && below.iter().any(same)
        };
        (0..row.cells.len()).filter(recurs).count()
    }

    fn is_data(&self, index: usize) -> bool {
        let row = &self.rows[index];
        match self.fits(row).next() {
            Some(_) => !self.misfits(row) && !self.is_numbering(index),
            None if self.typed.is_empty() => self.recurring(index) * 2 >= row.filled(),
            None => true,
        }
    }

    /// Whether the row names its columns by numbers: `,0,1`, `id,1,2,3` or `store,2022,2023,2024`.
    fn is_numbering(&self, index: usize) -> bool {
        let counts_up = |row: &Row| {
            let numbers = self
                .typed
                .iter()
                .map(|&(column, _)| row.cell(column))
                .filter(|cell| !cell.is_empty());
            let numbers: Option<Vec<i64>> = numbers.map(|cell| cell.parse().ok()).collect();
            numbers
                .filter(|all| {
                    all.array_windows()
                        .all(|&[one, next]| one.checked_add(1) == Some(next))
                })
                .map_or(0, |all| all.len())
        };
        let (row, below) = (&self.rows[index], &self.rows[index + 1..]);
        let unnamed_index =
            row.cell(0).is_empty() && below.iter().all(|row| !row.cell(0).is_empty());
        let fractions_below = below.iter().all(|row| {
            self.typed
                .iter()
                .all(|&(column, _)| row.cell(column).parse::<i64>().is_err())
        });
        // In a row of page codes a short count is chance, unless it starts with a name for the ids.
        let named = ["id", "from", "state", "user", "userid"]
            .contains(&crate::names::loose(row.cell(0)).as_str());
        let length = counts_up(row);
        !below.is_empty()
            && (named
                || (length > 0 && unnamed_index)
                || (length > 1 && fractions_below)
                || (length > 4 && !below.iter().any(|row| counts_up(row) == length)))
    }

    fn is_all_names(&self, index: usize) -> bool {
        let row = &self.rows[index];
        let typed_names = self.fits(row).filter(|fits| !fits).count();
        let unnamed_index = usize::from(row.cell(0).is_empty());
        self.fits(row).all(|fits| !fits)
            && typed_names + unnamed_index >= self.typed.len()
            && self.recurring(index) == 0
            && index + 1 < self.rows.len()
    }

    /// Whether `above` can be a title, given that `row` looks like names. With one column, or only
    /// text, a first value that is merely unusual looks like a name too, so more is asked.
    fn may_be_title(&self, above: &Row, row: &Row) -> bool {
        let sentence =
            above.cell(0).starts_with('#') || above.cell(0).split_whitespace().count() > 2;
        match self.typed.len() {
            0 => sentence || (row.after_gap && self.is_note(above)),
            1 => row.after_gap || self.is_note(above) || !self.misfits(above),
            _ => true,
        }
    }
}
