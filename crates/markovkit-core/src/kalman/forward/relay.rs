//! One long sequence on several cores.
//!
//! A filter soon forgets how it started. So each leg of the sequence can have a filter of its own,
//! which starts a little early. Its result counts only if, after that run-up, it believes what the
//! last leg's filter does; otherwise the leg is run again from there. Legs go by the rows alone.

use std::ops::Range;

use super::gate::Filter;
use super::step::PartFilter;
use crate::kalman::algebra::shape::Shape;
use crate::kalman::covariance::gains::Arrival;
use crate::kalman::model::system::System;
use crate::kalman::tracks::Track;
use crate::{Result, parallel};

/// The most rows in a leg.
const LEG_ROWS: usize = 1 << 15;
/// The fewest rows in a run-up.
const RUN_UP: usize = 256;
/// The share of a standard deviation by which two beliefs may differ and count as one.
const AGREEMENT: f64 = 1e-11;

/// Takes a filter through some rows.
type Run<'a, S, R> = &'a (dyn Fn(&mut Filter<S>, Range<usize>) -> Result<R> + Sync);

/// A leg that was run ahead of its turn, with its filter before and after.
struct Leg<S: Shape, R> {
    start: Filter<S>,
    end: Filter<S>,
    result: R,
}

impl<S: Shape> Filter<S> {
    /// Has `run` take this filter through each leg of `track`, and `collect` the results in order.
    /// `rejects` says whether `run` sets gross errors aside.
    pub fn relay<R: Send>(
        &mut self,
        (system, track): (&System, &Track<'_>),
        rejects: bool,
        run: Run<'_, S, R>,
        mut collect: impl FnMut(R),
    ) -> Result<()> {
        let rows = track.rows.len();
        if rows <= 8 * RUN_UP || rows < system.rows_between_checkpoints() / 8 {
            return run(self, 0..rows).map(collect);
        }
        let legs = 2 * rows.div_ceil(2 * LEG_ROWS);
        let run_up = (rows / legs / 16).max(RUN_UP);
        let edge = |leg: usize| run_up + (rows - run_up) * leg / legs;
        let ahead = |leg: usize| {
            let mut end = Self::new(&system.parts, 0);
            let run_up = edge(leg) - run_up..edge(leg);
            system.each_row(run_up.clone(), |row| {
                let mut reading = track.reading(row);
                if row == run_up.start {
                    reading.conditions.arrival = Arrival::Start;
                }
                end.judge(&reading, rejects);
            })?;
            let start = end.clone();
            let result = run(&mut end, edge(leg)..edge(leg + 1))?;
            Ok(Leg { start, end, result })
        };
        // The second leg shows, at no cost in time, whether this filter forgets fast enough.
        let (first, second) = parallel::join(|| run(self, 0..edge(1)), || ahead(1));
        collect(first?);
        let mut early = vec![second?];
        if self.agrees_with(&early[0].start) {
            early.extend(parallel::map(2..legs, ahead)?);
        }
        let mut early = early.into_iter();
        for leg in 1..legs {
            match early.next().filter(|leg| self.agrees_with(&leg.start)) {
                Some(Leg { end, result, .. }) => {
                    self.take_over(&end);
                    collect(result);
                }
                None => collect(run(self, edge(leg)..edge(leg + 1))?),
            }
        }
        Ok(())
    }

    fn take_over(&mut self, other: &Self) {
        self.follow(other, false);
        self.is_wary = other.is_wary;
        for (part, other) in self.parts.iter_mut().zip(&other.parts) {
            part.rejections = other.rejections;
        }
    }

    fn agrees_with(&self, other: &Self) -> bool {
        let mut pairs = self.parts.iter().zip(&other.parts);
        pairs.all(|(own, other)| own.rejections == other.rejections && own.agrees_with(other))
    }
}

impl<S: Shape> PartFilter<S> {
    fn covariance(&self) -> Option<S::Matrix> {
        let (factor, mut covariance) = (&self.gains().factor, self.shape.matrix());
        factor.expand(self.shape, &mut covariance, &mut self.shape.vector());
        (!factor.is_diffuse() && !self.has_overflowed()).then_some(covariance)
    }

    fn agrees_with(&self, other: &Self) -> bool {
        let (Some(own), Some(others)) = (self.covariance(), other.covariance()) else {
            return false;
        };
        let (states, stride) = (0..self.shape.states(), self.shape.stride());
        let sd = |state: usize| own[state * stride + state].sqrt();
        // The rounding of a mean that is far from zero reaches the other states too.
        let sizes = states
            .clone()
            .map(|state| self.mean[state].abs() / sd(state));
        let rounding =
            4.0 * f64::EPSILON * sizes.filter(|size| size.is_finite()).fold(0.0, f64::max);
        states.into_iter().all(|state| {
            let is_close = |row: usize| {
                let at = state * stride + row;
                (own[at] - others[at]).abs() <= AGREEMENT * sd(state) * sd(row)
            };
            (self.mean[state] - other.mean[state]).abs() <= (AGREEMENT + rounding) * sd(state)
                && (0..=state).all(is_close)
        })
    }
}
