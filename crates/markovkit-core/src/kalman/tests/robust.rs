use super::learning::{estimates, fit};
use super::*;
use crate::kalman::Verdict;
use crate::random::stream;

fn rows_judged(verdicts: &[Verdict], verdict: Verdict) -> Vec<usize> {
    (0..verdicts.len())
        .filter(|&row| verdicts[row] == verdict)
        .collect()
}

#[test]
fn wild_fixes_are_found_anywhere_and_do_not_spoil_the_noise() {
    let placings: [&[usize]; 6] = [
        &[],
        &[0],
        &[1, 299],
        &[0, 1, 50],
        &[0, 2, 297],
        &[100, 101, 102, 103, 105],
    ];
    for motion in Motion::ALL {
        for (seed, wild) in (0..).zip(placings) {
            let mut rng = stream(seed, 1);
            let (mut data, _) = Data::drawn(
                &moving(motion, 2, 0.3, 2.0),
                uneven_times(300, &mut rng),
                seed,
            );
            let mut blanked = data.clone();
            for cell in wild.iter().flat_map(|row| [2 * row, 2 * row + 1]) {
                data.values[cell] += 3000.0 * normal(&mut rng);
                blanked.values[cell] = f64::NAN;
            }
            let found = fit(&data, &Motion::ALL, (None, None));
            assert_eq!(
                rows_judged(&found.verdicts, Verdict::Outlier),
                wild,
                "{motion:?}"
            );
            assert!(!found.verdicts.contains(&Verdict::Jump), "{motion:?}");
            assert_close(
                &estimates(&found),
                &estimates(&fit(&blanked, &Motion::ALL, (None, None))),
                1e-4,
            );
        }
    }
}

#[test]
fn a_tenth_of_the_fixes_may_be_wild() {
    let (mut rng, system) = (stream(1, 1), moving(Motion::Velocity, 2, 0.5, 5.0));
    let (mut data, _) = Data::drawn(&system, even_times(2000), 1);
    let wild: Vec<usize> = (0..2000).filter(|_| rng.random_bool(0.1)).collect();
    for row in &wild {
        let (sine, cosine) = rng.random_range(0.0..6.3_f64).sin_cos();
        data.values[2 * row] += 200.0 * sine;
        data.values[2 * row + 1] += 200.0 * cosine;
    }
    assert_eq!(
        rows_judged(
            &fit(&data, &Motion::ALL, (None, None)).verdicts,
            Verdict::Outlier
        ),
        wild
    );
}

#[test]
fn a_real_jump_is_followed_at_once_in_hindsight_and_soon_by_the_filter() {
    let system = moving(Motion::Velocity, 1, 0.3, 2.0);
    let (mut data, _) = Data::drawn(&system, even_times(200), 2);
    data.values[120..]
        .iter_mut()
        .for_each(|value| *value += 5000.0);
    let found = fit(&data, &Motion::ALL, (None, None));
    assert_eq!(rows_judged(&found.verdicts, Verdict::Jump), [120]);
    assert_close(&estimates(&found), &[0.3, 2.0], 0.15);
    let smoothed = system
        .smooth(
            &Tracks {
                verdicts: Some(&found.verdicts),
                ..data.tracks()
            },
            false,
        )
        .unwrap();
    let apart = Data {
        bounds: vec![0, 120, 200],
        ..data.clone()
    };
    assert_close(
        &smoothed.means,
        &system.smooth(&apart.tracks(), false).unwrap().means,
        1e-12,
    );

    let (filtered, verdicts) = system.filter(&data.tracks(), true, false).unwrap();
    assert_eq!(rows_judged(&verdicts, Verdict::Outlier), [120, 121, 122]);
    assert!((123..200).all(|row| (filtered.means[2 * row] - data.values[row]).abs() < 8.0));
}

#[test]
fn the_tip_of_a_sharp_turn_is_no_outlier() {
    let mut rng = stream(3, 1);
    let place = |row: f64| [10.0 * row.min(100.0), 10.0 * (row - 100.0).max(0.0)];
    let values = even_times(200)
        .into_iter()
        .flat_map(place)
        .map(|value| value + normal(&mut rng));
    let found = fit(
        &Data::new(values.collect(), 2, None),
        &Motion::ALL,
        (None, None),
    );
    assert!(!found.verdicts.contains(&Verdict::Outlier));
}

#[test]
fn a_jump_in_a_rarely_measured_column_is_followed() {
    let system = moving(Motion::Level, 2, 0.1, 1.0);
    let (mut data, _) = Data::drawn(&system, even_times(400), 4);
    for (row, cells) in data.values.as_chunks_mut::<2>().0.iter_mut().enumerate() {
        cells[usize::from(row % 10 == 0)] = f64::NAN;
        cells[0] += if row >= 200 { 500.0 } else { 0.0 };
    }
    let (_, verdicts) = system.filter(&data.tracks(), true, false).unwrap();
    assert_eq!(rows_judged(&verdicts, Verdict::Outlier), [200, 210, 220]);
    let verdicts = system.judge(&data.tracks()).unwrap();
    assert!(!verdicts.contains(&Verdict::Outlier) && verdicts.contains(&Verdict::Jump));
}

#[test]
fn a_long_standstill_does_not_make_the_journey_look_gross() {
    let (journey, _) = Data::drawn(&moving(Motion::Velocity, 2, 0.5, 3.0), even_times(100), 5);
    let data = Data::new(
        [journey.values[..2].repeat(1900), journey.values].concat(),
        2,
        None,
    );
    let found = fit(&data, &Motion::ALL, (None, None));
    assert!(
        found
            .verdicts
            .iter()
            .all(|&verdict| verdict == Verdict::Kept)
    );
    assert_close(&estimates(&found), &[0.5, 3.0], 0.15);
}
