//! Time as a line of numbers, for the kinds that move in continuous time.
//!
//! Times are *ticks*: microseconds on a clock, which a float holds exactly, and otherwise the plain
//! numbers of the time column, or the rows' numbers from 0. Models count a clock in seconds.

mod pace;
mod schedule;

use std::borrow::Cow;

use markovkit_core::stats::positive_quantile;
use markovkit_io::names::quoted;
use markovkit_io::{TimeFormat, TimeStyle, Times, parse_time, time_zone};

pub(crate) use self::pace::Pace;
pub(crate) use self::schedule::{Schedule, simulated_keys};
use crate::options::Time;
use crate::series::Series;
use crate::{Error, Reading, Result, Table};

const MICROSECONDS: f64 = 1e6;

/// The time column of some data, if it has one.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Timeline<'a>(Option<(&'a str, &'a TimeStyle)>);

/// Each row's time, if the series has times.
pub(crate) fn ticks<'s>(series: &'s Series<'_>) -> Option<Cow<'s, [f64]>> {
    series.times.as_ref().map(|times| match times {
        Times::Plain(numbers) => Cow::Borrowed(&numbers[..]),
        Times::Clock { micros, .. } => micros.iter().map(|&micros| micros as f64).collect(),
    })
}

/// Each row's time, or else its number within its sequence.
pub(crate) fn ticks_or_steps<'s>(series: &'s Series<'_>) -> Cow<'s, [f64]> {
    let lengths = series.sequences().lengths();
    ticks(series).unwrap_or_else(|| {
        lengths
            .flat_map(|rows| 0..rows)
            .map(|row| row as f64)
            .collect()
    })
}

/// The median distance between distinct times, if there are any.
pub(crate) fn usual_gap(ticks: &[f64]) -> Option<f64> {
    positive_quantile(
        ticks
            .array_windows()
            .map(|[earlier, later]| later - earlier),
        0.5,
    )
}

impl<'a> Timeline<'a> {
    pub fn of(reading: &'a Reading) -> Self {
        Self(reading.time.as_deref().zip(reading.time_style.as_ref()))
    }

    fn is_clock(self) -> bool {
        self.0
            .is_some_and(|(_, style)| style.format != TimeFormat::Number)
    }

    pub fn has_column(self) -> bool {
        self.0.is_some()
    }

    /// The model's units of time in a tick.
    pub fn tick(self) -> f64 {
        self.units(1.0)
    }

    /// A time or a duration in the model's units: on a clock, seconds since 1970.
    pub fn units(self, ticks: f64) -> f64 {
        if self.is_clock() {
            ticks / MICROSECONDS
        } else {
            ticks
        }
    }

    /// The inverse of [`Self::units`].
    pub fn ticks(self, units: f64) -> f64 {
        if self.is_clock() {
            (units * MICROSECONDS).round()
        } else {
            units
        }
    }

    /// What the model's unit of time is called.
    pub fn unit(self) -> &'a str {
        match self.0 {
            None => "step",
            Some(_) if self.is_clock() => "s",
            Some((name, _)) => name,
        }
    }

    /// The ticks of a time that the user gave as `option`.
    pub fn read(self, time: &Time, option: &str) -> Result<f64> {
        let style = self.0.map(|(_, style)| style).filter(|_| self.is_clock());
        let ticks = match (time, style) {
            (Time::Number(number), None) => Ok(*number),
            (Time::Text(text), None) => Err(format!(
                "{} is not a number, as the data's times are",
                quoted(text)
            )),
            (Time::Number(number), Some(style)) => match style.format {
                TimeFormat::UnixSeconds => Ok((number * 1e6).round()),
                TimeFormat::UnixMilliseconds => Ok((number * 1e3).round()),
                TimeFormat::UnixMicroseconds => Ok(number.round()),
                TimeFormat::UnixNanoseconds => Ok((number / 1e3).round()),
                _ => moment(&number.to_string(), style),
            },
            (Time::Text(text), Some(style)) => moment(text, style),
        };
        ticks.map_err(|problem| Error::usage(problem).about(option))
    }

    /// A table of `ticks` written as the time column is. Without one, they are called `otherwise`.
    pub fn table(self, ticks: Vec<f64>, otherwise: Option<&str>) -> Table {
        let plain = TimeStyle {
            format: TimeFormat::Number,
            zone: None,
            whole: true,
        };
        let Some((name, style)) = self.0.or(otherwise.map(|name| (name, &plain))) else {
            return Table::new();
        };
        let times = match self.is_clock() {
            true => Times::clock(ticks.into_iter().map(|ticks| ticks as i64).collect()),
            false => Times::Plain(ticks),
        };
        Table::new().arrow(name, style.to_column(times))
    }
}

/// The microsecond of a date, which is in the column's zone unless it names its own.
fn moment(text: &str, style: &TimeStyle) -> Result<f64, String> {
    let is_written = matches!(style.format, TimeFormat::DayFirst | TimeFormat::MonthFirst);
    let format = if is_written {
        style.format
    } else {
        TimeFormat::Date
    };
    let (micros, offset) = parse_time(text, format).map_err(|error| error.to_string())?;
    let in_zone = || {
        let zone = time_zone(style.zone.as_ref().filter(|_| offset.is_none())?).ok()?;
        let written =
            jiff::tz::Offset::UTC.to_datetime(jiff::Timestamp::from_microsecond(micros).ok()?);
        Some(zone.to_timestamp(written).ok()?.as_microsecond())
    };
    Ok(in_zone().unwrap_or(micros) as f64)
}
