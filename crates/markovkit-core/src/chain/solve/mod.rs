//! The linear systems behind every question about a chain.
//!
//! A walker moves by a matrix Q and stops with each node's `leak`, the rest of its row. The leak is
//! given, never worked out as 1 minus a sum, and the direct methods only add, multiply and divide
//! (Grassmann, Taksar and Heyman). So probabilities near 1e-12 keep their digits.

mod block;
mod dense;
mod elimination;
mod iterate;
mod traps;

use self::block::Block;
use super::Sparse;
use super::graph::Components;
use crate::{Result, job, parallel};

/// Which side of (I - Q)^-1 a vector is multiplied on.
#[derive(Clone, Copy, PartialEq)]
enum Direction {
    /// From where walkers start to how often they visit each node.
    Forward,
    /// From a reward per visit to what a walker can expect from each node on.
    Backward,
}

enum Part {
    /// A component of one node, with its chance of not staying put.
    Single(f64),
    Many(Box<Block>),
}

/// I - Q, cut into the components that can be solved one after another.
pub(super) struct System<'a> {
    moves: &'a Sparse,
    pub components: Components,
    parts: Vec<Part>,
}

impl<'a> System<'a> {
    pub fn new(moves: &'a Sparse, leak: &[f64]) -> Result<Self> {
        let components = Components::new(moves);
        job::checkpoint()?;
        let mut place = vec![0; moves.rows()];
        let part = |component: usize| {
            let members = components.members(component);
            if let [node] = *members {
                let away = moves.row(node as usize).filter(|cell| cell.0 != node);
                return Part::Single(away.fold(leak[node as usize], |sum, cell| sum + cell.1));
            }
            (0..)
                .zip(members)
                .for_each(|(at, &node)| place[node as usize] = at);
            let cells = members.iter().map(|&node| moves.span(node as usize).len());
            let mut inner = Sparse::with_capacity(cells.sum());
            let whole = members.len() == moves.rows();
            let cut_row = |&node: &u32| {
                let mut lost = leak[node as usize];
                if whole {
                    inner.push_without(
                        moves.columns(node as usize),
                        moves.values(node as usize),
                        node,
                    );
                    return lost;
                }
                let others = moves.row(node as usize).filter(|cell| cell.0 != node);
                inner.push_row(others.filter_map(|(next, chance)| {
                    let inside = components.of[next as usize] as usize == component;
                    lost += if inside { 0.0 } else { chance };
                    inside.then(|| (place[next as usize], chance))
                }));
                lost
            };
            let lost = members.iter().map(cut_row).collect();
            Part::Many(Box::new(Block::new(inner, lost)))
        };
        let parts = (0..components.len()).map(part).collect();
        Ok(Self {
            moves,
            components,
            parts,
        })
    }

    /// Whether walkers stay in a component for ever.
    pub fn is_closed(&self, component: usize) -> bool {
        match &self.parts[component] {
            Part::Single(outflow) => *outflow == 0.0,
            Part::Many(block) => block.is_closed(),
        }
    }

    /// Replaces a component's share of `vector` by the solution for it.
    fn solve(&self, component: usize, direction: Direction, vector: &mut [f64]) -> Result<()> {
        let members = self.components.members(component);
        match &self.parts[component] {
            Part::Single(outflow) => vector[members[0] as usize] /= outflow,
            Part::Many(block) => {
                let right: Vec<f64> = members.iter().map(|&node| vector[node as usize]).collect();
                if right.iter().any(|&value| value != 0.0) {
                    for (&node, value) in members.iter().zip(block.solve(direction, right)?) {
                        vector[node as usize] = value;
                    }
                }
            }
        }
        Ok(())
    }

