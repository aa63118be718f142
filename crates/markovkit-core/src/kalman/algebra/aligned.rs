//! Numbers that start on a vector boundary: a vector that straddles two cache lines costs double.

use std::ops::{Deref, DerefMut};

const BOUNDARY: usize = 64;

/// A boxed slice with room to skip to the boundary.
pub(crate) struct Aligned {
    cells: Box<[f64]>,
    start: usize,
}

impl Aligned {
    const SLACK: usize = BOUNDARY / size_of::<f64>() - 1;

    pub fn zeros(length: usize) -> Self {
        let cells = vec![0.0; length + Self::SLACK].into_boxed_slice();
        let start = cells.as_ptr().align_offset(BOUNDARY).min(Self::SLACK);
        Self { cells, start }
    }
}

impl Clone for Aligned {
    fn clone(&self) -> Self {
        let mut copy = Self::zeros(self.len());
        copy.copy_from_slice(self);
        copy
    }
}

impl Deref for Aligned {
    type Target = [f64];

    #[inline(always)]
    fn deref(&self) -> &[f64] {
        &self.cells[self.start..][..self.cells.len() - Self::SLACK]
    }
}

impl DerefMut for Aligned {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f64] {
        let length = self.cells.len() - Self::SLACK;
        &mut self.cells[self.start..][..length]
    }
}
