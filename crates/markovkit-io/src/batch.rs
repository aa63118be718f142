//! Some rows of the columns that were asked for, and where they came from.

use std::fmt::Display;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef};
use arrow_buffer::ScalarBuffer;
use arrow_schema::DataType;

use crate::names::quoted;
use crate::number::{self, Fault, Marks};
use crate::{Error, Labels, Result, Text, time};

/// One column of a batch, as its format stores it.
#[derive(Debug, Clone)]
pub(crate) enum Cells {
    Text(Text, Marks),
    Arrow(ArrayRef),
}

/// What a column mostly holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Content {
    /// Nothing but missing cells.
    Empty,
    /// Numbers.
    Numbers,
    /// Dates or times of day.
    Times,
    /// Any other text, and booleans.
    Text,
}

impl Content {
    pub(crate) fn of_cell(cell: &str) -> Self {
        if number::is_missing(cell) {
            Self::Empty
        } else if number::is_number(cell) {
            Self::Numbers
        } else if time::is_time(cell) {
            Self::Times
        } else {
            Self::Text
        }
    }

    /// A few stray words do not make a column text: reading it must then name them as errors.
    pub(crate) fn of_cells<'a>(cells: impl Iterator<Item = &'a str>) -> Self {
        let contents = cells
            .map(Self::of_cell)
            .filter(|&content| content != Self::Empty);
        let contents: Vec<Self> = contents.take(500).collect();
        let prevails = |wanted: &Self| {
            let count = contents.iter().filter(|content| *content == wanted).count();
            count * 3 >= contents.len() * 2
        };
        let choices = [Self::Empty, Self::Numbers, Self::Times];
        choices.into_iter().find(prevails).unwrap_or(Self::Text)
    }
}

/// Where the rows of a batch are in their file. Small enough to keep after the batch is gone.
#[derive(Debug, Clone)]
pub struct Place {
    file: Arc<str>,
    unit: &'static str,
    /// The rows whose number does not follow from the row before, with that number.
    jumps: Vec<(usize, u64)>,
}

impl Place {
    pub(crate) fn lines(file: &Arc<str>) -> Self {
        Self {
            file: file.clone(),
            unit: "line",
            jumps: Vec::new(),
        }
    }

    pub(crate) fn rows(file: &Arc<str>, first: u64) -> Self {
        Self {
            file: file.clone(),
            unit: "row",
            jumps: vec![(0, first)],
        }
    }

    /// Records the line of the next row.
    #[inline]
    pub(crate) fn push(&mut self, row: usize, line: u64) {
        let follows = |&(from, first): &(usize, u64)| first + (row - from) as u64 == line;
        if !self.jumps.last().is_some_and(follows) {
            self.jumps.push((row, line));
        }
    }

    /// The line or row number, counted from 1, of a row of the batch.
    pub fn number(&self, row: usize) -> u64 {
        let jump = self.jumps.iter().rfind(|(from, _)| *from <= row);
        jump.map_or(0, |&(from, first)| first + (row - from) as u64)
    }

    /// For example `sales.csv, line 12`.
    pub fn describe(&self, row: usize) -> String {
        format!("{}, {} {}", self.file, self.unit, self.number(row))
    }
}

/// Consecutive rows. Columns are numbered in the order in which they were asked for.
#[derive(Debug, Clone)]
pub struct Batch {
    pub(crate) names: Arc<[String]>,
    pub(crate) columns: Vec<Cells>,
    pub(crate) rows: usize,
    pub(crate) empty_rows: u64,
    pub(crate) totals: bool,
    pub(crate) place: Place,
}

impl Batch {
    /// Number of rows.
    pub fn len(&self) -> usize {
        self.rows
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.rows == 0
    }

    /// Number of rows with nothing in them, which were skipped.
    pub fn empty_rows(&self) -> u64 {
        self.empty_rows
    }

    /// Whether a row of totals followed these rows and was skipped.
    pub fn had_totals(&self) -> bool {
        self.totals
    }

    /// Where the rows came from.
    pub fn place(&self) -> &Place {
        &self.place
    }

