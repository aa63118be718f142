//! Learning covariance matrices.

use super::correlated::triangle;
use super::values::NO_WEIGHT;
use super::variances::learn_spreads;
use super::{ByState, Matrices, Rules, Sums};
use crate::linalg;

/// The least variance in any direction, as a share of the columns'. Less would cost too many
/// digits where columns repeat each other.
const THINNEST: f64 = 1e-7;

fn moments(sums: Sums, state: usize, columns: usize) -> (f64, Vec<f64>, Vec<f64>) {
    let product = |cell: usize| {
        let (row, column) = (cell / columns, cell % columns);
        sums.get(
            1 + columns + triangle(row.max(column), row.min(column)),
            state,
        )
    };
    let first = (0..columns).map(|column| sums.get(1 + column, state));
    (
        sums.get(0, state),
        first.collect(),
        (0..columns * columns).map(product).collect(),
    )
}

pub(super) fn update(
    means: &mut ByState,
    covariances: &mut Matrices,
    tied: bool,
    sums: Sums,
    rules: &Rules,
) -> Vec<usize> {
    let columns = means.width();
    let shift_mean = |(state, means): (usize, &mut Vec<f64>)| {
        let (weight, first, mut second) = moments(sums, state, columns);
        if weight > NO_WEIGHT && !(rules.held)("means", state) {
            means
                .iter_mut()
                .zip(&first)
                .for_each(|(mean, first)| *mean += first / weight);
            (second.iter_mut().enumerate()).for_each(|(cell, sum)| {
                *sum -= first[cell / columns] * first[cell % columns] / weight
            });
        }
        (weight, second)
    };
    let squares = means.0.iter_mut().enumerate().map(shift_mean).collect();
    let learnt = learn_spreads(squares, tied, |state| (rules.held)("covariances", state));
    let floors: Vec<_> = rules
        .spreads
        .iter()
        .map(|spread| spread.floor.max(THINNEST * spread.variance).sqrt())
        .collect();
    let mut floored = Vec::new();
    for (state, learnt) in learnt.into_iter().enumerate() {
        if let Some(learnt) = learnt {
            let raised = raise(&learnt, &floors);
            floored.extend(raised.is_some().then_some(state));
            covariances.0[state] = raised.unwrap_or(learnt);
        }
    }
    floored
}

/// The nearest matrix that is nowhere thinner than the standard deviations `floors`, unless
/// `matrix` is one.
fn raise(matrix: &[f64], floors: &[f64]) -> Option<Vec<f64>> {
    let columns = floors.len();
    let unit = |cell: usize| floors[cell / columns] * floors[cell % columns];
    let mut excess: Vec<_> = matrix
        .iter()
        .enumerate()
        .map(|(cell, entry)| entry / unit(cell))
        .collect();
    // Beside a far outlier, rounding alone is wider than the floor.
    let lowest = excess
        .iter()
        .fold(1.0, |lowest, entry| f64::max(lowest, 1e-13 * entry));
    excess
        .iter_mut()
        .step_by(columns + 1)
        .for_each(|entry| *entry -= lowest);
    if linalg::cholesky(&excess, columns).is_some() {
        return None;
    }
    let (values, vectors) = linalg::symmetric_eigen(&excess, columns)?;
    let entry = |cell: usize| {
        let (row, column) = (
            &vectors[cell / columns * columns..],
            &vectors[cell % columns * columns..],
        );
        let parts = values.iter().zip(row.iter().zip(column));
        unit(cell)
            * parts
                .map(|(value, (a, b))| (value.max(0.0) + lowest) * (a * b))
                .sum::<f64>()
    };
    Some((0..matrix.len()).map(entry).collect())
}

pub(super) fn gradient(covariance: &[f64], sums: Sums, state: usize) -> Vec<Vec<f64>> {
    let columns = covariance.len().isqrt();
    let (weight, first, second) = moments(sums, state, columns);
    let precision =
        linalg::invert_positive(covariance, columns).unwrap_or(vec![f64::NAN; covariance.len()]);
    let apply = |vector: &[f64]| -> Vec<f64> {
        (precision.chunks(columns))
            .map(|row| row.iter().zip(vector).map(|(a, b)| a * b).sum())
            .collect()
    };
    let excess: Vec<_> = second
        .iter()
        .zip(covariance)
        .map(|(sum, entry)| (sum - weight * entry) / 2.0)
        .collect();
    let half: Vec<_> = excess.chunks(columns).map(apply).collect();
    let column = |index: usize| half.iter().map(|row| row[index]).collect::<Vec<_>>();
    vec![
        apply(&first),
        (0..columns)
            .flat_map(|index| apply(&column(index)))
            .collect(),
    ]
}
