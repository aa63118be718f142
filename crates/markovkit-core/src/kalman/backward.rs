//! The smoother's backward step, for one part: a prediction through each row's link.

use std::ops::Range;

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

    /// Goes back through the first rows of a block, which are these `rows` of the sheet.
    pub fn run(
        &mut self,
        replay: &Replay<'_, S>,
        rows: Range<usize>,
        sheet: &mut Sheet<'_>,
        spreads: bool,
    ) {
        let (shape, part) = (self.shape, replay.filter.part);
        let found = replay
            .slots
            .iter()
            .zip(replay.means.chunks_exact(2 * shape.stride()));
        let (mut sources, mut moved, mut settled_slot) = (self.mean.clone(), shape.vector(), None);
        for (row, (&slot, means)) in rows.zip(found).rev() {
            let gains = &replay.filter.tape[slot];
            let (link, (filtered, taught)) = (gains.link(), means.split_at(shape.stride()));
            shape.combine(
                &mut moved,
                &gains.factor.columns,
                &sources[..shape.states()],
                0,
            );
            shape.add(&mut moved, 1.0, filtered);
            sheet.write_mean(row, (shape, part), gains.conditions.clock, &moved);
            shape.combine(&mut moved, &link.columns, &sources[..shape.states()], 0);
            shape.add(&mut moved, 1.0, taught);
            std::mem::swap(&mut sources, &mut moved);
            if spreads {
                if settled_slot != Some(slot) {
                    let is_settled = match self.factor.is_diffuse() || link.remainder.is_diffuse() {
                        true => self.step_factor::<true>(part, gains, link),
                        false => self.step_factor::<false>(part, gains, link),
                    };
                    settled_slot = is_settled.then_some(slot);
                }
                sheet.write_spread(row, (shape, part), &self.spread);
            }
        }
        self.mean = sources;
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
