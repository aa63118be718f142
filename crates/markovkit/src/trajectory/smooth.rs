//! `smooth`: the curves beside rows of data, or at other times within them.

use markovkit_core::parallel;

use super::Trajectory;

use crate::table::Block;
use crate::timeline::ticks_or_steps;
use crate::{Data, Error, Kind, Result, StateOptions, Table, limits};

/// What is given of each column, after its name.
const ENDINGS: [&str; 6] = [
    "",
    "_sd",
    "_velocity",
    "_velocity_sd",
    "_acceleration",
    "_acceleration_sd",
];
/// Rows that one task evaluates.
const RUN_ROWS: usize = 1 << 12;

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
        let mut cells = vec![f64::NAN; limits::cells(&[ticks.len(), width], "give fewer rows")?];
        parallel::map(
            cells.chunks_mut(RUN_ROWS * width).enumerate(),
            |(run, cells)| {
                let mut sequence = bounds.partition_point(|&first| first <= run * RUN_ROWS) - 1;
                for (row, cells) in (run * RUN_ROWS..).zip(cells.chunks_exact_mut(width)) {
                    sequence += usize::from(row == bounds[sequence + 1]);
                    for owned in self.curves_of(sequence) {
                        let cells = &mut cells[owned.column * ENDINGS.len()..][..ENDINGS.len()];
                        for (order, pair) in cells.chunks_exact_mut(2).enumerate() {
                            let estimate = self.at(owned, ticks[row], order);
                            pair.copy_from_slice(&[estimate.value, estimate.std_error]);
                        }
                    }
                }
                Ok::<_, Error>(())
            },
        )?;
        let names = self
            .reading
            .columns
            .iter()
            .flat_map(|column| ENDINGS.map(|ending| format!("{column}{ending}")));
        let block = Block::new(cells, width);
        Ok(names.enumerate().fold(Table::new(), |table, (at, name)| {
            table.strided(name, &block, at)
        }))
    }
}
