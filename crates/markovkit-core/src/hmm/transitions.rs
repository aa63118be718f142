//! The moves between states, stored by their non-zeros.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::chain::Sparse;

/// A square matrix of transition probabilities. A move that is not listed never happens, and
/// learning does not add it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Listed", into = "Listed")]
pub struct Transitions(pub(super) Sparse);

/// Each state's targets and their probabilities.
type Listed = Vec<Vec<(usize, f64)>>;

impl From<Transitions> for Listed {
    fn from(transitions: Transitions) -> Self {
        (0..transitions.states())
            .map(|state| transitions.row(state).collect())
            .collect()
    }
}

impl TryFrom<Listed> for Transitions {
    type Error = &'static str;

    fn try_from(rows: Listed) -> Result<Self, Self::Error> {
        match rows.iter().flatten().all(|(to, _)| *to < rows.len()) {
            true => Ok(Self::from_rows(rows)),
            false => Err("a transition leads to no state"),
        }
    }
}

impl Transitions {
    /// Builds the matrix from each state's `(target, probability)` pairs, dropping zeros.
    ///
    /// # Panics
    /// If a target is not one of the rows.
    pub fn from_rows<R>(rows: impl IntoIterator<Item = R>) -> Self
    where
        R: IntoIterator<Item = (usize, f64)>,
    {
        let (mut states, mut moves) = (0, Vec::new());
        for row in rows {
            let listed = row.into_iter().filter(|(_, value)| *value != 0.0);
            moves.extend(listed.map(|(to, value)| (states, to as u32, value)));
            states += 1;
        }
        assert!(moves.iter().all(|(_, to, _)| *to < states));
        Self(Sparse::from_cells(states as usize, moves.iter().copied()))
    }

    /// Builds the matrix from its full rows.
    pub fn from_dense(rows: &[Vec<f64>]) -> Self {
        Self::from_rows(rows.iter().map(|row| row.iter().copied().enumerate()))
    }

    /// Number of states.
    #[inline]
    pub fn states(&self) -> usize {
        self.0.rows()
    }

    /// Whether every move is listed.
    pub fn is_complete(&self) -> bool {
        self.0.stored() == self.states() * self.states()
    }

    /// The probability of every listed move, in the order of [`entries`](Self::entries).
    #[inline]
    pub fn values(&self) -> &[f64] {
        self.0.stored_values()
    }

    /// Which of the listed moves leave `state`.
    #[inline]
    pub fn range(&self, state: usize) -> Range<usize> {
        self.0.span(state)
    }

    /// The targets and probabilities of the moves that leave `state`.
    #[inline]
    pub fn row(&self, state: usize) -> impl Iterator<Item = (usize, f64)> + Clone {
        self.0.row(state).map(|(to, value)| (to as usize, value))
    }

    /// Every listed move as `(from, to, probability)`, row by row.
    pub fn entries(&self) -> impl Iterator<Item = (usize, usize, f64)> {
        self.0
            .cells()
            .map(|(from, to, value)| (from as usize, to as usize, value))
    }

    /// The full matrix, row-major.
    pub fn dense(&self) -> Vec<f64> {
        let mut matrix = vec![0.0; self.states() * self.states()];
        self.entries()
            .for_each(|(from, to, value)| matrix[from * self.states() + to] = value);
        matrix
    }

    /// The belief one step after `belief`.
    pub fn step(&self, belief: &[f64]) -> Vec<f64> {
        let mut next = vec![0.0; self.states()];
        (0..self.states()).for_each(|from| self.0.spread(from, belief[from], &mut next));
        next
    }

    /// The target of one of the moves that leave `state`.
    #[inline]
    pub(super) fn target(&self, state: usize, index: usize) -> usize {
        self.0.columns(state)[index] as usize
    }

    pub(super) fn rows_mut(&mut self) -> Vec<&mut [f64]> {
        let lengths: Vec<_> = (0..self.states())
            .map(|state| self.range(state).len())
            .collect();
        crate::parallel::split_mut(self.0.stored_values_mut(), lengths)
    }

    pub(super) fn map(&self, change: impl Fn(f64) -> f64) -> Self {
        let mut changed = self.clone();
        changed
            .0
            .stored_values_mut()
            .iter_mut()
            .for_each(|value| *value = change(*value));
        changed
    }

    /// The same moves, listed by target.
    pub(super) fn transposed(&self) -> Self {
        Self(self.0.transposed())
    }
}
