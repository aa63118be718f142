//! The states to expect some steps ahead.

use super::Chain;
use super::histories::pad;
use super::memory::Memory;
use super::model::Walk;
use crate::{Result, job};

/// What is known of a sequence so far.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Past<'a> {
    /// Only that it has entered.
    Entered,
    /// Its latest states, at least one, and nothing of what came before them.
    Recent(&'a [u32]),
    /// All its states, at least one.
    Whole(&'a [u32]),
}

/// Looks ahead on the assumption that the sequence goes on.
pub struct Predictor<'a> {
    memory: Memory<'a>,
    walk: Walk<'a>,
    nodes: Tray,
    states: Tray,
}

/// Sums by index that cost only as much as there are indices in use.
struct Tray {
    sums: Vec<f64>,
    used: Vec<u32>,
}

impl Tray {
    fn new(size: usize) -> Self {
        Self {
            sums: vec![0.0; size],
            used: Vec::new(),
        }
    }

    #[inline]
    fn add(&mut self, index: u32, amount: f64) {
        let sum = &mut self.sums[index as usize];
        if *sum == 0.0 && amount > 0.0 {
            self.used.push(index);
        }
        *sum += amount;
    }

    fn empty_into(&mut self, target: &mut Vec<(u32, f64)>) {
        self.used.sort_unstable();
        let take = |index: u32| (index, std::mem::take(&mut self.sums[index as usize]));
        target.clear();
        target.extend(self.used.drain(..).map(take));
    }
}

impl<'a> Predictor<'a> {
    /// Prepares to predict with `chain`.
    pub fn new(chain: &'a Chain) -> Result<Self> {
        let memory = Memory::new(chain)?;
        let walk = memory.onward()?;
        Ok(Self {
            nodes: Tray::new(walk.state.len()),
            states: Tray::new(chain.counts.states()),
            memory,
            walk,
        })
    }

    /// Gives `report` the possible states of each of the next `steps` steps with their chances,
    /// likeliest first. A code that the chain lacks stands for a state that it never saw. After
    /// such a state, or one that was never left, the sequence starts again.
    pub fn predict(
        &mut self,
        past: Past<'_>,
        steps: usize,
        mut report: impl FnMut(&[(u32, f64)]) -> Result<()>,
    ) -> Result<()> {
        let walk = &self.walk;
        let entries = || (0..).zip(walk.start.iter().copied());
        let node = |recent: &[u32]| vec![(self.memory.node(recent) as u32, 1.0)];
        let is_new = |states: &[u32]| states[states.len() - 1] as usize >= self.states.sums.len();
        let (mut belief, mut restarting) = match past {
            Past::Entered => (entries().collect(), 0.0),
            Past::Recent(states) | Past::Whole(states) if is_new(states) => (Vec::new(), 1.0),
            Past::Recent(states) => (node(states), 0.0),
            Past::Whole(states) => (node(&pad(states)), 0.0),
        };
        let mut chances = Vec::new();
        for _ in 0..steps {
            job::checkpoint()?;
            for &(node, weight) in &belief {
                restarting += weight * walk.leak[node as usize];
                for (next, chance) in walk.moves.row(node as usize) {
                    self.nodes.add(next, weight * chance);
                }
            }
            if restarting > 0.0 {
                entries().for_each(|(node, chance)| self.nodes.add(node, restarting * chance));
                restarting = 0.0;
            }
            self.nodes.empty_into(&mut belief);
            for &(node, weight) in &belief {
                self.states.add(walk.state[node as usize], weight);
            }
            self.states.empty_into(&mut chances);
            chances.sort_by(|one, other| other.1.total_cmp(&one.1));
            report(&chances)?;
        }
        Ok(())
    }
}
