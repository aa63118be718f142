//! `score`, as a stream: memory goes by the number of sequences, not of rows.

use markovkit_core::kalman::Score;

use super::{Kalman, Track};
use crate::timeline::Timeline;
use crate::{Data, Result, Table};

/// One sequence so far.
#[derive(Default)]
struct Progress {
    track: Track,
    score: Score,
}

impl Kalman {
    pub(super) fn score_stream(&self, data: &Data<'_>) -> Result<Table> {
        let (selection, extras) = self.select(data, None)?;
        let mut warning = None;
        let folded = selection.fold(|series, sequences: &mut [Progress]| {
            warning = self.time_warning(Timeline::of(&series.reading));
            let mut tracks =
                Vec::from_iter(sequences.iter_mut().map(|progress| &mut progress.track));
            let scores = self.move_on((series, extras), &mut tracks, |_, resumed, _| {
                Ok(self.system.advance(resumed, self.outliers)?)
            })?;
            for (progress, score) in sequences.iter_mut().zip(scores) {
                progress.score += score;
            }
            Ok(())
        })?;
        let each = folded.states.iter();
        let per_step = |progress: &Progress| {
            progress.score.evidence.log_likelihood() / progress.track.rows() as f64
        };
        let table = Table::new()
            .integers(
                "steps",
                each.clone()
                    .map(|progress| progress.track.rows() as i64)
                    .collect(),
            )
            .numbers(
                "log_likelihood",
                each.clone()
                    .map(|progress| progress.score.evidence.log_likelihood())
                    .collect(),
            )
            .numbers("per_step", each.clone().map(per_step).collect())
            .integers("unseen", vec![0; each.len()])
            .integers(
                "outliers",
                each.map(|progress| progress.score.rejected as i64)
                    .collect(),
            );
        Ok(folded.per_sequence(table).warn(warning))
    }
}
