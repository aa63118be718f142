//! One component of a chain, where it lies or cut out.

use crate::chain::Sparse;
use crate::chain::graph::Components;

/// Some nodes of a matrix that all reach each other. Moves to the other nodes count as leaks.
#[derive(Clone, Copy)]
pub(super) struct Piece<'a> {
    pub moves: &'a Sparse,
    pub leak: &'a [f64],
    /// Ascending.
    pub members: &'a [u32],
}

/// A component on its own, with its nodes numbered from zero.
pub(super) struct Cutout {
    moves: Sparse,
    leak: Vec<f64>,
    members: Vec<u32>,
}

impl Cutout {
    pub fn new(piece: Piece<'_>, components: &Components) -> Self {
        let component = components.of[piece.members[0] as usize];
        let mut moves = Sparse::with_capacity(piece.stored());
        let cut_row = |&node: &u32| {
            let mut lost = piece.leak[node as usize];

            moves.push_row(piece.moves.row(node as usize).filter_map(|(next, chance)| {
                let inside = components.of[next as usize] == component;
                lost += if inside { 0.0 } else { chance };
                inside.then(|| (components.place[next as usize], chance))
            }));
            lost
        };
        let leak = piece.members.iter().map(cut_row).collect();
        let members = (0..piece.members.len() as u32).collect();
        Self {
            moves,
            leak,
            members,
        }
    }

    pub fn piece(&self) -> Piece<'_> {
        Piece {
            moves: &self.moves,
            leak: &self.leak,
            members: &self.members,
        }
    }
}

impl Piece<'_> {
    /// The cells in its rows.
    pub fn stored(&self) -> usize {
        let cells = self
            .members
            .iter()
            .map(|&node| self.moves.span(node as usize).len());
        cells.sum()
    }

    /// A node's chance of not staying put.
    #[inline]
    pub fn outflow(&self, node: u32) -> f64 {
        self.leak[node as usize] + self.moves.total_without(node as usize, node)
    }

    /// Whether it takes many steps to get from the busiest node to half of the others. Such graphs
    /// (lines, bands, grids) mix slowly, but factorise with little fill.
    pub fn is_elongated(&self) -> bool {
        let members = self.members.iter().map(|&node| node as usize);
        let mut is_new = vec![false; self.moves.rows()];
        members.clone().for_each(|node| is_new[node] = true);
        let mut queue = Vec::from_iter(members.max_by_key(|&node| self.moves.span(node).len()));
        let mut done = 0;
        for _ in 0..2 * self.members.len().ilog2() {
            for place in std::mem::replace(&mut done, queue.len())..done {
                for &next in self.moves.columns(queue[place]) {
                    if std::mem::take(&mut is_new[next as usize]) {
                        queue.push(next as usize);
                    }
                }
                if queue.len() * 2 > self.members.len() {
                    return false;
                }
            }
        }
        true
    }
}
