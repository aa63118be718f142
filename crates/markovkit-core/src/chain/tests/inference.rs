//! Scores, the choice of order, tests, intervals and simulation.

use proptest::prelude::*;
use rand::RngExt;

use super::{Path, STATES, assert_close, by_hand, fit, fit_plain, paths};
use crate::chain::compare::fisher;
use crate::chain::{Chain, Scorer, best_order};
use crate::{random, stats};

fn simulate(chain: &Chain, steps: usize, sequences: usize, seed: u64) -> Vec<Path> {
    let drawn = chain.simulate(steps, sequences, seed).unwrap();
    let mut states = drawn.states.into_iter();
    let path = |&length: &usize| (states.by_ref().take(length).collect(), false);
    drawn.lengths.iter().map(path).collect()
}

const WEATHER: [f64; 9] = [0.7, 0.2, 0.1, 0.3, 0.3, 0.4, 0.05, 0.45, 0.5];

/// Witten-Bell by its definition, on all `(what came before, state)` of the data.
fn witten_bell(events: &[(&[u32], u32)], before: &[u32], state: u32, order: usize) -> f64 {
    let mut chance = 1.0 / f64::from(STATES + 1);
    for length in 0..=order.min(before.len() + 1) {
        let is_match = |event: &&(&[u32], u32)| match before.len().checked_sub(length) {
            Some(start) => event.0.ends_with(&before[start..]),
            None => event.0 == before,
        };
        let next = Vec::from_iter(events.iter().filter(is_match).map(|event| event.1));
        let kinds = (0..STATES).filter(|one| next.contains(one)).count() as f64;
        let count = next.iter().filter(|&&one| one == state).count() as f64;
        if kinds > 0.0 {
            chance = (count + kinds * chance) / (next.len() as f64 + kinds);
        }
    }
    chance
}

fn events(paths: &[Path]) -> Vec<(&[u32], u32)> {
    let all = paths.iter().map(|path| &path.0);
    all.flat_map(|states| (0..states.len()).map(|step| (&states[..step], states[step])))
        .collect()
}

proptest! {
    #![proptest_config(super::seeded())]

    #[test]
    fn scores_follow_witten_bell(
        paths in paths(),
        order in 1..4_usize,
        states in prop::collection::vec(0..=STATES, 1..400),
    ) {
        let events = events(&paths);
        let chance = |step: usize| witten_bell(&events, &states[..step], states[step], order);
        let expected: f64 = (0..states.len()).map(|step| chance(step).ln()).sum();
        let is_seen = |pair: &&[u32]| paths.iter().any(|path| path.0.windows(2).any(|one| one == *pair));
        let unseen = states.len() - states.windows(2).filter(is_seen).count() - usize::from(states[0] < STATES);
        let score = Scorer::new(&fit(&paths, order)).unwrap().score(&states);
        assert_close(&[score.log_likelihood], &[expected], 1e-12);
        prop_assert_eq!(score.unseen, unseen);
    }

    #[test]
    fn candidates_hold_out_each_move_in_turn(paths in paths()) {
        let events = events(&paths);
        for candidate in fit(&paths, 3).candidates(1).unwrap() {
            let moves = (0..events.len()).filter(|&held| !events[held].0.is_empty());
            let held_out = moves.map(|held| {
                let others = [&events[..held], &events[held + 1..]].concat();
                witten_bell(&others, events[held].0, events[held].1, candidate.order).ln()
            });
            assert_close(&[candidate.held_out], &[held_out.sum()], 1e-12);
        }
    }

    #[test]
    fn fisher_sums_the_splits_that_are_no_likelier(cells in [0..30_u64, 0..30, 0..30, 0..30]) {
        let choose = |from: u64, take: u64| match take <= from {
            true => (0..take).fold(1_u128, |ways, k| ways * u128::from(from - k) / u128::from(k + 1)),
            false => 0,
        };
        let (both, totals) = (cells[0] + cells[1], [cells[0] + cells[2], cells[1] + cells[3]]);
        let ways = |own| choose(totals[0], own) * choose(totals[1], both - own);
        let rarer: u128 = (0..=both).map(ways).filter(|&one| one <= ways(cells[0])).sum();
        let expected = rarer as f64 / (0..=both).map(ways).sum::<u128>() as f64;
        assert_close(&[fisher([cells[0], cells[1]], totals)], &[expected], 1e-10);
    }
}

#[test]
fn the_true_order_is_chosen() {
    let chosen = |paths: &[Path]| best_order(&fit(paths, 4).candidates(1).unwrap());
    for seed in 0..20 {
        assert_eq!(
            chosen(&simulate(&by_hand(&WEATHER, &[1.0; 3]), 20, 300, seed)),
            Some(1)
        );
        for order in [2, 3] {
            let (mut rng, mut states) = (random::stream(seed, 0), vec![0, 1, 2]);
            for step in 3..5000 {
                let echoes = rng.random_bool(0.3);
                states.push(if echoes {
                    states[step - order]
                } else {
                    rng.random_range(0..3)
                });
            }
            assert_eq!(chosen(&[(states, false)]), Some(order));
        }
    }
}

#[test]
fn intervals_cover_the_true_rates_95_times_in_100() {
    let truth = by_hand(&WEATHER, &[1.0; 3]);
    let mut covered = 0;
    for seed in 0..500 {
        let counts = fit(&simulate(&truth, 10, 30, seed), 1).counts;
        for (cell, rate) in WEATHER.iter().enumerate() {
            let (count, total) = (
                counts.moves().get(cell / 3, cell as u32 % 3),
                counts.moves().total(cell / 3),
            );
            let (low, high) = stats::wilson_interval(count, total);
            covered += usize::from((low..=high).contains(rate));
        }
    }
    assert!(
        (0.93..=0.97).contains(&(covered as f64 / 4500.0)),
        "{covered}"
    );
}

#[test]
fn simulation_exits_at_the_counted_rate_unless_ends_are_cut() {
    let mut chain = fit_plain(&[&[0, 1, 0, 1], &[0], &[1, 1]], 2);
    let drawn = simulate(&chain, 1000, 20_000, 1);
    let length = drawn.iter().map(|path| path.0.len()).sum::<usize>() as f64 / 20_000.0;
    assert_close(&[length], &[7.0 / 3.0], 0.02);
    chain.rules.cut = true;
    assert!(
        simulate(&chain, 50, 100, 1)
            .iter()
            .all(|path| path.0.len() == 50)
    );
}

#[test]
fn given_rates_are_not_smoothed() {
    let chain = by_hand(&[0.25, 0.75, 1.0, 0.0], &[0.5, 0.5]);
    let scorer = Scorer::new(&chain).unwrap();
    assert_close(
        &[scorer.score(&[0, 1, 0]).log_likelihood],
        &[0.375_f64.ln()],
        1e-14,
    );
    assert_eq!(scorer.score(&[1, 1]).log_likelihood, f64::NEG_INFINITY);
}
