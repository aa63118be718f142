//! Counting sequences as they arrive.

use super::counts::BEFORE_START;
use super::histories::{Histories, sorted_ends};
use super::pairs::Pairs;
use super::{Counts, Credit, Ending, MAX_ORDER, Touches};
use crate::{Result, job};

/// Where an open sequence stands in its [`Tally`]: the number of its history.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Position(u32);

/// [`Counts`] in the making. State codes are any small numbers, and need not be known ahead.
pub struct Tally {
    order: usize,
    /// Unused at order 1, where a history's number is its state.
    histories: Histories,
    entries: Vec<f64>,
    moves: Pairs,
    endings: Vec<Ending>,
    touches: Vec<Touches>,
}

#[inline]
fn slot<T: Clone + Default>(values: &mut Vec<T>, index: u32) -> &mut T {
    if index as usize >= values.len() {
        values.resize(index as usize + 1, T::default());
    }
    &mut values[index as usize]
}

impl Tally {
    /// An empty tally whose histories hold `order` states.
    ///
    /// # Panics
    /// If `order` is zero or above [`MAX_ORDER`].
    pub fn new(order: usize) -> Self {
        assert!((1..=MAX_ORDER).contains(&order));
        Self {
            order,
            histories: Histories::new(order),
            entries: Vec::new(),
            moves: Pairs::new(),
            endings: Vec::new(),
            touches: Vec::new(),
        }
    }

    /// Where a sequence stands after the states `recent`, of which there is at least one.
    #[inline]
    pub fn position(&mut self, recent: &[u32]) -> Position {
        Position(match self.order {
            1 => recent[recent.len() - 1],
            _ => self.histories.number(recent),
        })
    }

    /// Counts `weight` sequences that begin in `state`.
    #[inline]
    pub fn enter(&mut self, state: u32, weight: f64) -> Position {
        *slot(&mut self.entries, state) += weight;
        self.position(&[state])
    }

    /// Counts `weight` moves to `state`.
    #[inline]
    pub fn advance(&mut self, from: Position, state: u32, weight: f64) -> Position {
        self.moves.add(from.0, state, weight);
        Position(match self.order {
            1 => state,
            _ => self.histories.after(from.0, state),
        })
    }

    /// Counts the moves from one state of a chain of order 1 to each of several.
    pub(super) fn add_row(&mut self, from: u32, counts: impl Iterator<Item = (u32, u64)>) {
        self.moves.add_row(from, counts);
    }

    /// How many states a history holds.
    pub fn order(&self) -> usize {
        self.order
    }

    /// The endings counted so far after a history, to add to.
    #[inline]
    pub fn ending(&mut self, at: Position) -> &mut Ending {
        slot(&mut self.endings, at.0)
    }

    /// A state's touches so far, to add to.
    pub fn touches(&mut self, state: u32) -> &mut Touches {
        slot(&mut self.touches, state)
    }

    /// Counts the entry and the moves of `weight` sequences that begin with `states`.
    #[inline]
    pub fn follow(&mut self, states: &[u32], weight: f64) -> Option<Position> {
        let (&first, rest) = states.split_first()?;
        let entered = self.enter(first, weight);
        Some((rest.iter()).fold(entered, |at, &state| self.advance(at, state, weight)))
    }

    /// Ends sequences that have been followed along `path`, as conversions. `has_goal` says that
    /// the last state of `path` is the goal, which earns credit only if nothing came before it.
    pub fn convert(&mut self, path: &[u32], has_goal: bool, credit: Credit) {
        let end = self.position(path);
        self.ending(end).exits += credit.conversions;
        self.ending(end).conversions += credit.conversions;
        let before = &path[..path.len() - usize::from(has_goal)];
        if !before.is_empty() {
            let last = self.position(before);
            self.ending(last).value += credit.value;
        }
        let touched = if before.is_empty() { path } else { before };
        self.touches(touched[0]).first.add(credit, 1.0);
        (self.touches(touched[touched.len() - 1]).last).add(credit, 1.0);
        let share = 1.0 / touched.len() as f64;
        for &state in touched {
            self.touches(state).linear.add(credit, share);
        }
    }

    /// Adds finished counts of this order, whose state `i` is `codes[i]` here.
    pub fn absorb(&mut self, counts: &Counts, codes: &[u32]) -> Result<()> {
        let code = |state: u32| codes[state as usize];
        for (&state, &entries) in codes.iter().zip(counts.entries()) {
            if entries > 0.0 {
                self.enter(state, entries);
            }
        }
        let mut recent = Vec::new();
        for (history, ending) in counts.endings().iter().enumerate() {
            job::checkpoint_at(history)?;
            recent.clear();
            recent.extend(counts.history(history).iter().map(|&state| code(state)));
            let at = self.position(&recent);
            for (state, count) in counts.moves().row(history) {
                self.advance(at, code(state), count);
            }
            self.ending(at).add(ending);
        }
        for (&state, touches) in codes.iter().zip(counts.touches()) {
            let own = self.touches(state);
            own.first.add(touches.first, 1.0);
            own.last.add(touches.last, 1.0);
            own.linear.add(touches.linear, 1.0);
        }
        Ok(())
    }

    /// Which of the first `codes` codes some sequence has visited.
    pub fn visited(&self, codes: usize) -> Vec<bool> {
        let mut visited = Vec::from_iter(self.entries.iter().map(|&entries| entries > 0.0));
        visited.resize(codes, false);
        // A table of moves may leave a state that nothing enters.
        self.moves.mark(&mut visited, self.order == 1);
        visited
    }

    /// The counts, with the state of code `i` renumbered to `ranks[i]`. The ranks of the codes in
    /// use run from zero without a gap; those of all others are `u32::MAX`.
    pub fn finish(self, ranks: &[u32]) -> Result<Counts> {
        let states = ranks.iter().filter(|&&rank| rank != u32::MAX).count();
        let (histories, numbers) = match self.order {
            1 => ((0..states as u32).collect(), ranks.to_vec()),
            order => {
                let mut histories = self.histories.into_states();
                let rank = |state: u32| *ranks.get(state as usize).unwrap_or(&BEFORE_START);
                histories.iter_mut().for_each(|state| *state = rank(*state));
                sorted_ends(&histories, order, order, states)?
            }
        };
        let rows = histories.len() / self.order;
        let touched = if self.touches.is_empty() { 0 } else { states };
        Ok(Counts {
            order: self.order,
            entries: reordered(self.entries, ranks, states),
            moves: self.moves.into_matrix(rows, &numbers, ranks)?,
            endings: reordered(self.endings, &numbers, rows),
            touches: reordered(self.touches, ranks, touched),
            histories,
        })
    }
}

fn reordered<T: Clone + Default>(values: Vec<T>, places: &[u32], length: usize) -> Vec<T> {
    let mut reordered = vec![T::default(); length];
    for (value, &place) in values.into_iter().zip(places) {
        if let Some(slot) = reordered.get_mut(place as usize) {
            *slot = value;
        }
    }
    reordered
}
