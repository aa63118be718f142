//! The counts at every length of history, to fall back on where a long one was never seen.

use std::borrow::Cow;

use super::histories::{extended, pad};
use super::model::Walk;
use super::solve::normalised;
use super::{Chain, Counts, MAX_ORDER, Sparse};

pub(super) struct Memory<'a> {
    chain: &'a Chain,
    /// The counts of order 1, 2, and so on. Their histories, end to end, are the nodes.
    pub levels: Vec<Cow<'a, Counts>>,
}

impl<'a> Memory<'a> {
    pub fn new(chain: &'a Chain) -> Self {
        let mut levels = vec![Cow::Borrowed(&chain.counts)];
        for order in (1..chain.counts.order()).rev() {
            levels.insert(0, Cow::Owned(levels[0].shortened(order).into_owned()));
        }
        Self { chain, levels }
    }

    /// The node of the longest end of `recent` that was ever left, or else of its last state.
    pub fn node(&self, recent: &[u32]) -> usize {
        let last = recent[recent.len() - 1];
        if !self.chain.is_absorbing(last) {
            for order in (2..=self.levels.len().min(recent.len())).rev() {
                let counts = &self.levels[order - 1];
                let found = counts.find(&recent[recent.len() - order..]);
                if let Some(history) = found.filter(|&at| !counts.moves().span(at).is_empty()) {
                    let shorter = self.levels[..order - 1].iter();
                    return history + shorter.map(|counts| counts.histories()).sum::<usize>();
                }
            }
        }
        last as usize
    }

    /// The walk that goes on for as long as it has anywhere to go.
    pub fn onward(&self) -> Walk<'a> {
        let Chain { counts, rules } = self.chain;
        if rules.rates_only && rules.absorbing.is_empty() {
            let is_dead_end = |state| f64::from(counts.moves().span(state).is_empty());
            return Walk {
                moves: Cow::Borrowed(counts.moves()),
                leak: (0..counts.states()).map(is_dead_end).collect(),
                start: normalised(counts.entries().to_vec()),
                state: (0..counts.states() as u32).collect(),
            };
        }
        let stored = self.levels.iter().map(|counts| counts.moves().stored());
        let mut moves = Sparse::with_capacity(stored.sum());
        let (mut leak, mut state, mut row) = (Vec::new(), Vec::new(), Vec::new());
        for counts in &self.levels {
            for history in 0..counts.histories() {
                let (last, total) = (counts.last_state(history), counts.moves().total(history));
                let is_absorbing = self.chain.is_absorbing(last);

                if is_absorbing {
                    moves.push_row([(last, 1.0)]);
                } else if self.levels.len() == 1 {
                    moves.push_divided(counts.moves(), history, total);
                } else {
                    row.extend(counts.moves().row(history).map(|(to, count)| {
                        let recent = extended(counts.padded(history), to);
                        let known = (counts.order() + 1).min(MAX_ORDER);
                        (
                            self.node(&recent[MAX_ORDER - known..]) as u32,
                            count / total,
                        )
                    }));
                    row.sort_unstable_by_key(|cell| cell.0);
                    moves.push_row(row.drain(..));
                }
                leak.push(f64::from(total == 0.0 && !is_absorbing));
                state.push(last);
            }
        }
        let mut start = vec![0.0; state.len()];
        for (first, &entries) in (0..).zip(self.chain.counts.entries()) {
            start[self.node(&pad(&[first]))] = entries;
        }
        Walk {
            moves: Cow::Owned(moves),
            leak,
            start: normalised(start),
            state,
        }
    }
}
