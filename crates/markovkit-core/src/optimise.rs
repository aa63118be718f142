//! Minimises smooth functions of a few variables within bounds (L-BFGS-B).
//!
//! Tolerances are fixed, so variables should be of order 1 and free of the data's units.

use std::cell::RefCell;

use basin::{
    BoxBounds, ConstraintDescription, ConstraintSet, ConstraintSolveError, Constraints,
    CostFunction, Executor, FirstOrderState, Gradient, Lbfgsb, Termination,
};

use crate::{Error, Result, job};

/// Where a search ended.
#[derive(Debug, Clone)]
pub struct Minimum {
    /// The best point found.
    pub point: Vec<f64>,
    /// The function's value there.
    pub value: f64,
    /// False if the search ran out of iterations.
    pub converged: bool,
}

/// Minimises `objective`.
///
/// `bounds` holds the lowest and highest value of each variable; either may be infinite.
pub fn minimise(
    objective: Objective<'_>,
    start: &[f64],
    bounds: &[(f64, f64)],
    max_iterations: usize,
) -> Result<Minimum> {
    let (lower, upper) = bounds.iter().copied().unzip();
    let problem = Problem {
        objective: RefCell::new(objective),
        last: RefCell::default(),
        lower,
        upper,
    };
    let solver = Lbfgsb::new()
        .with_absolute_projected_gradient_tolerance(1e-8)
        .with_relative_cost_reduction_tolerance(1e-13);
    let result = Executor::new(problem, solver, FirstOrderState::new(start.to_vec()))
        .max_iter(max_iterations as u64)
        .run()
        .map_err(|error| match error {
            ConstraintSolveError::Evaluation(error) => error,
            invalid => Error::Model(invalid.to_string()),
        })?;
    let value = result.current_record().and_then(|record| record.cost);
    Ok(Minimum {
        point: result.param().clone(),
        value: value.unwrap_or(f64::INFINITY),
        converged: !matches!(result.report.termination, Termination::Limit(_)),
    })
}

/// A function that returns its value at a point and writes its gradient.
pub type Objective<'a> = &'a mut dyn FnMut(&[f64], &mut [f64]) -> Result<f64>;

#[derive(Default)]
struct Evaluation {
    point: Vec<f64>,
    value: f64,
    gradient: Vec<f64>,
}

struct Problem<'a> {
    objective: RefCell<Objective<'a>>,
    /// The solver asks for value and gradient separately, and one pass gives both.
    last: RefCell<Evaluation>,
    lower: Vec<f64>,
    upper: Vec<f64>,
}

impl Problem<'_> {
    fn evaluate(&self, point: &[f64]) -> Result<std::cell::RefMut<'_, Evaluation>> {
        let mut last = self.last.borrow_mut();
        if last.point != point {
            job::checkpoint()?;
            last.gradient.resize(point.len(), 0.0);
            last.value = self.objective.borrow_mut()(point, &mut last.gradient)?;
            point.clone_into(&mut last.point);
        }
        Ok(last)
    }
}

impl Constraints for Problem<'_> {
    type Set = ConstraintSet<BoxBounds<Vec<f64>>>;

    fn constraints(&self) -> <Self::Set as ConstraintDescription>::Borrowed<'_> {
        ConstraintSet::new().with_bounds(BoxBounds::new(Some(&self.lower), Some(&self.upper)))
    }
}

impl CostFunction for Problem<'_> {
    type Param = Vec<f64>;
    type Output = f64;
    type Error = Error;

    fn cost(&self, point: &Vec<f64>) -> Result<f64> {
        Ok(self.evaluate(point)?.value)
    }
}

impl Gradient for Problem<'_> {
    type Gradient = Vec<f64>;

    fn gradient(&self, point: &Vec<f64>) -> Result<Vec<f64>> {
        Ok(self.evaluate(point)?.gradient.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_foot_of_a_valley_that_a_bound_cuts_off() {
        let mut rosenbrock = |at: &[f64], gradient: &mut [f64]| {
            let (along, across) = (1.0 - at[0], at[1] - at[0] * at[0]);
            gradient.copy_from_slice(&[-2.0 * along - 400.0 * at[0] * across, 200.0 * across]);
            Ok(along * along + 100.0 * across * across)
        };
        let bounds = [(-2.0, 0.5), (f64::NEG_INFINITY, f64::INFINITY)];
        let found = minimise(&mut rosenbrock, &[-1.2, 1.0], &bounds, 200).unwrap();
        assert!(found.converged && (found.value - 0.25).abs() < 1e-9);
        assert!((found.point[1] - 0.25).abs() < 1e-6);
        let cut_short = minimise(&mut rosenbrock, &[-1.2, 1.0], &bounds, 2).unwrap();
        assert!(!cut_short.converged);
    }
}
