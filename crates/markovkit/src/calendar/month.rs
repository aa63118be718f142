//! Months, and the days that stand for them.

use jiff::civil::{Date, Weekday};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::clock::civil;

/// Which day stands for a month.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum MonthDay {
    Last,
    FirstWeekday,
    LastWeekday,
    /// This one, or the last of a shorter month.
    #[serde(untagged)]
    Day(i8),
}

impl MonthDay {
    /// The day in the month of `date`.
    pub fn of(self, date: Date) -> i8 {
        let last = date.days_in_month();
        match self {
            Self::Day(day) => day.clamp(1, last),
            Self::Last => last,
            Self::FirstWeekday => match date.first_of_month().weekday() {
                Weekday::Saturday => 3,
                Weekday::Sunday => 2,
                _ => 1,
            },
            Self::LastWeekday => {
                last - (date.last_of_month().weekday().to_monday_zero_offset() - 4).max(0)
            }
        }
    }
}

/// Months since the year 0.
pub(crate) fn month(wall: i64) -> i64 {
    civil(wall).map_or(0, |time| {
        i64::from(time.year()) * 12 + i64::from(time.month() - 1)
    })
}
