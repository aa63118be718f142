//! Learns entries of a model's matrices by maximum likelihood, from the values they start with.
//!
//! Zeros stay zero, so the start also says what structure the model has.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::MOST_ROUNDS;
use super::noise::Parameter;
use crate::kalman::factor::decompose;
use crate::kalman::{Evidence, Matrices, Matrix, Tracks, Verdict};
use crate::{Error, Result, linalg, optimise, parallel};

/// The most entries that can be learnt: each costs two passes over the data per iteration.
const MOST_ENTRIES: usize = 2000;
/// The most entries that get standard errors, which cost two passes per pair.
const MOST_WITH_ERRORS: usize = 60;

/// A matrix that can be learnt.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Unknown {
    /// The rows of [`Matrices::transition`] that have process noise. The others are identities.
    Transition,
    /// [`Matrices::observation`].
    Observation,
    /// [`Matrices::control`].
    Control,
    /// [`Matrices::process_noise`].
    ProcessNoise,
    /// [`Matrices::observation_noise`].
    ObservationNoise,
}

impl Unknown {
    /// The matrix's name in options and model files.
    pub fn name(self) -> &'static str {
        [
            "transition",
            "observation",
            "control",
            "process_noise",
            "observation_noise",
        ][self as usize]
    }

    fn is_noise(self) -> bool {
        matches!(self, Self::ProcessNoise | Self::ObservationNoise)
    }

    fn of(self, matrices: &mut Matrices) -> Option<&mut Matrix> {
        match self {
            Self::Transition => Some(&mut matrices.transition),
            Self::Observation => Some(&mut matrices.observation),
            Self::Control => matrices.control.as_mut(),
            Self::ProcessNoise => Some(&mut matrices.process_noise),
            Self::ObservationNoise => Some(&mut matrices.observation_noise),
        }
    }
}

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
        matrices = search.matrices(&found.point);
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

/// A variable of the search: an entry, or one of a covariance's Cholesky factor, in units that
/// make it about 1.
#[derive(Clone, Copy)]
struct Variable {
    matrix: Unknown,
    place: (usize, usize),
    start: f64,
    unit: f64,
}

impl Variable {
    /// The diagonal of a factor moves in proportion when it is large, and can still reach zero.
    fn value(&self, coordinate: f64) -> f64 {
        match self.matrix.is_noise() && self.place.0 == self.place.1 {
            true => self.start * (coordinate + 0.5_f64.asinh()).sinh() * 2.0,
            false => self.start + self.unit * coordinate,
        }
    }
}

struct Search<'a> {
    tracks: &'a Tracks<'a>,
    start: Matrices,
    variables: Vec<Variable>,
    /// Measurements that can be predicted.
    count: usize,
}

impl<'a> Search<'a> {
    fn new(tracks: &'a Tracks<'a>, start: &Matrices, unknowns: &[Unknown]) -> Result<Self> {
        let evidence = start.system()?.evidence(tracks)?;
        let (mut start, mut variables) = (start.clone(), Vec::new());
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
        let states = start.transition.rows;
        let is_noisy: Vec<bool> = (0..states)
            .map(|at| start.process_noise.values[at * states + at] > 0.0)
            .collect();
        for &unknown in unknowns {
            let Some(matrix) = unknown.of(&mut start).filter(|matrix| matrix.steps() == 1) else {
                let name = unknown.name();
                return Err(Error::Model(format!(
                    "{name} can be learnt only from a single matrix to start with"
                )));
            };
            let is_free =
                |variable: &Variable| unknown != Unknown::Transition || is_noisy[variable.place.0];
            variables.extend(variables_of(unknown, matrix).into_iter().filter(is_free));
        }
        if variables.len() > evidence.count.min(MOST_ENTRIES) {
            return Err(Error::Data(format!(
                "{} entries are to be learnt from {} measurements, but there can be no more entries \
                 than measurements, and at most {MOST_ENTRIES}. Zeros in the model to start from stay zero",
                variables.len(),
                evidence.count
            )));
        }
        Ok(Self {
            tracks,
            start,
            variables,
            count: evidence.count,
        })
    }

    fn matrices(&self, point: &[f64]) -> Matrices {
        let mut matrices = self.start.clone();
        let mut coordinates = point.iter();
        for variables in self
            .variables
            .chunk_by(|first, second| first.matrix == second.matrix)
        {
            let unknown = variables[0].matrix;
            let Some(Matrix {
                values, columns, ..
            }) = unknown.of(&mut matrices)
            else {
                continue;
            };
            if unknown.is_noise() {
                values.fill(0.0);
            }
            for (variable, &coordinate) in variables.iter().zip(&mut coordinates) {
                values[variable.place.0 * *columns + variable.place.1] = variable.value(coordinate);
            }
            if unknown.is_noise() {
                let rows = || values.chunks_exact(*columns);
                let dot = |first: &[f64], second: &[f64]| {
                    first.iter().zip(second).map(|(a, b)| a * b).sum::<f64>()
                };
                *values = rows()
                    .flat_map(|first| rows().map(move |second| dot(first, second)))
                    .collect();
            }
        }
        matrices
    }

    /// Minus the log-likelihood per measurement. What a diffuse start uses up is left out: it does
    /// not depend on the noise, and would reward dynamics that hide the state.
    fn cost(&self, point: &[f64]) -> Result<f64> {
        const HOPELESS: f64 = 1e10;
        let evidence = match self.matrices(point).system() {
            Ok(system) => system.evidence(self.tracks)?,
            Err(_) => Evidence {
                squares: f64::INFINITY,
                ..Evidence::default()
            },
        };
        Ok((-evidence.predictive() / self.count as f64).min(HOPELESS))
    }

