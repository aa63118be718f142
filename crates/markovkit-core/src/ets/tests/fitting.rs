use super::*;
use crate::ets::detect::detect_periods;

const RATES: [f64; 4] = [0.4, 0.05, 0.2, 0.9];

fn log_likelihood(model: &Fit, values: &[f64]) -> f64 {
    let mut filter = Filter::at_start(model);
    values
        .iter()
        .map(|&value| filter.step(value).log_likelihood())
        .sum()
}

#[test]
fn every_form_beats_the_truth_and_reports_the_likelihood_of_its_filter() {
    for (seed, form) in Form::ALL.into_iter().enumerate() {
        let truth = known(form, RATES);
        let mut values = simulated(&truth, seed as u64, 120);
        values[50..54].fill(f64::NAN);
        let model = fit(&values, &settings(&form.to_string(), &[4])).unwrap();
        let reported = model.criteria().unwrap().log_likelihood;
        assert_close(log_likelihood(&model, &values), reported, 1e-8);
        assert!(reported > log_likelihood(&truth, &values), "{form}");
    }
}

#[test]
fn standard_errors_match_the_scatter_of_the_estimates() {
    let truth = known("ANA".parse().unwrap(), RATES);
    let (mut squares, mut claimed) = (0.0, 0.0);
    for seed in 0..150 {
        let model = fit(&simulated(&truth, seed, 300), &settings("ANA", &[4])).unwrap();
        squares += (model.members[0].parameters.alpha - RATES[0]).powi(2);
        claimed += model.members[0].std_errors[&Quantity::Alpha].powi(2);
    }
    assert_close((squares / claimed).sqrt(), 1.0, 0.2);
}

#[test]
fn aicc_finds_a_multiplicative_season() {
    let values = simulated(
        &known("MAM".parse().unwrap(), [0.3, 0.01, 0.05, 1.0]),
        3,
        200,
    );
    let model = fit(&values, &settings("aicc", &[4])).unwrap();
    assert_eq!(model.members[0].form.season, Some(Effect::Multiplicative));
    assert_eq!(model.candidates.len(), 15);
    let lowest = model.candidates.iter().map(|candidate| candidate.score);
    assert_eq!(
        lowest.reduce(f64::min),
        Some(model.criteria().unwrap().aicc)
    );
}

#[test]
fn fixed_numbers_stay_fixed_under_every_method() {
    let values = sales(4, 60, 4);
    for method in ["auto", "aicc", "holt-winters", "MAdM"] {
        let mut settings = settings(method, &[4]);
        (settings.fixed.beta, settings.fixed.gamma) = (Some(0.02), Some(0.3));
        settings.fixed.level = Some(190.0);
        for member in fit(&values, &settings).unwrap().members {
            let Parameters {
                alpha, beta, gamma, ..
            } = member.parameters;
            assert_eq!((beta, gamma, member.start.level), (0.02, 0.3, 190.0));
            assert!((0.02..=0.7).contains(&alpha));
        }
    }
}

#[test]
fn a_fully_fixed_model_runs_on_any_length() {
    let mut settings = settings("ANN", &[]);
    (settings.fixed.alpha, settings.fixed.level) = (Some(0.5), Some(10.0));
    assert_eq!(forecast(&[12.0, 15.0], &settings, 1)[0][0], 13.0);
}

#[test]
fn auto_continues_exact_patterns() {
    let patterns: [fn(usize) -> f64; 3] = [
        |step| 5.0 + 2.0 * step as f64,
        |step| -3.0 - step as f64 + 8.0 * wave(step, 12),
        |step| (50.0 + step as f64) * (1.0 + 0.3 * wave(step, 12)),
    ];
    for (pattern, tolerance) in patterns.into_iter().zip([1e-6, 1e-6, 0.1]) {
        let values: Vec<f64> = (0..72).map(pattern).collect();
        for (ahead, row) in forecast(&values, &Settings::default(), 12)
            .iter()
            .enumerate()
        {
            assert_close(row[0], pattern(72 + ahead), tolerance);
        }
    }
}

#[test]
fn long_and_double_seasons_are_fitted() {
    for periods in [&[52][..], &[168], &[336], &[24, 168], &[7, 365]] {
        let truth = |step| 100.0 + periods.iter().map(|&p| 10.0 * wave(step, p)).sum::<f64>();
        let count = 4 * periods[periods.len() - 1];
        let errors = noise(5, count).into_iter().enumerate();
        let values: Vec<f64> = errors.map(|(step, error)| truth(step) + error).collect();
        for method in ["auto", "ANA"] {
            let rows = forecast(&values, &settings(method, periods), 100);
            let errors = rows
                .iter()
                .enumerate()
                .map(|(ahead, row)| (row[0] - truth(count + ahead)).abs());
            assert_close(errors.sum::<f64>() / 100.0, 0.0, 0.6);
        }
    }
}

#[test]
fn seasons_are_found_in_the_values() {
    for period in [2, 3, 5, 7, 12, 19, 52, 168] {
        let mut values = sales(period as u64, 30 + 5 * period, period);
        values[11] = f64::NAN;
        assert_eq!(detect_periods(&values), [period]);
    }
    let is_weekend = |step: usize| step % 168 >= 120;
    let hourly = sales(1, 1000, 24).into_iter().enumerate();
    let hourly = hourly.map(|(step, value)| value - 30.0 * f64::from(is_weekend(step)));
    assert_eq!(detect_periods(&hourly.collect::<Vec<_>>()), [24, 168]);
}

#[test]
fn seasons_are_seldom_found_where_there_are_none() {
    let mut alarms = 0;
    for seed in 0..300 {
        let form = ["ANN", "AAN", "AAdN"][seed % 3].parse().unwrap();
        let truth = known(form, [[0.01, 0.4, 1.0, 0.7][seed % 4], 0.01, 0.0, 0.9]);
        alarms += detect_periods(&simulated(&truth, seed as u64, 20 + seed)).len();
    }
    assert!(alarms <= 9, "{alarms}");
    let line: Vec<f64> = (0..99).map(|step| 0.1 * f64::from(step)).collect();
    assert!(detect_periods(&line).is_empty());
}

#[test]
fn a_backtest_matches_fits_made_by_hand() {
    let (values, settings) = (sales(6, 40, 4), settings("auto", &[4]));
    let result = backtest(&values, &settings, (3, 2), 4).unwrap().unwrap();
    let (mut errors, mut naive_errors) = (0.0, 0.0);
    for (origin, ahead) in [(37, 0), (37, 1), (38, 0), (38, 1), (39, 0)] {
        let actual = values[origin + ahead];
        errors += (forecast(&values[..origin], &settings, 2)[ahead][0] - actual).abs();
        naive_errors += (values[origin + ahead - 4] - actual).abs();
    }
    assert_eq!(result.forecasts, 5);
    assert_close(result.model.mae, errors / 5.0, 1e-12);
    assert_close(result.seasonal_naive.mae, naive_errors / 5.0, 1e-12);
}
