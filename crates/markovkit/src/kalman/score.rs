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
            let scores = self.move_on(
                (series, extras),
                &mut tracks,
                self.outliers,
                |given, resumed, _| {
                    let (mut scores, states) = self.system.advance(resumed, self.outliers)?;
                    for row in &given.voided {
                        scores[given.bounds.partition_point(|start| start <= row) - 1].rejected +=
                            1;
                    }
                    Ok((scores, states))
                },
            )?;
            for (progress, score) in sequences.iter_mut().zip(scores) {
                progress.score += score;
            }
            Ok(())
        })?;
        let each = folded.states.iter();
        let scores = each
            .clone()
            .map(|Progress { track, score }| (track.rows(), score.evidence.log_likelihood(), 0));
        let outliers = each.map(|progress| progress.score.rejected as i64);
        let table = Table::scores(scores).integers("outliers", outliers.collect());
        Ok(folded.per_sequence(table).warn(warning))
    }
}
