//! Time columns: plain numbers, Unix times and calendar dates.

mod calendar;
mod read;
mod settle;

use std::sync::Arc;

use arrow_array::{ArrayRef, Date32Array, Float64Array, Int64Array, TimestampMicrosecondArray};
use arrow_buffer::NullBuffer;
use jiff::tz::{Offset, TimeZone};
use serde::{Deserialize, Serialize};

pub use self::settle::UNIX_SECONDS;
use crate::names::quoted;
use crate::{Error, Result};

/// A missing time in [`Times::Clock`].
pub const NO_TIME: i64 = i64::MIN;

const SECOND: i64 = 1_000_000;
const DAY: i64 = 86_400 * SECOND;
/// Spreadsheets count days from 30 December 1899.
const SPREADSHEET_EPOCH: i64 = -25_569 * DAY;

/// How the cells of a time column are to be understood.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum TimeFormat {
    /// Plain numbers in a unit of the user's own.
    Number,
    /// Dates whose spelling leaves no doubt: ISO 8601, month names, quarters.
    Date,
    /// Dates in which 01/02/2024 is the first of February.
    DayFirst,
    /// Dates in which 01/02/2024 is the second of January.
    MonthFirst,
    /// Seconds since 1970.
    UnixSeconds,
    /// Milliseconds since 1970.
    UnixMilliseconds,
    /// Microseconds since 1970.
    UnixMicroseconds,
    /// Nanoseconds since 1970.
    UnixNanoseconds,
    /// Days since 1900, as spreadsheets count them.
    Spreadsheet,
}

impl TimeFormat {
    /// Nanoseconds in one unit and the microsecond of zero, for formats that count on a clock.
    fn scale(self) -> Option<(i64, i64)> {
        match self {
            Self::UnixSeconds => Some((1_000_000_000, 0)),
            Self::UnixMilliseconds => Some((1_000_000, 0)),
            Self::UnixMicroseconds => Some((1_000, 0)),
            Self::UnixNanoseconds => Some((1, 0)),
            Self::Spreadsheet => Some((DAY * 1_000, SPREADSHEET_EPOCH)),
            Self::Number | Self::Date | Self::DayFirst | Self::MonthFirst => None,
        }
    }
}

/// What is known of a time column: enough to read it, and to write other times in its manner.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TimeStyle {
    /// How cells are understood.
    pub format: TimeFormat,
    /// A name such as `Europe/Paris` or an offset such as `+02:00`, if the column has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub zone: Option<String>,
    /// Whether the column holds whole days, or whole numbers.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub whole: bool,
}

/// The values of a time column.
#[derive(Debug, Clone, PartialEq)]
pub enum Times {
    /// Plain numbers, with NaN for what is missing.
    Plain(Vec<f64>),
    /// Moments. A time without a zone counts as UTC.
    Clock {
        /// Microseconds since 1970, or [`NO_TIME`].
        micros: Vec<i64>,
        /// Each row's seconds ahead of UTC as written in text; empty if all are zero.
        offsets: Vec<i32>,
    },
}

impl Times {
    /// Whether `row` has a time.
    pub fn has(&self, row: usize) -> bool {
        match self {
            Self::Plain(numbers) => !numbers[row].is_nan(),
            Self::Clock { micros, .. } => micros[row] != NO_TIME,
        }
    }

    /// Moments with no offsets.
    pub fn clock(micros: Vec<i64>) -> Self {
        let offsets = Vec::new();
        Self::Clock { micros, offsets }
    }
}

impl TimeStyle {
    /// A column of `times` in this style: numbers for numbers and Unix times, else dates.
    pub fn column(&self, times: &Times) -> ArrayRef {
        self.to_column(match times {
            Times::Plain(numbers) => Times::Plain(numbers.clone()),
            Times::Clock { micros, .. } => Times::clock(micros.clone()),
        })
    }

    /// Like [`Self::column`], in the memory of `times`.
    pub fn to_column(&self, times: Times) -> ArrayRef {
        let micros = match times {
            Times::Plain(numbers) => return self.numbers(numbers),
            Times::Clock { micros, .. } => micros,
        };
        let is_day = |&time: &i64| time == NO_TIME || time % DAY == 0;
        let is_missing = |time| time == NO_TIME;
        match self.format.scale() {
            Some((1, 0)) => {
                let nulls = nulls(&micros, |time| time.checked_mul(1_000).is_none());
                let nanos = Vec::from_iter(micros.into_iter().map(|time| time.wrapping_mul(1_000)));
                Arc::new(Int64Array::new(nanos.into(), nulls))
            }
            Some((nanos, 0)) => {
                let unit = (nanos / 1_000) as f64;
                let count = |time| {
                    if is_missing(time) {
                        f64::NAN
                    } else {
                        time as f64 / unit
                    }
                };
                self.numbers(micros.into_iter().map(count).collect())
            }
            _ if self.whole && self.zone.is_none() && micros.iter().all(is_day) => {
                let days = micros.iter().map(|time| (time / DAY) as i32);
                Arc::new(Date32Array::new(days.collect(), nulls(&micros, is_missing)))
            }
            _ => {
                let nulls = nulls(&micros, is_missing);
                let stamps = TimestampMicrosecondArray::new(micros.into(), nulls);
                Arc::new(stamps.with_timezone_opt(self.zone.clone()))
            }
        }
    }

    fn numbers(&self, numbers: Vec<f64>) -> ArrayRef {
        let nulls = nulls(&numbers, f64::is_nan);
        if self.whole && numbers.iter().all(|&x| x.is_nan() || x as i64 as f64 == x) {
            let integers = Vec::from_iter(numbers.into_iter().map(|x| x as i64));
            Arc::new(Int64Array::new(integers.into(), nulls))
        } else {
            Arc::new(Float64Array::new(numbers.into(), nulls))
        }
    }
}

/// Which of `times` are there, unless all are.
fn nulls<T: Copy>(times: &[T], is_missing: impl Fn(T) -> bool) -> Option<NullBuffer> {
    let any = times
        .iter()
        .fold(false, |any, &time| any | is_missing(time));
    any.then(|| times.iter().map(|&time| !is_missing(time)).collect())
}

/// The microsecond and the offset in seconds, if it has one, of a date that a user typed.
pub fn parse_time(text: &str, format: TimeFormat) -> Result<(i64, Option<i32>)> {
    let moment = calendar::parse(text, format)
        .map_err(|fault| Error::Data(format!("{} {fault}", quoted(text))))?;
    Ok((moment.micros, moment.offset))
}

/// A count of microseconds since 1970, unless it is too far off to be a date.
pub fn within_calendar(micros: f64) -> Result<i64> {
    let problem = || Error::Data("the time is not in the years 1 to 9998".into());
    Some(micros as i64)
        .filter(|micros| read::CALENDAR.contains(micros))
        .ok_or_else(problem)
}

/// The zone with a name such as `Europe/Paris` or an offset such as `+02:00`.
pub fn time_zone(name: &str) -> Result<TimeZone> {
    let fixed = calendar::offset(name).and_then(|seconds| Offset::from_seconds(seconds).ok());
    match fixed {
        Some(offset) => Ok(TimeZone::fixed(offset)),
        None => TimeZone::get(name).map_err(|error| Error::Data(error.to_string())),
    }
}

pub(crate) fn is_time(cell: &str) -> bool {
    !matches!(
        calendar::Parser::new(TimeFormat::Date).parse(cell),
        Err(calendar::Fault::NotATime)
    )
}
