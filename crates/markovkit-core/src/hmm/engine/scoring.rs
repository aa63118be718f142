//! Reads scores and seams off a forward pass, and redoes in logarithms what it left in doubt.

use std::ops::Range;

use super::plan::{Edge, Window};
use super::scaled::SAFE;
use super::solve::{Solved, entry};
use super::workspace::{DOUBTFUL, Workspace};
use super::{Job, Question, exact};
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

    /// Records the seams and returns the log-likelihood of the own rows of `part`, given the
    /// logarithm of a row's total and its normalised log-prediction for the next row.
    fn join(
        &mut self,
        part: &Range<usize>,
        level: impl Fn(&[f64]) -> f64,
        predict: impl Fn(&[f64], f64) -> Vec<f64>,
    ) -> f64 {
        let own = &self.solved.own;
        if part.start < own.start {
            let beliefs = self.space.belief(own.start - 1);
            self.solved.base = level(beliefs);
            self.solved.seams.entering = predict(beliefs, self.solved.base);
        }
        let beliefs = self.space.belief(part.end.min(own.end) - 1);
        let last = level(beliefs);
        if part.end == self.solved.run.end && self.continues() {
            self.solved.seams.leaving = predict(beliefs, last);
        }
        last - self.solved.base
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
            false => self
                .score_scaled(part, doubts)
                .unwrap_or_else(|sound| self.score_exactly(part, sound)),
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
        let predict = |beliefs: &[f64], level: f64| {
            let predicted = moves.step(beliefs);
            blurred.set(blurred.get() || predicted.iter().any(|p| *p > 0.0 && *p < SAFE));
            predicted.iter().map(|p| p.ln() - level).collect()
        };
        let gain = self.join(part, |beliefs| beliefs.iter().sum::<f64>().ln(), predict);
        if blurred.get() {
            return Err(part.end);
        }
        if let Question::Sample { .. } = self.job.question {
            let cells = self.space.cells(part);
            vectorised!(take_logs(&mut self.space.beliefs[cells]));
        }
        Ok(gain + self.log_scale(part))
    }

    #[cold]
    fn score_exactly(&mut self, part: &Range<usize>, sound: usize) -> f64 {
        let (job, cells) = (self.job, self.space.cells(part));
        let arrivals = job.arrivals();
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
            job.model.log_start.clone()
        };
        self.solved.exact.push(part.clone());
        if let Some(row) = vectorised!(exact::forward(arrivals, &entry, self.space, part.clone())) {
            return self.impossible(row);
        }
        let predict = |beliefs: &[f64], level: f64| {
            let predicted = vectorised!(exact::predict(arrivals, beliefs));
            predicted[..job.model.states()]
                .iter()
                .map(|log| log - level)
                .collect()
        };
        let level = |beliefs: &[f64]| beliefs.iter().map(|log| log.exp()).sum::<f64>().ln();
        let gain = self.join(part, level, predict);
        match job.question {
            Question::Smooth => vectorised!(exact::backward(
                arrivals,
                self.end,
                self.space,
                part.clone()
            )),
            Question::Filter | Question::Last => {
                let beliefs = &mut self.space.beliefs[cells];
                vectorised!(exact::leave_logs(beliefs));
                beliefs[..kept.len()].copy_from_slice(&kept);
            }
            _ => {}
        }
        gain + self.log_scale(part)
    }

    pub fn score_best_paths(&mut self) {
        let incoming = &self.job.log_links().incoming;
        let level = |scores: &[f64]| exact::highest(scores.iter().copied());
        let predict = |scores: &[f64], level: f64| {
            let best =
                |state| exact::highest(incoming.row(state).map(|(from, log)| scores[from] + log));
            (0..incoming.states())
                .map(|state| best(state) - level)
                .collect()
        };
        let parts = std::mem::take(&mut self.solved.parts);
        let score = |part: &Range<usize>| {
            let dead = |row: &usize| {
                self.space
                    .belief(*row)
                    .iter()
                    .all(|score| !score.is_finite())
            };
            match part
                .clone()
                .last()
                .filter(dead)
                .and_then(|_| part.clone().find(dead))
            {
                _ if part.is_empty() => 0.0,
                Some(row) => self.impossible(row),
                None => self.join(part, level, predict),
            }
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
