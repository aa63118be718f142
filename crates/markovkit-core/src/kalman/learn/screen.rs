//! A first look for gross errors that needs no model, so that they cannot spoil the first one.

use crate::kalman::{Tracks, Verdict};
use crate::stats::positive_quantile;
use crate::{Result, job};

/// A row is suspect if it lies this many times further from its neighbours' line than is usual.
const SUSPECT: f64 = 8.0;
/// The share of rows that count as usual. A bad row spoils the lines of two others.
const USUAL: f64 = 0.6;

/// The rows of a long standstill, if such rows are most of the data but not all.
///
/// A sensor that holds its last value says nothing of the noise. Learning from it would shrink the
/// noise until every real movement looked gross.
pub(super) fn held_rows(tracks: &Tracks<'_>) -> Vec<usize> {
    const LONG: usize = 10;
    const FEWEST_CHANGES: usize = 20;
    let rows = tracks.sequences.rows();
    let (mut held, mut repeats, mut changes) = (Vec::new(), 0, 0);
    for (row, (before, values)) in (1..).zip(rows.iter().zip(rows.iter().skip(1))) {
        repeats = if before == values { repeats + 1 } else { 0 };
        changes += usize::from(repeats == 0);
        held.extend((repeats > LONG).then_some(row));
    }
    if 2 * held.len() > rows.len() && changes >= FEWEST_CHANGES {
        held
    } else {
        Vec::new()
    }
}

/// Whether a row was only written twice. Taken as a second measurement, it would prove them exact.
pub(super) fn is_duplicate(tracks: &Tracks<'_>, row: usize) -> bool {
    let bits = |row| {
        tracks
            .sequences
            .rows()
            .row(row)
            .iter()
            .map(|value| value.to_bits())
    };
    let is_same_time = |times: &[f64]| row > 0 && times[row] == times[row - 1];
    tracks.times.is_some_and(is_same_time) && bits(row).eq(bits(row - 1))
}

/// Sets suspect rows aside, and cuts the track after them in case it jumped there.
pub(super) fn screen(tracks: &Tracks<'_>) -> Result<Vec<Verdict>> {
    let rows = tracks.sequences.rows();
    let mut verdicts = vec![Verdict::Kept; rows.len()];
    let mut distances = vec![0.0; rows.len()];
    for channel in 0..rows.width() {
        measure_distances(tracks, channel, &mut distances)?;
        let Some(usual) = positive_quantile(distances.iter().copied(), USUAL) else {
            continue;
        };
        for (verdict, &distance) in verdicts.iter_mut().zip(&distances) {
            if distance > SUSPECT * usual {
                *verdict = Verdict::Outlier;
            }
        }
    }
    cut_after(&mut verdicts, 0..rows.len());
    Ok(verdicts)
}

/// Starts the track afresh at any kept row that follows one of `rows` that is set aside.
pub(super) fn cut_after(verdicts: &mut [Verdict], rows: impl Iterator<Item = usize>) {
    for row in rows {
        if verdicts[row] == Verdict::Outlier && verdicts.get(row + 1) == Some(&Verdict::Kept) {
            verdicts[row + 1] = Verdict::Jump;
        }
    }
}

/// How far each cell of a column is from the line through the measured cells on either side.
fn measure_distances(tracks: &Tracks<'_>, channel: usize, distances: &mut [f64]) -> Result<()> {
    let rows = tracks.sequences.rows();
    let time = |row: usize| tracks.times.map_or(row as f64, |times| times[row]);
    let value = |row: usize| rows.values()[row * rows.width() + channel];
    distances.fill(0.0);
    for sequence in 0..tracks.sequences.len() {
        let mut measured = tracks
            .sequences
            .range(sequence)
            .filter(|&row| !value(row).is_nan() && !is_duplicate(tracks, row));
        let (Some(mut before), Some(mut row)) = (measured.next(), measured.next()) else {
            continue;
        };
        for after in measured {
            job::checkpoint_at(after)?;
            let span = time(after) - time(before);
            let share = if span > 0.0 {
                (time(row) - time(before)) / span
            } else {
                0.5
            };
            let line = share * (value(after) - value(before));
            let distance = (value(row) - value(before) - line).abs();
            let accuracy = tracks
                .accuracy
                .map(|accuracy| accuracy[row])
                .filter(|&sd| sd > 0.0);
            let is_rounding = distance <= 64.0 * f64::EPSILON * value(row).abs();
            distances[row] = if is_rounding {
                0.0
            } else {
                distance / accuracy.unwrap_or(1.0)
            };
            (before, row) = (row, after);
        }
    }
    Ok(())
}
