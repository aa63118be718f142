//! Components that all but fall apart into parts which walkers hardly ever leave.

use super::iterate::{Effort, Iteration};
use super::piece::{Cutout, Piece};
use super::{Direction, System, normalised};
use crate::chain::Sparse;
use crate::chain::graph::Components;
use crate::{Result, job};

/// A way out that takes less than this share of a node's outflow is too weak for a residual to see.
const WEAK: f64 = 1e-6;
const SWEEPS_PER_ROUND: usize = 5;
/// The relative change of every weight at which the rounds stop.
const SETTLED: f64 = 1e-12;

/// Numbers the parts that only weak moves leave, and gives each member a part that it leads to.
/// `None` where there is no such part, but for the one that every closed component has.
pub(super) fn find(piece: Piece<'_>, is_closed: bool) -> Option<Vec<u32>> {
    let Piece {
        moves,
        leak,
        members,
    } = piece;
    // A row and its leak sum to 1, so most chains are cleared without adding anything up.
    let has_small = |&node: &u32| {
        let is_small = |chance: f64| chance > 0.0 && chance < WEAK;
        is_small(leak[node as usize])
            || moves
                .values(node as usize)
                .iter()
                .any(|&chance| is_small(chance))
    };
    members.iter().find(|node| has_small(node))?;
    let mut limits = vec![f64::INFINITY; moves.rows()];
    members
        .iter()
        .for_each(|&node| limits[node as usize] = WEAK * piece.outflow(node));
    let strong = Components::over(moves, |node, chance| chance >= limits[node]);
    if is_closed
        && strong
            .members(strong.of[members[0] as usize] as usize)
            .len()
            == members.len()
    {
        return None;
    }
    let (mut parts, mut traps) = (Vec::<u32>::new(), 0);
    for component in 0..strong.len() {
        let mut nodes = strong.members(component).iter().map(|&node| node as usize);
        let way_out = nodes.find_map(|node| {
            let leads_out = |&(next, chance): &(u32, f64)| {
                chance >= limits[node] && strong.of[next as usize] as usize != component
            };
            let is_outside = limits[node].is_infinite();
            let onward = || {
                moves
                    .row(node)
                    .find(leads_out)
                    .map(|(next, _)| parts[strong.of[next as usize] as usize])
            };
            (is_outside || leak[node] >= limits[node])
                .then_some(0)
                .or_else(onward)
        });
        parts.push(way_out.unwrap_or(traps));
        traps += u32::from(way_out.is_none());
    }
    let part = |&node: &u32| parts[strong.of[node as usize] as usize];
    (traps > u32::from(is_closed)).then(|| members.iter().map(part).collect())
}

/// The stationary weights of a closed component, by aggregation: sweeps find the shape within
/// each part, and the small chain between the parts finds their weights.
pub(super) fn balance(cutout: &Cutout, parts: &[u32], effort: Effort) -> Result<Option<Vec<f64>>> {
    let (moves, iteration) = (
        &cutout.moves,
        Iteration::new(cutout.piece(), Direction::Forward),
    );
    let count = parts.iter().max().map_or(0, |&last| last as usize + 1);
    let part = |node: u32| parts[node as usize];
    let crossings = moves.cells().filter(|cell| part(cell.0) != part(cell.1));
    let crossings: Vec<_> = crossings.collect();
    let mut weights = normalised(vec![1.0; parts.len()]);
    for _ in 0..effort.sweeps() / SWEEPS_PER_ROUND {
        let (mut inflows, mut next) = (vec![[0.0]; weights.len()], Vec::new());
        for (from, to, chance) in moves.cells().filter(|cell| cell.0 > cell.1) {
            inflows[to as usize][0] += weights[from as usize] * chance;
        }
        for _ in 0..SWEEPS_PER_ROUND {
            job::checkpoint()?;
            next.clear();
            iteration.sweep(&mut inflows, |_| [0.0], |[weight]| next.push(weight));
        }
        let mut masses = vec![0.0; count];
        for (node, weight) in next.iter_mut().enumerate() {
            // A little of the old keeps sweeps from going round a cycle for ever.
            *weight += weights[node] / 16.0;
            masses[parts[node] as usize] += *weight;
        }
        for (weight, &part) in next.iter_mut().zip(parts) {
            *weight /= masses[part as usize];
        }
        let flow = |&(from, to, chance)| (part(from), part(to), next[from as usize] * chance);
        let between = Sparse::from_cells(count, crossings.iter().map(flow));
        let shares = System::new(&between, &vec![0.0; count])?.long_run(&normalised(masses))?;
        for (weight, &part) in next.iter_mut().zip(parts) {
            *weight *= shares[part as usize];
        }
        let settled = |(new, old): (&f64, &f64)| (new - old).abs() <= SETTLED * new;
        if next.iter().zip(&weights).all(settled) {
            return Ok(Some(next));
        }
        weights = next;
    }
    Ok(None)
}
