//! Where a chain ends up if it goes on: its classes, absorption and stationary distribution.

use super::graph::Components;
use super::memory::Memory;
use super::solve::{System, normalised};
use super::{Chain, Sparse};
use crate::{Error, Result, job, parallel};

/// The most cells that a table of absorption probabilities may have.
const MOST_ABSORPTION_CELLS: usize = 50_000_000;

/// A set of states that can all reach each other.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Class {
    /// Its states, ascending.
    pub states: Vec<u32>,
    /// Whether no move leads out of it.
    pub closed: bool,
    /// The number that divides the length of every return; zero if there is no way to return.
    pub period: u32,
}

/// Where a chain of order 1 gets stuck.
#[derive(Debug, Clone, PartialEq)]
pub struct Absorption {
    /// The closed classes, those of a single state that was never left among them.
    pub classes: Vec<Class>,
    /// For each of them, each state's chance of ending there.
    pub probabilities: Vec<Vec<f64>>,
    /// Each state's expected moves until it is in any of them.
    pub steps: Vec<f64>,
}

impl Chain {
    /// Each state's long-run share of time, from the entry distribution. A state that was never
    /// left starts again from there.
    pub fn stationary(&self) -> Result<Vec<f64>> {
        let mut walk = Memory::new(self)?.onward()?;
        let nodes = walk.state.len();
        if walk.leak.iter().any(|&leak| leak > 0.0) {
            // Restarts pass through one more node, as a row for each would fill the matrix.
            let moves = Sparse::from_rows(nodes + 1, |node, cells| match walk.leak.get(node) {
                Some(&leak) => cells.extend(walk.moves.row(node).chain([(nodes as u32, leak)])),
                None => cells.extend((0..).zip(walk.start.iter().copied())),
            })?;
            walk.moves = std::borrow::Cow::Owned(moves);
            walk.start.push(0.0);
        }
        let no_leak = vec![0.0; walk.start.len()];
        let system = System::new(&walk.moves, &no_leak)?;
        let mut shares = system.long_run(&walk.start)?;
        if let Some(&restarting) = shares.get(nodes).filter(|&&share| share > 0.0) {
            // A restart takes no time, so its share goes back to its own class.
            let class = system
                .components
                .members(system.components.of[nodes] as usize);
            let mass: f64 = class.iter().map(|&node| shares[node as usize]).sum();
            (class.iter()).for_each(|&node| shares[node as usize] *= mass / (mass - restarting));
        }
        let mut by_state = vec![0.0; self.counts.states()];
        (walk.state.iter().zip(shares)).for_each(|(&at, share)| by_state[at as usize] += share);
        Ok(normalised(by_state))
    }

    /// The classes of the states, in the order of their first members.
    pub fn classes(&self) -> Result<Vec<Class>> {
        let chain = self.first_order()?;
        let moves = Memory::new(&chain)?.onward()?.moves;
        Ok(classes(&moves, &Components::new(&moves)?))
    }

    /// Each state's chance of ending in each closed class, going by moves of order 1.
    pub fn absorption(&self) -> Result<Absorption> {
        let chain = self.first_order()?;
        let walk = Memory::new(&chain)?.onward()?;
        let states = walk.state.len();
        // Without a leak, a state that was never left is a closed class like any other.
        let no_leak = vec![0.0; states];
        let system = System::new(&walk.moves, &no_leak)?;
        let mut classes = classes(&walk.moves, &system.components);
        classes.retain(|class| class.closed);
        if classes.len().saturating_mul(states) > MOST_ABSORPTION_CELLS {
            return Err(Error::Model(format!(
                "{states} states and {} closed classes make too large a table; ask for the \
                 hitting probabilities of the states that matter",
                classes.len()
            )));
        }
        let probabilities = parallel::map(&classes, |class| {
            let mut inside = vec![0.0; states];
            (class.states.iter()).for_each(|&state| inside[state as usize] = 1.0);
            let arrivals = (0..states).map(|state| walk.moves.dot(state, &inside));
            let chances = system
                .expected(&Vec::from_iter(arrivals))?
                .into_iter()
                .zip(inside);
            Ok(Vec::from_iter(
                chances.map(|(chance, inside)| (chance + inside).min(1.0)),
            ))
        })?;
        job::checkpoint()?;
        Ok(Absorption {
            steps: system.expected(&vec![1.0; states])?,
            classes,
            probabilities,
        })
    }
}

fn classes(moves: &Sparse, components: &Components) -> Vec<Class> {
    let class = |(component, period)| Class {
        states: components.members(component).to_vec(),
        closed: components.exits(moves, component).next().is_none(),
        period,
    };
    let mut classes = Vec::from_iter(components.periods(moves).into_iter().enumerate().map(class));
    classes.sort_unstable_by_key(|class| class.states[0]);
    classes
}
