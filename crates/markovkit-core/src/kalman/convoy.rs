//! Many short tracks with the same times and gaps, as a 3-D array holds them.
//!
//! They share every gain and deviation, which are found once, from the longest. Only the means are
//! left, and those advance eight tracks at a time, with the same roundings as they would alone.

use std::ops::Range;

use super::algebra::shape::Shape;
use super::estimates::{Estimates, Spread};
use super::evidence::Evidence;
use super::forward::gate::Filter;
use super::forward::score::Score;
use super::forward::state::State;
use super::lanes::{LANES, Lanes};
use super::model::system::System;
use super::smoother::backward::Backward;
use super::smoother::replay::Replay;
use super::tracks::{Track, Tracks, Verdict};
use crate::{Error, Result, parallel};

/// Fewer tracks gain too little.
const FEWEST_TRACKS: usize = 8;

/// The limit of a row's squared innovations, given how many there are.
pub(crate) type Limit = fn(usize) -> f64;

/// Tracks that are each like the start of the longest.
pub(crate) struct Convoy<'a, S: Shape> {
    system: &'a System,
    tracks: &'a Tracks<'a>,
    replays: Vec<Replay<S>>,
    /// For each row, the evidence up to it, but for the squares.
    evidence: Vec<Evidence>,
    limits: Vec<f64>,
}

impl<'a, S: Shape> Convoy<'a, S> {
    /// The convoy of `tracks`, if they form one. Rows beyond `limit` count as surprises.
    pub fn of(
        system: &'a System,
        tracks: &'a Tracks<'a>,
        limit: Option<Limit>,
    ) -> Result<Option<Self>> {
        let sequences = tracks.sequences;
        let is_plain =
            tracks.resume.is_none() && tracks.inputs.is_none() && system.width() == system.states;
        if !(S::FITS_REGISTERS && is_plain && sequences.len() >= FEWEST_TRACKS) {
            return Ok(None);
        }
        let longest = (0..sequences.len()).max_by_key(|&sequence| sequences.range(sequence).len());
        let leader = tracks.track(system, longest.unwrap_or(0))?;
        let follows = |sequence| {
            tracks
                .track(system, sequence)
                .is_ok_and(|track| track.follows(&leader))
        };
        let is_kept = |verdicts: &[Verdict]| {
            verdicts
                .iter()
                .fold(true, |all, &verdict| all & (verdict == Verdict::Kept))
        };
        let rows = leader.rows.len();
        if rows > system.remembered_rows()
            || !(0..sequences.len()).all(follows)
            || !tracks.verdicts.is_none_or(is_kept)
        {
            return Ok(None);
        }
        let mut replays: Vec<Replay<S>> = system
            .parts
            .iter()
            .map(|part| Replay::new(part, true))
            .collect();
        replays
            .iter_mut()
            .for_each(|replay| _ = replay.run(&leader, 0..rows, None));
        if replays.iter().any(|replay| replay.filter.has_overflowed()) {
            return Ok(None);
        }
        let mut convoy = Self {
            system,
            tracks,
            replays,
            evidence: Vec::new(),
            limits: Vec::new(),
        };
        let mut total = Evidence::default();
        for row in 0..rows {
            let updates = convoy
                .replays
                .iter()
                .map(|replay| &replay.gains(row).updates[0]);
            let updates = updates.filter(|update| update.measured);
            if updates.clone().any(|update| update.is_certain()) {
                return Ok(None);
            }
            let evidence: Evidence = updates.map(|update| update.evidence(0.0)).sum();
            total += evidence;
            convoy.evidence.push(total);
            convoy
                .limits
                .push(limit.map_or(f64::INFINITY, |limit| limit(evidence.count)));
        }
        Ok(Some(convoy))
    }

    /// Filters each group of a batch, then calls `finish` with its sequences.
    fn each_group(
        &self,
        batch: Range<usize>,
        mut finish: impl FnMut(Range<usize>, &mut Lanes) -> Result<()>,
    ) -> Result<()> {
        let mut lanes = Lanes::default();
        for first in batch.clone().step_by(LANES) {
            let group = first..batch.end.min(first + LANES);
            lanes.filter(&self.replays, &self.tracks.sequences, group.clone());
            finish(group, &mut lanes)?;
        }
        Ok(())
    }

    /// Whether each sequence has a surprising row.
    pub fn surprises(&self) -> Result<Vec<bool>> {
        let batches = parallel::map(self.tracks.batches(), |(batch, _)| {
            let mut surprises = Vec::with_capacity(batch.len());
            self.each_group(batch, |group, lanes| {
                surprises.extend(&lanes.surprises(&self.limits)[..group.len()]);
                Ok(())
            })?;
            Ok::<Vec<bool>, Error>(surprises)
        })?;
        Ok(batches.concat())
    }

    /// The scores of a batch and, if wanted, its states. `None` if a row is surprising.
    pub fn score(
        &self,
        batch: Range<usize>,
        wants_states: bool,
    ) -> Result<Option<(Vec<Score>, Vec<State>)>> {
        let (mut scores, mut states, mut is_calm) = (Vec::new(), Vec::new(), true);
        let mut filter = Filter::<S>::new(&self.system.parts, 0);
        self.each_group(batch, |group, lanes| {
            is_calm &= !lanes.surprises(&self.limits).contains(&true);
            for ((lane, sequence), squares) in group.enumerate().zip(lanes.total_squares()) {
                let last = self.tracks.sequences.range(sequence).len() - 1;
                scores.push(Score {
                    evidence: Evidence {
                        squares,
                        ..self.evidence[last]
                    },
                    rejected: 0,
                });
                if wants_states {
                    for (index, (part, replay)) in
                        filter.parts.iter_mut().zip(&self.replays).enumerate()
                    {
                        let mean = lanes.mean(index, last, lane);
                        part.restore(&mean[..part.shape.states()], &replay.gains(last).factor);
                    }
                    states.push(filter.state(&self.tracks.track(self.system, sequence)?));
                }
            }
            Ok(())
        })?;
        Ok(is_calm.then_some((scores, states)))
    }

