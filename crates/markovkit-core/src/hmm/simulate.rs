//! Made-up sequences.

use super::Hmm;
use super::emission::Sampler;
use crate::random::{self, Rng};
use crate::{Result, job, parallel};

/// Rows in one task, and between two looks at the job's monitor.
const BATCH: usize = 1 << 15;

/// Sequences of equal length, one after the other.
#[derive(Debug, Clone, PartialEq)]
pub struct Simulation {
    /// Each row's true state.
    pub states: Vec<u32>,
    /// Rows x cells, row-major.
    pub values: Vec<f64>,
}

/// Draws states and rows.
pub(super) struct Walker<'a> {
    model: &'a Hmm,
    /// Running totals of each state's transitions.
    moves: Vec<Vec<f64>>,
}

impl<'a> Walker<'a> {
    pub fn new(model: &'a Hmm) -> Self {
        let transitions = &model.parameters().transitions;
        let totals = |state| random::cumulative(&transitions.values()[transitions.range(state)]);
        Self {
            model,
            moves: (0..model.states()).map(totals).collect(),
        }
    }

    #[inline]
    pub fn next(&self, state: usize, rng: &mut Rng) -> usize {
        let transitions = &self.model.parameters().transitions;
        transitions.target(state, random::pick(&self.moves[state], rng))
    }
}

impl Hmm {
    /// Draws `sequences` sequences of `steps` rows. Each depends on `seed` and its number alone.
    pub fn simulate(&self, steps: usize, sequences: usize, seed: u64) -> Result<Simulation> {
        let parameters = self.parameters();
        let samplers = parameters
            .emissions
            .iter()
            .map(|emission| emission.family().sampler());
        let (samplers, cells) = (
            samplers.collect::<Result<Vec<Sampler>>>()?,
            parameters.cell_ranges(),
        );
        let width = cells.last().map_or(0, |cells| cells.end);
        let (walker, start) = (Walker::new(self), random::cumulative(&parameters.start));
        let draw = |sequence: usize, states: &mut [u32], values: &mut [f64]| {
            let (mut rng, mut row) = (random::stream(seed, sequence as u64), vec![f64::NAN; width]);
            let mut state = random::pick(&start, &mut rng);
            for (step, (code, values)) in
                states.iter_mut().zip(values.chunks_mut(width)).enumerate()
            {
                if step % BATCH == BATCH - 1 {
                    job::checkpoint()?;
                }
                (samplers.iter().zip(&cells))
                    .for_each(|(sampler, cells)| sampler(state, &mut rng, &mut row[cells.clone()]));
                values.copy_from_slice(&row);
                (*code, state) = (state as u32, walker.next(state, &mut rng));
            }
            Ok(())
        };
        let (mut states, mut values) = (
            vec![0; steps * sequences],
            vec![0.0; steps * sequences * width],
        );
        let (steps, batch) = (steps.max(1), BATCH.div_ceil(steps.max(1)));
        let tasks = states
            .chunks_mut(batch * steps)
            .zip(values.chunks_mut(batch * steps * width));
        parallel::map(
            tasks.enumerate(),
            |(task, (states, values))| -> Result<()> {
                let sequences = (task * batch..).zip(
                    states
                        .chunks_mut(steps)
                        .zip(values.chunks_mut(steps * width)),
                );
                sequences
                    .into_iter()
                    .try_for_each(|(sequence, (states, values))| draw(sequence, states, values))
            },
        )?;
        Ok(Simulation { states, values })
    }
}
