//! Counts, against sliding windows.

use std::collections::BTreeMap;

use proptest::prelude::*;

use super::{STATES, count, paths};
use crate::chain::{Counts, SmallNumbers, Tally};

fn listed(counts: &Counts) -> BTreeMap<(Vec<u32>, Option<u32>), f64> {
    let mut listed = BTreeMap::new();
    for index in 0..counts.histories() {
        let moves = counts
            .moves()
            .row(index)
            .map(|(to, count)| (Some(to), count));
        let outcomes = moves.chain([(None, counts.endings()[index].exits)]);
        for (next, count) in outcomes.filter(|outcome| outcome.1 > 0.0) {
            listed.insert((counts.history(index).to_vec(), next), count);
        }
    }
    listed
}

proptest! {
    #![proptest_config(super::seeded())]

    #[test]
    fn counts_are_the_windows_within_each_sequence(paths in paths(), order in 1..5_usize) {
        let mut windows = BTreeMap::new();
        for (states, _) in &paths {
            for end in 1..=states.len() {
                let history = states[end.saturating_sub(order)..end].to_vec();
                *windows.entry((history, states.get(end).copied())).or_insert(0.0) += 1.0;
            }
        }
        prop_assert_eq!(listed(&count(&paths, order)), windows);
    }

    #[test]
    fn shortening_gives_the_lower_order(paths in paths(), order in 1..4_usize) {
        prop_assert_eq!(count(&paths, 4).shortened(order).unwrap().into_owned(), count(&paths, order));
    }

    #[test]
    fn parts_add_up_to_the_whole(one in paths(), other in paths(), order in 1..4_usize) {
        // Counted under reversed codes, which finishing turns back.
        let reversed = Vec::from_iter((0..STATES).rev());
        let mut tally = Tally::new(order);
        tally.absorb(&count(&one, order), &reversed).unwrap();
        tally.absorb(&count(&other, order), &reversed).unwrap();
        let (sum, whole) = (tally.finish(&reversed).unwrap(), count(&[one, other].concat(), order));
        prop_assert_eq!(sum.moves(), whole.moves());
        prop_assert_eq!(sum.entries(), whole.entries());
        prop_assert_eq!(sum.endings(), whole.endings());
        for (sum, whole) in sum.touches().iter().zip(whole.touches()) {
            prop_assert_eq!((sum.first, sum.last), (whole.first, whole.last));
            prop_assert!((sum.linear.value - whole.linear.value).abs() < 1e-12);
        }
    }
}

#[test]
fn small_numbers_count_as_any_sequences_do() {
    let numbers = Vec::from_iter((0..400_000_i64).map(|step| step * step / 7 % 5));
    // The second sequence ends where a task's part does on two threads.
    let lengths = [1, 199_999, 3, 199_997];
    let small = SmallNumbers::new(&numbers).unwrap().unwrap();
    let (mut tally, codes) = (Tally::new(1), Vec::from_iter(0..small.kinds() as u32));
    small
        .count(lengths.into_iter(), &codes, &mut tally)
        .unwrap();
    let mut states = numbers.iter().map(|&number| number as u32);
    let paths = lengths.map(|length| (states.by_ref().take(length).collect(), false));
    let ranks = Vec::from_iter(
        codes
            .iter()
            .map(|&code| if code < 5 { code } else { u32::MAX }),
    );
    assert_eq!(tally.finish(&ranks).unwrap(), count(&paths, 1));
    assert!(SmallNumbers::new(&[-1; 100]).unwrap().is_none());
}
