//! The rows that learning uses: without outliers or duplicates, and cut at each jump.

use std::ops::Range;

use super::screen::is_duplicate;
use crate::kalman::{Tracks, Verdict};
use crate::{Result, Rows, Sequences, job};

/// A sample is this many evenly spread runs of rows.
const SAMPLE_RUNS: usize = 8;
const RUN_ROWS: usize = 1024;

/// Kept rows, measured from the start of their piece of track: rounding would otherwise roughen
/// the likelihood of data that lies far from zero.
pub(super) struct Kept {
    values: Vec<f64>,
    width: usize,
    times: Vec<f64>,
    tick: f64,
    accuracy: Option<Vec<f64>>,
    bounds: Vec<usize>,
    /// The largest size of each column as it was given.
    pub magnitudes: Vec<f64>,
}

impl Kept {
    pub fn all(tracks: &Tracks<'_>) -> Result<Self> {
        Self::of_runs(tracks, std::iter::once(0..tracks.sequences.rows().len()))
    }

    /// Enough rows for a first estimate, or `None` if that would be most of them.
    pub fn sample(tracks: &Tracks<'_>) -> Result<Option<Self>> {
        let spacing = tracks.sequences.rows().len() / SAMPLE_RUNS;
        let runs = (0..SAMPLE_RUNS).map(|run| run * spacing..run * spacing + RUN_ROWS);
        if spacing < 2 * RUN_ROWS {
            return Ok(None);
        }
        let sample = Self::of_runs(tracks, runs)?;
        let rows = Rows::new(&sample.values, sample.width);
        let needed = RUN_ROWS / 4 + 3 * sample.bounds.len();
        let is_covered =
            |channel| rows.column(channel).filter(|value| !value.is_nan()).count() >= needed;
        Ok((0..sample.width).all(is_covered).then_some(sample))
    }

    fn of_runs(tracks: &Tracks<'_>, runs: impl Iterator<Item = Range<usize>>) -> Result<Self> {
        let (rows, bounds) = (tracks.sequences.rows(), tracks.sequences.bounds());
        let mut kept = Self {
            values: Vec::new(),
            width: rows.width(),
            times: Vec::new(),
            tick: tracks.tick,
            accuracy: tracks.accuracy.map(|_| Vec::new()),
            bounds: Vec::new(),
            magnitudes: vec![0.0; rows.width()],
        };
        let mut origins = vec![f64::NAN; rows.width()];
        for run in runs {
            kept.values.reserve(run.len() * rows.width());
            kept.times.reserve(run.len());
            let mut next_start = run.start;
            for row in run {
                job::checkpoint_at(row)?;
                let verdict = tracks
                    .verdicts
                    .map_or(Verdict::Kept, |verdicts| verdicts[row]);
                if row == next_start || verdict == Verdict::Jump {
                    kept.bounds.push(kept.times.len());
                    origins.fill(f64::NAN);
                    next_start = bounds[bounds.partition_point(|&start| start <= row)];
                }
                if verdict == Verdict::Outlier || is_duplicate(tracks, row) {
                    continue;
                }
                let columns = origins.iter_mut().zip(&mut kept.magnitudes);
                for (&value, (origin, magnitude)) in rows.row(row).iter().zip(columns) {
                    *origin = if origin.is_nan() { value } else { *origin };
                    *magnitude = magnitude.max(value.abs());
                    kept.values.push(value - *origin);
                }
                kept.times
                    .push(tracks.times.map_or(row as f64, |times| times[row]));
                if let (Some(kept), Some(accuracy)) = (&mut kept.accuracy, tracks.accuracy) {
                    kept.push(accuracy[row]);
                }
            }
        }
        kept.bounds.push(kept.times.len());
        Ok(kept)
    }

    pub fn tracks(&self) -> Tracks<'_> {
        Tracks {
            times: Some(&self.times),
            tick: self.tick,
            accuracy: self.accuracy.as_deref(),
            ..Tracks::new(Sequences::new(
                Rows::new(&self.values, self.width),
                &self.bounds,
            ))
        }
    }

    /// The time from the first row to the last in the longest piece of track.
    pub fn longest_span(&self) -> f64 {
        let pieces = self
            .bounds
            .array_windows()
            .filter(|[start, end]| end > start);
        pieces
            .map(|&[start, end]| self.tick * (self.times[end - 1] - self.times[start]))
            .fold(0.0, f64::max)
    }

    /// The width of the range that some columns cover.
    pub fn extent(&self, channels: &[usize]) -> f64 {
        let rows = Rows::new(&self.values, self.width);
        let values = channels.iter().flat_map(|&channel| rows.column(channel));
        2.0 * values.fold(0.0, |most, value| value.abs().max(most))
    }
}
