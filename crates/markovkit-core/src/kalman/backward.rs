//! The smoother's backward step, for one part: a prediction through each row's link.

use super::estimates::{Sheet, Spread};
use super::factor::Factor;
use super::gains::{Gains, Link};
use super::shape::Shape;
use super::smooth::Replay;
use super::sources::Sources;
use super::system::Part;

/// What the whole sequence says of one row's sources.
pub(super) struct Backward<S: Shape> {
    shape: S,
    mean: S::Vector,
    factor: Factor<S>,
    spread: Spread<S>,
    next_mean: S::Vector,
    next_factor: Factor<S>,
    /// The factor of the state itself.
    state: Factor<S>,
    sources: Sources<S>,
}

impl<S: Shape> Backward<S> {
    pub fn new(shape: S, covariances: bool) -> Self {
        Self {
            shape,
            mean: shape.vector(),
            factor: Factor::new(shape),
            spread: Spread::new(shape, covariances),
            next_mean: shape.vector(),
            next_factor: Factor::new(shape),
            state: Factor::new(shape),
            sources: Sources::new(shape),
        }
    }

    /// Starts at a sequence's last row, where hindsight adds nothing to what was `filtered`.
    pub fn begin(&mut self, filtered: &Factor<S>) {
        self.mean.fill(0.0);
        self.factor.weights.copy_from_slice(&filtered.weights);
        self.shape.set_identity(&mut self.factor.columns);
    }

    /// Goes back through a block that starts at row `first` of the sheet.
    pub fn run(
        &mut self,
        replay: &Replay<'_, S>,
        sheet: &mut Sheet<'_>,
        first: usize,
        spreads: bool,
    ) {
        let (shape, part) = (self.shape, replay.filter.part);
        let rows = replay
            .slots
            .iter()
            .zip(replay.means.chunks_exact(2 * shape.stride()));
        let mut settled_slot = None;
        for (row, (&slot, means)) in rows.enumerate().rev() {
            let gains = &replay.filter.tape[slot];
            let link = gains.link.as_ref().expect("a replay's gains are linked");
            let (filtered, taught) = means.split_at(shape.stride());
            self.transform(&gains.factor.columns, filtered);
            sheet.write_mean(
                first + row,
                (shape, part),
                gains.conditions.clock,
                &self.next_mean,
            );
            self.transform(&link.columns, taught);
            self.mean.copy_from_slice(&self.next_mean);
            if spreads {
                if settled_slot != Some(slot) {
                    let is_settled = match self.factor.is_diffuse() || link.remainder.is_diffuse() {
                        true => self.step_factor::<true>(part, gains, link),
                        false => self.step_factor::<false>(part, gains, link),
                    };
                    settled_slot = is_settled.then_some(slot);
                }
                sheet.write_spread(first + row, (shape, part), &self.spread);
            }
        }
    }

    /// Sets `next_mean` to `offset` plus `columns` times the sources' mean.
    #[inline(always)]
    fn transform(&mut self, columns: &[f64], offset: &[f64]) {
        let shape = self.shape;
        shape.combine(
            &mut self.next_mean,
            columns,
            &self.mean[..shape.states()],
            0,
        );
        shape.add(&mut self.next_mean, 1.0, offset);
    }

    /// Takes this row's spread and moves to the previous row. Returns whether nothing changed.
    #[inline(never)]
    fn step_factor<const DIFFUSE: bool>(
        &mut self,
        part: &Part,
        gains: &Gains<S>,
        link: &Link<S>,
    ) -> bool {
        let shape = self.shape;
        self.factor
            .transform::<DIFFUSE>(shape, &gains.factor.columns, &mut self.state.columns);
        self.state.weights.copy_from_slice(&self.factor.weights);
        Sources::at_hand(
            shape,
            &mut self.sources,
            #[inline(always)]
            |sources| {
                self.factor
                    .transform::<DIFFUSE>(shape, &link.columns, &mut sources.columns);
                let (columns, weights) = sources.noise(shape);
                columns.copy_from_slice(&link.remainder.columns);
                weights.copy_from_slice(&link.remainder.weights[..shape.states()]);
                sources.predict::<DIFFUSE>(shape, &self.factor, &mut self.next_factor);
            },
        );
        self.spread
            .set((shape, part), gains.conditions.clock, &self.state);
        let is_settled = gains.settled && self.next_factor.settle(shape, &self.factor);
        std::mem::swap(&mut self.factor, &mut self.next_factor);
        is_settled
    }
}
