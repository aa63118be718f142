//! From a form to a fitted member: what selection and combination share.

use std::f64::consts::{PI, TAU};
use std::sync::OnceLock;

use super::decompose::{Decomposition, decompose};
use super::form::{Effect, Form, Trend};
use super::least_squares::{Optimum, Quadratic};
use super::loss::Loss;
use super::model::Member;
use super::problem::{Problem, Range};
use super::series::{Series, line, observed};
use super::settings::Fixed;
use super::smoother::Smoother;
use super::state::{Parameters, State};
use crate::Result;

/// The bounds of R's `ets`.
const ALPHA: (f64, f64) = (1e-4, 1.0 - 1e-4);
const PHI: (f64, f64) = (0.8, 0.98);

/// A series, with what all its candidate models have in common.
pub(super) struct Context<'a> {
    pub series: Series<'a>,
    pub periods: &'a [usize],
    pub fixed: &'a Fixed,
    additive: OnceLock<Decomposition>,
    multiplicative: OnceLock<Decomposition>,
}

/// A problem and the best point found for it.
pub(super) struct Estimate {
    pub problem: Problem,
    pub optimum: Optimum,
}

impl<'a> Context<'a> {
    pub fn new(series: Series<'a>, periods: &'a [usize], fixed: &'a Fixed) -> Self {
        Self {
            series,
            periods,
            fixed,
            additive: OnceLock::new(),
            multiplicative: OnceLock::new(),
        }
    }

    fn decomposition(&self, effect: Effect) -> &Decomposition {
        let cell = match effect {
            Effect::Additive => &self.additive,
            Effect::Multiplicative => &self.multiplicative,
        };
        cell.get_or_init(|| match &self.fixed.season {
            Some(indices) => Decomposition::given(self.series.values, indices, effect),
            None => decompose(self.series.values, self.periods, effect),
        })
    }

    /// The series without the seasons of `form`.
    pub fn adjusted(&self, form: Form) -> &[f64] {
        let adjusted = |effect| &self.decomposition(effect).adjusted[..];
        form.season.map_or(self.series.values, adjusted)
    }

    /// The usual search for `form`: its rates and its start level and trend, by likelihood.
    pub fn problem(&self, form: Form) -> Problem {
        let fixed = self.fixed;
        let range = |present: bool, given: Option<f64>, (low, high)| match given {
            _ if !present => Range::Fixed(0.0),
            Some(value) => Range::Fixed(value),
            None => Range::Between(low, high),
        };
        let seasons = form.season.map_or(0, |_| self.periods.len());
        let taken = fixed.gamma.unwrap_or(0.0) + fixed.gamma2.unwrap_or(0.0);
        let lowest = fixed.beta.map_or(ALPHA.0, |beta| beta.max(ALPHA.0));
        let highest = ALPHA.1.min(1.0 - taken).max(lowest);
        let ranges = Parameters {
            alpha: range(true, fixed.alpha, (lowest, highest)),
            beta: range(form.trend != Trend::None, fixed.beta, (0.0, 1.0)),
            gamma: range(seasons > 0, fixed.gamma, (0.0, 1.0)),
            gamma2: range(seasons > 1, fixed.gamma2, (0.0, 1.0)),
            phi: match form.trend {
                Trend::Damped => range(true, fixed.phi, PHI),
                _ => Range::Fixed(1.0),
            },
            rho: Range::Fixed(0.0),
        };
        Problem {
            form,
            ranges,
            start: self.start(form, form.trend != Trend::None),
            free_level: fixed.level.is_none(),
            free_trend: fixed.trend.is_none(),
            free_season: false,
            loss: Loss::Likelihood,
        }
    }

