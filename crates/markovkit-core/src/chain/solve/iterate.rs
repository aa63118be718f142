//! Solving by sweeps, for large chains that mix well: plain ones while they gain fast, and then
//! BiCGSTAB.

use std::array::from_fn;

use rand::RngExt;

use super::Direction;
use super::piece::Piece;
use super::sweep::{Scratch, Sweeper};
use crate::chain::sparse::dot;
use crate::{Result, job, random};

/// The residual that a solution must have, relative to its largest entry.
const TOLERANCE: f64 = 1e-13;
/// A solution whose parts differ by more than this may hide a bottleneck that no residual shows.
const SUSPECT_RANGE: f64 = 1e8;
/// Plain sweeps go on while each leaves no more than this share of the error.
const FAST: f64 = 0.6;

/// How hard to try, which depends on what there is to fall back on.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Effort {
    /// Give up soon, and also on a solution of a suspect range: a factorisation is affordable.
    Wary,
    /// Give up soon.
    Quick,
    /// There is no other way.
    Last,
}

impl Effort {
    pub fn sweeps(self) -> usize {
        if self == Self::Last { 20_000 } else { 400 }
    }
}

/// Solves a piece's system in one direction. Its methods give `None` if the effort is not enough.
pub(super) struct Iteration<'a>(Sweeper<'a>);

impl<'a> Iteration<'a> {
    pub fn new(piece: Piece<'a>, direction: Direction) -> Self {
        Self(Sweeper::new(piece, direction))
    }

    fn members(&self) -> impl Iterator<Item = usize> {
        self.0.piece.members.iter().map(|&node| node as usize)
    }

    /// The least and the most that passes through a member, given its visits.
    fn range(&self, visits: &[f64]) -> (f64, f64) {
        let flows = self
            .members()
            .zip(visits)
            .map(|(node, visits)| visits / self.0.stays[node]);
        flows.fold((f64::INFINITY, 0.0), |(least, most), flow| {
            (flow.min(least), flow.max(most))
        })
    }

    pub fn solve(&self, right: &[f64], effort: Effort) -> Result<Option<Vec<f64>>> {
        // Scaled, so that the squares of tiny or huge rewards stay within range.
        let scale = right.iter().copied().fold(0.0, f64::max);
        let zeros = || vec![0.0; self.0.stays.len()];
        let mut scaled = zeros();
        (self.members().zip(right)).for_each(|(node, amount)| scaled[node] = amount / scale);
        let solution = self.converge(zeros(), &scaled, effort)?;
        let solution =
            solution.filter(|found| effort != Effort::Wary || self.range(found).1 < SUSPECT_RANGE);
        Ok(solution.map(|solution| solution.into_iter().map(|value| value * scale).collect()))
    }

    /// A positive forward solution for a right-hand side of zero.
    pub fn balance(&self, effort: Effort) -> Result<Option<Vec<f64>>> {
        let is_even = |(least, most): (f64, f64)| least * SUSPECT_RANGE > most;
        let start = self.0.stays.iter().map(|&stay| f64::from(stay > 0.0));
        let solution = self.converge(start.collect(), &[], effort)?;
        Ok(solution.filter(|found| effort != Effort::Wary || is_even(self.range(found))))
    }

    fn converge(&self, start: Vec<f64>, right: &[f64], effort: Effort) -> Result<Option<Vec<f64>>> {
        let mut run = Run {
            sweeper: &self.0,
            scratch: self.0.scratch(),
            right,
            sweeps: effort.sweeps(),
            previous: start.clone(),
            current: start,
        };
        self.0.among_threads(|| {
            let is_settled = run.sweep_plainly()? || run.accelerate()?;
            Ok(is_settled.then(|| self.0.solution(&run.current, &run.scratch)))
        })
    }
}

/// One solve under way.
struct Run<'a> {
    sweeper: &'a Sweeper<'a>,
    scratch: Scratch,
    right: &'a [f64],
    /// How many more it may take.
    sweeps: usize,
    previous: Vec<f64>,
    current: Vec<f64>,
}

