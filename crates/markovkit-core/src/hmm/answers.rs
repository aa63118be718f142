//! What a model says of observed rows: their likelihood, and the states behind them.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::engine::{Job, Question, Seams, View, Window, plan};
use super::lanes::{Quad, best, load, total, unrolled};
use super::{Hmm, Observations};
use crate::parallel::split_mut;
use crate::simd::vectorised;
use crate::{Result, Sequences};

/// Each row's probabilities of the states.
#[derive(Debug, Clone, PartialEq)]
pub struct Beliefs {
    /// Rows x states, row-major.
    pub probabilities: Vec<f64>,
    /// Each row's most probable state.
    pub states: Vec<u32>,
}

/// The most likely path.
#[derive(Debug, Clone, PartialEq)]
pub struct Path {
    /// Each row's state.
    pub states: Vec<u32>,
    /// The joint log-probability of the path and the observations, up to each row of a sequence.
    pub log_probabilities: Vec<f64>,
}

/// All that one sequence's past says about its future.
#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Filter {
    /// The logarithm of each state's probability at the next row.
    pub log_predicted: Vec<f64>,
    /// The log-likelihood of the rows so far.
    pub log_likelihood: f64,
}

impl Hmm {
    /// The log-likelihood of each sequence: minus infinity for one that is impossible.
    pub fn score(&self, data: Observations) -> Result<Vec<f64>> {
        let job = Job::new(self, data, Question::Score);
        let windows = plan(&job);
        let (seams, _) = job.run(&windows, &mut vec![(); windows.len()], 0, &|_, _, _| {})?;
        let mut scores = vec![0.0; data.sequences.len()];
        for (window, seams) in windows.iter().zip(seams) {
            let sums = scores[window.sequences.clone()]
                .iter_mut()
                .zip(seams.scores);
            sums.for_each(|(sum, score)| *sum += score);
        }
        Ok(scores)
    }

    /// Each row's state, from that row and earlier ones.
    pub fn filter(&self, data: Observations) -> Result<Beliefs> {
        let job = Job::new(self, data, Question::Filter);
        Ok(beliefs(&job, &plan(&job))?.0)
    }

    /// Each row's state, in hindsight.
    pub fn smooth(&self, data: Observations) -> Result<Beliefs> {
        let job = Job::new(self, data, Question::Smooth);
        Ok(beliefs(&job, &plan(&job))?.0)
    }

    /// The single most likely path through each sequence.
    pub fn decode(&self, data: Observations) -> Result<Path> {
        path(&Job::new(self, data, Question::Decode))
    }

    /// A path through each sequence, drawn from the posterior: the one of this `number` in the
    /// series of `seed`.
    pub fn sample_path(&self, data: Observations, seed: u64, number: u64) -> Result<Vec<u32>> {
        let seed = rand::Rng::next_u64(&mut crate::random::stream(seed, number));
        Ok(path(&Job::new(self, data, Question::Sample { seed }))?.states)
    }

    /// The state probabilities after the last row of each sequence, row-major, and the total
    /// log-likelihood. An empty sequence has zeros.
    pub fn last_beliefs(&self, data: Observations) -> Result<(Vec<f64>, f64)> {
        let job = Job::new(self, data, Question::Last);
        let windows = plan(&job);
        let mut outputs = vec![Vec::new(); windows.len()];
        let (seams, _) = job.run(&windows, &mut outputs, 0, &|view, output, _| {
            write_ends(view, output)
        })?;
        let mut beliefs = vec![0.0; data.sequences.len() * self.states()];
        for (window, output) in windows.iter().zip(outputs) {
            beliefs[window.sequences.start * self.states()..][..output.len()]
                .copy_from_slice(&output);
        }
        Ok((beliefs, Seams::log_likelihood(&seams)))
    }

    /// The filter of a sequence that has no rows yet.
    pub fn begin(&self) -> Filter {
        let log_predicted = self.log_start.as_flattened()[..self.states()].to_vec();
        Filter {
            log_predicted,
            log_likelihood: 0.0,
        }
    }

    /// Moves each of `filters` on through its own one of `sequences`, and returns the rows'
    /// filtered states. All stay as they were if a row is impossible.
    pub fn advance(&self, filters: &mut [Filter], sequences: Sequences) -> Result<Beliefs> {
        let job = Job {
            filters: Some(filters),
            ..Job::new(self, sequences.into(), Question::Filter)
        };
        let windows = plan(&job);
        let (beliefs, seams) = beliefs(&job, &windows)?;
        absorb(filters, &windows, seams);
        Ok(beliefs)
    }

    /// Like [`advance`](Self::advance), for the log-likelihoods alone. An impossible row makes one
    /// minus infinity for good.
    pub fn advance_scores(&self, filters: &mut [Filter], sequences: Sequences) -> Result<()> {
        let job = Job {
            filters: Some(filters),
            ..Job::new(self, sequences.into(), Question::Score)
        };
        let windows = plan(&job);
        let (seams, _) = job.run(&windows, &mut vec![(); windows.len()], 0, &|_, _, _| {})?;
        absorb(filters, &windows, seams);
        Ok(())
    }
}