    /// A guess at the start state from the first few values: a line through them if `sloped`.
    pub fn start(&self, form: Form, sloped: bool) -> State {
        let values = observed(self.adjusted(form));
        let first = values.clone().take(3);
        let flat = first.clone().map(|(_, value)| value).sum::<f64>() / first.count() as f64;
        let (mut level, mut trend) = (flat, 0.0);
        if sloped {
            let (intercept, slope) = line(values.take(10));
            // A multiplicative model cannot start from a line that heads through zero.
            if !form.is_multiplicative() || (slope >= 0.0 && intercept > 0.3 * flat) {
                (level, trend) = (intercept - slope, slope);
            }
        }
        let seasons = |effect| self.decomposition(effect).seasons.clone();
        State {
            level: self.fixed.level.unwrap_or(level),
            trend: self.fixed.trend.unwrap_or(trend),
            seasons: form.season.map(seasons).unwrap_or_default(),
            ..State::default()
        }
    }

    /// How many numbers `problem` takes from the data, `sd` aside.
    pub fn size(&self, problem: &Problem) -> f64 {
        let decomposed = problem.form.season.filter(|_| !problem.free_season);
        let indices = decomposed.map_or(0.0, |effect| self.decomposition(effect).freedom);
        problem.bounds().len() as f64 + indices
    }

    /// Searches from `guess`, and again with a slower trend if the result is unstable. `None` if
    /// the model breaks down on this series.
    pub fn solve(
        &self,
        mut problem: Problem,
        guess: &Parameters,
        tolerance: f64,
    ) -> Result<Option<Estimate>> {
        let mut optimum = problem.solve(&self.series, guess, tolerance)?;
        if let (Range::Between(..), Some(longest)) = (problem.ranges.beta, self.periods.last()) {
            let always_stable = 2.0 * (PI / 2.0 / *longest as f64).sin().powi(2);
            let found: Smoother = problem.smoother(&optimum.point);
            if found.parameters.beta > always_stable && amplifies_errors(found) {
                problem.ranges.beta = Range::Between(0.0, always_stable);
                optimum = problem.solve(&self.series, guess, tolerance)?;
            }
        }
        let is_sound = optimum.local.deviance.is_finite();
        Ok(is_sound.then_some(Estimate { problem, optimum }))
    }

    /// The fitted member, given its one-step errors.
    pub fn member(&self, problem: &Problem, point: &[f64], one_step: &Quadratic) -> Member {
        let mut smoother: Smoother = problem.smoother(point);
        let start = smoother.state(&problem.start);
        for &value in self.series.values {
            smoother.step(value);
        }
        let unit = match problem.form.error {
            Effect::Additive => self.series.unit,
            Effect::Multiplicative => 1.0,
        };
        let constants = self.series.observations as f64 * (TAU.ln() + 1.0);
        Member {
            role: None,
            form: problem.form,
            weight: 1.0,
            parameters: smoother.parameters,
            sd: one_step.mean_square.sqrt() * unit,
            end: Some(smoother.state(&start)),
            start,
            estimated: self.size(problem),
            log_likelihood: Some(-0.5 * (one_step.deviance + constants)),
            std_errors: Default::default(),
        }
    }
}

/// Whether the echo of one error grows from cycle to cycle, as it does when a quick trend feeds
/// the season. Such a model can fit its data and still run away on a longer history.
fn amplifies_errors(mut smoother: Smoother) -> bool {
    const CYCLES: usize = 16;
    let Parameters { gamma, gamma2, .. } = smoother.parameters;
    if gamma + gamma2 == 0.0 {
        return false;
    }
    smoother.form.season = Some(Effect::Additive);
    (smoother.level, smoother.trend) = (0.0, 0.0);
    let mut period = 0;
    for cycle in &mut smoother.cycles {
        cycle.indices.fill(0.0);
        period = period.max(cycle.indices.len());
    }
    smoother.step(1.0);
    let mut echo = |cycles: usize| -> f64 {
        let errors = (0..cycles * period).map(|_| smoother.step(0.0).mean);
        errors.map(|error| error * error).sum()
    };
    let (_settling, early, late) = (echo(2), echo(CYCLES / 2), echo(CYCLES / 2));
    late > 1.5 * early
}
