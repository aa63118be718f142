//! `simulate`.

use markovkit_core::{job, random};

use super::Trajectory;
use crate::timeline::simulated_keys;
use crate::{Result, SimulateOptions, Table};

impl Trajectory {
    /// Measures the fitted objects anew, each in turn, from its first time on.
    pub(super) fn draw(&self, options: &SimulateOptions) -> Result<Table> {
        let (columns, timeline) = (&self.reading.columns, self.timeline());
        options.check(2 * columns.len())?;
        let fitted =
            (0..self.objects.len()).filter(|&object| self.curves_of(object).next().is_some());
        let objects = fitted.cycle().take(options.sequences);
        let grid = |object: usize| {
            let object = &self.objects[object];
            let calendar = timeline.move_calendar(object.calendar, object.first);
            (
                timeline.pace(object.first, object.step, calendar),
                0..options.steps,
            )
        };
        let schedule = timeline.grids(objects.clone().map(grid).collect(), columns.len())?;
        let [mut measured, mut truth] =
            [(); 2].map(|()| vec![f64::NAN; schedule.ticks.len() * columns.len()]);
        for (sequence, object) in objects.enumerate() {
            let mut rng = random::stream(options.seed, sequence as u64);
            for (row, &ticks) in (schedule.bounds[sequence]..).zip(schedule.of(sequence)) {
                job::checkpoint_at(row)?;
                for owned in self.curves_of(object) {
                    let cell = row * columns.len() + owned.column;
                    truth[cell] = self.value_at(owned, ticks);
                    measured[cell] =
                        truth[cell] + owned.curve.residual_sd().max(0.0) * random::normal(&mut rng);
                }
            }
        }
        let of_truth = columns.iter().map(|name| format!("true_{name}"));
        let table = Table::of_rows(columns, measured).beside(Table::of_rows(of_truth, truth));
        Ok(simulated_keys(&self.reading, &schedule).beside(table))
    }
}
