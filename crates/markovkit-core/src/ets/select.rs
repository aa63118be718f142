//! One model by maximum likelihood, the best of several forms by AICc.

use std::collections::BTreeMap;

use super::estimate::{Context, Estimate};
use super::fit::{Outcome, for_each};
use super::form::Form;
use super::model::{Candidate, Quantity};
use super::number::Dual;
use super::problem::{MAX_VARIABLES, Problem};
use super::smoother::Smoother;
use super::state::Parameters;
use crate::{Result, linalg};

/// The indices of a longer season come from decomposition alone, so that the cost of a step does
/// not grow with the period.
const LONGEST_SEARCHED_SEASON: usize = 24;

/// Where searches start, as `alpha` and the shares of `beta` and `gamma`. The likelihood often
/// has a peak for a steady model and another for a restless one.
const GUESSES: [(f64, f64, f64); 4] = [
    (0.4, 0.1, 0.05),
    (0.02, 0.01, 0.0),
    (0.85, 0.6, 0.3),
    (0.15, 0.9, 0.5),
];

/// Peaks of the likelihood this close to the best may overtake it once the season is set free.
const CONTENDING: f64 = 6.0;

/// The search for `form`, with all that can be estimated set free.
pub(super) fn full_problem(context: &Context, form: Form) -> Problem {
    let is_short = matches!(context.periods, [period] if *period <= LONGEST_SEARCHED_SEASON);
    Problem {
        free_season: is_short && form.season.is_some() && context.fixed.season.is_none(),
        ..context.problem(form)
    }
}

/// Fits each form and keeps the best. `None` if all break down on this series.
pub(super) fn select(context: &Context, forms: Vec<Form>) -> Result<Option<Outcome>> {
    let fitted = for_each(context, forms, |form| {
        let Some(estimate) = maximise(context, form)? else {
            return Ok(None);
        };
        let Estimate { problem, optimum } = &estimate;
        let member = context.member(problem, &optimum.point, &optimum.local);
        let criteria = member.criteria(context.series.observations);
        Ok(criteria.map(|criteria| (criteria.aicc, member, estimate)))
    })?;
    let scored = fitted.iter().filter(|(aicc, ..)| aicc.is_finite());
    let candidates = scored.map(|(aicc, member, _)| Candidate {
        role: None,
        form: member.form,
        score: *aicc,
    });
    let candidates = candidates.collect();
    let best = fitted.into_iter().min_by(|a, b| a.0.total_cmp(&b.0));
    Ok(best.map(|(_, mut member, estimate)| {
        member.std_errors = std_errors(context, &estimate).unwrap_or_default();
        Outcome {
            members: vec![member],
            candidates,
            converged: estimate.optimum.converged,
        }
    }))
}

/// Finds the peaks with the season held still, which is cheap, then climbs the highest freely.
fn maximise(context: &Context, form: Form) -> Result<Option<Estimate>> {
    let mut peaks: Vec<Estimate> = Vec::new();
    for (alpha, beta, gamma) in GUESSES {
        let guess = Parameters {
            alpha,
            beta,
            gamma,
            gamma2: gamma,
            phi: 0.95,
            rho: 0.0,
        };
        peaks.extend(context.solve(context.problem(form), &guess, 1e-3)?);
    }
    let deviance = |peak: &Estimate| peak.optimum.local.deviance;
    peaks.sort_by(|a, b| deviance(a).total_cmp(&deviance(b)));
    peaks.dedup_by(|later, earlier| deviance(later) - deviance(earlier) < 0.02);
    let highest = peaks.first().map_or(0.0, deviance);
    let mut climbed = Vec::new();
    for peak in peaks
        .iter()
        .filter(|peak| deviance(peak) < highest + CONTENDING)
    {
        let reached: Smoother = peak.problem.smoother(&peak.optimum.point);
        let problem = Problem {
            start: reached.state(&peak.problem.start),
            ..full_problem(context, form)
        };
        let guess = peak.problem.guess_at(&peak.optimum.point);
        climbed.extend(context.solve(problem, &guess, 1e-6)?);
    }
    Ok((climbed.into_iter()).min_by(|a, b| deviance(a).total_cmp(&deviance(b))))
}

/// From the likelihood's curvature, with the variables that are at a bound held there.
fn std_errors(context: &Context, estimate: &Estimate) -> Option<BTreeMap<Quantity, f64>> {
    let Estimate { problem, optimum } = estimate;
    let (bounds, size) = (problem.bounds(), optimum.point.len());
    let curvature = |row: usize, column: usize| optimum.local.curvature[row * size + column];
    let inside = |&variable: &usize| {
        let (value, (low, high)) = (optimum.point[variable], bounds[variable]);
        low < value && value < high && curvature(variable, variable) > 0.0
    };
    let free: Vec<usize> = (0..size).filter(inside).collect();
    let pairs = || (free.iter()).flat_map(|&row| free.iter().map(move |&column| (row, column)));
    let information: Vec<f64> = pairs()
        .map(|(row, column)| curvature(row, column))
        .collect();
    let covariance = linalg::invert_positive(&information, free.len())?;
    let count = context.series.observations as f64;
    let noise = optimum.local.mean_square * count / (count - context.size(problem)).max(1.0);

    let model: Smoother<Dual<MAX_VARIABLES>> = problem.smoother(&optimum.point);
    let [alpha, beta, gamma, gamma2, phi, _] = model.parameters.listed();
    let numbers = [alpha, beta, gamma, gamma2, phi, model.level, model.trend];
    let errors = numbers.map(|number| {
        let terms = pairs().zip(&covariance);
        let terms = terms.map(|((row, column), c)| number.slopes[row] * c * number.slopes[column]);
        (noise * terms.sum::<f64>()).sqrt()
    });
    let named = Quantity::ALL.into_iter().zip(errors);
    Some(named.filter(|(_, error)| error.is_normal()).collect())
}
