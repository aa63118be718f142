//! The loop that every recursion shares: multiply a row by the transitions, finish it, go on.
//!
//! Each row depends on the one before, so one run of rows leaves the processor waiting. Four
//! independent runs advance together instead, which with many states is a matrix product.

use std::ops::Range;

use fearless_simd::{f64x4, prelude::*};
use fearless_simd_macros::simd;

use crate::hmm::Transitions;
use crate::hmm::lanes::{Aligned, Quad, load};
use crate::hmm::vector::{Vector, widest};

/// Runs of rows that advance together.
pub(super) const ABREAST: usize = 4;

/// The weights of one input in eight outputs.
pub(super) type Pair = [Quad; 2];

/// The transitions in one direction, laid out for products.
#[derive(Debug, Clone)]
pub(super) enum Matrix {
    /// For each [`Pair`] of vectors of outputs, the weights of every input, padding included.
    Dense(Aligned),
    /// For each output, its inputs.
    Sparse(Transitions),
}

impl Matrix {
    /// Lays out `moves` to carry rows to later steps, or to earlier ones if `reverse`. A move that
    /// is not listed weighs `absent`.
    pub fn new(moves: &Transitions, reverse: bool, absent: f64) -> Self {
        let width = moves.states().next_multiple_of(4);
        if width > 8 && moves.values().len() * 10 < width * width {
            return Self::Sparse(if reverse {
                moves.clone()
            } else {
                moves.transposed()
            });
        }
        let mut aligned = Aligned::zeros(2 * width.div_ceil(8) * width);
        let panels = &mut aligned[..];
        panels.fill([absent; 4]);
        moves.entries().for_each(|(from, to, value)| {
            let (input, output) = if reverse { (to, from) } else { (from, to) };
            panels[2 * (output / 8 * width + input) + output / 4 % 2][output % 4] = value;
        });
        Self::Dense(aligned)
    }
}

/// What a recursion does between two products.
pub(super) trait Recursion {
    /// Whether the product takes the best of sums of logarithms, rather than a sum of products.
    const MAXIMISE: bool = false;
    /// Whether it runs from the last row to the first.
    const REVERSE: bool = false;

    /// The rows that are multiplied.
    fn source(&self) -> &[Quad];

    /// Completes `row`, given the product of its neighbour, and returns its first vector.
    fn finish<S: Simd>(&mut self, simd: S, row: usize, product: &[Quad]) -> Quad;
}

/// Completes every row of `runs` but the one it starts from.
#[inline(always)]
pub(super) fn sweep<S: Simd, R: Recursion>(
    simd: S,
    recursion: &mut R,
    matrix: &Matrix,
    states: usize,
    runs: &[Range<usize>],
) {
    let origin = |run: &Range<usize>, done| match R::REVERSE {
        true => run.end - 1 - done,
        false => run.start + done,
    };
    let mut done = 0;
    if let (Matrix::Dense(panels), Ok(runs)) = (matrix, <&[_; ABREAST]>::try_from(runs)) {
        done = runs.iter().map(|run| run.len() - 1).min().unwrap_or(0);
        let rows = runs.each_ref().map(|run| origin(run, 0));
        by_size::<S, R, ABREAST, 2>(simd, recursion, panels.as_chunks().0, states, rows, done);
    }
    for run in runs {
        let (row, steps) = (origin(run, done), run.len() - 1 - done);
        match matrix {
            Matrix::Dense(panels) => {
                by_size::<S, R, 1, 4>(simd, recursion, panels.as_chunks().0, states, [row], steps);
            }
            Matrix::Sparse(inputs) => sparse(simd, recursion, inputs, row, steps),
        }
    }
}

