//! The filters of one id, and how its rows become their steps.

use std::borrow::Cow;

use markovkit_core::ets::{Bookmark, Filter, Levels};
use serde::{Deserialize, Serialize};

use super::coverage::Coverage;
use crate::calendar::{Calendar, Clock, Moment};
use crate::ets::Ets;
use crate::ets::filter::{PARTS, parts};
use crate::ets::gathering::{Aggregate, Tally};
use crate::ets::time::period;
use crate::live::{Answers, Row};
use crate::{Error, Result, grouped};

/// Each step without a row takes time, so a stray date must not hold the stream up for long.
const LONGEST_GAP: i64 = 10_000_000;

#[derive(Debug, Clone)]
pub(super) struct Track {
    /// Which of the model's sequences it follows.
    known: usize,
    /// One for each column, from its first value on.
    filters: Vec<Option<Filter<'static>>>,
    /// The step that the filters take next, on the calendar of the first column that has one.
    next: Option<i64>,
    /// What each column has gathered for that step, if the model gathers rows.
    open: Vec<Tally>,
}

/// A track as it is saved.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Parked {
    filters: Vec<Option<Bookmark>>,
    next: Option<i64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    open: Vec<Tally>,
}

impl Track {
    pub fn new(known: usize, width: usize) -> Self {
        Self {
            known,
            filters: vec![None; width],
            next: None,
            open: Vec::new(),
        }
    }

