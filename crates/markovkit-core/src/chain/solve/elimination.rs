//! I - Q = L U as sparse matrices, for chains such as lines, bands and grids.
//!
//! Nodes are taken out in groups. Each group and its neighbours form a small dense front, and what
//! elimination leaves of a front waits for the first of those neighbours (the multifrontal method).

use faer::MatMut;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::sparse::SymbolicSparseColMatRef;
use faer::sparse::linalg::amd;

use super::Direction;
use super::dense::eliminate;
use super::unwind::unwind;
use crate::chain::Sparse;
use crate::{Result, job};

/// The most cells that either factor may have, and the most multiplications to find them.
const MOST_CELLS: f64 = 8e7;
const MOST_WORK: f64 = 5e11;
/// A matrix whose moves span no more nodes than this needs no better order than its own.
const NARROW_BAND: u32 = 16;
/// A front takes in more nodes whatever they bring, as long as it stays this small.
const SMALL_FRONT: usize = 6;
const ABSENT: u32 = u32::MAX;

/// An order of elimination that keeps the factors sparse.
pub(super) struct Plan {
    order: Vec<u32>,
    place: Vec<u32>,
    /// The multiplications that it takes.
    pub cost: f64,
}

/// The magnitudes of both factors, in the order of a [`Plan`].
pub(super) struct Elimination {
    order: Vec<u32>,
    place: Vec<u32>,
    /// The columns of L.
    lower: Sparse,
    pivots: Vec<f64>,
    /// The rows of U.
    upper: Sparse,
}

/// What is left of a front: the moves that it adds between nodes not yet taken out.
struct Remainder {
    /// Ascending, with those already taken out at the start.
    nodes: Vec<u32>,
    taken: usize,
    /// Column after column.
    cells: Vec<f64>,
    /// Another that waits for the same node.
    next: Option<Box<Remainder>>,
}

impl Plan {
    /// Orders by approximate minimum degree. `None` if even that is too costly.
    pub fn new(moves: &Sparse) -> Option<Self> {
        let nodes = moves.rows();
        let (mut order, mut place) = (
            Vec::from_iter(0..nodes as u32),
            Vec::from_iter(0..nodes as u32),
        );
        if moves
            .cells()
            .all(|(from, to, _)| from.abs_diff(to) <= NARROW_BAND)
        {
            return Some(Self {
                order,
                place,
                cost: moves.stored() as f64,
            });
        }
        let ends = (0..nodes).map(|node| moves.span(node).end as u32);
        let offsets: Vec<u32> = std::iter::once(0).chain(ends).collect();
        let columns: Vec<u32> = moves.cells().map(|cell| cell.1).collect();
        let pattern = SymbolicSparseColMatRef::new_checked(nodes, nodes, &offsets, None, &columns);
        let scratch = amd::order_scratch::<u32>(nodes, moves.stored());
        let mut scratch = MemBuffer::try_new(scratch).ok()?;
        let (control, stack) = (amd::Control::default(), MemStack::new(&mut scratch));
        let work = amd::order(&mut order, &mut place, pattern, control, stack).ok()?;
        let cost = work.n_mult_subs_lu;
        (work.n_div <= MOST_CELLS && cost <= MOST_WORK).then_some(Self { order, place, cost })
    }

    pub fn run(self, moves: &Sparse, leak: &[f64]) -> Result<Elimination> {
        let Self { order, place, .. } = self;
        let mut fronts = Fronts {
            leaving: moves,
            arriving: &moves.transposed(),
            order: &order,
            place: &place,
            waiting: std::iter::repeat_with(|| None).take(leak.len()).collect(),
            slots: vec![ABSENT; leak.len()],
        };
        let mut leak = Vec::from_iter(order.iter().map(|&node| leak[node as usize]));
        let (mut lower, mut upper) = (
            Sparse::with_capacity(moves.stored()),
            Sparse::with_capacity(moves.stored()),
        );
        let (mut pivots, mut front_leak) = (Vec::with_capacity(leak.len()), Vec::new());
        while pivots.len() < leak.len() {
            job::checkpoint()?;
            let (nodes, taken) = fronts.gather(pivots.len() as u32);
            let (mut cells, size) = (fronts.assemble(&nodes, taken), nodes.len());
            front_leak.clear();
            front_leak.extend(nodes.iter().map(|&node| leak[node as usize]));
            eliminate(
                MatMut::from_column_major_slice_mut(&mut cells, size, size),
                &mut front_leak,
                taken,
            )?;
            (nodes.iter().zip(&front_leak)).for_each(|(&node, &lost)| leak[node as usize] = lost);
            for pivot in 0..taken {
                pivots.push(cells[pivot * size + pivot]);
                lower.push_row(
                    (pivot + 1..size).map(|later| (nodes[later], -cells[pivot * size + later])),
                );
                upper.push_row(
                    (pivot + 1..size).map(|later| (nodes[later], -cells[later * size + pivot])),
                );
            }
            if let Some(&parent) = nodes.get(taken) {
                let next = fronts.waiting[parent as usize].take();
                fronts.waiting[parent as usize] = Some(Box::new(Remainder {
                    nodes,
                    taken,
                    cells,
                    next,
                }));
            }
        }
        drop(fronts);
        Ok(Elimination {
            order,
            place,
            lower,
            pivots,
            upper,
        })
    }
}

