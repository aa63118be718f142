//! Borrowed measurements, as the kernels take them.

use std::ops::Range;

/// A row-major block of measurements, one row per step.
#[derive(Debug, Clone, Copy)]
pub struct Rows<'a> {
    values: &'a [f64],
    width: usize,
}

impl<'a> Rows<'a> {
    /// Views `values` as rows of `width` cells.
    ///
    /// # Panics
    /// If `values` is not a whole number of rows, or `width` is zero.
    pub fn new(values: &'a [f64], width: usize) -> Self {
        assert!(width > 0 && values.len().is_multiple_of(width));
        Self { values, width }
    }

    /// Every cell, row after row.
    #[inline]
    pub fn values(&self) -> &'a [f64] {
        self.values
    }

    /// Cells in a row.
    #[inline]
    pub fn width(&self) -> usize {
        self.width
    }

    /// Number of rows.
    #[inline]
    pub fn len(&self) -> usize {
        self.values.len() / self.width
    }

    /// Whether there are no rows.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// One row.
    #[inline]
    pub fn row(&self, index: usize) -> &'a [f64] {
        &self.values[index * self.width..][..self.width]
    }

    /// A run of rows.
    #[inline]
    pub fn slice(&self, rows: Range<usize>) -> Self {
        Self {
            values: &self.values[rows.start * self.width..rows.end * self.width],
            width: self.width,
        }
    }

    /// The rows in order.
    #[inline]
    pub fn iter(&self) -> std::slice::ChunksExact<'a, f64> {
        self.values.chunks_exact(self.width)
    }

    /// One column, top to bottom.
    #[inline]
    pub fn column(&self, index: usize) -> impl Iterator<Item = f64> + Clone + use<'a> {
        self.iter().map(move |row| row[index])
    }
}

/// Rows cut into consecutive sequences.
#[derive(Debug, Clone, Copy)]
pub struct Sequences<'a> {
    rows: Rows<'a>,
    bounds: &'a [usize],
}

impl<'a> Sequences<'a> {
    /// Sequence `i` is rows `bounds[i]..bounds[i + 1]`.
    ///
    /// # Panics
    /// If `bounds` does not run from zero to the number of rows.
    pub fn new(rows: Rows<'a>, bounds: &'a [usize]) -> Self {
        assert!(bounds.first() == Some(&0) && bounds.last() == Some(&rows.len()));
        Self { rows, bounds }
    }

    /// All rows, sequence after sequence.
    #[inline]
    pub fn rows(&self) -> Rows<'a> {
        self.rows
    }

    /// The first row of each sequence, then the number of rows.
    #[inline]
    pub fn bounds(&self) -> &'a [usize] {
        self.bounds
    }

    /// Number of sequences.
    #[inline]
    pub fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    /// Whether there are no sequences.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of rows in each sequence.
    #[inline]
    pub fn lengths(&self) -> impl ExactSizeIterator<Item = usize> + Clone + use<'a> {
        lengths(self.bounds)
    }

    /// Which rows belong to one sequence.
    #[inline]
    pub fn range(&self, sequence: usize) -> Range<usize> {
        self.bounds[sequence]..self.bounds[sequence + 1]
    }

    /// The rows of one sequence.
    #[inline]
    pub fn get(&self, sequence: usize) -> Rows<'a> {
        self.rows.slice(self.range(sequence))
    }

    /// Runs of whole sequences, each of at least `rows` rows but for the last.
    ///
    /// The cut depends on the data alone, so results merged in this order are the same on any
    /// number of threads.
    pub fn batches(&self, rows: usize) -> Vec<Range<usize>> {
        let mut batches = Vec::new();
        let mut first = 0;
        while first < self.len() {
            let enough = self.bounds[first].saturating_add(rows);
            let more = self.bounds[first + 1..self.len()].partition_point(|&end| end < enough);
            batches.push(first..first + more + 1);
            first += more + 1;
        }
        batches
    }
}

/// The length of each part, given the start of each and then the end of the last.
#[inline]
pub fn lengths(bounds: &[usize]) -> impl ExactSizeIterator<Item = usize> + Clone {
    bounds.array_windows().map(|[start, end]| end - start)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn batches_hold_whole_sequences_and_enough_rows() {
        let values = [0.0; 20];
        let sequences = Sequences::new(Rows::new(&values, 2), &[0, 1, 1, 3, 9, 10]);
        assert_eq!(sequences.batches(3), [0..3, 3..4, 4..5]);
        assert_eq!(sequences.batches(usize::MAX).first(), Some(&(0..5)));
    }
}
