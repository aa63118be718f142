//! Credit for conversions, by what would be lost without each state.

mod lanes;

use super::model::Walk;
use super::reach::chances;
use super::solve::{System, normalised};
use super::sparse::dot;
use super::{Chain, Credit};
use crate::{Result, job, parallel};

/// Up to this many states times moves, a solve for each state takes no time to speak of.
const LITTLE_WORK: usize = 1 << 21;

/// The conversions and the value that a sequence loses, on average, if a state is removed.
type Loss = [f64; 2];

/// What one state is credited with.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Attribution {
    /// The share of conversions that would be lost if sequences ended on reaching the state.
    pub removal_effect: f64,
    /// Its part of all conversions and of their value, in proportion to what would be lost.
    pub credit: Credit,
}

impl Chain {
    /// All conversions that were counted, or the moves into a goal where only moves were.
    pub fn conversions(&self) -> Credit {
        let mut total = Credit::default();
        (self.counts.touches().iter()).for_each(|touches| total.add(touches.first, 1.0));
        if self.counts.touches().is_empty() {
            let arrives = |cell: &(u32, u32, f64)| {
                self.is_goal(cell.1) && !self.is_goal(self.counts.last_state(cell.0 as usize))
            };
            let arrivals = self.counts.moves().cells().filter(arrives);
            total.conversions = arrivals.fold(0.0, |sum, cell| sum + cell.2);
            total.value = total.conversions;
        }
        total
    }

    /// Shares all conversions and their value among `states`, none of which is a goal.
    pub fn attribution(&self, states: &[u32]) -> Result<Vec<Attribution>> {
        let walk = self.journey()?;
        let system = walk.system()?;
        let chances = chances(&walk, &system, &self.conversion_rewards())?;
        let values = if self.counts.touches().is_empty() {
            chances.clone()
        } else {
            let reward = |history: usize| match self.counts.endings()[history].value {
                0.0 => 0.0,
                value => value / self.outcomes(history),
            };
            system.expected(&Vec::from_iter((0..chances.len()).map(reward)))?
        };
        let losses = self.losses(&walk, &system, states, [&chances, &values])?;
        let rate = dot(&walk.start, &chances);
        let total = match self.rules.rates_only {
            true => Credit {
                conversions: rate,
                value: rate,
            },
            false => self.conversions(),
        };
        let shares = |of: usize| normalised(losses.iter().map(|lost| lost[of]).collect());
        let (by_count, by_value) = (shares(0), shares(1));
        let attribution = |(index, &[lost, _]): (usize, &Loss)| Attribution {
            removal_effect: if lost > 0.0 {
                (lost / rate).min(1.0)
            } else {
                0.0
            },
            credit: Credit {
                conversions: by_count[index] * total.conversions,
                value: by_value[index] * total.value,
            },
        };
        Ok(losses.iter().enumerate().map(attribution).collect())
    }

    /// Sweeps for many states at once where that promises to be quickest, and solves for the rest.
    fn losses(
        &self,
        walk: &Walk<'_>,
        system: &System<'_>,
        states: &[u32],
        prospects: [&[f64]; 2],
    ) -> Result<Vec<Loss>> {
        let is_first_order = self.counts.order() == 1;
        let is_direct = states.len() * walk.moves.stored() <= LITTLE_WORK
            || (is_first_order && system.favours_factors(states.len().div_ceil(lanes::LANES))?);
        let swept = match is_direct {
            true => vec![None; states.len()],
            false => lanes::losses(walk, system, states, prospects)?,
        };
        let unsettled = states.iter().zip(&swept).filter(|state| state.1.is_none());
        let unsettled = Vec::from_iter(unsettled.map(|state| *state.0));
        let mut solved = match is_first_order && !unsettled.is_empty() {
            true => first_order_losses(walk, system, &unsettled, prospects)?,
            false => higher_order_losses(walk, &unsettled, prospects)?,
        }
        .into_iter();
        Ok(swept
            .into_iter()
            .filter_map(|loss| loss.or_else(|| solved.next()))
            .collect())
    }
}

/// The chance of reaching each state, times each of its `prospects`. That chance is its visits
/// from the start over its visits from itself, so one factorisation serves all states.
fn first_order_losses(
    walk: &Walk<'_>,
    system: &System<'_>,
    states: &[u32],
    prospects: [&[f64]; 2],
) -> Result<Vec<Loss>> {
    let (returns, visits) = (system.returns(states)?, system.visits(&walk.start)?);
    let loss = |(&state, returns): (&u32, f64)| {
        prospects.map(|prospects| visits[state as usize] / returns * prospects[state as usize])
    };
    Ok(states.iter().zip(returns).map(loss).collect())
}

/// The same where a state is many nodes, and it matters which of them is reached first.
fn higher_order_losses(
    walk: &Walk<'_>,
    states: &[u32],
    prospects: [&[f64]; 2],
) -> Result<Vec<Loss>> {
    parallel::map(states.iter().enumerate(), |(done, &state)| {
        job::progress("attribution", done as u64, Some(states.len() as u64));
        let mut arrivals = walk.stopped_at(&[state]).system()?.visits(&walk.start)?;
        let elsewhere = arrivals
            .iter_mut()
            .zip(&walk.state)
            .filter(|node| *node.1 != state);
        elsewhere.for_each(|(arrivals, _)| *arrivals = 0.0);
        Ok(prospects.map(|prospects| dot(&arrivals, prospects)))
    })
}
