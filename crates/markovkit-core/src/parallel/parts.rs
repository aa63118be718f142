//! A large result that tasks write part by part.

use std::mem::MaybeUninit;

use super::split_mut;

/// One task's share of a result.
pub struct Part<'a, T> {
    slots: &'a mut [MaybeUninit<T>],
    cleared: bool,
}

impl<T: Copy + Default> Part<'_, T> {
    /// Its values, which are at their default until they are written.
    #[expect(unsafe_code, reason = "see `fill`")]
    pub fn values(&mut self) -> &mut [T] {
        if !std::mem::replace(&mut self.cleared, true) {
            self.slots.fill(MaybeUninit::new(T::default()));
        }
        // SAFETY: every slot has been written, and `MaybeUninit<T>` has the layout of `T`.
        unsafe { &mut *(std::ptr::from_mut(self.slots) as *mut [T]) }
    }
}

/// Lets `work` write consecutive parts of the given lengths, and returns them as one vector.
///
/// Each part is cleared by the thread that writes it, on its way into that thread's cache.
#[expect(
    unsafe_code,
    reason = "clearing the whole beforehand takes a sixth of the time of smoothing a small model"
)]
pub fn fill<T: Copy + Default, R, E>(
    lengths: impl Iterator<Item = usize>,
    work: impl FnOnce(&mut [Part<T>]) -> Result<R, E>,
) -> Result<(Vec<T>, R), E> {
    let lengths: Vec<_> = lengths.collect();
    let total = lengths.iter().sum();
    let mut values = Vec::with_capacity(total);
    let parts = split_mut(values.spare_capacity_mut(), lengths).into_iter();
    let mut parts: Vec<_> = parts
        .map(|slots| Part {
            slots,
            cleared: false,
        })
        .collect();
    let result = work(&mut parts)?;
    for part in &mut parts {
        part.values();
    }
    // SAFETY: the parts cover the first `total` slots, and `values` has initialised each part.
    unsafe { values.set_len(total) };
    Ok((values, result))
}

/// A row-major result of `count` rows of `width` numbers, each of which `write` fills in.
pub fn rows(
    count: usize,
    width: usize,
    write: &(dyn Fn(usize, &mut [f64]) + Sync),
) -> crate::Result<Vec<f64>> {
    const RUN: usize = 1 << 12;
    let lengths = (0..count)
        .step_by(RUN)
        .map(|first| width * RUN.min(count - first));
    let (values, _) = fill(lengths, |parts| {
        super::map((0..).step_by(RUN).zip(parts), |(first, part)| {
            (first..)
                .zip(part.values().chunks_exact_mut(width))
                .for_each(|(row, cells)| write(row, cells));
            Ok::<_, crate::Error>(())
        })
    })?;
    Ok(values)
}

/// The given `rows` of the row-major `all`, in their order. A row past the end is all `absent`.
pub fn pick<T: Copy + Send + Sync>(all: &[T], width: usize, rows: &[usize], absent: T) -> Vec<T> {
    fn copy<T: Copy + Send + Sync>(all: &[T], width: usize, rows: &[usize], into: &mut [T]) {
        if rows.len() > 1 << 15 {
            let (rows, later) = rows.split_at(rows.len() / 2);
            let (into, rest) = into.split_at_mut(rows.len() * width);
            super::join(
                || copy(all, width, rows, into),
                || copy(all, width, later, rest),
            );
        } else if width == 1 {
            (into.iter_mut().zip(rows))
                .for_each(|(cell, &row)| *cell = all.get(row).copied().unwrap_or(*cell));
        } else {
            let length = all.len() / width;
            let pairs = into.chunks_exact_mut(width).zip(rows);
            for (cells, &row) in pairs.filter(|(_, row)| **row < length) {
                cells.copy_from_slice(&all[row * width..][..width]);
            }
        }
    }
    let mut picked = vec![absent; rows.len() * width];
    copy(all, width, rows, &mut picked);
    picked
}

#[cfg(test)]
mod tests {
    #[test]
    fn picked_rows_come_in_their_order() {
        let all = Vec::from_iter(0..200_000);
        for width in [1, 2] {
            let mut rows = Vec::from_iter((0..100_000).rev());
            rows.push(usize::MAX);
            let cells = |row: &usize| row * width..(row + 1) * width;
            let expected = rows[..100_000].iter().flat_map(cells);
            let expected = expected.chain(vec![7; width]);
            assert_eq!(super::pick(&all, width, &rows, 7), Vec::from_iter(expected));
        }
    }

    #[test]
    fn parts_that_are_left_alone_hold_the_default() {
        let filled = super::fill([2, 0, 3].into_iter(), |parts| {
            parts[2].values()[1] = 7;
            parts[2].values()[2] = 8;
            Ok::<_, ()>(parts.len())
        });
        assert_eq!(filled, Ok((vec![0, 0, 0, 7, 8], 3)));
    }
}
