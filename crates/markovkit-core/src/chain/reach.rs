//! Whether and when a sequence gets somewhere: to a goal, to chosen states, or to its end.

use super::Chain;
use super::memory::Memory;
use super::model::Walk;
use super::solve::System;
use super::sparse::dot;
use crate::Result;

/// Each state's prospects of reaching a target.
#[derive(Debug, Clone, PartialEq)]
pub struct Reach {
    /// The chance of reaching it before the sequence ends.
    pub probability: Vec<f64>,
    /// The expected moves until then, among sequences that reach it; NaN where none does.
    pub steps: Vec<f64>,
    /// The chance for a new sequence.
    pub rate: f64,
}

impl Chain {
    /// The chance that a visit to each history is the one at which the sequence converts.
    pub(super) fn conversion_rewards(&self) -> Vec<f64> {
        let reward = |history: usize| match self.counts.endings()[history].conversions {
            _ if self.is_goal(self.counts.last_state(history)) => 1.0,
            0.0 => 0.0,
            conversions => conversions / self.outcomes(history),
        };
        (0..self.counts.histories()).map(reward).collect()
    }

    /// Each state's prospects of converting. A conversion that is no state counts as one move.
    pub fn conversion(&self) -> Result<Reach> {
        self.reach(
            &self.journey()?,
            &self.conversion_rewards(),
            &self.rules.goals,
        )
    }

    /// Each state's prospects of reaching any of `targets`, which ascend.
    pub fn hitting(&self, targets: &[u32]) -> Result<Reach> {
        let walk = self.journey_until(targets)?;
        self.reach(&walk, &marks(&walk, targets), targets)
    }

    /// Each state's expected moves to any of `targets` if the sequence goes on, among sequences
    /// that get there: the mean first-passage times.
    pub fn passage_steps(&self, targets: &[u32]) -> Result<Vec<f64>> {
        let walk = Memory::new(self)?.onward()?.stopped_at(targets);
        let (chances, moves) = chances_and_moves(&walk, &marks(&walk, targets), targets)?;
        // The first nodes are the states themselves, with nothing known of what came before.
        let steps = moves
            .iter()
            .zip(chances)
            .map(|(moves, chance)| moves / chance);
        Ok(steps.take(self.counts.states()).collect())
    }

    /// Each state's expected moves until its sequence ends; infinite if it may never end.
    pub fn remaining_steps(&self) -> Result<Vec<f64>> {
        let walk = self.journey()?;
        let system = walk.system()?;
        let moving = (0..walk.state.len()).map(|node| walk.moves.total(node));
        let mut steps = system.expected(&Vec::from_iter(moving))?;
        let components = &system.components;
        for component in 0..components.len() {
            let is_endless = |(_, next): (u32, u32)| steps[next as usize].is_infinite();
            if system.is_closed(component)
                || components.exits(&walk.moves, component).any(is_endless)
            {
                let members = components.members(component).iter();
                members.for_each(|&node| steps[node as usize] = f64::INFINITY);
            }
        }
        Ok(self.average(steps))
    }

    fn reach(&self, walk: &Walk<'_>, rewards: &[f64], targets: &[u32]) -> Result<Reach> {
        let (chances, moves) = chances_and_moves(walk, rewards, targets)?;
        let rate = dot(&walk.start, &chances).min(1.0);
        let probability = self.average(chances);
        let steps = self.average(moves).into_iter().zip(&probability);
        Ok(Reach {
            steps: steps.map(|(moves, chance)| moves / chance).collect(),
            probability,
            rate,
        })
    }
}

/// 1 for the nodes of `states`, and 0 for the others.
fn marks(walk: &Walk<'_>, states: &[u32]) -> Vec<f64> {
    let mark = |state| f64::from(states.binary_search(state).is_ok());
    walk.state.iter().map(mark).collect()
}

/// Each node's chance of stopping in the way whose chances are `rewards`.
pub(super) fn chances(walk: &Walk<'_>, system: &System<'_>, rewards: &[f64]) -> Result<Vec<f64>> {
    let is_closed = |component| system.is_closed(component);
    if walk.leak == rewards && !(0..system.components.len()).any(is_closed) {
        return Ok(vec![1.0; rewards.len()]);
    }
    let chances = system.expected(rewards)?.into_iter();
    Ok(chances.map(|chance| chance.min(1.0)).collect())
}

/// Each node's chance of success, and its expected moves with those of failures counted as zero.
fn chances_and_moves(
    walk: &Walk<'_>,
    rewards: &[f64],
    targets: &[u32],
) -> Result<(Vec<f64>, Vec<f64>)> {
    let system = walk.system()?;
    let chances = chances(walk, &system, rewards)?;
    let on_the_way = chances.iter().zip(marks(walk, targets));
    let on_the_way = on_the_way.map(|(chance, arrived)| chance * (1.0 - arrived));
    let moves = system.expected(&Vec::from_iter(on_the_way))?;
    Ok((chances, moves))
}
