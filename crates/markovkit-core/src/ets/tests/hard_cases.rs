use std::assert_matches;

use super::*;
use crate::Error;

const METHODS: [&str; 4] = ["auto", "aicc", "holt-winters", "AAdA"];

#[test]
fn units_do_not_matter() {
    let values = sales(7, 50, 4);
    for method in METHODS {
        let settings = settings(method, &[4]);
        let plain = forecast(&values, &settings, 6);
        for factor in [1e-9, 1e9, 1e90] {
            let scaled: Vec<f64> = values.iter().map(|value| value * factor).collect();
            let rows = forecast(&scaled, &settings, 6);
            for (scaled, plain) in rows.as_flattened().iter().zip(plain.as_flattened()) {
                assert_close(scaled / factor, *plain, 1e-7);
            }
        }
    }
}

#[test]
fn an_additive_model_follows_a_huge_shift() {
    let (values, settings) = (sales(8, 50, 4), settings("AAdA", &[4]));
    let shifted: Vec<f64> = values.iter().map(|value| value + 1e9).collect();
    let (plain, rows) = (
        forecast(&values, &settings, 6),
        forecast(&shifted, &settings, 6),
    );
    for (shifted, plain) in rows.as_flattened().iter().zip(plain.as_flattened()) {
        assert_close(shifted - 1e9, *plain, 1e-3);
    }
}

#[test]
fn gaps_keep_the_season_aligned() {
    let values = sales(9, 96, 12);
    let mut gappy = values.clone();
    gappy[30..37].fill(f64::NAN);
    (5..90).step_by(11).for_each(|step| gappy[step] = f64::NAN);
    for method in METHODS {
        let settings = settings(method, &[12]);
        for (gappy, whole) in forecast(&gappy, &settings, 12)
            .iter()
            .zip(forecast(&values, &settings, 12))
        {
            assert_close(gappy[0], whole[0], 5.0);
        }
    }
}

#[test]
fn a_zero_rules_out_multiplicative_models() {
    let mut values = sales(10, 40, 4);
    values[17] = 0.0;
    for method in METHODS {
        let model = fit(&values, &settings(method, &[4])).unwrap();
        assert!(
            model
                .candidates
                .iter()
                .all(|candidate| !candidate.form.is_multiplicative())
        );
    }
    let refused = fit(&values, &settings("MAM", &[4]));
    assert_matches!(refused, Err(Error::Row { row: 17, .. }));
}

#[test]
fn steep_series_neither_explode_nor_cross_zero() {
    let falling: Vec<f64> = (0..20).map(|step| f64::from(100 - 5 * step)).collect();
    let steep: [&[f64]; 4] = [
        &falling,
        &[900.0, 300.0, 90.0, 20.0, 4.0, 1.0, 0.1, 0.01],
        &[1.0, 10.0, 100.0, 1000.0],
        &[1.0, 2.0, 5.0, 11.0, 30.0, 70.0, 200.0, 520.0],
    ];
    for (values, sign) in steep
        .into_iter()
        .flat_map(|values| [(values, 1.0), (values, -1.0)])
    {
        let signed: Vec<f64> = values.iter().map(|value| sign * value).collect();
        for row in forecast(&signed, &Settings::default(), 12) {
            assert!(row.iter().all(|number| sign * number >= 0.0), "{row:?}");
            assert!(
                row[0].abs() < 5000.0 && row[1] <= row[0] && row[0] <= row[2],
                "{row:?}"
            );
        }
    }
}

#[test]
fn short_and_constant_series_get_a_simpler_model_and_a_note() {
    for method in METHODS {
        let settings = settings(method, &[12]);
        for count in 1..=6 {
            let model = fit(&sales(11, count, 12), &settings).unwrap();
            assert!(
                !model.notes.is_empty() && model.periods().is_empty(),
                "{method} {count}"
            );
            let [mean, low, high] = forecasts(&Filter::at_end(&model), 1)[0];
            assert!(low < mean && mean < high && (190.0..250.0).contains(&mean));
        }
        for value in [0.0, -2.5, 7.0] {
            assert_eq!(
                fit(&[value; 30], &settings).unwrap().notes,
                [Note::Constant]
            );
            assert_eq!(forecast(&[value; 30], &settings, 2), [[value; 3]; 2]);
        }
    }
}

#[test]
fn what_cannot_be_fitted_is_named() {
    let refusal = |values: &[f64]| fit(values, &Settings::default()).unwrap_err().to_string();
    assert!(refusal(&[]).contains("no values") && refusal(&[f64::NAN]).contains("no values"));
    assert!(refusal(&[1.0, f64::INFINITY]).starts_with("row 1: inf"));
}

#[test]
fn awkward_series_give_sound_models() {
    let shapes: [fn(usize, f64) -> f64; 8] = [
        |_, error| (error - 1.0).max(0.0).round(),
        |_, error| (8.0 * error).exp(),
        |step, error| if step == 9 { 1e12 } else { 5.0 + error },
        |step, _| (step % 2) as f64,
        |step, _| 0.2_f64.powi(step as i32),
        |step, error| if step % 3 == 0 { 9.0 + error } else { f64::NAN },
        |step, error| if step < 8 { 9.0 + error } else { f64::NAN },
        |_, error| 1e-300 * error,
    ];
    for (index, shape) in shapes.into_iter().enumerate() {
        for count in [5, 8, 13, 40, 420] {
            let errors = noise(count as u64, count).into_iter().enumerate();
            let values: Vec<f64> = errors.map(|(step, error)| shape(step, error)).collect();
            for (method, periods) in [("auto", &[][..]), ("auto", &[3, 18]), ("aicc", &[4])] {
                let case = format!("shape {index}, {count} values, {method} {periods:?}");
                let mut model = fit(&values, &settings(method, periods)).expect(&case);
                model.validate().expect(&case);
                for [mean, low, high] in forecasts(&Filter::at_end(&model), 20) {
                    assert!(
                        low <= mean && mean <= high && (high - low).is_finite(),
                        "{case}"
                    );
                }
            }
        }
    }
}

#[test]
fn damaged_bytes_are_refused_or_harmless() {
    let model = fit(&sales(12, 30, 4), &settings("auto", &[4])).unwrap();
    let bytes = PackedFit::try_from(model).unwrap().bytes().to_vec();
    assert_eq!(PackedFit::from_bytes(&bytes).unwrap().bytes(), bytes);
    for place in 0..bytes.len() {
        assert!(PackedFit::from_bytes(&bytes[..place]).is_err());
        for flipped in [1, 128] {
            let mut damaged = bytes.clone();
            damaged[place] ^= flipped;
            if let Ok(packed) = PackedFit::from_bytes(&damaged) {
                assert_eq!(forecasts(&Filter::at_end(&packed.unpack()), 5).len(), 5);
            }
        }
    }
}
