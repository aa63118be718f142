//! The counts at every length of history, to fall back on where a long one was never seen.

use std::borrow::Cow;

use super::histories::{extended, pad};
use super::model::Walk;
use super::solve::normalised;
use super::{Chain, Counts, MAX_ORDER, Sparse};
use crate::Result;

pub(super) struct Memory<'a> {
    chain: &'a Chain,
    /// The counts of order 1, 2, and so on. Their histories, end to end, are the nodes.
    pub levels: Vec<Cow<'a, Counts>>,
    /// For each level but the first, what its histories become in the level below.
    pub shorter: Vec<Vec<u32>>,
}

impl<'a> Memory<'a> {
    pub fn new(chain: &'a Chain) -> Result<Self> {
        let (mut levels, mut shorter) = (vec![Cow::Borrowed(&chain.counts)], Vec::new());
        for order in (1..chain.counts.order()).rev() {
            let (counts, histories) = levels[0].shorten(order)?;
            levels.insert(0, Cow::Owned(counts));
            shorter.insert(0, histories);
        }
        Ok(Self {
            chain,
            levels,
            shorter,
        })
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
    pub fn onward(&self) -> Result<Walk<'a>> {
        let Chain { counts, rules } = self.chain;
        let (mut state, mut leak) = (Vec::new(), Vec::new());
        for counts in &self.levels {
            let histories = 0..counts.histories();
            let is_dead_end = |history| {
                counts.moves().span(history).is_empty()
                    && !self.chain.is_absorbing(counts.last_state(history))
            };
            state.extend(histories.clone().map(|history| counts.last_state(history)));
            leak.extend(histories.map(|history| f64::from(is_dead_end(history))));
        }
        let mut start = counts.entries().to_vec();
        if counts.order() > 1 {
            start = vec![0.0; state.len()];
            for (first, &entries) in (0..).zip(counts.entries()).filter(|entry| *entry.1 > 0.0) {
                start[self.node(&pad(&[first]))] = entries;
            }
        }
        let moves = if counts.order() > 1 || !rules.absorbing.is_empty() {
            Cow::Owned(Sparse::from_rows(state.len(), |node, cells| {
                self.list_moves(node, cells)
            })?)
        } else if rules.rates_only {
            Cow::Borrowed(counts.moves())
        } else {
            let totals = Vec::from_iter((0..state.len()).map(|node| counts.moves().total(node)));
            Cow::Owned(counts.moves().divided(&totals))
        };
        Ok(Walk {
            moves,
            leak,
            start: normalised(start),
            state,
        })
    }

    /// Adds the nodes that follow `node` to `cells`, each with its chance.
    fn list_moves(&self, node: usize, cells: &mut Vec<(u32, f64)>) {
        let (mut level, mut history) = (0, node);
        while history >= self.levels[level].histories() {
            history -= self.levels[level].histories();
            level += 1;
        }
        let counts = &self.levels[level];
        let (last, total) = (counts.last_state(history), counts.moves().total(history));
        if self.chain.is_absorbing(last) {
            return cells.push((last, 1.0));
        }
        let known = (counts.order() + 1).min(MAX_ORDER);
        cells.extend(counts.moves().row(history).map(|(to, count)| {
            let recent = extended(counts.padded(history), to);
            (
                self.node(&recent[MAX_ORDER - known..]) as u32,
                count / total,
            )
        }));
    }
}
