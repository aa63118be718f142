//! The state in hindsight.
//!
//! The backward pass works on each row's independent sources rather than on the state. It only
//! adds covariances and never inverts one, so it stays accurate after a long gap or a huge start.

use std::sync::Arc;

use super::backward::Backward;
use super::replay::{Block, Replay, cut, replay};
use crate::kalman::algebra::shape::{Shape, with_shape};
use crate::kalman::convoy::Convoy;
use crate::kalman::estimates::Estimates;
use crate::kalman::model::system::{Part, System};
use crate::kalman::tracks::Tracks;
use crate::{Result, job, parallel};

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
            .map(|part| Replay::<S>::new(part, true))
            .collect::<Vec<_>>()
    };
    parallel::map_with(tasks, new_replays, |replays, (batch, mut sheet)| {
        let new_backward = |part: &Arc<Part>| Backward::new(part.shape::<S>(), covariances);
        let mut backwards: Vec<_> = system.parts.iter().map(new_backward).collect();
        let (mut first, mut last_was_whole) = (0, false);
        for sequence in batch {
            let track = tracks.track(system, sequence)?;
            let (rows, blocks) = (track.rows.len(), cut::<S>(system, &track)?);
            let is_whole = blocks.len() == 1;
            let mut go_back = |replays: &[Replay<S>], block: &Block<S>, is_repeat: bool| {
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
                    replay(replays, &track, block)?;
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
                    let is_repeat = replay(replays, &track, block)?;
                    go_back(replays, block, is_repeat);
                }
            }
            (first, last_was_whole) = (first + rows, is_whole);
        }
        Ok::<_, crate::Error>(())
    })?;
    Ok(estimates)
}
