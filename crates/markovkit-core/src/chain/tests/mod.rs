//! The chain's answers, held to plain references.

mod counting;
mod goals;
mod inference;
mod long_run;
mod solve;

use proptest::prelude::*;

use super::{Chain, Counts, Credit, Rules, Sparse, Tally};

/// A sequence, with whether it converts.
type Path = (Vec<u32>, bool);

const STATES: u32 = 4;

/// Paths in which every state appears.
fn paths() -> impl Strategy<Value = Vec<Path>> {
    let path = (prop::collection::vec(0..STATES, 1..7), any::<bool>());
    prop::collection::vec(path, 1..12).prop_map(|mut paths| {
        paths.push(((0..STATES).collect(), true));
        paths
    })
}

/// Counts `paths`; a conversion is worth the length of its path.
fn count(paths: &[Path], order: usize) -> Counts {
    let mut tally = Tally::new(order);
    for (states, converts) in paths {
        let end = tally.follow(states, 1.0).unwrap();
        let credit = Credit {
            conversions: 1.0,
            value: states.len() as f64,
        };
        match converts {
            true => tally.convert(states, false, credit),
            false => tally.ending(end).exits += 1.0,
        }
    }
    let last = paths.iter().flat_map(|path| &path.0).max().unwrap();
    tally.finish(&Vec::from_iter(0..=*last)).unwrap()
}

fn fit(paths: &[Path], order: usize) -> Chain {
    Chain {
        counts: count(paths, order),
        rules: Rules::default(),
    }
}

fn fit_plain(sequences: &[&[u32]], order: usize) -> Chain {
    let paths = sequences.iter().map(|states| (states.to_vec(), false));
    fit(&Vec::from_iter(paths), order)
}

fn by_hand(transitions: &[f64], start: &[f64]) -> Chain {
    Chain {
        counts: Counts::from_moves(Sparse::from_dense(transitions, start.len()), start.to_vec()),
        rules: Rules {
            rates_only: true,
            ..Rules::default()
        },
    }
}

#[track_caller]
fn assert_close(actual: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(actual.len(), expected.len());
    for (index, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        let is_close = (actual - expected).abs() <= tolerance * expected.abs() + 1e-14 * tolerance;
        let is_same = actual == expected || (actual.is_nan() && expected.is_nan());
        assert!(is_close || is_same, "[{index}] is {actual}, not {expected}");
    }
}

fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases: 96,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
