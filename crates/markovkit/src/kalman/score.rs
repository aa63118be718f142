//! `score`, as a stream: memory goes by the number of sequences, not of rows.

use markovkit_core::kalman::globe::Atlas;
use markovkit_core::kalman::{Evidence, State, Tracks};

use super::Kalman;
use super::geography::check_degrees;
use super::given::Given;
use crate::timeline::Timeline;
use crate::{Data, Result, Table};

/// One sequence so far.
#[derive(Default)]
struct Progress {
    state: State,
    atlas: Atlas,
    evidence: Evidence,
    rejected: usize,
}

impl Kalman {
    pub(super) fn score_stream(&self, data: &Data<'_>) -> Result<Table> {
        let (selection, extras) = self.select(data, None)?;
        let mut warning = None;
        let folded = selection.fold(|series, sequences: &mut [Progress]| {
            check_degrees(series, self.law.globe())?;
            warning = self.time_warning(Timeline::of(&series.reading));
            let mut given = Given::new(series, extras)?;
            let on_globe = sequences.iter_mut().filter(|_| self.law.globe().is_some());
            given.flatten(
                self.law.globe(),
                on_globe
                    .map(|progress| std::mem::take(&mut progress.atlas))
                    .collect(),
            )?;
            let states: Vec<State> = sequences
                .iter_mut()
                .map(|progress| std::mem::take(&mut progress.state))
                .collect();
            let resume = states
                .iter()
                .any(|state| state.rows > 0)
                .then_some(&states[..]);
            let (scores, states) = self.system.advance(
                &Tracks {
                    resume,
                    ..given.tracks()
                },
                self.outliers,
            )?;
            for ((progress, score), state) in sequences.iter_mut().zip(scores).zip(states) {
                progress.state = state;
                progress.evidence += score.evidence;
                progress.rejected += score.rejected;
            }
            for (progress, atlas) in sequences
                .iter_mut()
                .zip(given.map.into_iter().flat_map(|map| map.atlases))
            {
                progress.atlas = atlas;
            }
            Ok(())
        })?;
        let each = folded.states.iter();
        let per_step =
            |progress: &Progress| progress.evidence.log_likelihood() / progress.state.rows as f64;
        let table = Table::new()
            .integers(
                "steps",
                each.clone()
                    .map(|progress| progress.state.rows as i64)
                    .collect(),
            )
            .numbers(
                "log_likelihood",
                each.clone()
                    .map(|progress| progress.evidence.log_likelihood())
                    .collect(),
            )
            .numbers("per_step", each.clone().map(per_step).collect())
            .integers("unseen", vec![0; each.len()])
            .integers(
                "outliers",
                each.map(|progress| progress.rejected as i64).collect(),
            );
        Ok(folded.per_sequence(table).warn(warning))
    }
}