    /// An error about one cell: its file, line, column and value, followed by `problem`.
    pub fn error(&self, row: usize, column: usize, problem: impl Display) -> Error {
        let labels = self.labels(column);
        Error::Data(format!(
            "{}, column {}: {} {problem}",
            self.place.describe(row),
            quoted(&self.names[column]),
            quoted(labels.as_ref().map_or("", |labels| labels.get(row))),
        ))
    }

    /// The column's own array, if its format has typed columns.
    pub fn arrow(&self, column: usize) -> Option<&ArrayRef> {
        match &self.columns[column] {
            Cells::Arrow(array) => Some(array),
            Cells::Text(..) => None,
        }
    }

    /// What the column mostly holds.
    pub fn content(&self, column: usize) -> Content {
        match self.plain(column) {
            Ok(Cells::Text(text, _)) => Content::of_cells(text.iter()),
            Ok(Cells::Arrow(array)) => match array.data_type() {
                DataType::Null => Content::Empty,
                numeric if numeric.is_numeric() => Content::Numbers,
                temporal if temporal.is_temporal() => Content::Times,
                _ => Content::Text,
            },
            Err(_) => Content::Text,
        }
    }

    /// The column as labels.
    pub fn labels(&self, column: usize) -> Result<Labels> {
        match &self.columns[column] {
            Cells::Text(text, _) => Ok(Labels::Plain(text.clone())),
            Cells::Arrow(array) => {
                Labels::from_arrow(array).map_err(|_| self.wrong_type(column, "labels"))
            }
        }
    }

    /// The column as numbers, with NaN for what is missing.
    pub fn numbers(&self, column: usize) -> Result<ScalarBuffer<f64>> {
        match self.plain(column)? {
            Cells::Text(text, marks) => {
                let mut numbers = Vec::with_capacity(self.rows);
                for (row, cell) in text.iter().enumerate() {
                    let number = marks.parse(cell);
                    numbers.push(number.map_err(|fault| self.not_a_number(row, column, &fault))?);
                }
                Ok(numbers.into())
            }
            Cells::Arrow(array) if array.data_type().is_temporal() => {
                Err(self.wrong_type(column, "numbers"))
            }
            Cells::Arrow(array) => {
                let numbers = arrow_cast::cast(&array, &DataType::Float64);
                let numbers = numbers.map_err(|_| self.wrong_type(column, "numbers"))?;
                let numbers = numbers.as_primitive::<Float64Type>();
                Ok(match numbers.null_count() {
                    0 => numbers.values().clone(),
                    _ => numbers.iter().map(|x| x.unwrap_or(f64::NAN)).collect(),
                })
            }
        }
    }

    /// The column with any dictionary unpacked, and with Arrow strings as text.
    pub(crate) fn plain(&self, column: usize) -> Result<Cells> {
        let Cells::Arrow(array) = &self.columns[column] else {
            return Ok(self.columns[column].clone());
        };
        let array = match array.data_type() {
            DataType::Dictionary(_, values) => arrow_cast::cast(array, values)?,
            _ => array.clone(),
        };
        Ok(match array.data_type().is_string() {
            true => Cells::Text(Text::from_arrow(&array)?, Marks::usual(None)),
            false => Cells::Arrow(array),
        })
    }

    fn not_a_number(&self, row: usize, column: usize, fault: &Fault) -> Error {
        let problem = match fault {
            Fault::NotANumber => "is not a number; correct it, or leave the cell empty",
            Fault::Ambiguous => {
                "could be thousands or a fraction; say which mark starts a fraction with \
                 --decimal point or --decimal comma"
            }
        };
        self.error(row, column, problem)
    }

    pub(crate) fn wrong_type(&self, column: usize, wanted: &str) -> Error {
        let found = self
            .arrow(column)
            .map(|array| array.data_type().to_string());
        let problem = format!(
            "column {} holds {}, not {wanted}; choose another column or convert it",
            quoted(&self.names[column]),
            found.unwrap_or_else(|| "text".into()),
        );
        Error::in_file(&self.place.file, problem)
    }
}
