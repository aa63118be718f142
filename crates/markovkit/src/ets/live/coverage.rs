//! Tells the periods that a stream covers only in part, from the rows so far.

use serde::{Deserialize, Serialize};

use crate::ets::time::CLEARLY;

/// How far the rows of all ids together reach into periods, each known by its first moment.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Coverage {
    /// The first period, and the share of it that had passed at its first row.
    first: Option<(f64, f64)>,
    /// Whether that is clearly more than at the first row of the next period.
    starts_late: bool,
    /// The latest period, and the share of it that had passed at its last row.
    latest: Option<(f64, f64)>,
    /// The least such share of an earlier period.
    shortest: Option<f64>,
}

impl Coverage {
    pub fn add(&mut self, period: f64, passed: f64) {
        let (first, from) = self.first.get_or_insert((period, passed));
        if period == *first {
            *from = from.min(passed);
        }
        let (latest, until) = self.latest.get_or_insert((period, passed));
        if period > *latest {
            self.starts_late |= *latest == *first && *from > passed + CLEARLY;
            self.shortest = Some(
                self.shortest
                    .map_or(*until, |shortest| shortest.min(*until)),
            );
            (*latest, *until) = (period, passed);
        } else if period == *latest {
            *until = until.max(passed);
        }
    }

    pub fn starts_late(&self, period: f64) -> bool {
        self.starts_late && self.first.is_some_and(|(first, _)| first == period)
    }

    pub fn ends_early(&self, period: f64) -> bool {
        let reaches = self.latest.zip(self.shortest);
        reaches.is_some_and(|((latest, until), shortest)| {
            latest == period && until < shortest - CLEARLY
        })
    }
}
