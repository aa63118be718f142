//! How the conversion rate answers to the rate of one move.
//!
//! A move's rate is its share of all visits to its state. When it changes, everything else that
//! can follow the state, leaving included, gives way in proportion. Both questions go by the chain
//! of order 1.

use std::borrow::Cow;

use super::reach::chances;
use super::sparse::dot;
use super::{Chain, Sparse};
use crate::{Error, Result, parallel};

/// What one move means for the conversion rate.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Sensitivity {
    /// The state that the move leaves.
    pub from: u32,
    /// The state that it reaches.
    pub to: u32,
    /// Its rate.
    pub rate: f64,
    /// The derivative of the conversion rate by its rate.
    pub effect: f64,
    /// The percentage by which conversions change when its rate grows by one percent.
    pub elasticity: f64,
}

/// The answer to a what-if question.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct WhatIf {
    /// The move's rate as it is.
    pub old_rate: f64,
    /// The conversion rate as it is.
    pub before: f64,
    /// The conversion rate after the change.
    pub after: f64,
}

impl Chain {
    /// Every move's effect on the conversion rate, largest elasticity first.
    pub fn sensitivity(&self) -> Result<Vec<Sensitivity>> {
        let chain = self.first_order()?;
        let walk = chain.journey()?;
        let system = walk.system()?;
        let chances = chances(&walk, &system, &chain.conversion_rewards())?;
        let (visits, overall) = (system.visits(&walk.start)?, dot(&walk.start, &chances));
        let sensitivity = |(from, to, rate): (u32, u32, f64)| {
            let (here, there) = (chances[from as usize], chances[to as usize]);
            // Where nothing else follows, what the move gives up leaves.
            let gain = if rate < 1.0 {
                (there - here) / (1.0 - rate)
            } else {
                there
            };
            let effect = visits[from as usize] * gain;
            Sensitivity {
                from,
                to,
                rate,
                effect,
                elasticity: if overall > 0.0 {
                    effect * rate / overall
                } else {
                    0.0
                },
            }
        };
        let mut moves = Vec::from_iter(walk.moves.cells().map(sensitivity));
        parallel::sort_by(&mut moves, |one, other| {
            other.elasticity.abs().total_cmp(&one.elasticity.abs())
        })?;
        Ok(moves)
    }

    /// The conversion rate if the move from `from` to `to` had the rate `rate`, from 0 to 1.
    pub fn what_if(&self, from: u32, to: u32, rate: f64) -> Result<WhatIf> {
        if self.is_goal(from) || self.is_absorbing(from) {
            return Err(Error::Model(
                "no move leaves a goal or an absorbing state".into(),
            ));
        }
        let chain = self.first_order()?;
        let (mut walk, mut rewards) = (chain.journey()?, chain.conversion_rewards());
        let before = dot(&walk.start, &chances(&walk, &walk.system()?, &rewards)?);
        let row = from as usize;
        let old_rate = walk.moves.get(row, to);
        let others = walk.moves.row(row).filter(|cell| cell.0 != to);
        let rest = others.fold(walk.leak[row], |sum, cell| sum + cell.1);
        let scale = if rest > 0.0 { (1.0 - rate) / rest } else { 0.0 };
        walk.leak[row] = if rest > 0.0 {
            walk.leak[row] * scale
        } else {
            1.0 - rate
        };
        rewards[row] *= scale;
        let kept = walk
            .moves
            .cells()
            .filter(|cell| (cell.0, cell.1) != (from, to));
        let changed = kept.map(|(source, target, chance)| {
            (
                source,
                target,
                if source == from {
                    chance * scale
                } else {
                    chance
                },
            )
        });
        walk.moves = Cow::Owned(Sparse::from_cells(
            rewards.len(),
            changed.chain([(from, to, rate)]),
        ));
        let after = dot(&walk.start, &chances(&walk, &walk.system()?, &rewards)?);
        Ok(WhatIf {
            old_rate,
            before,
            after,
        })
    }
}
