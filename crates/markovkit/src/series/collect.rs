//! Reads a table into a series: batches are parsed on all cores, then appended in order.

use markovkit_io::{Batch, NO_LABEL, Place, Source, Times};

use super::ids::JOINT;
use super::select::Coding;
use super::{INFINITE, Ids, Selection, Series, first_infinite, symbols, time_key};
use crate::Result;
use crate::data::{Intake, scan};
use crate::labels::{Interner, ranks};

/// Parsed rows in input order: those of one batch, or of many.
#[derive(Default)]
pub(super) struct Part {
    pub rows: usize,
    values: Vec<f64>,
    times: Option<Times>,
    /// Each row's code in `ids`, or [`NO_LABEL`] if it is left out. Empty if there is no id column.
    id_codes: Vec<u32>,
    ids: Interner,
    /// The name of each id column, and whether it holds integers.
    pub id_columns: Vec<(String, bool)>,
    /// For each symbol column, the labels that its values number.
    labels: Vec<Option<Interner>>,
    places: Vec<(usize, Place)>,
}

impl Selection<'_, '_> {
    /// The series has no sequence if every row is left out.
    pub(super) fn read_table(&self, source: &Source) -> Result<Series<'static>> {
        let mut all = Part::default();
        let intake = self.scan_parts(source, |part| {
            all.append(part);
            Ok(())
        })?;
        let mut series = self.arrange(all)?;
        series.intake = self.account(intake, &series.intake);
        Ok(series)
    }

    pub(super) fn scan_parts(
        &self,
        source: &Source,
        mut consume: impl FnMut(Part) -> Result<()> + Send,
    ) -> Result<Intake> {
        let measurements = self.columns.iter().map(|(name, _)| name);
        let names: Vec<&String> = measurements
            .chain(&self.reading.id)
            .chain(&self.reading.time)
            .collect();
        scan(
            source.chunks(&names),
            || (),
            |(), batch| self.parse(&batch),
            |(), part| consume(part),
        )
    }

    /// Joins what the scan counted with what was left out afterwards.
    pub(super) fn account(&self, scanned: Intake, arranged: &Intake) -> Intake {
        Intake {
            left_out: arranged.left_out.clone(),
            notes: self.notes.clone(),
            ..scanned
        }
    }

    fn parse(&self, batch: &Batch) -> Result<Part> {
        let (width, id_count) = (self.columns.len(), self.reading.id.len());
        let mut part = Part {
            rows: batch.len(),
            values: vec![0.0; batch.len() * width],
            ..Part::default()
        };
        for (column, (_, coding)) in self.columns.iter().enumerate() {
            let cells = part.values.iter_mut().skip(column).step_by(width);
            part.labels.push(match coding {
                Coding::Number => {
                    let numbers = batch.numbers(column)?;
                    if let Some(row) = first_infinite(&numbers) {
                        return Err(batch.error(row, column, INFINITE).into());
                    }
                    cells
                        .zip(&numbers)
                        .for_each(|(cell, number)| *cell = *number);
                    None
                }
                Coding::Symbol(_) => {
                    let (codes, labels) = symbols::intern(batch, column)?;
                    cells.zip(codes).for_each(|(cell, code)| {
                        *cell = if code == NO_LABEL {
                            f64::NAN
                        } else {
                            code.into()
                        }
                    });
                    Some(labels)
                }
            });
        }
        for (column, name) in (width..).zip(&self.reading.id) {
            let integers = batch
                .arrow(column)
                .is_some_and(|array| array.data_type().is_integer());
            part.add_id_column(symbols::intern(batch, column)?);
            part.id_columns.push((name.clone(), integers));
        }
        let style = self.reading.time_style.as_ref();
        part.times = style
            .map(|style| batch.times(width + id_count, style.format))
            .transpose()?;
        part.places.push((0, batch.place().clone()));
        Ok(part)
    }

    /// Leaves out the rows with no id or time, and puts the others in order.
    pub(super) fn arrange(&self, part: Part) -> Result<Series<'static>> {
        let Part {
            rows,
            mut id_codes,
            ids,
            ..
        } = part;
        let mut intake = Intake {
            rows: rows as u64,
            ..Intake::default()
        };
        intake.leave_out(
            "no id",
            id_codes.iter().filter(|&&code| code == NO_LABEL).count() as u64,
        );
        for row in part
            .times
            .iter()
            .flat_map(|times| (0..rows).filter(|&row| time_key(times, row).is_none()))
        {
            id_codes.resize(rows, 0);
            intake.leave_out("no time", u64::from(id_codes[row] != NO_LABEL));
            id_codes[row] = NO_LABEL;
        }
        let mut series = Series {
            values: part.values.into(),
            width: self.columns.len(),
            bounds: vec![0, rows],
            times: part.times,
            ids: Ids::default(),
            symbols: Vec::new(),
            reading: self.reading.clone(),
            intake,
            origins: None,
            places: part.places,
        };
        let mut grouped = None;
        if !id_codes.is_empty() {
            let mut in_use = vec![false; ids.len().max(1)];
            id_codes
                .iter()
                .filter(|&&code| code != NO_LABEL)
                .for_each(|&code| in_use[code as usize] = true);
            let mut order = if part.id_columns.is_empty() {
                vec![0]
            } else {
                ids.sorted()
            };
            order.sort_by_key(|&code| !in_use[code as usize]);
            let count = in_use.iter().filter(|&&used| used).count();
            recode(&mut id_codes, &ranks(&order));
            series.ids = Ids::from_labels(
                &part.id_columns,
                order[..count].iter().map(|&code| ids.label(code)),
            );
            grouped = series.group(&id_codes, count);
        }
        series.put_in_order(grouped)?;
        if series.intake.used() > 0 {
            self.finish_symbols(&mut series, &part.labels);
        }
        Ok(series)
    }
}

