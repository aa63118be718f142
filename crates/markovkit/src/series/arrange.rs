//! Groups rows by id and sorts them by time, moving nothing if they already are.

use markovkit_core::parallel::{self, pick};
use markovkit_io::{NO_LABEL, Times};

use super::{Series, time_key};
use crate::{Error, Result};

/// The fewest rows that are worth sorting on another thread.
const SORTED_AT_ONCE: usize = 1 << 15;

impl Series<'_> {
    /// Cuts the rows into `count` sequences, given each row's; [`NO_LABEL`] leaves a row out.
    /// Unless they lie so already, it returns the sequences' rows, for [`Self::put_in_order`].
    pub(super) fn group(&mut self, sequence_of_row: &[u32], count: usize) -> Option<Vec<usize>> {
        let kept = || (0..sequence_of_row.len()).filter(|&row| sequence_of_row[row] != NO_LABEL);
        self.bounds = vec![0; count + 1];
        kept().for_each(|row| self.bounds[sequence_of_row[row] as usize + 1] += 1);
        (0..count).for_each(|sequence| self.bounds[sequence + 1] += self.bounds[sequence]);
        if self.bounds[count] == sequence_of_row.len() && sequence_of_row.is_sorted() {
            return None;
        }
        let (mut next, mut rows) = (self.bounds.clone(), vec![0; self.bounds[count]]);
        for row in kept() {
            let slot = &mut next[sequence_of_row[row] as usize];
            rows[*slot] = row;
            *slot += 1;
        }
        Some(rows)
    }

    /// Brings together the `grouped` rows, and sorts each sequence by time. Equal times keep their order.
    pub(super) fn put_in_order(&mut self, grouped: Option<Vec<usize>>) -> Result<()> {
        let mut rows = match grouped {
            Some(rows) => rows,
            None if self.is_in_order()? => return Ok(()),
            None => (0..self.rows().len()).collect(),
        };
        if let Some(times) = &self.times {
            sort_by_time(&mut rows, &self.bounds, times)?;
        }
        self.values = pick(&self.values, self.width, &rows, 0.0).into();
        self.times = self.times.take().map(|times| match times {
            Times::Plain(numbers) => Times::Plain(pick(&numbers, 1, &rows, 0.0)),
            Times::Clock { micros, offsets } => Times::Clock {
                micros: pick(&micros, 1, &rows, 0),
                offsets: match offsets.is_empty() {
                    true => offsets,
                    false => pick(&offsets, 1, &rows, 0),
                },
            },
        });
        self.origins = Some(rows);
        Ok(())
    }

    fn is_in_order(&self) -> Result<bool> {
        let Some(times) = &self.times else {
            return Ok(true);
        };
        if let Times::Plain(numbers) = times
            && let Some(row) = numbers.iter().position(|time| time.is_nan())
        {
            return Err(
                Error::data("the time is missing; leave the row out").about(self.place(row))
            );
        }
        Ok(self
            .bounds
            .array_windows()
            .all(|&[start, end]| match times {
                Times::Plain(numbers) => numbers[start..end].is_sorted(),
                Times::Clock { micros, .. } => micros[start..end].is_sorted(),
            }))
    }
}

/// Sorts the `rows` between each two `bounds`.
fn sort_by_time(rows: &mut [usize], bounds: &[usize], times: &Times) -> Result<()> {
    let lengths = markovkit_core::lengths(bounds);
    let at_once = (SORTED_AT_ONCE * bounds.len()).div_ceil(rows.len().max(1));
    let mut sequences = parallel::split_mut(rows, lengths);
    parallel::map_with(
        sequences.chunks_mut(at_once),
        Vec::new,
        |keys, sequences| {
            for rows in sequences {
                keys.clear();
                keys.extend(
                    (rows.iter()).map(|&row| (time_key(times, row).unwrap_or_default(), row)),
                );
                keys.sort_unstable();
                (rows.iter_mut().zip(&*keys)).for_each(|(row, key)| *row = key.1);
            }
            Ok::<_, Error>(())
        },
    )?;
    Ok(())
}
