//! The memory in which a few windows are solved.

use std::cell::Cell;
use std::ops::Range;

use crate::hmm::lanes::Aligned;

/// Marks the first row of a sequence.
pub(super) const OPENS: u8 = 1;
/// Marks a row that scaled arithmetic may have got wrong.
pub(super) const DOUBTFUL: u8 = 2;
/// A workspace with more vectors than this in a buffer is not kept for the next job.
const KEPT_QUADS: usize = 1 << 19;

/// Buffers with one row of `quads` vectors, or one value, for each row of the windows.
#[derive(Debug, Default)]
pub(super) struct Workspace {
    pub quads: usize,
    pub likelihoods: Aligned,
    /// Filtered probabilities, not normalised, or their factors or logarithms.
    pub beliefs: Aligned,
    pub posteriors: Aligned,
    /// In wide arithmetic, the powers of two that go with `likelihoods` and `beliefs`.
    pub likelihood_exponents: Aligned,
    pub belief_exponents: Aligned,
    /// The logarithm of the factor that was taken out of each row.
    pub log_scales: Vec<f64>,
    pub marks: Vec<u8>,
    pub path: Vec<u32>,
}

impl Workspace {
    /// Lends `work` this thread's workspace: fresh memory would cost as much as the recursions.
    pub fn lend<R>(work: impl FnOnce(&mut Self) -> R) -> R {
        thread_local!(static SPARE: Cell<Workspace> = Cell::default());
        let mut space = SPARE.take();
        let result = work(&mut space);
        if space.beliefs.len() <= KEPT_QUADS {
            SPARE.set(space);
        }
        result
    }

    /// Makes room for `rows` rows and clears their marks.
    pub fn reserve(&mut self, rows: usize, quads: usize) {
        self.quads = quads;
        if self.beliefs.len() < rows * quads {
            for buffer in [
                &mut self.likelihoods,
                &mut self.beliefs,
                &mut self.posteriors,
            ] {
                *buffer = Aligned::zeros(rows * quads * 9 / 8);
            }
        }
        self.log_scales.resize(rows, 0.0);
        self.path.resize(rows, 0);
        self.marks.clear();
        self.marks.resize(rows, 0);
    }

    /// Makes room for the exponents of wide arithmetic.
    pub fn widen(&mut self) {
        if self.belief_exponents.len() < self.beliefs.len() {
            self.likelihood_exponents = Aligned::zeros(self.beliefs.len());
            self.belief_exponents = Aligned::zeros(self.beliefs.len());
        }
    }

    #[inline]
    pub fn cells(&self, rows: &Range<usize>) -> Range<usize> {
        rows.start * self.quads..rows.end * self.quads
    }

    #[inline]
    pub fn belief(&self, row: usize) -> &[f64] {
        self.beliefs[row * self.quads..][..self.quads].as_flattened()
    }

    #[inline]
    pub fn posterior(&self, row: usize) -> &[f64] {
        self.posteriors[row * self.quads..][..self.quads].as_flattened()
    }
}
