//! The states to expect next.

use std::collections::hash_map::Entry;

use foldhash::HashMap;
use markovkit_core::chain::{Past, Predictor};
use markovkit_core::job;
use markovkit_io::names::quoted;

use super::{Observed, observe};
use crate::chain::names::code;
use crate::table::plural;
use crate::{Chain, Data, Error, Kind, PredictOptions, Result, Table, limits, options};

/// The rows of predictions.
#[derive(Default)]
struct Forecast {
    steps: Vec<i64>,
    states: Vec<u32>,
    chances: Vec<f64>,
}

impl Forecast {
    fn add(
        &mut self,
        predictor: &mut Predictor<'_>,
        past: Past<'_>,
        options: &PredictOptions,
    ) -> Result<()> {
        let (mut step, mut fits) = (0, Ok(0));
        let outcome = predictor.predict(past, options.steps, |chances| {
            let chances = &chances[..chances.len().min(options.top.unwrap_or(usize::MAX))];
            step += 1;
            self.steps.extend(chances.iter().map(|_| step));
            self.states.extend(chances.iter().map(|chance| chance.0));
            self.chances.extend(chances.iter().map(|chance| chance.1));
            fits = limits::cells(&[self.steps.len(), 4], "ask for fewer steps");
            fits.as_ref()
                .map(drop)
                .map_err(|_| markovkit_core::Error::Interrupted)
        });
        fits?;
        Ok(outcome?)
    }

    fn table(self, chain: &Chain) -> Table {
        let states = chain.column("state", self.states);
        Table::new()
            .integers("step", self.steps)
            .beside(states)
            .numbers("probability", self.chances)
    }
}

/// Whether a prediction after `last` is that of a new sequence.
fn restarts(chain: &Chain, left: &[f64], last: u32) -> bool {
    left.get(last as usize)
        .is_none_or(|&moves| moves == 0.0 && !chain.core.rules.absorbing.contains(&last))
}

pub(crate) fn predict(
    chain: &Chain,
    data: Option<&Data<'_>>,
    options: &PredictOptions,
) -> Result<Table> {
    options.check()?;
    options::only(options, &["steps", "after", "top"], Kind::Chain, "predict")?;
    limits::cells(&[options.steps, 4], "ask for fewer steps")?;
    let (mut predictor, mut forecast) = (Predictor::new(&chain.core)?, Forecast::default());
    let left = chain
        .core
        .counts
        .by_state(|history| chain.core.counts.moves().total(history));
    let Some(data) = data else {
        let recent = recent_states(chain, &options.after)?;
        let past = if recent.is_empty() {
            Past::Entered
        } else {
            Past::Recent(&recent)
        };
        forecast.add(&mut predictor, past, options)?;
        let dead_end = recent.last().filter(|&&last| restarts(chain, &left, last));
        let warning = dead_end.map(|&last| {
            format!(
                "No move ever left {}, so this is how a new sequence begins.",
                quoted(chain.states.label(last))
            )
        });
        return Ok(forecast.table(chain).warn(warning));
    };
    if !options.after.is_empty() {
        return Err(Error::usage("give either data or --after, not both"));
    }
    let Observed {
        sequences,
        order,
        leading,
    } = observe(chain, data)?;
    // Sequences that end alike share one prediction, and so do all that start again.
    let (mut known, mut spans, mut dead_ends) = (HashMap::default(), Vec::new(), 0);
    for &index in &order {
        let states = sequences.states(index);
        let recent = &states[states.len().saturating_sub(chain.order())..];
        let starts_again = restarts(chain, &left, states[states.len() - 1]);
        let key = (!starts_again).then_some(recent);
        if let Entry::Vacant(entry) = known.entry(key) {
            let first = forecast.steps.len();
            forecast.add(&mut predictor, Past::Whole(recent), options)?;
            entry.insert(first..forecast.steps.len());
        }
        job::checkpoint_at(spans.len())?;
        spans.push(known[&key].clone());
        dead_ends += u64::from(starts_again);
    }
    limits::cells(
        &[spans.iter().map(ExactSizeIterator::len).sum(), 6],
        "ask for the likeliest states with --top, or for fewer steps",
    )?;
    let owners = spans
        .iter()
        .enumerate()
        .flat_map(|(sequence, span)| span.clone().map(move |_| sequence));
    let leading = leading.take(&Vec::from_iter(owners));
    let warning = (dead_ends > 0).then(|| {
        format!(
            "For {} whose last state was never left, this is how a new sequence begins.",
            plural(dead_ends, "sequence")
        )
    });
    let rows = Vec::from_iter(spans.into_iter().flatten());
    Ok(leading
        .beside(forecast.table(chain).take(&rows))
        .warn(warning))
}

/// The codes of the states in `--after`, named as states or as the data had them.
fn recent_states(chain: &Chain, after: &[String]) -> Result<Vec<u32>> {
    let naming = chain.recipe.naming()?;
    let find = |(place, label): (usize, &String)| {
        let names = [
            Some(label.as_str()),
            Some(naming.name(label)),
            chain.recipe.other.as_deref(),
        ];
        match names
            .into_iter()
            .flatten()
            .find_map(|name| chain.states.find(name))
        {
            Some(state) => Ok(state),
            // A history with an unknown state was never seen, so a shorter one stands in.
            None if place + 1 < after.len() => Ok(chain.states.len() as u32),
            None => code(label, &chain.states, "--after"),
        }
    };
    after.iter().enumerate().map(find).collect()
}
