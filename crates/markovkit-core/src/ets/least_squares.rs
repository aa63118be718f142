//! Levenberg-Marquardt within bounds, for a few variables.
//!
//! A forecast is linear in its start state, so these steps settle a start state at once where a
//! quasi-Newton search takes dozens of passes. Nothing here depends on the variables' units.

use crate::Result;

const MAX_ITERATIONS: usize = 200;

/// A sum of squares near a point.
#[derive(Debug, Clone, Default)]
pub(super) struct Quadratic {
    /// What is minimised: the number of errors times the logarithm of their mean square, up to a
    /// constant. Infinite where the model breaks down.
    pub deviance: f64,
    /// The mean square that `gradient` and `curvature` go with.
    pub mean_square: f64,
    /// Half the gradient of the sum of squares.
    pub gradient: Vec<f64>,
    /// Half its Hessian as Gauss and Newton approximate it, row-major.
    pub curvature: Vec<f64>,
}

/// Where a search ended.
pub(super) struct Optimum {
    pub point: Vec<f64>,
    pub local: Quadratic,
    pub converged: bool,
}

/// Descends from `point` until a step promises to lower the deviance by less than `tolerance`.
pub(super) fn descend(
    evaluate: &dyn Fn(&[f64], &mut Quadratic) -> Result<()>,
    mut point: Vec<f64>,
    bounds: &[(f64, f64)],
    tolerance: f64,
) -> Result<Optimum> {
    let (mut local, mut trial) = (Quadratic::default(), Quadratic::default());
    evaluate(&point, &mut local)?;
    let mut solver = Solver::new(point.len());
    let (mut damping, mut growth) = (1e-3, 4.0);
    let mut converged = !local.deviance.is_finite();
    for _ in 0..MAX_ITERATIONS {
        if converged {
            break;
        }
        let promised = solver.propose(&local, &point, bounds, damping) / local.mean_square;
        if (0.0..tolerance).contains(&promised) || damping > 1e12 {
            converged = true;
            break;
        }
        let mut gained = 0.0;
        if promised > 0.0 {
            evaluate(&solver.target, &mut trial)?;
            gained = local.deviance - trial.deviance;
        }
        if gained > 0.0 {
            // Nielsen's rule: trust the quadratic as far as it has kept its promise.
            damping *= (1.0 - (2.0 * gained / promised - 1.0).powi(3)).max(0.2);
            growth = 4.0;
            point.copy_from_slice(&solver.target);
            std::mem::swap(&mut local, &mut trial);
        } else {
            damping = (damping * growth).max(0.05);
            growth *= 2.0;
        }
    }
    Ok(Optimum {
        point,
        local,
        converged,
    })
}

/// The memory in which steps are worked out.
struct Solver {
    target: Vec<f64>,
    step: Vec<f64>,
    free: Vec<usize>,
    factor: Vec<f64>,
    solution: Vec<f64>,
}

impl Solver {
    fn new(size: usize) -> Self {
        Self {
            target: vec![0.0; size],
            step: vec![0.0; size],
            free: Vec::with_capacity(size),
            factor: vec![0.0; size * size],
            solution: vec![0.0; size],
        }
    }

    /// Sets `target` to the end of a damped step, and returns the fall in the sum of squares
    /// that the quadratic promises there.
    fn propose(
        &mut self,
        at: &Quadratic,
        point: &[f64],
        bounds: &[(f64, f64)],
        damping: f64,
    ) -> f64 {
        let size = point.len();
        self.target.copy_from_slice(point);
        self.step.fill(0.0);
        self.free.clear();
        self.free.extend((0..size).filter(|&variable| {
            let ((low, high), slope) = (bounds[variable], at.gradient[variable]);
            let blocked =
                (point[variable] <= low && slope > 0.0) || (point[variable] >= high && slope < 0.0);
            !blocked && at.curvature[variable * size + variable] > 0.0
        }));
        // The first variable to reach its bound stays there, and the rest are solved for again.
        loop {
            self.solve(at, damping);
            let crossings = self.free.iter().zip(&self.solution).enumerate();
            let crossings = crossings.filter_map(|(slot, (&variable, &step))| {
                let (low, high) = bounds[variable];
                let end = point[variable] + step;
                let bound = end.clamp(low, high);
                (end < low || end > high).then(|| ((bound - point[variable]) / step, slot, bound))
            });
            let Some((_, slot, bound)) = crossings.min_by(|a, b| a.0.total_cmp(&b.0)) else {
                break;
            };
            let variable = self.free.remove(slot);
            self.target[variable] = bound;
            self.step[variable] = bound - point[variable];
        }
        for (&variable, &step) in self.free.iter().zip(&self.solution) {
            self.step[variable] = step;
            self.target[variable] += step;
        }
        let fall = |variable: usize| {
            let bend = dot(&at.curvature[variable * size..], &self.step);
            -self.step[variable] * (2.0 * at.gradient[variable] + bend)
        };
        (0..size).map(fall).sum()
    }

    /// The free variables' step, given that of the others, by an LDL' factorisation in place. A
    /// general routine would spend longer on allocating than this does on solving.
    fn solve(&mut self, at: &Quadratic, damping: f64) {
        let (size, count) = (self.step.len(), self.free.len());
        for (row, &variable) in self.free.iter().enumerate() {
            let curvature = &at.curvature[variable * size..][..size];
            let (above, current) = self.factor.split_at_mut(row * size);
            for column in 0..row {
                let known = dot(&current[..column], &above[column * size..]);
                current[column] = curvature[self.free[column]] - known;
            }
            let mut pivot = curvature[variable] * (1.0 + damping);
            for column in 0..row {
                let scaled = current[column] * above[column * size + column];
                pivot -= scaled * current[column];
                current[column] = scaled;
            }
            current[row] = 1.0 / pivot.max(curvature[variable] * 1e-14);
            let pull = -at.gradient[variable] - dot(curvature, &self.step);
            self.solution[row] = pull - dot(&current[..row], &self.solution);
        }
        for row in (0..count).rev() {
            let later = (row + 1..count).map(|k| self.factor[k * size + row] * self.solution[k]);
            let later: f64 = later.sum();
            self.solution[row] = self.solution[row] * self.factor[row * size + row] - later;
        }
    }
}

/// Over the length of the shorter slice.
fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(a, b)| a * b).sum()
}
