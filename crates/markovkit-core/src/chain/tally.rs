//! Counting sequences as they arrive.

use super::counts::BEFORE_START;
use super::histories::Histories;
use super::pairs::Pairs;
use super::{Counts, Credit, Ending, MAX_ORDER, Sparse, Touches};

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

    /// Adds finished counts of this order or a higher one, whose state `i` is `codes[i]` here.
    pub fn absorb(&mut self, counts: &Counts, codes: &[u32]) {
        let code = |state: u32| codes[state as usize];
        for (&state, &entries) in codes.iter().zip(counts.entries()) {
            if entries > 0.0 {
                self.enter(state, entries);
            }
        }
        let mut recent = Vec::new();
        for (history, ending) in counts.endings().iter().enumerate() {
            recent.clear();
            recent.extend(counts.history(history).iter().map(|&state| code(state)));
            let at = self.position(&recent);
            for (state, count) in counts.moves().row(history) {
                self.advance(at, code(state), count);
            }
            let own = self.ending(at);
            own.exits += ending.exits;
            own.conversions += ending.conversions;
            own.value += ending.value;
        }
        for (&state, touches) in codes.iter().zip(counts.touches()) {
            let own = self.touches(state);
            own.first.add(touches.first, 1.0);
            own.last.add(touches.last, 1.0);
            own.linear.add(touches.linear, 1.0);
        }
    }

    /// Which of the first `codes` codes some sequence has visited.
    pub fn visited(&self, codes: usize) -> Vec<bool> {
        let mut visited = Vec::from_iter(self.entries.iter().map(|&entries| entries > 0.0));
        visited.resize(codes, false);
        self.moves.cells().for_each(|(from, to, _)| {
            // A table of moves may leave a state that nothing enters.
            let left = if self.order == 1 { from } else { to };
            (visited[left as usize], visited[to as usize]) = (true, true);
        });
        visited
    }

    /// The counts, with the state of code `i` renumbered to `ranks[i]`. The ranks of the codes in
    /// use run from zero without a gap; those of all others are `u32::MAX`.
    pub fn finish(mut self, ranks: &[u32]) -> Counts {
        self.moves.settle();
        let states = ranks.iter().filter(|&&rank| rank != u32::MAX).count();
        let (histories, numbers) = match self.order {
            1 => ((0..states as u32).collect(), ranks.to_vec()),
            _ => self.sorted_histories(ranks),
        };
        let rows = histories.len() / self.order;
        let renumber = |(from, to, count)| (numbers[from as usize], ranks[to as usize], count);
        let touched = if self.touches.is_empty() { 0 } else { states };
        Counts {
            order: self.order,
            entries: reordered(self.entries, ranks, states),
            moves: Sparse::from_cells(rows, self.moves.cells().map(renumber)),
            endings: reordered(self.endings, &numbers, rows),
            touches: reordered(self.touches, ranks, touched),
            histories,
        }
    }

    /// The renumbered histories in order, and the place of each among them.
    fn sorted_histories(&self, ranks: &[u32]) -> (Vec<u32>, Vec<u32>) {
        let rank = |&state: &u32| *ranks.get(state as usize).unwrap_or(&BEFORE_START);
        let all = 0..self.histories.len() as u32;
        let renumbered =
            (all.clone()).flat_map(|number| self.histories.get(number).iter().map(rank));
        let renumbered: Vec<u32> = renumbered.collect();
        let history = |number: &u32| &renumbered[*number as usize * self.order..][..self.order];
        let mut sorted: Vec<u32> = all.collect();
        sorted.sort_unstable_by_key(history);
        let mut places = vec![0; sorted.len()];
        (0..)
            .zip(&sorted)
            .for_each(|(place, &number)| places[number as usize] = place);
        (sorted.iter().flat_map(history).copied().collect(), places)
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
