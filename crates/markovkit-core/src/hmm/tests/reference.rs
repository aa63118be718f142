//! The textbook algorithms, one number at a time and in logarithms.

use statrs::distribution::{Continuous, Discrete, Normal, StudentsT};

use crate::hmm::{Emission, Gaussian, Parameters};
use crate::{Rows, linalg};

pub fn log_sum(logs: impl IntoIterator<Item = f64>) -> f64 {
    let logs: Vec<_> = logs.into_iter().collect();
    let peak = logs.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    if peak == f64::NEG_INFINITY {
        peak
    } else {
        peak + logs.iter().map(|log| (log - peak).exp()).sum::<f64>().ln()
    }
}

/// The density of the measured cells, from their own block of the covariance matrix.
fn gaussian(family: &Gaussian, state: usize, cells: &[f64]) -> f64 {
    let seen: Vec<_> = (0..cells.len())
        .filter(|cell| !cells[*cell].is_nan())
        .collect();
    if seen.is_empty() {
        return 0.0;
    }
    let entry = |a: usize, b: usize| match (&family.variances, &family.covariances) {
        (Some(variances), _) => variances[state][a] * f64::from(a == b),
        (_, matrices) => matrices.as_ref().unwrap().0[state][a * cells.len() + b],
    };
    let matrix: Vec<_> = seen
        .iter()
        .flat_map(|a| seen.iter().map(|b| entry(*a, *b)))
        .collect();
    let deviations: Vec<_> = seen
        .iter()
        .map(|cell| cells[*cell] - family.means[state][*cell])
        .collect();
    let solved = linalg::solve(&matrix, &deviations, seen.len()).unwrap();
    let factor = linalg::cholesky(&matrix, seen.len()).unwrap();
    let term = |index: usize| {
        deviations[index] * solved[index]
            + (std::f64::consts::TAU * factor[index * (seen.len() + 1)].powi(2)).ln()
    };
    -0.5 * (0..seen.len()).map(term).sum::<f64>()
}

fn density(emission: &Emission, state: usize, cells: &[f64]) -> f64 {
    let measured = cells
        .iter()
        .enumerate()
        .filter(|(_, value)| !value.is_nan());
    match emission {
        Emission::Categorical(family) => measured
            .map(|(_, code)| family.probabilities[state][*code as usize].ln())
            .sum(),
        Emission::Gaussian(family) => gaussian(family, state, cells),
        Emission::GaussianMixture(family) => log_sum(
            (family.weights[state].iter().zip(&family.components))
                .map(|(weight, part)| weight.ln() + gaussian(part, state, cells)),
        ),
        Emission::Poisson(family) => {
            let law = |cell: usize| {
                statrs::distribution::Poisson::new(family.rates[state][cell]).unwrap()
            };
            measured
                .map(|(cell, count)| law(cell).ln_pmf(*count as u64))
                .sum()
        }
        Emission::StudentT(family) => {
            let law = |cell: usize| {
                StudentsT::new(
                    family.means[state][cell],
                    family.scales[state][cell],
                    family.degrees[state][cell],
                )
                .unwrap()
            };
            measured.map(|(cell, value)| law(cell).ln_pdf(*value)).sum()
        }
        Emission::Regression(_) if measured.count() < cells.len() => 0.0,
        Emission::Regression(family) => {
            let slope: f64 = family.coefficients[state]
                .iter()
                .zip(&cells[1..])
                .map(|(a, b)| a * b)
                .sum();
            Normal::new(
                family.intercepts[state][0] + slope,
                family.variances[state][0].sqrt(),
            )
            .unwrap()
            .ln_pdf(cells[0])
        }
    }
}

/// One sequence's log-likelihoods by row and state, with the logarithms of the model's moves.
pub struct Trellis {
    pub start: Vec<f64>,
    pub moves: Vec<(usize, usize, f64)>,
    pub rows: Vec<Vec<f64>>,
}

/// Every answer for one sequence.
#[derive(Default)]
pub struct Truth {
    pub log_likelihood: f64,
    pub filtered: Vec<f64>,
    pub smoothed: Vec<f64>,
    pub moves: Vec<f64>,
    pub best: f64,
}

