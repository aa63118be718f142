//! Looks for the best optimum: many starts race, the poor ones drop out, and the winner is shaken.

use std::ops::Range;

use super::climb::{Climb, Slope};
use super::{Design, Settings, starts};
use crate::hmm::Parameters;
use crate::random::{self, Rng};
use crate::{Error, Result, job, parallel};

/// Starts, unless the settings say otherwise.
const STARTS: usize = 18;
/// The steps that a start has taken at each cut.
const HEATS: [usize; 3] = [7, 22, 61];
/// Rounds of splitting and merging states that may fail in a row.
const PATIENCE: usize = 2;
/// A gain in log-likelihood that shows another optimum rather than the same one again.
pub(super) const DISTINCT: f64 = 1e-3;

/// Runs a start for each of `numbers`, halving the field after each heat. Those that cannot reach
/// `goal` are not run to the end.
pub(super) fn race(
    slope: Slope,
    settings: &Settings,
    numbers: Range<usize>,
    goal: f64,
    start: &(dyn Fn(usize, &mut Rng) -> Result<Parameters> + Sync),
) -> Result<Climb> {
    let limit = settings.limit();
    let set_out = |number: usize| {
        let mut climb = Climb::new(
            slope,
            start(number, &mut random::stream(settings.seed, number as u64))?,
        )?;
        climb.run(slope, 1, limit.min(HEATS[0]))?;
        Ok(climb)
    };
    let mut field = survivors(parallel::map(numbers, |number| {
        Ok::<_, Error>(set_out(number))
    })?)?;
    for steps in HEATS[1..].iter().copied().chain([limit]) {
        let places = field.len().div_ceil(2);
        // Climbs at the same height are on the same hill.
        field.dedup_by(|later, earlier| (earlier.height() - later.height()).abs() < DISTINCT);
        field.truncate(places);
        let onward = |mut climb: Climb| {
            Ok::<_, Error>(climb.chase(slope, limit.min(steps), goal).map(|()| climb))
        };
        field = survivors(parallel::map(field, onward)?)?;
    }
    Ok(field.swap_remove(0))
}

/// The climbs that did not fail, best first, or the first failure if all did.
fn survivors(outcomes: Vec<Result<Climb>>) -> Result<Vec<Climb>> {
    job::checkpoint()?;
    let failure = outcomes
        .iter()
        .find_map(|outcome| outcome.as_ref().err().cloned());
    let mut field: Vec<_> = outcomes
        .into_iter()
        .flatten()
        .filter(|climb| climb.height().is_finite())
        .collect();
    field.sort_by(|a, b| b.merit().total_cmp(&a.merit()));
    match field.is_empty() {
        true => Err(failure.unwrap_or_else(no_start)),
        false => Ok(field),
    }
}

pub(super) fn no_start() -> Error {
    Error::Data("no start has a finite likelihood".into())
}

/// The best model of `design` that can be found.
pub(super) fn search(design: &Design, slope: Slope, settings: &Settings) -> Result<Climb> {
    let count = settings.restarts.unwrap_or(STARTS).max(1);
    let mut best = race(
        slope,
        settings,
        0..count,
        f64::NEG_INFINITY,
        &|number, rng| starts::guessed(design, slope, number, rng),
    )?;
    if design.states == 1 || !design.is_anonymous(slope.data.labels.is_some()) || count == 1 {
        return Ok(best);
    }
    let (trials, mut failures) = ((count / 3).max(2), 0);
    for round in 0..design.states + PATIENCE {
        let numbers = count + round * trials..count + (round + 1) * trials;
        let goal = best.merit();
        match race(slope, settings, numbers, goal, &|_, rng| {
            Ok(starts::reseated(&best, slope.learner, rng))
        }) {
            Err(Error::Interrupted) => return Err(Error::Interrupted),
            Ok(challenger) if challenger.merit() > goal + DISTINCT => {
                (best, failures) = (challenger, 0)
            }
            _ => failures += 1,
        }
        if failures == PATIENCE {
            break;
        }
    }
    Ok(best)
}