fn recode(codes: &mut [u32], new: &[u32]) {
    codes
        .iter_mut()
        .filter(|code| **code != NO_LABEL)
        .for_each(|code| *code = new[*code as usize]);
}

/// Adds the labels of `from` to `into`, and returns their codes there.
fn merge(into: &mut Interner, from: &Interner) -> Vec<u32> {
    from.labels().map(|label| into.intern(label)).collect()
}

impl Part {
    fn add_id_column(&mut self, (codes, labels): (Vec<u32>, Interner)) {
        if self.id_columns.is_empty() {
            (self.id_codes, self.ids) = (codes, labels);
            return;
        }
        let earlier = std::mem::take(&mut self.ids);
        let mut pairs = foldhash::HashMap::default();
        for (joined, code) in self.id_codes.iter_mut().zip(codes) {
            *joined = *pairs
                .entry((*joined, code))
                .or_insert_with_key(|&(first, second)| match first.max(second) {
                    NO_LABEL => NO_LABEL,
                    _ => self
                        .ids
                        .intern(&[earlier.label(first), labels.label(second)].join(JOINT)),
                });
        }
    }

    /// Whether no row comes before an earlier one of its id.
    pub fn is_in_order(&self) -> bool {
        let mut latest = vec![i64::MIN; self.ids.len().max(1)];
        let is_on_time = |row: usize| {
            let id = self.id_codes.get(row).map_or(0, |&code| code as usize);
            let time = self.times.as_ref().and_then(|times| time_key(times, row));
            (time.zip(latest.get_mut(id)))
                .is_none_or(|(time, latest)| std::mem::replace(latest, time) <= time)
        };
        (0..self.rows).all(is_on_time)
    }

    pub fn append(&mut self, mut next: Self) {
        if self.places.is_empty() {
            *self = next;
            return;
        }
        let width = self.labels.len();
        for (column, pair) in self.labels.iter_mut().zip(&next.labels).enumerate() {
            if let (Some(labels), Some(more)) = pair {
                let codes = merge(labels, more);
                let cells = next.values.iter_mut().skip(column).step_by(width);
                cells
                    .filter(|cell| !cell.is_nan())
                    .for_each(|cell| *cell = codes[*cell as u32 as usize].into());
            }
        }
        self.values.append(&mut next.values);
        recode(&mut next.id_codes, &merge(&mut self.ids, &next.ids));
        self.id_codes.append(&mut next.id_codes);
        match (&mut self.times, next.times) {
            (Some(Times::Plain(numbers)), Some(Times::Plain(more))) => numbers.extend(more),
            (
                Some(Times::Clock { micros, offsets }),
                Some(Times::Clock {
                    micros: more,
                    offsets: more_offsets,
                }),
            ) => {
                if !offsets.is_empty() || !more_offsets.is_empty() {
                    offsets.resize(self.rows, 0);
                    offsets.extend(more_offsets);
                    offsets.resize(self.rows + next.rows, 0);
                }
                micros.extend(more);
            }
            _ => {}
        }
        self.places.extend(
            next.places
                .into_iter()
                .map(|(first, place)| (self.rows + first, place)),
        );
        self.rows += next.rows;
    }
}
