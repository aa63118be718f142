//! The likelihood of whole sequences, and their last states. It needs no memory per row.

use std::ops::AddAssign;

use super::gate::{Filter, overflow};
use super::state::State;
use crate::kalman::algebra::shape::{Shape, with_shape};
use crate::kalman::convoy::{Convoy, Limit};
use crate::kalman::evidence::{Evidence, gross};
use crate::kalman::model::system::System;
use crate::kalman::tracks::{Tracks, Verdict};
use crate::{Result, parallel};

/// How well a model predicts one sequence.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Score {
    /// The sums behind the log-likelihood.
    pub evidence: Evidence,
    /// Rows that were set aside or started the filter afresh.
    pub rejected: usize,
}

impl AddAssign for Score {
    fn add_assign(&mut self, other: Self) {
        self.evidence += other.evidence;
        self.rejected += other.rejected;
    }
}

/// Each sequence's score and, if wanted, its last state.
type Scored = (Vec<Score>, Vec<State>);

impl System {
    /// How well each sequence is predicted, one row ahead.
    pub fn score(&self, tracks: &Tracks<'_>, rejects: bool) -> Result<Vec<Score>> {
        with_shape!(self, score(self, tracks, rejects, false))
            .and_then(sound)
            .map(|(scores, _)| scores)
    }

    /// Like [`Self::score`], with the state from which each sequence can be resumed.
    pub fn advance(&self, tracks: &Tracks<'_>, rejects: bool) -> Result<(Vec<Score>, Vec<State>)> {
        with_shape!(self, score(self, tracks, rejects, true)).and_then(sound)
    }

    /// The evidence of all sequences together. Its squares are NaN if the state overflows.
    pub(crate) fn evidence(&self, tracks: &Tracks<'_>) -> Result<Evidence> {
        let (scores, _) = with_shape!(self, score(self, tracks, false, false))?;
        Ok(scores.iter().map(|score| score.evidence).sum())
    }
}

fn sound(scored: Scored) -> Result<Scored> {
    match scored.0.iter().any(|score| score.evidence.squares.is_nan()) {
        true => Err(overflow()),
        false => Ok(scored),
    }
}

fn score<S: Shape>(
    system: &System,
    tracks: &Tracks<'_>,
    rejects: bool,
    wants_states: bool,
) -> Result<Scored> {
    let convoy = Convoy::<S>::of(system, tracks, rejects.then_some(gross as Limit))?;
    let new_filter = || system.new_filter::<S>(tracks);
    let batches = parallel::map_with(tracks.batches(), new_filter, |filter, (batch, _)| {
        if let Some(convoy) = &convoy
            && let Some(scored) = convoy.score(batch.clone(), wants_states)?
        {
            return Ok(scored);
        }
        let (mut scores, mut states) = (Vec::with_capacity(batch.len()), Vec::new());
        for sequence in batch {
            let track = tracks.track(system, sequence)?;
            let run = |filter: &mut Filter<S>, rows| {
                let mut score = Score::default();
                system.each_row(rows, |row| {
                    let (evidence, verdict) = filter.judge(&track.reading(row), rejects);
                    score += Score {
                        evidence,
                        rejected: usize::from(verdict != Verdict::Kept),
                    };
                })?;
                if filter.check().is_err() {
                    score.evidence.squares = f64::NAN;
                }
                Ok(score)
            };
            let mut score = Score::default();
            filter.begin(&track);
            filter.relay((system, &track), rejects, &run, |leg| score += leg)?;
            scores.push(score);
            states.extend(wants_states.then(|| filter.state(&track)));
        }
        Ok::<_, crate::Error>((scores, states))
    })?;
    let (scores, states): (Vec<_>, Vec<_>) = batches.into_iter().unzip();
    Ok((scores.concat(), states.into_iter().flatten().collect()))
}
