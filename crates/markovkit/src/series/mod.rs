//! Measurements grouped by id and sorted by time: what every kind but the chain works on.
//!
//! A [`Selection`] decides which columns to read, and reads them into a [`Series`].

mod arrange;
mod array;
mod assign;
mod collect;
mod fold;
mod ids;
mod keys;
mod select;
mod symbols;

use std::borrow::Cow;

use markovkit_core::{Rows, Sequences};
use markovkit_io::{NO_TIME, Place, Times};

pub(crate) use self::assign::assign_roles;
pub(crate) use self::ids::{Ids, JOINT};
pub(crate) use self::select::{Candidates, Selection};
pub(crate) use self::symbols::{Symbols, find_symbol};
use crate::data::Intake;
use crate::table::NO_ROW;
use crate::{Error, Measurements, Reading, Table};

/// Sequences of rows of numbers, in the natural order of their ids. No cell is infinite.
#[derive(Debug)]
pub(crate) struct Series<'a> {
    values: Cow<'a, [f64]>,
    width: usize,
    bounds: Vec<usize>,
    /// Each row's time. Within a sequence they never fall, and ties keep the input's order.
    pub times: Option<Times>,
    pub ids: Ids,
    /// For each column, its symbols if it was read as such: its values are then their codes.
    pub symbols: Vec<Option<Symbols>>,
    /// How the data was read, for a model to keep.
    pub reading: Reading,
    pub intake: Intake,
    /// The input row behind each row, unless they are the same.
    origins: Option<Vec<usize>>,
    /// The first input row of each batch, and where the batch came from.
    places: Vec<(usize, Place)>,
}

impl Series<'_> {
    pub fn rows(&self) -> Rows<'_> {
        Rows::new(&self.values, self.width)
    }

    /// The rows, cut into at least one sequence, none of which is empty.
    pub fn sequences(&self) -> Sequences<'_> {
        Sequences::new(self.rows(), &self.bounds)
    }

    /// Moves the columns from `width` on out of the rows, and returns them one by one.
    pub fn split_off(&mut self, width: usize) -> Vec<Vec<f64>> {
        let rows = self.rows();
        let moved: Vec<Vec<f64>> = (width..self.width)
            .map(|column| rows.column(column).collect())
            .collect();
        if !moved.is_empty() {
            self.values = rows.iter().flat_map(|row| &row[..width]).copied().collect();
            self.width = width;
        }
        moved
    }

    /// Where `row` came from, such as `sales.csv, line 12`.
    pub fn place(&self, row: usize) -> String {
        let row = self.origins.as_ref().map_or(row, |origins| origins[row]);
        match self.places.iter().rfind(|(first, _)| *first <= row) {
            Some((first, place)) => place.describe(row - first),
            None => format!("row {row} of the array (counting from 0)"),
        }
    }

    /// A kernel's error, with its row turned into a file and line.
    pub fn locate(&self, error: markovkit_core::Error) -> Error {
        match error {
            markovkit_core::Error::Row { row, message } => {
                Error::data(message).about(self.place(row))
            }
            other => other.into(),
        }
    }

    /// Turns a table with a row for each of these rows into one for each input row, in input order
    /// and with the id and time columns first. Rows that were left out are empty.
    pub fn per_row(&self, table: Table) -> Table {
        let mut keys = Table::new();
        if !self.ids.is_empty() && !self.places.is_empty() {
            keys = self.id_of_each_row();
        }
        if let (Some(name), Some(style), Some(times)) =
            (&self.reading.time, &self.reading.time_style, &self.times)
        {
            keys = keys.arrow(name, style.column(times));
        }
        let mut table = keys.beside(table);
        if let Some(origins) = &self.origins {
            let mut rows = vec![NO_ROW; self.intake.rows as usize];
            for (row, &origin) in origins.iter().enumerate() {
                rows[origin] = row;
            }
            table = table.take(&rows);
        }
        table.account(&self.intake)
    }

    fn id_of_each_row(&self) -> Table {
        let lengths = self.sequences().lengths();
        let sequences = lengths
            .zip(0..)
            .flat_map(|(length, code)| std::iter::repeat_n(code, length));
        self.ids.table(sequences.collect())
    }

    /// The measured columns, of which those at the given positions hold codes of the given symbols.
    pub fn measurements(&self, symbols: &[(usize, &[String])]) -> Measurements {
        let add = |table: Table, (column, name): (usize, &String)| {
            let cells = self.rows().column(column);
            match symbols.iter().find(|(place, _)| *place == column) {
                Some((_, symbols)) => {
                    let codes =
                        cells.map(|code| if code.is_nan() { u32::MAX } else { code as u32 });
                    table.coded(name, Table::codes(codes.collect()), Table::labels(*symbols))
                }
                None => table.numbers(name, cells.collect()),
            }
        };
        // The results of an array have no ids, as its caller knows where the sequences lie.
        let ids = if self.places.is_empty() {
            self.id_of_each_row()
        } else {
            Table::new()
        };
        let columns = self.reading.columns.iter().enumerate();
        Measurements {
            table: self.per_row(columns.fold(ids, add)),
            reading: self.reading.clone(),
        }
    }

    /// Puts the id columns before a table with a row for each sequence.
    pub fn per_sequence(&self, table: Table) -> Table {
        self.ids.each().beside(table).account(&self.intake)
    }
}

/// The error for data of which no row is left.
pub(crate) fn no_rows(intake: &Intake) -> Error {
    let message = format!(
        "there are no rows of data. {}",
        intake.losses().unwrap_or_default()
    );
    Error::data(message.trim_end_matches([' ', '.']))
}

/// The time of `row` as an integer that orders as the times do; `None` if it has no time.
fn time_key(times: &Times, row: usize) -> Option<i64> {
    match times {
        Times::Clock { micros, .. } => Some(micros[row]).filter(|&time| time != NO_TIME),
        Times::Plain(numbers) => {
            let bits = (numbers[row] + 0.0).to_bits() as i64;
            (!numbers[row].is_nan()).then_some(if bits < 0 { bits ^ i64::MAX } else { bits })
        }
    }
}

/// The first infinite cell.
fn first_infinite(values: &[f64]) -> Option<usize> {
    // Without a branch per cell, the usual answer comes at the speed of memory.
    let any = |block: &[f64]| block.iter().fold(false, |any, x| any | x.is_infinite());
    let block = values.chunks(1024).position(any)? * 1024;
    Some(block + values[block..].iter().position(|x| x.is_infinite())?)
}

pub(crate) const INFINITE: &str =
    "is infinite; correct it, or leave the cell empty if it was not measured";
