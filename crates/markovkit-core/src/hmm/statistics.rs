//! What a model expects of the hidden states, summed over rows: all that learning needs.

use serde::{Deserialize, Serialize};

use super::emission::Sums;
use super::engine::{Job, Question, Seams, View, plan};
use super::{Hmm, Observations, Parameters};
use crate::Result;
use crate::parallel::split_mut;

/// Sufficient statistics. Those of one model on different sequences add up.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Statistics {
    /// Number of rows.
    pub rows: usize,
    /// The log-likelihood of the rows.
    pub log_likelihood: f64,
    /// The expected number of sequences that start in each state.
    pub starts: Vec<f64>,
    /// The expected number of each listed transition.
    pub moves: Vec<f64>,
    emissions: Vec<Vec<f64>>,
}

impl Statistics {
    /// Adds the statistics that the same model gave on other sequences.
    pub fn merge(&mut self, other: &Self) {
        self.rows += other.rows;
        self.log_likelihood += other.log_likelihood;
        add(&mut self.starts, &other.starts);
        add(&mut self.moves, &other.moves);
        (self.emissions.iter_mut().zip(&other.emissions))
            .for_each(|(sums, other)| add(sums, other));
    }

    /// Whether every number is finite.
    pub(super) fn is_finite(&self) -> bool {
        let sums = self
            .emissions
            .iter()
            .flatten()
            .chain(&self.starts)
            .chain(&self.moves);
        self.log_likelihood.is_finite() && sums.into_iter().all(|sum| sum.is_finite())
    }

    /// The expected number of rows in each state of the model of these `parameters`.
    pub(super) fn occupancy(&self, parameters: &Parameters) -> Vec<f64> {
        let mut rows = self.starts.clone();
        let moves = parameters.transitions.entries().zip(&self.moves);
        moves.for_each(|((_, to, _), count)| rows[to] += count);
        rows
    }

    pub(super) fn sums(&self, emission: usize) -> Sums<'_> {
        Sums {
            values: &self.emissions[emission],
            width: self.starts.len().next_multiple_of(4),
        }
    }
}

pub(super) fn add(sums: &mut [f64], terms: &[f64]) {
    sums.iter_mut()
        .zip(terms)
        .for_each(|(sum, term)| *sum += term);
}

impl Hmm {
    /// The statistics of `data`: the expectation step of Baum-Welch.
    pub fn accumulate(&self, data: Observations) -> Result<Statistics> {
        let mut lengths = vec![self.states(), self.parameters().transitions.values().len()];
        lengths.extend(
            self.kernels
                .iter()
                .map(|kernel| kernel.slots() * 4 * self.quads()),
        );
        let job = Job::new(self, data, Question::Smooth);
        let windows = plan(&job);
        let add = |view: &View, _: &mut (), sums: &mut [f64]| {
            self.add_window(view, &mut split_mut(sums, lengths.iter().copied()))
        };
        let (seams, mut sums) = job.run(
            &windows,
            &mut vec![(); windows.len()],
            lengths.iter().sum(),
            &add,
        )?;
        let mut parts = split_mut(&mut sums, lengths)
            .into_iter()
            .map(|part| part.to_vec());
        Ok(Statistics {
            rows: data.sequences.rows().len(),
            log_likelihood: Seams::log_likelihood(&seams),
            starts: parts.next().unwrap_or_default(),
            moves: parts.next().unwrap_or_default(),
            emissions: parts.collect(),
        })
    }

    fn add_window(&self, view: &View, sums: &mut [&mut [f64]]) {
        view.openings()
            .for_each(|posterior| add(sums[0], posterior));
        view.count_moves(sums[1]);
        let (quads, block) = (self.quads(), self.block_rows());
        for (first, weights) in (view.window.rows.start..)
            .step_by(block)
            .zip(view.posteriors().chunks(block * quads))
        {
            let rows = view
                .job
                .data
                .sequences
                .rows()
                .slice(first..first + weights.len() / quads);
            for (kernel, sums) in self.kernels.iter().zip(&mut sums[2..]) {
                kernel.accumulate(rows, weights, sums.as_chunks_mut().0);
            }
        }
    }
}
