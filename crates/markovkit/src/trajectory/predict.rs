//! `predict`: the curves at times that were not measured.

use markovkit_core::stats::student_half_width;
use markovkit_core::{job, parallel};

use super::{Owned, Trajectory};
use crate::{PredictOptions, Result, Table};

/// For each of `curves`, the half-width of its intervals at `level`, in standard errors.
pub(super) fn half_widths(curves: &[Owned<'_>], level: f64) -> Vec<f64> {
    let mut known = foldhash::HashMap::default();
    let of_curve = |owned: &Owned<'_>| {
        let freedom = owned.curve.degrees_of_freedom();
        *known
            .entry(freedom)
            .or_insert_with(|| student_half_width(level, freedom))
    };
    curves.iter().map(of_curve).collect()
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
        let (curves, steps) = (Vec::from_iter(self.curves()), schedule.of(0).len());
        let levels = options.level.iter();
        let reaches = Vec::from_iter(levels.clone().map(|&level| half_widths(&curves, level)));
        let cells = parallel::rows(
            curves.len() * steps,
            1 + 4 * reaches.len(),
            &|row, cells| {
                let owned = curves[row / steps];
                let forecast = self.at(owned, schedule.of(owned.sequence)[row % steps], 0);
                // A new measurement is off by its own error as well as by the curve's.
                let of_measurement =
                    (forecast.std_error.powi(2) + owned.curve.residual_sd().powi(2)).sqrt();
                let reaches = [of_measurement, forecast.std_error]
                    .into_iter()
                    .flat_map(|sd| reaches.iter().map(move |reaches| sd * reaches[row / steps]));
                cells[0] = forecast.value;
                for (bounds, reach) in cells[1..].as_chunks_mut().0.iter_mut().zip(reaches) {
                    *bounds = [forecast.value - reach, forecast.value + reach];
                }
            },
        )?;
        let bounds = ["", "curve_"].into_iter().flat_map(|prefix| {
            levels.clone().flat_map(move |level| {
                ["low", "high"].map(|side| format!("{prefix}{side}_{level}"))
            })
        });
        let figures = Table::of_rows(std::iter::once("forecast".into()).chain(bounds), cells);
        let (ids, columns) = self.keys(&curves, steps);
        job::checkpoint()?;
        let times = curves.iter().map(|owned| schedule.of(owned.sequence));
        let times = timeline.table(Vec::from_iter(times).concat(), None);
        job::checkpoint()?;
        let columns = columns.integers(
            "step",
            Vec::from_iter(1..=steps as i64).repeat(curves.len()),
        );
        Ok(ids.beside(times).beside(columns).beside(figures))
    }
}
