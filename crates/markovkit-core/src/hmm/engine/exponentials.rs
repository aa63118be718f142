//! Likelihoods for scaled arithmetic, from their logarithms.

use fearless_simd::{f64x4, prelude::*};
use fearless_simd_macros::simd;

use super::scaled::FLOOR;
use crate::hmm::lanes::{Quad, few, leaders, load, peak, splat, transpose, unrolled};
use crate::simd::{begin_exp, finish_exp};

/// Turns log-likelihoods into floored likelihoods relative to each row's largest, whose
/// logarithm goes into `log_scales`. `powers` is scratch memory.
#[simd]
pub(in crate::hmm) fn exponentiate<S: Simd>(
    simd: S,
    states: usize,
    cells: &mut [Quad],
    powers: &mut [Quad],
    log_scales: &mut [f64],
) {
    let done = few(
        states,
        #[inline(always)]
        |states| exponentiate_few(simd, states, cells, powers, log_scales),
    );
    let (cells, log_scales) = (&mut cells[done..], &mut log_scales[done..]);
    unrolled(
        states.div_ceil(4),
        #[inline(always)]
        |quads| {
            for (row, log_scale) in cells.chunks_exact(quads).zip(&mut *log_scales) {
                *log_scale = peak(simd, row);
            }
            let rows = cells
                .chunks_exact_mut(quads)
                .zip(powers.chunks_exact_mut(quads));
            for ((row, powers), log_scale) in rows.zip(&*log_scales) {
                for (quad, power) in row.iter_mut().zip(powers) {
                    let (scale, rest) = begin_floored(load(simd, quad) - *log_scale);
                    (*power, *quad) = (*scale, *rest);
                }
            }
        },
    );
    for (quad, power) in cells.iter_mut().zip(powers) {
        *quad = *finish_exp(load(simd, power), load(simd, quad));
    }
}

/// The first half of a floored exponential.
#[inline(always)]
fn begin_floored<S: Simd>(logs: f64x4<S>) -> (f64x4<S>, f64x4<S>) {
    // Zero for minus infinity, and for the NaN of a row that no state can emit.
    let possible = logs.simd_gt(f64::NEG_INFINITY);
    let (scale, rest) = begin_exp(logs.max(FLOOR.ln()));
    (possible.select(scale, splat(logs.simd, 0.0)), rest)
}

/// Gives the same bits as [`exponentiate`] to whole tiles of four rows of one vector each, and
/// returns how many rows that was. A row's largest likelihood is 1, so the first state takes its
/// place, and `states - 1` exponentials serve a tile.
#[inline(always)]
fn exponentiate_few<S: Simd>(
    simd: S,
    states: usize,
    cells: &mut [Quad],
    powers: &mut [Quad],
    log_scales: &mut [f64],
) -> usize {
    let (tiles, powers) = (cells.as_chunks_mut::<4>().0, powers.as_chunks_mut::<4>().0);
    for ((tile, powers), peaks) in tiles
        .iter_mut()
        .zip(&mut *powers)
        .zip(log_scales.as_chunks_mut().0)
    {
        let logs = transpose(simd, tile);
        let (peak, leader) = leaders(&logs[..states]);
        for state in 1..states {
            let log = leader.simd_eq(state as f64).select(logs[0], logs[state]);
            let (scale, rest) = begin_floored(log - peak);
            (powers[state], tile[state]) = (*scale, *rest);
        }
        let largest = peak
            .simd_gt(f64::NEG_INFINITY)
            .select(splat(simd, 1.0), splat(simd, 0.0));
        (*peaks, tile[0], powers[0]) = (*peak, *leader, *largest);
    }
    for (tile, powers) in tiles.iter_mut().zip(&*powers) {
        let (leader, largest) = (load(simd, &tile[0]), load(simd, &powers[0]));
        let mut likelihoods = [powers[0], [0.0; 4], [0.0; 4], [0.0; 4]];
        for state in 1..states {
            let likelihood = finish_exp(load(simd, &powers[state]), load(simd, &tile[state]));
            let leads = leader.simd_eq(state as f64);
            likelihoods[state] = *leads.select(largest, likelihood);
            likelihoods[0] = *leads.select(likelihood, load(simd, &likelihoods[0]));
        }
        for (row, likelihoods) in tile.iter_mut().zip(transpose(simd, &likelihoods)) {
            *row = *likelihoods;
        }
    }
    4 * tiles.len()
}
