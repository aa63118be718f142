//! The steps of one series, and the times that they stand for.

use jiff::civil::{Date, DateTime};
use markovkit_io::{NO_TIME, Times};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::clock::{Clock, Moment, civil, micros, text};
use super::month::{MonthDay, month};
use super::{DAY, HOUR, SECOND, weekday};

/// How far, in steps, a plain number may lie off its step: fractions of years come rounded.
const SLACK: f64 = 0.15;

/// When a series began, and how it goes on.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Calendar {
    /// The time of the first step: a number, or a date on the wall clock (in UTC for `elapsed`).
    pub start: Start,
    pub step: Step,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
#[schemars(rename = "CalendarStart")]
pub(crate) enum Start {
    Number(f64),
    Date(
        #[serde(with = "iso")]
        #[schemars(with = "String")]
        i64,
    ),
}

/// The distance from one step to the next.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[schemars(rename = "CalendarStep")]
pub(crate) enum Step {
    /// In the unit of a column of plain numbers.
    Number(f64),
    /// Seconds that pass, whatever the clocks do.
    Elapsed(Seconds),
    /// Seconds on the wall clock, where a day always has 86,400.
    Wall(Seconds),
    /// Seconds on the wall clock, on some days of the week and between two times of day.
    Open {
        seconds: Seconds,
        /// From Monday to Sunday.
        days: [bool; 7],
        /// The first and the last step of each open day, counted from midnight.
        steps: [u32; 2],
    },
    /// Calendar months.
    Months { count: u32, day: MonthDay },
}

/// Held in microseconds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "f64", into = "f64")]
#[schemars(inline)]
pub(crate) struct Seconds(pub i64);

impl Calendar {
    /// A calendar of `step` that starts at `moment`, if the two are of one kind.
    pub fn new(step: Step, moment: Moment) -> Option<Self> {
        let start = match (step, moment) {
            (Step::Number(_), Moment::Number(number)) => Start::Number(number),
            (Step::Number(_), _) | (_, Moment::Number(_)) => return None,
            (Step::Elapsed(_), Moment::Date { utc, .. }) => Start::Date(utc),
            (_, Moment::Date { wall, .. }) => Start::Date(wall),
        };
        Some(Self { start, step })
    }

    /// Whether a model file's calendar can be computed with.
    pub fn is_valid(&self) -> bool {
        let is_length = |Seconds(length)| (1..=100_000 * DAY).contains(&length);
        match (self.start, self.step) {
            (Start::Number(_), Step::Number(step)) => step > 0.0,
            (Start::Number(_), _) | (_, Step::Number(_)) => false,
            (_, Step::Elapsed(length) | Step::Wall(length)) => is_length(length),
            (_, Step::Months { count, .. }) => count > 0,
            (Start::Date(start), Step::Open { seconds, .. }) => {
                is_length(seconds)
                    && DAY % seconds.0 == 0
                    && self
                        .open_steps_before(start.div_euclid(seconds.0))
                        .is_some()
            }
        }
    }

    pub fn has_dates(&self) -> bool {
        matches!(self.start, Start::Date(_))
    }

    /// The step at which `moment` falls, unless it falls between two.
    pub fn position(&self, moment: Moment) -> Option<i64> {
        let (start, utc, wall) = match (self.start, moment, self.step) {
            (Start::Number(start), Moment::Number(number), Step::Number(step)) => {
                let steps = (number - start) / step;
                let is_near = (steps - steps.round()).abs() <= SLACK && steps.abs() < 1e15;
                return is_near.then_some(steps.round() as i64);
            }
            (Start::Date(start), Moment::Date { utc, wall }, _) => (start, utc, wall),
            _ => return None,
        };
        let within = |slack: i64, distance: i64, length: i64| {
            let late = distance + slack;
            (late.rem_euclid(length) <= 2 * slack).then(|| late.div_euclid(length))
        };
        // Local midnights that were stored in UTC move by an hour twice a year.
        let whole =
            |distance, length| within(HOUR * i64::from(length % DAY == 0), distance, length);
        match self.step {
            Step::Number(_) => None,
            Step::Elapsed(Seconds(length)) => within(length / 10, utc - start, length),
            Step::Wall(Seconds(length)) => whole(wall - start, length),
            Step::Open {
                seconds: Seconds(length),
                ..
            } => {
                let first = start.div_euclid(length);
                Some(
                    self.open_steps_before(first + whole(wall - start, length)?)?
                        - self.open_steps_before(first)?,
                )
            }
            Step::Months { count, .. } => whole(month(wall) - month(start), count.into()),
        }
    }

    /// The step at which `other`, a calendar of the same steps, starts.
    pub fn position_of_start(&self, other: &Self) -> Option<i64> {
        self.position(match other.start {
            Start::Number(number) => Moment::Number(number),
            Start::Date(date) => Moment::Date {
                utc: date,
                wall: date,
            },
        })
    }

    /// The time of a step, as a timeline counts it.
    pub fn ticks(&self, position: i64, clock: &Clock) -> f64 {
        match (self.start, self.step) {
            (Start::Number(start), Step::Number(step)) => {
                tidy(start + step * position as f64, step)
            }
            _ => self.instant(position, clock).unwrap_or(NO_TIME) as f64,
        }
    }

