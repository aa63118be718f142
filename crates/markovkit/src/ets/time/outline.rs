//! The few times of a whole table that matter to the fit of any part of it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::every::Every;
use super::periods::period;
use crate::calendar::{Calendar, Clock, Moment};
use crate::data::scan;
use crate::{Data, Reading, Result};

/// The first and the last time of each period of a table, or without periods of the table itself.
///
/// They tell a [part](Data::part) of the table where the table ends, and which periods it covers
/// only in part.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Outline(pub(in crate::ets) Vec<Moment>);

/// The earliest and the latest moment of each period.
#[derive(Default)]
struct Ends(Option<Calendar>, BTreeMap<i64, [Moment; 2]>);

impl Ends {
    fn add(&mut self, every: Option<&Every>, moment: Moment) -> Result<()> {
        if self.0.is_none() {
            self.0 = every.map(|every| every.calendar(moment)).transpose()?;
        }
        let period = self
            .0
            .as_ref()
            .map_or(0, |calendar| period(calendar, moment).0);
        let [first, last] = self.1.entry(period).or_insert([moment; 2]);
        if moment.ticks() < first.ticks() {
            *first = moment;
        } else if moment.ticks() > last.ticks() {
            *last = moment;
        }
        Ok(())
    }

    fn outline(self) -> Outline {
        Outline(self.1.into_values().flatten().collect())
    }
}

impl Outline {
    /// The outline of any rows of the table. Their time column must be named.
    pub fn of(data: &Data<'_>, every: Option<&Every>) -> Result<Self> {
        let Some(time) = &data.reading.time else {
            return Ok(Self::default());
        };
        let source = data.source(&Reading::default())?;
        let style = source.time_style(time, None)?;
        let (clock, mut ends) = (Clock::new(Some(&style))?, Ends::default());
        scan(
            source.chunks(&[time]),
            || (),
            |(), batch| Ok((batch.len(), batch.times(0, style.format)?)),
            |(), (rows, times)| {
                let mut present = (0..rows).filter(|&row| times.has(row));
                present.try_for_each(|row| ends.add(every, clock.moment(&times, row)))
            },
        )?;
        Ok(ends.outline())
    }

    /// The outline of the rows of all `parts` together.
    pub fn merge(parts: impl IntoIterator<Item = Self>, every: Option<&Every>) -> Result<Self> {
        let mut ends = Ends::default();
        parts
            .into_iter()
            .flat_map(|part| part.0)
            .try_for_each(|moment| ends.add(every, moment))?;
        Ok(ends.outline())
    }
}
