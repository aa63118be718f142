//! Tests of the whole module, against a textbook implementation and simulated series.

mod fitting;
mod hard_cases;
mod intervals;
mod recursion;

use rand::RngExt;
use rand_distr::StandardNormal;

use super::*;
use crate::random;

fn noise(seed: u64, count: usize) -> Vec<f64> {
    let mut rng = random::stream(seed, 0);
    (0..count).map(|_| rng.sample(StandardNormal)).collect()
}

/// A smooth season of mean zero and height one.
fn wave(step: usize, period: usize) -> f64 {
    (std::f64::consts::TAU * (step as f64 + 0.3) / period as f64).sin()
}

/// Positive values with a trend, a season and a wandering level.
fn sales(seed: u64, count: usize, period: usize) -> Vec<f64> {
    let mut level = 200.0;
    let value = |(step, error): (usize, f64)| {
        level += 0.5 + error;
        level + 25.0 * wave(step, period) + 2.0 * error
    };
    noise(seed, count)
        .into_iter()
        .enumerate()
        .map(value)
        .collect()
}

fn settings(method: &str, periods: &[usize]) -> Settings {
    Settings {
        method: match method {
            "auto" => Method::Auto,
            "aicc" => Method::Aicc,
            "holt-winters" => Method::HoltWinters,
            code => Method::Form(code.parse().unwrap()),
        },
        periods: Some(periods.to_vec()),
        fixed: Fixed::default(),
    }
}

/// The mean and the 95% interval of each next step.
fn forecasts(filter: &Filter, steps: usize) -> Vec<[f64; 3]> {
    let mut rows = vec![[0.0; 3]; steps];
    filter
        .forecast(&Levels::new(&[95.0]), rows.as_flattened_mut())
        .unwrap();
    rows
}

fn forecast(values: &[f64], settings: &Settings, steps: usize) -> Vec<[f64; 3]> {
    forecasts(&Filter::at_end(&fit(values, settings).unwrap()), steps)
}

/// A model whose numbers are all known, with a season of four steps if its form has one.
fn known(form: Form, [alpha, beta, gamma, phi]: [f64; 4]) -> Fit {
    let has_trend = f64::from(form.trend != Trend::None);
    let seasons = form.season.map(|effect| match effect {
        Effect::Additive => vec![12.0, -3.0, -14.0, 5.0],
        Effect::Multiplicative => vec![1.2, 0.95, 0.75, 1.1],
    });
    let phi = if form.trend == Trend::Damped {
        phi
    } else {
        1.0
    };
    let gamma = gamma * f64::from(form.season.is_some());
    let member = Member {
        role: None,
        form,
        weight: 1.0,
        parameters: Parameters::from_list([alpha, beta * has_trend, gamma, 0.0, phi, 0.0]),
        sd: if form.error == Effect::Additive {
            3.0
        } else {
            0.015
        },
        start: State {
            level: 200.0,
            trend: has_trend,
            seasons: Vec::from_iter(seasons).into(),
            ..State::default()
        },
        end: None,
        estimated: 0.0,
        log_likelihood: None,
        std_errors: Default::default(),
    };
    Fit {
        observations: 0,
        sign: Sign::Any,
        members: vec![member],
        candidates: Vec::new(),
        notes: Vec::new(),
    }
}

fn simulated(model: &Fit, seed: u64, steps: usize) -> Vec<f64> {
    let mut rows = vec![[0.0; Filter::SIMULATED_WIDTH]; steps];
    Filter::at_end(model)
        .simulate(&mut random::stream(seed, 1), rows.iter_mut())
        .unwrap();
    rows.iter().map(|row| row[0]).collect()
}

#[track_caller]
fn assert_close(actual: f64, expected: f64, tolerance: f64) {
    assert!(
        (actual - expected).abs() <= tolerance,
        "{actual} is not within {tolerance} of {expected}"
    );
}
