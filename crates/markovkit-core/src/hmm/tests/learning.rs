use rand::RngExt;

use super::models::{Data, FAMILIES, Layout, assert_close, model, parameters};
use crate::hmm::emission::Domain;
use crate::hmm::*;
use crate::{Sequences, random};

fn learner(data: &Data, held: Vec<Hold>) -> Learner {
    Learner {
        spreads: Spread::of(data.rows()),
        held,
    }
}

fn values(parameters: &Parameters) -> Vec<f64> {
    parameters
        .estimates()
        .iter()
        .map(|estimate| estimate.value)
        .collect()
}

fn score(parameters: &Parameters, data: &Data) -> f64 {
    learner(data, Vec::new())
        .adopt(parameters.clone())
        .unwrap()
        .score(data.observations())
        .unwrap()
        .iter()
        .sum()
}

#[test]
fn fixed_parameters_and_zeros_stay_and_the_likelihood_never_falls() {
    for seed in 0..10 * FAMILIES as u64 {
        let (family, mut rng) = (seed as usize % FAMILIES, random::stream(seed, 9));
        let layout = [Layout::Sticky, Layout::Sparse, Layout::LeftToRight][rng.random_range(0..3)];
        let data = Data::draw(
            &model(parameters(family, 5, layout, seed)),
            &[150, 1, 250, 90],
            0.1,
            seed,
        );
        let mut start = parameters(family, 5, layout, seed + 1000);
        start.stationary = layout == Layout::Sticky && seed % 2 == 0;
        let estimates = start.estimates();
        let hold = |_| {
            let picked = &estimates[rng.random_range(5..estimates.len())];
            let state = picked.state.filter(|_| rng.random());
            let target = state
                .filter(|_| picked.name == "transitions")
                .map(|_| picked.index);
            Hold {
                name: picked.name.into(),
                emission: picked.emission,
                state,
                target,
            }
        };
        let learner = learner(&data, (0..seed % 4).map(hold).collect());
        let (mut current, mut height) = (learner.adopt(start.clone()).unwrap(), f64::NEG_INFINITY);
        for _ in 0..8 {
            let statistics = current.accumulate(data.observations()).unwrap();
            assert!(statistics.log_likelihood >= height - 1e-6, "seed {seed}");
            (height, current) = (
                statistics.log_likelihood,
                Hmm::prepare(
                    learner
                        .improve(current.parameters(), &statistics)
                        .unwrap()
                        .0,
                )
                .unwrap(),
            );
        }
        let settings = Settings {
            max_iterations: 30,
            restarts: Some(2),
            ..Settings::default()
        };
        let fit = refine(&start, &learner, data.observations(), &settings).unwrap();
        for (before, after) in estimates.iter().zip(
            model(fit.model.parameters().clone())
                .parameters()
                .estimates(),
        ) {
            let held = |hold: &Hold| {
                hold.covers(
                    before.emission,
                    before.name,
                    before.state.unwrap_or(0),
                    before.index,
                )
            };
            if before.value == 0.0 || learner.held.iter().any(held) {
                assert_eq!(*before, after, "seed {seed}");
            }
        }
    }
}

#[test]
fn no_small_change_improves_on_a_converged_fit() {
    for family in 0..FAMILIES - 1 {
        let mut truth = parameters(family, 2, Layout::Sticky, 11);
        let data = Data::draw(&model(truth.clone()), &[40; 20], 0.15, 11);
        truth.stationary = family % 2 == 1;
        let settings = Settings {
            tolerance: 1e-14,
            ..Settings::default()
        };
        let fit = refine(
            &truth,
            &learner(&data, Vec::new()),
            data.observations(),
            &settings,
        )
        .unwrap();
        let best = fit.model.parameters();
        for (seed, sign) in (0..20).flat_map(|seed| [(seed, 1e-4), (seed, -1e-4)]) {
            let mut moved = best.clone();
            for list in moved
                .lists()
                .iter_mut()
                .filter(|list| list.values.iter().all(|value| *value != 100.0))
            {
                let mut rng = random::stream(
                    seed,
                    (list.name.len() + list.state * usize::from(!list.tied)) as u64,
                );
                let common = rng.random_range(-1.0..1.0);
                for value in list.values.iter_mut() {
                    *value *= 1.0
                        + sign
                            * if list.domain == Domain::Covariance {
                                common
                            } else {
                                rng.random_range(-1.0..1.0)
                            };
                }
                if list.domain == Domain::Probabilities {
                    let total: f64 = list.values.iter().sum();
                    list.values.iter_mut().for_each(|value| *value /= total);
                }
            }
            assert!(
                score(&moved, &data) < fit.log_likelihood + 1e-8,
                "family {family}"
            );
        }
    }
}

