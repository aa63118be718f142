//! Works out the step from a series' times.

use super::clock::{Moment, civil};
use super::month::{MonthDay, month};
use super::steps::{Calendar, Seconds, Step, count_open};
use super::{DAY, HOUR, SECOND, WEEK, weekday};

const WORKING_WEEK: [bool; 7] = [true, true, true, true, true, false, false];

/// A step that a series' times fit.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Spacing {
    pub step: Step,
    pub rows: usize,
    /// The share of rows that come one step after the one before.
    pub adjacent: f64,
}

impl Spacing {
    /// The longest step that rising `moments` fit. `None` for a single one.
    pub fn of(moments: &[Moment]) -> Option<Self> {
        let fitted = |step| Self::fitted(step, moments);
        let (mut numbers, mut utcs, mut walls) = (Vec::new(), Vec::new(), Vec::new());
        for moment in moments {
            match *moment {
                Moment::Number(number) => numbers.push(number),
                Moment::Date { utc, wall } => {
                    utcs.push(utc);
                    walls.push(wall);
                }
            }
        }
        if moments.len() < 2 {
            return None;
        } else if walls.is_empty() {
            return numeric_steps(&numbers)
                .into_iter()
                .flatten()
                .find_map(|step| fitted(Step::Number(step)));
        }
        let (monthly, on_one_day) = monthly_step(&walls).unzip();
        let monthly = monthly.and_then(fitted);
        if on_one_day == Some(true) && monthly.is_some() {
            return monthly;
        }
        let days = walls
            .iter()
            .map(|wall| (wall - walls[0] + HOUR).div_euclid(DAY) * DAY);
        let on_the_wall = [common_divisor(days), common_divisor(walls.iter().copied())].into_iter();
        let on_the_wall = on_the_wall
            .filter(|&length| length > 0)
            .find_map(|length| fitted(Step::Wall(Seconds(length))));
        let open = on_the_wall.and_then(|spacing| fitted(opening(spacing.step, &walls)?));
        let is_long =
            |spacing: &Self| matches!(spacing.step, Step::Wall(Seconds(length)) if length > HOUR);
        let elapsed = || {
            fitted(Step::Elapsed(Seconds(
                common_divisor(utcs.iter().copied()).max(1),
            )))
        };
        let closer = |best: Self, next: Self| {
            if next.adjacent > best.adjacent {
                next
            } else {
                best
            }
        };
        let exact = [open, on_the_wall.filter(is_long), elapsed()]
            .into_iter()
            .flatten()
            .reduce(closer);
        let rough = || fitted(rough_step(&utcs)).filter(|rough| rough.adjacent >= 0.75);
        let fixed = exact
            .filter(|exact| !exact.is_sparse())
            .or_else(rough)
            .or(exact);
        // One row a month on varying days, such as the last trading day.
        let is_better = |monthly: &Self| {
            fixed.is_none_or(|fixed| monthly.adjacent >= 0.5 && fixed.adjacent < 0.25)
        };
        monthly.filter(is_better).or(fixed)
    }

    fn fitted(step: Step, moments: &[Moment]) -> Option<Self> {
        let positions = positions(&Calendar::new(step, moments[0])?, moments).ok()?;
        let adjacent = positions
            .array_windows()
            .filter(|&&[earlier, later]| later == earlier + 1)
            .count();
        Some(Self {
            step,
            rows: moments.len(),
            adjacent: adjacent as f64 / (moments.len() - 1) as f64,
        })
    }

    /// Whether the series has shown its step beyond doubt, whatever the others in its table do.
    pub fn is_firm(&self) -> bool {
        self.rows >= 6 && self.adjacent >= 0.75
    }

    /// Whether so many steps lack a row that the times may have no step at all.
    pub fn is_sparse(&self) -> bool {
        self.adjacent < 0.25
    }

    /// The step of most rows, if one has a majority, by the vote of Boyer and Moore.
    pub fn commonest(spacings: impl Iterator<Item = Self>) -> Option<Self> {
        spacings.reduce(|leader, other| match leader.rows.checked_sub(other.rows) {
            _ if leader.step == other.step => Self {
                rows: leader.rows + other.rows,
                adjacent: leader.adjacent.max(other.adjacent),
                ..leader
            },
            Some(rows) => Self { rows, ..leader },
            None => Self {
                rows: other.rows - leader.rows,
                ..other
            },
        })
    }
}

/// The step of each moment, or the first one that has no step to itself.
pub(crate) fn positions(calendar: &Calendar, moments: &[Moment]) -> Result<Vec<i64>, usize> {
    let mut positions = Vec::with_capacity(moments.len());
    for (index, &moment) in moments.iter().enumerate() {
        let position = calendar.position(moment);
        positions.push(
            position
                .filter(|position| Some(position) > positions.last())
                .ok_or(index)?,
        );
    }
    Ok(positions)
}

