//! The filters of all parts together, and the gate that sets gross errors aside as they come.

use std::sync::Arc;

use super::step::PartFilter;
use crate::kalman::algebra::shape::Shape;
use crate::kalman::evidence::{Evidence, gross};
use crate::kalman::model::system::{Part, System};
use crate::kalman::tracks::{Reading, Tracks, Verdict};
use crate::{Error, Result};

/// The error for a state that has outgrown a float.
pub(crate) fn overflow() -> Error {
    let message = "the state grows too large to compute with, as it does over an enormous gap in \
                   time or under a transition that explodes; check the times and the model, or take \
                   fewer steps";
    Error::Data(message.into())
}

impl System {
    /// A filter for these sequences. Remembering gains pays only if there are several.
    pub(crate) fn new_filter<S: Shape>(&self, tracks: &Tracks<'_>) -> Filter<S> {
        let is_shared = tracks.sequences.len() > 1;
        Filter::new(
            &self.parts,
            if is_shared { self.remembered_rows() } else { 0 },
        )
    }
}

/// The filters of all parts, stepping together.
#[derive(Clone)]
pub(crate) struct Filter<S: Shape> {
    pub parts: Vec<PartFilter<S>>,
    /// Whether any part may have rejections on its count.
    pub is_wary: bool,
}

impl<S: Shape> Filter<S> {
    /// Rejections in a row after which the filter, not the data, is taken to be wrong.
    const PATIENCE: usize = 3;

    /// A filter that remembers the gains of `rows` rows.
    pub fn new(parts: &[Arc<Part>], rows: usize) -> Self {
        Self {
            parts: parts
                .iter()
                .map(|part| PartFilter::new(part, rows, false))
                .collect(),
            is_wary: false,
        }
    }

    /// Goes on from where `other` is, or from where it was before its last step if `earlier`.
    pub fn follow(&mut self, other: &Self, earlier: bool) {
        (self.parts.iter_mut().zip(&other.parts))
            .for_each(|(part, other)| part.follow(other, earlier));
    }

    /// Fails if a number has grown too large for a float since the sequence began.
    pub fn check(&self) -> Result<()> {
        match self.parts.iter().any(PartFilter::has_overflowed) {
            true => Err(overflow()),
            false => Ok(()),
        }
    }

    #[inline(always)]
    fn step_inline(&mut self, reading: &Reading<'_>) -> Evidence {
        let mut evidence = Evidence::default();
        for part in &mut self.parts {
            evidence += part.step(reading);
        }
        evidence
    }

    /// Moves to the next row and takes in its measurements.
    #[inline(never)]
    pub fn step(&mut self, reading: &Reading<'_>) -> Evidence {
        self.step_inline(reading)
    }

    /// Like [`Self::step`], but if `rejects`, a gross error is set aside or starts the filter
    /// afresh. Such a row counts as one at the limit of what is kept.
    #[inline(always)]
    pub fn judge(&mut self, reading: &Reading<'_>, rejects: bool) -> (Evidence, Verdict) {
        let evidence = self.step_inline(reading);
        if rejects && evidence.squares > gross(0) && evidence.squares > gross(evidence.count) {
            let squares = gross(evidence.count);
            return (
                Evidence {
                    squares,
                    ..evidence
                },
                self.reject(reading),
            );
        }
        if self.is_wary {
            self.relax();
        }
        (evidence, reading.verdict)
    }

    /// Each part keeps its own count, or one sensor's good rows would hide another's lock-out.
    #[cold]
    fn relax(&mut self) {
        let measured = self.parts.iter_mut().filter(|part| part.was_measured());
        measured.for_each(|part| part.rejections = 0);
        self.is_wary = self.parts.iter().any(|part| part.rejections > 0);
    }

    #[cold]
    fn reject(&mut self, reading: &Reading<'_>) -> Verdict {
        for part in &mut self.parts {
            part.rejections += usize::from(part.was_measured());
            part.undo();
        }
        self.is_wary = self
            .parts
            .iter()
            .all(|part| part.rejections <= Self::PATIENCE);
        if !self.is_wary {
            self.parts.iter_mut().for_each(|part| part.rejections = 0);
        }
        let verdict = if self.is_wary {
            Verdict::Outlier
        } else {
            Verdict::Jump
        };
        self.step(&reading.judged(verdict));
        verdict
    }
}
