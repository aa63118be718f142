//! `filter` and `smooth`.

use std::sync::Arc;

use arrow_array::BooleanArray;
use arrow_buffer::BooleanBuffer;
use markovkit_core::kalman::{Estimates, Verdict};

use super::Kalman;
use super::given::Given;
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
        let (series, extras) = self.read(data, options.accuracy.as_deref())?;
        let mut given = Given::new(&series, extras)?;
        let timeline = Timeline::of(&series.reading);
        let mut other_times = None;
        if options.every.is_some() || !options.at.is_empty() {
            self.require_motion()?;
            let ticks = timeline::ticks_or_steps(&series);
            let spans = given
                .bounds
                .windows(2)
                .map(|ends| (ticks[ends[0]], ticks[ends[1] - 1]));
            let schedule = timeline.within(options, spans, 2 * self.system.width())?;
            other_times = schedule.map(|schedule| (given.add_blanks(&ticks, &schedule), schedule));
        }
        self.check_size(given.rows().len(), options.covariances)?;
        given.flatten(self.law.globe(), Vec::new())?;

        let outliers = options.outliers.unwrap_or(self.outliers);
        let (mut estimates, verdicts) = if hindsight {
            let verdicts = self.verdicts(&given, outliers)?;
            (
                self.system
                    .smooth(&given.judged(&verdicts), options.covariances)?,
                verdicts,
            )
        } else {
            self.system
                .filter(&given.tracks(), outliers, options.covariances)?
        };
        self.blank_unseen(&given, &mut estimates, hindsight);
        if let Some(map) = &given.map {
            map.restore(&mut estimates, self.system.band(), hindsight)?;
        }
        let table = self.tabulate(estimates, &series.reading.columns);
        let table = table.warn(self.time_warning(timeline));
        Ok(match other_times {
            Some((places, schedule)) => {
                let keys = schedule.keys(&series.ids, timeline, Some("step"));
                keys.beside(table.take(&places)).account(&series.intake)
            }
            None => {
                let column = |verdict| {
                    let any = verdicts
                        .iter()
                        .fold(false, |any, &other| any | (other == verdict));
                    Arc::new(BooleanArray::from(match any {
                        true => BooleanBuffer::collect_bool(verdicts.len(), |row| {
                            verdicts[row] == verdict
                        }),
                        false => BooleanBuffer::new_unset(verdicts.len()),
                    }))
                };
                series.per_row(
                    table
                        .arrow("outlier", column(Verdict::Outlier))
                        .arrow("jump", column(Verdict::Jump)),
                )
            }
        })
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
            true => self.system.judge(&given.tracks())?,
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

    /// Empties the estimates of an axis that has not been measured: a motion has no place to start.
    fn blank_unseen(&self, given: &Given<'_>, estimates: &mut Estimates, hindsight: bool) {
        if self.law.moving().is_none() {
            return;
        }
        let (rows, size) = (given.rows(), self.system.band());
        for ends in given.bounds.windows(2) {
            for column in 0..given.width {
                let unseen = (ends[0]..ends[1])
                    .take_while(|&row| rows.row(row)[column].is_nan())
                    .count();
                if !hindsight || ends[0] + unseen == ends[1] {
                    for row in ends[0]..ends[0] + unseen {
                        estimates.means[(row * given.width + column) * size..][..size]
                            .fill(f64::NAN);
                    }
                }
            }
        }
    }
}
