//! Checks that neighbouring windows of one sequence fit together, and mends those that do not.

use super::plan::{Edge, Window};
use super::workspace::Workspace;
use super::{Job, solve};
use crate::Result;

/// How far two windows may disagree about a probability that they share.
const TOLERANCE: f64 = 1e-12;

/// What a window found, apart from its answers for single rows.
#[derive(Debug, Default)]
pub(in crate::hmm) struct Seams {
    /// The log-likelihood of the window's rows in each of its sequences.
    pub scores: Vec<f64>,
    /// The first row that the model cannot produce.
    pub impossible: Option<usize>,
    /// The log-prediction for its first row, if that was guessed from a margin.
    pub(super) entering: Vec<f64>,
    /// The log-prediction for the row after its last.
    pub leaving: Vec<f64>,
    /// The rounding error of `leaving`, where that grows with the scores.
    pub(super) rounding: f64,
    /// The posterior of its first row.
    pub(super) first: Vec<f64>,
    /// The posterior that it assumed for the row after its last.
    pub(super) beyond: Vec<f64>,
}

impl Seams {
    pub fn log_likelihood(all: &[Self]) -> f64 {
        all.iter().flat_map(|seams| &seams.scores).sum()
    }

    pub(super) fn leads_to(&self, entering: &[f64]) -> bool {
        agree(&self.leaving, entering, TOLERANCE + self.rounding)
    }
}

fn agree(truth: &[f64], guess: &[f64], tolerance: f64) -> bool {
    let close =
        |(a, b): (&f64, &f64)| a == b || (a - b).abs() <= tolerance + 1e-15 * a.abs().min(b.abs());
    truth.len() == guess.len() && truth.iter().zip(guess).all(close)
}

/// A window and the state of the work on it.
pub(super) struct Piece {
    pub window: Window,
    pub seams: Seams,
    /// Whether its answers have yet to be computed from its present edges.
    pub stale: bool,
}

impl Piece {
    fn solve(&mut self, job: &Job) -> Result<()> {
        crate::job::checkpoint()?;
        let solved = Workspace::lend(|space| solve::solve(job, space, &[&self.window]));
        self.seams = solved
            .into_iter()
            .next()
            .map(|solved| solved.seams)
            .unwrap_or_default();
        Ok(())
    }
}

/// Whether every guess at the edges of one sequence's pieces was right.
pub(super) fn fit_together(job: &Job, pieces: &[Piece]) -> bool {
    pieces.array_windows().all(|[earlier, later]| {
        let (this, next) = (&earlier.seams, &later.seams);
        let backward = !job.question.looks_back() || agree(&next.first, &this.beyond, TOLERANCE);
        !earlier.stale && !later.stale && this.leads_to(&next.entering) && backward
    })
}

/// Replaces wrong guesses by the truth, which is passed from piece to piece: forward-backward with
/// checkpoints, skipping the pieces that guessed right.
pub(super) fn mend(job: &Job, pieces: &mut [Piece]) -> Result<()> {
    for index in 0..pieces.len() {
        let (earlier, later) = pieces.split_at_mut(index);
        let piece = &mut later[0];
        if let Some(previous) = earlier.last()
            && (piece.stale || !previous.seams.leads_to(&piece.seams.entering))
        {
            piece.window.entry = Edge::Known(previous.seams.leaving.clone());
            piece.stale = true;
        }
        if piece.stale {
            piece.solve(&job.forward_only())?;
        }
        if piece.seams.impossible.is_some() {
            return Ok(());
        }
    }
    for index in (0..pieces.len())
        .rev()
        .filter(|_| job.question.looks_back())
    {
        let (earlier, later) = pieces.split_at_mut(index + 1);
        let piece = &mut earlier[index];
        if let Some(next) = later.first()
            && (piece.stale || !agree(&next.seams.first, &piece.seams.beyond, TOLERANCE))
        {
            piece.window.exit = Edge::Known(next.seams.first.clone());
            piece.stale = true;
        }
        if piece.stale && index > 0 {
            piece.solve(job)?;
        }
    }
    Ok(())
}
