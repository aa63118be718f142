use super::*;
use crate::kalman::Matrices;
use crate::kalman::learn::{Group, MotionFit, Unknown, fit_matrices, fit_motion};
use crate::random::stream;

pub fn fit(data: &Data, motions: &[Motion], given: (Option<f64>, Option<f64>)) -> MotionFit {
    let group = Group {
        channels: (0..data.width).collect(),
        process_sd: given.0,
        observation_sd: given.1,
        uses_accuracy: false,
    };
    fit_motion(&data.tracks(), motions, &[group], true).unwrap()
}

pub fn estimates(fit: &MotionFit) -> [f64; 2] {
    [
        fit.noises[0].process_sd.estimate,
        fit.noises[0].observation_sd.estimate,
    ]
}

#[test]
fn each_motion_is_recognised_and_no_nearby_noise_is_likelier() {
    for (motion, rows) in Motion::ALL.into_iter().zip([20_000, 1500, 1500]) {
        let (data, _) = Data::drawn(
            &moving(motion, 2, 0.4, 2.0),
            uneven_times(rows, &mut stream(1, 0)),
            1,
        );
        let likelihood = |[process, observation]: [f64; 2]| {
            moving(motion, 2, process, observation)
                .evidence(&data.tracks())
                .unwrap()
                .log_likelihood()
        };
        for given in [(None, None), (Some(0.4), None), (None, Some(2.0))] {
            let fit = fit(
                &data,
                if given == (None, None) {
                    &Motion::ALL
                } else {
                    std::slice::from_ref(&motion)
                },
                given,
            );
            assert_eq!(fit.motion, motion);
            assert_close(&estimates(&fit), &[0.4, 2.0], 0.04);
            for free in (0..2).filter(|&at| [given.0, given.1][at].is_none()) {
                for factor in [0.999, 1.001] {
                    let mut nearby = estimates(&fit);
                    nearby[free] *= factor;
                    assert!(likelihood(nearby) < likelihood(estimates(&fit)));
                }
            }
        }
    }
}

#[test]
fn intervals_of_the_noise_and_of_the_state_cover_the_truth() {
    let (mut noise_covered, mut state_covered) = (0, 0);
    for seed in 0..200 {
        let (data, truth) = Data::drawn(
            &moving(Motion::Velocity, 1, 0.5, 2.0),
            even_times(400),
            seed,
        );
        let fit = fit(&data, &[Motion::Velocity], (None, None));
        for (learnt, truth) in [
            (fit.noises[0].process_sd, 0.5),
            (fit.noises[0].observation_sd, 2.0),
        ] {
            noise_covered +=
                usize::from((learnt.estimate - truth).abs() < 1.96 * learnt.std_error.unwrap());
        }
        let [process, observation] = estimates(&fit);
        let smoothed = moving(Motion::Velocity, 1, process, observation)
            .smooth(&data.tracks(), false)
            .unwrap();
        state_covered += (0..800)
            .filter(|&at| (smoothed.means[at] - truth[at]).abs() < 1.96 * smoothed.sds[at])
            .count();
    }
    assert!(
        (365..=392).contains(&noise_covered),
        "{noise_covered} of 400"
    );
    assert!(
        (0.94..0.96).contains(&(state_covered as f64 / 160_000.0)),
        "{state_covered}"
    );
}

#[test]
fn other_units_give_the_same_model() {
    let (data, _) = Data::drawn(
        &moving(Motion::Velocity, 1, 0.5, 2.0),
        uneven_times(300, &mut stream(2, 0)),
        2,
    );
    let [process, observation] = estimates(&fit(&data, &Motion::ALL, (None, None)));
    for (scale, shift, pace) in [(1e-9, 0.0, 1.0), (1e9, 0.0, 1e6), (1.0, 1e9, 1e-6_f64)] {
        let values = data
            .values
            .iter()
            .map(|value| value * scale + shift)
            .collect();
        let times = data
            .times
            .iter()
            .flatten()
            .map(|time| time * pace)
            .collect();
        let found = estimates(&fit(
            &Data::new(values, 1, Some(times)),
            &Motion::ALL,
            (None, None),
        ));
        assert_close(
            &[found[0] / scale * pace.powf(1.5), found[1] / scale],
            &[process, observation],
            1e-5,
        );
    }
}