/// Builds fronts. Nodes go by their places in the order.
struct Fronts<'a> {
    leaving: &'a Sparse,
    arriving: &'a Sparse,
    order: &'a [u32],
    place: &'a [u32],
    waiting: Vec<Option<Box<Remainder>>>,
    /// Each node's row in the front at hand.
    slots: Vec<u32>,
}

impl Fronts<'_> {
    /// The nodes of the front that begins at `first`, ascending, and how many are to be taken out.
    fn gather(&mut self, first: u32) -> (Vec<u32>, usize) {
        let (mut nodes, mut next) = (Vec::with_capacity(2 * SMALL_FRONT), first);
        while next == first
            || self
                .slots
                .get(next as usize)
                .is_some_and(|&slot| slot != ABSENT)
        {
            let (before, own) = (nodes.len(), self.order[next as usize] as usize);
            let neighbours = self
                .leaving
                .columns(own)
                .iter()
                .chain(self.arriving.columns(own));
            let remainders = std::iter::successors(self.waiting[next as usize].as_deref(), |one| {
                one.next.as_deref()
            });
            let inherited = remainders.flat_map(|one| &one.nodes[one.taken..]).copied();
            let all = neighbours
                .map(|&node| self.place[node as usize])
                .chain(inherited)
                .chain([next]);
            all.filter(|&node| node >= next).for_each(|node| {
                if std::mem::replace(&mut self.slots[node as usize], 0) == ABSENT {
                    nodes.push(node);
                }
            });
            // A node that brings new neighbours pads the front with zeros, so only few may.
            let padding = (nodes.len() - before) * (next - first) as usize;
            if nodes.len() > SMALL_FRONT && padding * 4 > before {
                nodes
                    .drain(before..)
                    .for_each(|node| self.slots[node as usize] = ABSENT);
                break;
            }
            next += 1;
        }
        nodes.sort_unstable();
        (nodes, (next - first) as usize)
    }

    /// The front's part of I - Q, column after column, with nothing of use on its diagonal.
    fn assemble(&mut self, nodes: &[u32], taken: usize) -> Vec<f64> {
        let size = nodes.len();
        let mut cells = vec![0.0; size * size];
        (nodes.iter().zip(0..)).for_each(|(&node, slot)| self.slots[node as usize] = slot);
        for (pivot, &node) in nodes[..taken].iter().enumerate() {
            let own = self.order[node as usize] as usize;
            for (moves, first, stride) in [
                (self.leaving, pivot, size),
                (self.arriving, pivot * size, 1),
            ] {
                let placed = moves
                    .row(own)
                    .map(|(other, chance)| (self.place[other as usize], chance));
                for (other, chance) in placed.filter(|cell| cell.0 > node) {
                    cells[first + self.slots[other as usize] as usize * stride] -= chance;
                }
            }
            let mut waiting = self.waiting[node as usize].take();
            while let Some(mut one) = waiting {
                let columns = one.cells.chunks_exact(one.nodes.len()).skip(one.taken);
                let rows = &mut one.nodes[one.taken..];
                rows.iter_mut()
                    .for_each(|node| *node = self.slots[*node as usize]);
                for (&column, amounts) in rows.iter().zip(columns) {
                    let column = &mut cells[column as usize * size..][..size];
                    (rows.iter().zip(&amounts[one.taken..]))
                        .for_each(|(&row, amount)| column[row as usize] += amount);
                }
                waiting = one.next.take();
            }
        }
        nodes
            .iter()
            .for_each(|&node| self.slots[node as usize] = ABSENT);
        cells
    }
}

impl Elimination {
    pub fn solve(&self, direction: Direction, right: &[f64]) -> Vec<f64> {
        let mut values = Vec::from_iter(self.order.iter().map(|&node| right[node as usize]));
        let is_forward = direction == Direction::Forward;
        let (there, back) = if is_forward {
            (&self.upper, &self.lower)
        } else {
            (&self.lower, &self.upper)
        };
        for (place, pivot) in self.pivots.iter().enumerate() {
            values[place] /= if is_forward { pivot } else { &1.0 };
            there.spread(place, values[place], &mut values);
        }
        for (place, pivot) in self.pivots.iter().enumerate().rev() {
            values[place] += back.dot(place, &values);
            values[place] /= if is_forward { &1.0 } else { pivot };
        }
        self.by_node(&values)
    }

    /// One diagonal entry of the inverse: a row of U^-1 times a column of L^-1, both sparse.
    pub fn returns(&self, node: usize) -> f64 {
        let first = self.place[node] as usize;
        let (mut row, mut column) = (vec![0.0; self.pivots.len()], vec![0.0; self.pivots.len()]);
        (row[first], column[first]) = (1.0, 1.0);
        let mut sum = 0.0;
        for place in first..self.pivots.len() {
            if row[place] != 0.0 || column[place] != 0.0 {
                let (across, down) = (row[place] / self.pivots[place], column[place]);
                sum += across * down;
                self.upper.spread(place, across, &mut row);
                self.lower.spread(place, down, &mut column);
            }
        }
        sum
    }

    pub fn balance(&self) -> Vec<f64> {
        let multipliers = |column| self.lower.row(column).map(|cell| (cell.0 as usize, cell.1));
        self.by_node(&unwind(self.order.len(), multipliers))
    }

    fn by_node(&self, ordered: &[f64]) -> Vec<f64> {
        self.place
            .iter()
            .map(|&place| ordered[place as usize])
            .collect()
    }
}
