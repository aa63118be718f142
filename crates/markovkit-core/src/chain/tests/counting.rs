//! Counts, against sliding windows.

use std::collections::BTreeMap;

use proptest::prelude::*;

use super::{STATES, count, paths};
use crate::chain::{Counts, Tally};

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
        prop_assert_eq!(count(&paths, 4).shortened(order).into_owned(), count(&paths, order));
    }

    #[test]
    fn parts_add_up_to_the_whole(one in paths(), other in paths(), order in 1..4_usize) {
        // Counted under reversed codes, which finishing turns back.
        let reversed = Vec::from_iter((0..STATES).rev());
        let mut tally = Tally::new(order);
        tally.absorb(&count(&one, order), &reversed);
        tally.absorb(&count(&other, order), &reversed);
        let (sum, whole) = (tally.finish(&reversed), count(&[one, other].concat(), order));
        prop_assert_eq!(sum.moves(), whole.moves());
        prop_assert_eq!(sum.entries(), whole.entries());
        prop_assert_eq!(sum.endings(), whole.endings());
        for (sum, whole) in sum.touches().iter().zip(whole.touches()) {
            prop_assert_eq!((sum.first, sum.last), (whole.first, whole.last));
            prop_assert!((sum.linear.value - whole.linear.value).abs() < 1e-12);
        }
    }
}
