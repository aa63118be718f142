//! Adding up chains that were counted apart, such as those of the days of a month.

use markovkit_core::chain::{self as core, Tally};
use markovkit_core::job;
use markovkit_io::{Hints, Input, Source};

use super::file::BULK_COLUMNS;
use super::fit::{codes, finish, goals};
use super::recipe::Recipe;
use super::{Chain, ChainOptions, Ends};
use crate::data::{Intake, Origin};
use crate::labels::Interner;
use crate::{Data, Error, Kind, Model, Result, options};

/// The sum of the chains so far.
struct Sum {
    /// The first of them, which the others must agree with.
    first: Chain,
    tally: Tally,
    names: Interner,
    absorbing: Vec<String>,
    intake: Intake,
    /// Whether all had the first one's states, whose order then stands.
    same_states: bool,
}

impl Sum {
    fn new(first: Chain) -> Result<Self> {
        let mut sum = Self {
            tally: Tally::new(first.order()),
            names: Interner::default(),
            absorbing: Vec::new(),
            intake: Intake::default(),
            same_states: true,
            first: first.clone(),
        };
        sum.add(&first)?;
        Ok(sum)
    }

    fn add(&mut self, chain: &Chain) -> Result<()> {
        job::checkpoint()?;
        if chain.core.rules.rates_only {
            return Err(Error::model(
                "this chain has probabilities but no counts, so it cannot be added",
            ));
        }
        let first = &self.first;
        let same_states = first.states().eq(chain.states());
        let (one, other) = (&first.recipe, &chain.recipe);
        let goals = |recipe: &Recipe| std::collections::BTreeSet::from_iter(recipe.goal.clone());
        let agreements = [
            (first.order() == chain.order(), "order"),
            (one.group == other.group, "grouping of pages"),
            (
                one.other == other.other && (one.other.is_none() || same_states),
                "grouping of rare pages",
            ),
            (
                one.labels
                    .iter()
                    .all(|(code, name)| other.labels.get(code).is_none_or(|same| same == name))
                    && one.labels.is_empty() == other.labels.is_empty(),
                "labels",
            ),
            (
                one.collapse_repeats == other.collapse_repeats,
                "treatment of repeats",
            ),
            (goals(one) == goals(other), "goal"),
            (
                first.core.rules.cut == chain.core.rules.cut,
                "meaning of ends",
            ),
        ];
        if let Some((_, what)) = agreements.iter().find(|agreement| !agreement.0) {
            return Err(Error::model(format!(
                "this chain and the first differ in their {what}, so their counts cannot be added; fit both with the same options"
            )));
        }
        let codes = Vec::from_iter(chain.states().map(|name| self.names.intern(name)));
        self.tally.absorb(chain.counts(), &codes);
        self.first.recipe.labels.extend(chain.recipe.labels.clone());
        self.absorbing
            .extend(chain.names(&chain.core.rules.absorbing));
        self.same_states &= same_states;
        self.intake.rows = self.intake.rows.saturating_add(chain.intake.rows);
        self.intake.empty_rows = self
            .intake
            .empty_rows
            .saturating_add(chain.intake.empty_rows);
        (chain.intake.left_out.iter())
            .for_each(|(reason, &rows)| self.intake.leave_out(reason, rows));
        Ok(())
    }

    fn finish(mut self, chains: usize) -> Result<Chain> {
        let listed = Vec::from_iter((0..self.names.len() as u32).filter(|_| self.same_states));
        let (counts, states) = finish(
            self.tally,
            &self.names,
            &vec![true; self.names.len()],
            &listed,
        );
        let Chain {
            recipe,
            reading,
            core: core::Chain { mut rules, .. },
            ..
        } = self.first;
        (rules.goals, rules.absorbing) = (
            goals(&recipe.goal, &states, "goal")?,
            codes(&self.absorbing, &states, "absorbing")?,
        );
        let note = format!(
            "Added the counts of {chains} chains; a session that spans two of them counts as two."
        );
        self.intake.notes.extend((chains > 1).then_some(note));
        Ok(Chain {
            recipe,
            reading,
            intake: self.intake,
            ..Chain::new_bare(core::Chain { counts, rules }, states)
        })
    }
}

impl Chain {
    /// The chain of the counts of all `chains` together, which must have been counted alike.
    pub fn sum<'a>(chains: impl IntoIterator<Item = &'a Self>) -> Result<Self> {
        let mut others = chains.into_iter();
        let first = others
            .next()
            .ok_or_else(|| Error::usage("there are no chains to add"))?;
        let (mut sum, mut chains) = (Sum::new(first.clone())?, 1);
        for other in others {
            chains += 1;
            sum.add(other)
                .map_err(|error| error.about(format_args!("chain {chains}")))?;
        }
        sum.finish(chains)
    }
}

fn is_model(input: &Input) -> Result<bool> {
    let head = input.peek()?;
    if head.starts_with(b"PAR1") {
        return Ok(Source::files(vec![input.clone()], Hints::default()).columns()? == BULK_COLUMNS);
    }
    let fields = head.trim_ascii_start().strip_prefix(b"{");
    Ok(fields.is_some_and(|fields| fields.trim_ascii_start().starts_with(b"\"markovkit\"")))
}

/// The sum of the chains in `data`, if it is saved models.
pub(super) fn of_files(data: &Data<'_>, options: &ChainOptions) -> Result<Option<Chain>> {
    let Origin::Files(inputs) = &data.origin else {
        return Ok(None);
    };
    let are_models: Vec<bool> = inputs.iter().map(is_model).collect::<Result<_>>()?;
    if !are_models.contains(&true) {
        return Ok(None);
    } else if let Some(place) = are_models.iter().position(|is_model| !is_model) {
        let problem =
            "this is data, but other inputs are models; fit it on its own and add its model";
        return Err(Error::data(problem).about(inputs[place].name()));
    }
    options::only(
        options,
        &["order", "ends", "absorbing", "smoothing"],
        Kind::Chain,
        "the saved counts",
    )?;
    let load = |input: &Input| match Model::read(input)? {
        Model::Chain(chain) => Ok(*chain),
        _ => Err(
            Error::model("only chains can be added, and this model is none").about(input.name()),
        ),
    };
    let mut sum = Sum::new(load(&inputs[0])?).map_err(|error| error.about(inputs[0].name()))?;
    for input in &inputs[1..] {
        sum.add(&load(input)?)
            .map_err(|error| error.about(input.name()))?;
    }
    sum.absorbing.extend_from_slice(&options.absorbing);
    let mut chain = sum.finish(inputs.len())?;
    chain.core.rules.cut = options
        .ends
        .map_or(chain.core.rules.cut, |ends| ends == Ends::Cut);
    if let Some(order) = &options.order {
        let (lowest, counted) = (*order.0.start(), chain.order());
        if lowest > counted {
            return Err(Error::usage(format!(
                "these chains were counted at order {counted}, and cannot give a higher one"
            )));
        }
        let highest = counted.min(*order.0.end());
        chain.core.counts = chain.core.counts.shortened(highest).into_owned();
        chain = chain.with_best_order(lowest..=highest)?;
    }
    chain.smoothed(options.smoothing).map(Some)
}
