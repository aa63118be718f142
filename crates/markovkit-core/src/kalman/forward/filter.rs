//! Each row's estimate from the rows so far. It needs no memory per row beyond its output.

use super::gate::Filter;
use super::state::State;
use super::step::PartFilter;
use crate::kalman::algebra::shape::{Shape, with_shape};
use crate::kalman::algebra::vectors::unrolled;
use crate::kalman::convoy::{Convoy, Limit};
use crate::kalman::estimates::{Estimates, Sheet, Spread};
use crate::kalman::evidence::gross;
use crate::kalman::model::system::System;
use crate::kalman::tracks::{Reading, Tracks, Verdict};
use crate::{Result, parallel};

/// Each row's estimates and verdict, and each sequence's last state.
pub type Filtered = (Estimates, Vec<Verdict>, Vec<State>);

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
}

fn filter_convoy<S: Shape>(
    system: &System,
    tracks: &Tracks<'_>,
    rejects: bool,
) -> Result<Option<Estimates>> {
    let convoy = Convoy::<S>::of(system, tracks, rejects.then_some(gross as Limit))?;
    convoy.map_or(Ok(None), |convoy| convoy.estimates(false))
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
pub(crate) struct Recorder<S: Shape> {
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
