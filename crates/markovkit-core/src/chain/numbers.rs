//! Counting arrays of small whole numbers, which index a table of all moves directly.

use super::Tally;
use crate::{Error, Result, parallel};

/// The most numbers in one task, which keeps its counts within 32 bits and its time short.
const LONGEST_PART: usize = 1 << 26;
/// The most different numbers: each thread has a table of 16 MB then.
const MOST_KINDS: usize = 2048;

/// Sequences of numbers from zero up, with far more steps than there are possible moves.
pub struct SmallNumbers<'a> {
    numbers: &'a [i64],
    kinds: usize,
}

impl<'a> SmallNumbers<'a> {
    /// `None` if `numbers` are not of that sort.
    pub fn new(numbers: &'a [i64]) -> Result<Option<Self>> {
        let bits = |part: &[i64]| {
            Ok::<_, Error>(part.iter().fold(0, |bits, &number| bits | number as u64))
        };
        let bound = parallel::map(numbers.chunks(1 << 20), bits)?
            .into_iter()
            .fold(0, |one, other| one | other);
        let kinds = usize::try_from(bound)
            .ok()
            .filter(|&bound| bound < MOST_KINDS);
        let kinds = kinds.map(|bound| (bound + 1).next_power_of_two());
        Ok(kinds
            .filter(|kinds| kinds * kinds <= numbers.len())
            .map(|kinds| Self { numbers, kinds }))
    }

    /// A bound on the numbers.
    pub fn kinds(&self) -> usize {
        self.kinds
    }

    /// Adds the sequences, which have the given `lengths`, to a `tally` of order 1 in which the
    /// number `i` has the code `codes[i]`.
    pub fn count(
        &self,
        lengths: impl Iterator<Item = usize>,
        codes: &[u32],
        tally: &mut Tally,
    ) -> Result<()> {
        let Self { numbers, kinds } = *self;
        let (shift, mask) = (kinds.ilog2(), kinds * kinds - 1);
        let cell = |from: i64, to: i64| (from << shift | to) as usize & mask;
        // The counts are whole numbers, so it does not matter how the work is cut.
        let part = numbers
            .len()
            .div_ceil(parallel::threads())
            .clamp(1 << 17, LONGEST_PART);
        let (mut lengths, mut end) = (lengths.filter(|&length| length > 0).peekable(), 0);
        for first in (0..numbers.len()).step_by(part * parallel::threads()) {
            let last = numbers.len().min(first + part * parallel::threads());
            let mut tables = parallel::map((first..last).step_by(part), |start| {
                let mut table = vec![0_u32; mask + 1];
                let pairs = numbers[start..numbers.len().min(start + part + 1)].array_windows();
                pairs.for_each(|&[from, to]| table[cell(from, to)] += 1);
                Ok::<_, Error>(table)
            })?;
            // Every pair of neighbours was counted, so those that span two sequences are taken back.
            while let Some(length) = lengths.next_if(|length| end + length <= last) {
                tally.enter(codes[numbers[end] as usize], 1.0);
                end += length;
                let at = tally.position(&[codes[numbers[end - 1] as usize]]);
                tally.ending(at).exits += 1.0;
                if let Some(&next) = numbers.get(end) {
                    tables[(end - 1 - first) / part][cell(numbers[end - 1], next)] -= 1;
                }
            }
            let mut row = vec![0; kinds];
            for (from, &code) in codes.iter().enumerate() {
                row.fill(0);
                for table in &tables {
                    (row.iter_mut().zip(&table[from * kinds..]))
                        .for_each(|(sum, &count)| *sum += u64::from(count));
                }
                tally.add_row(code, codes.iter().copied().zip(row.iter().copied()));
            }
        }
        Ok(())
    }
}