/// The greatest common divisor of the distances between `values`.
fn common_divisor(values: impl Iterator<Item = i64> + Clone) -> i64 {
    let distances = values
        .clone()
        .zip(values.skip(1))
        .map(|(before, after)| (after - before).abs());
    distances.fold(0, |mut divisor, mut rest| {
        while rest != 0 {
            (divisor, rest) = (rest, divisor % rest);
        }
        divisor
    })
}

/// Whole numbers have an exact step. Others have about the shortest distance, refined on the whole
/// span so that rounding does not add up.
fn numeric_steps(numbers: &[f64]) -> [Option<f64>; 2] {
    let are_whole = numbers
        .iter()
        .all(|number| number.fract() == 0.0 && number.abs() < 1e18);
    let exact =
        are_whole.then(|| common_divisor(numbers.iter().map(|&number| number as i64)) as f64);
    let distances = numbers
        .array_windows()
        .map(|[earlier, later]| later - earlier);
    let shortest = distances.clone().fold(f64::INFINITY, f64::min);
    let steps: f64 = distances
        .map(|distance| (distance / shortest).round())
        .sum();
    let refined = (numbers[numbers.len() - 1] - numbers[0]) / steps;
    [exact, format!("{refined:.11e}").parse().ok()]
}

/// The round length nearest to the usual distance, for readings that come a little early or late.
fn rough_step(utcs: &[i64]) -> Step {
    let mut distances: Vec<i64> = utcs
        .array_windows()
        .map(|[earlier, later]| later - earlier)
        .collect();
    let middle = distances.len() / 2;
    let usual = *distances.select_nth_unstable(middle).1;
    let units = [HOUR, 60 * SECOND, SECOND, SECOND / 100, SECOND / 1000];
    let mut rounded = units
        .into_iter()
        .map(|unit| (usual + unit / 2) / unit * unit);
    let near = rounded.find(|length| (length - usual).abs() <= usual / 50);
    Step::Elapsed(Seconds(near.unwrap_or(usual).max(1)))
}

/// The step if there is at most one row a month, and whether one rule gives every row's day.
fn monthly_step(walls: &[i64]) -> Option<(Step, bool)> {
    if walls
        .array_windows()
        .any(|[earlier, later]| later - earlier < 20 * DAY)
    {
        return None;
    }
    let dates: Vec<_> = walls
        .iter()
        .map(|&wall| Some(civil(wall)?.date()))
        .collect::<Option<_>>()?;
    let usual = MonthDay::Day(dates.iter().map(|date| date.day()).max()?);
    let matches = |rule: MonthDay| {
        dates
            .iter()
            .filter(|date| rule.of(**date) == date.day())
            .count()
    };
    // Of equally good rules the last wins.
    let rules = [
        MonthDay::FirstWeekday,
        MonthDay::LastWeekday,
        usual,
        MonthDay::Last,
    ];
    let (matched, day) = rules
        .map(|rule| (matches(rule), rule))
        .into_iter()
        .max_by_key(|pair| pair.0)?;
    let count = common_divisor(walls.iter().map(|&wall| month(wall))) as u32;
    (count > 0).then_some((Step::Months { count, day }, matched == dates.len()))
}

/// The days of the week and times of day that have rows, if the others are plainly closed.
fn opening(step: Step, walls: &[i64]) -> Option<Step> {
    let Step::Wall(seconds) = step else {
        return None;
    };
    if DAY % seconds.0 != 0 {
        return None;
    }
    let (per_day, span) = (DAY / seconds.0, walls[walls.len() - 1] - walls[0]);
    let (mut days, mut first, mut last) = ([false; 7], per_day, 0);
    for wall in walls {
        let within = wall.rem_euclid(DAY) / seconds.0;
        days[weekday(wall.div_euclid(DAY))] = true;
        (first, last) = (first.min(within), last.max(within));
    }
    if span < 2 * DAY {
        (first, last) = (0, per_day - 1);
    }
    if span < 2 * WEEK && (days != WORKING_WEEK || span < WEEK) {
        days = [true; 7];
    }
    let open_share = (count_open(&days) * (last - first + 1)) as f64 / (7 * per_day) as f64;
    let rows = walls.len() as f64;
    let is_full = rows >= 0.85 * open_share * (span / seconds.0) as f64;
    let is_no_chance = open_share.powf(rows) < 1e-4;
    let steps = [first.try_into().ok()?, last.try_into().ok()?];
    (open_share < 1.0 && (is_full || is_no_chance)).then_some(Step::Open {
        seconds,
        days,
        steps,
    })
}
