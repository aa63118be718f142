//! A filter that takes one row at a time, for any number of sequences in any order.

use super::filter::Recorder;
use super::gate::Filter;
use super::state::State;
use crate::kalman::algebra::shape::{Shape, with_shape};
use crate::kalman::estimates::Estimates;
use crate::kalman::model::system::System;
use crate::kalman::tracks::{Tracks, Verdict};
use crate::{Result, Rows, Sequences};

/// One row of [`Tracks`].
#[derive(Debug, Clone, Copy)]
pub struct Row<'a> {
    /// The measurements.
    pub values: &'a [f64],
    /// In ticks, and not before the sequence's last. Rows are one unit apart without it.
    pub time: Option<f64>,
    /// The row's own standard deviation, or NaN.
    pub accuracy: f64,
    /// Its control inputs.
    pub inputs: &'a [f64],
}

/// Moves a [`State`] on by one row, to the same bits as [`System::filter`].
pub trait Stepper: Send + Sync {
    /// Takes in `row`, and writes its one row of `estimates`. An error leaves `state` as it was.
    fn step(
        &mut self,
        state: &mut State,
        row: Row<'_>,
        estimates: &mut Estimates,
    ) -> Result<Verdict>;
}

impl System {
    /// A stepper for times of which one is `tick` units. If `rejects`, gross errors are set aside.
    pub fn stepper(&self, tick: f64, rejects: bool) -> Box<dyn Stepper> {
        with_shape!(self, stepper(self, tick, rejects))
    }
}

fn stepper<S: Shape>(system: &System, tick: f64, rejects: bool) -> Box<dyn Stepper> {
    let recorder = Recorder::new(Filter::<S>::new(&system.parts, 0));
    Box::new(Shaped {
        system: system.clone(),
        recorder,
        tick,
        rejects,
    })
}

struct Shaped<S: Shape> {
    system: System,
    recorder: Recorder<S>,
    tick: f64,
    rejects: bool,
}

impl<S: Shape> Stepper for Shaped<S> {
    fn step(
        &mut self,
        state: &mut State,
        row: Row<'_>,
        estimates: &mut Estimates,
    ) -> Result<Verdict> {
        let tracks = Tracks {
            times: row.time.as_ref().map(std::slice::from_ref),
            tick: self.tick,
            accuracy: Some(std::slice::from_ref(&row.accuracy)),
            inputs: (!row.inputs.is_empty()).then(|| Rows::new(row.inputs, row.inputs.len())),
            resume: Some(std::slice::from_ref(state)),
            ..Tracks::new(Sequences::new(
                Rows::new(row.values, row.values.len()),
                &[0, 1],
            ))
        };
        let (track, mut sheet) = (
            tracks.track(&self.system, 0)?,
            estimates.sheet(&self.system),
        );
        self.recorder.filter.begin(&track);
        let verdict = self
            .recorder
            .record(&track.reading(0), self.rejects, &mut sheet, 0);
        self.recorder.filter.check()?;
        self.recorder.filter.save(state);
        state.time = row.time.unwrap_or(state.rows as f64);
        state.rows += 1;
        row.inputs.clone_into(&mut state.inputs);
        Ok(verdict)
    }
}
