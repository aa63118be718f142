//! From rows with times to values at even steps, and back to future dates.

mod calendar;
mod clock;
mod every;
mod grid;
mod month;
mod periods;
mod seasons;
mod spacing;

pub(super) use self::calendar::Calendar;
pub(super) use self::clock::Clock;
pub use self::every::Every;
pub(super) use self::grid::{Grid, Layout};

const SECOND: i64 = 1_000_000;
const HOUR: i64 = 3_600 * SECOND;
const DAY: i64 = 24 * HOUR;
const WEEK: i64 = 7 * DAY;

/// The day of the week, with Monday as 0, of a day counted from 1970.
fn weekday(day: i64) -> usize {
    (day + 3).rem_euclid(7) as usize
}
