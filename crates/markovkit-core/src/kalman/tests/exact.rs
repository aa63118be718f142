use proptest::prelude::{ProptestConfig, proptest};
use proptest::test_runner::RngSeed;

use super::joint::posterior;
use super::*;
use crate::kalman::State;
use crate::random::stream;

/// Holds the smoother, the likelihood and the filter's last row to the reference.
fn assert_matches(system: &System, tracks: &Tracks<'_>, model: &Matrices, tolerance: f64) {
    let inputs = tracks.inputs.map_or(&[][..], |inputs| inputs.values());
    let expected = posterior(model, tracks.sequences.rows().values(), inputs);
    let (states, width) = (system.states(), system.width());
    let smoothed = system.smooth(tracks, true).unwrap();
    let state_cells =
        |cells: &[f64]| Vec::from_iter(cells.chunks(width).flat_map(|row| row[..states].to_vec()));
    assert_close(&state_cells(&smoothed.means), &expected.means, tolerance);
    assert_close(&smoothed.covariances, &expected.covariances, tolerance);
    let diagonal = |(at, line): (usize, &[f64])| line[at % states].sqrt();
    let sds = Vec::from_iter(
        expected
            .covariances
            .chunks(states)
            .enumerate()
            .map(diagonal),
    );
    assert_close(&state_cells(&smoothed.sds), &sds, tolerance);
    let score = system.score(tracks, false).unwrap()[0];
    assert_close(
        &[score.evidence.log_likelihood()],
        &[expected.log_likelihood],
        tolerance,
    );
    let (filtered, _) = system.filter(tracks, false, true).unwrap();
    let last = |cells: &[f64], size: usize| cells[cells.len() - size..].to_vec();
    assert_close(
        &last(&filtered.means, width),
        &last(&smoothed.means, width),
        1e-12,
    );
    assert_close(
        &last(&filtered.sds, width),
        &last(&smoothed.sds, width),
        1e-9,
    );
    let area = states * states;
    assert_close(
        &last(&filtered.covariances, area),
        &last(&smoothed.covariances, area),
        1e-9,
    );
}

