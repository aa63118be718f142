//! Conversion, attribution, what-if and routes, against walking the counts step by step.

use std::collections::BTreeMap;

use proptest::prelude::*;
use rand::RngExt;

use super::{Path, STATES, assert_close, by_hand, fit, paths};
use crate::chain::{Attribution, Chain, Credit, Rules, Tally};

/// A state, or an end with its conversion and value.
type Outcome = Result<u32, [f64; 2]>;
/// What follows each history in the data.
type Outcomes = BTreeMap<Vec<u32>, Vec<Outcome>>;

fn outcomes(paths: &[Path], order: usize) -> Outcomes {
    let mut outcomes = Outcomes::new();
    for (states, converts) in paths {
        let reward = [1.0, states.len() as f64].map(|amount| amount * f64::from(*converts));
        for end in 0..=states.len() {
            let history = states[end.saturating_sub(order)..end].to_vec();
            outcomes
                .entry(history)
                .or_default()
                .push(states.get(end).copied().ok_or(reward));
        }
    }
    outcomes
}

/// The conversions and value per sequence if those that reach `removed` are lost.
fn walk_out(paths: &[Path], order: usize, removed: Option<u32>) -> [f64; 2] {
    let outcomes = outcomes(paths, order);
    let (mut walkers, mut total) = (BTreeMap::from([(Vec::new(), 1.0)]), [0.0; 2]);
    while walkers.values().sum::<f64>() > 1e-15 {
        for (history, weight) in std::mem::take(&mut walkers) {
            let share = weight / outcomes[&history].len() as f64;
            for &outcome in &outcomes[&history] {
                match outcome {
                    Ok(state) if Some(state) == removed => {}
                    Ok(state) => {
                        let kept = &history[(history.len() + 1).saturating_sub(order)..];
                        *walkers.entry([kept, &[state]].concat()).or_default() += share;
                    }
                    Err(reward) => (0..2).for_each(|of| total[of] += share * reward[of]),
                }
            }
        }
    }
    total
}

proptest! {
    #![proptest_config(super::seeded())]

    #[test]
    fn removal_effects_are_what_removal_loses(paths in paths(), order in 1..4_usize) {
        let chain = fit(&paths, order);
        let whole = walk_out(&paths, order, None);
        assert_close(&[chain.conversion().unwrap().rate], &whole[..1], 1e-12);
        let left = Vec::from_iter((0..STATES).map(|state| walk_out(&paths, order, Some(state))));
        let all_lost: f64 = left.iter().map(|left| whole[1] - left[1]).sum();
        let attribution = chain.attribution(&Vec::from_iter(0..STATES)).unwrap();
        for (found, left) in attribution.iter().zip(left) {
            let value = chain.conversions().value * (whole[1] - left[1]) / all_lost;
            let expected = [1.0 - left[0] / whole[0], value];
            assert_close(&[found.removal_effect, found.credit.value], &expected, 1e-10);
        }
        let credited: f64 = attribution.iter().map(|one| one.credit.conversions).sum();
        assert_close(&[credited], &[paths.iter().filter(|path| path.1).count() as f64], 1e-12);
    }

    #[test]
    fn a_goal_state_is_as_good_as_a_count_of_conversions(paths in paths(), order in 1..3_usize) {
        let mut tally = Tally::new(order);
        for (states, converts) in &paths {
            let path = [states, &[STATES][..usize::from(*converts)]].concat();
            let end = tally.follow(&path, 1.0).unwrap();
            match converts {
                true => tally.convert(&path, true, Credit { conversions: 1.0, value: states.len() as f64 }),
                false => tally.ending(end).exits += 1.0,
            }
        }
        let rules = Rules { goals: vec![STATES], ..Rules::default() };
        let with_goal = Chain { counts: tally.finish(&Vec::from_iter(0..=STATES)).unwrap(), rules };
        let figures = |chain: &Chain| {
            let reach = chain.conversion().unwrap();
            let attribution = chain.attribution(&Vec::from_iter(0..STATES)).unwrap();
            let of_state = |(state, one): (usize, &Attribution)| {
                let linear = chain.counts.touches()[state].linear.value;
                [reach.probability[state], reach.steps[state], one.credit.value, linear]
            };
            Vec::from_iter(attribution.iter().enumerate().flat_map(of_state))
        };
        assert_close(&figures(&with_goal), &figures(&fit(&paths, order)), 1e-11);
    }

    #[test]
    fn sensitivity_is_the_slope_of_what_if(paths in paths()) {
        let chain = fit(&paths, 2);
        for one in chain.sensitivity().unwrap() {
            let answer = chain.what_if(one.from, one.to, one.rate - 1e-7).unwrap();
            prop_assert_eq!(answer.old_rate, one.rate);
            prop_assert!(((answer.before - answer.after) / 1e-7 - one.effect).abs() < 1e-4);
        }
    }

    #[test]
    fn routes_are_the_likeliest_of_all_sequences(paths in paths(), order in 1..3_usize, converting: bool) {
        let routes = fit(&paths, order).routes(6, converting).unwrap();
        let floor = routes.last().unwrap().probability * (1.0 - 1e-9);
        let outcomes = outcomes(&paths, order);
        let (mut open, mut complete) = (vec![(Vec::new(), 1.0)], BTreeMap::new());
        while let Some((states, chance)) = open.pop() {
            let following = &outcomes[&states[states.len().saturating_sub(order)..]];
            let share = |wanted: &dyn Fn(&Outcome) -> bool| {
                chance * following.iter().filter(|one| wanted(one)).count() as f64 / following.len() as f64
            };
            let longer = |state| ([&states[..], &[state]].concat(), share(&|one| *one == Ok(state)));
            open.extend((0..STATES).map(longer).filter(|route| route.1 >= floor));
            complete.insert(states, share(&|one| one.is_err_and(|end| !converting || end[0] > 0.0)));
        }
        let mut best = Vec::from_iter(complete.values().copied());
        best.sort_by(|one, other| other.total_cmp(one));
        for (route, best) in routes.iter().zip(best) {
            assert_close(&[route.probability; 2], &[best, complete[&route.states]], 1e-12);
        }
    }
}

