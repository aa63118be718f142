//! Single paths through the states: the most likely one (Viterbi), or one drawn at random.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use rand::RngExt;

use super::links::LogLinks;
use super::sweep::{Matrix, Recursion, sweep};
use super::workspace::{OPENS, Workspace};
use crate::hmm::lanes::{Quad, best, load, unrolled};
use crate::{random, simd::ln};

/// Adds to each log-likelihood the log-probability of the best path that reaches it.
struct Viterbi<'a> {
    start: &'a [Quad],
    scores: &'a mut [Quad],
    marks: &'a [u8],
}

impl Recursion for Viterbi<'_> {
    const MAXIMISE: bool = true;

    #[inline(always)]
    fn source(&self) -> &[Quad] {
        self.scores
    }

    #[inline(always)]
    fn finish<S: Simd>(&mut self, simd: S, row: usize, reached: &[Quad]) {
        let quads = reached.len();
        let scores = &mut self.scores[row * quads..(row + 1) * quads];
        let opens = self.marks[row] == OPENS;
        for (quad, score) in scores.iter_mut().enumerate() {
            let before = if opens {
                self.start[quad]
            } else {
                reached[quad]
            };
            *score = *(load(simd, &before) + load(simd, score));
        }
    }
}

/// Turns the log-likelihoods in the beliefs of `runs` into the scores of the best paths. The
/// first rows are done.
#[simd]
pub(super) fn forward<S: Simd>(
    simd: S,
    links: &LogLinks,
    start: &[Quad],
    space: &mut Workspace,
    runs: &[Range<usize>],
) {
    let mut recursion = Viterbi {
        start,
        scores: &mut space.beliefs,
        marks: &space.marks,
    };
    sweep(
        simd,
        &mut recursion,
        &links.forward,
        links.outgoing.states(),
        runs,
    );
}

/// Adds Gumbel noise to log-beliefs, which makes the best path back through them a draw from
/// the posterior. A row's noise depends on its number alone, so overlapping windows agree.
#[simd]
pub(super) fn add_noise<S: Simd>(
    simd: S,
    beliefs: &mut [Quad],
    quads: usize,
    seed: u64,
    first_row: usize,
) {
    for (row, beliefs) in (first_row as u64..).zip(beliefs.chunks_exact_mut(quads)) {
        let mut rng = random::stream(seed, row);
        for quad in beliefs {
            let uniform: Quad = std::array::from_fn(|_| rng.sample(rand::distr::Open01));
            *quad = *(load(simd, quad) - ln(-ln(load(simd, &uniform))));
        }
    }
}

/// Follows the best path back through `runs`, from a certain state where `ends` gives one.
#[simd]
pub(super) fn trace<S: Simd>(
    simd: S,
    links: &LogLinks,
    space: &mut Workspace,
    runs: &[Range<usize>],
    ends: &[Option<&[f64]>],
) {
    let (scores, marks, path) = (&space.beliefs[..], &space.marks[..], &mut space.path[..]);
    let last_state = links.incoming.states() - 1;
    unrolled(
        space.quads,
        #[inline(always)]
        |quads| {
            for (run, end) in runs.iter().zip(ends) {
                let row = run.end - 1;
                let last = end.map_or(&scores[row * quads..], |known| known.as_chunks().0);
                path[row] = best(
                    simd,
                    quads,
                    #[inline(always)]
                    |quad| load(simd, &last[quad]),
                )
                .min(last_state) as u32;
            }
            // The runs take turns, so that one's latency hides behind the others.
            for back in 2..=runs.iter().map(Range::len).max().unwrap_or(0) {
                for run in runs.iter().filter(|run| back <= run.len()) {
                    let row = run.end - back;
                    let (scores, next) = (
                        &scores[row * quads..(row + 1) * quads],
                        path[row + 1] as usize,
                    );
                    let state = match &links.backward {
                        _ if marks[row + 1] == OPENS => best(
                            simd,
                            quads,
                            #[inline(always)]
                            |quad| load(simd, &scores[quad]),
                        ),
                        Matrix::Dense(panels) => best(
                            simd,
                            quads,
                            #[inline(always)]
                            |quad| {
                                load(simd, &scores[quad])
                                    + load(simd, &panels[4 * quads * quad + next])
                            },
                        ),
                        Matrix::Sparse(_) => best_origin(links, scores.as_flattened(), next),
                    };
                    path[row] = state.min(last_state) as u32;
                }
            }
        },
    );
}

fn best_origin(links: &LogLinks, scores: &[f64], next: usize) -> usize {
    let origins = links
        .incoming
        .row(next)
        .map(|(from, log)| (from, scores[from] + log));
    origins
        .reduce(|best, other| if other.1 > best.1 { other } else { best })
        .map_or(0, |best| best.0)
}
