//! Counts from one reading of the data, and sums of counts.

use markovkit_core::chain::{self as core, Rules, Tally};
use markovkit_core::{job, parallel};
use serde::{Deserialize, Serialize};

use super::read::{Input, Period, Settled, Sink, Vocabulary, by_position, paired, settle};
use super::{Chain, ChainOptions, Layout};
use crate::data::Intake;
use crate::labels::{Interner, natural};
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
}

/// The counts of some data, before they are a model.
#[derive(Debug, Clone, Default)]
pub struct Shard {
    /// Nothing but counts and states, and `None` if no row could be used.
    pub(super) chain: Option<Chain>,
    pub(super) intake: Intake,
    /// The states that come first, in this order.
    pub(super) listed: Vec<String>,
}

pub(super) fn count(input: &Input<'_>, options: &ChainOptions, round: &Round) -> Result<Shard> {
    let settled = round.reading(options)?;
    let (recipe, naming) = (&settled.recipe, settled.recipe.naming()?);
    let listed = Vec::from_iter(
        settled
            .listed
            .iter()
            .map(|label| naming.name(label).to_owned()),
    );
    let known = round.kept.iter().flatten().chain(&recipe.goal).collect();
    let vocabulary = Vocabulary::new(naming, known, recipe.other.as_deref());
    let order = match round.seeks(options) {
        Sought::Moves => *options.orders().end(),
        _ => 1,
    };
    let read = settled.read(input, &vocabulary, &|| Sink::Count(Tally::new(order)))?;
    let Sink::Count(tally) = read.sink else {
        unreachable!("the sink stays the one it was made")
    };
    let names = vocabulary.into_names();
    let (mut used, mut chain) = (tally.visited(names.len()), None);
    if used.contains(&true) {
        // A table of moves has the states that it lists, even if no move touches them.
        let codes = listed.iter().filter_map(|name| names.find(name));
        codes.for_each(|code| used[code as usize] |= recipe.layout.is_matrix());
        chain = Some(Chain {
            visitors: read.visitors,
            ..finish(tally, &names, &used, &listed)?
        });
    }
    let intake = read.intake;
    Ok(Shard {
        chain,
        intake,
        listed,
    })
}

/// The counts of several chains of one order, as they are added up.
pub(super) struct Sum {
    tally: Tally,
    names: Interner,
}

impl Sum {
    pub fn new(order: usize) -> Self {
        Self {
            tally: Tally::new(order),
            names: Interner::default(),
        }
    }

    pub fn order(&self) -> usize {
        self.tally.order()
    }

    pub fn add(&mut self, chain: &Chain) -> Result<()> {
        let codes = Vec::from_iter(chain.states().map(|name| self.names.intern(name)));
        super::check_names(&self.names)?;
        Ok(self.tally.absorb(chain.counts(), &codes)?)
    }

    /// The bare chain of all the counts, with the `listed` states first.
    pub fn finish(self, listed: &[String]) -> Result<Chain> {
        finish(
            self.tally,
            &self.names,
            &vec![true; self.names.len()],
            listed,
        )
    }
}

/// The bare chain of a tally, with the `used` states in canonical order: the `listed` ones first,
/// as they are listed, and the others in their natural order.
fn finish(tally: Tally, names: &Interner, used: &[bool], listed: &[String]) -> Result<Chain> {
    let is_used = |&code: &u32| used[code as usize];
    let mut sorted = Vec::from_iter((0..names.len() as u32).filter(is_used));
    parallel::sort_by(&mut sorted, |&one, &other| {
        natural(names.label(one), names.label(other))
    })?;
    let (mut ranks, mut states) = (
        vec![u32::MAX; names.len()],
        Interner::with_capacity(sorted.len()),
    );
    let listed = listed.iter().filter_map(|name| names.find(name));
    for code in listed.filter(is_used).chain(sorted) {
        job::checkpoint_at(states.len())?;
        ranks[code as usize] = states.intern(names.label(code));
    }
    let (counts, rules) = (tally.finish(&ranks)?, Rules::default());
    Ok(Chain::new_bare(core::Chain { counts, rules }, states))
}
