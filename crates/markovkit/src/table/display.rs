//! Tables and numbers as a person reads them.

use std::borrow::Cow;
use std::fmt;

use markovkit_io::write::Printer;
use unicode_width::UnicodeWidthStr;

use super::{Column, Table};

/// The width that text for a terminal keeps to where it can.
pub(crate) const PAGE_WIDTH: usize = 100;
const GAP: usize = 2;

/// `text` with the characters that could steer a terminal spelt out, such as `\u{1b}`.
pub fn printable(text: &str) -> Cow<'_, str> {
    let steers =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(steers) {
        return text.into();
    }
    let spell = |c: char| {
        if steers(c) {
            c.escape_default().collect()
        } else {
            c.to_string()
        }
    };
    text.chars().map(spell).collect::<String>().into()
}

/// A number to six significant digits, or all those before the point.
pub(crate) fn number(value: f64) -> String {
    let magnitude = value.abs();
    if value.is_nan() {
        return String::new();
    } else if value == 0.0 || value.is_infinite() {
        return (value + 0.0).to_string();
    } else if !(1e-4..1e15).contains(&magnitude) {
        return format!("{value:.3e}");
    }
    let decimals = (5 - magnitude.log10().floor() as i32).max(0) as usize;
    let text = format!("{value:.decimals$}");
    match decimals {
        0 => text,
        _ => text.trim_end_matches('0').trim_end_matches('.').into(),
    }
}

/// A count with commas between its thousands.
pub fn grouped(count: u64) -> String {
    match count / 1000 {
        0 => count.to_string(),
        thousands => format!("{},{:03}", grouped(thousands), count % 1000),
    }
}

/// Such as "1 row" and "1,200 rows".
pub(crate) fn plural(count: u64, noun: &str) -> String {
    let ending = if count == 1 || noun.ends_with("series") {
        ""
    } else {
        "s"
    };
    format!("{} {noun}{ending}", grouped(count))
}

/// A column as text for a person to read: numbers rounded, and control characters spelt out.
#[derive(Debug, Clone)]
pub struct Printed {
    /// The column's name.
    pub name: String,
    /// A text for each row.
    pub cells: Vec<String>,
    /// Whether the cells are numbers, which are aligned to the right.
    pub is_number: bool,
    width: usize,
}

impl Printed {
    fn new(name: &str, column: &Column, rows: usize) -> Self {
        let body: Vec<String> = match column {
            Column::Numbers {
                values,
                offset,
                stride,
            } => {
                let numbers = || (0..rows).map(|row| values[row * stride + offset]);
                // Six digits cannot tell coordinates or Unix times apart.
                let (low, high) = numbers().fold((f64::MAX, f64::MIN), |(low, high), x| {
                    (low.min(x), high.max(x))
                });
                let crowded = low < high && high - low < 1e-3 * high.abs() && high.abs() > 1.0;
                numbers()
                    .map(|x| {
                        if crowded && !x.is_nan() {
                            format!("{x:.6}")
                        } else {
                            number(x)
                        }
                    })
                    .collect()
            }
            _ => {
                let printer = column
                    .to_arrow(0..rows)
                    .ok()
                    .and_then(|array| Printer::new(&array).ok());
                (0..rows)
                    .map(|row| {
                        printer
                            .as_ref()
                            .map(|printer| printer.text(row))
                            .unwrap_or_default()
                    })
                    .collect()
            }
        };
        let name = printable(name).into_owned();
        let cells: Vec<String> = body
            .iter()
            .map(|cell| printable(cell).into_owned())
            .collect();
        let width = cells
            .iter()
            .fold(name.width(), |width, cell| width.max(cell.width()));
        Self {
            name,
            cells,
            is_number: column.data_type().is_numeric(),
            width,
        }
    }

    /// The name or a cell at the column's width. Text that is too long loses its middle.
    fn cell(&self, line: usize) -> String {
        let mut cell = line
            .checked_sub(1)
            .map_or(&self.name, |row| &self.cells[row])
            .clone();
        if cell.width() > self.width {
            let letters: Vec<char> = cell.chars().collect();
            for half in (0..=((self.width - 1) / 2).min(letters.len() / 2)).rev() {
                cell = letters[..half]
                    .iter()
                    .chain(&['…'])
                    .chain(&letters[letters.len() - half..])
                    .collect();
                if cell.width() <= self.width {
                    break;
                }
            }
        }
        let padding = " ".repeat(self.width - cell.width());
        if self.is_number {
            padding + &cell
        } else {
            cell + &padding
        }
    }
}

impl Table {
    /// Each column as text for a person to read.
    pub fn printed(&self) -> impl Iterator<Item = Printed> {
        self.columns
            .iter()
            .map(|(name, column)| Printed::new(name, column, self.rows))
    }

    /// Aligned lines, a heading and then one per row, with long text shortened to fit `width`.
    pub(crate) fn lines(&self, width: usize) -> Vec<String> {
        const SHORTEST: usize = 12;
        let mut columns: Vec<Printed> = self.printed().collect();
        columns
            .iter_mut()
            .for_each(|column| column.width = column.width.min(width));
        let total: usize = columns.iter().map(|column| column.width + GAP).sum();
        for _ in width.saturating_add(GAP)..total {
            let text = columns
                .iter_mut()
                .filter(|column| !column.is_number && column.width > SHORTEST);
            match text.max_by_key(|column| column.width) {
                Some(widest) => widest.width -= 1,
                None => break,
            }
        }
        let line = |row| {
            let cells: Vec<String> = columns.iter().map(|column| column.cell(row)).collect();
            cells.join(&" ".repeat(GAP)).trim_end().to_owned()
        };
        (0..=self.rows).map(line).collect()
    }

    /// The first and last few rows, and the table's size.
    pub fn preview(&self) -> String {
        const ENDS: usize = 10;
        let is_long = self.rows > 2 * ENDS;
        let rows: Vec<usize> = match is_long {
            true => (0..ENDS).chain(self.rows - ENDS..self.rows).collect(),
            false => (0..self.rows).collect(),
        };
        let mut lines = self.clone().take(&rows).lines(PAGE_WIDTH);
        if is_long {
            lines.insert(ENDS + 1, "...".into());
        }
        lines.push(format!("({})", plural(self.rows as u64, "row")));
        lines.join("\n")
    }
}

/// Every row, aligned.
impl fmt::Display for Table {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lines(usize::MAX)
            .iter()
            .try_for_each(|line| writeln!(formatter, "{line}"))
    }
}
