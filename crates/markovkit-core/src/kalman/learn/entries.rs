//! Learns entries of a model's matrices by maximum likelihood, from the values they start with.
//!
//! Zeros stay zero, so the start also says what structure the model has.

use super::MOST_ROUNDS;
use super::gradient::gradient;
use super::heads::Heads;
use super::noise::Parameter;
use super::variables::{Space, Unknown, Variable};
use crate::kalman::covariance::plain::quadratic;
use crate::kalman::{Matrices, Tracks, Verdict};
use crate::{Error, Result, linalg, optimise, parallel};

/// The most entries that can be learnt.
const MOST_ENTRIES: usize = 2000;
/// The most entries that get standard errors, each of which costs a gradient.
const MOST_WITH_ERRORS: usize = 200;
/// The most entries for which two passes each are quicker than the backward pass.
const MOST_BY_DIFFERENCES: usize = 5;
/// The cost of a model that cannot be run.
const HOPELESS: f64 = 1e10;

/// A learnt entry. Of a covariance, only the lower triangle is listed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Entry {
    /// Its matrix.
    pub matrix: Unknown,
    /// Its row and column.
    pub place: (usize, usize),
    /// Its value.
    pub value: Parameter,
}

/// A learnt model.
#[derive(Debug, Clone, PartialEq)]
pub struct MatricesFit {
    /// The model.
    pub matrices: Matrices,
    /// What was learnt.
    pub entries: Vec<Entry>,
    /// What became of each row.
    pub verdicts: Vec<Verdict>,
    /// False if the search ran out of iterations.
    pub converged: bool,
}

/// Learns the `unknowns` of `start`. If `outliers`, gross errors and jumps are found and left out.
pub fn fit_matrices(
    tracks: &Tracks<'_>,
    start: &Matrices,
    unknowns: &[Unknown],
    outliers: bool,
    max_iterations: usize,
) -> Result<MatricesFit> {
    let mut verdicts = vec![Verdict::Kept; tracks.sequences.rows().len()];
    let mut matrices = start.clone();
    for round in 0.. {
        let judged = Tracks {
            verdicts: Some(&verdicts),
            ..*tracks
        };
        let search = Search::new(&judged, &matrices, unknowns)?;
        let found = search.minimise(max_iterations)?;
        matrices = search.space.matrices(&found.point);
        let again = (outliers && round < MOST_ROUNDS).then(|| matrices.system()?.judge(tracks));
        match again.transpose()? {
            Some(again) if again != verdicts => verdicts = again,
            _ => {
                let (entries, converged) = (search.entries(&found.point)?, found.converged);
                return Ok(MatricesFit {
                    matrices,
                    entries,
                    verdicts,
                    converged,
                });
            }
        }
    }
    unreachable!("the last round returns")
}

pub(in crate::kalman) struct Search<'a> {
    tracks: &'a Tracks<'a>,
    unknowns: &'a [Unknown],
    space: Space,
    heads: Heads,
    /// Measurements that can be predicted.
    count: usize,
}

