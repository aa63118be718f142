//! The smoother's backward step, for one part: a prediction through each row's link, or where the
//! filter's step was plain, the plain recursion of [`Later`].

use std::ops::Range;

use super::later::Later;
use super::replay::Replay;
use crate::kalman::algebra::arithmetic::Arithmetic;
use crate::kalman::algebra::shape::Shape;
use crate::kalman::algebra::vectors::unrolled;
use crate::kalman::covariance::factor::Factor;
use crate::kalman::covariance::gains::Gains;
use crate::kalman::covariance::sources::Sources;
use crate::kalman::estimates::{Sheet, Spread};
use crate::kalman::model::system::Part;

/// What the whole sequence says of one row's sources.
pub(crate) struct Backward<S: Shape> {
    shape: S,
    mean: S::Vector,
    factor: Factor<S>,
    spread: Spread<S>,
    next_factor: Factor<S>,
    /// The factor of the state itself.
    state: Factor<S>,
    sources: Sources<S>,
    /// Takes the place of `mean` and `factor` while `is_plain`.
    later: Later<S>,
    is_plain: bool,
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
            later: Later::new(shape),
            is_plain: false,
        }
    }

    /// Starts at a sequence's last row, where hindsight adds nothing to what was `filtered`.
    pub fn begin(&mut self, filtered: &Factor<S>) {
        self.is_plain = filtered.is_plain;
        self.later.begin();
        self.mean.fill(0.0);
        self.factor.weights.copy_from_slice(&filtered.weights);
        self.shape.set_identity(&mut self.factor.columns);
    }

    /// Goes back through the first rows of a block, which are these `rows` of the sheet.
    pub fn run(
        &mut self,
        replay: &Replay<S>,
        rows: Range<usize>,
        sheet: &mut Sheet<'_>,
        spreads: bool,
    ) {
        let is_plain = |row: usize| !S::FITS_REGISTERS && replay.gains(row).factor.is_plain;
        let (shape, mut end) = (self.shape, rows.len());
        while let Some(last) = end.checked_sub(1) {
            let switch = (0..last).rfind(|&row| is_plain(row) != is_plain(last));
            let (run, filtered) = (
                switch.map_or(0, |row| row + 1)..end,
                &replay.gains(last).factor,
            );
            end = run.start;
            if !S::FITS_REGISTERS && filtered.is_plain {
                if !std::mem::replace(&mut self.is_plain, true) {
                    self.later
                        .read_sources(&filtered.columns, &self.mean, &self.factor);
                }
                unrolled!(S, shape => self.run_plain(shape, replay, (run, rows.start), sheet, spreads));
            } else {
                if !S::FITS_REGISTERS && std::mem::take(&mut self.is_plain) {
                    self.later
                        .write_sources(filtered, &mut self.mean, &mut self.factor);
                }
                unrolled!(S, shape => self.run_factored(shape, replay, (run, rows.start), sheet, spreads));
            }
        }
    }

    /// Goes back through a `run` of the block, whose first row is row `first` of the sheet.
    #[inline(always)]
    fn run_plain(
        &mut self,
        shape: impl Arithmetic,
        replay: &Replay<S>,
        (run, first): (Range<usize>, usize),
        sheet: &mut Sheet<'_>,
        spreads: bool,
    ) {
        let (part, mut settled_slot) = (&*replay.filter.part, None);
        for row in run.rev() {
            let (gains, slot) = (replay.gains(row), replay.slots[row]);
            let (clock, filtered) = (gains.conditions.clock, &*gains.factor.columns);
            self.later
                .mean(shape, &mut self.mean, replay.means(row).0, filtered);
            sheet.write_mean(first + row, (shape, part), clock, &self.mean);
            self.later
                .pass_measurements(shape, gains, replay.innovations(row));
            self.later.pass_step(shape, gains);
            if spreads {
                if settled_slot != Some(slot) {
                    self.later.covariance(&mut self.state, filtered);
                    self.spread.set((self.shape, part), clock, &self.state);
                    settled_slot = self.later.pass_curvature(gains, filtered).then_some(slot);
                }
                sheet.write_spread(first + row, (shape, part), &self.spread);
            }
        }
    }

    /// Like [`Self::run_plain`], for factored steps.
    #[inline(always)]
    fn run_factored(
        &mut self,
        shape: impl Arithmetic,
        replay: &Replay<S>,
        (run, first): (Range<usize>, usize),
        sheet: &mut Sheet<'_>,
        spreads: bool,
    ) {
        let (part, states) = (&*replay.filter.part, shape.states());
        let (mut sources, mut moved, mut settled_slot) =
            (self.mean.clone(), self.shape.vector(), None);
        for row in run.rev() {
            let (gains, slot) = (replay.gains(row), replay.slots[row]);
            let (link, (filtered, taught)) = (gains.link(), replay.means(row));
            shape.combine(&mut moved, &gains.factor.columns, &sources[..states], 0);
            shape.add(&mut moved, 1.0, filtered);
            sheet.write_mean(first + row, (shape, part), gains.conditions.clock, &moved);
            shape.combine(&mut moved, &link.columns, &sources[..states], 0);
            shape.add(&mut moved, 1.0, taught);
            std::mem::swap(&mut sources, &mut moved);
            if spreads {
                if settled_slot != Some(slot) {
                    let is_settled = match self.factor.is_diffuse() || link.remainder.is_diffuse() {
                        true => self.step_factor::<true>(part, gains),
                        false => self.step_factor::<false>(part, gains),
                    };
                    settled_slot = is_settled.then_some(slot);
                }
                sheet.write_spread(first + row, (shape, part), &self.spread);
            }
        }
        self.mean = sources;
    }

    /// Takes this row's spread and moves to the previous row. Returns whether nothing changed.
    #[inline(never)]
    fn step_factor<const DIFFUSE: bool>(&mut self, part: &Part, gains: &Gains<S>) -> bool {
        let shape = self.shape;
        self.state.weights.copy_from_slice(&self.factor.weights);
        self.state.is_plain = false;
        let (factor, state, next) = (&self.factor, &mut self.state, &mut self.next_factor);
        Sources::at_hand(
            shape,
            &mut self.sources,
            #[inline(always)]
            |sources| {
                let factors = (factor, &mut *state, &mut *next);
                match DIFFUSE {
                    true => carry::<true, S>(shape, gains, factors, sources),
                    false => {
                        unrolled!(S, shape => carry::<false, S>(shape, gains, factors, sources))
                    }
                }
            },
        );
        self.spread
            .set((shape, part), gains.conditions.clock, &self.state);
        let is_settled = gains.settled && self.next_factor.settle(shape, &self.factor);
        std::mem::swap(&mut self.factor, &mut self.next_factor);
        is_settled
    }
}

/// From the `factor` of a row's sources, writes the columns of its `state` and the `next` factor back.
#[inline(always)]
fn carry<const DIFFUSE: bool, S: Shape>(
    shape: impl Arithmetic,
    gains: &Gains<S>,
    (factor, state, next): (&Factor<S>, &mut Factor<S>, &mut Factor<S>),
    sources: &mut Sources<S>,
) {
    let link = gains.link();
    factor.transform::<DIFFUSE>(shape, &gains.factor.columns, &mut state.columns);
    factor.transform::<DIFFUSE>(shape, &link.columns, &mut sources.columns);
    let (columns, weights) = sources.noise(shape);
    columns.copy_from_slice(&link.remainder.columns);
    weights.copy_from_slice(&link.remainder.weights[..shape.states()]);
    sources.predict::<DIFFUSE>(shape, factor, next);
}
