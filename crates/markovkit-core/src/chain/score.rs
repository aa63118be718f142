//! How likely a sequence is, with Witten-Bell smoothing so that nothing new is impossible.
//!
//! After a history with `total` moves to `kinds` different states, a state that followed it
//! `count` times has the chance (count + kinds * shorter) / (total + kinds), where `shorter` is its
//! chance after the next shorter history. Below all histories lie the states' own frequencies, and
//! below those an equal chance for each state and for one never seen.

use super::histories::pad;
use super::memory::Memory;
use super::{Chain, MAX_ORDER};
use crate::{Result, job};

/// How well a chain explains one sequence.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Score {
    /// Of its entry and its moves, given that it went on for as long as it did.
    pub log_likelihood: f64,
    /// Its moves that the chain never saw, and its first state if that is new.
    pub unseen: usize,
}

/// What followed one history.
#[derive(Clone, Copy)]
pub(super) struct Followers {
    total: f64,
    kinds: f64,
}

impl Followers {
    fn new(counts: &[f64]) -> Self {
        Self {
            total: counts.iter().sum(),
            kinds: counts.iter().filter(|&&count| count > 0.0).count() as f64,
        }
    }

    /// The smoothed chance of a state seen `count` times, if `held_out` of those are forgotten.
    pub fn chance(self, count: f64, shorter: f64, held_out: f64) -> f64 {
        let kinds = self.kinds - f64::from(held_out > 0.0 && count <= held_out);
        if kinds == 0.0 {
            return shorter;
        }
        (count - held_out + kinds * shorter) / (self.total - held_out + kinds)
    }
}

/// Scores sequences under one chain.
pub struct Scorer<'a> {
    chain: &'a Chain,
    pub(super) memory: Memory<'a>,
    /// For each order, what followed each history.
    pub(super) followers: Vec<Vec<Followers>>,
    visits: Vec<f64>,
    all_visits: Followers,
    all_entries: Followers,
}

impl<'a> Scorer<'a> {
    /// Prepares to score with `chain`.
    pub fn new(chain: &'a Chain) -> Result<Self> {
        let memory = Memory::new(chain)?;
        let followers = memory.levels.iter().map(|counts| {
            job::checkpoint()?;
            let rows = (0..counts.histories()).map(|history| counts.moves().values(history));
            Ok(rows.map(Followers::new).collect())
        });
        let followers = followers.collect::<Result<_>>()?;
        job::checkpoint()?;
        let visits = chain
            .counts
            .by_state(|history| chain.counts.visits(history));
        Ok(Self {
            chain,
            followers,
            memory,
            all_visits: Followers::new(&visits),
            all_entries: Followers::new(chain.counts.entries()),
            visits,
        })
    }

    /// A state's chance when nothing is known of what came before.
    pub(super) fn frequency(&self, state: u32, held_out: f64) -> f64 {
        let visits = self.visits.get(state as usize).copied().unwrap_or(0.0);
        let equal = 1.0 / (self.visits.len() + 1) as f64;
        self.all_visits.chance(visits, equal, held_out.min(visits))
    }

    /// Scores a sequence. A code that the chain lacks stands for a state that it never saw.
    pub fn score(&self, states: &[u32]) -> Score {
        let mut score = Score::default();
        // Rates without counts cannot be weighed against a shorter history, and stand as given.
        let smooth =
            |followers: Followers, count: f64, shorter: f64| match self.chain.rules.rates_only {
                true if count == 0.0 => 0.0,
                true => count / followers.total,
                false => followers.chance(count, shorter, 0.0),
            };
        // One logarithm serves many steps, as long as their product is far from underflow.
        let mut product = 1.0;
        for (step, &state) in states.iter().enumerate() {
            let mut chance = self.frequency(state, 0.0);
            let mut is_seen = step == 0 && (state as usize) < self.visits.len();
            if step == 0 {
                let entries = self.chain.counts.entries().get(state as usize);
                chance = smooth(self.all_entries, entries.copied().unwrap_or(0.0), chance);
            } else {
                let padded;
                let recent = if step >= self.followers.len() {
                    &states[..step]
                } else {
                    padded = pad(&states[..step]);
                    &padded[MAX_ORDER - step - 1..]
                };
                let levels = self.memory.levels.iter().zip(&self.followers);
                for (counts, followers) in levels.take(recent.len()) {
                    let Some(history) = counts.find(&recent[recent.len() - counts.order()..])
                    else {
                        chance = smooth(Followers::new(&[]), 0.0, chance);
                        break;
                    };
                    let count = counts.moves().get(history, state);
                    is_seen |= count > 0.0;
                    chance = smooth(followers[history], count, chance);
                }
            }
            score.unseen += usize::from(!is_seen);
            if product * chance < 1e-200 {
                score.log_likelihood += f64::ln(std::mem::replace(&mut product, 1.0)) + chance.ln();
            } else {
                product *= chance;
            }
        }
        score.log_likelihood += product.ln();
        score
    }
}
