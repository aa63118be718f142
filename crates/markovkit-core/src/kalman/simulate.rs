//! Draws states and measurements from a model.

use super::algebra::shape::{Shape, with_shape};
use super::covariance::gains::Gains;
use super::covariance::sources::Sources;
use super::forward::gate::overflow;
use super::model::system::{Part, System};
use super::tracks::{Reading, Tracks};
use crate::random::{self, Rng};
use crate::{Result, parallel};

/// Simulated sequences, row-major.
#[derive(Debug, Clone, PartialEq)]
pub struct Simulation {
    /// The true state at each row.
    pub states: Vec<f64>,
    /// What was measured there.
    pub measurements: Vec<f64>,
}

impl System {
    /// Draws a sequence with the times and inputs of each of `tracks`, whose values are not read.
    ///
    /// What the model's start leaves unknown begins at `start`.
    pub fn simulate(&self, tracks: &Tracks<'_>, start: &[f64], seed: u64) -> Result<Simulation> {
        let rows = tracks.sequences.rows().len();
        let mut simulation = Simulation {
            states: vec![0.0; rows * self.states],
            measurements: vec![0.0; rows * self.signals.len()],
        };
        with_shape!(self, simulate(self, tracks, start, seed, &mut simulation))?;
        let is_finite = |cells: &[f64]| cells.iter().fold(true, |all, cell| all & cell.is_finite());
        match is_finite(&simulation.states) && is_finite(&simulation.measurements) {
            true => Ok(simulation),
            false => Err(overflow()),
        }
    }
}

/// One part's true state.
struct Walker<'a, S: Shape> {
    shape: S,
    part: &'a Part,
    state: S::Vector,
    earlier: S::Vector,
    draws: S::Channels<f64>,
    /// Holds the step's matrices, though no gain is needed.
    matrices: Gains<S>,
    sources: Sources<S>,
}

impl<'a, S: Shape> Walker<'a, S> {
    fn new(part: &'a Part) -> Self {
        let shape = part.shape::<S>();
        Self {
            shape,
            part,
            state: shape.vector(),
            earlier: shape.vector(),
            draws: shape.channels(0.0),
            matrices: Gains::new(shape, false),
            sources: Sources::new(shape),
        }
    }

    fn walk(&mut self, reading: &Reading<'_>, start: &[f64], rng: &mut Rng) {
        let (shape, part, conditions) = (self.shape, self.part, reading.conditions);
        if self.matrices.conditions != conditions {
            self.draws.fill(0.0);
            self.matrices
                .load((shape, part), (conditions, &self.draws), &mut self.sources);
        }
        self.earlier.copy_from_slice(&self.state);
        part.advance(
            shape,
            &self.matrices,
            &self.earlier,
            reading.inputs,
            &mut self.state,
        );
        let (columns, weights) = self.sources.noise(shape);
        for (source, &weight) in weights.iter().enumerate() {
            let draw = match weight < 0.0 {
                true => start[part.states[source]],
                false => weight.sqrt() * random::normal(rng),
            };
            shape.add(&mut self.state, draw, shape.column(columns, source));
        }
    }

    fn measure(&mut self, measurements: &mut [f64], rng: &mut Rng) {
        let Gains {
            updates, mixing, ..
        } = &self.matrices;
        for (local, (update, &channel)) in updates.iter().zip(&self.part.channels).enumerate() {
            let error = update.noise.sqrt() * random::normal(rng);
            self.draws[local] = self.shape.dot(&update.sensor, &self.state) + error;
            let shares = mixing.iter().skip(local * updates.len()).take(local);
            let shared: f64 = shares
                .zip(&*self.draws)
                .map(|(share, draw)| share * draw)
                .sum();
            measurements[channel] = self.draws[local] + shared;
        }
    }
}

fn simulate<S: Shape>(
    system: &System,
    tracks: &Tracks<'_>,
    start: &[f64],
    seed: u64,
    simulation: &mut Simulation,
) -> Result<()> {
    let (batches, width) = (tracks.batches(), system.signals.len());
    let cells = |width: usize| batches.iter().map(move |(_, rows)| rows * width);
    let states = parallel::split_mut(&mut simulation.states, cells(system.states));
    let measurements = parallel::split_mut(&mut simulation.measurements, cells(width));
    let tasks = batches.iter().zip(states.into_iter().zip(measurements));
    parallel::map(tasks, |((batch, _), (states, measurements))| {
        let mut walkers: Vec<Walker<'_, S>> =
            system.parts.iter().map(|part| Walker::new(part)).collect();
        let mut first = 0;
        for sequence in batch.clone() {
            let track = tracks.track(system, sequence)?;
            let mut rng = random::stream(seed, sequence as u64);
            system.each_row(0..track.rows.len(), |row| {
                for walker in &mut walkers {
                    walker.walk(&track.reading(row), start, &mut rng);
                    walker.measure(&mut measurements[(first + row) * width..], &mut rng);
                    for (&state, &value) in walker.part.states.iter().zip(&*walker.state) {
                        states[(first + row) * system.states + state] = value;
                    }
                }
            })?;
            first += track.rows.len();
        }
        Ok(())
    })
    .map(drop)
}
