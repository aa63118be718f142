//! Gauss-Seidel sweeps, accelerated by BiCGSTAB, for large chains that mix well.

use std::array::from_fn;

use rand::RngExt;

use crate::chain::Sparse;
use crate::{Result, job, random};

/// Right-hand sides solved together. They fill one cache line, whose fetch is most of the cost.
pub(super) const LANES: usize = 8;
/// The residual that a solution must have, relative to its largest entry.
const TOLERANCE: f64 = 1e-13;
/// The same for a diagonal entry, which is at least 1 and the largest of its solution.
const DIAGONAL_TOLERANCE: f64 = 1e-9;

/// Solves `outflow[i] * x[i] = right[i] + moves[i] . x`.
pub(super) struct Iteration<'a> {
    moves: &'a Sparse,
    outflow: &'a [f64],
}

impl<'a> Iteration<'a> {
    pub fn new(moves: &'a Sparse, outflow: &'a [f64]) -> Self {
        Self { moves, outflow }
    }

    /// `None` if `sweeps` are not enough, here and below.
    pub fn solve(&self, right: &[f64], sweeps: usize) -> Result<Option<Vec<f64>>> {
        // Scaled, so that the squares of tiny or huge rewards stay within range.
        let scale = right.iter().copied().fold(0.0, f64::max);
        let scaled = |node: usize| [right[node] / scale];
        let start = vec![[0.0]; right.len()];
        let solution = self.converge(start, scaled, TOLERANCE, sweeps)?;
        Ok(solution.map(|solution| solution.into_iter().map(|[x]| x * scale).collect()))
    }

    /// A positive solution for a right-hand side of zero.
    pub fn balance(&self, sweeps: usize) -> Result<Option<Vec<f64>>> {
        let start = self.outflow.iter().map(|outflow| [1.0 / outflow]).collect();
        let solution = self.converge(start, |_| [0.0], TOLERANCE, sweeps)?;
        Ok(solution.map(Vec::into_flattened))
    }

    /// The diagonal of the inverse at up to [`LANES`] nodes.
    pub fn returns(&self, nodes: &[usize], sweeps: usize) -> Result<Option<Vec<f64>>> {
        let lanes: [usize; LANES] = from_fn(|lane| nodes[lane % nodes.len()]);
        let units = |node| lanes.map(|own| f64::from(own == node));
        let start = vec![[0.0; LANES]; self.outflow.len()];
        let solution = self.converge(start, units, DIAGONAL_TOLERANCE, sweeps)?;
        let diagonal = |solution: Vec<[f64; LANES]>| {
            let entries = (0..nodes.len()).map(|lane| solution[nodes[lane]][lane]);
            entries.collect()
        };
        Ok(solution.map(diagonal))
    }

    /// Brings each node in turn into line with the others.
    pub fn sweep<const N: usize>(
        &self,
        values: &mut [[f64; N]],
        right: impl Fn(usize) -> [f64; N],
    ) {
        for (node, outflow) in self.outflow.iter().enumerate() {
            let mut sums = right(node);
            if N == 1 {
                sums[0] += self.moves.dot(node, values.as_flattened());
            } else {
                for (next, chance) in self.moves.row(node) {
                    let other = &values[next as usize];
                    (0..N).for_each(|lane| sums[lane] += chance * other[lane]);
                }
            }
            let stay = outflow.recip();
            values[node] = sums.map(|sum| sum * stay);
        }
    }

    /// Sets `image` to `vector` minus what a sweep makes of it: the operator that BiCGSTAB inverts.
    fn apply<const N: usize>(&self, vector: &[[f64; N]], image: &mut [[f64; N]]) {
        image.copy_from_slice(vector);
        self.sweep(image, |_| [0.0; N]);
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
            self.sweep(&mut residual, &right);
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
