//! Numbers for the histories of a chain of higher order.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use hashbrown::HashTable;

use super::MAX_ORDER;
use super::counts::BEFORE_START;

/// Histories of one length, numbered as they first appear.
pub(super) struct Histories {
    order: usize,
    states: Vec<u32>,
    numbers: HashTable<u32>,
}

fn hash(history: &[u32]) -> u64 {
    FixedState::default().hash_one(history)
}

impl Histories {
    pub fn new(order: usize) -> Self {
        Self {
            order,
            states: Vec::new(),
            numbers: HashTable::new(),
        }
    }

    pub fn len(&self) -> usize {
        self.numbers.len()
    }

    pub fn get(&self, number: u32) -> &[u32] {
        &self.states[number as usize * self.order..][..self.order]
    }

    /// The number of a history of exactly `order` states, if it has one.
    pub fn find(&self, history: &[u32]) -> Option<u32> {
        let is_same = |&number: &u32| self.get(number) == history;
        self.numbers.find(hash(history), is_same).copied()
    }

    /// The number of the history that ends in `recent`, and began there if that is short.
    pub fn number(&mut self, recent: &[u32]) -> u32 {
        let padded = pad(recent);
        let history = &padded[MAX_ORDER - self.order..];
        self.find(history).unwrap_or_else(|| {
            let number = self.len() as u32;
            self.states.extend_from_slice(history);
            let (states, order) = (&self.states, self.order);
            let rehash = |&number: &u32| hash(&states[number as usize * order..][..order]);
            self.numbers.insert_unique(hash(history), number, rehash);
            number
        })
    }

    /// The number of the history that follows `history` on a move to `state`.
    pub fn after(&mut self, history: u32, state: u32) -> u32 {
        let next = extended(self.get(history), state);
        self.number(&next)
    }
}

/// The end of `recent`, filled up on the left.
pub(super) fn pad(recent: &[u32]) -> [u32; MAX_ORDER] {
    let recent = &recent[recent.len().saturating_sub(MAX_ORDER)..];
    let mut padded = [BEFORE_START; MAX_ORDER];
    padded[MAX_ORDER - recent.len()..].copy_from_slice(recent);
    padded
}

/// The end of `recent` and then `state`, filled up on the left.
pub(super) fn extended(recent: &[u32], state: u32) -> [u32; MAX_ORDER] {
    let mut padded = pad(recent);
    padded.copy_within(1.., 0);
    padded[MAX_ORDER - 1] = state;
    padded
}