fn absorb(filters: &mut [Filter], windows: &[Window], seams: Vec<Seams>) {
    for (window, seams) in windows.iter().zip(seams) {
        let filter = &mut filters[window.sequences.start];
        filter.log_likelihood += seams.scores.iter().sum::<f64>();
        if filter.log_likelihood.is_finite() {
            filter.log_predicted = seams.leaving;
        }
    }
}

/// Cuts a result with `width` values to a row into the windows' parts.
fn parts<'a, T>(
    values: &'a mut [T],
    windows: &[Window],
    width: usize,
) -> impl Iterator<Item = &'a mut [T]> + use<'a, T> {
    split_mut(
        values,
        windows.iter().map(|window| window.rows.len() * width),
    )
    .into_iter()
}

fn beliefs(job: &Job, windows: &[Window]) -> Result<(Beliefs, Vec<Seams>)> {
    let (rows, width) = (job.data.sequences.rows().len(), job.model.states());
    let (mut probabilities, mut states) = (vec![0.0; rows * width], vec![0; rows]);
    let mut outputs: Vec<_> = parts(&mut probabilities, windows, width)
        .zip(parts(&mut states, windows, 1))
        .collect();
    let (seams, _) = job.run(
        windows,
        &mut outputs,
        0,
        &|view, (probabilities, states), _| {
            let rows = if job.question == Question::Filter {
                view.beliefs()
            } else {
                view.posteriors()
            };
            vectorised!(write_beliefs(rows, width, probabilities, states));
        },
    )?;
    Ok((
        Beliefs {
            probabilities,
            states,
        },
        seams,
    ))
}

#[simd]
fn write_beliefs<S: Simd>(
    simd: S,
    rows: &[Quad],
    width: usize,
    probabilities: &mut [f64],
    states: &mut [u32],
) {
    unrolled(
        width.div_ceil(4),
        #[inline(always)]
        |quads| {
            for (index, (row, state)) in rows.chunks_exact(quads).zip(&mut *states).enumerate() {
                *state = best(
                    simd,
                    quads,
                    #[inline(always)]
                    |quad| load(simd, &row[quad]),
                ) as u32;
                let (scale, output) = (1.0 / total(simd, row), &mut probabilities[index * width..]);
                // The padding spills into the next row, which overwrites it.
                if let Some(output) = output.as_chunks_mut().0.get_mut(..quads) {
                    for (output, quad) in output.iter_mut().zip(row) {
                        *output = *(load(simd, quad) * scale).min(1.0);
                    }
                } else {
                    let cells = output.iter_mut().zip(row.as_flattened());
                    cells.for_each(|(output, cell)| *output = (cell * scale).min(1.0));
                }
            }
        },
    );
}

fn path(job: &Job) -> Result<Path> {
    let (windows, rows) = (plan(job), job.data.sequences.rows().len());
    let (mut states, mut log_probabilities) = (vec![0; rows], vec![0.0; rows]);
    let mut outputs: Vec<_> = parts(&mut states, &windows, 1)
        .zip(parts(&mut log_probabilities, &windows, 1))
        .collect();
    let (seams, _) = job.run(&windows, &mut outputs, 0, &|view, (states, logs), _| {
        states.copy_from_slice(view.path());
        let scores = view
            .beliefs()
            .as_flattened()
            .chunks_exact(4 * job.model.quads());
        for ((log, scores), state) in logs.iter_mut().zip(scores).zip(view.path()) {
            *log = scores[*state as usize] - view.base();
        }
    })?;
    // Each piece of a long sequence counted from zero.
    let mut before = 0.0;
    for (index, (_, logs)) in outputs.iter_mut().enumerate().skip(1) {
        if windows[index].sequences == windows[index - 1].sequences {
            before += seams[index - 1].scores[0];
            logs.iter_mut().for_each(|log| *log += before);
        } else {
            before = 0.0;
        }
    }
    Ok(Path {
        states,
        log_probabilities,
    })
}

/// Writes the normalised belief at the end of each sequence that the window touches.
fn write_ends(view: &View, output: &mut Vec<f64>) {
    let (model, rows) = (view.job.model, &view.window.rows);
    output.clear();
    for sequence in view.window.sequences.clone() {
        let range = view.job.data.sequences.range(sequence);
        if range.is_empty() {
            output.extend(std::iter::repeat_n(0.0, model.states()));
            continue;
        }
        let row = range.end.min(rows.end) - 1 - rows.start;
        let belief = &view.beliefs()[row * model.quads()..].as_flattened()[..model.states()];
        let scale = 1.0 / belief.iter().sum::<f64>();
        output.extend(belief.iter().map(|belief| belief * scale));
    }
}
