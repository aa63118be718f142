//! `filter` on a long table in order of time, which is read a window at a time.

use markovkit_core::kalman::{Estimates, Verdict};

use super::estimate::flags;
use super::given::Extras;
use super::{Kalman, Track};
use crate::series::Selection;
use crate::timeline::Timeline;
use crate::{Result, StateOptions, Table};

impl Kalman {
    /// The result, unless the data is short, an array, or out of order.
    pub(super) fn filter_stream(
        &self,
        (selection, extras): (&Selection<'_, '_>, Extras),
        options: &StateOptions,
    ) -> Result<Option<Table>> {
        let Some(rows) = selection.rows_if_long()? else {
            return Ok(None);
        };
        self.check_size(rows, options.covariances)?;
        let mut all = Estimates::new(&self.system, rows, options.covariances);
        let (mut verdicts, mut warning) = (vec![Verdict::Kept; rows], None);
        let outliers = options.outliers.unwrap_or(self.outliers);
        let keys = selection.fold_rows(rows, |series, tracks: &mut [Track], places| {
            warning = self.time_warning(Timeline::of(&series.reading));
            self.move_on(
                (series, extras),
                &mut Vec::from_iter(tracks),
                outliers,
                |given, resumed, tracks| {
                    let (mut estimates, judged, states) =
                        self.system
                            .filter_on(resumed, outliers, options.covariances)?;
                    self.finish(given, &mut estimates, false, tracks)?;
                    scatter(&mut all.means, &estimates.means, places);
                    scatter(&mut all.sds, &estimates.sds, places);
                    scatter(&mut all.covariances, &estimates.covariances, places);
                    scatter(&mut verdicts, &given.with_voided(judged), places);
                    Ok(((), states))
                },
            )
        })?;
        let Some(keys) = keys else { return Ok(None) };
        for cells in [&mut all.means, &mut all.sds, &mut all.covariances] {
            let width = cells.len() / rows;
            keys.left_out()
                .for_each(|row| cells[row * width..][..width].fill(f64::NAN));
        }
        let table = self.tabulate(all, self.result_names(selection.names()))?;
        let table = table.beside(flags(&verdicts, keys.used.as_ref()));
        Ok(Some(keys.per_row(table.warn(warning))))
    }
}

/// Copies each row of `cells` to its place among the rows of `all`.
fn scatter<T: Copy>(all: &mut [T], cells: &[T], places: &[usize]) {
    let width = cells.len() / places.len();
    let mut rest = cells;
    for run in places.chunk_by(|place, next| place + 1 == *next) {
        let cells = rest.split_off(..run.len() * width).unwrap_or_default();
        all[run[0] * width..][..cells.len()].copy_from_slice(cells);
    }
}
