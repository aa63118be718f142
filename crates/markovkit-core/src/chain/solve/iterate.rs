//! Gauss-Seidel sweeps, accelerated by BiCGSTAB, for large chains that mix well.

use std::array::from_fn;

use rand::RngExt;

use super::Direction;
use super::piece::Piece;
use crate::{Result, job, random};

/// Right-hand sides solved together. They fill one cache line, whose fetch is most of the cost.
pub(super) const LANES: usize = 8;
/// The residual that a solution must have, relative to its largest entry.
const TOLERANCE: f64 = 1e-13;
/// The same for a diagonal entry, which is at least 1 and the largest of its solution.
const DIAGONAL_TOLERANCE: f64 = 1e-9;

/// A solution whose parts differ by more than this may hide a bottleneck that no residual shows.
const SUSPECT_RANGE: f64 = 1e8;

/// How hard to try, which depends on what there is to fall back on.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Effort {
    /// Give up soon, and also on a solution of a suspect range: a factorisation is affordable.
    Wary,
    /// Give up soon.
    Quick,
    /// There is no other way.
    Last,
}

impl Effort {
    pub fn sweeps(self) -> usize {
        if self == Self::Last { 20_000 } else { 300 }
    }
}

/// Solves a piece's system in one direction. Its methods give `None` if the effort is not enough.
///
/// Sweeps read the matrix by rows either way. So the vector that a forward sweep improves is not
/// the solution, but each node's inflow from the nodes that come after it.
pub(super) struct Iteration<'a> {
    piece: Piece<'a>,
    direction: Direction,
    /// How long a walker stays at each node of the matrix; zero outside the piece.
    stays: Vec<f64>,
}

impl<'a> Iteration<'a> {
    pub fn new(piece: Piece<'a>, direction: Direction) -> Self {
        let mut stays = vec![0.0; piece.moves.rows()];
        (piece.members.iter()).for_each(|&node| stays[node as usize] = piece.outflow(node).recip());
        Self {
            piece,
            direction,
            stays,
        }
    }

    fn members(&self) -> impl Iterator<Item = usize> {
        self.piece.members.iter().map(|&node| node as usize)
    }

    /// The least and the most that passes through a member, given its visits.
    fn range(&self, visits: &[f64]) -> (f64, f64) {
        let flows = self
            .members()
            .zip(visits)
            .map(|(node, visits)| visits / self.stays[node]);
        flows.fold((f64::INFINITY, 0.0), |(least, most), flow| {
            (flow.min(least), flow.max(most))
        })
    }

    fn solution(&self, start: f64, right: &[f64], effort: Effort) -> Result<Option<Vec<f64>>> {
        let (start, right) = (vec![[start]; right.len()], |node: usize| [right[node]]);
        let Some(mut values) = self.converge(start, right, TOLERANCE, effort.sweeps())? else {
            return Ok(None);
        };
        let mut solution = Vec::with_capacity(self.piece.members.len());
        self.sweep(&mut values, right, |[value]| solution.push(value));
        Ok(Some(solution))
    }

    pub fn solve(&self, right: &[f64], effort: Effort) -> Result<Option<Vec<f64>>> {
        // Scaled, so that the squares of tiny or huge rewards stay within range.
        let scale = right.iter().copied().fold(0.0, f64::max);
        let mut scaled = vec![0.0; self.stays.len()];
        (self.members().zip(right)).for_each(|(node, amount)| scaled[node] = amount / scale);
        let solution = self.solution(0.0, &scaled, effort)?;
        let solution =
            solution.filter(|found| effort != Effort::Wary || self.range(found).1 < SUSPECT_RANGE);
        Ok(solution.map(|solution| solution.into_iter().map(|value| value * scale).collect()))
    }

    /// A positive forward solution for a right-hand side of zero.
    pub fn balance(&self, effort: Effort) -> Result<Option<Vec<f64>>> {
        let is_even = |(least, most): (f64, f64)| least * SUSPECT_RANGE > most;
        let solution = self.solution(1.0, &vec![0.0; self.stays.len()], effort)?;
        Ok(solution.filter(|found| effort != Effort::Wary || is_even(self.range(found))))
    }

    /// The diagonal of the inverse at up to [`LANES`] members, by backward solves.
    pub fn returns(&self, places: &[usize], effort: Effort) -> Result<Option<Vec<f64>>> {
        let nodes: [usize; LANES] =
            from_fn(|lane| self.piece.members[places[lane % places.len()]] as usize);
        let units = |node| nodes.map(|own| f64::from(own == node));
        let start = vec![[0.0; LANES]; self.stays.len()];
        let solution = self.converge(start, units, DIAGONAL_TOLERANCE, effort.sweeps())?;
        Ok(solution.map(|found| {
            (0..places.len())
                .map(|lane| found[nodes[lane]][lane])
                .collect()
        }))
    }

