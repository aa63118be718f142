//! Counting data into a chain.

use markovkit_core::chain::{self as core, Counts, Rules, Tally};
use markovkit_io::names::{quoted, suggest};

use super::build::{assumed_start, rates};
use super::read::{Input, Period, Settled, Sink, Vocabulary, by_position, paired, settle};
use super::recipe::Recipe;
use super::{Chain, ChainOptions, Ends, Layout, roll_up};
use crate::data::Intake;
use crate::labels::Interner;
use crate::{Data, Error, Result};

/// Counts with their states in canonical order.
struct Counted {
    counts: Counts,
    states: Interner,
    intake: Intake,
    visitors: Option<u64>,
}

impl Chain {
    /// Learns a chain from `data`, or adds up the counts of saved chains if that is what it holds.
    pub fn fit(data: &Data<'_>, options: &ChainOptions) -> Result<Self> {
        if let Some(chain) = roll_up::of_files(data, options)? {
            return Ok(chain);
        }
        let mut settled = settle(data, options.recipe(), None, options.layout)?;
        let has_columns = matches!(settled.input, Input::Table(_))
            && !matches!(settled.recipe.layout, Layout::Lines | Layout::AccessLog);
        options.check(
            &settled.recipe,
            settled.reading.time_style.is_some(),
            has_columns,
        )?;
        if let Some(style) = &settled.reading.time_style {
            settled.period = Period::new(
                options.since.as_deref(),
                options.until.as_deref(),
                options.outside,
                style,
            )?;
        }
        name_codes(&mut settled, &options.labels)?;
        let known = match options.min_visits.is_some() || options.max_states.is_some() {
            true => fold_rare(&mut settled, options)?,
            false => settled.recipe.goal.iter().collect(),
        };
        let Counted {
            mut counts,
            states,
            mut intake,
            visitors,
        } = count(&settled, known, *options.orders().end())?;
        let Settled {
            reading, recipe, ..
        } = settled;
        let rules = Rules {
            cut: options.ends == Some(Ends::Cut),
            rates_only: recipe.layout == Layout::Probabilities,
            goals: goals(&recipe.goal, &states, "--goal")?,
            absorbing: codes(&options.absorbing, &states, "--absorbing")?,
        };
        if recipe.layout.is_matrix() {
            let moves = counts.into_moves();
            let moves = if rules.rates_only {
                rates(moves, &states, true).map_err(Error::data)?
            } else {
                moves
            };
            let mut start = vec![0.0; states.len()];
            codes(&options.start, &states, "--start")?
                .into_iter()
                .for_each(|state| start[state as usize] = 1.0);
            if options.start.is_empty() {
                start = assumed_start(&moves, &rules);
                let how = if rules.rates_only {
                    "equally in each state"
                } else {
                    "in proportion to each state's moves"
                };
                intake.notes.push(format!(
                    "Sequences are taken to begin {how}; --start overrides that."
                ));
            }
            counts = Counts::from_moves(moves, start);
        }
        let chain = Self {
            recipe,
            reading,
            intake,
            visitors,
            ..Self::new_bare(core::Chain { counts, rules }, states)
        };
        chain
            .with_best_order(options.orders())?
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
            self.core.counts = self.core.counts.shortened(best).into_owned();
        }
        Ok(self)
    }
}

/// The codes of `names`, ascending.
pub(super) fn codes(names: &[String], states: &Interner, option: &str) -> Result<Vec<u32>> {
    let mut codes: Vec<u32> = names
        .iter()
        .map(|name| code(name, states, option))
        .collect::<Result<_>>()?;
    codes.sort_unstable();
    codes.dedup();
    Ok(codes)
}

pub(super) fn code(name: &str, states: &Interner, option: &str) -> Result<u32> {
    states.find(name).ok_or_else(|| {
        let choices = suggest(name, &Vec::from_iter(states.labels()));
        Error::data(format!(
            "{option} names {}, which is none of the states; {choices}",
            quoted(name)
        ))
    })
}

/// The goals that were reached. Some may not have been, in a short period, but one must.
pub(super) fn goals(names: &[String], states: &Interner, option: &str) -> Result<Vec<u32>> {
    let reached = Vec::from_iter(
        names
            .iter()
            .filter(|goal| states.find(goal).is_some())
            .cloned(),
    );
    codes(
        if reached.is_empty() { names } else { &reached },
        states,
        option,
    )
}

pub(super) fn nothing_left(intake: &Intake) -> Error {
    let losses = intake
        .losses()
        .map_or(String::new(), |losses| format!(". {losses}"));
    Error::data(format!("the data has no row that can be used{losses}"))
}

/// Finishes a tally with the `used` states in canonical order: the `listed` ones first, as they
/// are listed, and the others in their natural order.
pub(super) fn finish(
    tally: Tally,
    names: &Interner,
    used: &[bool],
    listed: &[u32],
) -> (Counts, Interner) {
    let (mut ranks, mut states) = (
        vec![u32::MAX; names.len()],
        Interner::with_capacity(names.len()),
    );
    for code in listed
        .iter()
        .copied()
        .chain(names.sorted())
        .filter(|&code| used[code as usize])
    {
        ranks[code as usize] = states.intern(names.label(code));
    }
    (tally.finish(&ranks), states)
}

fn count(settled: &Settled<'_>, known: Interner, order: usize) -> Result<Counted> {
    let (recipe, naming) = (&settled.recipe, settled.recipe.naming()?);
    let vocabulary = Vocabulary::new(recipe.naming()?, known, recipe.other.as_deref());
    let read = settled.read(&vocabulary, &|| Sink::Count(Tally::new(order)))?;
    let Sink::Count(tally) = read.sink else {
        unreachable!("the sink stays the one it was made")
    };
    let names = vocabulary.into_names();
    let listed = Vec::from_iter(
        settled
            .listed
            .iter()
            .filter_map(|label| names.find(naming.name(label))),
    );
    let mut used = tally.visited(names.len());
    if !used.contains(&true) {
        return Err(nothing_left(&read.intake));
    } else if recipe.layout.is_matrix() {
        listed.iter().for_each(|&code| used[code as usize] = true);
    }
    let (counts, states) = finish(tally, &names, &used, &listed);
    Ok(Counted {
        counts,
        states,
        intake: read.intake,
        visitors: read.visitors,
    })
}

/// Pairs the user's `labels` with codes. Bare names need a first reading, to see which codes there are.
fn name_codes(settled: &mut Settled<'_>, labels: &[String]) -> Result<()> {
    if labels.is_empty() {
        return Ok(());
    } else if paired(labels).is_some() {
        settled.listed = labels
            .iter()
            .filter_map(|pair| Some(pair.split_once('=')?.0.into()))
            .collect();
        return Ok(());
    }
    let recipe = settled.recipe.clone();
    (
        settled.recipe.labels,
        settled.recipe.group,
        settled.recipe.goal,
    ) = Default::default();
    if !recipe.layout.is_matrix() {
        settled.listed.clear();
    }
    let codes = count(settled, Interner::default(), 1)?.states;
    settled.listed = codes.labels().map(String::from).collect();
    settled.recipe = Recipe {
        labels: by_position(labels, &settled.listed)?,
        ..recipe
    };
    Ok(())
}

/// Reads the data once to find the states that stay, and names one more for all the rest.
fn fold_rare(settled: &mut Settled<'_>, options: &ChainOptions) -> Result<Interner> {
    let Counted { counts, states, .. } = count(settled, settled.recipe.goal.iter().collect(), 1)?;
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
        return Ok(kept);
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
    settled.recipe.other = Some(other);
    Ok(kept)
}
