//! The slope of the log-likelihood in every entry of a model's matrices, from one backward pass
//! (Koopman and Shephard's score, extended to the transition and the sensors).

use super::heads::Seam;
use super::tally::Tally;
use super::variables::Unknown;
use crate::kalman::algebra::large::Large;
use crate::kalman::smoother::replay::{Replay, cut, replay};
use crate::kalman::{Matrices, Tracks};
use crate::{Error, Result, job, parallel};

/// For each [`Unknown`] in its order, a row-major matrix of slopes. Only those that are learnt are whole.
pub(super) type Slopes = [Vec<f64>; 5];

/// The slopes of the rows past each sequence's first `heads` rows, and what those say of the state
/// at the end of its head.
pub(super) fn gradient(
    matrices: &Matrices,
    unknowns: &[Unknown],
    tracks: &Tracks<'_>,
    heads: &[usize],
) -> Result<(Slopes, Vec<Option<Seam>>)> {
    let system = matrices.system_with_small(0)?;
    let inputs = tracks.inputs.map_or(0, |inputs| inputs.width());
    let new_replays = || Vec::from_iter(system.parts.iter().map(|part| Replay::new(part, false)));
    let batches = parallel::map_with(tracks.batches(), new_replays, |replays, (batch, _)| {
        let mut tallies: Vec<Tally<'_>> = system
            .parts
            .iter()
            .map(|part| Tally::new(part, inputs, unknowns))
            .collect();
        let mut seams = Vec::with_capacity(batch.len());
        for sequence in batch {
            let (track, head) = (tracks.track(&system, sequence)?, heads[sequence]);
            let has_tail = head < track.rows.len();
            tallies.iter_mut().for_each(Tally::begin);
            let blocks = if has_tail {
                cut::<Large>(&system, &track)?
            } else {
                Vec::new()
            };
            for block in blocks.iter().filter(|block| block.rows.end >= head) {
                job::checkpoint()?;
                replay(replays, &track, block)?;
                for (tally, replay) in tallies.iter_mut().zip(&*replays) {
                    tally.run(replay, &track, block.rows.clone(), head);
                }
            }
            seams.push((has_tail && head > 0).then(|| {
                let mut seam = Seam::new(system.states());
                tallies.iter().for_each(|tally| tally.write_seam(&mut seam));
                seam
            }));
        }
        Ok::<_, Error>((tallies, seams))
    })?;
    let (states, channels) = (system.states(), system.signals().len());
    let sizes = [
        states * states,
        channels * states,
        states * inputs,
        states * states,
        channels * channels,
    ];
    let (mut slopes, mut all_seams) = (sizes.map(|size| vec![0.0; size]), Vec::new());
    for (tallies, seams) in batches {
        tallies
            .iter()
            .for_each(|tally| tally.add_to(&mut slopes, states, channels));
        all_seams.extend(seams);
    }
    Ok((slopes, all_seams))
}
