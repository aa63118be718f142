//! `predict`: the curves at times that were not measured.

use markovkit_core::job;

use markovkit_core::stats::student_half_width;
use markovkit_core::trajectory::Estimate;

use super::{Owned, Trajectory};

use crate::{PredictOptions, Result, Table};

/// The half-widths of intervals at one level, each worked out once.
pub(super) fn half_widths(level: f64) -> impl FnMut(usize) -> f64 {
    let mut known = foldhash::HashMap::default();
    move |freedom| {
        *known
            .entry(freedom)
            .or_insert_with(|| student_half_width(level, freedom))
    }
}

impl Trajectory {
    pub(super) fn look_ahead(&self, options: &PredictOptions) -> Result<Table> {
        let timeline = self.timeline();
        let ends = self
            .objects
            .iter()
            .map(|object| timeline.pace(object.last, object.step, object.calendar));
        let cells = self.reading.columns.len() * (5 + 4 * options.level.len());
        let schedule = timeline.ahead(options, ends, cells)?;
        let times = |owned: Owned<'_>| schedule.of(owned.sequence);
        let rows = || {
            self.curves()
                .flat_map(|owned| times(owned).iter().map(move |&ticks| (owned, ticks)))
        };
        let mut forecasts: Vec<Estimate> = Vec::new();
        for (owned, ticks) in rows() {
            job::checkpoint_at(forecasts.len())?;
            forecasts.push(self.at(owned, ticks, 0));
        }
        let (ids, columns) = self.keys(rows().map(|(owned, _)| owned));
        let mut table = columns
            .integers(
                "step",
                self.curves()
                    .flat_map(|owned| 1..=times(owned).len() as i64)
                    .collect(),
            )
            .numbers(
                "forecast",
                forecasts.iter().map(|forecast| forecast.value).collect(),
            );
        // A new measurement is off by its own error as well as by the curve's.
        for (prefix, own_error) in [("", 1.0), ("curve_", 0.0)] {
            for &level in &options.level {
                let mut half_width = half_widths(level);
                let bounds = |((owned, _), forecast): ((Owned<'_>, f64), &Estimate)| {
                    let variance =
                        forecast.std_error.powi(2) + own_error * owned.curve.residual_sd().powi(2);
                    let reach = half_width(owned.curve.degrees_of_freedom()) * variance.sqrt();
                    (forecast.value - reach, forecast.value + reach)
                };
                let (low, high) = rows().zip(&forecasts).map(bounds).unzip();
                table = table
                    .numbers(format!("{prefix}low_{level}"), low)
                    .numbers(format!("{prefix}high_{level}"), high);
            }
        }
        let times = timeline.table(rows().map(|(_, ticks)| ticks).collect(), None);
        Ok(ids.beside(times).beside(table))
    }
}
