//! Single paths through the states: the most likely one (Viterbi), or one drawn at random.

use std::ops::Range;

use fearless_simd::{f64x4, prelude::*};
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
    fn finish<S: Simd>(&mut self, simd: S, row: usize, reached: &[Quad]) -> Quad {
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
        scores[0]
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
        links.incoming.states(),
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
    unrolled(
        space.quads,
        #[inline(always)]
        |quads| {
            let trail = Trail {
                simd,
                links,
                scores,
                marks,
                quads,
            };
            for (run, end) in runs.iter().zip(ends) {
                let last = end.map_or(trail.scores(run.end - 1), |known| known.as_chunks().0);
                path[run.end - 1] = trail.highest(last);
            }
            if let (Matrix::Dense(panels), false) = (&links.backward, links.staying.is_empty()) {
                for run in runs {
                    trail.follow_lasting(panels, run.clone(), path);
                }
                return;
            }
            // The runs take turns, so that one's latency hides behind the others.
            for back in 2..=runs.iter().map(Range::len).max().unwrap_or(0) {
                for run in runs.iter().filter(|run| back <= run.len()) {
                    let row = run.end - back;
                    path[row] = trail.before(row, path[row + 1] as usize);
                }
            }
        },
    );
}

/// The scores through which a path is followed back.
struct Trail<'a, S> {
    simd: S,
    links: &'a LogLinks,
    scores: &'a [Quad],
    marks: &'a [u8],
    quads: usize,
}

impl<'a, S: Simd> Trail<'a, S> {
    #[inline(always)]
    fn scores(&self, row: usize) -> &'a [Quad] {
        &self.scores[row * self.quads..(row + 1) * self.quads]
    }

    /// Never the padding, also where no state is possible.
    #[inline(always)]
    fn best(&self, score: impl Fn(usize) -> f64x4<S>) -> u32 {
        best(self.simd, self.quads, score).min(self.links.incoming.states() - 1) as u32
    }

    #[inline(always)]
    fn highest(&self, scores: &[Quad]) -> u32 {
        self.best(
            #[inline(always)]
            |quad| load(self.simd, &scores[quad]),
        )
    }

    /// The scores of the paths that lead through one vector of states into `next`.
    #[inline(always)]
    fn through(&self, scores: &[Quad], panels: &[Quad], quad: usize, next: usize) -> f64x4<S> {
        let weights = &panels[2 * (quad / 2 * 4 * self.quads + next) + quad % 2];
        load(self.simd, &scores[quad]) + load(self.simd, weights)
    }

    /// The state at `row` of the best path that is in `next` a row later.
    #[inline(always)]
    fn before(&self, row: usize, next: usize) -> u32 {
        let scores = self.scores(row);
        match &self.links.backward {
            _ if self.marks[row + 1] == OPENS => self.highest(scores),
            Matrix::Dense(panels) => self.best(
                #[inline(always)]
                |quad| self.through(scores, panels, quad, next),
            ),
            Matrix::Sparse(_) => best_origin(self.links, scores.as_flattened(), next) as u32,
        }
    }

    /// Only checks that no state beats staying, which the processor learns to expect.
    #[inline(always)]
    fn follow_lasting(&self, panels: &[Quad], run: Range<usize>, path: &mut [u32]) {
        let mut state = path[run.end - 1] as usize;
        for row in (run.start..run.end - 1).rev() {
            let scores = self.scores(row);
            let mut rivals = self.through(scores, panels, 0, state);
            for quad in 1..self.quads {
                rivals = rivals.max(self.through(scores, panels, quad, state));
            }
            let staying = scores.as_flattened()[state] + self.links.staying[state];
            if rivals.simd_gt(staying).any_true() || self.marks[row + 1] == OPENS {
                state = self.before(row, state) as usize;
            }
            path[row] = state as u32;
        }
    }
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
