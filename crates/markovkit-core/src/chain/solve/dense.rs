//! I - Q = L U as one dense matrix.
//!
//! Off the diagonal no entry is positive, so the updates add magnitudes. Only the diagonal would
//! cancel, and it is summed from the rest of its row instead.

use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_unit_lower_triangular_in_place,
    solve_unit_upper_triangular_in_place, solve_upper_triangular_in_place,
};
use faer::prelude::{Reborrow, ReborrowMut};
use faer::{Accum, Mat, MatMut, Par};

use super::Direction;
use super::elimination::{SMALLEST_PIVOT, unwind};
use crate::chain::Sparse;
use crate::{Error, Result, parallel};

/// Columns in one task. Fixed, so that results do not depend on the number of threads.
const STRIP: usize = 256;
/// Blocks up to this size are factorised by plain loops.
const PLAIN: usize = 16;

pub(super) struct Dense(Mat<f64>);

impl Dense {
    pub fn new(moves: &Sparse, leak: &[f64]) -> Result<Self> {
        let mut matrix = Mat::zeros(leak.len(), leak.len());
        for (from, to, chance) in moves.cells() {
            matrix[(from as usize, to as usize)] = -chance;
        }
        factorise(matrix.as_mut(), &mut leak.to_vec())?;
        Ok(Self(matrix))
    }

    fn substitute(&self, direction: Direction, mut right: MatMut<'_, f64>) {
        let factors = self.0.as_ref();
        if direction == Direction::Backward {
            solve_unit_lower_triangular_in_place(factors, right.rb_mut(), Par::Seq);
            solve_upper_triangular_in_place(factors, right, Par::Seq);
        } else {
            solve_lower_triangular_in_place(factors.transpose(), right.rb_mut(), Par::Seq);
            solve_unit_upper_triangular_in_place(factors.transpose(), right, Par::Seq);
        }
    }

    pub fn solve(&self, direction: Direction, mut right: Vec<f64>) -> Vec<f64> {
        self.substitute(direction, column(&mut right));
        right
    }

    pub fn balance(&self) -> Vec<f64> {
        let multipliers = |row| (0..row).map(move |earlier| (earlier, -self.0[(row, earlier)]));
        unwind(self.0.nrows(), multipliers)
    }

    pub fn returns(&self, nodes: &[usize]) -> Result<Vec<f64>> {
        let strips = parallel::map(nodes.chunks(STRIP / 2), |nodes| {
            let unit = |row, asked: usize| f64::from(row == nodes[asked]);
            let mut right = Mat::from_fn(self.0.nrows(), nodes.len(), unit);
            self.substitute(Direction::Backward, right.as_mut());
            let diagonal = (0..nodes.len()).map(|asked| right[(nodes[asked], asked)]);
            Ok::<Vec<f64>, Error>(diagonal.collect())
        })?;
        Ok(strips.concat())
    }
}

fn column(vector: &mut [f64]) -> MatMut<'_, f64> {
    let rows = vector.len();
    MatMut::from_column_major_slice_mut(vector, rows, 1)
}

fn strips(mut matrix: MatMut<'_, f64>) -> Vec<MatMut<'_, f64>> {
    let mut strips = Vec::new();
    while matrix.ncols() > STRIP {
        let (strip, rest) = matrix.split_at_col_mut(STRIP);
        strips.push(strip);
        matrix = rest;
    }
    strips.push(matrix);
    strips
}

/// Overwrites `matrix`, whose rows sum to `leak`, with its factors. Its diagonal is not read.
fn factorise(matrix: MatMut<'_, f64>, leak: &mut [f64]) -> Result<()> {
    if leak.len() <= PLAIN {
        factorise_plainly(matrix, leak);
        return Ok(());
    }
    let half = leak.len() / 2;
    let (mut first, right, mut below, mut second) = matrix.split_at_mut(half, half);
    let (first_leak, second_leak) = leak.split_at_mut(half);
    let mut lost = first_leak.to_vec();
    for moves in right.rb().col_iter() {
        (lost.iter_mut().zip(moves.iter())).for_each(|(lost, chance)| *lost -= chance);
    }
    factorise(first.rb_mut(), &mut lost)?;
    let first = first.rb();
    parallel::map(strips(below.rb_mut().transpose_mut()), |strip| {
        solve_lower_triangular_in_place(first.transpose(), strip, Par::Seq);
        Ok::<(), Error>(())
    })?;
    let update = |(mut upper, lower): (MatMut<'_, f64>, MatMut<'_, f64>)| {
        solve_unit_lower_triangular_in_place(first, upper.rb_mut(), Par::Seq);
        matmul(lower, Accum::Add, below.rb(), upper.rb(), -1.0, Par::Seq);
        Ok::<(), Error>(())
    };
    let columns = strips(right).into_iter().zip(strips(second.rb_mut()));
    parallel::map(columns, update)?;
    update((column(first_leak), column(second_leak)))?;
    factorise(second, second_leak)
}

fn factorise_plainly(mut matrix: MatMut<'_, f64>, leak: &mut [f64]) {
    for node in 0..leak.len() {
        let later = node + 1..leak.len();
        let pivot = (later.clone()).fold(leak[node], |sum, next| sum - matrix[(node, next)]);
        matrix[(node, node)] = pivot.max(SMALLEST_PIVOT);
        for row in later.clone() {
            let multiplier = matrix[(row, node)] / matrix[(node, node)];
            matrix[(row, node)] = multiplier;
            leak[row] -= multiplier * leak[node];
            for next in later.clone() {
                matrix[(row, next)] -= multiplier * matrix[(node, next)];
            }
        }
    }
}
