//! Refuses to guess what a date without a row means, where the guess would decide the forecast.

use markovkit_core::parallel;

use super::gathering::Gathering;
use super::time::Grid;
use crate::{Error, Result};

/// Fails if a tenth of the series look like counts or totals with their zeros left out.
pub(super) fn check(grid: &Grid, gathering: &Gathering) -> Result<()> {
    let series = grid.series;
    let (sequences, cells) = (series.sequences(), series.rows().values());
    let are_totals = gathering.has_totals();
    let are_counts = || {
        cells
            .iter()
            .all(|cell| cell.is_nan() || (*cell >= 1.0 && cell.fract() == 0.0))
    };
    if gathering.absent.is_some() || series.times.is_none() || !(are_totals || are_counts()) {
        return Ok(());
    }
    let is_in_doubt = |&sequence: &usize| {
        grid.layout(sequence, None).is_ok_and(|(layout, _)| {
            let absent = layout.absent_steps() as f64 / layout.steps as f64;
            absent > 0.0 && (are_totals || come_near_zero(sequences.get(sequence).values(), absent))
        })
    };
    let doubtful = parallel::map(sequences.batches(1 << 16), |batch| {
        Ok::<_, Error>(batch.filter(is_in_doubt).collect::<Vec<_>>())
    })?
    .concat();
    if 10 * doubtful.len() < sequences.len() {
        return Ok(());
    }
    let example = match series.ids.is_empty() {
        true => String::new(),
        false => format!(" (in series {}, for one)", series.ids.describe(doubtful[0])),
    };
    Err(Error::data(format!(
        "some dates have no row{example}, and the values look like {} with the zeros left out; \
         say --absent zero if nothing happened then, or --absent gap if nothing was recorded",
        if are_totals { "totals" } else { "counts" }
    )))
}

/// Whether counts are often small, or both scattered and often `absent`.
fn come_near_zero(cells: &[f64], absent: f64) -> bool {
    let counts = cells.iter().filter(|cell| !cell.is_nan());
    let rows = counts.clone().count() as f64;
    let small = counts.clone().filter(|&&count| count <= 2.0).count() as f64;
    let mean = counts.clone().sum::<f64>() / rows;
    let variance = counts.map(|count| (count - mean).powi(2)).sum::<f64>() / rows;
    small >= (0.03 * rows).max(3.0) || (absent >= 0.2 && variance.sqrt() >= 0.3 * mean)
}
