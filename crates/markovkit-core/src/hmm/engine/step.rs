//! Inference on a few rows that continue a stream, in memory that the caller keeps.

use super::scoring::first_dead;
use super::workspace::Workspace;
use super::{impossible, wide};
use crate::hmm::lanes::{Quad, pack};
use crate::hmm::{Filter, Hmm};
use crate::simd::vectorised;
use crate::{Result, Rows, Sequences};

/// The memory of [`Hmm::step`] and [`Hmm::look_back`]. One serves any number of filters, and once
/// it has grown to their needs they allocate nothing.
#[derive(Debug, Default)]
pub struct Scratch {
    space: Workspace,
    entry: Vec<Quad>,
    probabilities: Vec<f64>,
}

impl Scratch {
    /// The answer of the last call that it served.
    pub fn probabilities(&self) -> &[f64] {
        &self.probabilities
    }
}

impl Hmm {
    /// Moves `filter` on by one row, and returns that row's state probabilities. An impossible row
    /// is an error, and leaves the filter as it was.
    ///
    /// # Panics
    /// If this model does not [accept](Self::accepts) the filter, or `row` lacks cells.
    pub fn step<'s>(
        &self,
        filter: &mut Filter,
        row: &[f64],
        scratch: &'s mut Scratch,
    ) -> Result<&'s [f64]> {
        self.resume(filter, Rows::new(row, row.len()), scratch)?;
        let space = &mut scratch.space;
        let level = vectorised!(wide::level(
            self.arrivals(),
            space,
            0,
            &mut filter.log_predicted
        ));
        filter.log_likelihood += level + space.log_scales[0];
        vectorised!(wide::narrow(space, &(0..1), false));
        scratch.probabilities.clear();
        scratch
            .probabilities
            .extend(&space.belief(0)[..self.states()]);
        Ok(&scratch.probabilities)
    }

    /// The state probabilities of the `rows` that follow `filter`, each given all of them, as rows x
    /// states. With a filter that trails a stream by some rows, this is fixed-lag smoothing.
    ///
    /// # Panics
    /// As [`step`](Self::step) does.
    pub fn look_back<'s>(
        &self,
        filter: &Filter,
        rows: Rows,
        scratch: &'s mut Scratch,
    ) -> Result<&'s [f64]> {
        self.resume(filter, rows, scratch)?;
        let (space, run) = (&mut scratch.space, 0..rows.len());
        vectorised!(wide::backward(
            self.departures(),
            space,
            std::slice::from_ref(&run),
            &[None]
        ));
        scratch.probabilities.clear();
        for row in run {
            let posterior = &space.posterior(row)[..self.states()];
            scratch
                .probabilities
                .extend(posterior.iter().map(|share| share.min(1.0)));
        }
        Ok(&scratch.probabilities)
    }

    /// The forward pass through `rows`.
    fn resume(&self, filter: &Filter, rows: Rows, scratch: &mut Scratch) -> Result<()> {
        let (Scratch { space, entry, .. }, run) = (scratch, 0..rows.len());
        space.reserve(rows.len(), self.quads());
        space.widen();
        entry.clear();
        entry.extend(pack(self.states(), f64::NEG_INFINITY, |state| {
            filter.log_predicted[state]
        }));
        let (bounds, cells) = ([0, rows.len()], space.cells(&run));
        self.log_likelihoods(
            Sequences::new(rows, &bounds).into(),
            0,
            &mut space.likelihoods[cells],
        );
        vectorised!(wide::forward(
            self.arrivals(),
            &self.log_start,
            space,
            std::slice::from_ref(&run),
            &[entry]
        ));
        first_dead(&space.belief_exponents, space.quads, &run)
            .map_or(Ok(()), |row| Err(impossible(row)))
    }
}
