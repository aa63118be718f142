//! Numbers for the histories of a chain of higher order.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use hashbrown::HashTable;

use super::MAX_ORDER;
use super::counts::BEFORE_START;
use crate::{Result, job};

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

    /// All histories, end to end.
    pub fn into_states(self) -> Vec<u32> {
        self.states
    }

    fn get(&self, number: u32) -> &[u32] {
        &self.states[number as usize * self.order..][..self.order]
    }

    /// The number of a history of exactly `order` states, if it has one.
    fn find(&self, history: &[u32]) -> Option<u32> {
        let is_same = |&number: &u32| self.get(number) == history;
        self.numbers.find(hash(history), is_same).copied()
    }

    /// The number of the history that ends in `recent`, and began there if that is short.
    pub fn number(&mut self, recent: &[u32]) -> u32 {
        let padded = pad(recent);
        let history = &padded[MAX_ORDER - self.order..];
        self.find(history).unwrap_or_else(|| {
            let number = self.numbers.len() as u32;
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

/// The different ends, `kept` states long, of `histories` of `order` of the `states`: end to end
/// and sorted, and with each history's place among them.
pub(super) fn sorted_ends(
    histories: &[u32],
    order: usize,
    kept: usize,
    states: usize,
) -> Result<(Vec<u32>, Vec<u32>)> {
    let end = |number: u32| &histories[(number as usize + 1) * order - kept..][..kept];
    let mut sorted = Vec::from_iter(0..(histories.len() / order) as u32);
    let mut places = sorted.clone();
    // A counting sort by each state, from the latest back.
    for step in (0..kept).rev() {
        job::checkpoint()?;
        let keys = Vec::from_iter(
            sorted
                .iter()
                .map(|&number| end(number)[step].min(states as u32)),
        );
        let mut starts = vec![0_u32; states + 2];
        keys.iter().for_each(|&key| starts[key as usize + 1] += 1);
        (1..starts.len()).for_each(|key| starts[key] += starts[key - 1]);
        for (&number, key) in sorted.iter().zip(keys) {
            places[starts[key as usize] as usize] = number;
            starts[key as usize] += 1;
        }
        std::mem::swap(&mut sorted, &mut places);
    }
    let mut ends = Vec::with_capacity(sorted.len() * kept);
    for numbers in sorted.chunks(1 << 10) {
        job::checkpoint()?;
        // Fetched ahead of the comparisons, which would otherwise wait for each in turn.
        let fetched = Vec::from_iter(numbers.iter().flat_map(|&number| end(number)).copied());
        for (&number, end) in numbers.iter().zip(fetched.chunks_exact(kept)) {
            if !ends.ends_with(end) {
                ends.extend_from_slice(end);
            }
            places[number as usize] = (ends.len() / kept - 1) as u32;
        }
    }
    Ok((ends, places))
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
