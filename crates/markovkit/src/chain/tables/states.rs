//! Tables with a row for each state or class of states.

use markovkit_core::chain::{Class, Reach};
use markovkit_core::parallel;

use super::{counted, intervals};
use crate::chain::Chain;
use crate::chain::names::codes;
use crate::{Error, Result, Table};

fn each_state(chain: &Chain) -> Table {
    chain.column("state", (0..chain.states.len() as u32).collect())
}

pub(crate) fn visits(chain: &Chain) -> Vec<f64> {
    chain
        .counts()
        .by_state(|history| chain.counts().visits(history))
}

/// Each state's exits, and its visits whose outcome is known.
fn endings(chain: &Chain) -> (Vec<f64>, Vec<f64>) {
    let (core, counts) = (&chain.core, chain.counts());
    let outcomes = counts.by_state(|history| counts.moves().total(history) + core.exits(history));
    (counts.by_state(|history| core.exits(history)), outcomes)
}

fn entry_rates(chain: &Chain) -> (Vec<f64>, f64) {
    let total: f64 = chain.counts().entries().iter().sum();
    (
        chain
            .counts()
            .entries()
            .iter()
            .map(|entries| entries / total)
            .collect(),
        total,
    )
}

fn exit_rates(chain: &Chain) -> Vec<f64> {
    let none = || (vec![0.0; chain.states.len()], vec![0.0; chain.states.len()]);
    let (exits, outcomes) = if chain.sequences() > 0.0 {
        endings(chain)
    } else {
        none()
    };
    let mut rates = Vec::from_iter(
        exits
            .iter()
            .zip(outcomes)
            .map(|(&exits, all)| if exits > 0.0 { exits / all } else { 0.0 }),
    );
    chain
        .core
        .rules
        .goals
        .iter()
        .for_each(|&goal| rates[goal as usize] = 1.0);
    rates
}

/// The columns of the table `states` that take no solving.
pub(crate) fn traffic(chain: &Chain) -> Table {
    let visits = if chain.core.rules.rates_only {
        vec![f64::NAN; chain.states.len()]
    } else {
        visits(chain)
    };
    let table = each_state(chain).beside(counted("visits", visits));
    table
        .numbers("entry", entry_rates(chain).0)
        .numbers("exit", exit_rates(chain))
}

pub(crate) fn states(chain: &Chain) -> Result<Table> {
    let core = &chain.core;
    if !core.has_goal() {
        return Ok(traffic(chain).numbers("stationary", core.stationary()?));
    }
    let (stationary, reach) = parallel::join(|| core.stationary(), || core.conversion());
    Ok(traffic(chain)
        .numbers("stationary", stationary?)
        .beside(prospects(reach?)))
}

/// The columns of the table `states` that are about the goal.
pub(crate) fn prospects(reach: Reach) -> Table {
    Table::new()
        .numbers("conversion_probability", reach.probability)
        .numbers("steps_to_goal", reach.steps)
}

pub(super) fn entries(chain: &Chain) -> Table {
    let (counts, (rates, total)) = (chain.counts().entries(), entry_rates(chain));
    let table = each_state(chain)
        .beside(counted("count", counts.to_vec()))
        .numbers("entry", rates);
    table.beside(intervals(counts.iter().map(|&count| (count, total))))
}

pub(super) fn exits(chain: &Chain) -> Result<Table> {
    let (exits, outcomes) = endings(chain);
    let intervals = intervals(exits.iter().copied().zip(outcomes));
    let table = each_state(chain)
        .beside(counted("count", exits))
        .numbers("exit", exit_rates(chain));
    Ok(table
        .beside(intervals)
        .numbers("steps_to_exit", chain.core.remaining_steps()?))
}

/// A class by its first few states.
pub(crate) fn class_name(chain: &Chain, class: &Class) -> String {
    const NAMED: usize = 4;
    let names = Vec::from_iter(chain.names(&class.states).take(NAMED)).join(", ");
    match class.states.len().saturating_sub(NAMED) {
        0 => names,
        more => format!("{names} and {more} more"),
    }
}

/// Each state with its class, class by class.
pub(super) fn classes(chain: &Chain) -> Result<Table> {
    let classes = chain.core.classes()?;
    let members = || {
        classes.iter().zip(1..).flat_map(|(class, number)| {
            class
                .states
                .iter()
                .map(move |&state| (state, number, class))
        })
    };
    let periods =
        members().map(|member| (member.2.period > 0).then_some(i64::from(member.2.period)));
    Ok(chain
        .column("state", members().map(|member| member.0).collect())
        .integers("class", members().map(|member| member.1).collect())
        .flags("closed", members().map(|member| member.2.closed).collect())
        .arrow(
            "period",
            std::sync::Arc::new(periods.collect::<arrow_array::Int64Array>()),
        ))
}

/// For each state outside the closed classes, its chance of ending in each of them.
pub(super) fn absorption(chain: &Chain) -> Result<Table> {
    let found = chain.core.absorption()?;
    let passing = (0..chain.states.len()).filter(|&state| found.steps[state] > 0.0);
    let pairs = passing.flat_map(|state| (0..found.classes.len()).map(move |class| (state, class)));
    let pairs =
        Vec::from_iter(pairs.filter(|&(state, class)| found.probabilities[class][state] > 0.0));
    let names = Table::labels(found.classes.iter().map(|class| class_name(chain, class)));
    let note = pairs
        .is_empty()
        .then(|| "Every state is in a closed class already.".to_owned());
    Ok(chain
        .column("from", pairs.iter().map(|pair| pair.0 as u32).collect())
        .coded(
            "to",
            Table::codes(pairs.iter().map(|pair| pair.1 as u32).collect()),
            names,
        )
        .numbers(
            "probability",
            pairs
                .iter()
                .map(|&(state, class)| found.probabilities[class][state])
                .collect(),
        )
        .numbers(
            "steps",
            pairs.iter().map(|pair| found.steps[pair.0]).collect(),
        )
        .note(note))
}

pub(super) fn hitting(chain: &Chain, targets: &[String]) -> Result<Table> {
    let core = &chain.core;
    let targets = match targets {
        [] if core.rules.goals.is_empty() => {
            return Err(Error::usage(
                "the table hitting needs the states to reach, in --target",
            ));
        }
        [] => core.rules.goals.clone(),
        _ => codes(targets, &chain.states, "--target")?,
    };
    let never_ends = core.rules.goals.is_empty()
        && chain.order() == 1
        && (core.rules.cut || chain.sequences() == 0.0);
    let (reach, passage) = match never_ends {
        true => (core.hitting(&targets), None),
        false => parallel::join(
            || core.hitting(&targets),
            || Some(core.passage_steps(&targets)),
        ),
    };
    let reach = reach?;
    let passage = passage.unwrap_or_else(|| Ok(reach.steps.clone()))?;
    Ok(each_state(chain)
        .numbers("probability", reach.probability)
        .numbers("steps", reach.steps)
        .numbers("passage_steps", passage))
}
