//! The state in hindsight.
//!
//! The backward pass works on each row's independent sources rather than on the state. It only
//! adds covariances and never inverts one, so it stays accurate after a long gap or a huge start.
//! A long sequence is filtered once to leave checkpoints, and then replayed block by block.

use std::ops::Range;

use super::backward::Backward;
use super::convoy::Convoy;
use super::estimates::Estimates;
use super::gains::Gains;
use super::shape::{Shape, with_shape};
use super::step::{Belief, Filter, PartFilter};
use super::system::{Part, System};
use super::tracks::{Track, Tracks};
use crate::{Result, job, parallel};

/// The most rows in a block, however few gains they need.
const BLOCK_ROWS: usize = 4096;

impl System {
    /// Each row's state given the whole of its sequence, which is not resumed from earlier rows.
    pub fn smooth(&self, tracks: &Tracks<'_>, covariances: bool) -> Result<Estimates> {
        let tracks = Tracks {
            resume: None,
            ..*tracks
        };
        with_shape!(self, smooth(self, &tracks, covariances))
    }
}

/// A part's filter, and what it found at each row of a block.
pub(super) struct Replay<'a, S: Shape> {
    pub filter: PartFilter<'a, S>,
    /// Where on the filter's tape each row's gains are.
    pub slots: Vec<usize>,
    /// For each row, its filtered mean, then what it taught of the previous row's sources.
    pub means: Vec<f64>,
}

impl<'a, S: Shape> Replay<'a, S> {
    pub fn new(part: &'a Part) -> Self {
        Self {
            filter: PartFilter::new(part, BLOCK_ROWS, true),
            slots: Vec::new(),
            means: Vec::new(),
        }
    }

    /// The gains of a row of the block.
    #[inline(always)]
    pub fn gains(&self, row: usize) -> &Gains<S> {
        &self.filter.tape[self.slots[row]]
    }

    /// Filters `rows`, and returns whether their gains are those of the last call.
    #[inline(never)]
    pub fn run(&mut self, track: &Track<'_>, rows: Range<usize>, from: Option<&Belief<S>>) -> bool {
        let Self {
            filter,
            slots,
            means,
        } = self;
        let (shape, computed) = (filter.shape, filter.computed);
        let mut is_repeat = slots.len() == rows.len();
        slots.resize(rows.len(), 0);
        means.resize(rows.len() * 2 * shape.stride(), 0.0);
        if let Some(belief) = from {
            filter.restore(&belief.mean, &belief.factor);
        }
        for ((row, slot), means) in rows
            .zip(slots)
            .zip(means.chunks_exact_mut(2 * shape.stride()))
        {
            filter.step(&track.reading(row));
            is_repeat &= *slot == filter.slot;
            *slot = filter.slot;
            let (mean, taught) = means.split_at_mut(shape.stride());
            mean.copy_from_slice(&filter.mean);
            taught.fill(0.0);
            for (update, &innovation) in filter.gains().updates.iter().zip(&*filter.innovations) {
                if update.measured {
                    shape.add(taught, innovation, &update.link_gain);
                }
            }
        }
        is_repeat && computed == filter.computed
    }
}

/// Rows to replay, and each part's belief before them unless they start the sequence.
struct Block<S: Shape> {
    rows: Range<usize>,
    beliefs: Vec<Belief<S>>,
}

/// Cuts a sequence into blocks whose gains fit in the cache, the last block first.
fn cut<S: Shape>(system: &System, track: &Track<'_>) -> Result<Vec<Block<S>>> {
    let (rows, most_gains) = (track.rows.len(), system.remembered_rows());
    let mut blocks = vec![Block {
        rows: 0..rows,
        beliefs: Vec::new(),
    }];
    if rows <= most_gains {
        return Ok(blocks);
    }
    let mut filter = Filter::<S>::new(&system.parts, 0);
    let (mut first, mut gains, mut computed) = (0, 0, 0);
    system.each_row(track, |row| {
        if row - first == BLOCK_ROWS || gains == most_gains {
            (first, gains) = (row, 0);
            let beliefs = filter.parts.iter().map(PartFilter::belief).collect();
            blocks.push(Block {
                rows: row..rows,
                beliefs,
            });
        }
        filter.step(&track.reading(row));
        let now: usize = filter.parts.iter().map(|part| part.computed).sum();
        gains += usize::from(now != std::mem::replace(&mut computed, now));
    })?;
    blocks.reverse();
    let mut end = rows;
    for block in &mut blocks {
        block.rows.end = std::mem::replace(&mut end, block.rows.start);
    }
    Ok(blocks)
}

/// Replays a block in every part, and returns whether all gains are those of the last block.
fn replay<S: Shape>(replays: &mut [Replay<'_, S>], track: &Track<'_>, block: &Block<S>) -> bool {
    let mut is_repeat = true;
    for (part, replay) in replays.iter_mut().enumerate() {
        is_repeat &= replay.run(track, block.rows.clone(), block.beliefs.get(part));
    }
    is_repeat
}

fn smooth<S: Shape>(system: &System, tracks: &Tracks<'_>, covariances: bool) -> Result<Estimates> {
    if !covariances
        && let Some(convoy) = Convoy::<S>::of(system, tracks, None)?
        && let Some(estimates) = convoy.estimates(true)?
    {
        return Ok(estimates);
    }
    let mut estimates = Estimates::new(system, tracks.sequences.rows().len(), covariances);
    let mut sheet = estimates.sheet(system);
    let batches = tracks.batches();
    let has_idle_cores = batches.len() < parallel::threads();
    let tasks = batches
        .into_iter()
        .map(|(batch, rows)| (batch, sheet.take(rows)));
    let new_replays = || {
        system
            .parts
            .iter()
            .map(Replay::<S>::new)
            .collect::<Vec<_>>()
    };
    parallel::map_with(tasks, new_replays, |replays, (batch, mut sheet)| {
        let new_backward = |part: &Part| Backward::new(part.shape::<S>(), covariances);
        let mut backwards: Vec<_> = system.parts.iter().map(new_backward).collect();
        let (mut first, mut last_was_whole) = (0, false);
        for sequence in batch {
            let track = tracks.track(system, sequence)?;
            let (rows, blocks) = (track.rows.len(), cut::<S>(system, &track)?);
            let is_whole = blocks.len() == 1;
            let mut go_back = |replays: &[Replay<'_, S>], block: &Block<S>, is_repeat: bool| {
                let shares_spreads = is_repeat && is_whole && last_was_whole;
                if shares_spreads {
                    sheet.repeat_spreads(first - rows..first);
                }
                for (backward, replay) in backwards.iter_mut().zip(replays) {
                    if block.rows.end == rows {
                        backward.begin(&replay.filter.gains().factor);
                    }
                    let rows = first + block.rows.start..first + block.rows.end;
                    backward.run(replay, rows, &mut sheet, !shares_spreads);
                }
            };
            if has_idle_cores && !is_whole {
                let forward = |replays: &mut Vec<_>, block| {
                    replay(replays, &track, block);
                    Ok::<_, crate::Error>(block)
                };
                parallel::pipeline(
                    blocks.iter().map(Ok),
                    new_replays,
                    forward,
                    |replays, block| {
                        go_back(replays, block, false);
                        Ok(())
                    },
                )?;
            } else {
                for block in &blocks {
                    job::checkpoint()?;
                    let is_repeat = replay(replays, &track, block);
                    go_back(replays, block, is_repeat);
                }
            }
            (first, last_was_whole) = (first + rows, is_whole);
        }
        Ok::<_, crate::Error>(())
    })?;
    Ok(estimates)
}
