//! One model to estimate: which of its numbers are free, and the search for them.

use fearless_simd::Simd;
use fearless_simd_macros::simd;

use super::form::{Form, Trend};
use super::least_squares::{Optimum, Quadratic, descend};
use super::loss::Loss;
use super::number::{Dual, Number};
use super::series::Series;
use super::smoother::Smoother;
use super::state::{Parameters, State};
use crate::Result;
use crate::simd::vectorised;

/// The most variables that a search can have.
pub(super) const MAX_VARIABLES: usize = 32;

const UNBOUNDED: (f64, f64) = (f64::NEG_INFINITY, f64::INFINITY);

/// What is known of a parameter.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Range {
    Fixed(f64),
    /// For `beta` these are shares of `alpha`, and for the `gamma`s shares of what the rates
    /// before them leave of 1. That makes the usual region of ETS a box.
    Between(f64, f64),
}

/// A model with some of its numbers left open.
#[derive(Debug, Clone)]
pub(super) struct Problem {
    pub form: Form,
    pub ranges: Parameters<Range>,
    /// The start state, or for its free parts the first guess.
    pub start: State,
    pub free_level: bool,
    pub free_trend: bool,
    /// Whether the first season's indices are searched for. Their sum stays as it is.
    pub free_season: bool,
    pub loss: Loss,
}

impl Problem {
    /// The bounds of each variable.
    pub fn bounds(&self) -> Vec<(f64, f64)> {
        let rates = self.ranges.listed().into_iter();
        let rates = rates.filter_map(|range| match range {
            Range::Fixed(_) => None,
            Range::Between(low, high) => Some((low, high)),
        });
        rates.chain(self.free_states().map(|_| UNBOUNDED)).collect()
    }

    fn free_states(&self) -> impl Iterator<Item = f64> {
        let level = self.free_level.then_some(self.start.level);
        let trend = (self.free_trend && self.form.trend != Trend::None).then_some(self.start.trend);
        let season = self.start.seasons.first().filter(|_| self.free_season);
        let season = season.map_or(&[][..], |indices| &indices[1..]);
        level.into_iter().chain(trend).chain(season.iter().copied())
    }

    /// The model at a point of the search.
    #[inline(always)]
    pub fn smoother<N: Number>(&self, point: &[f64]) -> Smoother<N> {
        let mut taken = 0;
        let mut next = || {
            taken += 1;
            N::variable(point[taken - 1], taken - 1)
        };
        let mut rate = |range, whole: N| match range {
            Range::Fixed(value) => N::from(value),
            Range::Between(..) => next() * whole,
        };
        let one = N::from(1.0);
        let alpha = rate(self.ranges.alpha, one);
        let beta = rate(self.ranges.beta, alpha);
        let gamma = rate(self.ranges.gamma, one - alpha);
        let parameters = Parameters {
            alpha,
            beta,
            gamma,
            gamma2: rate(self.ranges.gamma2, one - alpha - gamma),
            phi: rate(self.ranges.phi, one),
            rho: rate(self.ranges.rho, one),
        };
        let mut smoother = Smoother::new(self.form, parameters, &self.start);
        if self.free_level {
            smoother.level = next();
        }
        if self.free_trend && self.form.trend != Trend::None {
            smoother.trend = next();
        }
        if self.free_season
            && let Some((first, others)) = smoother.cycles[0].indices.split_first_mut()
        {
            for index in others {
                let moved = next();
                *first = *first - (moved - *index);
                *index = moved;
            }
        }
        smoother
    }

    /// The loss near a point.
    pub fn evaluate(&self, series: &Series, point: &[f64], result: &mut Quadratic) -> Result<()> {
        vectorised!(simd => match point.len() {
            0..=4 => pass::<_, 4>(simd, self, series, point, result),
            5..=8 => pass::<_, 8>(simd, self, series, point, result),
            9..=20 => pass::<_, 20>(simd, self, series, point, result),
            _ => pass::<_, MAX_VARIABLES>(simd, self, series, point, result),
        })
    }

    /// The rates at a point, as [`Problem::point`] takes them.
    pub fn guess_at(&self, point: &[f64]) -> Parameters {
        let mut variables = point.iter();
        let rate = |range| match range {
            Range::Fixed(value) => value,
            Range::Between(low, _) => variables.next().map_or(low, |&share| share),
        };
        Parameters::from_list(self.ranges.listed().map(rate))
    }

    /// The point of the start state and `guess`, whose numbers are shares as in [`Range::Between`].
    pub fn point(&self, guess: &Parameters) -> Vec<f64> {
        let rates = self.ranges.listed().into_iter().zip(guess.listed());
        let rates = rates.filter_map(|(range, guess)| match range {
            Range::Fixed(_) => None,
            Range::Between(low, high) => Some(guess.clamp(low, high)),
        });
        rates.chain(self.free_states()).collect()
    }

    /// Descends from `guess`.
    pub fn solve(&self, series: &Series, guess: &Parameters, tolerance: f64) -> Result<Optimum> {
        let evaluate = |point: &[f64], result: &mut Quadratic| self.evaluate(series, point, result);
        descend(&evaluate, self.point(guess), &self.bounds(), tolerance)
    }
}

#[simd]
fn pass<S: Simd, const WIDTH: usize>(
    _: S,
    problem: &Problem,
    series: &Series,
    point: &[f64],
    result: &mut Quadratic,
) -> Result<()> {
    let smoother = problem.smoother::<Dual<WIDTH>>(point);
    problem.loss.measure(smoother, series, point.len(), result)
}