/// Gives small models loops of constant length, whose products stay in registers.
#[simd]
fn by_size<S: Simd, R: Recursion, const RUNS: usize, const TILE: usize>(
    simd: S,
    recursion: &mut R,
    panels: &[Pair],
    states: usize,
    rows: [usize; RUNS],
    steps: usize,
) {
    let mut few = [[0.0; 4]; 2 * ABREAST];
    let walk = Walk::<RUNS, TILE> { rows, steps };
    match states {
        ..=2 => walk.dense(simd, recursion, panels, 2, &mut few),
        3..=4 => walk.dense(simd, recursion, panels, 4, &mut few),
        5..=8 => walk.dense(simd, recursion, panels, 8, &mut few),
        9.. => {
            let mut many = Aligned::zeros(RUNS * states.div_ceil(4));
            walk.dense(simd, recursion, panels, states, &mut many);
        }
    }
}

/// `RUNS` runs that take `steps` steps from `rows`, computing `TILE` vectors of each at a time.
struct Walk<const RUNS: usize, const TILE: usize> {
    rows: [usize; RUNS],
    steps: usize,
}

impl<const RUNS: usize, const TILE: usize> Walk<RUNS, TILE> {
    #[inline(always)]
    fn dense<S: Simd, R: Recursion>(
        mut self,
        simd: S,
        recursion: &mut R,
        panels: &[Pair],
        states: usize,
        products: &mut [Quad],
    ) {
        let quads = states.div_ceil(4);
        let panels = &panels[..4 * quads * quads.div_ceil(2)];
        let mut latest = recursion.source()[self.rows[0] * quads];
        for _ in 0..self.steps {
            let source = recursion.source();
            let mut inputs: [&[f64]; RUNS] = [&[]; RUNS];
            for (input, row) in inputs.iter_mut().zip(self.rows) {
                *input = &source[row * quads..(row + 1) * quads].as_flattened()[..states];
            }
            if RUNS == 1 && quads == 1 {
                // A lone run waits for each row, and would wait longer if that went through memory.
                inputs[0] = &latest[..states];
            }
            match quads {
                1 => multiply_few::<S, R, RUNS>(simd, inputs, panels, products),
                2 => {
                    multiply::<S, f64x4<S>, RUNS, 2>(simd, R::MAXIMISE, inputs, panels, 0, products)
                }
                _ if R::MAXIMISE => widest!(
                    states,
                    multiply_many::<true, RUNS, TILE>(inputs, panels, products)
                ),
                _ => widest!(
                    states,
                    multiply_many::<false, RUNS, TILE>(inputs, panels, products)
                ),
            }
            if RUNS == ABREAST && quads == 2 {
                // Eight products do not fit in registers beside the work that finishes them.
                std::hint::black_box(&mut *products);
            }
            // Spelt out, because a loop would keep the products in memory.
            latest = self.finish(simd, recursion, 0, &products[..quads]);
            if RUNS == ABREAST {
                self.finish(simd, recursion, 1, &products[quads..2 * quads]);
                self.finish(simd, recursion, 2, &products[2 * quads..3 * quads]);
                self.finish(simd, recursion, 3, &products[3 * quads..4 * quads]);
            }
        }
    }

    #[inline(always)]
    fn finish<S: Simd, R: Recursion>(
        &mut self,
        simd: S,
        recursion: &mut R,
        run: usize,
        product: &[Quad],
    ) -> Quad {
        self.rows[run] = next::<R>(self.rows[run]);
        recursion.finish(simd, self.rows[run], product)
    }
}

#[inline(always)]
fn next<R: Recursion>(row: usize) -> usize {
    if R::REVERSE { row - 1 } else { row + 1 }
}

/// For two states or four, whose terms are joined in pairs to shorten the wait.
#[inline(always)]
fn multiply_few<S: Simd, R: Recursion, const RUNS: usize>(
    simd: S,
    inputs: [&[f64]; RUNS],
    panels: &[Pair],
    products: &mut [Quad],
) {
    for (product, input) in products.iter_mut().zip(inputs) {
        let first = pair::<S, R>(simd, input, panels);
        *product = *match input.len() {
            2 => first,
            _ if R::MAXIMISE => first.max(pair::<S, R>(simd, &input[2..], &panels[2..])),
            _ => first + pair::<S, R>(simd, &input[2..], &panels[2..]),
        };
    }
}

