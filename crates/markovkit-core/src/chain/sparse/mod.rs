//! A sparse matrix stored row by row.

mod build;

use std::ops::Range;

pub(super) use self::build::{Unsorted, both};
use crate::{Error, Result, parallel};

/// A matrix in compressed-row form. Each row's columns ascend, and it is built without zeros.
#[derive(Debug, Clone, PartialEq)]
pub struct Sparse {
    offsets: Vec<usize>,
    columns: Vec<u32>,
    values: Vec<f64>,
    /// Whether no cell is zero, so that one list of columns serves all rows.
    is_full: bool,
}

impl Default for Sparse {
    fn default() -> Self {
        Self::with_capacity(0)
    }
}

impl Sparse {
    /// Number of rows.
    #[inline]
    pub fn rows(&self) -> usize {
        self.offsets.len() - 1
    }

    /// Number of stored cells.
    #[inline]
    pub fn stored(&self) -> usize {
        self.values.len()
    }

    /// Where a row's cells stand among all stored cells.
    #[inline]
    pub fn span(&self, row: usize) -> Range<usize> {
        self.offsets[row]..self.offsets[row + 1]
    }

    /// The columns that a row has cells in.
    #[inline]
    pub fn columns(&self, row: usize) -> &[u32] {
        if self.is_full {
            &self.columns
        } else {
            &self.columns[self.span(row)]
        }
    }

    /// The values of a row's cells.
    #[inline]
    pub fn values(&self, row: usize) -> &[f64] {
        &self.values[self.span(row)]
    }

    /// The values of all cells, row after row.
    pub fn stored_values(&self) -> &[f64] {
        &self.values
    }

    /// The values of all cells, to change.
    pub fn stored_values_mut(&mut self) -> &mut [f64] {
        &mut self.values
    }

    /// A row's cells as `(column, value)`.
    #[inline(always)]
    pub fn row(&self, row: usize) -> impl Iterator<Item = (u32, f64)> + Clone + '_ {
        let columns = self.columns(row).iter().copied();
        columns.zip(self.values(row).iter().copied())
    }

    /// Every cell as `(row, column, value)`.
    pub fn cells(&self) -> impl Iterator<Item = (u32, u32, f64)> + Clone + '_ {
        (0..self.rows()).flat_map(|row| {
            let cells = self.row(row);
            cells.map(move |(column, value)| (row as u32, column, value))
        })
    }

    /// The cell at a place among all stored ones, as `(row, column, value)`.
    pub fn cell(&self, place: usize) -> (u32, u32, f64) {
        let row = self.offsets.partition_point(|&start| start <= place) - 1;
        (
            row as u32,
            self.columns(row)[place - self.offsets[row]],
            self.values[place],
        )
    }

    /// One cell's value.
    #[inline]
    pub fn get(&self, row: usize, column: u32) -> f64 {
        let found = self.columns(row).binary_search(&column);
        found.map_or(0.0, |cell| self.values(row)[cell])
    }

    /// The sum of a row.
    #[inline]
    pub fn total(&self, row: usize) -> f64 {
        sum(self.values(row))
    }

    /// The rows that hold a negative number, or whose sum is not 1 to machine precision.
    pub fn improper_rows(&self) -> Result<Vec<usize>> {
        let is_improper = |&row: &usize| {
            let values = self.values(row);
            let signs = values.iter().fold(0, |bits, value| bits | value.to_bits()) >> 63;
            let is_one = (sum(values) - 1.0).abs() <= 2.0 * f64::EPSILON * values.len() as f64;
            !values.is_empty() && (signs != 0 || !is_one)
        };
        let found = parallel::map(self.batches(), |rows| {
            Ok::<_, Error>(Vec::from_iter(rows.filter(is_improper)))
        })?;
        Ok(found.concat())
    }

    /// The sum of a row but for one column.
    #[inline]
    pub(super) fn total_without(&self, row: usize, skipped: u32) -> f64 {
        let columns = self.columns(row);
        if columns.len() <= 32 {
            // Quicker than a search, whose branches cannot be predicted.
            let kept = |(column, value)| if column == skipped { 0.0 } else { value };
            return self.row(row).map(kept).fold(0.0, |sum, value| sum + value);
        }
        match columns.binary_search(&skipped) {
            Ok(cell) => sum(&self.values(row)[..cell]) + sum(&self.values(row)[cell + 1..]),
            Err(_) => self.total(row),
        }
    }

    /// A row times `vector`.
    #[inline(always)]
    pub(super) fn dot(&self, row: usize, vector: &[f64]) -> f64 {
        if self.span(row).len() == vector.len() {
            return dot(self.values(row), vector);
        }
        let term = |(&column, value): (&u32, &f64)| value * vector[column as usize];
        let (columns, last_columns) = self.columns(row).as_chunks::<4>();
        let (values, last_values) = self.values(row).as_chunks::<4>();
        // Four running sums, as in `sum`.
        let mut sums = [0.0; 4];
        for (columns, values) in columns.iter().zip(values) {
            (0..4).for_each(|lane| sums[lane] += term((&columns[lane], &values[lane])));
        }
        let rest = last_columns.iter().zip(last_values).map(term);
        rest.fold((sums[0] + sums[1]) + (sums[2] + sums[3]), |a, b| a + b)
    }

    /// Adds `weight` times a row to `vector`.
    #[inline(always)]
    pub fn spread(&self, row: usize, weight: f64, vector: &mut [f64]) {
        if self.span(row).len() == vector.len() {
            let cells = vector.iter_mut().zip(self.values(row));
            return cells.for_each(|(sum, value)| *sum += weight * value);
        }
        for (column, value) in self.row(row) {
            vector[column as usize] += weight * value;
        }
    }
}

/// With several running sums, because one would wait for each addition in turn.
#[inline]
fn sum(values: &[f64]) -> f64 {
    let (groups, rest) = values.as_chunks::<8>();
    let add = |sums: [f64; 8], group: &[f64; 8]| std::array::from_fn(|at| sums[at] + group[at]);
    let rest = rest.iter().fold(0.0, |sum, value| sum + value);
    if groups.is_empty() {
        rest
    } else {
        rest + groups.iter().fold([0.0; 8], add).iter().sum::<f64>()
    }
}

/// The dot product of two vectors of one length.
#[inline(always)]
pub(super) fn dot(one: &[f64], other: &[f64]) -> f64 {
    let ((ones, one_rest), (others, other_rest)) = (one.as_chunks::<8>(), other.as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (one, other) in ones.iter().zip(others) {
        (0..8).for_each(|at| sums[at] += one[at] * other[at]);
    }
    let rest = one_rest
        .iter()
        .zip(other_rest)
        .map(|(one, other)| one * other);
    rest.chain(sums).sum()
}
