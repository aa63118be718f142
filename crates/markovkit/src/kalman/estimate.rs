//! `filter` and `smooth`.

use std::sync::Arc;

use arrow_array::BooleanArray;
use arrow_buffer::{BooleanBuffer, NullBuffer};
use markovkit_core::kalman::{Estimates, Verdict};

use super::Kalman;
use super::given::Given;
use super::track::{Track, blank_unseen};
use crate::timeline::{self, Timeline};
use crate::{Data, Error, Result, StateOptions, Table};

impl Kalman {
    pub(super) fn estimate(
        &self,
        data: &Data<'_>,
        options: &StateOptions,
        hindsight: bool,
    ) -> Result<Table> {
        let honoured = ["covariances", "at", "every", "outliers", "accuracy"];
        let verb = if hindsight { "smooth" } else { "filter" };
        crate::options::only(options, &honoured, crate::Kind::Kalman, verb)?;
        let (selection, extras) = self.select(data, options.accuracy.as_deref())?;
        let wants_rows = options.every.is_none() && options.at.is_none();
        if !hindsight
            && wants_rows
            && let Some(table) = self.filter_stream((&selection, extras), options)?
        {
            return Ok(table);
        }
        let series = self.read_selection(&selection)?;
        let mut given = Given::new(&series, extras)?;
        let timeline = Timeline::of(&series.reading);
        let mut other_times = None;
        if !wants_rows {
            self.require_motion()?;
            let ticks = timeline::ticks_or_steps(&series);
            let spans = given
                .bounds
                .array_windows()
                .map(|&[start, end]| (ticks[start], ticks[end - 1]));
            let schedule = timeline.within(options, spans, 2 * self.system.width())?;
            if let Some(schedule) = schedule {
                other_times = Some((given.add_blanks(&ticks, &schedule)?, schedule));
            }
        }
        self.check_size(given.rows().len(), options.covariances)?;
        let outliers = options.outliers.unwrap_or(self.outliers);
        given.void_null_starts(self.law.globe().filter(|_| hindsight && outliers));
        given.flatten(self.law.globe(), Vec::new(), outliers)?;

        let (mut estimates, verdicts) = if hindsight {
            let verdicts = self.verdicts(&given, outliers)?;
            (
                self.system
                    .smooth(&given.judged(&verdicts), options.covariances)?,
                verdicts,
            )
        } else {
            let (estimates, verdicts) =
                self.system
                    .filter(&given.tracks(), outliers, options.covariances)?;
            (estimates, given.with_voided(verdicts))
        };
        self.finish(&given, &mut estimates, hindsight, &mut [])?;
        let columns = &series.reading.columns;
        let table = match other_times {
            Some((places, schedule)) => {
                let table = self.tabulate(estimates.take(&places, given.rows().len())?, columns)?;
                let keys = schedule.keys(&series.ids, timeline, Some("step"));
                keys.beside(table).account(&series.intake)
            }
            None => series.per_row(
                self.tabulate(estimates, columns)?
                    .beside(flags(&verdicts, None)),
            ),
        };
        Ok(table.warn(self.time_warning(timeline)))
    }

    pub(super) fn require_motion(&self) -> Result<()> {
        match self.law.moving() {
            Some(_) => Ok(()),
            None => Err(Error::usage(
                "a model of matrices takes one step for each row and knows no times between; leave \
                 out --at and --every, and add empty rows instead",
            )),
        }
    }

    /// A verdict on each row in hindsight, or "kept" for all unless `outliers`.
    pub(super) fn verdicts(&self, given: &Given<'_>, outliers: bool) -> Result<Vec<Verdict>> {
        Ok(match outliers {
            true => given.with_voided(self.system.judge(&given.tracks())?),
            false => vec![Verdict::Kept; given.rows().len()],
        })
    }

    /// Warns that data without times is taken to have rows one unit of time apart.
    pub(super) fn time_warning(&self, timeline: Timeline<'_>) -> Option<String> {
        let fitted = Timeline::of(&self.reading);
        (self.law.moving().is_some() && fitted.has_column() && !timeline.has_column()).then(|| {
            format!("The model was fitted with times, but this data has none, so its rows count as 1 {} apart.", fitted.unit())
        })
    }

    /// Empties the estimates of any axis that has not been measured, and goes back to degrees.
    /// The sequences go on from `tracks`, if there are any.
    pub(super) fn finish(
        &self,
        given: &Given<'_>,
        estimates: &mut Estimates,
        hindsight: bool,
        tracks: &mut [&mut Track],
    ) -> Result<()> {
        let (rows, width) = (given.rows(), self.system.width());
        let motions = given
            .bounds
            .array_windows()
            .filter(|_| self.law.moving().is_some());
        for (sequence, &[start, end]) in motions.enumerate() {
            let mut fresh = Vec::new();
            let (is_fresh, seen) = match tracks.get_mut(sequence) {
                Some(track) => (track.rows() == 0, &mut track.seen),
                None => (true, &mut fresh),
            };
            let own = rows.slice(start..end);
            if hindsight {
                seen.extend((0..given.width).map(|column| !own.column(column).all(f64::is_nan)));
            }
            let means = estimates.means[start * width..].chunks_exact_mut(width);
            for (row, (values, means)) in own.iter().zip(means).enumerate() {
                if !blank_unseen(seen, is_fresh && row == 0, values, means) {
                    break;
                }
            }
        }
        match &given.map {
            Some(map) => map.restore(estimates, self.system.band(), hindsight),
            None => Ok(()),
        }
    }
}

/// The columns `outlier` and `jump`, with no value in any rows that are not `used`.
pub(super) fn flags(verdicts: &[Verdict], used: Option<&NullBuffer>) -> Table {
    let column = |verdict| {
        let any = verdicts
            .iter()
            .fold(false, |any, &other| any | (other == verdict));
        let flags = match any {
            true => BooleanBuffer::collect_bool(verdicts.len(), |row| verdicts[row] == verdict),
            false => BooleanBuffer::new_unset(verdicts.len()),
        };
        Arc::new(BooleanArray::new(flags, used.cloned()))
    };
    Table::new()
        .arrow("outlier", column(Verdict::Outlier))
        .arrow("jump", column(Verdict::Jump))
}
