//! Forward passes over whole sequences. They need no memory per row beyond their output.

use super::convoy::{Convoy, Limit};
use super::estimates::{Estimates, Sheet, Spread};
use super::evidence::{Evidence, gross};
use super::shape::{Shape, with_shape};
use super::state::State;
use super::step::{Filter, PartFilter};
use super::system::System;
use super::tracks::{Track, Tracks, Verdict};
use crate::{Result, job, parallel};

/// How well a model predicts one sequence.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Score {
    /// The sums behind the log-likelihood.
    pub evidence: Evidence,
    /// Rows that were set aside or started the filter afresh.
    pub rejected: usize,
}

impl System {
    /// Each row's state from that row and earlier ones, and what became of the row.
    ///
    /// If `rejects`, gross errors are set aside as they come.
    pub fn filter(
        &self,
        tracks: &Tracks<'_>,
        rejects: bool,
        covariances: bool,
    ) -> Result<(Estimates, Vec<Verdict>)> {
        let rows = tracks.sequences.rows().len();
        let mut verdicts = vec![Verdict::Kept; rows];
        if !covariances
            && let Some(estimates) = with_shape!(self, filter_convoy(self, tracks, rejects))?
        {
            return Ok((estimates, verdicts));
        }
        let mut estimates = Estimates::new(self, rows, covariances);
        let sheet = estimates.sheet(self);
        with_shape!(self, filter(self, tracks, rejects, sheet, &mut verdicts))?;
        Ok((estimates, verdicts))
    }

    /// How well each sequence is predicted, one row ahead.
    pub fn score(&self, tracks: &Tracks<'_>, rejects: bool) -> Result<Vec<Score>> {
        let batches = with_shape!(self, score(self, tracks, rejects, false))?;
        Ok(batches.into_iter().flat_map(|(scores, _)| scores).collect())
    }

    /// Like [`Self::score`], with the state from which each sequence can be resumed.
    pub fn advance(&self, tracks: &Tracks<'_>, rejects: bool) -> Result<(Vec<Score>, Vec<State>)> {
        let batches = with_shape!(self, score(self, tracks, rejects, true))?;
        let (scores, states): (Vec<_>, Vec<_>) = batches.into_iter().unzip();
        Ok((scores.concat(), states.into_iter().flatten().collect()))
    }

    /// The evidence of all sequences together.
    pub(super) fn evidence(&self, tracks: &Tracks<'_>) -> Result<Evidence> {
        Ok(self
            .score(tracks, false)?
            .iter()
            .map(|score| score.evidence)
            .sum())
    }

    /// A filter for these sequences. Remembering gains pays only if there are several.
    pub(super) fn new_filter<S: Shape>(&self, tracks: &Tracks<'_>) -> Filter<'_, S> {
        let is_shared = tracks.sequences.len() > 1 && tracks.resume.is_none();
        Filter::new(
            &self.parts,
            if is_shared { self.remembered_rows() } else { 0 },
        )
    }

    /// Calls `visit` with each row of `track`, and stops if the job should.
    #[inline(always)]
    pub(super) fn each_row(&self, track: &Track<'_>, mut visit: impl FnMut(usize)) -> Result<()> {
        let (rows, run) = (track.rows.len(), self.rows_between_checkpoints());
        for first in (0..rows).step_by(run) {
            if first > 0 {
                job::checkpoint()?;
            }
            for row in first..rows.min(first + run) {
                visit(row);
            }
        }
        Ok(())
    }
}

fn filter_convoy<S: Shape>(
    system: &System,
    tracks: &Tracks<'_>,
    rejects: bool,
) -> Result<Option<Estimates>> {
    let convoy = Convoy::<S>::of(system, tracks, rejects.then_some(gross as Limit))?;
    convoy.map_or(Ok(None), |convoy| convoy.estimates(false))
}

fn score<S: Shape>(
    system: &System,
    tracks: &Tracks<'_>,
    rejects: bool,
    wants_states: bool,
) -> Result<Vec<(Vec<Score>, Vec<State>)>> {
    let convoy = Convoy::<S>::of(system, tracks, rejects.then_some(gross as Limit))?;
    let new_filter = || system.new_filter::<S>(tracks);
    parallel::map_with(tracks.batches(), new_filter, |filter, (batch, _)| {
        if let Some(convoy) = &convoy
            && let Some(scored) = convoy.score(batch.clone(), wants_states)?
        {
            return Ok(scored);
        }
        let (mut scores, mut states) = (Vec::with_capacity(batch.len()), Vec::new());
        for sequence in batch {
            let track = tracks.track(system, sequence)?;
            let mut score = Score::default();
            filter.begin(&track);
            system.each_row(&track, |row| {
                let (evidence, verdict) = filter.judge(&track.reading(row), rejects);
                score.evidence += evidence;
                score.rejected += usize::from(verdict != Verdict::Kept);
            })?;
            scores.push(score);
            states.extend(wants_states.then(|| filter.state(&track)));
        }
        Ok((scores, states))
    })
}

/// The spread of each slot of a part's tape, computed when its gains are.
struct Spreads<S: Shape> {
    slots: Vec<Spread<S>>,
    /// How many gains the filter had computed when they were last brought up to date.
    computed: usize,
}

impl<S: Shape> Spreads<S> {
    #[inline(always)]
    fn write(&mut self, filter: &PartFilter<'_, S>, row: usize, sheet: &mut Sheet<'_>) {
        let (part, gains) = ((filter.shape, filter.part), filter.gains());
        if self.computed != filter.computed {
            self.computed = filter.computed;
            if self.slots.len() < filter.tape.len() {
                let spread = Spread::new(filter.shape, sheet.wants_covariances());
                self.slots.resize(filter.tape.len(), spread);
            }
            let clock = gains.conditions.clock;
            self.slots[filter.slot].set(part, clock, &gains.factor);
        }
        sheet.write_mean(row, part, gains.conditions.clock, &filter.mean);
        sheet.write_spread(row, part, &self.slots[filter.slot]);
    }
}

fn filter<S: Shape>(
    system: &System,
    tracks: &Tracks<'_>,
    rejects: bool,
    mut sheet: Sheet<'_>,
    verdicts: &mut [Verdict],
) -> Result<()> {
    let batches = tracks.batches();
    let verdicts = parallel::split_mut(verdicts, batches.iter().map(|&(_, rows)| rows));
    let tasks = batches
        .into_iter()
        .map(|(batch, rows)| (batch, sheet.take(rows)));
    let scratch = || {
        let filter = system.new_filter::<S>(tracks);
        let spreads = filter.parts.iter().map(|_| Spreads {
            slots: Vec::new(),
            computed: 0,
        });
        (spreads.collect::<Vec<_>>(), filter)
    };
    parallel::map_with(
        tasks.zip(verdicts),
        scratch,
        |(spreads, filter), ((batch, mut sheet), verdicts)| {
            let mut first = 0;
            for sequence in batch {
                let track = tracks.track(system, sequence)?;
                filter.begin(&track);
                system.each_row(&track, |row| {
                    verdicts[first + row] = filter.judge(&track.reading(row), rejects).1;
                    for (spreads, part) in spreads.iter_mut().zip(&filter.parts) {
                        spreads.write(part, first + row, &mut sheet);
                    }
                })?;
                first += track.rows.len();
            }
            Ok(())
        },
    )
    .map(drop)
}
