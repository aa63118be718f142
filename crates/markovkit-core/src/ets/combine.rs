//! The `auto` method: a few unlike models, averaged with weights that follow their errors.
//!
//! The members and every constant here were settled on holdouts cut from the training parts of
//! the M1, M3, tourism and M4 hourly competitions, and on simulated series.

use super::estimate::{Context, Estimate};
use super::fit::{Outcome, for_each};
use super::form::{Effect, Form, Trend};
use super::least_squares::Quadratic;
use super::loss::Loss;
use super::model::{Candidate, Member, Role};
use super::problem::{Problem, Range};
use super::series::{line, observed};
use super::state::Parameters;
use crate::Result;

/// Searches end early: a truer optimum forecasts no better.
const TOLERANCE: f64 = 0.02;

/// A member with less weight than this is not worth its memory.
const NEGLIGIBLE: f64 = 0.03;

/// The power of a member's one-step mean square by which its weight falls.
const ONE_STEP_POWER: f64 = 3.0;

/// The like power for its errors further ahead grows by one with every so many values, so short
/// series average their members and long ones choose among them.
const VALUES_PER_POWER: f64 = 40.0;

/// Errors further ahead are judged on the last third of a series, but on no fewer values than this.
const RECENT: usize = 360;

/// Fits a member for each role and weighs them. `None` if all break down on this series.
pub(super) fn combine(context: &Context, roles: &[Role]) -> Result<Option<Outcome>> {
    let mut roles = roles.to_vec();
    roles.retain(|&role| {
        let learns_trend = !matches!(role, Role::Theta | Role::Drift);
        context.fixed.suits(form(context, role, true))
            && (learns_trend || !context.fixed.has_trend())
    });
    let mut fitted = for_each(context, roles, |role| {
        // A steep fall can take a multiplicative model through zero.
        match fit_role(context, role, context.series.is_positive())? {
            None => fit_role(context, role, false),
            fitted => Ok(fitted),
        }
    })?;
    let Some(best) = fitted.iter().map(|one| one.penalty).reduce(f64::min) else {
        return Ok(None);
    };
    let candidates = fitted.iter().map(|one| Candidate {
        role: one.member.role,
        form: one.member.form,
        score: one.penalty - best,
    });
    let candidates = candidates.collect();
    let weight = |one: &Fitted| (best - one.penalty).exp();
    let total: f64 = fitted.iter().map(weight).sum();
    fitted.retain(|one| weight(one) >= NEGLIGIBLE * total);
    let total: f64 = fitted.iter().map(weight).sum();
    let converged = fitted.iter().all(|one| one.converged);
    let members = fitted.into_iter().map(|one| Member {
        weight: weight(&one) / total,
        ..one.member
    });
    Ok(Some(Outcome {
        members: members.collect(),
        candidates,
        converged,
    }))
}

struct Fitted {
    member: Member,
    /// Minus the logarithm of its weight, up to a constant.
    penalty: f64,
    converged: bool,
}

fn form(context: &Context, role: Role, may_multiply: bool) -> Form {
    use Effect::{Additive, Multiplicative};
    let (error, trend, season) = match role {
        Role::Level => (Multiplicative, Trend::None, Multiplicative),
        Role::Theta | Role::Drift => (Multiplicative, Trend::Additive, Multiplicative),
        Role::Damped => (Additive, Trend::Damped, Multiplicative),
        Role::DampedAhead => (Additive, Trend::Damped, Additive),
        Role::Trend => (Additive, Trend::Additive, Additive),
    };
    let allowed = |effect| if may_multiply { effect } else { Additive };
    Form {
        error: allowed(error),
        trend,
        season: (!context.periods.is_empty()).then(|| allowed(season)),
    }
}

/// Two cycles of the shorter season, or six steps.
fn horizon(context: &Context) -> usize {
    2 * context.periods.first().map_or(3, |&period| period.max(3))
}

fn problem(context: &Context, role: Role, form: Form) -> Problem {
    let mut problem = context.problem(form);
    let narrow = |range: &mut Range, low, high| {
        if let Range::Between(..) = range {
            *range = Range::Between(low, high);
        }
    };
    let adjusted = observed(context.adjusted(form));
    let mut drift = None;
    match role {
        Role::Level => {}
        Role::Theta => drift = Some(line(adjusted).1 / 2.0),
        Role::Drift => {
            let ends = adjusted.clone().next().into_iter().chain(adjusted.last());
            drift = Some(line(ends).1);
            // The start indices have seen the whole series, which hides how much they move.
            narrow(&mut problem.ranges.gamma, 0.2, 1.0);
        }
        Role::Damped | Role::DampedAhead => narrow(&mut problem.ranges.beta, 0.0, 0.2),
        Role::Trend => narrow(&mut problem.ranges.beta, 0.0, 0.5),
    }
    if matches!(role, Role::Theta | Role::DampedAhead) {
        problem.loss = Loss::Ahead {
            horizon: (context.series.observations / 10).clamp(2, horizon(context)),
            warm_up: 0,
        };
        problem.ranges.rho = Range::Between(0.01, 0.99);
        problem.start = context.start(form, false);
        (problem.free_level, problem.free_trend) = (false, false);
    }
    if let Some(drift) = drift {
        problem.start = context.start(form, false);
        problem.start.trend = drift;
        (problem.ranges.beta, problem.free_trend) = (Range::Fixed(0.0), false);
    }
    problem
}

fn fit_role(context: &Context, role: Role, may_multiply: bool) -> Result<Option<Fitted>> {
    let problem = problem(context, role, form(context, role, may_multiply));
    let by_likelihood = matches!(problem.loss, Loss::Likelihood);
    let guess = Parameters {
        alpha: if by_likelihood { 0.4 } else { 0.05 },
        beta: 0.1,
        gamma: 0.1,
        gamma2: 0.1,
        phi: 0.95,
        rho: 0.7,
    };
    let Some(Estimate { problem, optimum }) = context.solve(problem, &guess, TOLERANCE)? else {
        return Ok(None);
    };
    let (series, point) = (&context.series, &optimum.point);
    let measure = |loss: Loss| {
        let mut errors = Quadratic::default();
        loss.measure::<0>(problem.smoother(point), series, 0, &mut errors)?;
        Ok(errors)
    };
    let one_step = if by_likelihood {
        optimum.local
    } else {
        measure(Loss::Likelihood)?
    };
    let older = (series.observations).saturating_sub(RECENT.max(series.observations / 3));
    let ahead = measure(Loss::Ahead {
        horizon: horizon(context),
        warm_up: (observed(series.values).nth(older)).map_or(0, |(step, _)| step),
    })?;
    let mut member = context.member(&problem, point, &one_step);
    member.role = Some(role);
    let count = series.observations as f64;
    let optimism = 2.0 * member.estimated / count;
    let penalty = ONE_STEP_POWER * (one_step.deviance / count + optimism)
        + count / VALUES_PER_POWER * (ahead.mean_square.ln() + optimism);
    Ok(penalty.is_finite().then_some(Fitted {
        member,
        penalty,
        converged: optimum.converged,
    }))
}