#[test]
fn standard_errors_match_the_scatter_of_repeated_fits() {
    for family in [1, 2, 3, 4, 5, 7] {
        let truth = Parameters {
            stationary: family == 1,
            ..parameters(family, 2, Layout::Sticky, 21)
        };
        let source = Learner {
            spreads: vec![
                Spread {
                    centre: 0.0,
                    variance: 1.0,
                    floor: 0.0
                };
                3
            ],
            held: Vec::new(),
        }
        .adopt(truth)
        .unwrap();
        let scores = (0..40).flat_map(|seed| {
            let data = Data::draw(&source, &[50; 60], 0.05, 100 * seed);
            let fit = refine(
                source.parameters(),
                &learner(&data, Vec::new()),
                data.observations(),
                &Settings::default(),
            )
            .unwrap();
            let errors = standard_errors(&fit, data.observations()).unwrap();
            let misses = values(fit.model.parameters())
                .into_iter()
                .zip(values(source.parameters()));
            misses
                .zip(errors)
                .map(|((found, truth), error)| (found - truth) / error)
                .collect::<Vec<_>>()
        });
        let scores: Vec<_> = scores.filter(|score| !score.is_nan()).collect();
        let variance = scores.iter().map(|score| score * score).sum::<f64>() / scores.len() as f64;
        assert!(
            scores.len() >= 300 && (0.75..1.3).contains(&variance),
            "family {family}: {variance} of {}",
            scores.len()
        );
    }
}

#[test]
fn statistics_of_parts_merge_into_those_of_the_whole() {
    let source = model(parameters(FAMILIES - 1, 3, Layout::Sticky, 5));
    let data = Data::draw(&source, &[1200, 2000], 0.1, 5);
    let learner = learner(&data, Vec::new());
    let source = learner.adopt(source.parameters().clone()).unwrap();
    let part = |rows: std::ops::Range<usize>| {
        source
            .accumulate(Sequences::new(data.rows().slice(rows.clone()), &[0, rows.len()]).into())
            .unwrap()
    };
    let (mut merged, whole) = (
        part(0..1200),
        source.accumulate(data.observations()).unwrap(),
    );
    merged.merge(&part(1200..3200));
    let [merged, whole] = [merged, whole]
        .map(|statistics| values(&learner.improve(source.parameters(), &statistics).unwrap().0));
    assert_close(&merged, &whole, 1e-10);
}

fn shape(family: FamilyName, cells: usize) -> Shape {
    Shape {
        family,
        cells,
        symbols: 5,
        covariance: Covariance::Full,
        components: 2,
        lags: 2,
    }
}

fn design(states: usize, shape: Shape) -> Design {
    Design {
        states,
        shapes: vec![shape],
        stationary: false,
        left_to_right: false,
    }
}

#[test]
fn a_fit_from_scratch_is_as_likely_as_one_from_the_truth() {
    let shapes = [
        shape(FamilyName::Categorical, 1),
        shape(FamilyName::Gaussian, 1),
        shape(FamilyName::Gaussian, 3),
        Shape {
            covariance: Covariance::Tied,
            ..shape(FamilyName::Gaussian, 2)
        },
        shape(FamilyName::Poisson, 2),
        shape(FamilyName::StudentT, 2),
        shape(FamilyName::GaussianMixture, 2),
        shape(FamilyName::Regression, 3),
    ];
    for (family, shape) in shapes.into_iter().enumerate() {
        for (layout, lengths) in [
            (Layout::Sticky, &[500; 4][..]),
            (Layout::LeftToRight, &[200; 8]),
        ] {
            let truth = parameters(family, 3, layout, 31);
            let data = Data::draw(&model(truth.clone()), lengths, 0.03, 31);
            let (learner, settings) = (learner(&data, Vec::new()), Settings::default());
            let design = Design {
                left_to_right: layout == Layout::LeftToRight,
                ..design(3, shape)
            };
            let found = fit(
                &design,
                &learner.spreads,
                data.observations(),
                &settings,
                &|_| f64::NEG_INFINITY,
            )
            .unwrap();
            let informed = refine(&truth, &learner, data.observations(), &settings).unwrap();
            assert!(
                found.converged && found.log_likelihood > informed.log_likelihood - 0.01,
                "family {family}, {layout:?}: {} {}",
                found.log_likelihood,
                informed.log_likelihood
            );
            assert!(family == 6 || found.free_parameters == informed.free_parameters);
        }
    }
}

#[test]
fn labelled_rows_are_counted() {
    let data = Data::draw(
        &model(parameters(1, 3, Layout::Sticky, 41)),
        &[900],
        0.0,
        41,
    );
    let labels: Vec<_> = data.states.iter().map(|state| f64::from(*state)).collect();
    let seen = Observations {
        labels: Some(&labels),
        ..data.observations()
    };
    let design = design(3, shape(FamilyName::Gaussian, 1));
    let found = fit(
        &design,
        &Spread::of(data.rows()),
        seen,
        &Settings::default(),
        &|_| f64::NEG_INFINITY,
    )
    .unwrap();
    let count = |from, to| {
        data.states
            .windows(2)
            .filter(|pair| **pair == [from, to])
            .count() as f64
    };
    assert_close(
        &found.moves,
        &(0..9)
            .map(|cell| count(cell / 3, cell % 3))
            .collect::<Vec<_>>(),
        1e-12,
    );
    let own: Vec<_> = data
        .values
        .iter()
        .zip(&data.states)
        .filter(|row| *row.1 == 2)
        .map(|row| *row.0)
        .collect();
    let Emission::Gaussian(gaussian) = &found.model.parameters().emissions[0] else {
        panic!()
    };
    assert_close(
        &gaussian.means[2],
        &[own.iter().sum::<f64>() / own.len() as f64],
        1e-12,
    );
}
