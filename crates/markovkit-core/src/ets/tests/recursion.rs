use proptest::prelude::*;

use super::*;
use crate::ets::estimate::Context;
use crate::ets::least_squares::Quadratic;
use crate::ets::loss::Loss;
use crate::ets::problem::Range;
use crate::ets::select::full_problem;
use crate::ets::series::Series;

/// The component form of Holt and Winters, in which each part is a weighted mean of the old and
/// the new. Returns the fitted values.
fn textbook(member: &Member, values: &[f64]) -> Vec<f64> {
    let Parameters {
        alpha,
        beta,
        gamma,
        phi,
        ..
    } = member.parameters;
    let (mut level, mut trend) = (member.start.level, member.start.trend);
    let mut seasons = member.start.seasons.first().cloned().unwrap_or(vec![0.0]);
    let mut fitted = Vec::new();
    for (step, &value) in values.iter().enumerate() {
        let (season, base) = (seasons[step], level + phi * trend);
        let (mean, adjusted, seen_season) = match member.form.season {
            Some(Effect::Multiplicative) => (base * season, value / season, value / base),
            _ => (base + season, value - season, value - base),
        };
        let new_level = alpha * adjusted + (1.0 - alpha) * base;
        trend = beta / alpha * (new_level - level) + (1.0 - beta / alpha) * phi * trend;
        level = new_level;
        seasons.push(gamma * seen_season + (1.0 - gamma) * season);
        fitted.push(mean);
    }
    fitted
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: prop::test_runner::RngSeed::Fixed(6),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_form_follows_the_textbook(
        alpha in 0.01..0.99, beta in 0.0..0.5, gamma in 0.0..1.0, phi in 0.8..1.0, seed in 0..99_u64,
    ) {
        let values = sales(seed, 30, 4);
        for form in Form::ALL {
            let model = known(form, [alpha, alpha * beta, (1.0 - alpha) * gamma, phi]);
            let mut filter = Filter::at_start(&model);
            for (&value, expected) in values.iter().zip(textbook(&model.members[0], &values)) {
                assert_close(filter.step(value).fitted, expected, 1e-9);
            }
        }
    }

    #[test]
    fn a_filter_resumes_from_its_saved_states(seed in 0..99_u64, cut in 1..60_usize, gap in 1..55_usize) {
        let mut values = sales(seed, 60, 4);
        values[gap..gap + 3].fill(f64::NAN);
        let model = fit(&values, &settings("auto", &[4, 20])).unwrap();
        let mut whole = Filter::at_start(&model);
        values[..cut].iter().for_each(|&value| _ = whole.step(value));
        let mut resumed = Filter::resume(&model, &whole.states());
        for &value in &values[cut..] {
            prop_assert_eq!(whole.step(value).fitted, resumed.step(value).fitted);
        }
        prop_assert_eq!(forecasts(&resumed, 9), forecasts(&Filter::at_end(&model), 9));
        prop_assert_eq!(PackedFit::try_from(model.clone()).unwrap().unpack(), model);
    }
}

#[test]
fn gaps_are_crossed_as_a_kalman_filter_would() {
    // A random walk seen through noise, in its steady state, is simple smoothing.
    let (alpha, sd) = (0.3, 3.0);
    let (walk, blur) = ((alpha * sd) * (alpha * sd), (1.0 - alpha) * sd * sd);
    let model = known("ANN".parse().unwrap(), [alpha, 0.0, 0.0, 1.0]);
    let mut filter = Filter::at_start(&model);
    let (mut mean, mut variance) = (200.0, sd * sd - blur);
    for (index, value) in sales(1, 40, 4).into_iter().enumerate() {
        let is_gap = matches!(index, 5..15 | 17 | 30);
        let step = filter.step(if is_gap { f64::NAN } else { value });
        assert_close(step.fitted, mean, 1e-9);
        if !is_gap {
            assert_close(step.sd * step.sd, variance + blur, 1e-9);
            let gain = variance / (variance + blur);
            (mean, variance) = (mean + gain * (value - mean), variance * (1.0 - gain));
        }
        variance += walk;
    }
}

#[test]
fn gradients_match_differences() {
    let mut values = sales(2, 50, 6);
    values[20..23].fill(f64::NAN);
    let (series, fixed) = (Series::new(&values).unwrap(), Fixed::default());
    let ahead = Loss::Ahead {
        horizon: 5,
        warm_up: 3,
    };
    for (periods, loss) in [(&[6][..], Loss::Likelihood), (&[3, 18], ahead)] {
        let context = Context::new(series, periods, &fixed);
        for form in Form::ALL {
            let mut problem = full_problem(&context, form);
            (problem.loss, problem.ranges.rho) = (loss, Range::Between(0.1, 0.9));
            let point = problem.point(&Parameters::from_list([0.3, 0.2, 0.2, 0.1, 0.9, 0.4]));
            let at = |variable: usize, shift: f64| {
                let (mut point, mut result) = (point.clone(), Quadratic::default());
                point[variable] += shift;
                problem.evaluate(&series, &point, &mut result).unwrap();
                result
            };
            let here = at(0, 0.0);
            for variable in 0..point.len() {
                let difference =
                    (at(variable, 1e-6).deviance - at(variable, -1e-6).deviance) / 2e-6;
                let exact = 2.0 * here.gradient[variable] / here.mean_square;
                assert_close(exact, difference, 1e-5 * (1.0 + exact.abs()));
            }
        }
    }
}

#[test]
fn a_history_that_starts_elsewhere_keeps_the_season_in_phase() {
    let truth =
        |step: i64| 100.0 + step as f64 + [9.0, -4.0, -7.0, 2.0][step.rem_euclid(4) as usize];
    let values: Vec<f64> = (0..24).map(truth).collect();
    let model = fit(&values, &settings("AAA", &[4])).unwrap();
    for offset in [-7, 0, 5, 24, 31] {
        let mut filter = Filter::at(&model, offset, truth(offset));
        for step in offset..offset + 9 {
            assert_close(filter.step(truth(step)).error, 0.0, 1e-6);
        }
    }
}