    /// Brings each member in turn into line with the others, and reports its part of the solution.
    /// Several lanes go backward only.
    pub fn sweep<const N: usize>(
        &self,
        values: &mut [[f64; N]],
        right: impl Fn(usize) -> [f64; N],
        mut report: impl FnMut([f64; N]),
    ) {
        let moves = self.piece.moves;
        for (node, &stay) in self.stays.iter().enumerate() {
            // Clearing the node's own value leaves out its move to itself, which `stay` has.
            let (mut sums, inflow) = (
                right(node),
                std::mem::replace(&mut values[node], [0.0; N])[0],
            );
            if stay == 0.0 {
                continue;
            } else if N == 1 && self.direction == Direction::Forward {
                let visits = (sums[0] + inflow) * stay;
                moves.spread(node, visits, values.as_flattened_mut());
                values[node] = [0.0; N];
                report([visits; N]);
                continue;
            } else if N == 1 {
                sums[0] += moves.dot(node, values.as_flattened());
            } else {
                for (next, chance) in moves.row(node) {
                    let other = &values[next as usize];
                    (0..N).for_each(|lane| sums[lane] += chance * other[lane]);
                }
            }
            values[node] = sums.map(|sum| sum * stay);
            report(values[node]);
        }
    }

    /// Sets `image` to `vector` minus what a sweep makes of it: the operator that BiCGSTAB inverts.
    fn apply<const N: usize>(&self, vector: &[[f64; N]], image: &mut [[f64; N]]) {
        image.copy_from_slice(vector);
        self.sweep(image, |_| [0.0; N], |_| ());
        combine(image, [-1.0; N], vector, [1.0; N]);
    }

    /// Improves `solution` until a fresh sweep hardly moves it.
    fn converge<const N: usize>(
        &self,
        mut solution: Vec<[f64; N]>,
        right: impl Fn(usize) -> [f64; N],
        tolerance: f64,
        mut sweeps: usize,
    ) -> Result<Option<Vec<[f64; N]>>> {
        let is_within = |residual: &[[f64; N]], solution: &[[f64; N]], tolerance: f64| {
            let (error, size) = (largest(residual), largest(solution));
            (0..N).all(|lane| size[lane].is_normal() && error[lane] <= tolerance * size[lane])
        };
        let mut rng = random::stream(0, 0);
        let mut residual = solution.clone();
        let [mut search, mut image, mut second_image] = from_fn(|_| solution.clone());
        loop {
            solution
                .as_flattened_mut()
                .iter_mut()
                .for_each(|x| *x = x.max(0.0));
            residual.copy_from_slice(&solution);
            self.sweep(&mut residual, &right, |_| ());
            image.copy_from_slice(&residual);
            combine(&mut residual, [1.0; N], &solution, [-1.0; N]);
            if is_within(&residual, &solution, tolerance) {
                return Ok(Some(image));
            }
            // The usual shadow, the first residual, breaks down when that has few entries.
            let shadow: Vec<f32> = solution.iter().map(|_| rng.random::<f32>() - 0.5).collect();
            search.copy_from_slice(&residual);
            let mut alignment = project(&shadow, &residual);
            loop {
                job::checkpoint()?;
                let Some(left) = sweeps.checked_sub(2) else {
                    return Ok(None);
                };
                sweeps = left;
                self.apply(&search, &mut image);
                let step = ratio(alignment, project(&shadow, &image));
                combine(&mut solution, [1.0; N], &search, step);
                combine(&mut residual, [1.0; N], &image, step.map(|x| -x));
                self.apply(&residual, &mut second_image);
                let gain = dot(&second_image, &residual);
                let polish = ratio(gain, dot(&second_image, &second_image));
                combine(&mut solution, [1.0; N], &residual, polish);
                combine(&mut residual, [1.0; N], &second_image, polish.map(|x| -x));
                if is_within(&residual, &solution, tolerance / 4.0) {
                    break;
                }
                let before = std::mem::replace(&mut alignment, project(&shadow, &residual));
                let (shrink, stretch) = (ratio(alignment, before), ratio(step, polish));
                combine(&mut search, [1.0; N], &image, polish.map(|x| -x));
                let keep = from_fn(|lane| shrink[lane] * stretch[lane]);
                combine(&mut search, keep, &residual, [1.0; N]);
            }
        }
    }
}

/// Lane by lane, with zero for a lane that is finished and has nothing left to divide.
fn ratio<const N: usize>(above: [f64; N], below: [f64; N]) -> [f64; N] {
    let quotients: [f64; N] = from_fn(|lane| above[lane] / below[lane]);
    quotients.map(|x| if x.is_finite() { x } else { 0.0 })
}

/// `target = keep * target + weight * other`.
#[inline]
fn combine<const N: usize>(
    target: &mut [[f64; N]],
    keep: [f64; N],
    other: &[[f64; N]],
    weight: [f64; N],
) {
    for (target, other) in target.iter_mut().zip(other) {
        *target = from_fn(|lane| keep[lane] * target[lane] + weight[lane] * other[lane]);
    }
}

/// The largest magnitude in each lane.
fn largest<const N: usize>(vector: &[[f64; N]]) -> [f64; N] {
    // By their bits, so that a NaN comes out on top instead of being passed over.
    let larger = |most: [u64; N], values: &[f64; N]| {
        from_fn(|lane| most[lane].max(values[lane].abs().to_bits()))
    };
    vector.iter().fold([0; N], larger).map(f64::from_bits)
}

fn dot<const N: usize>(one: &[[f64; N]], other: &[[f64; N]]) -> [f64; N] {
    (one.iter().zip(other)).fold([0.0; N], |sums, (one, other)| {
        from_fn(|lane| sums[lane] + one[lane] * other[lane])
    })
}

fn project<const N: usize>(shadow: &[f32], vector: &[[f64; N]]) -> [f64; N] {
    (shadow.iter().zip(vector)).fold([0.0; N], |sums, (&shadow, values)| {
        from_fn(|lane| sums[lane] + f64::from(shadow) * values[lane])
    })
}
