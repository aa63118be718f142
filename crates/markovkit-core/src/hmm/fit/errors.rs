//! Standard errors, from the curvature of the log-likelihood.
//!
//! The statistics give the exact gradient (Fisher's identity), and differences of gradients give
//! the observed information.

use serde::{Deserialize, Serialize};

use super::sample::Sample;
use super::{Fit, Learner, stationary};
use crate::hmm::emission::Domain;
use crate::hmm::statistics::add;
use crate::hmm::{Hmm, Observations, Parameters, Statistics};
use crate::{Error, Result, linalg, parallel};

/// Models with more free parameters get no standard errors.
const MOST_PARAMETERS: usize = 500;
/// On more than twice as many rows, the curvature is measured on a sample and scaled up.
const ROWS: usize = 100_000;
/// Such a sample cuts sequences that have more rows than this on average.
const LONG: usize = 10_000;
/// A probability below this is at its bound.
const VANISHING: f64 = 1e-7;

/// One free parameter: the numbers that it moves, as list, index and sign.
struct Direction {
    moves: Vec<(usize, usize, f64)>,
    step: f64,
}

impl Direction {
    fn slope(&self, gradient: &[Vec<f64>]) -> f64 {
        self.moves
            .iter()
            .map(|&(list, index, sign)| sign * gradient[list][index] * self.step)
            .sum()
    }
}

fn directions(parameters: &Parameters, learner: &Learner) -> Vec<Direction> {
    let mut directions = Vec::new();
    for (number, list) in parameters.clone().lists().iter().enumerate() {
        let inside = |index: &usize| match list.domain {
            Domain::Probabilities | Domain::NonNegative => list.values[*index] > VANISHING,
            _ => true,
        };
        let free = (0..list.values.len())
            .filter(|index| list.is_distinct(*index) && learner.is_free(parameters, list, *index));
        let free: Vec<_> = free.filter(inside).collect();
        // The largest probability gives way to the others.
        let largest = free
            .iter()
            .copied()
            .max_by(|a, b| list.values[*a].total_cmp(&list.values[*b]));
        let largest = largest.filter(|_| list.domain == Domain::Probabilities);
        for index in free.into_iter().filter(|index| Some(*index) != largest) {
            let size = list.values.len().isqrt();
            let mirror = Some(index % size * size + index / size)
                .filter(|mirror| list.domain == Domain::Covariance && *mirror != index);
            let own = [
                Some((index, 1.0)),
                mirror.map(|mirror| (mirror, 1.0)),
                largest.map(|largest| (largest, -1.0)),
            ];
            let lists = number..number + if list.tied { parameters.start.len() } else { 1 };
            let moves = lists.flat_map(|list| {
                own.into_iter()
                    .flatten()
                    .map(move |(index, sign)| (list, index, sign))
            });
            let value = list.values[index];
            let step = (1e-6 * list.unit(index)).max(1e-13 * value.abs());
            directions.push(Direction {
                moves: moves.collect(),
                step: (value + step) - value,
            });
        }
    }
    directions
}

/// The derivative by every number, in the order of `Parameters::lists`.
fn gradient(parameters: &Parameters, statistics: &Statistics) -> Vec<Vec<f64>> {
    let ratios = |counts: &[f64], values: &[f64]| -> Vec<f64> {
        counts
            .iter()
            .zip(values)
            .map(|(count, value)| count / value)
            .collect()
    };
    let states = 0..parameters.start.len();
    let mut moves = ratios(&statistics.moves, parameters.transitions.values());
    if parameters.stationary {
        moves
            .iter_mut()
            .zip(stationary::pulls(parameters, statistics))
            .for_each(|(slope, pull)| *slope += pull);
    }
    let mut lists = vec![ratios(&statistics.starts, &parameters.start)];
    lists.extend(
        states
            .clone()
            .map(|state| moves[parameters.transitions.range(state)].to_vec()),
    );
    for (index, emission) in parameters.emissions.iter().enumerate() {
        let by_state: Vec<_> = states
            .clone()
            .map(|state| emission.family().gradient(statistics.sums(index), state))
            .collect();
        lists.extend(
            (0..by_state[0].len())
                .flat_map(|block| by_state.iter().map(move |blocks| blocks[block].clone())),
        );
    }
    lists
}

/// The standard error of each of the fit's [estimates](Parameters::estimates), or nothing if it has
/// not converged, is too large, or is not pinned down by the data. NaN for a parameter that is
/// fixed or at a bound.
pub fn standard_errors(fit: &Fit, data: Observations) -> Result<Vec<f64>> {
    if !Curvature::is_wanted(fit) {
        return Ok(Vec::new());
    }
    let (rows, sequences) = (data.sequences.rows().len(), data.sequences.len());
    Ok(Curvature::measure(fit, data, rows, sequences)?.standard_errors(fit))
}

/// How the log-likelihood bends around a fit. Those of different sequences add up.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Curvature {
    /// By each free parameter.
    slopes: Vec<f64>,
    /// By each pair of them, row-major. A row is zero where it could not be measured.
    information: Vec<f64>,
}

