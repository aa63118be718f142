//! One row as a program gives it to a stream.

use markovkit_io::{TimeFormat, TimeStyle, UNIX_SECONDS, parse_time};

use crate::calendar::{Moment, SECOND};
use crate::options::Time;
use crate::timeline::Timeline;
use crate::{Error, Reading, Result};

/// One row for a [`Stream`](super::Stream).
#[derive(Debug, Clone, Copy)]
pub struct Observation<'a> {
    /// A cell for each of [`Stream::inputs`](super::Stream::inputs): NaN if it was not measured, and for a symbol its
    /// [code](super::Input::code).
    pub cells: &'a [f64],
    /// When it was measured. Give it for every row or for none.
    pub time: Option<&'a Time>,
    /// The sequence that it belongs to: a value for each id column. Give it for every row or for none.
    pub id: &'a [&'a str],
}

impl<'a> Observation<'a> {
    /// A row with no time and no id.
    pub fn new(cells: &'a [f64]) -> Self {
        Self {
            cells,
            time: None,
            id: &[],
        }
    }

    /// The model's id and time columns, or stand-ins, as far as it has values for them.
    pub(super) fn keys_like(&self, saved: &Reading) -> Reading {
        let mut reading = saved.clone();
        if reading.id.len() != self.id.len() {
            let name = |part| {
                if part == 1 {
                    "id".into()
                } else {
                    format!("id_{part}")
                }
            };
            reading.id = (1..=self.id.len()).map(name).collect();
        }
        let format = match (self.time, &reading.time_style) {
            (None, _) => {
                return Reading {
                    time: None,
                    time_style: None,
                    ..reading
                };
            }
            (Some(_), Some(_)) => return reading,
            (Some(Time::Text(_)), None) => TimeFormat::Date,
            (Some(Time::Number(number)), None) if UNIX_SECONDS.contains(number) => {
                TimeFormat::UnixSeconds
            }
            (Some(Time::Number(_)), None) => TimeFormat::Number,
        };
        let time_style = Some(TimeStyle {
            format,
            zone: None,
            whole: false,
        });
        Reading {
            time: Some("time".into()),
            time_style,
            ..reading
        }
    }
}

/// A time, read as those of the time column are.
pub(super) fn moment(time: &Time, reading: &Reading) -> Result<Moment> {
    let format = reading
        .time_style
        .as_ref()
        .map_or(TimeFormat::Number, |style| style.format);
    let (utc, offset) = match (time, format) {
        (Time::Number(number), _) if !number.is_finite() => {
            return Err(Error::data("the time is missing or infinite"));
        }
        (Time::Number(number), TimeFormat::Number) => return Ok(Moment::Number(*number)),
        (Time::Number(seconds), TimeFormat::Date) if UNIX_SECONDS.contains(seconds) => {
            ((seconds * SECOND as f64).round() as i64, None)
        }
        (Time::Text(text), TimeFormat::DayFirst | TimeFormat::MonthFirst) => {
            parse_time(text, format)?
        }
        (Time::Text(text), _) if format != TimeFormat::Number => {
            parse_time(text, TimeFormat::Date)?
        }
        _ => (
            markovkit_io::within_calendar(Timeline::of(reading).read(time, "time")?)?,
            None,
        ),
    };
    Ok(Moment::Date {
        utc,
        wall: utc + i64::from(offset.unwrap_or(0)) * SECOND,
    })
}
