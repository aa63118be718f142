//! Components that all but fall apart into parts which walkers hardly ever leave.

use super::iterate::Effort;
use super::piece::Piece;
use super::sweep::Sweeper;
use super::{Direction, System, normalised};
use crate::chain::Sparse;
use crate::chain::graph::{Components, mark_ancestors};
use crate::{Result, job};

/// A way out that takes less than this share of a node's outflow is too weak for a residual to see.
const WEAK: f64 = 1e-6;
const SWEEPS_PER_ROUND: usize = 5;
/// The relative change of every weight at which the rounds stop.
const SETTLED: f64 = 1e-12;

/// Numbers the parts that only weak moves leave, and gives each member a part that it leads to.
/// `None` where there is no such part, but for the one that every closed component has.
pub(super) fn find(piece: Piece<'_>, is_closed: bool) -> Result<Option<Vec<u32>>> {
    let Piece {
        moves,
        leak,
        members,
    } = piece;
    // Most chains are cleared at once: strong moves lead from everywhere out, or to one hub.
    let mut is_clear = vec![true; moves.rows()];
    (members.iter()).for_each(|&node| is_clear[node as usize] = leak[node as usize] >= WEAK);
    is_clear[members[0] as usize] |= is_closed;
    mark_ancestors(moves, &mut is_clear, |_, chance| chance >= WEAK)?;
    if !is_clear.contains(&false) {
        return Ok(None);
    }
    let mut limits = vec![f64::INFINITY; moves.rows()];
    members
        .iter()
        .for_each(|&node| limits[node as usize] = WEAK * piece.outflow(node));
    let strong = Components::over(moves, |node, chance| chance >= limits[node])?;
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
    Ok((traps > u32::from(is_closed)).then(|| members.iter().map(part).collect()))
}

/// The stationary weights of a closed component, by aggregation: sweeps find the shape within
/// each part, and the small chain between the parts finds their weights.
pub(super) fn balance(
    cutout: Piece<'_>,
    parts: &[u32],
    effort: Effort,
) -> Result<Option<Vec<f64>>> {
    let (moves, sweeper) = (cutout.moves, Sweeper::new(cutout, Direction::Forward));
    let count = parts.iter().max().map_or(0, |&last| last as usize + 1);
    let part = |node: u32| parts[node as usize];
    let crossings = moves.cells().filter(|cell| part(cell.0) != part(cell.1));
    let crossings: Vec<_> = crossings.collect();
    let (mut weights, mut scratch) = (normalised(vec![1.0; parts.len()]), sweeper.scratch());
    for _ in 0..effort.sweeps() / SWEEPS_PER_ROUND {
        let (mut inflows, mut spare) = (sweeper.pending(&weights), weights.clone());
        for _ in 0..SWEEPS_PER_ROUND {
            job::checkpoint()?;
            sweeper.sweep(&inflows, &[], &mut spare, &mut scratch);
            std::mem::swap(&mut inflows, &mut spare);
        }
        let mut next = sweeper.solution(&inflows, &scratch);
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
