//! Ways to make a [`Sparse`] matrix.

use super::Sparse;
use crate::{Error, Result, job, parallel};

/// Cells in one task.
const BATCH: usize = 1 << 16;
/// Rows in one task, where their cells are not known yet.
const BATCH_ROWS: usize = 1 << 10;

/// Runs two passes over `cells` cells, side by side if that is worth waking a thread for.
pub(in crate::chain) fn both<A: Send, B: Send>(
    cells: usize,
    first: impl FnOnce() -> A + Send,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    match cells < BATCH {
        true => (first(), second()),
        false => parallel::join(first, second),
    }
}

/// A matrix whose rows have known lengths, and get their cells in any order.
pub(in crate::chain) struct Unsorted(Sparse);

impl Unsorted {
    /// Makes room for each `(row, cells)` of `runs`.
    pub fn new(rows: usize, runs: impl Iterator<Item = (u32, usize)>) -> Self {
        // Shifted by one, so that filling a row leaves the next row's start behind.
        let mut offsets = vec![0; rows + 2];
        runs.for_each(|(row, cells)| offsets[row as usize + 2] += cells);
        (2..rows + 2).for_each(|row| offsets[row] += offsets[row - 1]);
        let stored = offsets.pop().unwrap_or(0);
        Self(Sparse::new(offsets, vec![0; stored], vec![0.0; stored]))
    }

    fn of_cells(rows: usize, cells: impl Iterator<Item = (u32, u32, f64)> + Clone) -> Self {
        let mut matrix = Self::new(rows, cells.clone().map(|cell| (cell.0, 1)));
        cells.for_each(|(row, column, value)| matrix.add(row, [(column, value)]));
        matrix
    }

    #[inline]
    pub fn add(&mut self, row: u32, cells: impl IntoIterator<Item = (u32, f64)>) {
        let Self(matrix) = self;
        let mut next = matrix.offsets[row as usize + 1];
        for (column, value) in cells {
            (matrix.columns[next], matrix.values[next]) = (column, value);
            next += 1;
        }
        matrix.offsets[row as usize + 1] = next;
    }

    /// Sorts each row, adds up repeats and drops zeros, on all cores.
    pub fn finish(self) -> Result<Sparse> {
        let Self(mut matrix) = self;
        let batches = matrix.batches();
        let starts = Vec::from_iter(batches.iter().map(|rows| matrix.offsets[rows.start]));
        let cells =
            |rows: &std::ops::Range<usize>| matrix.offsets[rows.end] - matrix.offsets[rows.start];
        let cells = Vec::from_iter(batches.iter().map(cells));
        let ends = parallel::split_mut(
            &mut matrix.offsets[1..],
            batches.iter().map(|rows| rows.len()),
        );
        let columns = parallel::split_mut(&mut matrix.columns, cells.iter().copied());
        let values = parallel::split_mut(&mut matrix.values, cells);
        let parts = starts.iter().zip(ends).zip(columns.into_iter().zip(values));
        let kept = parallel::map(parts, |((&start, ends), (columns, values))| {
            ends.iter_mut().for_each(|end| *end -= start);
            Ok::<_, Error>(tidy(ends, columns, values))
        })?;
        let mut stored = 0;
        for ((rows, start), kept) in batches.into_iter().zip(starts).zip(kept) {
            job::checkpoint()?;
            if stored < start {
                matrix.columns.copy_within(start..start + kept, stored);
                matrix.values.copy_within(start..start + kept, stored);
            }
            (matrix.offsets[1..][rows].iter_mut()).for_each(|end| *end += stored);
            stored += kept;
        }
        Ok(matrix.truncated(stored))
    }
}

/// Tidies the rows that stop at `ends`, moves them up, and says how many cells are left.
fn tidy(ends: &mut [usize], columns: &mut [u32], values: &mut [f64]) -> usize {
    let (mut order, mut unsorted, mut start, mut kept) = (Vec::new(), Vec::new(), 0, 0);
    for end in ends {
        let stored = std::mem::replace(&mut start, *end)..start;
        if kept == stored.start
            && ascend(&columns[stored.clone()])
            && !has_zero(&values[stored.clone()])
        {
            kept = stored.end;
            continue;
        }
        // Plain integers sort fastest, and the place in their low half keeps repeats in order.
        let key = |(&column, place): (&u32, u64)| u64::from(column) << 32 | place;
        order.clear();
        order.extend(columns[stored.clone()].iter().zip(0..).map(key));
        order.sort_unstable();
        unsorted.clear();
        unsorted.extend_from_slice(&values[stored]);
        for repeats in order.chunk_by(|one, other| one >> 32 == other >> 32) {
            columns[kept] = (repeats[0] >> 32) as u32;
            values[kept] = repeats
                .iter()
                .map(|&key| unsorted[key as u32 as usize])
                .sum();
            kept += usize::from(values[kept] != 0.0);
        }
        *end = kept;
    }
    kept
}

// These two never stop early, so that they compile to vector instructions.

fn ascend(columns: &[u32]) -> bool {
    let pairs = columns.iter().zip(columns.get(1..).unwrap_or(&[]));
    pairs.fold(true, |all, (one, other)| all & (one < other))
}

fn has_zero(values: &[f64]) -> bool {
    values
        .iter()
        .fold(false, |any, &value| any | (value == 0.0))
}

impl Sparse {
    fn new(offsets: Vec<usize>, columns: Vec<u32>, values: Vec<f64>) -> Self {
        Self {
            offsets,
            columns,
            values,
            is_full: false,
        }
    }