    fn calendar<'m>(&self, model: &'m Ets) -> Option<&'m Calendar> {
        model
            .entries_of(self.known)
            .iter()
            .find_map(|entry| entry.calendar.as_ref())
    }

    /// The calendar, the step or period of `moment` on it, and how many steps lie before that.
    fn place<'m>(&self, model: &'m Ets, moment: Moment) -> Result<(&'m Calendar, i64, i64)> {
        let calendar = self
            .calendar(model)
            .ok_or_else(|| Error::model("this series has no calendar"))?;
        let position = match model.gathering.every {
            Some(_) => period(calendar, moment).0,
            None => calendar.position(moment).ok_or_else(|| {
                Error::data(format!(
                    "the time is not a step of the model, which has one value every {}",
                    calendar.step
                ))
            })?,
        };
        let ahead = position - self.next.unwrap_or(position);
        match ahead > LONGEST_GAP {
            true => Err(Error::data(format!(
                "the time is more than the limit of {} steps after the last; correct it",
                grouped(LONGEST_GAP as u64)
            ))),
            false => Ok((calendar, position, ahead)),
        }
    }

    /// Moves every column on by one step, at `position` if it has one. Its answers go to `cells`.
    #[inline]
    fn advance(
        &mut self,
        model: &Ets,
        position: Option<i64>,
        values: impl Iterator<Item = f64>,
        mut cells: Option<&mut Vec<f64>>,
    ) {
        let shared = self.calendar(model);
        for ((filter, entry), value) in self
            .filters
            .iter_mut()
            .zip(model.entries_of(self.known))
            .zip(values)
        {
            if let (None, Some(fit), false) = (&filter, &entry.fit, value.is_nan()) {
                // A column's own calendar starts at its first value.
                let offset =
                    || Some(position? - shared?.position_of_start(entry.calendar.as_ref()?)?);
                *filter =
                    Some(Filter::at(&fit.unpack(), offset().unwrap_or(0), value).into_owned());
            }
            let answer = filter
                .as_mut()
                .map_or([f64::NAN; PARTS.len()], |filter| parts(filter.step(value)));
            cells.iter_mut().for_each(|cells| cells.extend(answer));
        }
        self.next = position.map(|position| position + 1);
    }

    /// Takes a row as the next step, whatever its time.
    pub fn take_step(&mut self, model: &Ets, row: Row<'_>, answers: &mut Answers) {
        self.advance(
            model,
            None,
            row.cells.iter().copied(),
            Some(answers.push(row.sequence, row.ticks())),
        );
    }

    /// Takes a row as the step of its time, after any steps that had no row.
    pub fn take_dated(
        &mut self,
        model: &Ets,
        row: Row<'_>,
        moment: Moment,
        answers: &mut Answers,
    ) -> Result<()> {
        let (_, position, ahead) = self.place(model, moment)?;
        if ahead < 0 {
            return Err(Error::data(
                "the series already has a row for this time; fit with --aggregate sum or --aggregate mean to join such rows",
            ));
        }
        for skipped in position - ahead..position {
            self.advance(
                model,
                Some(skipped),
                std::iter::repeat(model.gathering.absent_value()),
                None,
            );
        }
        self.advance(
            model,
            Some(position),
            row.cells.iter().copied(),
            Some(answers.push(row.sequence, row.ticks())),
        );
        Ok(())
    }

    /// Adds a row to its period. The first row of a period ends the periods before it.
    pub fn gather(
        &mut self,
        (model, clock): (&Ets, &Clock),
        coverage: &mut Coverage,
        row: Row<'_>,
        moment: Moment,
        answers: &mut Answers,
    ) -> Result<()> {
        let (calendar, position, ahead) = self.place(model, moment)?;
        if model.gathering.has_totals() {
            coverage.add(calendar.ticks(position, clock), period(calendar, moment).1);
        }
        for ended in position - ahead..position {
            let ticks = calendar.ticks(ended, clock);
            // The fit has seen all of the data, so a period that it began with is whole.
            match ended != 0 && coverage.starts_late(ticks) {
                true => self.open.clear(),
                false => self.close(model, ended, answers.push(row.sequence, ticks)),
            }
        }
        // When the clocks go back, a wall time can fall into the period before.
        self.next = Some(position - ahead.min(0));
        self.open.resize(row.cells.len(), Tally::default());
        let aggregate = model.gathering.aggregate.unwrap_or(Aggregate::Sum);
        self.open
            .iter_mut()
            .zip(row.cells)
            .for_each(|(tally, &cell)| tally.add(aggregate, cell));
        Ok(())
    }

    fn close(&mut self, model: &Ets, position: i64, cells: &mut Vec<f64>) {
        let (mut open, aggregate) = (
            std::mem::take(&mut self.open),
            model.gathering.aggregate.unwrap_or(Aggregate::Sum),
        );
        let values = open.drain(..).map(|tally| tally.value(aggregate));
        self.advance(
            model,
            Some(position),
            values.chain(std::iter::repeat(model.gathering.absent_value())),
            Some(cells),
        );
        self.open = open;
    }

    /// The track as it would be if the rows ended here: past the open period, which is answered,
    /// unless the stream covers only part of it.
    pub fn ended(
        &self,
        (model, clock): (&Ets, Option<&Clock>),
        coverage: &Coverage,
        sequence: u32,
        answers: &mut Answers,
    ) -> Cow<'_, Self> {
        let mut track = Cow::Borrowed(self);
        if let (Some(calendar), Some(clock), Some(position)) =
            (self.calendar(model), clock, self.next)
            && let ticks = calendar.ticks(position, clock)
            && !(self.open.is_empty() || coverage.ends_early(ticks))
        {
            track
                .to_mut()
                .close(model, position, answers.push(sequence, ticks));
        }
        track
    }

    /// Fills `rows` with each column's forecasts in turn. Returns where on which calendar they start.
    pub fn forecast(
        &self,
        model: &Ets,
        levels: &Levels,
        rows: &mut [f64],
    ) -> Result<(Option<Calendar>, i64)> {
        let size = rows.len() / self.filters.len();
        for (filter, rows) in self.filters.iter().zip(rows.chunks_mut(size)) {
            filter
                .iter()
                .try_for_each(|filter| filter.forecast(levels, rows))?;
        }
        Ok((self.calendar(model).copied(), self.next.unwrap_or(0)))
    }

    pub fn park(&self) -> Parked {
        let filters = self
            .filters
            .iter()
            .map(|filter| filter.as_ref().map(Filter::bookmark));
        Parked {
            filters: filters.collect(),
            next: self.next,
            open: self.open.clone(),
        }
    }
}

impl Parked {
    /// The track, unless it does not fit the `known` sequence of `model`.
    pub fn resume(self, model: &Ets, known: usize) -> Option<Track> {
        let Self {
            filters,
            next,
            open,
        } = self;
        let fits = filters.len() == model.width()
            && [0, filters.len()].contains(&open.len())
            && next.is_none_or(|next| next.unsigned_abs() < 1 << 60);
        let resume = |(bookmark, entry): (&Option<Bookmark>, &crate::ets::Entry)| match bookmark {
            Some(bookmark) => Some(Some(
                Filter::at_bookmark(&entry.fit.as_ref()?.unpack(), bookmark)?.into_owned(),
            )),
            None => Some(None),
        };
        let filters = filters
            .iter()
            .zip(model.entries_of(known))
            .map(resume)
            .collect::<Option<_>>()?;
        fits.then_some(Track {
            known,
            filters,
            next,
            open,
        })
    }
}