#[inline(always)]
fn pair<S: Simd, R: Recursion>(simd: S, input: &[f64], weights: &[Pair]) -> f64x4<S> {
    let (first, second) = (load(simd, &weights[0][0]), load(simd, &weights[1][0]));
    match R::MAXIMISE {
        true => (first + input[0]).max(second + input[1]),
        false => second.mul_add(input[1], first * input[0]),
    }
}

/// Kept apart from its caller, so that its loops have all the registers.
#[inline(never)]
#[simd]
fn multiply_many<
    S: Simd,
    V: Vector<S>,
    const MAXIMISE: bool,
    const RUNS: usize,
    const TILE: usize,
>(
    simd: S,
    _width: V,
    inputs: [&[f64]; RUNS],
    panels: &[Pair],
    products: &mut [Quad],
) {
    let vectors = inputs[0].len().div_ceil(V::LEN);
    for tile in 0..vectors / TILE {
        multiply::<S, V, RUNS, TILE>(simd, MAXIMISE, inputs, panels, tile * TILE, products);
    }
    if vectors % TILE >= 2 {
        multiply::<S, V, RUNS, 2>(
            simd,
            MAXIMISE,
            inputs,
            panels,
            vectors - vectors % TILE,
            products,
        );
    }
    if vectors % 2 == 1 {
        multiply::<S, V, RUNS, 1>(simd, MAXIMISE, inputs, panels, vectors - 1, products);
    }
}

/// Writes `TILE` vectors of each input's product with the matrix, from the even vector `first` on.
#[inline(always)]
fn multiply<S: Simd, V: Vector<S>, const RUNS: usize, const TILE: usize>(
    simd: S,
    maximise: bool,
    mut inputs: [&[f64]; RUNS],
    panels: &[Pair],
    first: usize,
    products: &mut [Quad],
) {
    let (states, first) = (inputs[0].len(), first * V::QUADS);
    let quads = states.div_ceil(4);
    // Of one length, so that the loop needs no checks.
    for input in &mut inputs {
        *input = &input[..states];
    }
    let mut weights: [&[Pair]; TILE] = [&[]; TILE];
    for (vector, weights) in weights.iter_mut().enumerate() {
        *weights = &panels[(first / 2 + vector * V::QUADS / 2) * 4 * quads..][..states];
    }
    let nothing = if maximise { f64::NEG_INFINITY } else { -0.0 };
    let mut sums = [[V::splat(simd, nothing); TILE]; RUNS];
    for state in 0..states {
        for (sums, input) in sums.iter_mut().zip(inputs) {
            for (vector, (sum, weights)) in sums.iter_mut().zip(weights).enumerate() {
                let weight = V::read(simd, &weights[state][vector * V::QUADS % 2..]);
                let value = V::splat(simd, input[state]);
                *sum = if maximise {
                    sum.max(value + weight)
                } else {
                    value.mul_add(weight, *sum)
                };
            }
        }
    }
    for (run, sums) in sums.iter().enumerate() {
        let products = &mut products[run * quads + first..(run + 1) * quads];
        for (vector, sum) in sums.iter().enumerate() {
            sum.write(&mut products[vector * V::QUADS..]);
        }
    }
}

#[inline(always)]
fn sparse<S: Simd, R: Recursion>(
    simd: S,
    recursion: &mut R,
    inputs: &Transitions,
    mut row: usize,
    steps: usize,
) {
    let nothing = if R::MAXIMISE { f64::NEG_INFINITY } else { 0.0 };
    let quads = inputs.states().div_ceil(4);
    let mut product = vec![[nothing; 4]; quads];
    for _ in 0..steps {
        let source = recursion.source()[row * quads..][..quads].as_flattened();
        let add = |sum: f64, (state, weight): (usize, f64)| match R::MAXIMISE {
            true => sum.max(source[state] + weight),
            false => sum + source[state] * weight,
        };
        for (state, output) in product.as_flattened_mut()[..inputs.states()]
            .iter_mut()
            .enumerate()
        {
            *output = inputs.row(state).fold(nothing, add);
        }
        row = next::<R>(row);
        recursion.finish(simd, row, &product);
    }
}
