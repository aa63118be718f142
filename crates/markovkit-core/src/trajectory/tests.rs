use rand::RngExt;

use std::assert_matches;

use super::*;
use crate::kalman::{Axis, Motion, System, Tracks};
use crate::random::stream;
use crate::{Error, Result, Rows, Sequences, linalg};

fn fit_one(
    times: &[f64],
    values: &[f64],
    weights: Option<&[f64]>,
    powers: &[f64],
) -> Result<Result<Curve, Unfit>> {
    let bounds = [0, values.len()];
    let sequences = Sequences::new(Rows::new(values, 1), &bounds);
    let observations = Observations {
        sequences,
        times,
        origins: &[0.0],
        tick: 1.0,
        weights,
    };
    Ok(fit(&observations, &Powers::new(powers)?)?.remove(0))
}

#[track_caller]
fn assert_close(found: f64, expected: f64, tolerance: f64) {
    assert!(
        (found - expected).abs() <= tolerance * expected.abs(),
        "{found} is not {expected}"
    );
}

#[test]
fn weighted_fits_match_the_normal_equations_where_those_are_safe() {
    let choices: [&[f64]; 5] = [
        &[0.0],
        &[0.0, 1.0, 2.0],
        &[0.0, 2.0],
        &[-1.0, 0.0, 0.5],
        &[1.0, 3.0],
    ];
    for (seed, powers) in (0..).zip(choices) {
        for rows in [9, 2500] {
            let (mut rng, size) = (stream(seed, 0), powers.len());
            let times =
                Vec::from_iter((0..rows).map(|row| 0.5 + 4.0 * f64::from(row) / f64::from(rows)));
            let mut values =
                Vec::from_iter(times.iter().map(|time| time * time + rng.random::<f64>()));
            let mut weights = Vec::from_iter(times.iter().map(|_| rng.random_range(0.1..3.0)));
            (values[2], weights[5]) = (f64::NAN, 0.0);
            let curve = fit_one(&times, &values, Some(&weights), powers)
                .unwrap()
                .unwrap();

            let sum = |term: &dyn Fn(usize) -> f64| -> f64 {
                (0..times.len())
                    .filter(|&row| row != 2)
                    .map(|row| weights[row] * term(row))
                    .sum()
            };
            let gram = (0..size * size)
                .map(|at| sum(&|row| times[row].powf(powers[at / size] + powers[at % size])));
            let inverse = linalg::invert_positive(&Vec::from_iter(gram), size).unwrap();
            let lever = |place: usize, time: f64| -> f64 {
                (0..size)
                    .map(|at| inverse[place * size + at] * time.powf(powers[at]))
                    .sum()
            };
            let expected = Vec::from_iter(
                (0..size).map(|place| sum(&|row| lever(place, times[row]) * values[row])),
            );
            let fitted = |time: f64| {
                (0..size)
                    .map(|at| expected[at] * time.powf(powers[at]))
                    .sum::<f64>()
            };
            let variance = sum(&|row| (values[row] - fitted(times[row])).powi(2))
                / (times.len() - 2 - size) as f64;
            let basis = Powers::new(powers).unwrap();
            for place in 0..size {
                let found = curve.coefficient(&basis, place);
                assert_close(found.value, expected[place], 1e-8);
                assert_close(
                    found.std_error,
                    (variance * inverse[place * size + place]).sqrt(),
                    1e-8,
                );
            }
            assert_close(
                curve.at(&basis, 7.0, 1).value,
                (fitted(7.0001) - fitted(6.9999)) / 0.0002,
                1e-7,
            );
        }
    }
}

#[test]
fn the_acceleration_smoother_without_process_noise_is_the_least_squares_quadratic() {
    let mut rng = stream(1, 0);
    let times =
        crate::random::cumulative(&Vec::from_iter((0..60).map(|_| rng.random_range(0.1..1.0))));
    let values = Vec::from_iter(
        times
            .iter()
            .map(|time| 5.0 + 0.4 * time * time + 3.0 * rng.random::<f64>()),
    );
    let curve = fit_one(&times, &values, None, &[0.0, 1.0, 2.0])
        .unwrap()
        .unwrap();
    let axis = Axis {
        process_sd: 0.0,
        observation_sd: curve.residual_sd(),
        uses_accuracy: false,
    };
    let tracks = Tracks {
        times: Some(&times),
        ..Tracks::new(Sequences::new(Rows::new(&values, 1), &[0, 60]))
    };
    let smoothed = System::from_motion(Motion::Acceleration, &[axis])
        .smooth(&tracks, false)
        .unwrap();
    for at in 0..180 {
        let expected = curve.at(
            &Powers::new(&[0.0, 1.0, 2.0]).unwrap(),
            times[at / 3],
            at % 3,
        );
        assert_close(smoothed.means[at], expected.value, 1e-9);
        assert_close(smoothed.sds[at], expected.std_error, 1e-9);
    }
}

#[test]
fn large_times_keep_the_curve_exact() {
    let times = Vec::from_iter((0..20).map(|row| 1.7e9 + f64::from(row)));
    let values = Vec::from_iter((0..20).map(|row| 2.0 + 0.5 * f64::from(row * row)));
    let curve = fit_one(&times, &values, None, &[0.0, 1.0, 2.0])
        .unwrap()
        .unwrap();
    assert_close(
        curve
            .at(&Powers::new(&[0.0, 1.0, 2.0]).unwrap(), 1.7e9 + 30.0, 0)
            .value,
        452.0,
        1e-13,
    );
    assert!(
        curve
            .log_likelihood(curve.rows, curve.residual_squares)
            .is_finite()
    );
}

#[test]
fn what_cannot_be_fitted_says_why() {
    let values = [1.0, 2.0, 3.0, 4.0];
    let repeated = fit_one(&[1.0, 1.0, 2.0, 2.0], &values, None, &[0.0, 1.0, 2.0]);
    assert_eq!(repeated, Ok(Err(Unfit::TooFewTimes(2))));
    let mirrored = fit_one(&[-3.0, -3.0, 3.0, 3.0], &values, None, &[0.0, 2.0]);
    assert_eq!(mirrored, Ok(Err(Unfit::Degenerate)));
    let at_zero = fit_one(&[0.0, 1.0, 2.0, 3.0], &values, None, &[-1.0]);
    assert_matches!(at_zero, Err(Error::Row { row: 0, .. }));
}
