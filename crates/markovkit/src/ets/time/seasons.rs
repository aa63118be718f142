//! What a step's length says of the seasons, and what it is called.

use std::fmt;

use crate::calendar::{DAY, HOUR, SECOND, Seconds, Step, WEEK, count_open};
use crate::table::{number, plural};

impl Step {
    /// The seasons of a series of `steps` such steps, or `None` if only its values can tell.
    pub fn seasons(self, steps: usize) -> Option<Vec<usize>> {
        let (length, per_day, days) = match self {
            Self::Number(_) => return None,
            Self::Months { count: 12.., .. } => return Some(Vec::new()),
            Self::Months { count, .. } => {
                return (12 % count == 0).then(|| vec![12 / count as usize]);
            }
            Self::Elapsed(Seconds(length)) | Self::Wall(Seconds(length)) => {
                (length, DAY / length, 7)
            }
            Self::Open {
                seconds,
                days,
                steps: [first, last],
            } => (seconds.0, i64::from(last - first) + 1, count_open(&days)),
        };
        let per_year = |per_week: f64| (per_week * 365.2425 / 7.0).round() as i64;
        let cycles = match length {
            DAY => [days, per_year(days as f64)],
            _ if DAY % length == 0 => [per_day, per_day * days],
            _ if length == WEEK || length == 2 * WEEK || length == 4 * WEEK => {
                [1, per_year(WEEK as f64 / length as f64)]
            }
            _ => return None,
        };
        let fits = |&period: &usize| {
            period > 1 && 2 * period <= steps && period <= markovkit_core::ets::MAX_PERIOD
        };
        let mut periods: Vec<usize> = cycles
            .into_iter()
            .map(|cycle| cycle as usize)
            .filter(fits)
            .collect();
        periods.dedup();
        (!periods.is_empty()).then_some(periods)
    }
}

impl fmt::Display for Step {
    /// Completes "one value every ...".
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counted = |count: i64, unit: &str| {
            if count == 1 {
                unit.to_owned()
            } else {
                plural(count as u64, unit)
            }
        };
        let span = |seconds: Seconds| {
            let units = [
                (WEEK, "week"),
                (DAY, "day"),
                (HOUR, "hour"),
                (60 * SECOND, "minute"),
                (SECOND, "second"),
            ];
            match units.into_iter().find(|(unit, _)| seconds.0 % unit == 0) {
                Some((unit, name)) => counted(seconds.0 / unit, name),
                None => format!("{} seconds", number(seconds.into())),
            }
        };
        formatter.write_str(&match *self {
            Self::Number(step) => number(step),
            Self::Elapsed(seconds) | Self::Wall(seconds) => span(seconds),
            Self::Open {
                seconds: Seconds(DAY),
                ..
            } => "business day".into(),
            Self::Open { seconds, .. } => format!("{} of opening time", span(seconds)),
            Self::Months { count: 3, .. } => "quarter".into(),
            Self::Months { count, .. } if count % 12 == 0 => counted((count / 12).into(), "year"),
            Self::Months { count, .. } => counted(count.into(), "month"),
        })
    }
}
