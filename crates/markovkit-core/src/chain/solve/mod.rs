//! The linear systems behind every question about a chain.
//!
//! A walker moves by a matrix Q and stops with each node's `leak`, the rest of its row. The leak is
//! given, never worked out as 1 minus a sum, and the direct methods only add, multiply and divide
//! (Grassmann, Taksar and Heyman). So probabilities near 1e-12 keep their digits.

mod block;
mod dense;
mod elimination;
mod iterate;
mod ordering;
mod piece;
mod sweep;
mod traps;
mod unwind;

use self::block::{Block, Cache};
use self::piece::Piece;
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
    /// A component of several, with whether it is closed.
    Many(bool, Box<Cache>),
}

/// I - Q, cut into the components that can be solved one after another.
pub(super) struct System<'a> {
    moves: &'a Sparse,
    leak: &'a [f64],
    pub components: Components,
    parts: Vec<Part>,
}

impl<'a> System<'a> {
    pub fn new(moves: &'a Sparse, leak: &'a [f64]) -> Result<Self> {
        let components = Components::new(moves)?;
        let part = |component: usize| match components.members(component) {
            members @ &[node] => Part::Single(
                Piece {
                    moves,
                    leak,
                    members,
                }
                .outflow(node),
            ),
            members => {
                let leaks = members.iter().any(|&node| leak[node as usize] > 0.0);
                let is_left =
                    leaks || (component > 0 && components.exits(moves, component).next().is_some());
                Part::Many(!is_left, Box::default())
            }
        };
        let parts = (0..components.len()).map(part).collect();
        Ok(Self {
            moves,
            leak,
            components,
            parts,
        })
    }

    /// Whether walkers stay in a component for ever.
    pub fn is_closed(&self, component: usize) -> bool {
        matches!(
            self.parts[component],
            Part::Single(0.0) | Part::Many(true, _)
        )
    }

    fn block<'s>(&'s self, component: usize, cache: &'s Cache) -> Block<'s> {
        Block {
            piece: Piece {
                moves: self.moves,
                leak: self.leak,
                members: self.components.members(component),
            },
            components: &self.components,
            is_closed: self.is_closed(component),
            cache,
        }
    }

    /// Replaces a component's share of `vector` by the solution for it.
    fn solve(&self, component: usize, direction: Direction, vector: &mut [f64]) -> Result<()> {
        job::checkpoint_at(component)?;
        let members = self.components.members(component);
        match &self.parts[component] {
            Part::Single(outflow) => vector[members[0] as usize] /= outflow,
            Part::Many(_, cache) => {
                let right: Vec<f64> = members.iter().map(|&node| vector[node as usize]).collect();
                if right.iter().any(|&value| value != 0.0) {
                    let solution = self.block(component, cache).solve(direction, &right)?;
                    (members.iter().zip(solution))
                        .for_each(|(&node, value)| vector[node as usize] = value);
                }
            }
        }
        Ok(())
    }

    /// The total of `reward`, paid at each visit, that a walker can expect from each node on.
    /// Closed components pay nothing.
    pub fn expected(&self, reward: &[f64]) -> Result<Vec<f64>> {
        let mut totals = vec![0.0; reward.len()];
        let (mut right, mut has_paid) = (Vec::new(), false);
        for component in (0..self.parts.len()).filter(|&part| !self.is_closed(part)) {
            let nodes = self.components.members(component).iter();
            let nodes = nodes.map(|&node| node as usize);
            // The component's own totals are still zero, so the product sees only its exits.
            let onward = |node| {
                if has_paid {
                    self.moves.dot(node, &totals)
                } else {
                    0.0
                }
            };
            right.extend((nodes.clone()).map(|node| reward[node] + onward(node)));
            has_paid |= right.iter().any(|&value| value != 0.0);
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
                Part::Many(_, cache) if mass > 0.0 => {
                    for (&node, share) in
                        members.iter().zip(self.block(component, cache).balance()?)
                    {
                        shares[node as usize] = mass * share;
                    }
                }
                _ => shares[members[0] as usize] = mass,
            }
        }
        Ok(shares)
    }

    /// Whether factors serve the largest component better than that many `solves` by sweeps.
    pub fn favours_factors(&self, solves: usize) -> Result<bool> {
        let largest = (0..self.parts.len()).max_by_key(|&part| self.components.members(part).len());
        match largest.map(|part| (part, &self.parts[part])) {
            Some((part, Part::Many(_, cache))) => self.block(part, cache).favours_factors(solves),
            _ => Ok(true),
        }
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
            let place = |&asked: &usize| self.components.place[nodes[asked] as usize] as usize;
            match &self.parts[part] {
                _ if self.is_closed(part) => Ok(vec![f64::INFINITY; group.len()]),
                Part::Single(outflow) => Ok(vec![1.0 / outflow; group.len()]),
                Part::Many(_, cache) => self
                    .block(part, cache)
                    .returns(&Vec::from_iter(group.iter().map(place))),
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
