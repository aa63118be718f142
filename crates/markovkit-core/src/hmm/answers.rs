//! What a model says of observed rows: their likelihood, and the states behind them.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::engine::{Job, Question, Seams, View, Window, plan};
use super::lanes::{Quad, best, few, leaders, load, splat, total, transpose, unrolled};
use super::{Hmm, Observations};
use crate::Result;
use crate::parallel::{self, Part};
use crate::simd::vectorised;

/// Adding this to a small whole number leaves that number in the lowest bits.
const WHOLE: f64 = (1u64 << 52) as f64;
/// Enough pieces of a long sequence that adding a number to each row is worth another thread.
const PIECES_IN_A_TASK: usize = 128;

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
        beliefs(&Job::new(self, data, Question::Filter))
    }

    /// Each row's state, in hindsight.
    pub fn smooth(&self, data: Observations) -> Result<Beliefs> {
        beliefs(&Job::new(self, data, Question::Smooth))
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
}

/// Makes two results, of `width` numbers and of one state for each row, from the windows' parts.
fn per_row<R>(
    windows: &[Window],
    width: usize,
    work: impl FnOnce(&mut [(&mut Part<f64>, &mut Part<u32>)]) -> Result<R>,
) -> Result<(Vec<f64>, Vec<u32>)> {
    let rows = || windows.iter().map(|window| window.rows.len());
    let (numbers, (states, _)) = parallel::fill(rows().map(|rows| rows * width), |numbers| {
        parallel::fill(rows(), |states| {
            work(&mut numbers.iter_mut().zip(states).collect::<Vec<_>>())
        })
    })?;
    Ok((numbers, states))
}

fn beliefs(job: &Job) -> Result<Beliefs> {
    let (windows, width) = (plan(job), job.model.states());
    let (probabilities, states) = per_row(&windows, width, |outputs| {
        job.run(&windows, outputs, 0, &|view, (probabilities, states), _| {
            let rows = if job.question == Question::Filter {
                view.beliefs()
            } else {
                view.posteriors()
            };
            vectorised!(write_beliefs(
                rows,
                width,
                probabilities.values(),
                states.values()
            ));
        })
    })?;
    Ok(Beliefs {
        probabilities,
        states,
    })
}

#[simd]
fn write_beliefs<S: Simd>(
    simd: S,
    rows: &[Quad],
    width: usize,
    probabilities: &mut [f64],
    states: &mut [u32],
) {
    let done = few(
        width,
        #[inline(always)]
        |width| write_few(simd, rows, width, probabilities, states),
    );
    let (rows, states) = (&rows[done..], &mut states[done..]);
    let probabilities = &mut probabilities[done * width..];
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
                let (scale, output) = (1.0 / sum(simd, row), &mut probabilities[index * width..]);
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

/// The total of a row, added up as [`write_few`] does it.
#[inline(always)]
fn sum<S: Simd>(simd: S, row: &[Quad]) -> f64 {
    match row {
        [[first, second, third, fourth]] => (first + second) + (third + fourth),
        _ => total(simd, row),
    }
}

/// Does the work of [`write_beliefs`] on whole tiles of four rows of one vector each, and returns
/// how many rows that was.
#[inline(always)]
fn write_few<S: Simd>(
    simd: S,
    rows: &[Quad],
    width: usize,
    probabilities: &mut [f64],
    states: &mut [u32],
) -> usize {
    let tiles = rows.as_chunks::<4>().0;
    let outputs = probabilities
        .chunks_exact_mut(4 * width)
        .zip(states.as_chunks_mut::<4>().0);
    for (tile, (probabilities, states)) in tiles.iter().zip(outputs) {
        let beliefs = transpose(simd, tile);
        let (_, leaders) = leaders(&beliefs[..width]);
        for (state, leader) in states.iter_mut().zip(*(leaders + WHOLE)) {
            *state = leader.to_bits() as u32;
        }
        let others = if width > 2 {
            beliefs[2] + beliefs[3]
        } else {
            splat(simd, 0.0)
        };
        let scales = splat(simd, 1.0) / ((beliefs[0] + beliefs[1]) + others);
        for (index, row) in tile.iter().enumerate() {
            let shares = (load(simd, row) * scales[index]).min(1.0);
            probabilities[index * width..][..width].copy_from_slice(&shares.as_slice()[..width]);
        }
    }
    4 * tiles.len()
}

fn path(job: &Job) -> Result<Path> {
    let (windows, width) = (plan(job), 4 * job.model.quads());
    let (log_probabilities, states) = per_row(&windows, 1, |outputs| {
        let (seams, _) = job.run(&windows, outputs, 0, &|view, (logs, states), _| {
            states.values().copy_from_slice(view.path());
            let (scores, base) = (view.beliefs().as_flattened(), view.base());
            for (row, (log, state)) in logs.values().iter_mut().zip(view.path()).enumerate() {
                *log = scores[row * width + *state as usize] - base;
            }
        })?;
        // Each piece of a long sequence counted from zero.
        let (mut before, mut later) = (0.0, Vec::new());
        for (index, (logs, _)) in outputs.iter_mut().enumerate().skip(1) {
            if windows[index].sequences == windows[index - 1].sequences {
                before += seams[index - 1].scores[0];
                later.push((logs.values(), before));
            } else {
                before = 0.0;
            }
        }
        parallel::map(later.chunks_mut(PIECES_IN_A_TASK), |pieces| {
            for (logs, before) in pieces {
                let before = *before;
                logs.iter_mut().for_each(|log| *log += before);
            }
            Ok(())
        })
    })?;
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
