//! I - Q = L U as sparse matrices, for chains such as lines, bands and grids.
//!
//! Nodes are taken out in groups. Each group and its neighbours form a small dense front, and what
//! elimination leaves of a front waits for the first of those neighbours (the multifrontal method).

use faer::MatMut;

use super::Direction;
use super::dense::eliminate;
use super::ordering::Plan;
use super::unwind::unwind;
use crate::chain::Sparse;
use crate::{Result, job};

/// A front takes in more nodes whatever they bring, as long as it stays this small.
const SMALL_FRONT: usize = 6;
const ABSENT: u32 = u32::MAX;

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
}

impl Elimination {
    pub fn new(plan: Plan, moves: &Sparse, leak: &[f64]) -> Result<Self> {
        let Plan { order, place, .. } = plan;
        let mut fronts = Fronts {
            leaving: moves,
            arriving: &moves.transposed(),
            order: &order,
            place: &place,
            waiting: std::iter::repeat_with(Vec::new).take(leak.len()).collect(),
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
                fronts.waiting[parent as usize].push(Remainder {
                    nodes,
                    taken,
                    cells,
                });
            }
        }
        drop(fronts);
        Ok(Self {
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
    waiting: Vec<Vec<Remainder>>,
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
            let remainders = self.waiting[next as usize].iter();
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
            for mut one in std::mem::take(&mut self.waiting[node as usize]) {
                let columns = one.cells.chunks_exact(one.nodes.len()).skip(one.taken);
                let rows = &mut one.nodes[one.taken..];
                rows.iter_mut()
                    .for_each(|node| *node = self.slots[*node as usize]);
                for (&column, amounts) in rows.iter().zip(columns) {
                    let column = &mut cells[column as usize * size..][..size];
                    (rows.iter().zip(&amounts[one.taken..]))
                        .for_each(|(&row, amount)| column[row as usize] += amount);
                }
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
