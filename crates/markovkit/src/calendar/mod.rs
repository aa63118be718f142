//! The calendar that a series' times keep to, and the dates with which it goes on.

mod clock;
mod month;
mod spacing;
mod steps;

pub(crate) use self::clock::{Clock, Moment};
pub(crate) use self::month::{MonthDay, month};
pub(crate) use self::spacing::{Spacing, positions};
pub(crate) use self::steps::{Calendar, Seconds, Start, Step, count_open};

pub(crate) const SECOND: i64 = 1_000_000;
pub(crate) const HOUR: i64 = 3_600 * SECOND;
pub(crate) const DAY: i64 = 24 * HOUR;
pub(crate) const WEEK: i64 = 7 * DAY;

/// The day of the week, with Monday as 0, of a day counted from 1970.
fn weekday(day: i64) -> usize {
    (day + 3).rem_euclid(7) as usize
}