impl<'a> Search<'a> {
    fn new(tracks: &'a Tracks<'a>, start: &Matrices, unknowns: &'a [Unknown]) -> Result<Self> {
        let evidence = start.system()?.evidence(tracks)?;
        let mut start = start.clone();
        if !evidence.squares.is_finite() {
            let message =
                "the data is impossible under the model to start from: give it some noise";
            return Err(Error::Data(message.into()));
        }
        if unknowns.contains(&Unknown::ProcessNoise)
            && unknowns.contains(&Unknown::ObservationNoise)
        {
            // So that the noise to start from need not be in the data's units.
            let scale =
                Some(evidence.squares / evidence.count as f64).filter(|scale| scale.is_normal());
            let noises = start
                .process_noise
                .values
                .iter_mut()
                .chain(&mut start.observation_noise.values);
            noises.for_each(|entry| *entry *= scale.unwrap_or(1.0));
        }
        let padded = start.system_with_small(0)?;
        let space = Space::new(start, unknowns)?;
        let variables = &space.variables;
        if variables.len() > evidence.count.min(MOST_ENTRIES) {
            return Err(Error::Data(format!(
                "{} entries are to be learnt from {} measurements, but there can be no more entries \
                 than measurements, and at most {MOST_ENTRIES}. Zeros in the model to start from stay zero",
                variables.len(),
                evidence.count
            )));
        }
        let sequences = 0..tracks.sequences.len();
        let lengths = if variables.len() <= MOST_BY_DIFFERENCES {
            sequences
                .map(|sequence| tracks.sequences.range(sequence).len())
                .collect()
        } else if unknowns.iter().any(|unknown| unknown.shapes_start()) {
            Heads::diffuse_lengths(&padded, tracks)?
        } else {
            vec![0; sequences.len()]
        };
        Ok(Self {
            tracks,
            unknowns,
            space,
            heads: Heads::new(tracks, lengths),
            count: evidence.count,
        })
    }

    /// Minus the log-likelihood per measurement. What a diffuse start uses up is left out: it does
    /// not depend on the noise, and would reward dynamics that hide the state.
    fn cost(&self, point: &[f64]) -> Result<f64> {
        let Ok(system) = self.space.matrices(point).system() else {
            return Ok(HOPELESS);
        };
        Ok((-system.evidence(self.tracks)?.predictive() / self.count as f64).min(HOPELESS))
    }

    /// The slopes of the cost, or zeros where the model cannot be run.
    fn slopes(&self, point: &[f64]) -> Result<Vec<f64>> {
        match self.log_likelihood_slopes(point) {
            Ok(slopes) if slopes.iter().all(|slope| slope.is_finite()) => Ok(slopes
                .iter()
                .map(|slope| -slope / self.count as f64)
                .collect()),
            Err(Error::Interrupted) => Err(Error::Interrupted),
            _ => Ok(vec![0.0; point.len()]),
        }
    }

    fn log_likelihood_slopes(&self, point: &[f64]) -> Result<Vec<f64>> {
        const STEP: f64 = 1e-5;
        let (mut slopes, mut seams) = (vec![0.0; point.len()], Vec::new());
        if self.heads.rows() < self.tracks.sequences.rows().len() {
            let matrices = self.space.matrices(point);
            let found = gradient(&matrices, self.unknowns, self.tracks, &self.heads.lengths)?;
            (slopes, seams) = (self.space.slopes(point, &found.0), found.1);
        }
        let moves = (0..point.len()).filter(|_| self.heads.rows() > 0);
        let sides = parallel::map(
            moves.flat_map(|at| [(at, STEP), (at, -STEP)]),
            |(at, step)| {
                let system = self.space.matrices(&moved(point, at, step)).system()?;
                self.heads.log_likelihood(&system, &seams)
            },
        )?;
        for (slope, [above, below]) in slopes.iter_mut().zip(sides.as_chunks().0) {
            *slope += (above - below) / (2.0 * STEP);
        }
        Ok(slopes)
    }

    fn minimise(&self, max_iterations: usize) -> Result<optimise::Minimum> {
        let origin = vec![0.0; self.space.variables.len()];
        let offset = self.cost(&origin)?;
        if origin.is_empty() {
            return Ok(optimise::Minimum {
                point: origin,
                value: offset,
                converged: true,
            });
        }
        let mut objective = |point: &[f64], gradient: &mut [f64]| {
            let (slopes, cost) = parallel::join(|| self.slopes(point), || self.cost(point));
            gradient.copy_from_slice(&slopes?);
            Ok(cost? - offset)
        };
        let bounds = vec![(f64::NEG_INFINITY, f64::INFINITY); origin.len()];
        optimise::minimise(&mut objective, &origin, &bounds, max_iterations)
    }

