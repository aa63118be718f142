//! Turns a column of a batch into times.

use std::ops::RangeInclusive;

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_schema::{DataType, TimeUnit};

use super::calendar::Parser;
use super::{DAY, NO_TIME, TimeFormat, Times};
use crate::batch::Cells;
use crate::{Batch, Result, is_missing};

/// The years 1 to 9998, so that calendar arithmetic cannot overflow.
pub(super) const CALENDAR: RangeInclusive<i64> = -719_162 * DAY..=2_932_531 * DAY;

impl TimeFormat {
    /// Numbers as times: on a clock if this format counts on one, and otherwise as they are.
    pub fn times(self, counts: &[f64]) -> Times {
        match self.scale() {
            Some((unit, zero)) => Times::clock(
                counts
                    .iter()
                    .map(|&count| from_fraction(count, unit, zero))
                    .collect(),
            ),
            None => Times::Plain(counts.to_vec()),
        }
    }
}

impl Batch {
    /// The column as times, in the format that [`Source::time_style`](crate::Source::time_style)
    /// settled: [`Times::Plain`] for [`TimeFormat::Number`], else [`Times::Clock`].
    pub fn times(&self, column: usize, format: TimeFormat) -> Result<Times> {
        if format == TimeFormat::Number {
            let numbers = self.numbers(column)?;
            return match numbers.iter().position(|number| number.is_infinite()) {
                Some(row) => Err(self.error(row, column, "is not a time; correct it")),
                None => Ok(Times::Plain(numbers.to_vec())),
            };
        }
        let micros = match (self.plain(column)?, format.scale()) {
            (Cells::Arrow(array), _) if array.data_type().is_temporal() => {
                let unit = nanos_per_unit(array.data_type());
                counted(
                    &array,
                    unit.ok_or_else(|| self.wrong_type(column, "times"))?,
                    0,
                )?
            }
            (Cells::Arrow(array), Some((unit, zero))) if array.data_type().is_integer() => {
                counted(&array, unit, zero)?
            }
            (_, Some((unit, zero))) => {
                let numbers = self.numbers(column)?;
                numbers
                    .iter()
                    .map(|&count| from_fraction(count, unit, zero))
                    .collect()
            }
            (_, None) => return self.dates(column, format),
        };
        let outside = |time: &i64| *time != NO_TIME && !CALENDAR.contains(time);
        match micros.iter().position(outside) {
            None => Ok(Times::clock(micros)),
            Some(row) => {
                let problem = "is not in the years 1 to 9998; correct it, or set --time-format";
                Err(self.error(row, column, problem))
            }
        }
    }

    fn dates(&self, column: usize, format: TimeFormat) -> Result<Times> {
        let cells = self.labels(column)?;
        let mut parser = Parser::new(format);
        let mut micros = vec![NO_TIME; self.rows];
        let mut offsets = Vec::new();
        for (row, time) in micros.iter_mut().enumerate() {
            match parser.parse(cells.get(row)) {
                Ok(moment) => {
                    *time = moment.micros;
                    if let Some(offset) = moment.offset.filter(|&offset| offset != 0) {
                        offsets.resize(self.rows, 0);
                        offsets[row] = offset;
                    }
                }
                Err(_) if is_missing(cells.get(row)) => {}
                Err(fault) => return Err(self.error(row, column, fault)),
            }
        }
        Ok(Times::Clock { micros, offsets })
    }
}

fn nanos_per_unit(data_type: &DataType) -> Option<i64> {
    use DataType::{Date32, Date64, Duration, Time32, Time64, Timestamp};
    Some(match data_type {
        Date32 => DAY * 1_000,
        Date64 => 1_000_000,
        Timestamp(unit, _) | Duration(unit) | Time32(unit) | Time64(unit) => match unit {
            TimeUnit::Second => 1_000_000_000,
            TimeUnit::Millisecond => 1_000_000,
            TimeUnit::Microsecond => 1_000,
            TimeUnit::Nanosecond => 1,
        },
        _ => return None,
    })
}

/// Microseconds from whole counts of a unit, which is given in nanoseconds.
fn counted(array: &ArrayRef, unit: i64, zero: i64) -> Result<Vec<i64>> {
    let counts = arrow_cast::cast(array, &DataType::Int64)?;
    let counts = counts.as_primitive::<Int64Type>();
    let convert = |&count: &i64| match unit {
        1 => count.div_euclid(1_000),
        _ => count
            .checked_mul(unit / 1_000)
            .map_or(i64::MAX, |time| time.saturating_add(zero)),
    };
    let mut micros: Vec<i64> = counts.values().iter().map(convert).collect();
    for (time, valid) in micros.iter_mut().zip(array.nulls().into_iter().flatten()) {
        *time = if valid { *time } else { NO_TIME };
    }
    Ok(micros)
}

fn from_fraction(count: f64, unit: i64, zero: i64) -> i64 {
    // A spreadsheet's fraction of a day is good to the millisecond only.
    let grain = if zero == 0 { 1.0 } else { 1e3 };
    let micros = (count * (unit as f64 / 1e3) / grain).round() * grain;
    match count.is_nan() {
        true => NO_TIME,
        false => (micros as i64).saturating_add(zero).max(NO_TIME + 1),
    }
}
