//! The times at which results are wanted.

use std::ops::Range;

use super::{Pace, Timeline};
use crate::options::{Duration, Time};
use crate::series::Ids;
use crate::{Error, PredictOptions, Reading, Result, StateOptions, Table, limits};

/// Times at which estimates are wanted, sequence by sequence.
#[derive(Debug, Default)]
pub(crate) struct Schedule {
    pub ticks: Vec<f64>,
    /// Each sequence's first place in `ticks`, then their number.
    pub bounds: Vec<usize>,
}

impl Timeline<'_> {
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
        match (&options.every, &options.at) {
            (None, None) => Ok(None),
            (None, Some(at)) => self.listed(at, spans.count(), columns).map(Some),
            (Some(every), None) => {
                let spacing = self.spacing(every)?;
                // A last time that only rounding keeps off the grid still counts.
                let count = |span: f64| ((span / spacing + 1e-9) as usize).saturating_add(1);
                let grids =
                    spans.map(|(first, last)| (Pace::even(first, spacing), 0..count(last - first)));
                self.grids(grids.collect(), columns).map(Some)
            }
            _ => Err(Error::usage("give --at or --every, not both")),
        }
    }

    /// The times to predict at, given how each sequence goes on from its last time.
    pub fn ahead(
        self,
        options: &PredictOptions,
        ends: impl Iterator<Item = Pace>,
        columns: usize,
    ) -> Result<Schedule> {
        match &options.at {
            Some(_) if options.every.is_some() || options.steps != 1 => Err(Error::usage(
                "--at names the times itself; leave out --steps and --every",
            )),
            Some(at) => self.listed(at, ends.count(), columns),
            None => {
                let every = options
                    .every
                    .as_ref()
                    .map(|every| self.spacing(every))
                    .transpose()?;
                let pace = |own: Pace| every.map_or(own, |every| Pace::even(own.origin, every));
                let grids = ends.map(|end| (pace(end), 1..options.steps.saturating_add(1)));
                self.grids(grids.collect(), columns)
            }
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

    /// For each sequence, a range of the steps of its pace.
    pub fn grids(self, grids: Vec<(Pace, Range<usize>)>, columns: usize) -> Result<Schedule> {
        let rows = grids.iter().fold(0, |rows: usize, (_, steps)| {
            rows.saturating_add(steps.len())
        });
        limits::cells(&[rows, columns], "ask for fewer times")?;
        let (mut ticks, mut bounds, clock) = (Vec::with_capacity(rows), vec![0], self.clock()?);
        for (pace, steps) in grids {
            pace.extend(&mut ticks, steps, &clock)?;
            bounds.push(ticks.len());
        }
        Ok(Schedule { ticks, bounds })
    }
}

impl Schedule {
    /// The times of one sequence.
    pub fn of(&self, sequence: usize) -> &[f64] {
        &self.ticks[self.bounds[sequence]..self.bounds[sequence + 1]]
    }

    /// Each time's sequence, and its number in that sequence from 1.
    pub fn places(&self) -> impl Iterator<Item = (u32, i64)> {
        let lengths = markovkit_core::lengths(&self.bounds);
        (0..)
            .zip(lengths)
            .flat_map(|(sequence, length)| (1..=length as i64).map(move |step| (sequence, step)))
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
