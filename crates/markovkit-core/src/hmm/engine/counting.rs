//! The expected number of each move, from a scaled backward pass.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::links::Links;
use super::sweep::Matrix;
use super::workspace::Workspace;
use crate::hmm::lanes::{Quad, load, splat};
use crate::simd::vectorised;

/// Adds the expected number of each move that leaves one of `rows`.
pub(super) fn count_moves(
    links: &Links,
    space: &Workspace,
    rows: Range<usize>,
    counts: &mut [f64],
) {
    let quads = space.quads;
    let beliefs = &space.beliefs[rows.start * quads..rows.end * quads];
    let ratios = &space.likelihoods[(rows.start + 1) * quads..(rows.end + 1) * quads];
    if let Matrix::Sparse(_) = links.forward {
        for (beliefs, ratios) in beliefs.chunks(quads).zip(ratios.chunks(quads)) {
            let (beliefs, ratios) = (beliefs.as_flattened(), ratios.as_flattened());
            (links.floored.entries().enumerate()).for_each(|(entry, (from, to, value))| {
                counts[entry] += beliefs[from] * value * ratios[to]
            });
        }
        return;
    }
    let mut sums = vec![[0.0; 4]; 4 * quads * quads];
    vectorised!(add_outer_products(beliefs, ratios, quads, &mut sums));
    let sums = sums.as_flattened();
    (links.floored.entries().enumerate()).for_each(|(entry, (from, to, value))| {
        counts[entry] += value * sums[from * 4 * quads + to]
    });
}

#[simd]
fn add_outer_products<S: Simd>(
    simd: S,
    left: &[Quad],
    right: &[Quad],
    quads: usize,
    sums: &mut [Quad],
) {
    // Blocks of rows that stay in the first-level cache while every tile passes over them.
    let block = quads * (384 / quads).max(16);
    for (left, right) in left.chunks(block).zip(right.chunks(block)) {
        for from in 0..quads {
            let sums = &mut sums[4 * from * quads..][..4 * quads];
            for to in 0..quads / 2 {
                add_tile::<S, 2>(simd, left, right, from, 2 * to, sums);
            }
            if quads % 2 == 1 {
                add_tile::<S, 1>(simd, left, right, from, quads - 1, sums);
            }
        }
    }
}

#[inline(always)]
fn add_tile<S: Simd, const TILE: usize>(
    simd: S,
    left: &[Quad],
    right: &[Quad],
    from: usize,
    to: usize,
    sums: &mut [Quad],
) {
    let quads = sums.len() / 4;
    let mut tile = [[splat(simd, 0.0); TILE]; 4];
    let mut row = 0;
    while row < left.len() {
        let right = &right[row + to..row + to + TILE];
        for (tile, left) in tile.iter_mut().zip(&left[row + from]) {
            for (sum, right) in tile.iter_mut().zip(right) {
                *sum = splat(simd, *left).mul_add(load(simd, right), *sum);
            }
        }
        row += quads;
    }
    for (lane, tile) in tile.iter().enumerate() {
        for (sum, part) in sums[lane * quads + to..][..TILE].iter_mut().zip(tile) {
            *sum = *(load(simd, sum) + *part);
        }
    }
}
