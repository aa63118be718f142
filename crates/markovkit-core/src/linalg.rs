//! Dense linear algebra on row-major slices.
//!
//! faer's generic routines are slow to compile, so they are instantiated here, once.

use faer::linalg::solvers::{DenseSolveCore, Solve};
use faer::{Mat, MatRef, Side};

fn view(matrix: &[f64], rows: usize) -> MatRef<'_, f64> {
    MatRef::from_row_major_slice(matrix, rows, matrix.len() / rows.max(1))
}

fn row_major(matrix: &Mat<f64>) -> Vec<f64> {
    let rows = matrix.row_iter();
    rows.flat_map(|row| row.iter().copied()).collect()
}

fn finite(matrix: Vec<f64>) -> Option<Vec<f64>> {
    matrix.iter().all(|x| x.is_finite()).then_some(matrix)
}

/// The lower Cholesky factor of an `n` x `n` matrix, or `None` if it is not positive definite.
pub fn cholesky(matrix: &[f64], n: usize) -> Option<Vec<f64>> {
    let factor = view(matrix, n).llt(Side::Lower).ok()?;
    finite(row_major(&factor.L().to_owned()))
}

/// The inverse of a symmetric `n` x `n` matrix, or `None` if it is not positive definite.
pub fn invert_positive(matrix: &[f64], n: usize) -> Option<Vec<f64>> {
    finite(row_major(&view(matrix, n).llt(Side::Lower).ok()?.inverse()))
}

/// Solves `matrix * x = right`, where both have `n` rows. `None` if `matrix` is singular.
pub fn solve(matrix: &[f64], right: &[f64], n: usize) -> Option<Vec<f64>> {
    let factors = view(matrix, n).partial_piv_lu();
    finite(row_major(&factors.solve(view(right, n))))
}

/// The eigenvalues of a symmetric `n` x `n` matrix, ascending, and its eigenvectors as columns.
pub fn symmetric_eigen(matrix: &[f64], n: usize) -> Option<(Vec<f64>, Vec<f64>)> {
    let eigen = view(matrix, n).self_adjoint_eigen(Side::Lower).ok()?;
    let values = eigen.S().column_vector().iter().copied().collect();
    Some((finite(values)?, row_major(&eigen.U().to_owned())))
}
