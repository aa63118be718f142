//! Counts from one reading of the data, and sums of counts.

use markovkit_core::chain::{self as core, Rules, Tally};
use markovkit_core::job;

use super::read::{Input, Sink, Vocabulary};
use super::round::{Round, Sought};
use super::{Chain, ChainOptions};
use crate::Result;
use crate::data::Intake;
use crate::labels::Interner;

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
        super::names::check_names(&self.names)?;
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
    let sorted = names.sort((0..names.len() as u32).filter(is_used), job::checkpoint)?;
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
