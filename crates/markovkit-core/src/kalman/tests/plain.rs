//! Steps on the covariance itself against steps on its factor, up to and across their limit.

use super::*;
use crate::kalman::model::system::Law;
use crate::kalman::{Estimates, Row, State, Verdict};
use crate::random::stream;

/// A model with regular noise, whose variances are scaled by `sizes`.
fn regular_model(states: usize, width: usize, sizes: [f64; 2], seed: u64) -> Matrices {
    let mut rng = stream(seed, 0);
    let mut model = Matrices {
        control: None,
        process_noise: random_covariance(states, 2 * states, 1, &mut rng),
        ..random_model(states, width, 1, seed.is_multiple_of(2), &mut rng)
    };
    for (noise, size) in [&mut model.process_noise, &mut model.observation_noise]
        .into_iter()
        .zip(sizes)
    {
        noise.values.iter_mut().for_each(|entry| *entry *= size);
    }
    model
}

fn without_plain_steps(mut system: System) -> System {
    for part in &mut system.parts {
        if let Law::Matrices(blocks) = &mut std::sync::Arc::make_mut(part).law {
            blocks.plain = None;
        }
    }
    system
}

/// Rows with gaps, and a long stretch over which the state's variance outgrows the limit.
fn gappy(system: &System, seed: u64) -> Data {
    let width = system.signals().len();
    let mut data = Data::new(
        with_gaps(400 * width, 0.1, &mut stream(seed, 1)),
        width,
        None,
    );
    data.values[150 * width..220 * width].fill(f64::NAN);
    data
}

#[test]
fn plain_and_factored_steps_agree_to_a_tiny_share_of_a_deviation() {
    let mut plain_ends = 0;
    for seed in 0..60 {
        let (states, width) = [(2, 2), (4, 1), (6, 3), (11, 4), (18, 7)][seed as usize % 5];
        let sizes = [[1.0, 1.0], [1e-3, 1.0], [1.0, 1e-2], [1e-5, 1e-4]][seed as usize / 15];
        let system = regular_model(states, width, sizes, seed).system().unwrap();
        let (reference, mut data) = (without_plain_steps(system.clone()), gappy(&system, seed));
        data.values
            .iter_mut()
            .for_each(|value| *value *= sizes[1].sqrt());
        let mut verdicts = vec![Verdict::Kept; 400];
        verdicts[300] = Verdict::Jump;
        let tracks = Tracks {
            verdicts: Some(&verdicts),
            ..data.tracks()
        };
        let run = |system: &System| {
            let (filtered, _, ends) = system.filter_on(&tracks, false, false).unwrap();
            ([filtered, system.smooth(&tracks, false).unwrap()], ends)
        };
        let ((found, ends), (expected, factored_ends)) = (run(&system), run(&reference));
        plain_ends += usize::from(ends != factored_ends);
        // Over the long gap a mean may explode, and its rounding stays in either smoother.
        let largest = (expected[0].means.iter()).fold(0.0, |most, mean| mean.abs().max(most));
        for (found, expected) in found.iter().zip(&expected) {
            let known = (0..expected.sds.len()).filter(|&at| expected.sds[at].is_finite());
            let error = |at: usize| {
                let of_mean = (found.means[at] - expected.means[at]).abs() - 1e-13 * largest;
                of_mean.max((found.sds[at] - expected.sds[at]).abs()) / expected.sds[at]
            };
            let worst = known.map(error).max_by(f64::total_cmp).unwrap();
            assert!(worst < 1e-10, "{seed} {worst:e}");
        }
        let [found, expected] = [
            system.moments(&ends[0]),
            reference.moments(&factored_ends[0]),
        ];
        assert_close(&found.covariance, &expected.covariance, 1e-10);
    }
    assert!(plain_ends > 30, "{plain_ends}");
}

#[test]
fn a_sequence_of_many_blocks_is_smoothed_as_by_factored_steps() {
    for (states, share) in [(10, 0.0), (19, 0.1)] {
        let system = regular_model(states, 4, [1.0, 1.0], 1).system().unwrap();
        let data = Data::new(with_gaps(4 * 4500, share, &mut stream(2, 0)), 4, None);
        let [found, expected] = [system.clone(), without_plain_steps(system)]
            .map(|system| system.smooth(&data.tracks(), false).unwrap());
        assert_close(&found.means, &expected.means, 1e-10);
        assert_close(&found.sds, &expected.sds, 1e-10);
    }
}

#[test]
fn one_row_at_a_time_gives_the_bits_of_the_whole() {
    let dense = regular_model(6, 3, [1.0, 1.0], 4).system().unwrap();
    for system in [dense, moving(Motion::Velocity, 2, 0.5, 0.4)] {
        let data = gappy(&system, 1);
        let (whole, verdicts) = system.filter(&data.tracks(), true, false).unwrap();
        let (mut stepper, mut states) = (
            system.stepper(1.0, true),
            [State::default(), State::default()],
        );
        let mut one = Estimates::new(&system, 1, false);
        for (at, values) in data.values.chunks(data.width).enumerate() {
            for state in &mut states[..if at % 50 < 25 { 1 } else { 2 }] {
                let row = Row {
                    values,
                    time: None,
                    accuracy: f64::NAN,
                    inputs: &[],
                };
                let is_whole = state.rows == at;
                let verdict = stepper.step(state, row, &mut one).unwrap();
                let cells = at * system.width()..(at + 1) * system.width();
                assert!(
                    !is_whole
                        || verdict == verdicts[at]
                            && one.means == whole.means[cells.clone()]
                            && one.sds == whole.sds[cells]
                );
            }
        }
    }
}

#[test]
fn a_state_that_outgrows_a_float_is_an_error() {
    let mut model = regular_model(2, 1, [1.0, 1.0], 1);
    model.transition = matrix(2, 2, &[10.0, 1.0, 0.0, 10.0]);
    let blank = Data::new(vec![f64::NAN; 400], 1, None);
    let far = Data::new(
        vec![1.0, 2.0, 4.0, 5.0],
        1,
        Some(vec![0.0, 1.0, 2.0, 1e100]),
    );
    for (system, data) in [
        (model.system().unwrap(), blank),
        (moving(Motion::Acceleration, 1, 1.0, 1.0), far),
    ] {
        let tracks = data.tracks();
        assert!(
            system.filter(&tracks, true, false).is_err() && system.score(&tracks, true).is_err()
        );
        assert!(system.smooth(&tracks, false).is_err());
    }
}
