//! One pass over a piece's rows, which brings each member into line with the others.

use std::ops::Range;

use fearless_simd::Simd;
use fearless_simd_macros::simd;

use super::Direction;
use super::piece::Piece;
use crate::parallel;
use crate::simd::vectorised;

/// A sweep goes in stages of at least this many cells, whose two halves are swept side by side. It
/// goes by size alone, so that results do not depend on the number of threads.
const STAGE: usize = 1 << 16;
/// A half sees the other's new values only after its stage, so more stages save sweeps.
const MOST_STAGES: usize = 8;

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
    /// The nodes of each stage's halves. A piece too small to share has an empty second half.
    stages: Vec<[Range<usize>; 2]>,
}

/// What a sweep writes besides its result.
pub(super) struct Scratch {
    halves: [Vec<f64>; 2],
    visits: Vec<f64>,
}

impl<'a> Sweeper<'a> {
    pub fn new(piece: Piece<'a>, direction: Direction) -> Self {
        let Piece { moves, members, .. } = piece;
        let is_dense = moves.stored() * 4 > members.len().pow(2);
        let stages = (moves.stored() / STAGE).min(if is_dense { 1 } else { MOST_STAGES });
        let bound = |half: usize| match half {
            0 => 0,
            _ if half >= 2 * stages => moves.rows(),
            _ => moves.cell(moves.stored() * half / (2 * stages)).0 as usize,
        };
        let halves =
            |stage: usize| [2 * stage, 2 * stage + 1].map(|half| bound(half)..bound(half + 1));
        let stages = Vec::from_iter((0..stages.max(1)).map(halves));
        let (mut stays, middle) = (
            vec![0.0; moves.rows()],
            stages[stages.len() / 2][stages.len() % 2].start,
        );
        by_halves(
            &[0..middle, middle..moves.rows()],
            &mut stays,
            [(), ()],
            |first, stays, ()| {
                let before = |end| members.partition_point(|&node| (node as usize) < end);
                for &node in &members[before(first)..before(first + stays.len())] {
                    stays[node as usize - first] = piece.outflow(node).recip();
                }
            },
        );
        Self {
            piece,
            direction,
            stays,
            is_dense,
            stages,
        }
    }

    /// Runs `work` among the threads that share its sweeps, so that none has to be woken for each.
    pub fn among_threads<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        match self.piece.moves.stored() >= STAGE {
            true => parallel::join(work, || ()).0,
            false => work(),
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
        if self.direction == Direction::Backward {
            let mut shared = 0;
            for stage in &self.stages {
                let (done, new) = new.split_at_mut(stage[0].start);
                by_halves(
                    stage,
                    new,
                    scratch.halves.each_mut(),
                    |first, solved, values| {
                        match done.len() {
                            0 => values.copy_from_slice(old),
                            end => values[shared..end].copy_from_slice(&done[shared..]),
                        }
                        vectorised!(backward(self, first, right, values, solved));
                    },
                );
                shared = done.len();
            }
            return;
        }
        for (number, stage) in self.stages.iter().enumerate() {
            let [one, other] = &mut scratch.halves;
            if number > 0 {
                hand_over(&mut other[stage[0].clone()], &mut one[stage[0].clone()]);
                hand_over(&mut one[stage[1].clone()], &mut other[stage[1].clone()]);
            }
            let visits = &mut scratch.visits[stage[0].start..];
            by_halves(stage, visits, [one, other], |first, visits, inflows| {
                if number == 0 {
                    inflows.fill(0.0);
                }
                vectorised!(forward(self, first, [old, right], inflows, visits));
            });
        }
        let inflows = scratch.halves[0].iter().zip(&scratch.halves[1]);
        for ((new, (one, other)), &stay) in new.iter_mut().zip(inflows).zip(&self.stays) {
            *new = if stay > 0.0 { one + other } else { 0.0 };
        }
    }

    /// The inflows that a forward sweep would leave behind, had it found `visits`.
    pub fn pending(&self, visits: &[f64]) -> Vec<f64> {
        let side_by_side = |from: u32, to: u32| {
            let parts = |[one, other]: &[Range<usize>; 2]| {
                one.contains(&(from as usize)) && other.contains(&(to as usize))
            };
            self.stages.iter().any(parts)
        };
        let mut inflows = vec![0.0; visits.len()];
        for (from, to, chance) in self.piece.moves.cells() {
            if from > to || (from < to && (self.is_dense || side_by_side(from, to))) {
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

/// Gives `task` each half's first node, its part of `vector`, and its own of `extras`. The vector
/// begins where the first half does.
fn by_halves<T: Send>(
    halves: &[Range<usize>; 2],
    vector: &mut [f64],
    [one, other]: [T; 2],
    task: impl Fn(usize, &mut [f64], T) + Sync,
) {
    let (first, rest) = vector.split_at_mut(halves[0].len());
    let (first, second) = (
        || task(halves[0].start, first, one),
        || task(halves[1].start, &mut rest[..halves[1].len()], other),
    );
    match halves[1].is_empty() {
        true => (first(), second()),
        false => parallel::join(first, second),
    };
}

fn hand_over(from: &mut [f64], to: &mut [f64]) {
    (to.iter_mut().zip(from)).for_each(|(to, from)| *to += std::mem::take(from));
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
