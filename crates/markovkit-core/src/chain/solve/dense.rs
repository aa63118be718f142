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
use faer::{Accum, ColMut, Mat, MatMut, Par};

use super::Direction;
use super::unwind::unwind;
use crate::chain::Sparse;
use crate::{Error, Result, parallel};

/// Columns in one task. Fixed, so that results do not depend on the number of threads.
const STRIP: usize = 256;
/// Up to this many multiplications, plain loops are quicker than calling a kernel.
const PLAIN: usize = 4096;
/// Stands in for a pivot that has underflowed.
const SMALLEST_PIVOT: f64 = 1e-300;

pub(super) struct Dense(Mat<f64>);

impl Dense {
    pub fn new(moves: &Sparse, leak: &[f64]) -> Result<Self> {
        let mut matrix = Mat::zeros(leak.len(), leak.len());
        for (from, to, chance) in moves.cells() {
            matrix[(from as usize, to as usize)] = -chance;
        }
        eliminate(matrix.as_mut(), &mut leak.to_vec(), leak.len())?;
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

    pub fn solve(&self, direction: Direction, right: &[f64]) -> Vec<f64> {
        let mut right = right.to_vec();
        self.substitute(direction, column(&mut right));
        right
    }

    pub fn balance(&self) -> Vec<f64> {
        let multipliers = |node: usize| {
            let below = self.0.col_as_slice(node).iter().enumerate().skip(node + 1);
            below.map(|(later, cell)| (later, -cell))
        };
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

/// Takes the first `count` nodes out of `matrix`, whose rows sum to `leak`. Their rows and columns
/// become the factors, and the rest of both describes the other nodes. The diagonal is not read.
pub(super) fn eliminate(matrix: MatMut<'_, f64>, leak: &mut [f64], count: usize) -> Result<()> {
    if count * leak.len().pow(2) <= PLAIN {
        eliminate_plainly(matrix, leak, count);
        return Ok(());
    }
    let half = if count < leak.len() { count } else { count / 2 };
    let (mut first, right, mut below, mut second) = matrix.split_at_mut(half, half);
    let (first_leak, second_leak) = leak.split_at_mut(half);
    let mut lost = first_leak.to_vec();
    for moves in right.rb().col_iter() {
        (lost.iter_mut().zip(moves.iter())).for_each(|(lost, chance)| *lost -= chance);
    }
    eliminate(first.rb_mut(), &mut lost, half)?;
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
    eliminate(second, second_leak, count - half)
}

fn eliminate_plainly(mut matrix: MatMut<'_, f64>, leak: &mut [f64], count: usize) {
    fn cells(column: ColMut<'_, f64>) -> &mut [f64] {
        let column = column.try_as_col_major_mut();
        column
            .expect("matrices are stored by column")
            .as_slice_mut()
    }
    let subtract = |target: &mut [f64], multipliers: &[f64], amount: f64| {
        (target.iter_mut().zip(multipliers))
            .for_each(|(cell, multiplier)| *cell -= multiplier * amount);
    };
    for node in 0..count {
        let (done, later) = matrix.rb_mut().split_at_col_mut(node + 1);
        let pivot = (later.rb().row(node).iter()).fold(leak[node], |sum, cell| sum - cell);
        let (pivot, column) = (pivot.max(SMALLEST_PIVOT), cells(done.col_mut(node)));
        column[node] = pivot;
        let multipliers = &mut column[node + 1..];
        multipliers.iter_mut().for_each(|cell| *cell /= pivot);
        for column in later.col_iter_mut().map(cells).chain([&mut *leak]) {
            let amount = column[node];
            subtract(&mut column[node + 1..], multipliers, amount);
        }
    }
}