/// A motion's matrices, from the integrals that define them.
fn motion_matrices(states: usize, times: &[f64], process_sd: f64, observation_sd: f64) -> Matrices {
    let factorial = |n: usize| [1.0, 1.0, 2.0][n];
    let stack = |entry: &dyn Fn(f64, usize, usize) -> f64| {
        let cells = times
            .windows(2)
            .flat_map(|pair| (0..states * states).map(move |at| (pair[1] - pair[0], at)));
        matrix(
            states,
            states,
            &Vec::from_iter(cells.map(|(gap, at)| entry(gap, at / states, at % states))),
        )
    };
    Matrices {
        transition: stack(&|gap, row, column| {
            column
                .checked_sub(row)
                .map_or(0.0, |power| gap.powi(power as i32) / factorial(power))
        }),
        process_noise: stack(&|gap, row, column| {
            let (first, second) = (states - 1 - row, states - 1 - column);
            let power = (first + second + 1) as f64;
            process_sd.powi(2) * gap.powf(power) / (power * factorial(first) * factorial(second))
        }),
        observation: matrix(1, states, &[1.0, 0.0, 0.0][..states]),
        observation_noise: matrix(1, 1, &[observation_sd.powi(2)]),
        control: None,
        start_mean: None,
        start_covariance: None,
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 150, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_model_matches_the_joint_gaussian(
        states in 1..10_usize, width in 1..4_usize, varying: bool, diffuse: bool, seed: u64,
    ) {
        let (mut rng, rows) = (stream(seed, 0), 14);
        let states = if diffuse { states.min(2 * width + 1) } else { states };
        let model = random_model(states, width, if varying { rows } else { 1 }, diffuse, &mut rng);
        let data = Data::new(with_gaps(rows * width, 0.15, &mut rng), width, None);
        let inputs = with_gaps(rows * 2, 0.0, &mut rng);
        let tracks = Tracks { inputs: Some(Rows::new(&inputs, 2)), ..data.tracks() };
        assert_matches(&model.system().unwrap(), &tracks, &model, 1e-8);
    }

    #[test]
    fn motions_match_the_joint_gaussian(motion in 0..3_usize, process_sd in 0.0..1.0, seed: u64) {
        let mut rng = stream(seed, 0);
        let mut times = uneven_times(12, &mut rng);
        times[6] = times[5];
        let model = motion_matrices(motion + 1, &times, process_sd, 1.5);
        let data = Data::new(with_gaps(12, 0.15, &mut rng), 1, Some(times));
        assert_matches(&moving(Motion::ALL[motion], 1, process_sd, 1.5), &data.tracks(), &model, 1e-8);
    }
}

#[test]
fn a_wide_state_matches_the_joint_gaussian() {
    for states in [27, 37] {
        let mut rng = stream(2, 0);
        let model = Matrices {
            control: None,
            ..random_model(states, 5, 1, false, &mut rng)
        };
        let data = Data::new(with_gaps(30, 0.1, &mut rng), 5, None);
        assert_matches(&model.system().unwrap(), &data.tracks(), &model, 1e-9);
    }
}

#[test]
fn an_exactly_measured_moving_average_matches_the_joint_gaussian() {
    let model = Matrices {
        transition: matrix(2, 2, &[0.0, 1.0, 0.0, 0.0]),
        observation: matrix(1, 2, &[1.0, 0.0]),
        process_noise: matrix(2, 2, &[1.0, 0.4, 0.4, 0.16]),
        observation_noise: matrix(1, 1, &[0.0]),
        control: None,
        start_mean: None,
        start_covariance: Some(matrix(2, 2, &[1.16, 0.4, 0.4, 0.16])),
    };
    let data = Data::new(with_gaps(80, 0.0, &mut stream(3, 0)), 1, None);
    let smoothed = model
        .system()
        .unwrap()
        .smooth(&data.tracks(), true)
        .unwrap();
    let expected = posterior(&model, &data.values, &[]);
    assert_close(&smoothed.means, &expected.means, 1e-12);
    assert_close(&smoothed.covariances, &expected.covariances, 1e-12);
}

#[test]
fn remembered_gains_and_blocks_change_no_bit() {
    let (mut rng, system) = (stream(4, 0), moving(Motion::Acceleration, 2, 0.3, 1.0));
    let lengths = [300, 300, 120, 0, 300, 9000, 300, 300, 1];
    let mut data = Data::new(
        with_gaps(2 * lengths.iter().sum::<usize>(), 0.0, &mut rng),
        2,
        None,
    );
    data.bounds = (0..=lengths.len())
        .map(|count| lengths[..count].iter().sum())
        .collect();
    for cell in [1500, 5000, 5001, 20_300] {
        data.values[cell] = f64::NAN;
    }
    let smoothed = system.smooth(&data.tracks(), true).unwrap();
    let (filtered, _) = system.filter(&data.tracks(), true, false).unwrap();
    for ends in data.bounds.windows(2) {
        let alone = Data::new(data.values[2 * ends[0]..2 * ends[1]].to_vec(), 2, None);
        let cells = 6 * ends[0]..6 * ends[1];
        let expected = system.smooth(&alone.tracks(), false).unwrap();
        assert!(
            smoothed.means[cells.clone()] == expected.means
                && smoothed.sds[cells.clone()] == expected.sds
        );
        let (expected, _) = system.filter(&alone.tracks(), true, false).unwrap();
        assert!(
            filtered.means[cells.clone()] == expected.means && filtered.sds[cells] == expected.sds
        );
    }
}

#[test]
fn a_convoy_gives_the_bits_of_its_tracks_alone() {
    let lengths = [40, 33, 40, 1, 2, 17, 40, 39, 5, 40];
    let mut data = Data::new(
        with_gaps(2 * lengths.iter().sum::<usize>(), 0.0, &mut stream(4, 1)),
        2,
        None,
    );
    data.bounds = (0..=lengths.len())
        .map(|count| lengths[..count].iter().sum())
        .collect();
    for ends in data.bounds.windows(2).filter(|ends| ends[1] - ends[0] > 9) {
        data.values[2 * (ends[0] + 9)] = f64::NAN;
    }
    for motion in Motion::ALL {
        let system = moving(motion, 2, 0.3, 3.0);
        let run = |data: &Data| {
            let estimates = [
                system.filter(&data.tracks(), true, false).unwrap().0,
                system.smooth(&data.tracks(), false).unwrap(),
            ];
            (estimates, system.advance(&data.tracks(), true).unwrap())
        };
        let (mut together, (scores, states)) = run(&data);
        assert!(together.iter().all(|estimates| estimates.sd_rows.is_some()));
        together
            .iter_mut()
            .for_each(crate::kalman::Estimates::unshare);
        for (sequence, ends) in data.bounds.windows(2).enumerate() {
            let (alone, (score, state)) = run(&Data::new(
                data.values[2 * ends[0]..2 * ends[1]].to_vec(),
                2,
                None,
            ));
            assert_eq!(
                (&score[0], &state[0]),
                (&scores[sequence], &states[sequence])
            );
            let cells = system.states() * ends[0]..system.states() * ends[1];
            for (alone, together) in alone.iter().zip(&together) {
                assert_eq!(alone.means, together.means[cells.clone()]);
                assert_eq!(alone.sds, together.sds[cells.clone()]);
            }
        }
    }
}

#[test]
fn legs_on_several_cores_end_where_one_filter_does() {
    // The last never forgets its start, and the second not within a gap.
    for (process_sd, gap) in [(0.5, 0..0), (0.5, 40_000..60_000), (0.0, 0..0)] {
        let system = moving(Motion::Velocity, 2, process_sd, 2.0);
        let (mut data, _) = Data::drawn(&system, uneven_times(70_000, &mut stream(5, 1)), 5);
        data.values
            .iter_mut()
            .skip(99)
            .step_by(997)
            .for_each(|value| *value += 1e3);
        data.values[2 * gap.start..2 * gap.end].fill(f64::NAN);
        let (scores, ends) = system.advance(&data.tracks(), true).unwrap();
        let (mut alone, mut state) = (crate::kalman::Score::default(), vec![State::default()]);
        for first in (0..70_000).step_by(2000) {
            let times = data
                .times
                .as_ref()
                .map(|times| times[first..][..2000].to_vec());
            let piece = Data::new(data.values[2 * first..][..4000].to_vec(), 2, times);
            let tracks = Tracks {
                resume: Some(&state),
                ..piece.tracks()
            };
            let (score, next) = system.advance(&tracks, true).unwrap();
            alone += score[0];
            state = next;
        }
        assert!(alone.rejected > 90 && alone.rejected == scores[0].rejected);
        let likelihoods = [scores[0], alone].map(|score| [score.evidence.log_likelihood()]);
        assert_close(&likelihoods[0], &likelihoods[1], 1e-12);
        let [found, expected] = [&ends, &state].map(|states| system.moments(&states[0]));
        assert_close(&found.mean, &expected.mean, 1e-14);
        assert_close(&found.covariance, &expected.covariance, 1e-11);
    }
}

#[test]
fn a_long_sequence_is_smoothed_the_same_backwards() {
    let (mut rng, system) = (stream(5, 0), moving(Motion::Velocity, 1, 0.5, 2.0));
    let (data, _) = Data::drawn(&system, uneven_times(7000, &mut rng), 5);
    let times = data
        .times
        .iter()
        .flatten()
        .rev()
        .map(|time| -time)
        .collect();
    let reversed = Data::new(data.values.iter().rev().copied().collect(), 1, Some(times));
    let [forth, back] = [data, reversed].map(|data| system.smooth(&data.tracks(), false).unwrap());
    let positions = |cells: &[f64]| Vec::from_iter(cells.iter().copied().step_by(2));
    let turned = |cells: &[f64]| Vec::from_iter(positions(cells).into_iter().rev());
    assert_close(&positions(&forth.means), &turned(&back.means), 1e-13);
    assert_close(&positions(&forth.sds), &turned(&back.sds), 1e-10);
}

#[test]
fn stopping_and_resuming_gives_the_same_bits() {
    let system = moving(Motion::Velocity, 2, 0.5, 2.0);
    let (mut data, _) = Data::drawn(&system, even_times(400), 6);
    data.values[2 * 299..]
        .iter_mut()
        .for_each(|value| *value += 1e4);
    let (whole, _) = system.filter(&data.tracks(), true, false).unwrap();
    for cut in [0, 1, 200, 301] {
        let piece = |rows: std::ops::Range<usize>| {
            Data::new(
                data.values[2 * rows.start..2 * rows.end].to_vec(),
                2,
                Some(even_times(400)[rows].to_vec()),
            )
        };
        let (_, states): (_, Vec<State>) = system.advance(&piece(0..cut).tracks(), true).unwrap();
        let rest = piece(cut..400);
        let (resumed, _) = system
            .filter(
                &Tracks {
                    resume: Some(&states),
                    ..rest.tracks()
                },
                true,
                false,
            )
            .unwrap();
        assert!(resumed.means == whole.means[4 * cut..] && resumed.sds == whole.sds[4 * cut..]);
    }
}

#[test]
fn a_gap_of_a_month_leaves_two_tracks_that_know_nothing_of_each_other() {
    let system = moving(Motion::Acceleration, 1, 0.2, 0.01);
    let (data, _) = Data::drawn(&system, even_times(40), 7);
    let times = (0..40)
        .map(|row| f64::from(row) + if row < 20 { 0.0 } else { 3e6 })
        .collect();
    let joined = Data {
        times: Some(times),
        ..data.clone()
    };
    let apart = Data {
        bounds: vec![0, 20, 40],
        ..data
    };
    let [joined, apart] = [joined, apart].map(|data| system.smooth(&data.tracks(), false).unwrap());
    assert_close(&joined.means, &apart.means, 1e-6);
    assert_close(&joined.sds, &apart.sds, 1e-5);
}

#[test]
fn a_huge_start_with_tiny_noise_is_as_good_as_a_diffuse_one() {
    let mut model = motion_matrices(3, &[0.0, 1.0], 1e-7, 1e-6);
    let diffuse = model.system().unwrap();
    model.start_covariance = Some(matrix(
        3,
        3,
        &[1e10, 0.0, 0.0, 0.0, 1e10, 0.0, 0.0, 0.0, 1e10],
    ));
    let (data, _) = Data::drawn(&diffuse, even_times(100), 8);
    let [huge, diffuse] = [model.system().unwrap(), diffuse]
        .map(|system| system.smooth(&data.tracks(), true).unwrap());
    assert_close(&huge.means, &diffuse.means, 1e-8);
    assert_close(&huge.covariances, &diffuse.covariances, 1e-8);
}

#[test]
fn a_long_track_without_process_noise_is_as_sure_at_its_start_as_at_its_end() {
    let data = Data::new(vec![0.0; 100_000], 1, None);
    let sds = moving(Motion::Acceleration, 1, 0.0, 1.0)
        .smooth(&data.tracks(), false)
        .unwrap()
        .sds;
    for state in 0..3 {
        assert_close(&[sds[state]], &[sds[3 * 99_999 + state]], 1e-5);
    }
}

#[test]
fn what_too_few_rows_leave_open_has_an_infinite_deviation() {
    let data = Data::new(vec![3.0, f64::NAN, 7.0], 1, None);
    let smoothed = moving(Motion::Acceleration, 1, 0.0, 2.0)
        .smooth(&data.tracks(), false)
        .unwrap();
    let (unknown, slope_sd) = (f64::INFINITY, 2.0_f64.sqrt());
    // Halfway between two points, a parabola's slope is that of their chord.
    let expected = [
        2.0, unknown, unknown, unknown, slope_sd, unknown, 2.0, unknown, unknown,
    ];
    assert_close(&smoothed.sds, &expected, 1e-12);
    assert_close(
        &[smoothed.means[0], smoothed.means[4], smoothed.means[6]],
        &[3.0, 2.0, 7.0],
        1e-12,
    );
}

#[test]
fn independent_axes_are_found_in_any_order_of_states() {
    let kronecker = |block: [f64; 4]| {
        let entry = |at: usize| {
            if at / 4 % 2 == at % 2 {
                block[at / 8 * 2 + at % 4 / 2]
            } else {
                0.0
            }
        };
        matrix(4, 4, &Vec::from_iter((0..16).map(entry)))
    };
    let model = Matrices {
        transition: kronecker([1.0, 1.0, 0.0, 1.0]),
        process_noise: kronecker([0.25, 0.5, 0.5, 1.0]),
        observation: matrix(2, 4, &[0.0, 2.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0]),
        observation_noise: matrix(2, 2, &[1.0, 0.0, 0.0, 3.0]),
        ..motion_matrices(1, &[0.0, 1.0], 1.0, 1.0)
    };
    let (system, data) = (
        model.system().unwrap(),
        Data::new(with_gaps(24, 0.1, &mut stream(9, 0)), 2, None),
    );
    assert_eq!((system.small, system.signals()), (Some(2), &[4, 0][..]));
    assert_matches(&system, &data.tracks(), &model, 1e-9);
    let smoothed = system.smooth(&data.tracks(), false).unwrap();
    assert_close(
        &[smoothed.means[4], smoothed.sds[4]],
        &[2.0 * smoothed.means[1], 2.0 * smoothed.sds[1]],
        1e-12,
    );
}
