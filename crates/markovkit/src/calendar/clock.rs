//! Times as a wall clock shows them and as they elapse, which differ under daylight saving.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone};
use markovkit_io::{NO_TIME, TimeStyle, Times, time_zone};
use serde::{Deserialize, Serialize};

use super::{DAY, SECOND};
use crate::Result;

/// The time of one row.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Moment {
    Number(f64),
    /// Both in microseconds since 1970.
    Date {
        utc: i64,
        wall: i64,
    },
}

impl Moment {
    /// As a timeline counts it.
    pub fn ticks(self) -> f64 {
        match self {
            Self::Number(number) => number,
            Self::Date { utc, .. } => utc as f64,
        }
    }
}

/// Converts between the two in the zone of a time column.
#[derive(Debug, Clone)]
pub(crate) struct Clock(Option<TimeZone>);

impl Clock {
    /// For times in text, which carry any offset that they have.
    pub const AS_WRITTEN: Self = Self(None);

    pub fn new(style: Option<&TimeStyle>) -> Result<Self> {
        let name = style.and_then(|style| style.zone.as_deref());
        Ok(Self(
            name.filter(|&name| name != "UTC")
                .map(time_zone)
                .transpose()?,
        ))
    }

    /// Whether the wall clock may differ from UTC.
    pub fn has_zone(&self) -> bool {
        self.0.is_some()
    }

    pub fn moment(&self, times: &Times, row: usize) -> Moment {
        match times {
            Times::Plain(numbers) => Moment::Number(numbers[row]),
            Times::Clock { micros, offsets } => {
                let utc = micros[row];
                let written = offsets
                    .get(row)
                    .map(|&offset| utc + i64::from(offset) * SECOND);
                let wall = written.unwrap_or_else(|| self.wall(utc));
                Moment::Date { utc, wall }
            }
        }
    }

    pub fn wall(&self, utc: i64) -> i64 {
        let offset = self
            .0
            .as_ref()
            .and_then(|zone| Some(zone.to_offset(Timestamp::from_microsecond(utc).ok()?)));
        utc + offset.map_or(0, |offset| i64::from(offset.seconds()) * SECOND)
    }

    /// A time that the clocks skip becomes the one after the change.
    pub fn utc(&self, wall: i64) -> i64 {
        let Some(zone) = &self.0 else { return wall };
        let instant = civil(wall).and_then(|time| zone.to_timestamp(time).ok());
        instant.map_or(NO_TIME, Timestamp::as_microsecond)
    }

    /// Such as `2024-03-31`, for messages.
    pub fn describe(&self, times: &Times, row: usize) -> String {
        match self.moment(times, row) {
            Moment::Number(number) => number.to_string(),
            Moment::Date { wall, .. } => text(wall),
        }
    }
}

/// The date and time of day, unless it is beyond the year 9999.
pub(super) fn civil(micros: i64) -> Option<DateTime> {
    Some(Offset::UTC.to_datetime(Timestamp::from_microsecond(micros).ok()?))
}

pub(super) fn micros(time: DateTime) -> Option<i64> {
    Some(Offset::UTC.to_timestamp(time).ok()?.as_microsecond())
}

/// In ISO 8601, without the time of day at midnight.
pub(super) fn text(micros: i64) -> String {
    match civil(micros) {
        Some(time) if micros % DAY == 0 => time.date().to_string(),
        Some(time) => time.to_string(),
        None => String::new(),
    }
}
