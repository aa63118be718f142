//! The answers for the rows of one window, as they lie in the workspace.

use super::plan::{Edge, Window};
use super::solve::Solved;
use super::workspace::Workspace;
use super::{Job, counting, wide};
use crate::hmm::lanes::Quad;
use crate::simd::vectorised;

pub(in crate::hmm) struct View<'a> {
    pub job: &'a Job<'a>,
    pub window: &'a Window,
    pub(super) space: &'a Workspace,
    pub(super) solved: &'a Solved,
}

impl View<'_> {
    /// Filtered probabilities in need of normalising, or the scores of the best paths.
    pub fn beliefs(&self) -> &[Quad] {
        &self.space.beliefs[self.space.cells(&self.solved.own)]
    }

    /// What the best paths had scored before the window.
    pub fn base(&self) -> f64 {
        self.solved.base
    }

    pub fn posteriors(&self) -> &[Quad] {
        &self.space.posteriors[self.space.cells(&self.solved.own)]
    }

    pub fn path(&self) -> &[u32] {
        &self.space.path[self.solved.own.clone()]
    }

    /// The posterior of the first row of each sequence that opens in the window.
    pub fn openings(&self) -> impl Iterator<Item = &[f64]> {
        let parts = self.solved.parts.iter().filter(|part| !part.is_empty());
        (parts.filter(|_| self.window.entry == Edge::Closed))
            .map(|part| self.space.posterior(part.start))
    }

    /// Adds the expected number of each listed move that leaves one of the window's rows.
    pub fn count_moves(&self, counts: &mut [f64]) {
        let (own, links) = (&self.solved.own, &self.job.model.links);
        let end = own.end.min(self.solved.run.end - 1);
        let count_scaled = |rows: std::ops::Range<usize>, counts: &mut [f64]| {
            if !rows.is_empty() {
                counting::count_moves(links, self.space, rows, counts);
            }
        };
        let mut first = own.start;
        for part in &self.solved.wide {
            count_scaled(first..part.start.saturating_sub(1), counts);
            let rows = part.start.max(own.start)..end.min(part.end - 1);
            vectorised!(wide::count_moves(
                self.job.model.departures(),
                self.space,
                rows,
                counts
            ));
            first = part.end;
        }
        count_scaled(first..end, counts);
    }
}
