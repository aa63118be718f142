use proptest::prelude::*;

use std::assert_matches;

use super::models::{Data, FAMILIES, Layout, assert_close, model, parameters};
use super::reference::{Trellis, log_sum};
use crate::hmm::*;
use crate::{Error, Sequences};

const LAYOUTS: [Layout; 4] = [
    Layout::Sticky,
    Layout::LeftToRight,
    Layout::Sparse,
    Layout::Periodic,
];

/// Compares every answer with the textbook's.
fn check(model: &Hmm, data: &Data, tolerance: f64) {
    let (seen, states) = (data.observations(), model.states());
    let (scores, filtered, smoothed) = (
        model.score(seen).unwrap(),
        model.filter(seen).unwrap(),
        model.smooth(seen).unwrap(),
    );
    let (path, statistics, drawn) = (
        model.decode(seen).unwrap(),
        model.accumulate(seen).unwrap(),
        model.sample_path(seen, 1, 0).unwrap(),
    );
    let (last, total) = model.last_beliefs(seen).unwrap();
    let (mut moves, mut starts) = (vec![0.0; statistics.moves.len()], vec![0.0; states]);
    for (sequence, score) in scores.iter().enumerate() {
        let rows = seen.sequences.range(sequence);
        let trellis = Trellis::new(model.parameters(), seen.sequences.get(sequence));
        let (truth, cells) = (trellis.truth(), rows.start * states..rows.end * states);
        assert_close(&[*score], &[truth.log_likelihood], 1e-11);
        assert_close(
            &filtered.probabilities[cells.clone()],
            &truth.filtered,
            tolerance,
        );
        assert_close(&smoothed.probabilities[cells], &truth.smoothed, tolerance);
        if !rows.is_empty() {
            let along = trellis.follow(&path.states[rows.clone()]);
            assert_close(&path.log_probabilities[rows.clone()], &along, 1e-11);
            assert_close(&along[rows.len() - 1..], &[truth.best], 1e-11);
            assert!(trellis.follow(&drawn[rows.clone()])[rows.len() - 1].is_finite());
            assert_close(
                &last[sequence * states..][..states],
                &truth.filtered[(rows.len() - 1) * states..],
                tolerance,
            );
        }
        moves
            .iter_mut()
            .zip(truth.moves)
            .for_each(|(sum, count)| *sum += count);
        starts
            .iter_mut()
            .zip(truth.smoothed)
            .for_each(|(sum, share)| *sum += share);
    }
    assert_close(&statistics.moves, &moves, tolerance);
    assert_close(&statistics.starts, &starts, tolerance);
    assert_close(
        &[statistics.log_likelihood, total],
        &[scores.iter().sum(); 2],
        1e-11,
    );
    for (row, state) in smoothed.probabilities.chunks(states).zip(smoothed.states) {
        assert!(
            row.iter()
                .all(|probability| *probability <= row[state as usize])
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 150, rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn short_sequences_agree_with_every_path_summed(family in 0..FAMILIES, states in 1..5usize, layout in 0..4usize, rows in 1..6usize, seed: u64) {
        let model = model(parameters(family, states, LAYOUTS[layout], seed));
        let data = Data::draw(&model, &[rows], 0.2, seed);
        let paths = Trellis::new(model.parameters(), data.rows()).enumerate();
        let total = log_sum(paths.iter().map(|path| path.1));
        let mut smoothed = vec![0.0; rows * states];
        for (path, log) in &paths {
            (path.iter().enumerate()).for_each(|(row, state)| smoothed[row * states + *state as usize] += (log - total).exp());
        }
        let best = paths.iter().map(|path| path.1).fold(f64::NEG_INFINITY, f64::max);
        assert_close(&model.score(data.observations())?, &[total], 1e-11);
        assert_close(&model.smooth(data.observations())?.probabilities, &smoothed, 1e-11);
        assert_close(&model.decode(data.observations())?.log_probabilities[rows - 1..], &[best], 1e-11);
    }

    #[test]
    fn ragged_sequences_agree_with_the_textbook(
        family in 0..FAMILIES, states in 1..23usize, layout in 0..4usize, lengths in prop::collection::vec(0..40usize, 1..12), gaps: bool, seed: u64,
    ) {
        let model = model(parameters(family, states, LAYOUTS[layout], seed));
        check(&model, &Data::draw(&model, &lengths, 0.15 * f64::from(gaps), seed), 1e-10);
    }
}

#[test]
fn long_sequences_are_cut_without_a_trace() {
    for (family, states, layout) in [
        (1, 2, 0),
        (0, 3, 0),
        (1, 7, 0),
        (4, 21, 0),
        (1, 4, 1),
        (0, 45, 2),
        (1, 50, 2),
        (1, 4, 3),
    ] {
        let model = model(parameters(family, states, LAYOUTS[layout], 7));
        check(
            &model,
            &Data::draw(&model, &[3, 9000, 0, 4300, 70], 0.02, 7),
            1e-9,
        );
    }
}

#[test]
fn models_that_never_forget_go_from_checkpoint_to_checkpoint() {
    for (family, layout) in [(0, Layout::Sparse), (1, Layout::LeftToRight)] {
        let model = model(parameters(family, 700, layout, 3));
        check(&model, &Data::draw(&model, &[1700], 0.5, 3), 1e-9);
    }
}

#[test]
fn a_gap_longer_than_any_margin_is_bridged() {
    let mut sticky = parameters(1, 2, Layout::Sticky, 2);
    sticky.transitions = Transitions::from_dense(&[vec![0.9995, 0.0005], vec![0.001, 0.999]]);
    let model = model(sticky);
    let mut data = Data::draw(&model, &[30_000], 0.0, 2);
    data.values[1500..8000].fill(f64::NAN);
    data.values[25_000..].fill(f64::NAN);
    check(&model, &data, 1e-9);
}

/// Two states at 0 and 10, of which the first is never reached again.
fn one_way() -> Hmm {
    let gaussian = Gaussian {
        means: ByState(vec![vec![0.0], vec![10.0]]),
        variances: Some(ByState(vec![vec![1.0]; 2])),
        covariances: None,
        tied: false,
    };
    let transitions = Transitions::from_dense(&[vec![0.9, 0.1], vec![0.0, 1.0]]);
    model(Parameters {
        start: vec![1.0, 0.0],
        stationary: false,
        transitions,
        emissions: vec![Emission::Gaussian(gaussian)],
    })
}

fn series(values: Vec<f64>) -> Data {
    Data {
        bounds: vec![0, values.len()],
        values,
        width: 1,
        states: Vec::new(),
    }
}

#[test]
fn beliefs_beyond_the_range_of_floats_are_kept() {
    // The first state falls to 1e-2000, and then wins after all.
    let revived = series([vec![0.0; 5], vec![10.0; 100], vec![0.0; 200]].concat());
    check(&one_way(), &revived, 1e-9);
    assert_eq!(
        one_way().smooth(revived.observations()).unwrap().states[50],
        0
    );
    check(&one_way(), &series(vec![1e6, 0.0, 10.0]), 1e-9);
    // Such a model starts out in scaled arithmetic, and gives it up.
    let mut returning = parameters(1, 3, Layout::Sticky, 1);
    returning.transitions = Transitions::from_dense(&[
        vec![0.9, 0.1, 0.0],
        vec![0.0, 0.9, 0.1],
        vec![1e-300, 0.0, 1.0],
    ]);
    let returning = model(returning);
    let mut data = Data::draw(&returning, &[40, 3, 700, 1, 9000, 25], 0.0, 1);
    data.values
        .iter_mut()
        .step_by(97)
        .for_each(|value| *value *= 30.0);
    check(&returning, &data, 1e-8);
    check(
        &model(parameters(1, 3, Layout::Sticky, 1)),
        &series(vec![0.0, 1e6, 1.0]),
        1e-4,
    );
}

#[test]
fn an_impossible_row_spoils_its_own_sequence_only() {
    let mut strict = one_way().parameters().clone();
    strict.emissions = vec![Emission::Categorical(Categorical {
        probabilities: ByState(vec![vec![1.0, 0.0], vec![0.0, 1.0]]),
    })];
    let (model, mut data) = (
        model(strict),
        series(vec![0.0, 1.0, 0.0, 1.0, 0.0, 1.0, 0.0]),
    );
    data.bounds = vec![0, 2, 6, 7];
    assert_close(
        &model.score(data.observations()).unwrap(),
        &[0.1f64.ln(), f64::NEG_INFINITY, 0.0],
        1e-12,
    );
    assert_matches!(
        model.filter(data.observations()),
        Err(Error::Row { row: 4, .. })
    );
    assert_matches!(
        model.decode(data.observations()),
        Err(Error::Row { row: 4, .. })
    );

    let (mut filter, scratch) = (model.begin(), &mut Scratch::default());
    assert!(model.step(&mut filter, &[1.0], scratch).is_err());
    assert_eq!(filter, model.begin());

    let long = series([vec![0.0], vec![1.0; 300_000], vec![0.0; 9]].concat());
    assert_eq!(
        model.score(long.observations()),
        Ok(vec![f64::NEG_INFINITY])
    );
    assert_matches!(
        model.smooth(long.observations()),
        Err(Error::Row { row: 300_001, .. })
    );
}

#[test]
fn later_rows_change_no_bit_of_earlier_filtered_ones() {
    for (states, layout) in [
        (3, Layout::Sticky),
        (11, Layout::Sticky),
        (4, Layout::LeftToRight),
    ] {
        let model = model(parameters(1, states, layout, 5));
        let data = Data::draw(&model, &[20_000], 0.01, 5);
        let whole = model.filter(data.observations()).unwrap().probabilities;
        for rows in [1, 7, 60, 2999, 3500, 4097, 15_001] {
            let part = model
                .filter(Sequences::new(data.rows().slice(0..rows), &[0, rows]).into())
                .unwrap();
            assert!(
                part.probabilities == whole[..rows * states],
                "{states} states, {rows} rows"
            );
        }
    }
}

#[test]
fn a_stream_of_blocks_scores_as_the_whole_does() {
    for layout in LAYOUTS {
        let model = model(parameters(1, 4, layout, 6));
        let (data, mut filter) = (Data::draw(&model, &[12_000], 0.01, 6), [model.begin()]);
        for rows in [0..1, 1..1, 1..300, 300..11_000, 11_000..12_000] {
            let bounds = [0, rows.len()];
            let block = Sequences::new(data.rows().slice(rows), &bounds);
            model.advance_scores(&mut filter, block).unwrap();
        }
        let whole = model.score(data.observations()).unwrap();
        assert_close(&[filter[0].log_likelihood], &whole, 1e-12);
    }
}

#[test]
fn single_steps_filter_look_back_and_look_ahead_as_the_batch_does() {
    const LAG: usize = 7;
    let mut scratch = Scratch::default();
    for (family, layout) in (0..FAMILIES).flat_map(|family| LAYOUTS.map(|layout| (family, layout)))
    {
        let model = model(parameters(family, 2 + family, layout, 9));
        let (data, states) = (Data::draw(&model, &[600], 0.05, 9), model.states());
        let truth = Trellis::new(model.parameters(), data.rows()).truth();
        let mut filter = model.begin();
        for (row, cells) in data.rows().iter().enumerate() {
            if row + LAG == 600 {
                let smoothed = model.look_back(&filter, data.rows().slice(row..600), &mut scratch);
                assert_close(smoothed.unwrap(), &truth.smoothed[row * states..], 1e-10);
            }
            let filtered = model.step(&mut filter, cells, &mut scratch).unwrap();
            assert_close(filtered, &truth.filtered[row * states..][..states], 1e-10);
        }
        assert!(model.accepts(&filter));
        assert_close(&[filter.log_likelihood], &[truth.log_likelihood], 1e-11);
        let ahead = model.forecast(&truth.filtered[599 * states..], 3).unwrap();
        assert_close(&model.look_ahead(&filter, 3).unwrap(), &ahead, 1e-10);
    }
}

#[test]
fn sampled_paths_come_as_often_as_their_posterior_says() {
    let model = model(parameters(0, 3, Layout::Sticky, 4));
    let (one, draws) = (Data::draw(&model, &[3], 0.0, 4), 40_000);
    let copies = Data {
        values: one.values.repeat(draws),
        bounds: (0..=draws).map(|draw| 3 * draw).collect(),
        ..series(Vec::new())
    };
    let drawn = model.sample_path(copies.observations(), 0, 0).unwrap();
    let total = model.score(one.observations()).unwrap()[0];
    for (path, log) in Trellis::new(model.parameters(), one.rows()).enumerate() {
        let (found, expected) = (
            drawn.chunks(3).filter(|drawn| *drawn == path).count(),
            draws as f64 * (log - total).exp(),
        );
        assert!(
            (found as f64 - expected).abs() < 4.0 * expected.sqrt() + 2.0,
            "{found} for {expected}"
        );
    }
}

#[test]
fn forecasts_match_simulated_futures() {
    for family in [1, 2, 4, 5, 6, 7] {
        let model = model(parameters(family, 3, Layout::Sticky, 8));
        let (width, futures) = (model.parameters().emissions[0].cells(), 30_000);
        let drawn = model.simulate(41, futures, 8).unwrap();
        let mut last: Vec<_> = drawn
            .values
            .iter()
            .copied()
            .skip(40 * width)
            .step_by(41 * width)
            .collect();
        let forecast = model.forecast(&model.parameters().start, 40).unwrap();
        let outlook = model
            .outlook(0, 0, &forecast, (&vec![0.0; width], &[]), &[0.1])
            .unwrap()
            .unwrap();
        assert_close(
            &outlook.means[39..],
            &[last.iter().sum::<f64>() / futures as f64],
            0.05,
        );
        assert_close(
            &outlook.quantiles[0][39..],
            &[*last.select_nth_unstable_by(futures / 10, f64::total_cmp).1],
            0.05,
        );
    }
}
