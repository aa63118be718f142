//! What was counted in the data: all that a chain is estimated from.

use std::borrow::Cow;
use std::cmp::Ordering;

use super::Sparse;
use super::histories::sorted_ends;
use super::sparse::Unsorted;
use crate::{Result, job};

/// The most states that a chain may remember.
pub const MAX_ORDER: usize = 16;

/// Fills a history on the left while its sequence is still shorter than the order.
pub(super) const BEFORE_START: u32 = u32::MAX;

/// A number of conversions, and what they were worth together.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Credit {
    /// How many.
    pub conversions: f64,
    /// Their total value.
    pub value: f64,
}

impl Credit {
    pub(super) fn add(&mut self, other: Self, share: f64) {
        self.conversions += other.conversions * share;
        self.value += other.value * share;
    }
}

/// A state's credit under the three simple rules of attribution.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Touches {
    /// For conversions whose sequence began with it.
    pub first: Credit,
    /// For conversions that came straight after it.
    pub last: Credit,
    /// For its share of the steps before each conversion.
    pub linear: Credit,
}

/// What happened after one history, other than a move.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Ending {
    /// Sequences that ended here, converted or not.
    pub exits: f64,
    /// Those of them that converted.
    pub conversions: f64,
    /// The value of the conversions that this was the last touch of.
    pub value: f64,
}

impl Ending {
    pub(super) fn add(&mut self, other: &Self) {
        self.exits += other.exits;
        self.conversions += other.conversions;
        self.value += other.value;
    }
}

/// Entries, moves and endings, by history: the last `order` states, or all if there were fewer.
///
/// Histories are numbered in sorted order. At order 1 they are the states themselves.
#[derive(Debug, Clone, PartialEq)]
pub struct Counts {
    pub(super) order: usize,
    /// `order` states for each history, oldest first.
    pub(super) histories: Vec<u32>,
    pub(super) entries: Vec<f64>,
    pub(super) moves: Sparse,
    pub(super) endings: Vec<Ending>,
    pub(super) touches: Vec<Touches>,
}

impl Counts {
    /// Counts of order 1 from a square matrix of moves, in which no sequence ends.
    pub fn from_moves(moves: Sparse, entries: Vec<f64>) -> Self {
        Self {
            order: 1,
            histories: (0..entries.len() as u32).collect(),
            endings: vec![Ending::default(); entries.len()],
            touches: Vec::new(),
            entries,
            moves,
        }
    }

    /// The same counts with an ending for each history, and touches for each state or for none.
    pub fn with_endings(self, endings: Vec<Ending>, touches: Vec<Touches>) -> Self {
        Self {
            endings,
            touches,
            ..self
        }
    }

    /// The moves alone.
    pub fn into_moves(self) -> Sparse {
        self.moves
    }

    /// Counts of order 1 with `extra` added to every move from a state that was left. Rows keep
    /// their totals, so exit rates stay as they were.
    pub fn smoothed(&self, extra: f64) -> Self {
        let mut moves = Sparse::default();
        for state in 0..self.states() {
            let (total, mut row) = (self.moves.total(state), vec![extra; self.states()]);
            self.moves.spread(state, 1.0, &mut row);
            let scale = total / (total + extra * self.states() as f64);
            moves.push_row((0..).zip(row.into_iter().map(|count| count * scale)));
        }
        Self {
            moves,
            ..self.clone()
        }
    }

    /// How many states a history holds.
    pub fn order(&self) -> usize {
        self.order
    }

    /// Number of states.
    pub fn states(&self) -> usize {
        self.entries.len()
    }

    /// Number of histories.
    pub fn histories(&self) -> usize {
        self.endings.len()
    }

    /// A history's states, oldest first.
    pub fn history(&self, index: usize) -> &[u32] {
        let padded = self.padded(index);
        &padded[padded.partition_point(|&state| state == BEFORE_START)..]
    }

