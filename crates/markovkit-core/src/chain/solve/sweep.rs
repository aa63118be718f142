//! One pass over a piece's rows, which brings each member into line with the others.

use fearless_simd::Simd;
use fearless_simd_macros::simd;

use super::Direction;
use super::piece::Piece;
use crate::parallel;
use crate::simd::vectorised;

/// From this many cells, two halves are swept side by side. That costs a fifth more sweeps, as
/// each half sees only the other's old values. It goes by size alone, so that results do not depend
/// on the number of threads.
const HALVED: usize = 1 << 16;

/// Sweeps a piece in one direction. Its vectors have an entry for each node of the matrix.
///
/// Sweeps read the matrix by rows either way. So the vector that a forward sweep improves is not
/// the solution, but each node's inflow that has yet to be passed on.
pub(super) struct Sweeper<'a> {
    pub piece: Piece<'a>,
    direction: Direction,
    /// How long a walker stays at each node; zero outside the piece.
    pub stays: Vec<f64>,
    /// A dense chain mixes in a step or two, and using new values at once only slows it down.
    pub is_dense: bool,
    /// The first node of the second half, if there is one.
    middle: Option<usize>,
}

/// What a sweep writes besides its result.
pub(super) struct Scratch {
    halves: [Vec<f64>; 2],
    visits: Vec<f64>,
}

impl<'a> Sweeper<'a> {
    pub fn new(piece: Piece<'a>, direction: Direction) -> Self {
        let Piece { moves, members, .. } = piece;
        let mut sweeper = Self {
            piece,
            direction,
            stays: Vec::new(),
            is_dense: moves.stored() * 4 > members.len().pow(2),
            middle: (moves.stored() >= HALVED).then(|| moves.cell(moves.stored() / 2).0 as usize),
        };
        let mut stays = vec![0.0; moves.rows()];
        sweeper.by_halves(&mut stays, [(), ()], |first, stays, ()| {
            let before = |end| members.partition_point(|&node| (node as usize) < end);
            for &node in &members[before(first)..before(first + stays.len())] {
                stays[node as usize - first] = piece.outflow(node).recip();
            }
        });
        sweeper.stays = stays;
        sweeper
    }

    /// Gives `task` each half's first node, its part of `vector`, and its own of `extras`.
    fn by_halves<T: Send>(
        &self,
        vector: &mut [f64],
        [one, other]: [T; 2],
        task: impl Fn(usize, &mut [f64], T) + Sync,
    ) {
        let Some(middle) = self.middle else {
            return task(0, vector, one);
        };
        let (first, second) = vector.split_at_mut(middle);
        parallel::join(|| task(0, first, one), || task(middle, second, other));
    }

    /// Runs `work` among the threads that share its sweeps, so that none has to be woken for each.
    pub fn among_threads<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        match self.middle {
            Some(_) => parallel::join(work, || ()).0,
            None => work(),
        }
    }

    pub fn scratch(&self) -> Scratch {
        let (nodes, is_forward) = (self.stays.len(), self.direction == Direction::Forward);
        Scratch {
            halves: [vec![0.0; nodes], vec![0.0; nodes]],
            visits: vec![0.0; if is_forward { nodes } else { 0 }],
        }
    }

    /// Sets `new` to what one sweep makes of `old`. An empty `right` stands for zeros.
    pub fn sweep(&self, old: &[f64], right: &[f64], new: &mut [f64], scratch: &mut Scratch) {
        let halves = scratch.halves.each_mut();
        if self.direction == Direction::Backward {
            return self.by_halves(new, halves, |first, solved, values| {
                values.copy_from_slice(old);
                vectorised!(backward(self, first, right, values, solved));
            });
        }
        self.by_halves(&mut scratch.visits, halves, |first, visits, inflows| {
            inflows.fill(0.0);
            vectorised!(forward(self, first, [old, right], inflows, visits));
        });
        let inflows = scratch.halves[0].iter().zip(&scratch.halves[1]);
        for ((new, (one, other)), &stay) in new.iter_mut().zip(inflows).zip(&self.stays) {
            *new = if stay > 0.0 { one + other } else { 0.0 };
        }
    }

    /// The inflows that a forward sweep would leave behind, had it found `visits`.
    pub fn pending(&self, visits: &[f64]) -> Vec<f64> {
        let half = |node: u32| self.middle.is_some_and(|middle| node as usize >= middle);
        let mut inflows = vec![0.0; visits.len()];
        for (from, to, chance) in self.piece.moves.cells() {
            if from > to || (from < to && (self.is_dense || half(from) != half(to))) {
                inflows[to as usize] += visits[from as usize] * chance;
            }
        }
        inflows
    }

    /// Each member's part of the solution, after the sweep that gave `new`.
    pub fn solution(&self, new: &[f64], scratch: &Scratch) -> Vec<f64> {
        let solution = match self.direction {
            Direction::Backward => new,
            Direction::Forward => &scratch.visits,
        };
        let members = self.piece.members.iter();
        members
            .map(|&node| solution[node as usize].max(0.0))
            .collect()
    }
}

#[simd]
fn backward<S: Simd>(
    _: S,
    sweeper: &Sweeper<'_>,
    first: usize,
    right: &[f64],
    values: &mut [f64],
    solved: &mut [f64],
) {
    for ((node, solved), &stay) in (first..).zip(solved).zip(&sweeper.stays[first..]) {
        if stay == 0.0 {
            *solved = 0.0;
            continue;
        }
        // Clearing the node's own value leaves out its move to itself, which `stay` has.
        let old = std::mem::take(&mut values[node]);
        *solved = (right.get(node).unwrap_or(&0.0) + sweeper.piece.moves.dot(node, values)) * stay;
        values[node] = if sweeper.is_dense { old } else { *solved };
    }
}

#[simd]
fn forward<S: Simd>(
    _: S,
    sweeper: &Sweeper<'_>,
    first: usize,
    given: [&[f64]; 2],
    inflows: &mut [f64],
    visits: &mut [f64],
) {
    let [old, right] = given;
    for ((node, visits), &stay) in (first..).zip(visits).zip(&sweeper.stays[first..]) {
        if stay == 0.0 {
            continue;
        }
        let (passed, held) = match sweeper.is_dense {
            true => (0.0, inflows[node]),
            false => (inflows[node], 0.0),
        };
        *visits = (right.get(node).unwrap_or(&0.0) + old[node] + passed) * stay;
        sweeper.piece.moves.spread(node, *visits, inflows);
        inflows[node] = held;
    }
}