    /// How many open steps precede a step that is counted from 1970, unless it is closed itself.
    fn open_steps_before(&self, step: i64) -> Option<i64> {
        let Step::Open {
            seconds,
            days,
            steps,
        } = self.step
        else {
            return None;
        };
        let ([first, last], per_day) = (steps.map(i64::from), DAY / seconds.0);
        let (day, within) = (step.div_euclid(per_day), step.rem_euclid(per_day));
        let is_open = days[weekday(day)] && (first..=last).contains(&within) && last < per_day;
        let open_days =
            (day + 3).div_euclid(7) * count_open(&days) + count_open(&days[..weekday(day)]);
        is_open.then(|| open_days * (last - first + 1) + within - first)
    }

    /// Appends the times of `positions` to `times`, which must be of this calendar's kind.
    pub fn extend(&self, times: &mut Times, positions: impl Iterator<Item = i64>, clock: &Clock) {
        match (times, self.start, self.step) {
            (Times::Plain(numbers), Start::Number(start), Step::Number(step)) => {
                numbers
                    .extend(positions.map(|position| tidy(start + step * position as f64, step)));
            }
            (Times::Plain(numbers), ..) => numbers.extend(positions.map(|_| f64::NAN)),
            (Times::Clock { micros, .. }, ..) => micros
                .extend(positions.map(|position| self.instant(position, clock).unwrap_or(NO_TIME))),
        }
    }

    /// The microsecond of a step in UTC, unless it is beyond the year 9999.
    pub fn instant(&self, position: i64, clock: &Clock) -> Option<i64> {
        let date = self.date(position).filter(|&date| civil(date).is_some())?;
        match self.step {
            Step::Elapsed(_) => Some(date),
            _ => Some(clock.utc(date)).filter(|&utc| utc != NO_TIME),
        }
    }

    /// The time of a step, on the same clock as `start`.
    pub fn date(&self, position: i64) -> Option<i64> {
        let Start::Date(start) = self.start else {
            return None;
        };
        match self.step {
            Step::Number(_) => None,
            Step::Elapsed(Seconds(length)) | Step::Wall(Seconds(length)) => {
                start.checked_add(position.checked_mul(length)?)
            }
            Step::Open {
                seconds: Seconds(length),
                days,
                steps,
            } => {
                let index = self.open_steps_before(start.div_euclid(length))? + position;
                let per_day = i64::from(steps[1] - steps[0]) + 1;
                let (open_day, per_week) = (index.div_euclid(per_day), count_open(&days));
                let mut open_weekdays = (0..7).filter(|&day| days[day as usize]);
                let day: i64 = open_day.div_euclid(per_week) * 7
                    + open_weekdays.nth(open_day.rem_euclid(per_week) as usize)?
                    - 3;
                let within = (i64::from(steps[0]) + index.rem_euclid(per_day)) * length;
                day.checked_mul(DAY)?
                    .checked_add(within + start.rem_euclid(length))
            }
            Step::Months { count, day } => {
                let month = month(start).checked_add(position.checked_mul(count.into())?)?;
                let year = month.div_euclid(12).try_into().ok()?;
                let first = Date::new(year, month.rem_euclid(12) as i8 + 1, 1).ok()?;
                Some(
                    micros(first.into())?
                        + i64::from(day.of(first) - 1) * DAY
                        + start.rem_euclid(DAY),
                )
            }
        }
    }

    /// With steps on the round times that they are near to, as 12:00:01 is to a whole minute.
    pub fn rounded(self) -> Self {
        let (Start::Date(start), Step::Elapsed(Seconds(length))) = (self.start, self.step) else {
            return self;
        };
        let round = (start + length / 2).div_euclid(length) * length;
        let is_near = (round - start).abs() <= length / 10;
        Self {
            start: Start::Date(if is_near { round } else { start }),
            ..self
        }
    }

    /// The same steps, counted from `position`.
    pub fn starting_at(self, position: i64) -> Self {
        let start = match (self.start, self.step) {
            (Start::Number(start), Step::Number(step)) => {
                Start::Number(start + step * position as f64)
            }
            _ => self.date(position).map_or(self.start, Start::Date),
        };
        Self { start, ..self }
    }
}

/// Rounds far below `step`, so that three steps of 0.1 make 0.3.
fn tidy(time: f64, step: f64) -> f64 {
    let scale = 10_f64.powi((9.0 - step.log10().floor()).clamp(0.0, 22.0) as i32);
    if (time * scale).abs() < 1e15 {
        (time * scale).round() / scale
    } else {
        time
    }
}

pub(crate) fn count_open(days: &[bool]) -> i64 {
    days.iter().map(|&open| i64::from(open)).sum()
}

impl From<f64> for Seconds {
    fn from(seconds: f64) -> Self {
        Self((seconds * SECOND as f64).round() as i64)
    }
}

impl From<Seconds> for f64 {
    fn from(Seconds(micros): Seconds) -> Self {
        micros as f64 / SECOND as f64
    }
}

mod iso {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(micros: &i64, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&super::text(*micros))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<i64, D::Error> {
        let time: super::DateTime = String::deserialize(deserializer)?
            .parse()
            .map_err(Error::custom)?;
        super::micros(time).ok_or_else(|| Error::custom("the date is out of range"))
    }
}