    pub(super) fn padded(&self, index: usize) -> &[u32] {
        &self.histories[index * self.order..][..self.order]
    }

    /// The number of the history of exactly `order` codes, if it was seen.
    pub(super) fn find(&self, padded: &[u32]) -> Option<usize> {
        if self.order == 1 {
            return Some(padded[0] as usize).filter(|&state| state < self.states());
        }
        let (mut low, mut high) = (0, self.histories());
        while low < high {
            let middle = low.midpoint(high);
            match self.padded(middle).cmp(padded) {
                Ordering::Less => low = middle + 1,
                Ordering::Equal => return Some(middle),
                Ordering::Greater => high = middle,
            }
        }
        None
    }

    /// The state that a history ends in.
    pub fn last_state(&self, index: usize) -> u32 {
        self.histories[(index + 1) * self.order - 1]
    }

    /// The sequences that began in each state.
    pub fn entries(&self) -> &[f64] {
        &self.entries
    }

    /// The moves from each history (a row) to each state (a column).
    pub fn moves(&self) -> &Sparse {
        &self.moves
    }

    /// How sequences ended after each history.
    pub fn endings(&self) -> &[Ending] {
        &self.endings
    }

    /// Each state's touches; empty if nothing converted.
    pub fn touches(&self) -> &[Touches] {
        &self.touches
    }

    /// How often a history was seen: every visit is followed by a move or by the end.
    pub fn visits(&self, history: usize) -> f64 {
        self.moves.total(history) + self.endings[history].exits
    }

    /// Adds up a figure of each history by the state that it ends in.
    pub fn by_state(&self, figure: impl Fn(usize) -> f64) -> Vec<f64> {
        let mut totals = vec![0.0; self.states()];
        for history in 0..self.histories() {
            totals[self.last_state(history) as usize] += figure(history);
        }
        totals
    }

    /// The counts that a lower `order` would have given on the same data.
    pub fn shortened(&self, order: usize) -> Result<Cow<'_, Self>> {
        Ok(match order < self.order {
            true => Cow::Owned(self.shorten(order)?.0),
            false => Cow::Borrowed(self),
        })
    }

    /// The counts of a lower `order`, and the history that each of these becomes there.
    pub(super) fn shorten(&self, order: usize) -> Result<(Self, Vec<u32>)> {
        let (histories, shorter) = match order {
            1 => (
                (0..self.states() as u32).collect(),
                (0..self.histories())
                    .map(|history| self.last_state(history))
                    .collect(),
            ),
            _ => sorted_ends(&self.histories, self.order, order, self.states())?,
        };
        let rows = histories.len() / order;
        let lengths = (0..self.histories()).map(|history| self.moves.span(history).len());
        let mut moves = Unsorted::new(rows, shorter.iter().copied().zip(lengths));
        job::checkpoint()?;
        let mut endings = vec![Ending::default(); rows];
        for (history, &row) in shorter.iter().enumerate() {
            job::checkpoint_at(history)?;
            moves.add(row, self.moves.row(history));
            endings[row as usize].add(&self.endings[history]);
        }
        let counts = Self {
            order,
            histories,
            entries: self.entries.clone(),
            moves: moves.finish()?,
            endings,
            touches: self.touches.clone(),
        };
        Ok((counts, shorter))
    }

    /// The log-likelihood of the moves under their own maximum-likelihood rates.
    pub fn log_likelihood(&self) -> f64 {
        let row = |history| {
            let total = self.moves.total(history);
            let counts = self.moves.values(history).iter();
            counts
                .map(|count| count * (count / total).ln())
                .sum::<f64>()
        };
        (0..self.histories()).map(row).fold(0.0, |sum, x| sum + x)
    }

    /// The rates that are free to vary: those seen, less one in each row.
    pub fn parameters(&self) -> usize {
        let free = |history| self.moves.columns(history).len().saturating_sub(1);
        (0..self.histories()).map(free).sum()
    }
}
