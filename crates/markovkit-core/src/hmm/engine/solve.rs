//! Answers a question for a few windows at once, in a workspace.

use std::borrow::Cow;
use std::ops::Range;

use super::plan::{Edge, Window};
use super::scaled::{self, FLOOR};
use super::scoring::Scoring;
use super::seams::Seams;
use super::workspace::{OPENS, Workspace};
use super::{Job, Question, paths, wide};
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
    /// The rows that were done in wide arithmetic.
    pub wide: Vec<Range<usize>>,
    /// The logarithm of the beliefs' scale just before `own`.
    pub base: f64,
    pub seams: Seams,
}

pub(super) fn solve(job: &Job, space: &mut Workspace, windows: &[&Window]) -> Vec<Solved> {
    let mut solved = lay_out(job, space, windows);
    let runs: Vec<_> = solved.iter().map(|solved| solved.run.clone()).collect();
    let ends = windows.iter().map(|window| match &window.exit {
        Edge::Known(posterior) => Some(&posterior[..]),
        _ => None,
    });
    let (model, ends): (_, Vec<_>) = (job.model, ends.collect());
    let decoding = matches!(job.question, Question::Decode | Question::BestScore);
    if decoding {
        for (window, solved) in windows.iter().zip(&solved) {
            begin_paths(job, space, window, solved);
        }
        vectorised!(paths::forward(
            job.log_links(),
            &model.log_start,
            space,
            &runs
        ));
    } else if model.links.fading {
        let entries: Vec<_> = windows.iter().map(|window| entry(job, window)).collect();
        let entries: Vec<_> = entries.iter().map(|entry| &entry[..]).collect();
        for solved in &mut solved {
            let cells = space.cells(&solved.run);
            model.log_likelihoods(job.data, solved.origin, &mut space.likelihoods[cells]);
            solved.wide.push(solved.run.clone());
        }
        pass_wide(job, space, &runs, &entries, &ends);
    } else {
        for (window, solved) in windows.iter().zip(&solved) {
            begin_scaled(job, space, window, solved);
        }
        vectorised!(scaled::forward(
            &model.links,
            &model.floored_start,
            space,
            &runs
        ));
        if job.question == Question::Smooth {
            vectorised!(scaled::backward(&model.links, space, &runs, &ends));
        }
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
                .array_windows()
                .map(|&[start, end]| at(start)..at(end))
                .collect(),
            wide: Vec::new(),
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
pub(super) fn entry<'a>(job: &Job<'a>, window: &Window) -> Cow<'a, [Quad]> {
    let states = job.model.states();
    match &window.entry {
        Edge::Closed => job.model.log_start[..].into(),
        Edge::Known(logs) => pack(states, f64::NEG_INFINITY, |state| logs[state]).collect(),
        _ => pack(states, f64::NEG_INFINITY, |_| -(states as f64).ln()).collect(),
    }
}

/// Fills in a window's log-likelihoods, and the scores of its first row.
fn begin_paths(job: &Job, space: &mut Workspace, window: &Window, solved: &Solved) {
    let cells = space.cells(&solved.run);
    let scores = &mut space.beliefs[cells];
    job.model.log_likelihoods(job.data, solved.origin, scores);
    for (score, log) in scores
        .as_flattened_mut()
        .iter_mut()
        .zip(entry(job, window).as_flattened())
    {
        *score += log;
    }
}

/// Fills in a window's likelihoods and its first row of beliefs.
fn begin_scaled(job: &Job, space: &mut Workspace, window: &Window, solved: &Solved) {
    let (cells, log_scales) = (space.cells(&solved.run), solved.run.clone());
    let likelihoods = &mut space.likelihoods[cells.clone()];
    job.model.likelihoods(
        job.data,
        solved.origin,
        likelihoods,
        &mut space.log_scales[log_scales],
        &mut space.posteriors,
    );
    let (start, beliefs) = (
        job.model.floored_start.as_flattened(),
        space.beliefs[cells].as_flattened_mut(),
    );
    for (state, log) in entry(job, window).as_flattened().iter().enumerate() {
        let predicted = match *log {
            // The very same bits as a sequence that opens later in a run begins from.
            _ if window.entry == Edge::Closed => start[state],
            f64::NEG_INFINITY => 0.0,
            _ => log.exp().max(FLOOR),
        };
        beliefs[state] = predicted * likelihoods.as_flattened()[state];
    }
}

/// Goes forward through `runs` from their log-likelihoods, and back if the question needs it.
pub(super) fn pass_wide(
    job: &Job,
    space: &mut Workspace,
    runs: &[Range<usize>],
    entries: &[&[Quad]],
    ends: &[Option<&[f64]>],
) {
    let model = job.model;
    space.widen();
    vectorised!(wide::forward(
        model.arrivals(),
        &model.log_start,
        space,
        runs,
        entries
    ));
    if job.question == Question::Smooth {
        vectorised!(wide::backward(model.departures(), space, runs, ends));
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
