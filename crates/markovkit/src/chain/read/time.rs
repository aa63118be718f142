//! The times of events: where they end a session, and whether they lie in the period.

use jiff::Timestamp;
use markovkit_io::names::quoted;
use markovkit_io::{TimeFormat, TimeStyle, parse_time, time_zone};
use serde::{Deserialize, Serialize};

use crate::options::Duration;
use crate::{Error, Result};

const SECOND: i64 = 1_000_000;
const DAY: i64 = 86_400 * SECOND;

/// A plain number as an integer that sorts alike. Applied to its own result, it gives the bits back.
#[inline]
fn flip(bits: i64) -> i64 {
    bits ^ ((bits >> 63) as u64 >> 1) as i64
}

/// A time that is a plain number, as events hold it.
#[inline]
pub(crate) fn from_plain(time: f64) -> i64 {
    flip((time + 0.0).to_bits() as i64)
}

/// The plain number that an event's time stands for.
#[inline]
pub(crate) fn to_plain(time: i64) -> f64 {
    f64::from_bits(flip(time) as u64)
}

/// The longest pause within a session.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Gap {
    Micros(i64),
    Plain(f64),
}

impl Gap {
    pub const ENDLESS: Self = Self::Micros(i64::MAX);

    /// `is_plain` says that the times are plain numbers.
    pub fn new(length: &Duration, is_plain: bool) -> Self {
        match is_plain {
            true => Self::Plain(length.amount()),
            false => Self::Micros((length.amount() * SECOND as f64).round() as i64),
        }
    }

    #[inline]
    pub fn separates(self, earlier: i64, later: i64) -> bool {
        match self {
            Self::Micros(gap) => later.saturating_sub(earlier) > gap,
            Self::Plain(gap) => to_plain(later) - to_plain(earlier) > gap,
        }
    }
}

/// One end of a period. One written without an offset goes by each row's own clock.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct Bound {
    time: i64,
    is_local: bool,
}

impl Bound {
    /// `stretch` is added to a date without a time of day.
    fn parse(text: &str, style: &TimeStyle, stretch: i64) -> Result<Self> {
        let wrong =
            |error: &dyn std::fmt::Display| Error::usage(format!("--since or --until: {error}"));
        if style.format == TimeFormat::Number {
            let problem = format!("{} is no number, as the times are", quoted(text));
            let time = from_plain(text.parse().map_err(|_| wrong(&problem))?);
            return Ok(Self {
                time,
                is_local: false,
            });
        }
        let order = match style.format {
            order @ (TimeFormat::DayFirst | TimeFormat::MonthFirst) => order,
            _ => TimeFormat::Date,
        };
        let (time, offset) = parse_time(text, order).map_err(|error| wrong(&error))?;
        let time = if text.contains(':') {
            time
        } else {
            time + stretch
        };
        // The rows of a column with a named zone carry no offsets of their own.
        match style
            .zone
            .as_deref()
            .filter(|zone| offset.is_none() && !zone.is_empty())
        {
            Some(zone) => {
                let clock = Timestamp::from_microsecond(time).map_err(|error| wrong(&error))?;
                let moment =
                    time_zone(zone)?.to_timestamp(jiff::tz::Offset::UTC.to_datetime(clock));
                let time = moment.map_err(|error| wrong(&error))?.as_microsecond();
                Ok(Self {
                    time,
                    is_local: false,
                })
            }
            None => Ok(Self {
                time,
                is_local: offset.is_none(),
            }),
        }
    }

    #[inline]
    fn moment(self, offset: i32) -> i64 {
        self.time - i64::from(self.is_local) * i64::from(offset) * SECOND
    }
}

/// The times to keep: those between two ends, both included, or all others.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Period {
    since: Option<Bound>,
    until: Option<Bound>,
    outside: bool,
}

impl Period {
    pub fn new(
        since: Option<&str>,
        until: Option<&str>,
        outside: bool,
        style: &TimeStyle,
    ) -> Result<Self> {
        Ok(Self {
            since: since.map(|text| Bound::parse(text, style, 0)).transpose()?,
            until: until
                .map(|text| Bound::parse(text, style, DAY - 1))
                .transpose()?,
            outside,
        })
    }

    /// Whether to keep a row whose clock was `offset` seconds ahead of UTC.
    #[inline]
    pub fn keeps(&self, time: i64, offset: i32) -> bool {
        let has_begun = self.since.is_none_or(|since| time >= since.moment(offset));
        (has_begun && self.until.is_none_or(|until| time <= until.moment(offset))) != self.outside
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_times_keep_their_order_and_value() {
        let times = [-1e300, -2.5, -1e-300, 0.0, 1e-300, 2.5, 1e300];
        assert!(times.map(from_plain).is_sorted());
        assert_eq!(times.map(from_plain).map(to_plain), times);
    }
}
