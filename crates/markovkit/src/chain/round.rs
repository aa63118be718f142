//! The readings of the data that a fit takes.

use serde::{Deserialize, Serialize};

use super::read::{Input, Period, Settled, by_position, paired, settle};
use super::{Chain, ChainOptions, Layout};
use crate::labels::Interner;
use crate::{Data, Result};

/// How to read the data, and what earlier readings of all of it have found.
///
/// Bare labels take a reading to find the codes, and folding one to find the common states.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Round {
    pub(super) settled: Settled,
    /// The codes in the data, in their order.
    pub(super) codes: Option<Vec<String>>,
    /// The states that are not folded.
    pub(super) kept: Option<Vec<String>>,
}

/// What a reading is to find.
#[derive(PartialEq)]
pub(super) enum Sought {
    Codes,
    Visits,
    Moves,
}

impl Round {
    /// Opens `data`, and settles how it is read.
    pub(super) fn open<'a>(data: &Data<'a>, options: &ChainOptions) -> Result<(Input<'a>, Self)> {
        let (input, mut settled) = settle(data, options.recipe(), None, options.layout)?;
        let has_columns = matches!(input, Input::Table(_))
            && !matches!(settled.recipe.layout, Layout::Lines | Layout::AccessLog);
        let style = settled.reading.time_style.as_ref();
        options.check(&settled.recipe, style.is_some(), has_columns)?;
        if let Some(style) = style {
            let (since, until) = (options.since.as_deref(), options.until.as_deref());
            settled.period = Period::new(since, until, options.outside, style)?;
        }
        let (codes, kept) = (None, None);
        Ok((
            input,
            Self {
                settled,
                codes,
                kept,
            },
        ))
    }

    pub(super) fn seeks(&self, options: &ChainOptions) -> Sought {
        let folds = options.min_visits.is_some() || options.max_states.is_some();
        if paired(&options.labels).is_none() && self.codes.is_none() {
            Sought::Codes
        } else if folds && self.kept.is_none() {
            Sought::Visits
        } else {
            Sought::Moves
        }
    }

    /// How this round reads the data: with the names and the goal, once codes have their names.
    pub(super) fn reading(&self, options: &ChainOptions) -> Result<Settled> {
        let mut settled = self.settled.clone();
        let Settled { recipe, listed, .. } = &mut settled;
        recipe.goal.clone_from(&options.goal);
        if self.seeks(options) == Sought::Codes {
            (recipe.labels, recipe.group, recipe.goal) = Default::default();
            listed.retain(|_| recipe.layout.is_matrix());
        } else if let Some(codes) = &self.codes {
            (recipe.labels, *listed) = (by_position(&options.labels, codes)?, codes.clone());
        } else if !options.labels.is_empty() {
            let pairs = options
                .labels
                .iter()
                .filter_map(|pair| pair.split_once('='));
            *listed = pairs.map(|(code, _)| code.into()).collect();
        }
        Ok(settled)
    }

    /// Finds the states that stay, and names one more for all the rest.
    pub(super) fn fold_rare(&mut self, chain: &Chain, options: &ChainOptions) {
        let (counts, states) = (chain.counts(), &chain.states);
        let mut kept: Interner = options
            .goal
            .iter()
            .chain(&options.absorbing)
            .chain(&options.start)
            .collect();
        let mut common = Vec::from_iter(0..states.len());
        let visits = counts.by_state(|state| counts.visits(state));
        common.sort_by(|&one, &other| visits[other].total_cmp(&visits[one]));
        common.retain(|&state| visits[state] >= options.min_visits.unwrap_or(0) as f64);
        let most = options.max_states.unwrap_or(usize::MAX);
        if common.len() == states.len() && states.len() <= most {
            self.kept = Some(Vec::new());
            return;
        }
        for state in common {
            if kept.len() + 1 < most {
                kept.intern(states.label(state as u32));
            }
        }
        let mut other = String::from("(other)");
        while states.find(&other).is_some() {
            other = format!("({other})");
        }
        kept.intern(&other);
        self.kept = Some(kept.labels().map(String::from).collect());
        self.settled.recipe.other = Some(other);
    }
}
