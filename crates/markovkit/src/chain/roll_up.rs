//! Adding up chains that were counted apart, such as those of the days of a month.

use markovkit_io::{Hints, Input, Source};

use super::count::Sum;
use super::file::BULK_COLUMNS;
use super::names::{codes, goals};
use super::recipe::Recipe;
use super::{Chain, ChainOptions, Ends};
use crate::data::{Intake, Origin};
use crate::{Data, Error, Kind, Model, Reading, Result, options};

/// A sum of finished models, which must have been counted alike.
struct RollUp {
    sum: Sum,
    /// These three are the first chain's, which the others must agree with.
    recipe: Recipe,
    reading: Reading,
    cut: bool,
    chains: usize,
    absorbing: Vec<String>,
    intake: Intake,
    /// The first one's states for as long as all have the same, whose order then stands.
    states: Vec<String>,
}

impl RollUp {
    fn new(first: &Chain) -> Result<Self> {
        let mut roll_up = Self {
            sum: Sum::new(first.order()),
            recipe: first.recipe.clone(),
            reading: first.reading.clone(),
            cut: first.core.rules.cut,
            chains: 0,
            absorbing: Vec::new(),
            intake: Intake::default(),
            states: first.states().map(String::from).collect(),
        };
        roll_up.add(first)?;
        Ok(roll_up)
    }

    fn add(&mut self, chain: &Chain) -> Result<()> {
        if chain.core.rules.rates_only {
            return Err(Error::model(
                "this chain has probabilities but no counts, so it cannot be added",
            ));
        }
        let same_states = chain.states().eq(&self.states);
        let (one, other) = (&self.recipe, &chain.recipe);
        let goals = |recipe: &Recipe| std::collections::BTreeSet::from_iter(recipe.goal.clone());
        let agreements = [
            (self.sum.order() == chain.order(), "order"),
            (
                (&one.group, one.drop_queries) == (&other.group, other.drop_queries),
                "grouping of pages",
            ),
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
            (self.cut == chain.core.rules.cut, "meaning of ends"),
        ];
        if let Some((_, what)) = agreements.iter().find(|agreement| !agreement.0) {
            return Err(Error::model(format!(
                "this chain and the first differ in their {what}, so their counts cannot be added; fit both with the same options"
            )));
        }
        self.sum.add(chain)?;
        self.recipe.labels.extend(chain.recipe.labels.clone());
        self.absorbing
            .extend(chain.names(&chain.core.rules.absorbing));
        self.states.retain(|_| same_states);
        self.intake.add(&chain.intake);
        self.chains += 1;
        Ok(())
    }

    fn finish(self) -> Result<Chain> {
        let (mut chain, chains) = (self.sum.finish(&self.states)?, self.chains);
        (chain.recipe, chain.reading, chain.core.rules.cut) = (self.recipe, self.reading, self.cut);
        chain.core.rules.goals = goals(&chain.recipe.goal, &chain.states, "goal")?;
        chain.core.rules.absorbing = codes(&self.absorbing, &chain.states, "absorbing")?;
        let note = format!(
            "Added the counts of {chains} chains; a session that spans two of them counts as two."
        );
        chain.intake = self.intake;
        chain.intake.notes.extend((chains > 1).then_some(note));
        Ok(chain)
    }
}

impl Chain {
    /// The chain of the counts of all `chains` together, which must have been counted alike.
    pub fn sum<'a>(chains: impl IntoIterator<Item = &'a Self>) -> Result<Self> {
        let mut others = chains.into_iter();
        let first = others
            .next()
            .ok_or_else(|| Error::usage("there are no chains to add"))?;
        let mut sum = RollUp::new(first)?;
        for (other, number) in others.zip(2..) {
            sum.add(other)
                .map_err(|error| error.about(format_args!("chain {number}")))?;
        }
        sum.finish()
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
    let mut sum = RollUp::new(&load(&inputs[0])?).map_err(|error| error.about(inputs[0].name()))?;
    for input in &inputs[1..] {
        sum.add(&load(input)?)
            .map_err(|error| error.about(input.name()))?;
    }
    sum.absorbing.extend_from_slice(&options.absorbing);
    let mut chain = sum.finish()?;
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
        chain.core.counts = chain.core.counts.shortened(highest)?.into_owned();
        chain = chain.with_best_order(lowest..=highest)?;
    }
    chain.smoothed(options.smoothing).map(Some)
}
