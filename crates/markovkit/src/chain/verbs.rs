//! Predicting, scoring and simulating.

use foldhash::HashMap;
use markovkit_core::chain::{Past, Predictor, Scorer};
use markovkit_core::parallel;
use markovkit_io::Times;
use markovkit_io::names::quoted;

use super::fit::code;
use super::read::{Sequences, Sink, Vocabulary, settle};
use super::{Chain, Layout};
use crate::table::plural;
use crate::{
    Array, Data, Error, Kind, PredictOptions, Result, SimulateOptions, Table, TimeFormat, limits,
    options,
};

/// Sequences that one thread scores at a time.
const BATCH: usize = 1 << 14;

/// The sequences of some data, in the codes of a chain.
struct Observed {
    sequences: Sequences,
    /// Their numbers, in the order of their first rows.
    order: Vec<usize>,
    /// The columns that tell them apart, in that order.
    leading: Table,
}

fn observe(chain: &Chain, data: &Data<'_>) -> Result<Observed> {
    let (input, settled) = settle(data, chain.recipe.clone(), Some(&chain.reading), None)?;
    if settled.recipe.layout.is_matrix() {
        return Err(Error::data(
            "this is a table of moves, but sequences are needed; use compare for two tables",
        ));
    }
    let vocabulary = Vocabulary::new(
        settled.recipe.naming()?,
        chain.states.clone(),
        chain.recipe.other.as_deref(),
    );
    let read = settled.read(&input, &vocabulary, &|| Sink::Keep(Sequences::default()))?;
    let Sink::Keep(sequences) = read.sink else {
        unreachable!("the sink stays the one it was made")
    };
    if sequences.len() == 0 {
        return Err(super::fit::nothing_left(&read.intake));
    }
    let mut firsts = Vec::from_iter(sequences.origins.iter().map(|origin| origin.row).zip(0..));
    firsts.sort_unstable();
    let order = Vec::from_iter(firsts.into_iter().map(|first| first.1));
    let origins = Vec::from_iter(order.iter().map(|&index: &usize| sequences.origins[index]));
    let leading = settled
        .identify(&input, &vocabulary, &origins)?
        .account(&read.intake);
    Ok(Observed {
        sequences,
        order,
        leading,
    })
}

pub(super) fn score(chain: &Chain, data: &Data<'_>) -> Result<Table> {
    let Observed {
        sequences,
        order,
        leading,
    } = observe(chain, data)?;
    let scorer = Scorer::new(&chain.core)?;
    let scores = parallel::map(order.chunks(BATCH), |batch| {
        Ok::<_, Error>(Vec::from_iter(
            batch
                .iter()
                .map(|&index| scorer.score(sequences.states(index))),
        ))
    })?;
    let scores = scores.concat();
    let steps = Vec::from_iter(
        order
            .iter()
            .map(|&index| sequences.states(index).len() as i64),
    );
    let per_step = scores
        .iter()
        .zip(&steps)
        .map(|(score, &steps)| score.log_likelihood / steps as f64);
    let per_step = per_step.collect();
    let table = Table::new()
        .integers("steps", steps)
        .numbers(
            "log_likelihood",
            scores.iter().map(|score| score.log_likelihood).collect(),
        )
        .numbers("per_step", per_step)
        .integers(
            "unseen",
            scores.iter().map(|score| score.unseen as i64).collect(),
        );
    let is_new = |&state: &u32| state as usize >= chain.states.len();
    let all = || order.iter().flat_map(|&index| sequences.states(index));
    let strange = (all().filter(|state| is_new(state)).count() * 2 > all().count()).then(|| {
        "Most of these states are new to the chain; check that they are the right column."
            .to_owned()
    });
    Ok(leading.beside(table).warn(strange))
}

/// The rows of predictions.
#[derive(Default)]
struct Forecast {
    steps: Vec<i64>,
    states: Vec<u32>,
    chances: Vec<f64>,
}

impl Forecast {
    fn add(&mut self, predictor: &mut Predictor<'_>, past: Past<'_>, steps: usize) -> Result<()> {
        let (mut step, mut fits) = (0, Ok(0));
        let outcome = predictor.predict(past, steps, |chances| {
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

/// Says why a prediction after `last` is that of a new sequence, if it is.
fn restarts(chain: &Chain, left: &[f64], last: u32) -> bool {
    left.get(last as usize)
        .is_none_or(|&moves| moves == 0.0 && !chain.core.rules.absorbing.contains(&last))
}

pub(super) fn predict(
    chain: &Chain,
    data: Option<&Data<'_>>,
    options: &PredictOptions,
) -> Result<Table> {
    options.check()?;
    options::only(options, &["steps", "after"], Kind::Chain, "predict")?;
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
        forecast.add(&mut predictor, past, options.steps)?;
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
    // Sequences that end alike share one prediction.
    let (mut known, mut spans, mut dead_ends) = (HashMap::default(), Vec::new(), 0);
    for &index in &order {
        let states = sequences.states(index);
        let recent = &states[states.len().saturating_sub(chain.order())..];
        if !known.contains_key(recent) {
            let first = forecast.steps.len();
            forecast.add(&mut predictor, Past::Whole(recent), options.steps)?;
            known.insert(recent, first..forecast.steps.len());
        }
        spans.push(known[recent].clone());
        dead_ends += u64::from(restarts(chain, &left, states[states.len() - 1]));
    }
    limits::cells(
        &[spans.iter().map(ExactSizeIterator::len).sum(), 6],
        "ask for fewer steps or sequences",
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

pub(super) fn simulate(chain: &Chain, options: &SimulateOptions) -> Result<Table> {
    options.check(4)?;
    let drawn = chain
        .core
        .simulate(options.steps, options.sequences, options.seed)?;
    let lengths = drawn.lengths.iter().map(|&length| length as i64);
    let owners = lengths
        .clone()
        .zip(0..)
        .flat_map(|(length, sequence)| (0..length).map(move |_| sequence));
    let (owners, steps) = (
        Vec::from_iter(owners),
        Vec::from_iter(lengths.flat_map(|length| 1..=length)),
    );
    let (reading, is_events) = (&chain.reading, chain.recipe.layout == Layout::Events);
    let ids = if is_events && !reading.id.is_empty() {
        reading.id.clone()
    } else {
        vec![Array::ID.into()]
    };
    let mut table = ids
        .iter()
        .fold(Table::new(), |table, id| table.integers(id, owners.clone()));
    table = match reading.time.as_ref().zip(reading.time_style.as_ref()) {
        None => table.integers("step", steps),
        Some((name, style)) if style.format == TimeFormat::Number => table.arrow(
            name,
            style.column(&Times::Plain(
                steps.iter().map(|&step| step as f64).collect(),
            )),
        ),
        Some((name, style)) => {
            // A chain knows no times, so the steps are put a second apart from the start of 2000.
            let time = |step: &i64| (946_684_799 + step) * 1_000_000;
            table.arrow(
                name,
                style.column(&Times::clock(steps.iter().map(time).collect())),
            )
        }
    };
    if let Some(name) = chain
        .recipe
        .state
        .as_ref()
        .filter(|&name| is_events && name != "state")
    {
        table = table.beside(chain.column(name, drawn.states.clone()));
    }
    let ended = drawn
        .lengths
        .iter()
        .filter(|&&length| length < options.steps)
        .count() as u64;
    let note = (ended > 0).then(|| {
        format!(
            "{} ended sooner, as those in the data did; a chain fitted with --ends cut goes on.",
            plural(ended, "sequence")
        )
    });
    Ok(table.beside(chain.column("state", drawn.states)).note(note))
}