impl Trellis {
    pub fn new(model: &Parameters, rows: Rows) -> Self {
        let cells = model.cell_ranges();
        let likelihood = |row: &[f64], state| {
            (model.emissions.iter().zip(&cells))
                .map(|(emission, cells)| density(emission, state, &row[cells.clone()]))
                .sum()
        };
        Self {
            start: model.start.iter().map(|p| p.ln()).collect(),
            moves: model
                .transitions
                .entries()
                .map(|(from, to, p)| (from, to, p.ln()))
                .collect(),
            rows: rows
                .iter()
                .map(|row| {
                    (0..model.start.len())
                        .map(|state| likelihood(row, state))
                        .collect()
                })
                .collect(),
        }
    }

    /// The joint log-probability of `path` and the rows, up to each row.
    pub fn follow(&self, path: &[u32]) -> Vec<f64> {
        let mut total = 0.0;
        let step = |(row, state): (usize, &u32)| {
            let state = *state as usize;
            total += self.rows[row][state]
                + match row {
                    0 => self.start[state],
                    _ => {
                        let found = self
                            .moves
                            .binary_search_by_key(&(path[row - 1] as usize, state), |entry| {
                                (entry.0, entry.1)
                            });
                        found.map_or(f64::NEG_INFINITY, |entry| self.moves[entry].2)
                    }
                };
            total
        };
        path.iter().enumerate().map(step).collect()
    }

    /// Every path with its joint log-probability.
    pub fn enumerate(&self) -> Vec<(Vec<u32>, f64)> {
        let (states, rows) = (self.start.len() as u32, self.rows.len() as u32);
        let path = |number: u32| {
            (0..rows)
                .map(|row| number / states.pow(row) % states)
                .collect::<Vec<_>>()
        };
        let scored = |path: Vec<u32>| (path.clone(), *self.follow(&path).last().unwrap());
        (0..states.pow(rows)).map(path).map(scored).collect()
    }

    /// Carries `logs` one row on, or back, combining the ways with `combine`.
    fn carry(&self, logs: &[f64], back: bool, combine: fn(Vec<f64>) -> f64) -> Vec<f64> {
        let mut ways = vec![Vec::new(); logs.len()];
        for &(from, to, log) in &self.moves {
            let (source, target) = if back { (to, from) } else { (from, to) };
            ways[target].push(logs[source] + log);
        }
        ways.into_iter().map(combine).collect()
    }

    pub fn truth(&self) -> Truth {
        let add =
            |a: &[f64], b: &[f64]| -> Vec<f64> { a.iter().zip(b).map(|(a, b)| a + b).collect() };
        let highest = |logs: Vec<f64>| logs.into_iter().fold(f64::NEG_INFINITY, f64::max);
        let normalised = |logs: Vec<f64>| -> (Vec<f64>, f64) {
            let total = log_sum(logs.clone());
            (logs.iter().map(|log| log - total).collect(), total)
        };
        let mut truth = Truth {
            moves: vec![0.0; self.moves.len()],
            ..Truth::default()
        };
        let (mut predicted, mut reached, mut forward) =
            (self.start.clone(), self.start.clone(), Vec::new());
        for row in &self.rows {
            let ((belief, gain), scores) = (normalised(add(&predicted, row)), add(&reached, row));
            (predicted, reached) = (
                self.carry(&belief, false, log_sum),
                self.carry(&scores, false, highest),
            );
            (truth.log_likelihood, truth.best) = (truth.log_likelihood + gain, highest(scores));
            truth.filtered.extend(belief.iter().map(|log| log.exp()));
            forward.push(belief);
        }
        let (mut future, mut smoothed) = (vec![0.0; self.start.len()], Vec::new());
        for row in (0..self.rows.len()).rev() {
            smoothed.push(normalised(add(&forward[row], &future)).0);
            let (onward, _) = normalised(add(&future, &self.rows[row]));
            if row > 0 {
                let (shares, _) = normalised(
                    self.moves
                        .iter()
                        .map(|&(from, to, log)| forward[row - 1][from] + log + onward[to])
                        .collect(),
                );
                truth
                    .moves
                    .iter_mut()
                    .zip(shares)
                    .for_each(|(count, share)| *count += share.exp());
            }
            future = self.carry(&onward, true, log_sum);
        }
        truth.smoothed = smoothed
            .iter()
            .rev()
            .flatten()
            .map(|log| log.exp())
            .collect();
        truth
    }
}