#[test]
fn data_without_noise_gives_the_exact_curve() {
    let curves: [fn(f64) -> f64; 4] = [|_| 0.0, |_| 7.3, |t| 0.1 - 0.7 * t, |t| 3.0 + 0.3 * t * t];
    for (curve, motion) in curves.into_iter().zip([0, 0, 1, 2]) {
        let times = uneven_times(200, &mut stream(3, 0));
        let data = Data::new(times.iter().copied().map(curve).collect(), 1, Some(times));
        let fit = fit(&data, &Motion::ALL, (None, None));
        assert_eq!(fit.motion, Motion::ALL[motion]);
        assert!(
            fit.verdicts
                .iter()
                .all(|&verdict| verdict == crate::kalman::Verdict::Kept)
        );
        let [process, observation] = estimates(&fit);
        let smoothed = moving(fit.motion, 1, process, observation)
            .smooth(&data.tracks(), false)
            .unwrap();
        assert_close(
            &Vec::from_iter(smoothed.means.into_iter().step_by(motion + 1)),
            &data.values,
            1e-13,
        );
    }
}

#[test]
fn the_check_notices_a_wrong_motion_and_a_wrong_noise() {
    let right = moving(Motion::Velocity, 1, 0.5, 2.0);
    let (data, _) = Data::drawn(&right, even_times(1000), 4);
    let check = |system: System| system.check(&data.tracks()).unwrap()[0];
    assert!(!check(right.clone()).is_correlated() && !check(right).is_misscaled());
    assert!(check(moving(Motion::Level, 1, 5.0, 2.0)).is_correlated());
    assert!(check(moving(Motion::Velocity, 1, 1.0, 4.0)).is_misscaled());
}

#[test]
fn dynamics_and_correlated_noise_are_learnt_within_their_standard_errors() {
    let truth = Matrices {
        transition: matrix(2, 2, &[0.9, 0.2, -0.3, 0.7]),
        observation: matrix(2, 2, &[1.0, 0.0, 0.0, 1.0]),
        process_noise: matrix(2, 2, &[400.0, 0.0, 0.0, 100.0]),
        observation_noise: matrix(2, 2, &[200.0, 80.0, 80.0, 100.0]),
        control: None,
        start_mean: None,
        start_covariance: None,
    };
    let (data, _) = Data::drawn(&truth.system().unwrap(), even_times(4000), 5);
    let start = Matrices {
        transition: matrix(2, 2, &[0.5, 0.1, 0.1, 0.5]),
        process_noise: truth.observation.clone(),
        observation_noise: matrix(2, 2, &[1.0, 0.1, 0.1, 1.0]),
        ..truth.clone()
    };
    let unknowns = [
        Unknown::Transition,
        Unknown::ProcessNoise,
        Unknown::ObservationNoise,
    ];
    let fit = fit_matrices(&data.tracks(), &start, &unknowns, false, 200).unwrap();
    assert!(fit.converged && fit.matrices.process_noise.values[1] == 0.0);
    let expected = [0.9, 0.2, -0.3, 0.7, 400.0, 100.0, 200.0, 80.0, 100.0];
    assert_eq!(fit.entries.len(), expected.len());
    for (entry, truth) in fit.entries.iter().zip(expected) {
        let error = entry.value.std_error.unwrap();
        assert!(
            (entry.value.estimate - truth).abs() < 3.0 * error && error < 0.15 * truth.abs(),
            "{entry:?}"
        );
    }
}
