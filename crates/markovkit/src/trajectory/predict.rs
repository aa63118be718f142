//! `predict` and `simulate`: the curves at times that were not measured.

use markovkit_core::job;
use markovkit_core::random;
use markovkit_core::stats::student_half_width;
use markovkit_core::trajectory::Estimate;

use super::file::Object;
use super::{Owned, Trajectory};
use crate::table::Block;
use crate::timeline::simulated_keys;
use crate::{PredictOptions, Result, SimulateOptions, Table};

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
    /// A time as the curves of `object` count it.
    pub(super) fn elapsed(&self, object: &Object, ticks: f64) -> f64 {
        self.timeline().tick() * (ticks - self.timeline().ticks(object.origin))
    }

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
            if forecasts.len().is_multiple_of(1 << 16) {
                job::checkpoint()?;
            }
            forecasts.push(
                owned
                    .curve
                    .at(&self.powers, self.elapsed(owned.object, ticks), 0),
            );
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

    /// Measures the fitted objects anew, each in turn, from its first time on.
    pub(super) fn draw(&self, options: &SimulateOptions) -> Result<Table> {
        let (columns, timeline) = (&self.reading.columns, self.timeline());
        options.check(2 * columns.len())?;
        let fitted = self
            .objects
            .iter()
            .filter(|object| object.curves.iter().any(Option::is_some));
        let objects = fitted.cycle().take(options.sequences);
        let grid = |object: &Object| {
            let calendar = timeline.move_calendar(object.calendar, object.first);
            (
                timeline.pace(object.first, object.step, calendar),
                0..options.steps,
            )
        };
        let schedule = timeline.grids(objects.clone().map(grid).collect(), columns.len())?;
        let (mut measured, mut truth) = (Vec::new(), Vec::new());
        for (sequence, object) in objects.enumerate() {
            let mut rng = random::stream(options.seed, sequence as u64);
            for (row, &ticks) in schedule.of(sequence).iter().enumerate() {
                if row % (1 << 16) == 0 {
                    job::checkpoint()?;
                }
                for curve in &object.curves {
                    let time = self.elapsed(object, ticks);
                    let place = curve
                        .as_ref()
                        .map_or(f64::NAN, |curve| curve.at(&self.powers, time, 0).value);
                    let sd = curve
                        .as_ref()
                        .map_or(0.0, |curve| curve.residual_sd().max(0.0));
                    truth.push(place);
                    measured.push(place + sd * random::normal(&mut rng));
                }
            }
        }
        let mut table = Table::new();
        for (prefix, cells) in [("", measured), ("true_", truth)] {
            let block = Block::new(cells, columns.len());
            for (column, name) in columns.iter().enumerate() {
                table = table.strided(format!("{prefix}{name}"), &block, column);
            }
        }
        Ok(simulated_keys(&self.reading, &schedule).beside(table))
    }
}
