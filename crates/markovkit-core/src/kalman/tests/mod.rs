//! The filter and smoother against a dense joint Gaussian, and learning against simulated truth.

mod exact;
mod joint;
mod learning;
mod plain;
mod robust;

use rand::RngExt;

use super::{Axis, Matrices, Matrix, Motion, System, Tracks};
use crate::random::{Rng, normal};
use crate::{Rows, Sequences};

fn matrix(rows: usize, columns: usize, values: &[f64]) -> Matrix {
    Matrix {
        values: values.to_vec(),
        rows,
        columns,
    }
}

fn moving(motion: Motion, axes: usize, process_sd: f64, observation_sd: f64) -> System {
    let axis = Axis {
        process_sd,
        observation_sd,
        uses_accuracy: true,
    };
    System::from_motion(motion, &vec![axis; axes])
}

/// Owns what [`Tracks`] borrows.
#[derive(Clone)]
pub(super) struct Data {
    values: Vec<f64>,
    width: usize,
    pub bounds: Vec<usize>,
    times: Option<Vec<f64>>,
}

impl Data {
    pub fn new(values: Vec<f64>, width: usize, times: Option<Vec<f64>>) -> Self {
        let bounds = vec![0, values.len() / width];
        Self {
            values,
            width,
            bounds,
            times,
        }
    }

    /// One sequence drawn from `system` at `times`, and its true states.
    fn drawn(system: &System, times: Vec<f64>, seed: u64) -> (Self, Vec<f64>) {
        let width = system.signals().len();
        let mut data = Self::new(vec![0.0; times.len() * width], width, Some(times));
        let drawn = system
            .simulate(&data.tracks(), &vec![0.0; system.states()], seed)
            .unwrap();
        data.values = drawn.measurements;
        (data, drawn.states)
    }

    pub fn tracks(&self) -> Tracks<'_> {
        let sequences = Sequences::new(Rows::new(&self.values, self.width), &self.bounds);
        Tracks {
            times: self.times.as_deref(),
            ..Tracks::new(sequences)
        }
    }
}

fn random_matrix(rows: usize, columns: usize, steps: usize, size: f64, rng: &mut Rng) -> Matrix {
    matrix(
        rows,
        columns,
        &Vec::from_iter((0..steps * rows * columns).map(|_| size * normal(rng))),
    )
}

fn random_covariance(size: usize, rank: usize, steps: usize, rng: &mut Rng) -> Matrix {
    let roots = random_matrix(size, rank, steps, 1.0, rng).values;
    let entry = |cell: usize| {
        let (row, column) = (cell / size, cell / (size * size) * size + cell % size);
        (0..rank)
            .map(|at| roots[row * rank + at] * roots[column * rank + at])
            .sum()
    };
    matrix(
        size,
        size,
        &Vec::from_iter((0..steps * size * size).map(entry)),
    )
}

pub(super) fn random_model(
    states: usize,
    width: usize,
    steps: usize,
    diffuse: bool,
    rng: &mut Rng,
) -> Matrices {
    let mut transition = random_matrix(states, states, steps, 0.5 / (states as f64).sqrt(), rng);
    for (at, entry) in transition.values.iter_mut().enumerate() {
        *entry += if at / states % states == at % states {
            0.5
        } else {
            0.0
        };
    }
    // The reference loses its digits if the state explodes.
    for row in transition.values.chunks_exact_mut(states) {
        let length = row.iter().map(|entry| entry * entry).sum::<f64>().sqrt();
        row.iter_mut().for_each(|entry| *entry *= 0.9 / length);
    }
    Matrices {
        transition,
        observation: random_matrix(width, states, steps, 1.0, rng),
        process_noise: random_covariance(states, rng.random_range(1..=states), steps, rng),
        observation_noise: random_covariance(width, width + 2, steps, rng),
        control: Some(random_matrix(states, 2, steps, 1.0, rng)),
        start_mean: Some(random_matrix(states, 1, 1, 1.0, rng).values),
        start_covariance: (!diffuse).then(|| random_covariance(states, states, 1, rng)),
    }
}

pub(super) fn with_gaps(cells: usize, share: f64, rng: &mut Rng) -> Vec<f64> {
    (0..cells)
        .map(|_| {
            if rng.random_bool(share) {
                f64::NAN
            } else {
                3.0 * normal(rng)
            }
        })
        .collect()
}

fn even_times(rows: usize) -> Vec<f64> {
    (0..rows).map(|row| row as f64).collect()
}

fn uneven_times(rows: usize, rng: &mut Rng) -> Vec<f64> {
    crate::random::cumulative(&Vec::from_iter(
        (0..rows).map(|_| rng.random_range(0.2..2.0)),
    ))
}

#[track_caller]
pub(super) fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(found.len(), expected.len());
    let size = expected
        .iter()
        .filter(|x| x.is_finite())
        .fold(0.0, |most, x| x.abs().max(most));
    for (at, (found, expected)) in found.iter().zip(expected).enumerate() {
        let is_close = found == expected || (found - expected).abs() <= tolerance * size;
        assert!(is_close, "item {at} is {found}, not {expected}");
    }
}