    /// The total of `reward`, paid at each visit, that a walker can expect from each node on.
    /// Closed components pay nothing.
    pub fn expected(&self, reward: &[f64]) -> Result<Vec<f64>> {
        let mut totals = vec![0.0; reward.len()];
        let mut right = Vec::new();
        for component in (0..self.parts.len()).filter(|&part| !self.is_closed(part)) {
            let nodes = self.components.members(component).iter();
            let nodes = nodes.map(|&node| node as usize);
            // The component's own totals are still zero, so the product sees only its exits.
            right.extend((nodes.clone()).map(|node| reward[node] + self.moves.dot(node, &totals)));
            (nodes.zip(right.drain(..))).for_each(|(node, value)| totals[node] = value);
            self.solve(component, Direction::Backward, &mut totals)?;
        }
        Ok(totals)
    }

    /// The expected visits to each node by walkers that start as in `start`. In a closed
    /// component only the first visit counts.
    pub fn visits(&self, start: &[f64]) -> Result<Vec<f64>> {
        let mut visits = start.to_vec();
        for component in (0..self.parts.len()).rev() {
            if self.is_closed(component) {
                continue;
            }
            self.solve(component, Direction::Forward, &mut visits)?;
            for &node in self.components.members(component) {
                for (next, chance) in self.moves.row(node as usize) {
                    if self.components.of[next as usize] as usize != component {
                        visits[next as usize] += visits[node as usize] * chance;
                    }
                }
            }
        }
        Ok(visits)
    }

    /// The long-run share of time at each node, for walkers that start as in `start`.
    pub fn long_run(&self, start: &[f64]) -> Result<Vec<f64>> {
        let arrivals = self.visits(start)?;
        let mut shares = vec![0.0; start.len()];
        for component in (0..self.parts.len()).filter(|&part| self.is_closed(part)) {
            let members = self.components.members(component);
            let mass: f64 = members.iter().map(|&node| arrivals[node as usize]).sum();
            match &self.parts[component] {
                Part::Many(block) if mass > 0.0 => {
                    for (&node, share) in members.iter().zip(block.balance()?) {
                        shares[node as usize] = mass * share;
                    }
                }
                _ => shares[members[0] as usize] = mass,
            }
        }
        Ok(shares)
    }

    /// For each of `nodes`, the expected visits to it by a walker that starts there, the first
    /// included: the diagonal of (I - Q)^-1.
    pub fn returns(&self, nodes: &[u32]) -> Result<Vec<f64>> {
        let component = |asked: &usize| self.components.of[nodes[*asked] as usize] as usize;
        let mut asked: Vec<usize> = (0..nodes.len()).collect();
        asked.sort_by_key(component);
        let groups = asked.chunk_by(|one, other| component(one) == component(other));
        let found = parallel::map(groups, |group| {
            let part = component(&group[0]);
            let members = self.components.members(part);
            let place = |&asked: &usize| members.partition_point(|&node| node < nodes[asked]);
            match &self.parts[part] {
                _ if self.is_closed(part) => Ok(vec![f64::INFINITY; group.len()]),
                Part::Single(outflow) => Ok(vec![1.0 / outflow; group.len()]),
                Part::Many(block) => block.returns(&Vec::from_iter(group.iter().map(place))),
            }
        })?;
        let mut returns = vec![0.0; nodes.len()];
        (asked.iter().zip(found.concat())).for_each(|(&asked, value)| returns[asked] = value);
        Ok(returns)
    }
}

/// The long-run share of time in each state of the chain with the matrix `transitions`.
///
/// `start` matters only where the chain has several closed classes. A periodic chain gets its
/// average over time.
pub fn stationary(transitions: &Sparse, start: &[f64]) -> Result<Vec<f64>> {
    // A cell that has been set to zero must not count as a way out of a class.
    let mut moves = Sparse::with_capacity(transitions.stored());
    (0..transitions.rows()).for_each(|row| moves.push_row(transitions.row(row)));
    let shares = System::new(&moves, &vec![0.0; start.len()])?.long_run(start)?;
    Ok(normalised(shares))
}

/// `weights` rescaled to sum to 1, unless all are zero.
pub(super) fn normalised(mut weights: Vec<f64>) -> Vec<f64> {
    let total: f64 = weights.iter().sum();
    if total > 0.0 {
        weights.iter_mut().for_each(|weight| *weight /= total);
    }
    weights
}
