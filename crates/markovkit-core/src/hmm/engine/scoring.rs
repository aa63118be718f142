//! Reads scores and seams off a forward pass, and redoes in wide arithmetic what it left in doubt.

use std::ops::Range;

use super::plan::{Edge, Window};
use super::scaled::SAFE;
use super::solve::{Solved, entry, pass_wide};
use super::workspace::{DOUBTFUL, Workspace};
use super::{Job, Question, wide};
use crate::hmm::lanes::{Quad, take_logs};
use crate::simd::vectorised;

/// A window whose forward pass is done.
pub(super) struct Scoring<'a> {
    pub job: &'a Job<'a>,
    pub space: &'a mut Workspace,
    pub window: &'a Window,
    pub solved: &'a mut Solved,
    pub end: Option<&'a [f64]>,
}

impl Scoring<'_> {
    /// Whether anything will continue from the window's last row.
    fn continues(&self) -> bool {
        self.window.exit != Edge::Closed || self.job.filters.is_some()
    }

    fn data_row(&self, row: usize) -> usize {
        self.solved.origin + row - self.solved.run.start
    }

    /// Records the seams and returns the log-likelihood of the own rows of `part`. `level` gives the
    /// logarithm of a row's total, and writes its normalised log-prediction for the next row into
    /// as much as there is of a slice.
    #[inline]
    fn join(
        &mut self,
        part: &Range<usize>,
        level: impl Fn(&Workspace, usize, &mut [f64]) -> f64,
    ) -> f64 {
        let (own, states) = (self.solved.own.clone(), self.job.model.states());
        if part.start < own.start {
            self.solved.seams.entering = vec![0.0; states];
            self.solved.base = level(self.space, own.start - 1, &mut self.solved.seams.entering);
        }
        let mut leaving = &mut [][..];
        if part.end == self.solved.run.end && self.continues() {
            self.solved.seams.leaving = vec![0.0; states];
            leaving = &mut self.solved.seams.leaving;
        }
        level(self.space, part.end.min(own.end) - 1, leaving) - self.solved.base
    }

    fn log_scale(&self, part: &Range<usize>) -> f64 {
        let own = &self.solved.own;
        let (quads, rest) = self.space.log_scales[part.start.max(own.start)..part.end.min(own.end)]
            .as_chunks::<4>();
        let add = |sums: Quad, quad: &Quad| std::array::from_fn(|lane| sums[lane] + quad[lane]);
        quads.iter().fold([0.0; 4], add).iter().chain(rest).sum()
    }

    pub fn score_parts(&mut self) {
        let parts = std::mem::take(&mut self.solved.parts);
        let doubts = self.space.marks[self.solved.run.clone()].contains(&DOUBTFUL);
        let score = |part: &Range<usize>| match part.is_empty() {
            true => 0.0,
            false if self.job.model.links.fading => self.score_wide(part),
            false => self
                .score_scaled(part, doubts)
                .unwrap_or_else(|sound| self.redo(part, sound)),
        };
        self.solved.seams.scores = parts.iter().map(score).collect();
        self.solved.parts = parts;
    }

    /// The part's log-likelihood, or the row up to which its beliefs are sound.
    #[inline]
    fn score_scaled(&mut self, part: &Range<usize>, doubts: bool) -> Result<f64, usize> {
        let doubtful = |row: &usize| self.space.marks[*row] == DOUBTFUL;
        let doubt = doubts.then(|| part.clone().find(doubtful)).flatten();
        let last = doubt.unwrap_or(part.end) - 1;
        if self.space.belief(last).iter().all(|belief| *belief < SAFE) {
            return Err(last);
        }
        if let Some(row) = doubt {
            return Err(row);
        }
        let (moves, blurred) = (&self.job.model.links.floored, std::cell::Cell::new(false));
        let gain = self.join(part, |space, row, logs| {
            let level = space.belief(row).iter().sum::<f64>().ln();
            if !logs.is_empty() {
                for (log, predicted) in logs.iter_mut().zip(moves.step(space.belief(row))) {
                    blurred.set(blurred.get() || (predicted > 0.0 && predicted < SAFE));
                    *log = predicted.ln() - level;
                }
            }
            level
        });
        if blurred.get() {
            return Err(part.end);
        }
        if let Question::Sample { .. } = self.job.question {
            let cells = self.space.cells(part);
            vectorised!(take_logs(&mut self.space.beliefs[cells]));
        }
        Ok(gain + self.log_scale(part))
    }

    /// Does `part` again in wide arithmetic, given the row up to which its beliefs are `sound`.
    #[cold]
    fn redo(&mut self, part: &Range<usize>, sound: usize) -> f64 {
        let (job, cells) = (self.job, self.space.cells(part));
        // Filtered rows keep their bits, whatever a later row brings.
        let kept = if job.question == Question::Filter {
            part.start..sound
        } else {
            0..0
        };
        let kept = self.space.beliefs[self.space.cells(&kept)].to_vec();
        let first = self.data_row(part.start);
        job.model
            .log_likelihoods(job.data, first, &mut self.space.likelihoods[cells.clone()]);
        let entry = if part.start == self.solved.run.start {
            entry(job, self.window)
        } else {
            job.model.log_start[..].into()
        };
        self.solved.wide.push(part.clone());
        pass_wide(
            job,
            self.space,
            std::slice::from_ref(part),
            &[&entry],
            &[self.end],
        );
        let score = self.score_wide(part);
        self.space.beliefs[cells][..kept.len()].copy_from_slice(&kept);
        score
    }

    fn score_wide(&mut self, part: &Range<usize>) -> f64 {
        let arrivals = self.job.model.arrivals();
        if let Some(row) = first_dead(&self.space.belief_exponents, self.space.quads, part) {
            return self.impossible(row);
        }
        let gain = self.join(part, |space, row, logs| {
            vectorised!(wide::level(arrivals, space, row, logs))
        });
        match self.job.question {
            Question::Filter => vectorised!(wide::narrow(self.space, part, false)),
            Question::Last => {
                vectorised!(wide::narrow(self.space, &(part.end - 1..part.end), false))
            }
            Question::Sample { .. } => vectorised!(wide::narrow(self.space, part, true)),
            _ => {}
        }
        gain + self.log_scale(part)
    }

    pub fn score_best_paths(&mut self) {
        let incoming = &self.job.log_links().incoming;
        let level = |space: &Workspace, row: usize, logs: &mut [f64]| {
            let scores = space.belief(row);
            let level = highest(scores.iter().copied());
            for (state, best) in logs.iter_mut().enumerate() {
                *best = highest(incoming.row(state).map(|(from, log)| scores[from] + log)) - level;
            }
            level
        };
        let parts = std::mem::take(&mut self.solved.parts);
        let score =
            |part: &Range<usize>| match first_dead(&self.space.beliefs, self.space.quads, part) {
                _ if part.is_empty() => 0.0,
                Some(row) => self.impossible(row),
                None => self.join(part, level),
            };
        self.solved.seams.scores = parts.iter().map(score).collect();
        self.solved.seams.rounding = 1e-14 * self.solved.seams.scores[0].abs();
        self.solved.parts = parts;
    }

    fn impossible(&mut self, row: usize) -> f64 {
        let row = self.data_row(row);
        self.solved.seams.impossible.get_or_insert(row);
        f64::NEG_INFINITY
    }
}

fn highest(logs: impl Iterator<Item = f64>) -> f64 {
    logs.fold(
        f64::NEG_INFINITY,
        |highest, log| if log > highest { log } else { highest },
    )
}

/// The first row of `part` whose logarithms or exponents leave no state possible.
#[inline]
pub(super) fn first_dead(logs: &[Quad], quads: usize, part: &Range<usize>) -> Option<usize> {
    let dead = |row: &usize| {
        !logs[row * quads..][..quads]
            .as_flattened()
            .iter()
            .any(|log| log.is_finite())
    };
    part.clone().next_back().filter(dead)?;
    part.clone().find(dead)
}
