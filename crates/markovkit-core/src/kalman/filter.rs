//! Forward passes over whole sequences. They need no memory per row beyond their output.

use std::ops::{AddAssign, Range};

use super::convoy::{Convoy, Limit};
use super::estimates::{Estimates, Sheet, Spread};
use super::evidence::{Evidence, gross};
use super::gate::{Filter, overflow};
use super::shape::{Shape, with_shape};
use super::state::State;
use super::step::PartFilter;
use super::system::System;
use super::tracks::{Reading, Tracks, Verdict};
use super::vectors::unrolled;
use crate::{Result, job, parallel};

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

/// Each row's estimates and verdict, and each sequence's last state.
pub type Filtered = (Estimates, Vec<Verdict>, Vec<State>);

/// Each sequence's score and, if wanted, its last state.
type Scored = (Vec<Score>, Vec<State>);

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
        if !covariances
            && let Some(estimates) = with_shape!(self, filter_convoy(self, tracks, rejects))?
        {
            return Ok((
                estimates,
                vec![Verdict::Kept; tracks.sequences.rows().len()],
            ));
        }
        let (estimates, verdicts, _) =
            with_shape!(self, filter(self, tracks, rejects, (covariances, false)))?;
        Ok((estimates, verdicts))
    }

    /// Like [`Self::filter`], with the state from which each sequence can be resumed.
    pub fn filter_on(
        &self,
        tracks: &Tracks<'_>,
        rejects: bool,
        covariances: bool,
    ) -> Result<Filtered> {
        with_shape!(self, filter(self, tracks, rejects, (covariances, true)))
    }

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
    pub(super) fn evidence(&self, tracks: &Tracks<'_>) -> Result<Evidence> {
        let (scores, _) = with_shape!(self, score(self, tracks, false, false))?;
        Ok(scores.iter().map(|score| score.evidence).sum())
    }

    /// A filter for these sequences. Remembering gains pays only if there are several.
    pub(super) fn new_filter<S: Shape>(&self, tracks: &Tracks<'_>) -> Filter<S> {
        let is_shared = tracks.sequences.len() > 1;
        Filter::new(
            &self.parts,
            if is_shared { self.remembered_rows() } else { 0 },
        )
    }

    /// Calls `visit` with each of `rows`, and stops if the job should.
    #[inline(always)]
    pub(super) fn each_row(&self, rows: Range<usize>, mut visit: impl FnMut(usize)) -> Result<()> {
        let run = self.rows_between_checkpoints();
        for first in rows.clone().step_by(run) {
            if first > rows.start {
                job::checkpoint()?;
            }
            for row in first..rows.end.min(first + run) {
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

/// The spread of each slot of a part's tape, computed when its gains are.
struct Spreads<S: Shape> {
    slots: Vec<Spread<S>>,
    /// How many gains the filter had computed when they were last brought up to date.
    computed: usize,
}

impl<S: Shape> Spreads<S> {
    #[inline(always)]
    fn write(&mut self, filter: &PartFilter<S>, row: usize, sheet: &mut Sheet<'_>) {
        let (shape, part, gains) = (filter.shape, &*filter.part, filter.gains());
        let clock = gains.conditions.clock;
        if self.computed != filter.computed {
            self.computed = filter.computed;
            if self.slots.len() < filter.tape.len() {
                let spread = Spread::new(shape, sheet.wants_covariances());
                self.slots.resize(filter.tape.len(), spread);
            }
            self.slots[filter.slot].set((shape, part), clock, &gains.factor);
        }
        unrolled!(S, shape => {
            sheet.write_mean(row, (shape, part), clock, &filter.mean);
            sheet.write_spread(row, (shape, part), &self.slots[filter.slot]);
        });
    }
}

/// A filter that writes its estimates.
pub(super) struct Recorder<S: Shape> {
    pub filter: Filter<S>,
    spreads: Vec<Spreads<S>>,
}

impl<S: Shape> Recorder<S> {
    pub fn new(filter: Filter<S>) -> Self {
        let spreads = filter.parts.iter().map(|_| Spreads {
            slots: Vec::new(),
            computed: 0,
        });
        Self {
            spreads: spreads.collect(),
            filter,
        }
    }

    /// Takes in a reading, and writes the estimates into `row` of the sheet.
    #[inline(always)]
    pub fn record(
        &mut self,
        reading: &Reading<'_>,
        rejects: bool,
        sheet: &mut Sheet<'_>,
        row: usize,
    ) -> Verdict {
        let (_, verdict) = self.filter.judge(reading, rejects);
        for (spreads, part) in self.spreads.iter_mut().zip(&self.filter.parts) {
            spreads.write(part, row, sheet);
        }
        verdict
    }
}

fn filter<S: Shape>(
    system: &System,
    tracks: &Tracks<'_>,
    rejects: bool,
    (covariances, wants_states): (bool, bool),
) -> Result<Filtered> {
    let (rows, batches) = (tracks.sequences.rows().len(), tracks.batches());
    let (mut estimates, mut verdicts) = (
        Estimates::new(system, rows, covariances),
        vec![Verdict::Kept; rows],
    );
    let mut sheet = estimates.sheet(system);
    let shares = parallel::split_mut(&mut verdicts, batches.iter().map(|&(_, rows)| rows));
    let tasks = batches
        .into_iter()
        .map(|(batch, rows)| (batch, sheet.take(rows)));
    let states = parallel::map_with(
        tasks.zip(shares),
        || Recorder::new(system.new_filter::<S>(tracks)),
        |recorder, ((batch, mut sheet), verdicts)| {
            let (mut first, mut states) = (0, Vec::new());
            for sequence in batch {
                let track = tracks.track(system, sequence)?;
                recorder.filter.begin(&track);
                system.each_row(0..track.rows.len(), |row| {
                    verdicts[first + row] =
                        recorder.record(&track.reading(row), rejects, &mut sheet, first + row);
                })?;
                recorder.filter.check()?;
                states.extend(wants_states.then(|| recorder.filter.state(&track)));
                first += track.rows.len();
            }
            Ok::<_, crate::Error>(states)
        },
    )?;
    Ok((estimates, verdicts, states.into_iter().flatten().collect()))
}
