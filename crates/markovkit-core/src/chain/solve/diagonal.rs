//! Entries on the diagonal of N = (I - Q)^-1 by sweeps, for many nodes at a time.
//!
//! A sweep waits mostly for memory, so each node holds its entries in several columns of N side by
//! side. The sum of each column is known from one forward solve. After each sweep, what the column
//! lacks of that sum is added in the shape of the expected steps, which removes the slowest error.

use std::array::from_fn;
use std::sync::atomic::{AtomicU64, Ordering};

use fearless_simd::Simd;
use fearless_simd_macros::simd;

use super::Direction;
use super::iterate::{Effort, Iteration};
use super::piece::Piece;
use crate::simd::vectorised;
use crate::{Error, Result, job, parallel};

/// Columns that are solved together.
pub(super) const LANES: usize = 16;
/// A bound on the error of an entry, which is at least 1. The error itself is far smaller.
const TOLERANCE: f64 = 1e-8;
/// After this many sweeps, a solve for each column on its own is the better bet.
const MOST_SWEEPS: usize = 150;

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Lanes([f64; LANES]);

struct Diagonal<'a> {
    backward: Iteration<'a>,
    /// The sums of each member's row of N, and of its column.
    steps: Vec<f64>,
    visits: Vec<f64>,
}

/// The diagonal at the members in `places`, or `None` if the effort is not enough.
pub(super) fn find(piece: Piece<'_>, places: &[usize], effort: Effort) -> Result<Option<Vec<f64>>> {
    let (backward, ones) = (
        Iteration::new(piece, Direction::Backward),
        vec![1.0; piece.members.len()],
    );
    let steps = backward.solve(&ones, effort)?;
    let visits = Iteration::new(piece, Direction::Forward).solve(&ones, effort)?;
    let Some((steps, visits)) = steps.zip(visits) else {
        return Ok(None);
    };
    let (diagonal, done) = (
        Diagonal {
            backward,
            steps,
            visits,
        },
        AtomicU64::new(0),
    );
    let found = parallel::map(places.chunks(LANES), |some| {
        let found = match diagonal.together(some)? {
            Some(found) => Some(found),
            None => {
                (some.iter().map(|&place| diagonal.alone(place, effort))).collect::<Result<_>>()?
            }
        };
        let done = done.fetch_add(some.len() as u64, Ordering::Relaxed);
        job::progress("attribution", done, Some(places.len() as u64));
        Ok::<_, Error>(found)
    })?;
    Ok(Option::<Vec<_>>::from_iter(found).map(|all| all.concat()))
}

impl Diagonal<'_> {
    fn alone(&self, place: usize, effort: Effort) -> Result<Option<f64>> {
        let unit = Vec::from_iter((0..self.steps.len()).map(|other| f64::from(other == place)));
        Ok(self
            .backward
            .solve(&unit, effort)?
            .map(|column| column[place]))
    }

    fn together(&self, places: &[usize]) -> Result<Option<Vec<f64>>> {
        let (piece, stays) = (self.backward.0.piece, &self.backward.0.stays);
        let asked: [usize; LANES] = from_fn(|lane| places[lane % places.len()]);
        let nodes = asked.map(|place| piece.members[place]);
        let all_steps: f64 = self.steps.iter().sum();
        let most_steps = (asked.iter()).fold(0.0, |most, &place| self.steps[place].max(most));
        // A column of N is its lane of `rests`, plus its share of the steps.
        let mut rests = vec![Lanes::default(); stays.len()];
        let (mut shares, mut least) = (
            asked.map(|place| self.visits[place] / all_steps),
            f64::INFINITY,
        );
        for _ in 0..MOST_SWEEPS {
            job::checkpoint()?;
            let (sums, change) = vectorised!(sweep(piece, stays, nodes, shares, &mut rests));
            if change * most_steps <= TOLERANCE {
                let entry = |lane: usize| {
                    rests[nodes[lane] as usize].0[lane] + shares[lane] * self.steps[asked[lane]]
                };
                return Ok(Some((0..places.len()).map(entry).collect()));
            } else if change < least {
                // Sweeps alone always converge, so the shares change only while that helps.
                least = change;
                shares = from_fn(|lane| (self.visits[asked[lane]] - sums[lane]) / all_steps);
            }
        }
        Ok(None)
    }
}

/// Sweeps the columns of `nodes`, and gives their sums and the largest change.
#[simd]
fn sweep<S: Simd>(
    _: S,
    piece: Piece<'_>,
    stays: &[f64],
    nodes: [u32; LANES],
    shares: [f64; LANES],
    rests: &mut [Lanes],
) -> ([f64; LANES], f64) {
    let (mut totals, mut changes) = ([0.0; LANES], [0.0; LANES]);
    for &node in piece.members {
        // Clearing the node's own values leaves out its move to itself, which `stays` has.
        let Lanes(old) = std::mem::take(&mut rests[node as usize]);
        let mut sums = [0.0; LANES];
        for (next, chance) in piece.moves.row(node as usize) {
            let Lanes(others) = &rests[next as usize];
            for lane in 0..LANES {
                sums[lane] += chance * others[lane];
            }
        }
        let stay = stays[node as usize];
        for lane in 0..LANES {
            sums[lane] = (sums[lane] + f64::from(nodes[lane] == node) - shares[lane]) * stay;
            totals[lane] += sums[lane];
            let change = (sums[lane] - old[lane]).abs();
            changes[lane] = if change > changes[lane] {
                change
            } else {
                changes[lane]
            };
        }
        rests[node as usize] = Lanes(sums);
    }
    (totals, changes.into_iter().fold(0.0, f64::max))
}
