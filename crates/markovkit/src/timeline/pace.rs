//! How a sequence's times go on: by steps of one length, or by its calendar.

use std::ops::Range;

use markovkit_io::Times;

use super::Timeline;
use crate::calendar::{Calendar, Clock, DAY, HOUR, Seconds, Spacing, Step};
use crate::series::Series;
use crate::{Error, Result};

/// Steps from a time on, all in ticks.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Pace {
    pub origin: f64,
    step: f64,
    /// Starts at the origin, and takes the place of `step`.
    calendar: Option<Calendar>,
}

impl Pace {
    pub fn even(origin: f64, step: f64) -> Self {
        Self {
            origin,
            step,
            calendar: None,
        }
    }

    /// Appends the times of some `steps`, of which 0 is the origin.
    pub(super) fn extend(
        &self,
        ticks: &mut Vec<f64>,
        steps: Range<usize>,
        clock: &Clock,
    ) -> Result<()> {
        let Some(calendar) = self.calendar else {
            ticks.extend(steps.map(|step| self.origin + step as f64 * self.step));
            return Ok(());
        };
        for step in steps {
            let time = calendar.instant(step as i64, clock);
            let time = time.ok_or_else(|| {
                Error::usage("the dates would pass the year 9999; ask for fewer steps")
            })?;
            ticks.push(time as f64);
        }
        Ok(())
    }
}

impl Timeline<'_> {
    pub(super) fn clock(self) -> Result<Clock> {
        Clock::new(self.0.map(|(_, style)| style))
    }

    /// The pace from a `time` by a usual `step`, both in the model's units, or by a calendar that
    /// starts at that time.
    pub fn pace(self, time: f64, step: f64, calendar: Option<Calendar>) -> Pace {
        let calendar = calendar.filter(|_| self.is_clock());
        Pace {
            calendar,
            ..Pace::even(self.ticks(time), self.ticks(step))
        }
    }

    /// The same calendar from another `time` in the model's units, if that is one of its steps.
    pub fn move_calendar(self, calendar: Option<Calendar>, time: f64) -> Option<Calendar> {
        let (calendar, times) = (calendar?, Times::clock(vec![self.ticks(time) as i64]));
        Some(calendar.starting_at(calendar.position(self.clock().ok()?.moment(&times, 0))?))
    }

    /// The calendar from the last of some `rows` on, if their steps differ in length as months,
    /// business days or days across a change of the clocks do. `usual_gap` is in ticks.
    pub fn calendar(
        self,
        series: &Series<'_>,
        rows: Range<usize>,
        usual_gap: Option<f64>,
    ) -> Option<Calendar> {
        let times = series
            .times
            .as_ref()
            .filter(|_| self.is_clock() && usual_gap >= Some((DAY - HOUR) as f64))?;
        let clock = self.clock().ok()?;
        let mut moments = Vec::from_iter(rows.map(|row| clock.moment(times, row)));
        moments.dedup();
        let spacing = Spacing::of(&moments).filter(|spacing| spacing.adjacent >= 0.5)?;
        let is_uneven = match spacing.step {
            Step::Months { .. } | Step::Open { .. } => true,
            Step::Wall(Seconds(length)) => length % DAY == 0 && clock.has_zone(),
            Step::Number(_) | Step::Elapsed(_) => false,
        };
        Calendar::new(spacing.step, *moments.last()?)
            .filter(|calendar| is_uneven && calendar.is_valid())
    }
}
