//! The plain reference: every state and measurement as one Gaussian vector, conditioned at once.

use std::f64::consts::TAU;

use faer::linalg::solvers::DenseSolveCore;
use faer::{Mat, MatRef};

use crate::kalman::{Matrices, Matrix};

fn at(matrix: &Matrix, step: usize) -> Mat<f64> {
    let size = matrix.rows * matrix.columns;
    let values = &matrix.values[step.min(matrix.steps() - 1) * size..][..size];
    MatRef::from_row_major_slice(values, matrix.rows, matrix.columns).to_owned()
}

fn inverse(matrix: &Mat<f64>) -> Mat<f64> {
    matrix.partial_piv_lu().inverse()
}

pub struct Posterior {
    pub means: Vec<f64>,
    pub covariances: Vec<f64>,
    pub log_likelihood: f64,
}

/// The states given all of `values`. A diffuse start is estimated by generalised least squares.
pub fn posterior(model: &Matrices, values: &[f64], inputs: &[f64]) -> Posterior {
    let (states, width) = (model.transition.rows, model.observation.rows);
    let rows = values.len() / width;
    let all = rows * states;
    let (mut mean, mut shocks) = (Mat::<f64>::zeros(all, 1), Mat::<f64>::zeros(all, all));
    let mut effect = Mat::<f64>::identity(all, all);
    for (state, &value) in model.start_mean.iter().flatten().enumerate() {
        mean[(state, 0)] = value;
    }
    if let Some(start) = &model.start_covariance {
        shocks
            .submatrix_mut(0, 0, states, states)
            .copy_from(at(start, 0));
    }
    for row in 1..rows {
        let first = row * states;
        let carried =
            at(&model.transition, row - 1) * effect.submatrix(first - states, 0, states, first);
        effect
            .submatrix_mut(first, 0, states, first)
            .copy_from(carried);
        shocks
            .submatrix_mut(first, first, states, states)
            .copy_from(at(&model.process_noise, row - 1));
        if let Some(control) = &model.control {
            let input = Mat::from_fn(control.columns, 1, |at, _| {
                inputs[(row - 1) * control.columns + at]
            });
            mean.submatrix_mut(first, 0, states, 1)
                .copy_from(at(control, row - 1) * input);
        }
    }
    let (mut mean, prior) = (&effect * mean, &effect * shocks * effect.transpose());

    let seen: Vec<usize> = (0..values.len())
        .filter(|&cell| !values[cell].is_nan())
        .collect();
    let sensors = Mat::from_fn(seen.len(), all, |cell, state| {
        let (row, channel) = (seen[cell] / width, seen[cell] % width);
        if state / states == row {
            at(&model.observation, row)[(channel, state % states)]
        } else {
            0.0
        }
    });
    let noise = Mat::from_fn(seen.len(), seen.len(), |first, second| {
        let (first, second) = (seen[first], seen[second]);
        let entry = at(&model.observation_noise, first / width)[(first % width, second % width)];
        if first / width == second / width {
            entry
        } else {
            0.0
        }
    });
    let spread = &sensors * &prior * sensors.transpose() + &noise;
    let (precision, mut log_determinant) = (inverse(&spread), spread.determinant().ln());
    let gain = &prior * sensors.transpose() * &precision;
    let mut errors = Mat::from_fn(seen.len(), 1, |cell, _| values[seen[cell]]) - &sensors * &mean;
    let left = Mat::<f64>::identity(all, all) - &gain * &sensors;
    let mut covariance = &left * prior * left.transpose() + &gain * noise * gain.transpose();
    if model.start_covariance.is_none() {
        let of_start = effect.subcols(0, states).to_owned();
        let design = &sensors * &of_start;
        let information = design.transpose() * &precision * &design;
        let start = inverse(&information) * design.transpose() * &precision * &errors;
        let lever = &of_start - &gain * &design;
        covariance += &lever * inverse(&information) * lever.transpose();
        mean += of_start * &start;
        errors -= design * start;
        log_determinant += information.determinant().ln();
    }
    let squares = (errors.transpose() * precision * &errors)[(0, 0)];
    mean += gain * errors;
    let entry = |cell: usize| {
        let (state, other) = (cell / states, cell % states);
        covariance[(state, state / states * states + other)]
    };
    Posterior {
        means: (0..all).map(|state| mean[(state, 0)]).collect(),
        covariances: (0..all * states).map(entry).collect(),
        log_likelihood: -0.5 * (seen.len() as f64 * TAU.ln() + log_determinant + squares),
    }
}
