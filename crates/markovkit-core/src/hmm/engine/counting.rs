//! The expected number of each move, from a scaled backward pass.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::links::Links;
use super::sweep::Matrix;
use super::workspace::Workspace;
use crate::hmm::lanes::{Quad, splat};
use crate::hmm::vector::{Vector, widest};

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
    widest!(
        4 * quads,
        add_outer_products(beliefs, ratios, quads, &mut sums)
    );
    let sums = sums.as_flattened();
    (links.floored.entries().enumerate()).for_each(|(entry, (from, to, value))| {
        counts[entry] += value * sums[from * 4 * quads + to]
    });
}

#[simd]
fn add_outer_products<S: Simd, V: Vector<S>>(
    simd: S,
    zero: V,
    left: &[Quad],
    right: &[Quad],
    quads: usize,
    sums: &mut [Quad],
) {
    // Blocks of rows that stay in the first-level cache while every tile passes over them.
    let (block, vectors) = (quads * (384 / quads).max(16), quads / V::QUADS);
    for (left, right) in left.chunks(block).zip(right.chunks(block)) {
        for from in 0..quads {
            let sums = &mut sums[4 * from * quads..][..4 * quads];
            for tile in 0..vectors / 2 {
                add_tile([zero; 2], left, right, from, 2 * tile * V::QUADS, sums);
            }
            if vectors % 2 == 1 {
                add_tile([zero], left, right, from, (vectors - 1) * V::QUADS, sums);
            }
            if vectors * V::QUADS < quads {
                add_tile([splat(simd, 0.0)], left, right, from, quads - 1, sums);
            }
        }
    }
}

/// Adds the moves from the states of quad `from` to as many vectors as `zeros` has, from quad `to` on.
#[inline(always)]
fn add_tile<S: Simd, V: Vector<S>, const TILE: usize>(
    zeros: [V; TILE],
    left: &[Quad],
    right: &[Quad],
    from: usize,
    to: usize,
    sums: &mut [Quad],
) {
    let (simd, quads) = (zeros[0].token(), sums.len() / 4);
    let (mut tile, mut row) = ([zeros; 4], 0);
    while row < left.len() {
        let right = &right[row + to..row + to + TILE * V::QUADS];
        for (tile, left) in tile.iter_mut().zip(&left[row + from]) {
            for (vector, sum) in tile.iter_mut().enumerate() {
                *sum =
                    V::splat(simd, *left).mul_add(V::read(simd, &right[vector * V::QUADS..]), *sum);
            }
        }
        row += quads;
    }
    for (lane, tile) in tile.iter().enumerate() {
        for (sums, part) in sums[lane * quads + to..].chunks_mut(V::QUADS).zip(tile) {
            (V::read(simd, sums) + *part).write(sums);
        }
    }
}
