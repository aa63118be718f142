//! From counts to a chain.

use markovkit_core::chain::{self as core, Counts, Rules};

use super::build::{assumed_start, rates};
use super::count::{Shard, count};
use super::names::{codes, goals};
use super::round::{Round, Sought};
use super::{Chain, ChainOptions, Ends, Layout, roll_up};
use crate::data::Intake;
use crate::{Data, Error, Result};

/// What the counts of all the data lead to.
#[derive(Debug, Clone)]
pub enum Merged {
    /// The fitted chain.
    Chain(Box<Chain>),
    /// The data must be counted again, in this round.
    Again(Box<Round>),
}

impl Shard {
    /// What the sum of all shards leads to, given the `options` and `round` they were counted with.
    ///
    /// However the data was cut, the chain is the same but for rounding in sums of fractions:
    /// values, and linear credit.
    pub fn conclude(self, options: &ChainOptions, round: &Round) -> Result<Merged> {
        let mut chain = self.chain.ok_or_else(|| nothing_left(&self.intake))?;
        let settled = round.reading(options)?;
        (chain.recipe, chain.reading) = (settled.recipe, settled.reading);
        chain.intake = Intake {
            notes: settled.notes,
            ..self.intake
        };
        let mut next = round.clone();
        match round.seeks(options) {
            Sought::Codes => next.codes = Some(chain.states().map(String::from).collect()),
            Sought::Visits => next.fold_rare(&chain, options),
            Sought::Moves => return Ok(Merged::Chain(chain.with_options(options)?.into())),
        }
        Ok(Merged::Again(next.into()))
    }
}

impl Chain {
    /// Learns a chain from `data`, or adds up the counts of saved chains if that is what it holds.
    pub fn fit(data: &Data<'_>, options: &ChainOptions) -> Result<Self> {
        if let Some(chain) = roll_up::of_files(data, options)? {
            return Ok(chain);
        }
        let (input, mut round) = Round::open(data, options)?;
        loop {
            match count(&input, options, &round)?.conclude(options, &round)? {
                Merged::Chain(chain) => return Ok(*chain),
                Merged::Again(next) => round = *next,
            }
        }
    }

    /// Reads bare counts as `options` say.
    fn with_options(mut self, options: &ChainOptions) -> Result<Self> {
        let (states, layout) = (&self.states, self.recipe.layout);
        let rules = Rules {
            cut: options.ends == Some(Ends::Cut),
            rates_only: layout == Layout::Probabilities,
            goals: goals(&options.goal, states, "--goal")?,
            absorbing: codes(&options.absorbing, states, "--absorbing")?,
        };
        if layout.is_matrix() {
            let (mut moves, mut how) = (
                self.core.counts.into_moves(),
                "in proportion to each state's moves",
            );
            if rules.rates_only {
                (moves, how) = (
                    rates(moves, states, true).map_err(Error::data)?,
                    "equally in each state",
                );
            }
            let mut start = vec![0.0; states.len()];
            for state in codes(&options.start, states, "--start")? {
                start[state as usize] = 1.0;
            }
            if options.start.is_empty() {
                start = assumed_start(&moves, &rules);
                let note = format!("Sequences are taken to begin {how}; --start overrides that.");
                self.intake.notes.push(note);
            }
            self.core.counts = Counts::from_moves(moves, start);
        }
        self.core.rules = rules;
        self.with_best_order(options.orders())?
            .smoothed(options.smoothing)
    }

    /// Shortens a chain, counted at the last of `orders`, to the best of them.
    pub(super) fn with_best_order(
        mut self,
        orders: std::ops::RangeInclusive<usize>,
    ) -> Result<Self> {
        if orders.start() < orders.end() {
            self.selection = self.core.candidates(*orders.start())?;
            let best = core::best_order(&self.selection).unwrap_or(*orders.start());
            self.core.counts = self.core.counts.shortened(best)?.into_owned();
        }
        Ok(self)
    }
}

pub(super) fn nothing_left(intake: &Intake) -> Error {
    let losses = intake
        .losses()
        .map_or(String::new(), |losses| format!(". {losses}"));
    Error::data(format!("the data has no row that can be used{losses}"))
}
