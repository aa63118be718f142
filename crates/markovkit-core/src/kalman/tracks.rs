//! Measurements with all that may come with them: times, accuracies, inputs and verdicts.

use std::ops::Range;

use super::covariance::gains::{Arrival, Conditions};
use super::forward::state::State;
use super::model::system::{Clock, System};
use crate::{Error, Result, Rows, Sequences};

/// Rows that a task handles at least, so that handing it to a thread is worth while.
const BATCH_ROWS: usize = 1 << 14;

/// What became of a row.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Verdict {
    /// It was used.
    #[default]
    Kept,
    /// It was too far off, and was set aside.
    Outlier,
    /// The track really moved there, further than the model allows, and starts afresh.
    Jump,
}

/// Sequences of measurements. Every optional slice has an item per row unless it says otherwise.
#[derive(Debug, Clone, Copy)]
pub struct Tracks<'a> {
    /// The measurements.
    pub sequences: Sequences<'a>,
    /// Finite times that do not fall within a sequence. Rows are one unit apart without them.
    pub times: Option<&'a [f64]>,
    /// The model's units of time in one of `times`. A clock's whole ticks keep equal steps equal.
    pub tick: f64,
    /// Each row's own standard deviation, or NaN.
    pub accuracy: Option<&'a [f64]>,
    /// Control inputs.
    pub inputs: Option<Rows<'a>>,
    /// Verdicts already reached. All rows are kept without them.
    pub verdicts: Option<&'a [Verdict]>,
    /// For each sequence, where its earlier rows left the filter.
    pub resume: Option<&'a [State]>,
}

impl<'a> Tracks<'a> {
    /// Measurements alone.
    pub fn new(sequences: Sequences<'a>) -> Self {
        Self {
            sequences,
            times: None,
            tick: 1.0,
            accuracy: None,
            inputs: None,
            verdicts: None,
            resume: None,
        }
    }

    /// Runs of sequences, each with its number of rows.
    pub(crate) fn batches(&self) -> Vec<(Range<usize>, usize)> {
        let bounds = self.sequences.bounds();
        let batches = self.sequences.batches(BATCH_ROWS).into_iter();
        batches
            .map(|batch| (batch.clone(), bounds[batch.end] - bounds[batch.start]))
            .collect()
    }

    /// One sequence, to be run through `system`.
    pub(crate) fn track(&self, system: &System, sequence: usize) -> Result<Track<'a>> {
        let range = self.sequences.range(sequence);
        let resume = self
            .resume
            .map(|states| &states[sequence])
            .filter(|state| state.rows > 0);
        let earlier = resume.map_or(0, |state| state.rows);
        if let Clock::Rows(most) = system.clock
            && earlier + range.len() > most
        {
            return Err(Error::Data(format!(
                "the model's matrices vary by step and reach {most} rows, but {} are needed",
                earlier + range.len()
            )));
        }
        Ok(Track {
            rows: self.sequences.get(sequence),
            times: self.times.map(|times| &times[range.clone()]),
            accuracy: self.accuracy.map(|accuracy| &accuracy[range.clone()]),
            inputs: self.inputs.map(|inputs| inputs.slice(range.clone())),
            verdicts: self.verdicts.map(|verdicts| &verdicts[range]),
            resume,
            earlier,
            tick: self.tick,
            clock: system.clock,
        })
    }
}

/// One sequence of [`Tracks`].
#[derive(Clone, Copy)]
pub(crate) struct Track<'a> {
    pub rows: Rows<'a>,
    pub times: Option<&'a [f64]>,
    pub accuracy: Option<&'a [f64]>,
    pub inputs: Option<Rows<'a>>,
    verdicts: Option<&'a [Verdict]>,
    pub resume: Option<&'a State>,
    /// Rows that came before these.
    pub earlier: usize,
    tick: f64,
    clock: Clock,
}

/// One row, as a filter's step takes it.
#[derive(Clone, Copy)]
pub(crate) struct Reading<'a> {
    pub values: &'a [f64],
    pub conditions: Conditions,
    /// The previous row's inputs.
    pub inputs: &'a [f64],
    pub verdict: Verdict,
}

impl<'a> Track<'a> {
    #[inline(always)]
    pub fn reading(&self, row: usize) -> Reading<'a> {
        let is_first = row == 0 && self.resume.is_none();
        let clock = match (self.clock, self.times) {
            (Clock::Fixed, _) => 0.0,
            (Clock::Rows(_), _) => (self.earlier + row) as f64,
            (Clock::Time, None) => 1.0,
            (Clock::Time, Some(times)) if row > 0 => self.tick * (times[row] - times[row - 1]),
            (Clock::Time, Some(times)) => self
                .resume
                .map_or(0.0, |state| self.tick * (times[0] - state.time)),
        };
        Reading {
            values: self.rows.row(row),
            conditions: Conditions {
                arrival: if is_first {
                    Arrival::Start
                } else {
                    Arrival::Step
                },
                clock,
                accuracy: self
                    .accuracy
                    .map_or(-1.0, |accuracy| accuracy[row].max(-1.0)),
            },
            inputs: match self.inputs {
                Some(inputs) if row > 0 => inputs.row(row - 1),
                Some(_) => self.resume.map_or(&[], |state| &state.inputs),
                None => &[],
            },
            verdict: self
                .verdicts
                .map_or(Verdict::Kept, |verdicts| verdicts[row]),
        }
    }
}

impl Reading<'_> {
    /// The same row under another verdict.
    #[inline(always)]
    pub fn judged(self, verdict: Verdict) -> Self {
        Self { verdict, ..self }
    }
}