    /// The covariance of the variables, if the data pins them all down.
    fn covariance(&self, point: &[f64]) -> Result<Option<Vec<f64>>> {
        const STEP: f64 = 1e-4;
        let size = point.len();
        if size == 0 || size > MOST_WITH_ERRORS {
            return Ok(None);
        }
        let here = self.slopes(point)?;
        let beside = parallel::map(0..size, |at| self.slopes(&moved(point, at, STEP)))?;
        let change = |row: usize, column: usize| beside[row][column] - here[column];
        let information = Vec::from_iter((0..size * size).map(|at| {
            let (row, column) = (at / size, at % size);
            (change(row, column) + change(column, row)) * self.count as f64 / (2.0 * STEP)
        }));
        Ok(linalg::invert_positive(&information, size))
    }

    fn entries(&self, point: &[f64]) -> Result<Vec<Entry>> {
        const STEP: f64 = 1e-6;
        let (estimates, covariance) = (self.space.entries(point), self.covariance(point)?);
        let beside = |at: usize| self.space.entries(&moved(point, at, STEP));
        let beside = Vec::from_iter(covariance.iter().flat_map(|_| (0..point.len()).map(beside)));
        let entry = |(at, variable): (usize, &Variable)| {
            let slopes = beside
                .iter()
                .map(|entries| (entries[at] - estimates[at]) / STEP);
            let variance = |covariance: &Vec<f64>| quadratic(covariance, &Vec::from_iter(slopes));
            Entry {
                matrix: variable.matrix,
                place: variable.place,
                value: Parameter {
                    estimate: estimates[at],
                    std_error: covariance.as_ref().map(variance).map(f64::sqrt),
                },
            }
        };
        Ok(self.space.variables.iter().enumerate().map(entry).collect())
    }
}

/// `point` after a `step` in one variable.
fn moved(point: &[f64], variable: usize, step: f64) -> Vec<f64> {
    let mut moved = point.to_vec();
    moved[variable] += step;
    moved
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Rows;
    use crate::kalman::tests::{Data, assert_close, random_model, with_gaps};
    use crate::random::stream;

    #[test]
    fn the_gradient_is_the_slope_of_the_likelihood() {
        use Unknown::*;
        let everything = [
            Transition,
            Observation,
            Control,
            ProcessNoise,
            ObservationNoise,
        ];
        for seed in 0..24 {
            let (mut rng, bit) = (stream(seed, 0), |bit: u64| seed >> bit & 1 == 1);
            let (states, width) = [(3, 2), (5, 3), (2, 4)][seed as usize / 8];
            let unknowns = if bit(0) {
                &everything[..]
            } else {
                &everything[2..]
            };
            let model = random_model(states, width, 1, bit(1), &mut rng);
            let rows = if seed == 3 { 4500 } else { 300 };
            let mut data = Data::new(
                with_gaps(rows * width, if bit(2) { 0.1 } else { 0.0 }, &mut rng),
                width,
                None,
            );
            data.bounds = vec![0, 2, 40, rows];
            let (inputs, mut verdicts) = (
                with_gaps(2 * rows, 0.0, &mut rng),
                vec![Verdict::Kept; rows],
            );
            (verdicts[20], verdicts[60]) = (Verdict::Jump, Verdict::Outlier);
            let tracks = Tracks {
                inputs: Some(Rows::new(&inputs, 2)),
                verdicts: Some(&verdicts),
                ..data.tracks()
            };
            let search = Search::new(&tracks, &model, unknowns).unwrap();
            let point = vec![0.01; search.space.variables.len()];
            let cost = |at, step| search.cost(&moved(&point, at, step)).unwrap();
            let expected = Vec::from_iter(
                (0..point.len()).map(|at| (cost(at, 1e-5) - cost(at, -1e-5)) / 2e-5),
            );
            assert!(search.heads.rows() < 60);
            assert_close(&search.slopes(&point).unwrap(), &expected, 1e-5);
        }
    }
}