    /// The filtered estimates, or those in `hindsight`. `None` if a row is surprising.
    pub fn estimates(&self, hindsight: bool) -> Result<Option<Estimates>> {
        let (sequences, batches) = (self.tracks.sequences, self.tracks.batches());
        let (sds, firsts) = if hindsight {
            self.smoothed_sds()?
        } else {
            self.filtered_sds()
        };
        let (states, mut sd_rows) = (self.system.states, vec![0; sequences.rows().len()]);
        let shares = parallel::split_mut(&mut sd_rows, batches.iter().map(|batch| batch.1));
        let write = |batch: Range<usize>, mut means: &mut [f64], mut sd_rows: &mut [u32]| {
            let mut is_calm = true;
            self.each_group(batch, |group, lanes| {
                if hindsight {
                    lanes.smooth(&self.replays);
                } else {
                    is_calm &= !lanes.surprises(&self.limits).contains(&true);
                }
                let mut tracks: [&mut [f64]; LANES] = Default::default();
                for (track, sequence) in tracks.iter_mut().zip(group) {
                    let rows = sequences.range(sequence).len();
                    *track = means.split_off_mut(..rows * states).unwrap_or_default();
                    let slots = sd_rows.split_off_mut(..rows).unwrap_or_default();
                    (slots.iter_mut().zip(firsts[rows]..)).for_each(|(slot, row)| *slot = row);
                }
                lanes.write(&self.replays, &mut tracks, states);
                Ok(())
            })?;
            Ok::<_, Error>(is_calm)
        };
        let (means, calm) =
            parallel::fill(batches.iter().map(|(_, rows)| rows * states), |parts| {
                let tasks = batches.iter().zip(parts).zip(shares);
                parallel::map(tasks, |(((batch, _), part), sd_rows)| {
                    write(batch.clone(), part.values(), sd_rows)
                })
            })?;
        let estimates = Estimates {
            means,
            sds,
            sd_rows: Some(sd_rows),
            covariances: Vec::new(),
        };
        Ok((!calm.contains(&false)).then_some(estimates))
    }

    /// The longest track's deviations, and for each length of track, the first of those rows: 0.
    fn filtered_sds(&self) -> (Vec<f64>, Vec<u32>) {
        let mut estimates = Estimates::new(self.system, self.limits.len(), false);
        let mut sheet = estimates.sheet(self.system);
        for replay in &self.replays {
            let (part, mut spread) = (
                (replay.filter.shape, &*replay.filter.part),
                Spread::new(replay.filter.shape, false),
            );
            for row in 0..self.limits.len() {
                spread.set(part, 0.0, &replay.gains(row).factor);
                sheet.write_spread(row, part, &spread);
            }
        }
        (estimates.sds, vec![0; self.limits.len() + 1])
    }

    /// The deviations of a track of each length that occurs, and by length, where they start.
    fn smoothed_sds(&self) -> Result<(Vec<f64>, Vec<u32>)> {
        let mut occurs = vec![false; self.limits.len() + 1];
        self.tracks
            .sequences
            .lengths()
            .for_each(|length| occurs[length] = true);
        let lengths = (0..occurs.len()).filter(|&length| occurs[length]);
        let sds = parallel::map(lengths, |length| {
            let mut estimates = Estimates::new(self.system, length, false);
            for replay in &self.replays {
                let mut backward = Backward::new(replay.filter.shape, false);
                backward.begin(&replay.gains(length - 1).factor);
                backward.run(replay, 0..length, &mut estimates.sheet(self.system), true);
            }
            Ok::<_, Error>(estimates.sds)
        })?;
        let mut next = 0;
        let first = |(length, &occurs): (u32, &bool)| {
            next += length * u32::from(occurs);
            next.saturating_sub(length)
        };
        Ok((sds.concat(), (0..).zip(&occurs).map(first).collect()))
    }
}

impl Track<'_> {
    /// Whether it has rows, and they have the conditions and gaps of the `leader`'s first.
    fn follows(&self, leader: &Self) -> bool {
        // Without a branch for each cell, these go at the speed of memory.
        let cells = self.rows.values().iter().zip(leader.rows.values());
        let same_gaps = cells.fold(true, |all, (own, other)| {
            all & (own.is_nan() == other.is_nan())
        });
        let same_steps = |(own, other): (&[f64], &[f64])| {
            let steps = own.windows(2).zip(other.windows(2));
            steps.fold(true, |all, (own, other)| {
                all & (own[1] - own[0] == other[1] - other[0])
            })
        };
        let same_accuracy = |(own, other): (&[f64], &[f64])| {
            own.iter()
                .zip(other)
                .all(|(a, b)| a.to_bits() == b.to_bits())
        };
        !self.rows.is_empty()
            && same_gaps
            && self.times.zip(leader.times).is_none_or(same_steps)
            && self.accuracy.zip(leader.accuracy).is_none_or(same_accuracy)
    }
}
