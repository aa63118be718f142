//! The most probable whole sequences.

use std::collections::BinaryHeap;

use super::Chain;
use super::model::Walk;
use crate::{Result, job};

/// A sequence from its entry to its end.
#[derive(Debug, Clone, PartialEq)]
pub struct Route {
    /// Its states.
    pub states: Vec<u32>,
    /// The chance that a new sequence is exactly this one.
    pub probability: f64,
}

/// Orders costs, which are never negative, so that a heap gives the cheapest first.
fn priority(cost: f64) -> u64 {
    !cost.abs().to_bits()
}

/// The beginning of a route: a shorter one, and the node after it (`None` for the end).
struct Prefix {
    before: Option<usize>,
    node: Option<usize>,
    /// Minus the logarithm of its probability.
    cost: f64,
}

impl Chain {
    /// The `count` most probable routes, of all or of those that convert.
    pub fn routes(&self, count: usize, converting: bool) -> Result<Vec<Route>> {
        let walk = self.journey()?;
        let stops = if converting {
            self.conversion_rewards()
        } else {
            walk.leak.clone()
        };
        let ahead = cheapest_ends(&walk, &stops)?;
        // Knowing the cheapest end, the search extends only the beginnings of its answers.
        let (mut prefixes, mut heap) = (Vec::new(), BinaryHeap::new());
        let entries = walk.start.iter().copied().enumerate();
        let mut offers = Vec::from_iter(entries.map(|(node, chance)| (Some(node), chance)));
        let (mut before, mut spent) = (None, 0.0);
        let (mut routes, mut extended) = (Vec::new(), vec![0; stops.len()]);
        while routes.len() < count {
            for (node, chance) in offers.drain(..) {
                let cost = spent - chance.ln();
                let total = cost + node.map_or(0.0, |node| ahead[node]);
                if total.is_finite() {
                    heap.push((priority(total), prefixes.len()));
                    prefixes.push(Prefix { before, node, cost });
                }
            }
            let Some((_, index)) = heap.pop() else {
                break;
            };
            (before, spent) = (Some(index), prefixes[index].cost);
            match prefixes[index].node {
                // A loop whose chance rounds to 1 costs nothing, and would be gone round for ever.
                Some(node) if extended[node] == count => {}
                Some(node) => {
                    job::checkpoint()?;
                    extended[node] += 1;
                    let moves = walk.moves.row(node);
                    offers.extend(moves.map(|(next, chance)| (Some(next as usize), chance)));
                    offers.push((None, stops[node]));
                }
                None => {
                    let back = std::iter::successors(before, |&at| prefixes[at].before);
                    let nodes = back.filter_map(|at| prefixes[at].node);
                    let mut states = Vec::from_iter(nodes.map(|node| walk.state[node]));
                    states.reverse();
                    let probability = (-spent).exp();
                    routes.push(Route {
                        states,
                        probability,
                    });
                }
            }
        }
        Ok(routes)
    }
}

/// The cost of the most probable way from each node to a stop, by Dijkstra's search backwards.
fn cheapest_ends(walk: &Walk<'_>, stops: &[f64]) -> Result<Vec<f64>> {
    let arrivals = walk.moves.transposed();
    let mut costs = Vec::from_iter(stops.iter().map(|chance| -chance.ln()));
    let ends = (0..costs.len()).filter(|&node| costs[node].is_finite());
    let mut heap = BinaryHeap::from_iter(ends.map(|node| (priority(costs[node]), node)));
    while let Some((rank, node)) = heap.pop() {
        if rank != priority(costs[node]) {
            continue;
        }
        job::checkpoint()?;
        for (earlier, chance) in arrivals.row(node) {
            let cost = costs[node] - chance.ln();
            if cost < costs[earlier as usize] {
                costs[earlier as usize] = cost;
                heap.push((priority(cost), earlier as usize));
            }
        }
    }
    Ok(costs)
}
