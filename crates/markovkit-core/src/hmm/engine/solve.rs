//! Answers a question for a few windows at once, in a workspace.

use std::ops::Range;

use super::plan::{Edge, Window};
use super::scaled::{self, FLOOR};
use super::scoring::Scoring;
use super::seams::Seams;
use super::workspace::{OPENS, Workspace};
use super::{Job, Question, paths};
use crate::hmm::lanes::{Quad, pack};
use crate::simd::vectorised;

/// Where a window lies in the workspace, and what was found for it.
pub(super) struct Solved {
    /// Its rows and margins.
    pub run: Range<usize>,
    /// Its rows alone.
    pub own: Range<usize>,
    /// The row of the data at which `run` starts.
    pub origin: usize,
    /// The parts of `run` that belong to each of its sequences.
    pub parts: Vec<Range<usize>>,
    /// The parts whose beliefs are logarithms because scaled arithmetic failed.
    pub exact: Vec<Range<usize>>,
    /// The logarithm of the beliefs' scale just before `own`.
    pub base: f64,
    pub seams: Seams,
}

pub(super) fn solve(job: &Job, space: &mut Workspace, windows: &[&Window]) -> Vec<Solved> {
    let mut solved = lay_out(job, space, windows);
    let runs: Vec<_> = solved.iter().map(|solved| solved.run.clone()).collect();
    let (model, decoding) = (
        job.model,
        matches!(job.question, Question::Decode | Question::BestScore),
    );
    for (window, solved) in windows.iter().zip(&solved) {
        begin(job, space, window, solved, decoding);
    }
    if decoding {
        vectorised!(paths::forward(
            job.log_links(),
            &model.log_start,
            space,
            &runs
        ));
    } else {
        vectorised!(scaled::forward(
            &model.links,
            &model.floored_start,
            space,
            &runs
        ));
    }
    let ends = windows.iter().map(|window| match &window.exit {
        Edge::Known(posterior) => Some(&posterior[..]),
        _ => None,
    });
    let ends: Vec<_> = ends.collect();
    if job.question == Question::Smooth {
        vectorised!(scaled::backward(&model.links, space, &runs, &ends));
    }
    for ((window, solved), end) in windows.iter().zip(&mut solved).zip(&ends) {
        let mut window = Scoring {
            job,
            space,
            window,
            solved,
            end: *end,
        };
        if decoding {
            window.score_best_paths()
        } else {
            window.score_parts()
        }
        if let Question::Sample { seed } = job.question {
            let beliefs = &mut space.beliefs
                [solved.run.start * model.quads()..solved.run.end * model.quads()];
            vectorised!(paths::add_noise(
                beliefs,
                model.quads(),
                seed,
                solved.origin
            ));
        }
    }
    if matches!(job.question, Question::Decode | Question::Sample { .. }) {
        vectorised!(paths::trace(job.log_links(), space, &runs, &ends));
    }
    for (window, solved) in windows.iter().zip(&mut solved) {
        if job.question.looks_back() && window.entry != Edge::Closed {
            solved.seams.first = hindsight(job, space, solved.own.start);
        }
        if solved.own.end < solved.run.end {
            solved.seams.beyond = hindsight(job, space, solved.own.end);
        }
    }
    solved
}

fn lay_out(job: &Job, space: &mut Workspace, windows: &[&Window]) -> Vec<Solved> {
    let bounds = job.data.sequences.bounds();
    let mut used = 0;
    let place = |window: &&Window| {
        let bounds = &bounds[window.sequences.start..=window.sequences.end];
        let origin = window.rows.start
            - if let Edge::Margin(rows) = window.entry {
                rows
            } else {
                0
            };
        let after = match window.exit {
            Edge::Margin(rows) if job.question.looks_back() => rows,
            Edge::Known(_) => 1,
            _ => 0,
        };
        let end = (window.rows.end + after).min(bounds[bounds.len() - 1]);
        let at = |row: usize| used + row.clamp(origin, end) - origin;
        let solved = Solved {
            run: used..at(end),
            own: at(window.rows.start)..at(window.rows.end),
            origin,
            parts: bounds
                .windows(2)
                .map(|pair| at(pair[0])..at(pair[1]))
                .collect(),
            exact: Vec::new(),
            base: 0.0,
            seams: Seams::default(),
        };
        used = solved.run.end;
        solved
    };
    let solved: Vec<_> = windows.iter().map(place).collect();
    space.reserve(used, job.model.quads());
    for part in solved
        .iter()
        .flat_map(|solved| &solved.parts)
        .filter(|part| !part.is_empty())
    {
        space.marks[part.start] = OPENS;
    }
    solved
}

/// The log-prediction for the first row of a window's run.
pub(super) fn entry(job: &Job, window: &Window) -> Vec<Quad> {
    let states = job.model.states();
    match &window.entry {
        Edge::Closed => job.model.log_start.clone(),
        Edge::Known(logs) => pack(states, f64::NEG_INFINITY, |state| logs[state]).collect(),
        _ => pack(states, f64::NEG_INFINITY, |_| -(states as f64).ln()).collect(),
    }
}

/// Fills in a window's likelihoods and its first row of beliefs.
fn begin(job: &Job, space: &mut Workspace, window: &Window, solved: &Solved, decoding: bool) {
    let (cells, entry) = (space.cells(&solved.run), entry(job, window));
    let (beliefs, likelihoods) = (
        &mut space.beliefs[cells.clone()],
        &mut space.likelihoods[cells],
    );
    if decoding {
        job.model.log_likelihoods(job.data, solved.origin, beliefs);
    } else {
        job.model.likelihoods(
            job.data,
            solved.origin,
            likelihoods,
            &mut space.log_scales[solved.run.clone()],
            &mut space.posteriors,
        );
    }
    let start = job.model.floored_start.as_flattened();
    for (state, log) in entry.as_flattened().iter().enumerate() {
        let (belief, likelihood) = (
            &mut beliefs[state / 4][state % 4],
            likelihoods[state / 4][state % 4],
        );
        *belief = match *log {
            _ if decoding => *belief + log,
            // The very same bits as a sequence that opens later in a run begins from.
            _ if window.entry == Edge::Closed => start[state] * likelihood,
            f64::NEG_INFINITY => 0.0,
            _ => log.exp().max(FLOOR) * likelihood,
        };
    }
}

/// The posterior of a row, which for a path is certainty of its state.
fn hindsight(job: &Job, space: &Workspace, row: usize) -> Vec<f64> {
    if job.question == Question::Smooth {
        return space.posterior(row).to_vec();
    }
    (0..4 * space.quads as u32)
        .map(|state| f64::from(state == space.path[row]))
        .collect()
}
