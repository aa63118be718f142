//! A sparse matrix stored row by row.

use std::ops::Range;

/// A matrix in compressed-row form. Each row's columns ascend, and it is built without zeros.
#[derive(Debug, Clone, PartialEq)]
pub struct Sparse {
    offsets: Vec<usize>,
    columns: Vec<u32>,
    values: Vec<f64>,
}

impl Default for Sparse {
    fn default() -> Self {
        Self::with_capacity(0)
    }
}

impl Sparse {
    /// A matrix without rows, with room for `cells` cells.
    pub(super) fn with_capacity(cells: usize) -> Self {
        Self {
            offsets: vec![0],
            columns: Vec::with_capacity(cells),
            values: Vec::with_capacity(cells),
        }
    }

    /// Gathers `(row, column, value)` cells that come in any order, adding up repeats.
    pub fn from_cells(rows: usize, cells: impl Iterator<Item = (u32, u32, f64)> + Clone) -> Self {
        Self::scattered(rows, cells).tidied()
    }

    /// Sorts each row, adds up repeats and drops zeros.
    fn tidied(mut self) -> Self {
        let (mut order, mut values, mut start, mut kept) = (Vec::new(), Vec::new(), 0, 0);
        for row in 0..self.rows() {
            let stored = std::mem::replace(&mut start, self.offsets[row + 1])..start;
            let is_tidy = self.columns[stored.clone()].is_sorted_by(|one, other| one < other);
            if is_tidy && kept == stored.start && !self.values[stored.clone()].contains(&0.0) {
                kept = stored.end;
                continue;
            }
            // Plain integers sort fastest, and the place in their low half keeps repeats in order.
            let key = |(&column, place): (&u32, u64)| u64::from(column) << 32 | place;
            order.clear();
            order.extend(self.columns[stored.clone()].iter().zip(0..).map(key));
            order.sort_unstable();
            values.clear();
            values.extend_from_slice(&self.values[stored]);
            for repeats in order.chunk_by(|one, other| one >> 32 == other >> 32) {
                self.columns[kept] = (repeats[0] >> 32) as u32;
                self.values[kept] = repeats.iter().map(|&key| values[key as u32 as usize]).sum();
                kept += usize::from(self.values[kept] != 0.0);
            }
            self.offsets[row + 1] = kept;
        }
        self.columns.truncate(kept);
        self.values.truncate(kept);
        self
    }

    /// Puts each cell in its row, in the order of arrival.
    fn scattered(rows: usize, cells: impl Iterator<Item = (u32, u32, f64)> + Clone) -> Self {
        // Shifted by one, so that filling a row leaves the next row's start behind.
        let mut offsets = vec![0; rows + 2];
        (cells.clone()).for_each(|(row, ..)| offsets[row as usize + 2] += 1);
        (2..rows + 2).for_each(|row| offsets[row] += offsets[row - 1]);
        let stored = offsets[rows + 1];
        let (mut columns, mut values) = (vec![0; stored], vec![0.0; stored]);
        cells.for_each(|(row, column, value)| {
            let next = &mut offsets[row as usize + 1];
            (columns[*next], values[*next]) = (column, value);
            *next += 1;
        });
        offsets.pop();
        Self {
            offsets,
            columns,
            values,
        }
    }

    /// The cells of a row-major matrix of `width` columns that are not zero.
    pub fn from_dense(cells: &[f64], width: usize) -> Self {
        let mut matrix = Self::with_capacity(cells.iter().filter(|&&cell| cell != 0.0).count());
        for row in cells.chunks(width.max(1)) {
            if row.contains(&0.0) {
                matrix.push_row((0..).zip(row.iter().copied()));
            } else {
                matrix.columns.extend(0..row.len() as u32);
                matrix.values.extend_from_slice(row);
                matrix.offsets.push(matrix.columns.len());
            }
        }
        matrix
    }

    /// A square matrix from compressed rows whose cells come in any order, if those agree.
    pub fn from_compressed(offsets: &[usize], columns: &[u32], values: &[f64]) -> Option<Self> {
        let rows = offsets.len().checked_sub(1)?;
        let spans_all = offsets[0] == 0 && offsets.is_sorted() && offsets[rows] == columns.len();
        let fits = columns.iter().fold(0, |most, &column| column.max(most)) < rows as u32;
        let parts = || Self {
            offsets: offsets.into(),
            columns: columns.into(),
            values: values.into(),
        };
        (spans_all && fits && columns.len() == values.len()).then(|| parts().tidied())
    }

    /// Appends a row whose columns ascend.
    pub(super) fn push_row(&mut self, cells: impl IntoIterator<Item = (u32, f64)>) {
        for (column, value) in cells.into_iter().filter(|cell| cell.1 != 0.0) {
            self.columns.push(column);
            self.values.push(value);
        }
        self.offsets.push(self.columns.len());
    }

    /// Appends a row of `other`, divided by `divisor`.
    pub(super) fn push_divided(&mut self, other: &Self, row: usize, divisor: f64) {
        self.columns.extend_from_slice(other.columns(row));
        self.values
            .extend(other.values(row).iter().map(|value| value / divisor));
        self.offsets.push(self.columns.len());
    }

    /// Number of rows.
    #[inline]
    pub fn rows(&self) -> usize {
        self.offsets.len() - 1
    }

    /// Number of stored cells.
    #[inline]
    pub fn stored(&self) -> usize {
        self.columns.len()
    }

    /// Where a row's cells stand among all stored cells.
    #[inline]
    pub fn span(&self, row: usize) -> Range<usize> {
        self.offsets[row]..self.offsets[row + 1]
    }

    /// The columns that a row has cells in.
    #[inline]
    pub fn columns(&self, row: usize) -> &[u32] {
        &self.columns[self.span(row)]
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
    #[inline]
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
        (row as u32, self.columns[place], self.values[place])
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

    /// The sum of a row but for one column.
    #[inline]
    pub(super) fn total_without(&self, row: usize, skipped: u32) -> f64 {
        match self.columns(row).binary_search(&skipped) {
            Ok(cell) => sum(&self.values(row)[..cell]) + sum(&self.values(row)[cell + 1..]),
            Err(_) => self.total(row),
        }
    }

    /// A row times `vector`.
    #[inline]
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
    #[inline]
    pub fn spread(&self, row: usize, weight: f64, vector: &mut [f64]) {
        if self.span(row).len() == vector.len() {
            let cells = vector.iter_mut().zip(self.values(row));
            return cells.for_each(|(sum, value)| *sum += weight * value);
        }
        for (column, value) in self.row(row) {
            vector[column as usize] += weight * value;
        }
    }

    /// The transpose of a square matrix.
    pub fn transposed(&self) -> Self {
        let swapped = self
            .cells()
            .map(|(row, column, value)| (column, row, value));
        Self::scattered(self.rows(), swapped)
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
pub(super) fn dot(one: &[f64], other: &[f64]) -> f64 {
    let ((ones, one_rest), (others, other_rest)) = (one.as_chunks::<8>(), other.as_chunks::<8>());
    let sums = (ones.iter().zip(others)).fold([0.0; 8], |sums, (one, other)| {
        std::array::from_fn(|at| sums[at] + one[at] * other[at])
    });
    let rest = one_rest
        .iter()
        .zip(other_rest)
        .map(|(one, other)| one * other);
    rest.chain(sums).sum()
}
