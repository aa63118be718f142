//! Time as a line of numbers, for the kinds that move in continuous time.
//!
//! Times are *ticks*: microseconds on a clock, which a float holds exactly, and otherwise the plain
//! numbers of the time column, or the rows' numbers from 0. Models count a clock in seconds.

use std::borrow::Cow;

use markovkit_core::stats::positive_quantile;
use markovkit_io::names::quoted;
use markovkit_io::{TimeFormat, TimeStyle, Times, parse_time, time_zone};

use crate::options::{Duration, Time};
use crate::series::{Ids, Series};
use crate::{Error, PredictOptions, Reading, Result, StateOptions, Table, limits};

const MICROSECONDS: f64 = 1e6;

/// The time column of some data, if it has one.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Timeline<'a>(Option<(&'a str, &'a TimeStyle)>);

/// Times at which estimates are wanted, sequence by sequence.
#[derive(Debug, Default)]
pub(crate) struct Schedule {
    pub ticks: Vec<f64>,
    /// Each sequence's first place in `ticks`, then their number.
    pub bounds: Vec<usize>,
}

/// Each row's time, if the series has times.
pub(crate) fn ticks<'s>(series: &'s Series<'_>) -> Option<Cow<'s, [f64]>> {
    series.times.as_ref().map(|times| match times {
        Times::Plain(numbers) => Cow::Borrowed(&numbers[..]),
        Times::Clock { micros, .. } => micros.iter().map(|&micros| micros as f64).collect(),
    })
}

/// Each row's time, or else its number within its sequence.
pub(crate) fn ticks_or_steps<'s>(series: &'s Series<'_>) -> Cow<'s, [f64]> {
    let lengths = series
        .sequences()
        .bounds()
        .windows(2)
        .map(|ends| ends[1] - ends[0]);
    ticks(series).unwrap_or_else(|| {
        lengths
            .flat_map(|rows| 0..rows)
            .map(|row| row as f64)
            .collect()
    })
}

/// The median distance between distinct times, if there are any.
pub(crate) fn usual_gap(ticks: &[f64]) -> Option<f64> {
    positive_quantile(ticks.windows(2).map(|pair| pair[1] - pair[0]), 0.5)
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

    fn spacing(self, every: &Duration) -> Result<f64> {
        let spacing = self.ticks(every.amount());
        match spacing > 0.0 && spacing.is_finite() {
            true => Ok(spacing),
            false => Err(Error::usage(
                "--every must be a length of time above zero, such as 1s",
            )),
        }
    }

    /// The times that `--at` or `--every` ask for in sequences that span these ticks, if any.
    pub fn within(
        self,
        options: &StateOptions,
        spans: impl Iterator<Item = (f64, f64)>,
        columns: usize,
    ) -> Result<Option<Schedule>> {
        match (&options.every, &options.at[..]) {
            (None, []) => Ok(None),
            (None, at) => self.listed(at, spans.count(), columns).map(Some),
            (Some(every), []) => {
                let spacing = self.spacing(every)?;
                // A last time that only rounding keeps off the grid still counts.
                let count = |span: f64| ((span / spacing + 1e-9) as usize).saturating_add(1);
                let grids = spans.map(|(first, last)| (first, spacing, 0..count(last - first)));
                Schedule::of_grids(grids.collect(), columns).map(Some)
            }
            _ => Err(Error::usage("give --at or --every, not both")),
        }
    }

    /// The times to predict at, given each sequence's last time and usual step.
    pub fn ahead(
        self,
        options: &PredictOptions,
        ends: impl Iterator<Item = (f64, f64)>,
        columns: usize,
    ) -> Result<Schedule> {
        if options.at.is_empty() {
            let every = options
                .every
                .as_ref()
                .map(|every| self.spacing(every))
                .transpose()?;
            let grid = |(last, step)| {
                (
                    last,
                    every.unwrap_or(step),
                    1..options.steps.saturating_add(1),
                )
            };
            Schedule::of_grids(ends.map(grid).collect(), columns)
        } else if options.every.is_some() || options.steps != 1 {
            Err(Error::usage(
                "--at names the times itself; leave out --steps and --every",
            ))
        } else {
            self.listed(&options.at, ends.count(), columns)
        }
    }

    fn listed(self, at: &[Time], sequences: usize, columns: usize) -> Result<Schedule> {
        limits::cells(&[at.len(), sequences, columns], "ask for fewer times")?;
        let ticks = at
            .iter()
            .map(|time| self.read(time, "--at"))
            .collect::<Result<Vec<_>>>()?;
        Ok(Schedule {
            ticks: ticks.repeat(sequences),
            bounds: (0..=sequences)
                .map(|sequence| sequence * at.len())
                .collect(),
        })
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
        Table::new().arrow(name, style.column(&times))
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

impl Schedule {
    /// For each sequence, a time plus each of a range of multiples of a spacing.
    pub fn of_grids(
        grids: Vec<(f64, f64, std::ops::Range<usize>)>,
        columns: usize,
    ) -> Result<Self> {
        let rows = grids
            .iter()
            .fold(0, |rows: usize, grid| rows.saturating_add(grid.2.len()));
        limits::cells(&[rows, columns], "ask for fewer times")?;
        let mut schedule = Self {
            ticks: Vec::with_capacity(rows),
            bounds: vec![0],
        };
        for (origin, spacing, multiples) in grids {
            schedule
                .ticks
                .extend(multiples.map(|multiple| origin + multiple as f64 * spacing));
            schedule.bounds.push(schedule.ticks.len());
        }
        Ok(schedule)
    }

    /// The times of one sequence.
    pub fn of(&self, sequence: usize) -> &[f64] {
        &self.ticks[self.bounds[sequence]..self.bounds[sequence + 1]]
    }

    /// Each time's sequence, and its number in that sequence from 1.
    pub fn places(&self) -> impl Iterator<Item = (u32, i64)> {
        let lengths = self
            .bounds
            .windows(2)
            .map(|ends| (ends[1] - ends[0]) as i64);
        (0..)
            .zip(lengths)
            .flat_map(|(sequence, length)| (1..=length).map(move |step| (sequence, step)))
    }

    /// The id and time columns of a table with a row for each time.
    pub fn keys(&self, ids: &Ids, timeline: Timeline<'_>, otherwise: Option<&str>) -> Table {
        let ids = ids.table(self.places().map(|(sequence, _)| sequence).collect());
        ids.beside(timeline.table(self.ticks.clone(), otherwise))
    }
}

/// The id and time columns of simulated sequences of a model that was fitted as `reading` says.
pub(crate) fn simulated_keys(reading: &Reading, schedule: &Schedule) -> Table {
    let mut keys = Table::new();
    if schedule.bounds.len() > 2 || !reading.id.is_empty() {
        let name = reading.id.first().map_or(crate::Array::ID, String::as_str);
        keys = keys.integers(
            name,
            schedule
                .places()
                .map(|(sequence, _)| sequence.into())
                .collect(),
        );
    }
    keys.beside(Timeline::of(reading).table(schedule.ticks.clone(), Some("step")))
}