    /// The cost at `point` after each list of moves, a move being a variable and a distance.
    fn costs(&self, point: &[f64], moves: Vec<[(usize, f64); 2]>) -> Result<Vec<f64>> {
        parallel::map(moves, |moves| {
            let mut moved = point.to_vec();
            moves
                .iter()
                .for_each(|&(variable, distance)| moved[variable] += distance);
            self.cost(&moved)
        })
    }

    fn minimise(&self, max_iterations: usize) -> Result<optimise::Minimum> {
        const STEP: f64 = 1e-5;
        let origin = vec![0.0; self.variables.len()];
        let offset = self.cost(&origin)?;
        if origin.is_empty() {
            return Ok(optimise::Minimum {
                point: origin,
                value: offset,
                converged: true,
            });
        }
        let mut objective = |point: &[f64], gradient: &mut [f64]| {
            let moves =
                (0..point.len()).flat_map(|at| [STEP, -STEP].map(|step| [(at, step), (at, 0.0)]));
            let costs = self.costs(point, moves.chain([[(0, 0.0); 2]]).collect())?;
            for (slope, sides) in gradient.iter_mut().zip(costs.chunks_exact(2)) {
                *slope = (sides[0] - sides[1]) / (2.0 * STEP);
            }
            Ok(costs[2 * point.len()] - offset)
        };
        let bounds = vec![(f64::NEG_INFINITY, f64::INFINITY); origin.len()];
        optimise::minimise(&mut objective, &origin, &bounds, max_iterations)
    }

    /// The covariance of the variables, if the data pins them all down.
    fn covariance(&self, point: &[f64]) -> Result<Option<Vec<f64>>> {
        const STEP: f64 = 1e-3;
        let size = point.len();
        if size == 0 || size > MOST_WITH_ERRORS {
            return Ok(None);
        }
        let pairs = || (0..size).flat_map(|row| (0..=row).map(move |column| (row, column)));
        let moves = pairs()
            .flat_map(|(row, column)| [STEP, -STEP].map(|step| [(row, step), (column, step)]));
        let (costs, centre) = (self.costs(point, moves.collect())?, self.cost(point)?);
        // The curvature along each sum of two variables, from which the mixed ones follow.
        let mut along = vec![0.0; size * size];
        for ((row, column), sides) in pairs().zip(costs.chunks_exact(2)) {
            along[row * size + column] =
                (sides[0] + sides[1] - 2.0 * centre) * self.count as f64 / (STEP * STEP);
        }
        let mut information = vec![0.0; size * size];
        for (row, column) in pairs() {
            let own = (along[row * size + row] + along[column * size + column]) / 4.0;
            information[row * size + column] = (along[row * size + column] - own) / 2.0;
        }
        Ok(linalg::invert_positive(&information, size))
    }

    fn entries(&self, point: &[f64]) -> Result<Vec<Entry>> {
        const STEP: f64 = 1e-6;
        let values = |point: &[f64]| -> Vec<f64> {
            let mut matrices = self.matrices(point);
            let value = |variable: &Variable| {
                let (matrix, (row, column)) = (variable.matrix.of(&mut matrices)?, variable.place);
                Some(matrix.values[row * matrix.columns + column])
            };
            self.variables.iter().filter_map(value).collect()
        };
        let (estimates, covariance) = (values(point), self.covariance(point)?);
        let moved =
            |at: usize| values(&[&point[..at], &[point[at] + STEP], &point[at + 1..]].concat());
        let moved: Vec<Vec<f64>> = covariance
            .iter()
            .flat_map(|_| (0..point.len()).map(moved))
            .collect();
        let entry = |(at, variable): (usize, &Variable)| {
            let slope = |of: usize| (moved[of][at] - estimates[at]) / STEP;
            let term = |(cell, entry): (usize, &f64)| {
                slope(cell / point.len()) * entry * slope(cell % point.len())
            };
            let variance = covariance
                .as_ref()
                .map(|covariance| covariance.iter().enumerate().map(term).sum());
            Entry {
                matrix: variable.matrix,
                place: variable.place,
                value: Parameter {
                    estimate: estimates[at],
                    std_error: variance.map(f64::sqrt),
                },
            }
        };
        Ok(self.variables.iter().enumerate().map(entry).collect())
    }
}

/// The entries of a matrix, or of a covariance's Cholesky factor, that are not zero.
fn variables_of(unknown: Unknown, matrix: &Matrix) -> Vec<Variable> {
    let (size, mut values) = (matrix.columns, matrix.values.clone());
    if unknown.is_noise() {
        decompose(&mut values, size);
    }
    let variable = |at: usize| {
        let (row, column) = (at / size, at % size);
        let (start, unit) = if unknown.is_noise() {
            let share = if row == column {
                1.0
            } else {
                f64::from(row > column) * values[at]
            };
            (
                share * values[column * size + column].sqrt(),
                matrix.values[row * size + row].sqrt(),
            )
        } else {
            let line = &values[row * size..][..size];
            (
                values[at],
                0.3 * line.iter().fold(0.0, |most, entry| entry.abs().max(most)),
            )
        };
        Variable {
            matrix: unknown,
            place: (row, column),
            start,
            unit,
        }
    };
    (0..values.len())
        .map(variable)
        .filter(|variable| variable.start != 0.0)
        .collect()
}
