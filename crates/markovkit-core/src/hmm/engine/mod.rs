//! Inference, on blocks of likelihoods.
//!
//! The rows are cut into windows, which are solved four abreast on every core. A window in the
//! middle of a long sequence guesses its edges by running through a margin of extra rows, since
//! most models soon forget. Each guess is then checked against the neighbour, and windows that
//! guessed wrong are solved again from the truth. Memory grows with the number of windows only.

mod counting;
mod exponentials;
mod links;
mod moves;
mod paths;
mod plan;
mod scaled;
mod scoring;
mod seams;
mod solve;
mod step;
mod sweep;
mod view;
mod wide;
mod workspace;

pub(super) use exponentials::exponentiate;
pub(super) use links::Links;
pub(super) use plan::{Window, plan};
pub(super) use scaled::floored;
pub(super) use seams::Seams;
pub use step::Scratch;
pub(super) use view::View;

use self::{plan::Edge, seams::Piece, sweep::ABREAST, workspace::Workspace};
use super::{Filter, Hmm, Observations};
use crate::{Error, Result, parallel};

/// Roughly the multiplications that make a task worth handing to another thread.
const TASK_WORK: usize = 1 << 20;
const MAX_TASKS: usize = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Question {
    Score,
    /// Filtering, with no promise that later rows leave every bit of earlier ones alone.
    Last,
    Filter,
    Smooth,
    /// The forward half of `Decode`.
    BestScore,
    Decode,
    Sample {
        seed: u64,
    },
}

impl Question {
    /// Whether a row's answer depends on later rows.
    fn looks_back(self) -> bool {
        matches!(self, Self::Smooth | Self::Decode | Self::Sample { .. })
    }
}

#[derive(Clone, Copy)]
pub(super) struct Job<'a> {
    pub model: &'a Hmm,
    pub data: Observations<'a>,
    pub question: Question,
    /// The past of each sequence, where the data continues streams.
    pub filters: Option<&'a [Filter]>,
}

/// Takes the answers for one window's rows, into the window's own output and its task's sums. It
/// may be called again for a window, with sums that start afresh.
type Consumer<'a, O> = &'a (dyn Fn(&View, &mut O, &mut [f64]) + Sync);

fn impossible(row: usize) -> Error {
    let message = "no state that the model can be in here can emit this row".into();
    Error::Row { row, message }
}

impl Hmm {
    fn arrivals(&self) -> &[Vec<moves::Moves>] {
        self.links.arrivals(&self.parameters().transitions)
    }

    fn departures(&self) -> &[Vec<moves::Moves>] {
        self.links.departures(&self.parameters().transitions)
    }
}

impl<'a> Job<'a> {
    pub fn new(model: &'a Hmm, data: Observations<'a>, question: Question) -> Self {
        Self {
            model,
            data,
            question,
            filters: None,
        }
    }

    fn log_links(&self) -> &'a links::LogLinks {
        self.model.links.logs(&self.model.parameters().transitions)
    }

    fn forward_only(&self) -> Self {
        let question = if self.question == Question::Decode {
            Question::BestScore
        } else {
            Question::Score
        };
        Self { question, ..*self }
    }

    /// Solves `windows`, each of which has one of `outputs`. Returns their seams, and the total of
    /// the `sums` numbers that `consumer` adds to.
    pub fn run<O: Send>(
        &self,
        windows: &[Window],
        outputs: &mut [O],
        sums: usize,
        consumer: Consumer<O>,
    ) -> Result<(Vec<Seams>, Vec<f64>)> {
        let piece = |window: &Window| Piece {
            window: window.clone(),
            seams: Seams::default(),
            stale: true,
        };
        let mut pieces: Vec<_> = windows.iter().map(piece).collect();
        let size = self.task_size(windows.len(), sums);
        let mut totals: Vec<_> = vec![Vec::new(); windows.len().div_ceil(size)];
        let mut solve_stale = |pieces: &mut [Piece]| {
            let mut work: Vec<_> = pieces.iter_mut().zip(outputs.iter_mut()).collect();
            // Windows of like length keep step with each other to their ends.
            work.sort_by_key(|(piece, _)| std::cmp::Reverse(piece.window.rows.len()));
            let tasks = work.chunks_mut(size).zip(&mut totals);
            let tasks = tasks.filter(|(task, _)| task.iter().any(|(piece, _)| piece.stale));
            parallel::map(tasks, |(task, total)| {
                *total = vec![0.0; sums];
                self.solve_task(task, total, consumer)
            })
        };
        solve_stale(&mut pieces)?;

        let sequences = pieces.chunk_by_mut(|piece, _| piece.window.exit != Edge::Closed);
        let broken: Vec<_> = sequences
            .filter(|pieces| !seams::fit_together(self, pieces))
            .collect();
        let mended = !parallel::map(broken, |pieces| seams::mend(self, pieces))?.is_empty();
        if self.question != Question::Score {
            if let Some(row) = pieces.iter().find_map(|piece| piece.seams.impossible) {
                return Err(impossible(row));
            }
            if mended {
                solve_stale(&mut pieces)?;
            }
        }
        let seams = pieces.into_iter().map(|piece| piece.seams);
        let total = totals.into_iter().reduce(|mut total, part| {
            total
                .iter_mut()
                .zip(part)
                .for_each(|(sum, part)| *sum += part);
            total
        });
        Ok((seams.collect(), total.unwrap_or_else(|| vec![0.0; sums])))
    }

    /// Number of windows in a task.
    fn task_size(&self, windows: usize, sums: usize) -> usize {
        let (rows, width) = (self.data.sequences.rows(), 4 * self.model.quads());
        let per_row =
            self.model.parameters().transitions.values().len() + width * (20 + 4 * rows.width());
        let tasks = (rows.len() * per_row / TASK_WORK.max(512 * sums)).clamp(1, MAX_TASKS);
        windows
            .div_ceil(tasks.next_power_of_two())
            .max(1)
            .next_multiple_of(ABREAST)
    }

    fn solve_task<O>(
        &self,
        task: &mut [(&mut Piece, &mut O)],
        total: &mut [f64],
        consumer: Consumer<O>,
    ) -> Result<()> {
        let ready = |piece: &Piece| {
            piece.window.entry != Edge::Unknown
                && !(self.question.looks_back() && piece.window.exit == Edge::Unknown)
        };
        let mut task: Vec<_> = task.iter_mut().filter(|(piece, _)| ready(piece)).collect();
        Workspace::lend(|space| {
            for group in task.chunks_mut(ABREAST) {
                crate::job::checkpoint()?;
                let windows: Vec<_> = group.iter().map(|(piece, _)| &piece.window).collect();
                let solved = solve::solve(self, space, &windows);
                for ((piece, output), solved) in group.iter_mut().zip(solved) {
                    if solved.seams.impossible.is_none() {
                        let view = View {
                            job: self,
                            space,
                            window: &piece.window,
                            solved: &solved,
                        };
                        consumer(&view, output, total);
                    }
                    (piece.seams, piece.stale) = (solved.seams, false);
                }
            }
            Ok(())
        })
    }
}