    /// A matrix without rows, with room for `cells` cells.
    pub(in crate::chain) fn with_capacity(cells: usize) -> Self {
        Self::new(
            vec![0],
            Vec::with_capacity(cells),
            Vec::with_capacity(cells),
        )
    }

    fn truncated(mut self, cells: usize) -> Self {
        self.columns.truncate(cells);
        self.values.truncate(cells);
        self
    }

    /// Runs of rows that each hold about a task's worth of cells.
    pub(super) fn batches(&self) -> Vec<std::ops::Range<usize>> {
        let after = |start: usize| {
            let is_within = |&offset: &usize| offset <= self.offsets[start] + 2 * BATCH;
            (start < self.rows())
                .then(|| start..self.offsets.partition_point(is_within).min(self.rows()))
        };
        std::iter::successors(after(0), |rows| after(rows.end)).collect()
    }

    /// Gathers `(row, column, value)` cells that come in any order, adding up repeats.
    pub fn from_cells(rows: usize, cells: impl Iterator<Item = (u32, u32, f64)> + Clone) -> Self {
        let Unsorted(mut matrix) = Unsorted::of_cells(rows, cells);
        let kept = tidy(
            &mut matrix.offsets[1..],
            &mut matrix.columns,
            &mut matrix.values,
        );
        matrix.truncated(kept)
    }

    /// The cells of a row-major matrix of `width` columns that are not zero.
    pub fn from_dense(cells: &[f64], width: usize) -> Self {
        let rows = cells.chunks(width.max(1));
        if rows.clone().next().is_some_and(|first| !has_zero(first))
            && let (values, false) = both(cells.len(), || cells.to_vec(), || has_zero(cells))
        {
            let offsets = (0..=cells.len()).step_by(width).collect();
            return Self {
                is_full: true,
                ..Self::new(offsets, (0..width as u32).collect(), values)
            };
        }
        let mut matrix = Self::with_capacity(cells.iter().filter(|&&cell| cell != 0.0).count());
        rows.for_each(|row| matrix.push_row((0..).zip(row.iter().copied())));
        matrix
    }

    /// A square matrix from compressed rows whose cells come in any order, if those agree.
    pub fn from_compressed(
        offsets: &[usize],
        columns: &[u32],
        values: &[f64],
    ) -> Result<Option<Self>> {
        let rows = offsets.len().saturating_sub(1);
        let spans_all =
            offsets.first() == Some(&0) && offsets.is_sorted() && offsets[rows] == columns.len();
        let fitting = || {
            let fits = (columns.iter()).fold(true, |all, &column| all & (column < rows as u32));
            (spans_all && fits && columns.len() == values.len())
                .then(|| (offsets.to_vec(), columns.to_vec()))
        };
        let (pattern, values) = both(values.len(), fitting, || values.to_vec());
        let tidied = |(offsets, columns)| Unsorted(Self::new(offsets, columns, values)).finish();
        pattern.map(tidied).transpose()
    }

    /// The matrix whose rows `fill` lists, each column once, on all cores.
    pub(in crate::chain) fn from_rows(
        rows: usize,
        fill: impl Fn(usize, &mut Vec<(u32, f64)>) + Sync,
    ) -> Result<Self> {
        let parts = parallel::map((0..rows).step_by(BATCH_ROWS), |first| {
            let (mut part, mut cells) = (Self::default(), Vec::new());
            for row in first..rows.min(first + BATCH_ROWS) {
                fill(row, &mut cells);
                cells.sort_unstable_by_key(|cell| cell.0);
                part.push_row(cells.drain(..));
            }
            Ok::<_, Error>(part)
        })?;
        let mut matrix = Self::with_capacity(parts.iter().map(Self::stored).sum());
        for part in parts {
            job::checkpoint()?;
            let before = matrix.stored();
            (matrix.offsets).extend(part.offsets[1..].iter().map(|end| before + end));
            matrix.columns.extend(part.columns);
            matrix.values.extend(part.values);
        }
        Ok(matrix)
    }

    /// Appends a row whose columns ascend.
    pub(in crate::chain) fn push_row(&mut self, cells: impl IntoIterator<Item = (u32, f64)>) {
        for (column, value) in cells.into_iter().filter(|cell| cell.1 != 0.0) {
            self.columns.push(column);
            self.values.push(value);
        }
        self.offsets.push(self.columns.len());
    }

    /// Each row over its divisor. A row whose divisor is zero is left empty.
    pub(in crate::chain) fn divided(&self, divisors: &[f64]) -> Self {
        let pattern = || {
            let (mut offsets, mut columns) = (
                Vec::with_capacity(self.offsets.len()),
                Vec::with_capacity(self.stored()),
            );
            offsets.push(0);
            for (row, &divisor) in divisors.iter().enumerate() {
                if divisor != 0.0 {
                    columns.extend_from_slice(self.columns(row));
                }
                offsets.push(columns.len());
            }
            (offsets, columns)
        };
        let values = || {
            let (mut values, mut row) = (Vec::with_capacity(self.stored()), 0);
            for alike in divisors.chunk_by(|one, other| one == other) {
                let cells = &self.values[self.offsets[row]..self.offsets[row + alike.len()]];
                match alike[0] {
                    0.0 => {}
                    1.0 => values.extend_from_slice(cells),
                    divisor => values.extend(cells.iter().map(|value| value / divisor)),
                }
                row += alike.len();
            }
            values
        };
        let ((offsets, columns), values) = both(self.stored(), pattern, values);
        Self::new(offsets, columns, values)
    }

    /// The transpose of a square matrix.
    pub fn transposed(&self) -> Self {
        let swapped = self
            .cells()
            .map(|(row, column, value)| (column, row, value));
        Unsorted::of_cells(self.rows(), swapped).0
    }
}