impl Run<'_> {
    fn advance(&mut self) -> Result<()> {
        std::mem::swap(&mut self.previous, &mut self.current);
        self.sweeper.sweep(
            &self.previous,
            self.right,
            &mut self.current,
            &mut self.scratch,
        );
        self.sweeps = self.sweeps.saturating_sub(1);
        job::checkpoint()
    }

    /// Sets `step` to what the last sweep changed.
    fn last_step(&self, step: &mut Vec<f64>) {
        step.clear();
        step.extend(
            self.current
                .iter()
                .zip(&self.previous)
                .map(|(new, old)| new - old),
        );
    }

    /// Sweeps until the solution is settled, which it reports, or until sweeps gain too little.
    ///
    /// Walkers that are slow to leave make one error that shrinks by a steady ratio. Once all
    /// others have died out, the rest of its geometric series is added at once.
    fn sweep_plainly(&mut self) -> Result<bool> {
        let stride = if self.sweeper.is_dense { 1 } else { 3 };
        let (mut earlier, mut step, mut last_unsteady) = (Vec::new(), Vec::new(), f64::INFINITY);
        self.advance()?;
        while self.sweeps > 0 {
            (1..stride).try_for_each(|_| self.advance())?;
            self.last_step(&mut earlier);
            self.advance()?;
            self.last_step(&mut step);
            let (change, size) = (largest(&step), largest(&self.current));
            if is_within(change, size, TOLERANCE) {
                return Ok(true);
            }
            let ratio = quotient(dot(&step, &earlier), dot(&earlier, &earlier));
            combine(&mut earlier, -ratio, &step, 1.0);
            let unsteady = largest(&earlier);
            if ratio < 1.0
                && is_within(
                    unsteady,
                    size * (1.0 - ratio) + change * ratio,
                    TOLERANCE / 2.0,
                )
            {
                combine(&mut self.current, 1.0, &step, ratio / (1.0 - ratio));
                break;
            } else if unsteady
                >= FAST.powi(stride) * std::mem::replace(&mut last_unsteady, unsteady)
            {
                break;
            }
        }
        Ok(false)
    }

    /// Sets `image` to `vector` minus what a sweep makes of it: the operator that BiCGSTAB inverts.
    fn apply(&mut self, vector: &[f64], image: &mut [f64]) -> Result<()> {
        self.sweeper.sweep(vector, &[], image, &mut self.scratch);
        combine(image, -1.0, vector, 1.0);
        self.sweeps = self.sweeps.saturating_sub(1);
        job::checkpoint()
    }

    /// Improves the solution until a fresh sweep hardly moves it, and says whether it came to that.
    fn accelerate(&mut self) -> Result<bool> {
        let (mut rng, mut residual) = (random::stream(0, 0), Vec::new());
        loop {
            self.current
                .iter_mut()
                .for_each(|value| *value = value.max(0.0));
            self.advance()?;
            self.last_step(&mut residual);
            if is_within(largest(&residual), largest(&self.current), TOLERANCE) {
                return Ok(true);
            }
            std::mem::swap(&mut self.previous, &mut self.current);
            // The usual shadow, the first residual, breaks down when that has few entries.
            let shadow = Vec::from_iter(residual.iter().map(|_| rng.random::<f64>() - 0.5));
            let [mut search, mut image, mut second_image] = from_fn(|_| residual.clone());
            let mut alignment = dot(&shadow, &residual);
            while !is_within(largest(&residual), largest(&self.current), TOLERANCE / 4.0) {
                if self.sweeps == 0 {
                    return Ok(false);
                }
                self.apply(&search, &mut image)?;
                let step = quotient(alignment, dot(&shadow, &image));
                combine(&mut self.current, 1.0, &search, step);
                combine(&mut residual, 1.0, &image, -step);
                self.apply(&residual, &mut second_image)?;
                let polish = quotient(
                    dot(&second_image, &residual),
                    dot(&second_image, &second_image),
                );
                combine(&mut self.current, 1.0, &residual, polish);
                combine(&mut residual, 1.0, &second_image, -polish);
                let before = std::mem::replace(&mut alignment, dot(&shadow, &residual));
                combine(&mut search, 1.0, &image, -polish);
                combine(
                    &mut search,
                    quotient(alignment, before) * quotient(step, polish),
                    &residual,
                    1.0,
                );
            }
            if self.sweeps == 0 {
                return Ok(false);
            }
        }
    }
}

fn is_within(error: f64, size: f64, tolerance: f64) -> bool {
    size.is_normal() && error <= tolerance * size
}

/// Zero where nothing is left to divide by.
fn quotient(above: f64, below: f64) -> f64 {
    Some(above / below)
        .filter(|quotient| quotient.is_finite())
        .unwrap_or(0.0)
}

/// `target = keep * target + weight * other`.
fn combine(target: &mut [f64], keep: f64, other: &[f64], weight: f64) {
    (target.iter_mut().zip(other))
        .for_each(|(target, other)| *target = keep * *target + weight * other);
}

/// The largest magnitude to six digits, or NaN if there is one.
fn largest(vector: &[f64]) -> f64 {
    // By their leading bits: a NaN comes out on top, and vector instructions can compare them.
    let leading = |value: &f64| (value.abs().to_bits() >> 32) as i32;
    let most = vector.iter().map(leading).fold(0, i32::max);
    f64::from_bits((most as u64) << 32)
}
