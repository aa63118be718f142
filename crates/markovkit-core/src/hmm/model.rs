//! A model that is ready for inference.

use std::sync::Arc;

use super::emission::Kernel;
use super::engine::{Links, exponentiate, floored};
use super::lanes::{Quad, pack};
use super::{Emission, Parameters};
use crate::{Result, Sequences};

/// Vectors of likelihoods that are computed together, within the first-level cache.
const BLOCK_QUADS: usize = 256;

/// The rows that a model sees. Its emissions take the cells of a row in their order.
#[derive(Debug, Clone, Copy)]
pub struct Observations<'a> {
    /// The measurements.
    pub sequences: Sequences<'a>,
    /// Each row's state where it is known, and NaN elsewhere.
    pub labels: Option<&'a [f64]>,
}

impl<'a> From<Sequences<'a>> for Observations<'a> {
    fn from(sequences: Sequences<'a>) -> Self {
        Self {
            sequences,
            labels: None,
        }
    }
}

/// A hidden Markov model: valid parameters, and the tables that inference derives from them.
#[derive(Debug, Clone)]
pub struct Hmm {
    parameters: Parameters,
    pub(super) floored_start: Vec<Quad>,
    pub(super) log_start: Vec<Quad>,
    pub(super) links: Links,
    pub(super) kernels: Vec<Arc<dyn Kernel>>,
}

impl Hmm {
    /// Checks `parameters`, mending rounded probabilities. Errors call the states by `names`.
    pub fn new(mut parameters: Parameters, names: &[String]) -> Result<Self> {
        parameters.validate(names)?;
        Self::prepare(parameters)
    }

    /// Takes parameters that are known to be valid, but for singular covariances.
    pub(super) fn prepare(parameters: Parameters) -> Result<Self> {
        let (start, cells) = (&parameters.start, parameters.cell_ranges());
        let kernel = |(emission, cells): (&Emission, std::ops::Range<usize>)| {
            emission.family().kernel(cells.start)
        };
        Ok(Self {
            floored_start: pack(start.len(), 0.0, |state| floored(start[state])).collect(),
            log_start: pack(start.len(), f64::NEG_INFINITY, |state| start[state].ln()).collect(),
            links: Links::new(&parameters.transitions),
            kernels: parameters
                .emissions
                .iter()
                .zip(cells)
                .map(kernel)
                .collect::<Result<_>>()?,
            parameters,
        })
    }

    /// Its parameters.
    pub fn parameters(&self) -> &Parameters {
        &self.parameters
    }

    /// Number of states.
    pub fn states(&self) -> usize {
        self.parameters.start.len()
    }

    pub(super) fn quads(&self) -> usize {
        self.floored_start.len()
    }

    /// Rows in a block of likelihoods.
    pub(super) fn block_rows(&self) -> usize {
        (BLOCK_QUADS / self.quads()).next_multiple_of(8).max(8)
    }

    /// Fills `logs` with each state's log-likelihood of the rows from `first` on.
    pub(super) fn log_likelihoods(&self, data: Observations, first: usize, logs: &mut [Quad]) {
        let (quads, block) = (self.quads(), self.block_rows());
        for (first, logs) in (first..).step_by(block).zip(logs.chunks_mut(block * quads)) {
            let rows = first..first + logs.len() / quads;
            for (index, kernel) in self.kernels.iter().enumerate() {
                kernel.log_likelihoods(data.sequences.rows().slice(rows.clone()), logs, index > 0);
            }
            let labels = data.labels.map_or(&[][..], |labels| &labels[rows]);
            for (row, label) in logs
                .chunks_mut(quads)
                .zip(labels)
                .filter(|(_, label)| !label.is_nan())
            {
                let others = row.as_flattened_mut().iter_mut().enumerate();
                (others.filter(|(state, _)| *state != *label as usize))
                    .for_each(|(_, log)| *log = f64::NEG_INFINITY);
            }
        }
    }

    /// Fills `likelihoods` for the rows from `first` on, each row divided by a factor whose
    /// logarithm goes into `log_scales`. `scratch` is as long as `likelihoods`.
    pub(super) fn likelihoods(
        &self,
        data: Observations,
        first: usize,
        likelihoods: &mut [Quad],
        log_scales: &mut [f64],
        scratch: &mut [Quad],
    ) {
        let rows = data.sequences.rows().slice(first..first + log_scales.len());
        if let ([only], None) = (&self.kernels[..], data.labels)
            && only.look_up(rows, likelihoods)
        {
            return log_scales.fill(0.0);
        }
        let (quads, block) = (self.quads(), self.block_rows());
        let blocks = likelihoods
            .chunks_mut(block * quads)
            .zip(log_scales.chunks_mut(block));
        for (first, (cells, log_scales)) in (first..).step_by(block).zip(blocks) {
            self.log_likelihoods(data, first, cells);
            exponentiate(self.states(), cells, scratch, log_scales);
        }
    }
}
