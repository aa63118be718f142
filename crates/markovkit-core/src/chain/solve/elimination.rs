//! I - Q = L U as sparse matrices, for chains such as lines, bands and grids.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::sparse::SymbolicSparseColMatRef;
use faer::sparse::linalg::amd;

use super::Direction;
use crate::chain::Sparse;
use crate::{Result, job};

/// Stands in for a pivot that has underflowed.
pub(super) const SMALLEST_PIVOT: f64 = 1e-300;
/// The most cells that either factor may have, and the most multiplications to find them.
const MOST_CELLS: f64 = 8e7;
const MOST_WORK: f64 = 1e11;

/// An order of elimination that keeps the factors sparse.
pub(super) struct Plan {
    order: Vec<u32>,
    place: Vec<u32>,
    /// The multiplications that it takes, at most.
    pub cost: f64,
}

/// The magnitudes of both factors, in the order of a [`Plan`].
pub(super) struct Elimination {
    order: Vec<u32>,
    lower: Sparse,
    pivots: Vec<f64>,
    upper: Sparse,
}

impl Plan {
    /// Orders by approximate minimum degree. `None` if even that is too costly.
    pub fn new(moves: &Sparse) -> Option<Self> {
        let nodes = moves.rows();
        let ends = (0..nodes).map(|node| moves.span(node).end as u32);
        let offsets: Vec<u32> = std::iter::once(0).chain(ends).collect();
        let columns: Vec<u32> = moves.cells().map(|cell| cell.1).collect();
        let pattern = SymbolicSparseColMatRef::new_checked(nodes, nodes, &offsets, None, &columns);
        let (mut order, mut place) = (vec![0; nodes], vec![0; nodes]);
        let scratch = amd::order_scratch::<u32>(nodes, moves.stored());
        let mut scratch = MemBuffer::try_new(scratch).ok()?;
        let (control, stack) = (amd::Control::default(), MemStack::new(&mut scratch));
        let work = amd::order(&mut order, &mut place, pattern, control, stack).ok()?;
        let cost = work.n_mult_subs_lu;
        (work.n_div <= MOST_CELLS && cost <= MOST_WORK).then_some(Self { order, place, cost })
    }

    /// Takes the nodes out one by one, sending what moved to each on to where it leads.
    pub fn run(self, moves: &Sparse, leak: &[f64]) -> Result<Elimination> {
        let nodes = leak.len();
        let (mut lower, mut upper) = (Sparse::default(), Sparse::default());
        let (mut pivots, mut leaks) = (Vec::with_capacity(nodes), Vec::with_capacity(nodes));
        let mut row = Row {
            values: vec![0.0; nodes],
            ..Row::default()
        };
        let (mut multipliers, mut work) = (Vec::new(), 0);
        for (place, &node) in (0..).zip(&self.order) {
            row.own = place;
            for (next, chance) in moves.row(node as usize) {
                row.add(self.place[next as usize], chance);
            }
            let mut lost = leak[node as usize];
            while let Some(Reverse(earlier)) = row.earlier.pop() {
                let through = earlier as usize;
                let multiplier = std::mem::take(&mut row.values[through]) / pivots[through];
                lost += multiplier * leaks[through];
                multipliers.push((earlier, multiplier));
                for (next, chance) in upper.row(through) {
                    row.add(next, multiplier * chance);
                }
                work += upper.span(through).len();
            }
            lower.push_row(multipliers.drain(..));
            row.later.sort_unstable();
            let take = |next: u32| (next, std::mem::take(&mut row.values[next as usize]));
            upper.push_row(row.later.drain(..).map(take));
            row.values[place as usize] = 0.0;
            leaks.push(lost);
            pivots.push((lost + upper.total(place as usize)).max(SMALLEST_PIVOT));
            if work > 1 << 24 {
                work = 0;
                job::checkpoint()?;
            }
        }
        Ok(Elimination {
            order: self.order,
            lower,
            pivots,
            upper,
        })
    }
}

/// The row being eliminated, spread out, with the columns in use on both sides of its own.
#[derive(Default)]
struct Row {
    values: Vec<f64>,
    own: u32,
    earlier: BinaryHeap<Reverse<u32>>,
    later: Vec<u32>,
}

impl Row {
    #[inline]
    fn add(&mut self, column: u32, amount: f64) {
        let value = &mut self.values[column as usize];
        let is_new = *value == 0.0 && amount != 0.0;
        *value += amount;
        if is_new && column < self.own {
            self.earlier.push(Reverse(column));
        } else if is_new && column > self.own {
            self.later.push(column);
        }
    }
}

impl Elimination {
    pub fn solve(&self, direction: Direction, right: &[f64]) -> Vec<f64> {
        let ordered = self.order.iter().map(|&node| right[node as usize]);
        let mut values: Vec<f64> = ordered.collect();
        let places = 0..values.len();
        if direction == Direction::Backward {
            for place in places.clone() {
                values[place] += self.lower.dot(place, &values);
            }
            for place in places.rev() {
                values[place] += self.upper.dot(place, &values);
                values[place] /= self.pivots[place];
            }
        } else {
            for place in places.clone() {
                values[place] /= self.pivots[place];
                self.upper.spread(place, values[place], &mut values);
            }
            for place in places.rev() {
                self.lower.spread(place, values[place], &mut values);
            }
        }
        self.by_node(values)
    }

    pub fn balance(&self) -> Vec<f64> {
        let multipliers = |row| self.lower.row(row).map(|cell| (cell.0 as usize, cell.1));
        self.by_node(unwind(self.order.len(), multipliers))
    }

    fn by_node(&self, ordered: Vec<f64>) -> Vec<f64> {
        let mut values = vec![0.0; ordered.len()];
        (self.order.iter().zip(ordered)).for_each(|(&node, value)| values[node as usize] = value);
        values
    }
}

/// Stationary weights from the `multipliers` in each row of L, working back from the last node.
///
/// Along a line with a drift the weights span far more than a float does, so each has a binary
/// exponent of its own until the largest is known.
pub(super) fn unwind<I>(nodes: usize, multipliers: impl Fn(usize) -> I) -> Vec<f64>
where
    I: Iterator<Item = (usize, f64)>,
{
    const BIAS: i64 = 1023;
    let power = |exponent: i64| f64::from_bits(((exponent + BIAS).max(0) as u64) << 52);
    let mut weights = vec![(0.0_f64, i64::MIN / 2); nodes];
    weights[nodes - 1] = (1.0, 0);
    for row in (0..nodes).rev() {
        let shift = (weights[row].0.to_bits() >> 52) as i64 - BIAS;
        let (weight, exponent) = (weights[row].0 * power(-shift), weights[row].1 + shift);
        weights[row] = (weight, exponent);
        for (earlier, multiplier) in multipliers(row).filter(|cell| cell.1 > 0.0) {
            let (sum, scale) = weights[earlier];
            let common = scale.max(exponent);
            let term = weight * multiplier * power(exponent - common);
            weights[earlier] = (sum * power(scale - common) + term, common);
        }
    }
    let largest = weights.iter().map(|weight| weight.1).max().unwrap_or(0);
    let rescale = |(weight, exponent): (f64, i64)| weight * power(exponent - largest);
    weights.into_iter().map(rescale).collect()
}