#[test]
fn states_swept_together_lose_what_each_does_alone() {
    // Short steps with rare exits mix too slowly for sweeps, which must then be given up.
    for (order, states, longest_step, length) in
        [(1, 2000, 2000, 6), (2, 300, 300, 6), (2, 300, 6, 3000)]
    {
        let mut rng = crate::random::stream(0, 0);
        let path = |_| {
            let (first, length) = (rng.random_range(0..states), rng.random_range(1..2 * length));
            let step = |&state: &u32| {
                Some(
                    (state + states + rng.random_range(0..longest_step) - longest_step / 2)
                        % states,
                )
            };
            let path = Vec::from_iter(std::iter::successors(Some(first), step).take(length));
            let converts = path[length - 1] % 3 == 0;
            (path, converts)
        };
        let chain = fit(&Vec::from_iter((0..30_000 / length).map(path)), order);
        let together = chain.attribution(&Vec::from_iter(0..300)).unwrap();
        let (some, alone) = ([0, 17, 299], chain.attribution(&[0, 17, 299]).unwrap());
        let figures = |all: &[Attribution]| {
            let figures =
                |one: &Attribution| [one.removal_effect, one.credit.value / all[0].credit.value];
            Vec::from_iter(all.iter().flat_map(figures))
        };
        assert_close(
            &figures(&some.map(|state| together[state])),
            &figures(&alone),
            1e-8,
        );
    }
}

#[test]
fn what_if_takes_from_the_rest_of_the_row_in_proportion() {
    // After state 0: a quarter convert at 1, a quarter leave at 2, half leave at once.
    let paths = [
        (vec![0, 1], true),
        (vec![0, 2], false),
        (vec![0], false),
        (vec![0], false),
    ];
    let answer = fit(&paths, 1).what_if(0, 2, 0.625).unwrap();
    assert_close(
        &[answer.old_rate, answer.before, answer.after],
        &[0.25, 0.25, 0.125],
        1e-14,
    );
}

#[test]
fn a_fair_gambler_wins_in_proportion_to_his_stake() {
    let mut transitions = vec![0.0; 121];
    for stake in 1..10 {
        (transitions[stake * 12 - 1], transitions[stake * 12 + 1]) = (0.5, 0.5);
    }
    let chain = by_hand(&transitions, &[1.0; 11]);
    let each = |figure: fn(f64) -> f64| Vec::from_iter((0..11).map(f64::from).map(figure));
    let reach = chain.hitting(&[10]).unwrap();
    assert_close(&reach.probability, &each(|stake| stake / 10.0), 1e-13);
    assert_close(
        &reach.steps[1..],
        &each(|stake| (100.0 - stake * stake) / 3.0)[1..],
        1e-13,
    );
    assert!(reach.steps[0].is_nan());
    let duration = each(|stake| stake * (10.0 - stake));
    assert_close(&chain.remaining_steps().unwrap(), &duration, 1e-13);
    assert_close(&chain.passage_steps(&[0, 10]).unwrap(), &duration, 1e-13);
    let absorption = chain.absorption().unwrap();
    assert_close(&absorption.probabilities[1], &reach.probability, 1e-13);
    assert_close(&absorption.steps, &duration, 1e-13);
}
