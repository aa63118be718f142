//! A chain: its counts, and the rules that turn them into walks.

use std::borrow::Cow;

use super::histories::extended;
use super::solve::{System, normalised};
use super::{Counts, MAX_ORDER, Sparse};
use crate::Result;

/// How to read a chain's counts.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Rules {
    /// The sequences merely stopped being observed, so their ends are no exits.
    pub cut: bool,
    /// The counts are probabilities of order 1, which say nothing of how much was seen.
    pub rates_only: bool,
    /// The states at which a sequence ends as a conversion, ascending.
    pub goals: Vec<u32>,
    /// The states that are never left, whatever was counted, ascending.
    pub absorbing: Vec<u32>,
}

/// A Markov chain over states that are seen.
#[derive(Debug, Clone, PartialEq)]
pub struct Chain {
    /// What was counted.
    pub counts: Counts,
    /// How to read it.
    pub rules: Rules,
}

/// A walk of order 1 over nodes, each of which stands for a history.
pub(super) struct Walk<'a> {
    pub moves: Cow<'a, Sparse>,
    /// Each node's chance of stopping.
    pub leak: Vec<f64>,
    pub start: Vec<f64>,
    /// The state that each node's history ends in.
    pub state: Vec<u32>,
}

impl Walk<'_> {
    pub fn system(&self) -> Result<System<'_>> {
        System::new(&self.moves, &self.leak)
    }

    /// The same walk, but that it stops on reaching any of `states`, which ascend.
    pub fn stopped_at(&self, states: &[u32]) -> Self {
        let (mut moves, mut leak) = (
            Sparse::with_capacity(self.moves.stored()),
            self.leak.clone(),
        );
        for (node, state) in self.state.iter().enumerate() {
            if states.binary_search(state).is_ok() {
                leak[node] = 1.0;
                moves.push_row([]);
            } else {
                moves.push_divided(&self.moves, node, 1.0);
            }
        }
        Self {
            moves: Cow::Owned(moves),
            leak,
            start: self.start.clone(),
            state: self.state.clone(),
        }
    }
}

impl Chain {
    pub(super) fn is_goal(&self, state: u32) -> bool {
        self.rules.goals.binary_search(&state).is_ok()
    }

    pub(super) fn is_absorbing(&self, state: u32) -> bool {
        self.rules.absorbing.binary_search(&state).is_ok()
    }

    /// Whether sequences can convert, at a goal or by the count that came with them.
    pub fn has_goal(&self) -> bool {
        !(self.rules.goals.is_empty() && self.counts.touches().is_empty())
    }

    /// The sequences that are taken to have ended after a history.
    pub fn exits(&self, history: usize) -> f64 {
        let ending = &self.counts.endings()[history];
        if self.rules.cut {
            ending.conversions
        } else {
            ending.exits
        }
    }

    /// The visits to a history whose outcome is known.
    pub(super) fn outcomes(&self, history: usize) -> f64 {
        self.counts.moves().total(history) + self.exits(history)
    }

    /// The chain of order 1 on the same data.
    pub(super) fn first_order(&self) -> Cow<'_, Self> {
        match self.counts.shortened(1) {
            Cow::Borrowed(_) => Cow::Borrowed(self),
            Cow::Owned(counts) => Cow::Owned(Self {
                counts,
                rules: self.rules.clone(),
            }),
        }
    }

    /// The history that ends `padded`, which counting has seen to exist.
    fn node(&self, padded: &[u32; MAX_ORDER]) -> usize {
        let found = self.counts.find(&padded[MAX_ORDER - self.counts.order()..]);
        found.expect("every entry and every move leads to a counted history")
    }

    /// The walk that ends as sequences do: by leaving, at a goal, or with nowhere to go. Its nodes
    /// are the counts' histories.
    pub(super) fn journey(&self) -> Walk<'static> {
        self.journey_until(&[])
    }

    /// The same, but that it also ends at `stops`, which ascend.
    pub(super) fn journey_until(&self, stops: &[u32]) -> Walk<'static> {
        let counts = &self.counts;
        let state = Vec::from_iter((0..counts.histories()).map(|node| counts.last_state(node)));
        let mut moves = Sparse::with_capacity(counts.moves().stored());
        let add_row = |node: usize| {
            let total = self.outcomes(node);
            let is_stop = stops.binary_search(&state[node]).is_ok();
            if total == 0.0
                || is_stop
                || self.is_goal(state[node])
                || self.is_absorbing(state[node])
            {
                moves.push_row([]);
                return 1.0;
            }
            if counts.order() == 1 {
                moves.push_divided(counts.moves(), node, total);
            } else {
                let next = |to| self.node(&extended(counts.padded(node), to)) as u32;
                moves.push_row(
                    counts
                        .moves()
                        .row(node)
                        .map(|(to, count)| (next(to), count / total)),
                );
            }
            self.exits(node) / total
        };
        let leak = (0..counts.histories()).map(add_row).collect();
        let mut start = vec![0.0; counts.histories()];
        for (first, &entries) in (0..).zip(counts.entries()).filter(|entry| *entry.1 > 0.0) {
            start[self.node(&extended(&[], first))] = entries;
        }
        Walk {
            moves: Cow::Owned(moves),
            leak,
            start: normalised(start),
            state,
        }
    }

    /// Averages a figure of each history over the histories that end in each state, by visits.
    pub(super) fn average(&self, figures: Vec<f64>) -> Vec<f64> {
        let counts = &self.counts;
        if counts.order() == 1 {
            return figures;
        }
        let sums = counts.by_state(|history| counts.visits(history) * figures[history]);
        let visits = counts.by_state(|history| counts.visits(history));
        (sums.iter().zip(visits).map(|(sum, visits)| sum / visits)).collect()
    }
}
