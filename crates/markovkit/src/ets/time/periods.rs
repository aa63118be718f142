//! Sorts rows into the periods of `every`, and finds those that the data covers only in part.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};

use markovkit_core::parallel;

use crate::calendar::{Calendar, Moment, Start, Step, month};
use crate::{Error, Result};

/// The share of a period by which it must fall short of all the others to count as partial.
pub(in crate::ets) const CLEARLY: f64 = 0.05;

/// The periods of a whole table.
pub(super) struct Periods {
    pub calendar: Calendar,
    /// Those that are used.
    pub whole: RangeInclusive<i64>,
    /// How many rows fall in the others.
    pub rows_left_out: u64,
}

/// How far the rows of one period reach, as shares of it.
#[derive(Clone, Copy)]
struct Reach {
    from: f64,
    until: f64,
    rows: u64,
}

fn extend(reaches: &mut BTreeMap<i64, Reach>, period: i64, more: Reach) {
    let reach = reaches.entry(period).or_insert(Reach { rows: 0, ..more });
    reach.from = reach.from.min(more.from);
    reach.until = reach.until.max(more.until);
    reach.rows += more.rows;
}

impl Periods {
    /// Every period, whole or not.
    pub fn all(calendar: Calendar) -> Self {
        Self {
            calendar,
            whole: i64::MIN..=i64::MAX,
            rows_left_out: 0,
        }
    }

    /// A total over part of a period would pass for a slump. The first and the last period are
    /// left out if the rows reach clearly less far into them than into any other.
    pub fn whole(
        calendar: Calendar,
        outline: &[Moment],
        batches: impl Iterator<Item = Range<usize>>,
        moment: impl Fn(usize) -> Moment + Sync,
    ) -> Result<Self> {
        let parts = parallel::map(batches, |rows| {
            let mut reaches = BTreeMap::new();
            for (period, passed) in rows.map(|row| period(&calendar, moment(row))) {
                let (from, until, rows) = (passed, passed, 1);
                extend(&mut reaches, period, Reach { from, until, rows });
            }
            Ok::<_, Error>(reaches)
        })?;
        let mut reaches = BTreeMap::new();
        for (period, passed) in outline.iter().map(|&moment| period(&calendar, moment)) {
            extend(
                &mut reaches,
                period,
                Reach {
                    from: passed,
                    until: passed,
                    rows: 0,
                },
            );
        }
        for (period, reach) in parts.into_iter().flatten() {
            extend(&mut reaches, period, reach);
        }
        let ends = reaches.pop_first().zip(reaches.pop_last());
        let Some(((first, head), (last, tail))) = ends.filter(|_| !reaches.is_empty()) else {
            return Ok(Self::all(calendar));
        };
        let starts_late = (reaches.values()).all(|other| head.from > other.from + CLEARLY);
        let ends_early = (reaches.values()).all(|other| tail.until < other.until - CLEARLY);
        Ok(Self {
            calendar,
            whole: first + i64::from(starts_late)..=last - i64::from(ends_early),
            rows_left_out: head.rows * u64::from(starts_late) + tail.rows * u64::from(ends_early),
        })
    }

    /// The period that holds `moment`, or the last that is used if that is earlier.
    pub fn up_to(&self, moment: Moment) -> i64 {
        period(&self.calendar, moment).0.min(*self.whole.end())
    }

    /// Which of some rising `moments` are used, and the period of each of those.
    pub fn place(&self, moments: impl Iterator<Item = Moment>) -> (Range<usize>, Vec<i64>) {
        let mut latest = i64::MIN;
        let place = |moment| {
            // When the clocks go back, a wall time can fall into the period before.
            latest = latest.max(period(&self.calendar, moment).0);
            latest
        };
        let mut positions: Vec<i64> = moments.map(place).collect();
        let first = positions.partition_point(|position| position < self.whole.start());
        positions.retain(|position| self.whole.contains(position));
        (first..first + positions.len(), positions)
    }

    /// What to add to these periods' numbers to count them on `other`, which holds `moment` too.
    pub fn shift_to(&self, other: &Calendar, moment: Moment) -> i64 {
        period(other, moment).0 - period(&self.calendar, moment).0
    }
}

/// The period that holds `moment`, and how much of it has passed by then.
pub(in crate::ets) fn period(calendar: &Calendar, moment: Moment) -> (i64, f64) {
    let divide = |distance: i64, length: i64| {
        (
            distance.div_euclid(length),
            distance.rem_euclid(length) as f64 / length as f64,
        )
    };
    match (calendar.start, calendar.step, moment) {
        (Start::Number(start), Step::Number(step), Moment::Number(number)) => {
            // The nudge keeps 0.3 out of the period that ends at three times 0.1.
            let steps = ((number - start) / step + 1e-9).clamp(-1e15, 1e15);
            (steps.floor() as i64, steps - steps.floor())
        }
        (Start::Date(start), Step::Elapsed(length), Moment::Date { utc, .. }) => {
            divide(utc - start, length.0)
        }
        (Start::Date(start), Step::Wall(length), Moment::Date { wall, .. }) => {
            divide(wall - start, length.0)
        }
        (Start::Date(start), Step::Months { count, .. }, Moment::Date { wall, .. }) => {
            let period = (month(wall) - month(start)).div_euclid(count.into());
            let ends = calendar.date(period).zip(calendar.date(period + 1));
            (
                period,
                ends.map_or(0.0, |(from, until)| divide(wall - from, until - from).1),
            )
        }
        _ => (0, 0.0),
    }
}
