//! Components that all but fall apart into pieces which walkers hardly ever leave.

use super::iterate::Iteration;
use super::{System, normalised};
use crate::chain::Sparse;
use crate::chain::graph::Components;
use crate::{Result, job};

/// A way out that takes less than this share of a node's outflow is too weak for a residual to see.
const WEAK: f64 = 1e-6;
const SWEEPS_PER_ROUND: usize = 5;
/// The relative change of every weight at which the rounds stop.
const SETTLED: f64 = 1e-12;

/// Numbers the pieces that only weak moves leave, and gives each node a piece that it leads to.
/// `None` where there is no such piece, but for the one that every closed component has.
pub(super) fn find(moves: &Sparse, leak: &[f64], outflow: &[f64]) -> Option<Vec<u32>> {
    let is_strong = |node: usize, chance: f64| chance >= WEAK * outflow[node];
    let has_weak = |node: usize| {
        let mut chances = moves.values(node).iter().chain([&leak[node]]);
        chances.any(|&chance| chance > 0.0 && !is_strong(node, chance))
    };
    (0..leak.len()).find(|&node| has_weak(node))?;
    let mut strong = Sparse::with_capacity(moves.stored());
    for node in 0..leak.len() {
        strong.push_row(moves.row(node).filter(|cell| is_strong(node, cell.1)));
    }
    let components = Components::new(&strong);
    let (mut pieces, mut traps) = (Vec::<u32>::new(), 0);
    for component in 0..components.len() {
        let leaks = |&node: &u32| is_strong(node as usize, leak[node as usize]);
        pieces.push(match components.exits(&strong, component).next() {
            Some((_, next)) => pieces[components.of[next as usize] as usize],
            None if components.members(component).iter().any(leaks) => 0,
            None => {
                traps += 1;
                traps - 1
            }
        });
    }
    let expected = u32::from(leak.iter().all(|&leak| leak == 0.0));
    let piece = |&component: &u32| pieces[component as usize];
    (traps > expected).then(|| components.of.iter().map(piece).collect())
}

/// The stationary weights of a closed component, by aggregation: sweeps find the shape within
/// each piece, and the small chain between the pieces finds their weights.
pub(super) fn balance(
    moves: &Sparse,
    iteration: &Iteration<'_>,
    pieces: &[u32],
    sweeps: usize,
) -> Result<Option<Vec<f64>>> {
    let count = pieces.iter().max().map_or(0, |&last| last as usize + 1);
    let piece = |node: u32| pieces[node as usize];
    let crossings = moves.cells().filter(|cell| piece(cell.0) != piece(cell.1));
    let crossings: Vec<_> = crossings.collect();
    let mut weights = normalised(vec![1.0; pieces.len()]);
    for _ in 0..sweeps / SWEEPS_PER_ROUND {
        let mut next = weights.clone();
        for _ in 0..SWEEPS_PER_ROUND {
            job::checkpoint()?;
            iteration.sweep(next.as_chunks_mut::<1>().0, |_| [0.0]);
        }
        let mut masses = vec![0.0; count];
        for (node, weight) in next.iter_mut().enumerate() {
            // A little of the old keeps sweeps from going round a cycle for ever.
            *weight += weights[node] / 16.0;
            masses[pieces[node] as usize] += *weight;
        }
        for (weight, &piece) in next.iter_mut().zip(pieces) {
            *weight /= masses[piece as usize];
        }
        let flow = |&(from, to, chance)| (piece(from), piece(to), next[from as usize] * chance);
        let between = Sparse::from_cells(count, crossings.iter().map(flow));
        let shares = System::new(&between, &vec![0.0; count])?.long_run(&normalised(masses))?;
        for (weight, &piece) in next.iter_mut().zip(pieces) {
            *weight *= shares[piece as usize];
        }
        let settled = |(new, old): (&f64, &f64)| (new - old).abs() <= SETTLED * new;
        if next.iter().zip(&weights).all(settled) {
            return Ok(Some(next));
        }
        weights = next;
    }
    Ok(None)
}
