//! The id and time columns of a result that is made a window at a time.

use arrow_buffer::{BooleanBufferBuilder, NullBuffer};
use markovkit_io::{NO_LABEL, NO_TIME, TimeFormat, Times};

use super::{Ids, Series};
use crate::data::Intake;
use crate::{Reading, Table};

/// The id and time of every input row.
pub(crate) struct Keys {
    table: Table,
    intake: Intake,
    /// Which rows were not left out, unless none was.
    pub used: Option<NullBuffer>,
}

impl Keys {
    /// The rows that were left out.
    pub fn left_out(&self) -> impl Iterator<Item = usize> {
        self.used
            .iter()
            .flat_map(|used| (0..used.len()).filter(|&row| used.is_null(row)))
    }

    /// Puts them before a table with a row for each input row.
    pub fn per_row(self, table: Table) -> Table {
        self.table.beside(table).account(&self.intake)
    }
}

pub(super) struct KeyWriter {
    /// Empty if there is no id column.
    codes: Vec<u32>,
    times: Option<Times>,
    used: BooleanBufferBuilder,
}

impl KeyWriter {
    pub fn new(reading: &Reading, rows: usize) -> Self {
        let mut used = BooleanBufferBuilder::new(rows);
        used.append_n(rows, false);
        Self {
            codes: vec![NO_LABEL; if reading.id.is_empty() { 0 } else { rows }],
            times: reading.time_style.as_ref().map(|style| match style.format {
                TimeFormat::Number => Times::Plain(vec![f64::NAN; rows]),
                _ => Times::clock(vec![NO_TIME; rows]),
            }),
            used,
        }
    }

    /// Takes a window whose sequences have these `codes`, and whose rows go to these `places`.
    pub fn write(&mut self, series: &Series<'_>, codes: &[usize], places: &[usize]) {
        fn scatter<T: Copy>(all: &mut [T], own: &[T], places: &[usize]) {
            places
                .iter()
                .zip(own)
                .for_each(|(&place, &item)| all[place] = item);
        }
        places
            .iter()
            .for_each(|&place| self.used.set_bit(place, true));
        if !self.codes.is_empty() {
            for (&[start, end], &code) in series.bounds.array_windows().zip(codes) {
                places[start..end]
                    .iter()
                    .for_each(|&place| self.codes[place] = code as u32);
            }
        }
        match (&mut self.times, &series.times) {
            (Some(Times::Plain(all)), Some(Times::Plain(own))) => scatter(all, own, places),
            (Some(Times::Clock { micros: all, .. }), Some(Times::Clock { micros, .. })) => {
                scatter(all, micros, places)
            }
            _ => {}
        }
    }

    pub fn finish(mut self, reading: &Reading, ids: &Ids, intake: Intake) -> Keys {
        let mut table = ids.table(self.codes);
        if let (Some(name), Some(style), Some(times)) =
            (&reading.time, &reading.time_style, self.times)
        {
            table = table.arrow(name, style.to_column(times));
        }
        let used = Some(NullBuffer::new(self.used.finish())).filter(|used| used.null_count() > 0);
        Keys {
            table,
            intake,
            used,
        }
    }
}
