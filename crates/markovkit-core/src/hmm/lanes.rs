//! One number per state, padded to whole vectors of four.

use fearless_simd::{f64x4, prelude::*};
use fearless_simd_macros::simd;

/// The numbers of four neighbouring states.
pub(super) type Quad = [f64; 4];

/// Vectors that never straddle a cache line, which would halve the speed of loading them.
#[derive(Debug, Default)]
pub(super) struct Aligned {
    storage: Vec<f64>,
    cells: std::ops::Range<usize>,
}

impl Aligned {
    pub fn zeros(quads: usize) -> Self {
        let storage = vec![0.0; 4 * quads + 7];
        let first = storage.as_ptr().addr().wrapping_neg() % 64 / size_of::<f64>();
        Self {
            storage,
            cells: first..first + 4 * quads,
        }
    }
}

impl Clone for Aligned {
    fn clone(&self) -> Self {
        let mut copy = Self::zeros(self.len());
        copy.copy_from_slice(self);
        copy
    }
}

impl std::ops::Deref for Aligned {
    type Target = [Quad];

    #[inline]
    fn deref(&self) -> &[Quad] {
        self.storage[self.cells.clone()].as_chunks().0
    }
}

impl std::ops::DerefMut for Aligned {
    #[inline]
    fn deref_mut(&mut self) -> &mut [Quad] {
        self.storage[self.cells.clone()].as_chunks_mut().0
    }
}

#[inline(always)]
pub(super) fn load<S: Simd>(simd: S, quad: &Quad) -> f64x4<S> {
    f64x4::load_array_ref(simd, quad)
}

#[inline(always)]
pub(super) fn splat<S: Simd>(simd: S, value: f64) -> f64x4<S> {
    f64x4::splat(simd, value)
}

/// Each state's `value`, then `padding` up to a whole vector.
pub(super) fn pack(
    states: usize,
    padding: f64,
    value: impl Fn(usize) -> f64,
) -> impl Iterator<Item = Quad> {
    let lane = move |state| {
        if state < states {
            value(state)
        } else {
            padding
        }
    };
    (0..states.div_ceil(4)).map(move |quad| std::array::from_fn(|index| lane(4 * quad + index)))
}

/// Runs `work` with the number of vectors in a row, as a constant where loops over so few would
/// cost more than their bodies.
#[inline(always)]
pub(super) fn unrolled<R>(quads: usize, mut work: impl FnMut(usize) -> R) -> R {
    match quads {
        1 => work(1),
        2 => work(2),
        _ => work(quads),
    }
}

/// Runs `work` with the number of states as a constant, if they fit in one vector.
#[inline(always)]
pub(super) fn few<R: Default>(states: usize, mut work: impl FnMut(usize) -> R) -> R {
    match states {
        2 => work(2),
        3 => work(3),
        4 => work(4),
        _ => R::default(),
    }
}

/// Turns four rows of four states into four states of four rows, or back. What is done across the
/// states of a row is then done to four rows at once, and not at all to the padding.
#[inline(always)]
pub(super) fn transpose<S: Simd>(simd: S, quads: &[Quad; 4]) -> [f64x4<S>; 4] {
    let (upper_left, upper_right) = load(simd, &quads[0]).interleave(load(simd, &quads[2]));
    let (lower_left, lower_right) = load(simd, &quads[1]).interleave(load(simd, &quads[3]));
    let (first, second) = upper_left.interleave(lower_left);
    let (third, fourth) = upper_right.interleave(lower_right);
    [first, second, third, fourth]
}

/// For each of four [transposed](transpose) rows, its largest number and the first state with it.
#[inline(always)]
pub(super) fn leaders<S: Simd>(states: &[f64x4<S>]) -> (f64x4<S>, f64x4<S>) {
    let (simd, mut peak) = (states[0].simd, states[0]);
    let mut leader = splat(simd, 0.0);
    for (state, numbers) in states.iter().enumerate().skip(1) {
        leader = numbers
            .simd_gt(peak)
            .select(splat(simd, state as f64), leader);
        peak = peak.max(*numbers);
    }
    (peak, leader)
}

/// The largest number of a row.
#[inline(always)]
pub(super) fn peak<S: Simd>(simd: S, row: &[Quad]) -> f64 {
    let mut peak = load(simd, &row[0]);
    for quad in &row[1..] {
        peak = peak.max(load(simd, quad));
    }
    peak.reduce_max()
}

/// Moves the largest number of each row out of `rows` into `peaks`.
#[inline(always)]
pub(super) fn subtract_peaks<S: Simd>(simd: S, rows: &mut [Quad], peaks: &mut [f64]) {
    unrolled(
        rows.len() / peaks.len(),
        #[inline(always)]
        |quads| {
            for (row, largest) in rows.chunks_exact_mut(quads).zip(&mut *peaks) {
                *largest = peak(simd, row);
                for quad in row {
                    *quad = *(load(simd, quad) - *largest);
                }
            }
        },
    );
}

/// The sum of a row.
#[inline(always)]
pub(super) fn total<S: Simd>(simd: S, row: &[Quad]) -> f64 {
    let mut total = load(simd, &row[0]);
    for quad in &row[1..] {
        total += load(simd, quad);
    }
    total.reduce_sum()
}

/// The first state with the highest `score`, found without a branch that depends on the scores.
#[inline(always)]
pub(super) fn best<S: Simd>(simd: S, quads: usize, score: impl Fn(usize) -> f64x4<S>) -> usize {
    let (mut peak, mut leaders) = (score(0), splat(simd, 0.0));
    if quads == 1 {
        let highest = peak.simd_eq(peak.reduce_max()).to_bitmask();
        return highest.trailing_zeros() as usize % 4;
    }
    let mut first = leaders;
    for quad in 1..quads {
        let score = score(quad);
        first += 4.0;
        leaders = score.simd_gt(peak).select(first, leaders);
        peak = peak.max(score);
    }
    let leaders = leaders + load(simd, &[0.0, 1.0, 2.0, 3.0]);
    let highest = peak.simd_ge(peak.reduce_max());
    let last = splat(simd, (4 * quads - 1) as f64);
    highest.select(leaders, last).reduce_min() as u32 as usize
}

/// Replaces every number by its logarithm.
#[simd]
pub(super) fn take_logs<S: Simd>(simd: S, quads: &mut [Quad]) {
    for quad in quads {
        *quad = *crate::simd::ln(load(simd, quad));
    }
}
