//! Prediction, classes and the stationary distribution.

use proptest::prelude::*;

use super::{STATES, assert_close, by_hand, fit, fit_plain, paths};
use crate::chain::{Chain, Class, Past, Predictor};

fn predict(chain: &Chain, past: Past<'_>, steps: usize) -> Vec<Vec<f64>> {
    let mut all = Vec::new();
    let report = |chances: &[(u32, f64)]| {
        let mut row = vec![0.0; chain.counts.states()];
        chances
            .iter()
            .for_each(|&(state, chance)| row[state as usize] = chance);
        all.push(row);
        Ok(())
    };
    Predictor::new(chain)
        .unwrap()
        .predict(past, steps, report)
        .unwrap();
    all
}

proptest! {
    #![proptest_config(super::seeded())]

    #[test]
    fn stationary_is_the_average_of_distant_predictions(paths in paths(), order in 1..4_usize) {
        let chain = fit(&paths, order);
        let distant = &predict(&chain, Past::Entered, 2000)[1160..];
        for (state, share) in chain.stationary().unwrap().into_iter().enumerate() {
            let average = distant.iter().map(|row| row[state]).sum::<f64>() / 840.0;
            prop_assert!((share - average).abs() < 1e-6);
        }
    }

    #[test]
    fn classes_are_the_states_that_reach_each_other(cells in prop::collection::vec(0..4_u8, 36)) {
        let edges = Vec::from_iter(cells.iter().map(|&cell| f64::from(cell == 0)));
        // For each length, which states lead to which.
        let mut leads = vec![Vec::from_iter((0..36).map(|cell| cell % 7 == 0))];
        for length in 0..24 {
            let step = |cell: usize| (0..6).any(|via| leads[length][cell / 6 * 6 + via] && cells[via * 6 + cell % 6] == 0);
            leads.push((0..36).map(step).collect());
        }
        let reaches = |from: u32, to: u32| leads.iter().any(|lead| lead[(from * 6 + to) as usize]);
        for class in by_hand(&edges, &[1.0; 6]).classes().unwrap() {
            let first = class.states[0];
            let returns = Vec::from_iter((1..25).filter(|&length| leads[length as usize][first as usize * 7]));
            let divides = |divisor: &u32| !returns.is_empty() && returns.iter().all(|length| length % divisor == 0);
            prop_assert_eq!(class, Class {
                states: (0..6).filter(|&to| reaches(first, to) && reaches(to, first)).collect(),
                closed: (0..6).all(|to| !reaches(first, to) || reaches(to, first)),
                period: (1..7).rev().find(divides).unwrap_or(0),
            });
        }
    }

    #[test]
    fn the_next_state_follows_the_longest_history_that_was_left(
        paths in paths(),
        recent in prop::collection::vec(0..STATES - 1, 1..5),
    ) {
        let followers = |length: usize| {
            let windows = paths.iter().flat_map(|path| path.0.windows(length + 1));
            let matches = windows.filter(|window| recent.ends_with(&window[..length]));
            Vec::from_iter(matches.map(|window| window[length]))
        };
        let next = (1..=3).rev().map(followers).find(|next| !next.is_empty()).unwrap();
        let share = |state| next.iter().filter(|&&one| one == state).count() as f64 / next.len() as f64;
        let predicted = predict(&fit(&paths, 3), Past::Recent(&recent), 1);
        assert_close(&predicted[0], &Vec::from_iter((0..STATES).map(share)), 1e-14);
    }
}

#[test]
fn a_whole_history_knows_that_the_sequence_has_just_begun() {
    let chain = fit_plain(&[&[0, 1, 0, 2]], 2);
    assert_eq!(predict(&chain, Past::Whole(&[0]), 1)[0], [0.0, 1.0, 0.0]);
    assert_eq!(predict(&chain, Past::Recent(&[0]), 1)[0], [0.0, 0.5, 0.5]);
}

#[test]
fn a_dead_end_restarts_unless_it_absorbs() {
    let mut chain = fit_plain(&[&[0, 1, 2]], 1);
    assert_close(&chain.stationary().unwrap(), &[1.0 / 3.0; 3], 1e-14);
    assert_eq!(predict(&chain, Past::Recent(&[2]), 1)[0], [1.0, 0.0, 0.0]);
    chain.rules.absorbing = vec![2];
    assert_eq!(chain.stationary().unwrap(), [0.0, 0.0, 1.0]);
}

#[test]
fn a_state_that_may_never_end_has_endless_steps() {
    let chain = by_hand(&[0.0, 0.5, 0.5, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0], &[1.0; 3]);
    assert_eq!(
        chain.remaining_steps().unwrap(),
        [f64::INFINITY, f64::INFINITY, 0.0]
    );
}