impl Curvature {
    /// Whether `fit` has converged, and is small enough for standard errors.
    pub fn is_wanted(fit: &Fit) -> bool {
        fit.converged && fit.free_parameters <= MOST_PARAMETERS
    }

    /// Measures it on `data`, which is part of so many `rows` and `sequences` in all.
    pub fn measure(fit: &Fit, data: Observations, rows: usize, sequences: usize) -> Result<Self> {
        let (parameters, own) = (fit.model.parameters(), data.sequences.rows().len());
        let sampled = rows >= 2 * ROWS;
        let cut = sampled && rows > sequences * LONG && parameters.transitions.is_complete();
        let share = (own as f64 / rows as f64 * ROWS as f64) as usize;
        let sample = sampled.then(|| Sample::of(data, share, cut)).flatten();
        let (directions, mut centre) = (directions(parameters, &fit.learner), parameters.clone());
        if cut {
            // A stretch from the middle of a sequence can begin anywhere, and says nothing of the start.
            centre.start.fill(1.0 / parameters.start.len() as f64);
        }
        let slopes = |model: &Hmm, data: Observations| -> Result<Vec<f64>> {
            let gradient = gradient(model.parameters(), &model.accumulate(data)?);
            Ok(directions
                .iter()
                .map(|direction| direction.slope(&gradient))
                .collect())
        };
        let part = sample.as_ref().map_or(data, Sample::observations);
        let scale = own as f64 / part.sequences.rows().len() as f64;
        let level = slopes(&fit.model, data)?;
        let base = match sampled {
            true => slopes(&fit.learner.adopt(centre.clone())?, part)?,
            false => level.clone(),
        };
        let information = parallel::map(&directions, |direction| -> Result<Vec<f64>> {
            let mut moved = centre.clone();
            let mut lists = moved.lists();
            for &(list, index, sign) in &direction.moves {
                lists[list].values[index] += sign * direction.step;
            }
            let slopes = match fit.learner.adopt(moved) {
                Ok(model) if !(cut && direction.moves[0].0 == 0) => slopes(&model, part)?,
                Err(Error::Interrupted) => return Err(Error::Interrupted),
                _ => base.clone(),
            };
            Ok((base.iter().zip(slopes))
                .map(|(base, slope)| (base - slope) * scale)
                .collect())
        })?;
        let finite = |values: Vec<f64>| {
            Vec::from_iter(
                values
                    .into_iter()
                    .map(|value| if value.is_finite() { value } else { 0.0 }),
            )
        };
        Ok(Self {
            slopes: finite(level),
            information: finite(information.concat()),
        })
    }

    /// Adds what was measured around the same fit on other sequences.
    pub fn merge(&mut self, other: &Self) {
        add(&mut self.slopes, &other.slopes);
        add(&mut self.information, &other.information);
    }

    /// What [`standard_errors`] gives on the data that this was measured on.
    pub fn standard_errors(&self, fit: &Fit) -> Vec<f64> {
        let parameters = fit.model.parameters();
        let directions = directions(parameters, &fit.learner);
        let entry = |a: usize, b: usize| self.information[a * directions.len() + b];
        // Where the likelihood still slopes, the parameter is held by a bound.
        let inside = |one: &usize| self.slopes[*one].abs() < 0.05 * entry(*one, *one).sqrt();
        let kept: Vec<_> = (0..directions.len()).filter(inside).collect();
        let matrix: Vec<_> = kept
            .iter()
            .flat_map(|a| kept.iter().map(|b| entry(*a, *b).midpoint(entry(*b, *a))))
            .collect();
        let covariance = (!kept.is_empty())
            .then(|| linalg::invert_positive(&matrix, kept.len()))
            .flatten();
        let kept: Vec<_> = kept.iter().map(|one| &directions[*one]).collect();
        covariance.map_or(Vec::new(), |covariance| {
            spell_out(parameters, &kept, &covariance)
        })
    }
}

/// Each number's standard error, given the covariance of the directions in units of their steps.
fn spell_out(parameters: &Parameters, directions: &[&Direction], covariance: &[f64]) -> Vec<f64> {
    let mut movers = std::collections::BTreeMap::<_, Vec<_>>::new();
    for (one, direction) in directions.iter().enumerate() {
        for &(list, index, sign) in &direction.moves {
            movers
                .entry((list, index))
                .or_default()
                .push((one, sign * direction.step));
        }
    }
    let error = |movers: &Vec<(usize, f64)>| {
        let pairs = movers.iter().flat_map(|a| {
            movers
                .iter()
                .map(move |b| a.1 * b.1 * covariance[a.0 * directions.len() + b.0])
        });
        pairs.sum::<f64>().sqrt()
    };
    let mut errors = Vec::new();
    for (number, list) in parameters.clone().lists().iter().enumerate() {
        let distinct = (0..list.values.len()).filter(|index| list.is_distinct(*index));
        errors.extend(distinct.map(|index| movers.get(&(number, index)).map_or(f64::NAN, error)));
    }
    errors
}
