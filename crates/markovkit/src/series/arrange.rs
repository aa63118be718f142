//! Groups rows by id and sorts them by time, moving nothing if they already are.

use markovkit_core::job;
use markovkit_io::{NO_LABEL, Times};

use super::{Series, time_key};
use crate::{Error, Result};

impl Series<'_> {
    /// Cuts the rows into `count` sequences, given each row's; [`NO_LABEL`] leaves a row out.
    pub(super) fn group(&mut self, sequence_of_row: &[u32], count: usize) {
        let kept = || (0..sequence_of_row.len()).filter(|&row| sequence_of_row[row] != NO_LABEL);
        self.bounds = vec![0; count + 1];
        kept().for_each(|row| self.bounds[sequence_of_row[row] as usize + 1] += 1);
        (0..count).for_each(|sequence| self.bounds[sequence + 1] += self.bounds[sequence]);
        if self.bounds[count] < sequence_of_row.len() || !sequence_of_row.is_sorted() {
            let (mut next, mut origins) = (self.bounds.clone(), vec![0; self.bounds[count]]);
            for row in kept() {
                let slot = &mut next[sequence_of_row[row] as usize];
                origins[*slot] = row;
                *slot += 1;
            }
            self.rearrange(origins);
        }
    }

    /// Sorts each sequence by time. Equal times keep their order.
    pub(super) fn sort_by_time(&mut self) -> Result<()> {
        let Some(times) = &self.times else {
            return Ok(());
        };
        if let Times::Plain(numbers) = times
            && let Some(row) = numbers.iter().position(|time| time.is_nan())
        {
            return Err(
                Error::data("the time is missing; leave the row out").about(self.place(row))
            );
        }
        let is_sorted = |pair: &[usize]| match times {
            Times::Plain(numbers) => numbers[pair[0]..pair[1]].is_sorted(),
            Times::Clock { micros, .. } => micros[pair[0]..pair[1]].is_sorted(),
        };
        if self.bounds.windows(2).all(is_sorted) {
            return Ok(());
        }
        let key = |row| (time_key(times, row).unwrap_or_default(), row);
        let mut keys: Vec<(i64, usize)> = (0..self.rows().len()).map(key).collect();
        for pair in self.bounds.windows(2) {
            job::checkpoint()?;
            keys[pair[0]..pair[1]].sort_unstable();
        }
        self.rearrange(keys.into_iter().map(|(_, row)| row).collect());
        Ok(())
    }

    /// Keeps the given rows, in their order.
    fn rearrange(&mut self, rows: Vec<usize>) {
        fn pick<T: Copy>(all: &[T], rows: &[usize]) -> Vec<T> {
            rows.iter()
                .filter_map(|&row| all.get(row).copied())
                .collect()
        }
        let mut values = Vec::with_capacity(rows.len() * self.width);
        rows.iter()
            .for_each(|&row| values.extend_from_slice(self.rows().row(row)));
        self.values = values.into();
        self.times = self.times.take().map(|times| match times {
            Times::Plain(numbers) => Times::Plain(pick(&numbers, &rows)),
            Times::Clock { micros, offsets } => Times::Clock {
                micros: pick(&micros, &rows),
                offsets: pick(&offsets, &rows),
            },
        });
        self.origins = Some(
            self.origins
                .take()
                .map(|earlier| pick(&earlier, &rows))
                .unwrap_or(rows),
        );
    }
}
