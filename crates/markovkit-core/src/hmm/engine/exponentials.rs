//! Likelihoods for scaled arithmetic, from their logarithms.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::scaled::FLOOR;
use crate::hmm::lanes::{Quad, few, leaders, load, splat, subtract_peaks, transpose};
use crate::hmm::vector::{Vector, widest};
use crate::simd::{begin_exp, finish_exp, vectorised};

/// Turns log-likelihoods into floored likelihoods relative to each row's largest, whose
/// logarithm goes into `log_scales`. `powers` is scratch memory.
pub(in crate::hmm) fn exponentiate(
    states: usize,
    cells: &mut [Quad],
    powers: &mut [Quad],
    log_scales: &mut [f64],
) {
    let done = vectorised!(exponentiate_tiles(states, cells, powers, log_scales));
    if done < log_scales.len() {
        widest!(
            states,
            exponentiate_rows(&mut cells[done..], powers, &mut log_scales[done..])
        );
    }
}

#[simd]
fn exponentiate_rows<S: Simd, V: Vector<S>>(
    simd: S,
    _width: V,
    cells: &mut [Quad],
    powers: &mut [Quad],
    log_scales: &mut [f64],
) {
    subtract_peaks(simd, cells, log_scales);
    let (whole, rest) = cells.split_at_mut(cells.len() / V::QUADS * V::QUADS);
    for (cells, powers) in whole
        .chunks_exact_mut(V::QUADS)
        .zip(powers.chunks_exact_mut(V::QUADS))
    {
        let (power, rest) = begin_floored(V::read(simd, cells));
        power.write(powers);
        rest.write(cells);
    }
    for (cells, powers) in whole
        .chunks_exact_mut(V::QUADS)
        .zip(powers.chunks_exact(V::QUADS))
    {
        finish_exp(V::read(simd, powers), V::read(simd, cells)).write(cells);
    }
    for quad in rest {
        let (power, rest) = begin_floored(load(simd, quad));
        *quad = *finish_exp(power, rest);
    }
}

/// The first half of a floored exponential.
#[inline(always)]
fn begin_floored<S: Simd, V: Vector<S>>(logs: V) -> (V, V) {
    // Zero for minus infinity, and for the NaN of a row that no state can emit.
    let possible = logs.simd_gt(f64::NEG_INFINITY);
    let (scale, rest) = begin_exp(logs.max(FLOOR.ln()));
    (possible.select(scale, V::splat(logs.token(), 0.0)), rest)
}

/// Does [`exponentiate_few`] if the states are that few, and returns how many rows it did.
#[simd]
fn exponentiate_tiles<S: Simd>(
    simd: S,
    states: usize,
    cells: &mut [Quad],
    powers: &mut [Quad],
    log_scales: &mut [f64],
) -> usize {
    few(
        states,
        #[inline(always)]
        |states| exponentiate_few(simd, states, cells, powers, log_scales),
    )
}

/// Gives the same bits as [`exponentiate_rows`] to whole tiles of four rows of one vector each, and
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
