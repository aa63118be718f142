//! The filter and smoother against a dense joint Gaussian, and learning against simulated truth.

mod exact;
mod joint;
mod learning;
mod robust;

use rand::RngExt;

use super::{Axis, Matrix, Motion, System, Tracks};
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
struct Data {
    values: Vec<f64>,
    width: usize,
    bounds: Vec<usize>,
    times: Option<Vec<f64>>,
}

impl Data {
    fn new(values: Vec<f64>, width: usize, times: Option<Vec<f64>>) -> Self {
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

    fn tracks(&self) -> Tracks<'_> {
        let sequences = Sequences::new(Rows::new(&self.values, self.width), &self.bounds);
        Tracks {
            times: self.times.as_deref(),
            ..Tracks::new(sequences)
        }
    }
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
fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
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
