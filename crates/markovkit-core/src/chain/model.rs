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
        let goes_on = |state| f64::from(states.binary_search(state).is_err());
        let divisors = Vec::from_iter(self.state.iter().map(goes_on));
        let leak = |(&leak, &divisor): (&f64, &f64)| if divisor == 0.0 { 1.0 } else { leak };
        Self {
            moves: Cow::Owned(self.moves.divided(&divisors)),
            leak: self.leak.iter().zip(&divisors).map(leak).collect(),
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
    pub(super) fn first_order(&self) -> Result<Cow<'_, Self>> {
        Ok(match self.counts.shortened(1)? {
            Cow::Borrowed(_) => Cow::Borrowed(self),
            Cow::Owned(counts) => Cow::Owned(Self {
                counts,
                rules: self.rules.clone(),
            }),
        })
    }

    /// The history that ends `padded`, which counting has seen to exist.
    fn node(&self, padded: &[u32; MAX_ORDER]) -> usize {
        let found = self.counts.find(&padded[MAX_ORDER - self.counts.order()..]);
        found.expect("every entry and every move leads to a counted history")
    }

    /// The walk that ends as sequences do: by leaving, at a goal, or with nowhere to go. Its nodes
    /// are the counts' histories.
    pub(super) fn journey(&self) -> Result<Walk<'static>> {
        self.journey_until(&[])
    }

    /// The same, but that it also ends at `stops`, which ascend.
    pub(super) fn journey_until(&self, stops: &[u32]) -> Result<Walk<'static>> {
        let counts = &self.counts;
        let state = Vec::from_iter((0..counts.histories()).map(|node| counts.last_state(node)));
        // Zero where the walk stops.
        let outcomes = |(node, &state): (usize, &u32)| {
            if stops.binary_search(&state).is_ok()
                || self.is_goal(state)
                || self.is_absorbing(state)
            {
                0.0
            } else if self.rules.rates_only {
                f64::from(!counts.moves().span(node).is_empty())
            } else {
                self.outcomes(node)
            }
        };
        let totals = Vec::from_iter(state.iter().enumerate().map(outcomes));
        let leak = |(node, &total): (usize, &f64)| match total {
            0.0 => 1.0,
            _ if self.rules.rates_only => 0.0,
            _ => self.exits(node) / total,
        };
        let leak = totals.iter().enumerate().map(leak).collect();
        if counts.order() == 1 {
            let (moves, start) = (counts.moves().divided(&totals), counts.entries().to_vec());
            return Ok(Walk {
                moves: Cow::Owned(moves),
                leak,
                start: normalised(start),
                state,
            });
        }
        let moves = Sparse::from_rows(state.len(), |node, cells| {
            let next = |to| self.node(&extended(counts.padded(node), to)) as u32;
            let moves = counts.moves().row(node).filter(|_| totals[node] > 0.0);
            cells.extend(moves.map(|(to, count)| (next(to), count / totals[node])));
        })?;
        let mut start = vec![0.0; counts.histories()];
        for (first, &entries) in (0..).zip(counts.entries()).filter(|entry| *entry.1 > 0.0) {
            start[self.node(&extended(&[], first))] = entries;
        }
        Ok(Walk {
            moves: Cow::Owned(moves),
            leak,
            start: normalised(start),
            state,
        })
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
