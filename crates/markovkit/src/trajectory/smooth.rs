//! `smooth`: the curves beside rows of data, or at other times within them.

use markovkit_core::parallel;

use super::Trajectory;

use crate::timeline::ticks_or_steps;
use crate::{Data, Kind, Result, StateOptions, Table, limits};

/// What is given of each column, after its name.
const ENDINGS: [&str; 6] = [
    "",
    "_sd",
    "_velocity",
    "_velocity_sd",
    "_acceleration",
    "_acceleration_sd",
];

impl Trajectory {
    /// Fits the same powers to `data`, and gives the curves at its rows or at other times.
    pub(super) fn fitted_rows(&self, data: &Data<'_>, options: &StateOptions) -> Result<Table> {
        crate::options::only(options, &["at", "every"], Kind::Trajectory, "smooth")?;
        let (series, weights) = self.read(data)?;
        let model = Self::of_series(&series, weights.as_deref(), &self.options)?;
        let timeline = model.timeline();
        let spans = model
            .objects
            .iter()
            .map(|object| (timeline.ticks(object.first), timeline.ticks(object.last)));
        let table =
            match timeline.within(options, spans, ENDINGS.len() * model.reading.columns.len())? {
                None => series.per_row(
                    model.evaluate(&ticks_or_steps(&series), series.sequences().bounds())?,
                ),
                Some(schedule) => {
                    let keys = schedule.keys(&model.ids, timeline, Some("step"));
                    keys.beside(model.evaluate(&schedule.ticks, &schedule.bounds)?)
                        .account(&series.intake)
                }
            };
        Ok(table.warn(model.warnings))
    }

    /// Each object's curves at its own run of `ticks`.
    fn evaluate(&self, ticks: &[f64], bounds: &[usize]) -> Result<Table> {
        let width = ENDINGS.len() * self.reading.columns.len();
        limits::cells(&[ticks.len(), width], "give fewer rows")?;
        let cells = parallel::rows(ticks.len(), width, &|row, cells| {
            cells.fill(f64::NAN);
            for owned in self.curves_of(bounds.partition_point(|&first| first <= row) - 1) {
                let (pairs, _) =
                    cells[owned.column * ENDINGS.len()..][..ENDINGS.len()].as_chunks_mut();
                for (order, pair) in pairs.iter_mut().enumerate() {
                    let estimate = self.at(owned, ticks[row], order);
                    *pair = [estimate.value, estimate.std_error];
                }
            }
        })?;
        let columns = self.reading.columns.iter();
        let names = columns.flat_map(|column| ENDINGS.map(|ending| format!("{column}{ending}")));
        Ok(Table::of_rows(names, cells))
    }
}
