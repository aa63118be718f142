//! Tables about conversions and the ways to them.

use markovkit_core::chain::{Sensitivity, Touches, WhatIf};

use super::states::visits;
use super::{counted, largest};
use crate::chain::Chain;
use crate::chain::names::code;
use crate::table::grouped;
use crate::{Error, Result, Table, TableOptions};

/// The states whose removal is solved for unless more are asked for.
const ATTRIBUTED: usize = 1000;
const ROUTES: usize = 20;
const MOST_ROUTES: usize = 100_000;

const NOT_CAUSAL: &str = "This is the model's answer, not a causal one: it assumes that the visitors who \
                          are moved go on as those who made the move by themselves.";

/// `in_full` adds the simple rules by value, for which a summary has no room.
pub(crate) fn attribution(chain: &Chain, top: Option<usize>, in_full: bool) -> Result<Table> {
    let (goals, touches) = (&chain.core.rules.goals, chain.counts().touches());
    let mut visits = visits(chain);
    goals.iter().for_each(|&goal| visits[goal as usize] = -1.0);
    let pages = visits.len() - goals.len();
    let mut states = Vec::from_iter(
        largest(&visits, top.unwrap_or(ATTRIBUTED).min(pages))
            .into_iter()
            .map(|state| state as u32),
    );
    let note = (states.len() < pages).then(|| {
        format!(
            "Solved for the {} most visited of {} states, which share all the credit; --top asks for more.",
            grouped(states.len() as u64),
            grouped(pages as u64),
        )
    });
    states.sort_unstable();
    let mut credits = chain.core.attribution(&states)?;
    let touched = |state: u32| touches.get(state as usize);
    let direct = Vec::from_iter(
        goals
            .iter()
            .filter(|&&goal| touched(goal).is_some_and(|one| one.first.conversions > 0.0)),
    );
    let direct_note = (!direct.is_empty()).then(|| {
        "A goal's own row holds the conversions that no other state came before.".to_owned()
    });
    states.extend(direct);
    credits.resize(states.len(), Default::default());
    let touch = |figure: fn(&Touches) -> f64| {
        Vec::from_iter(
            states
                .iter()
                .map(|&state| touched(state).map_or(f64::NAN, figure)),
        )
    };
    let effects = Vec::from_iter(credits.iter().map(|one| one.removal_effect));
    let order = largest(&effects, effects.len());
    let mut table = chain
        .column("state", states.clone())
        .numbers("removal_effect", effects)
        .numbers(
            "conversions",
            credits.iter().map(|one| one.credit.conversions).collect(),
        )
        .numbers(
            "value",
            credits.iter().map(|one| one.credit.value).collect(),
        )
        .numbers("first_touch", touch(|one| one.first.conversions))
        .numbers("last_touch", touch(|one| one.last.conversions))
        .numbers("linear", touch(|one| one.linear.conversions));
    if in_full {
        table = table
            .numbers("first_touch_value", touch(|one| one.first.value))
            .numbers("last_touch_value", touch(|one| one.last.value))
            .numbers("linear_value", touch(|one| one.linear.value));
    }
    Ok(table.take(&order).note(note.into_iter().chain(direct_note)))
}

pub(super) fn routes(chain: &Chain, top: Option<usize>, converting: bool) -> Result<Table> {
    if top.is_some_and(|top| top > MOST_ROUTES) {
        return Err(Error::usage("--top takes at most 100,000 routes"));
    }
    let routes = chain.core.routes(top.unwrap_or(ROUTES), converting)?;
    let sequences = Some(chain.sequences())
        .filter(|&sequences| sequences > 0.0)
        .unwrap_or(f64::NAN);
    let note = match routes.is_empty() {
        true => "No sequence of this chain ends, so it has no routes.",
        false => {
            "These are the likeliest whole sequences under the model, not a count of those seen."
        }
    };
    Ok(Table::new()
        .text(
            "route",
            routes
                .iter()
                .map(|route| Vec::from_iter(chain.names(&route.states)).join(" > ")),
        )
        .integers(
            "steps",
            routes
                .iter()
                .map(|route| route.states.len() as i64)
                .collect(),
        )
        .numbers(
            "probability",
            routes.iter().map(|route| route.probability).collect(),
        )
        .numbers(
            "expected_count",
            routes
                .iter()
                .map(|route| route.probability * sequences)
                .collect(),
        )
        .note([note.to_owned()]))
}

pub(super) fn sensitivity(chain: &Chain, top: Option<usize>) -> Result<Table> {
    let mut moves = chain.core.sensitivity()?;
    moves.truncate(top.unwrap_or(usize::MAX));
    let counts = chain.counts().shortened(1)?;
    let count = |one: &Sensitivity| match chain.core.rules.rates_only {
        true => f64::NAN,
        false => counts.moves().get(one.from as usize, one.to),
    };
    let figures = |figure: fn(&Sensitivity) -> f64| moves.iter().map(figure).collect();
    Ok(chain
        .column("from", moves.iter().map(|one| one.from).collect())
        .beside(chain.column("to", moves.iter().map(|one| one.to).collect()))
        .beside(counted("count", moves.iter().map(count).collect()))
        .numbers("rate", figures(|one| one.rate))
        .numbers("effect", figures(|one| one.effect))
        .numbers("elasticity", figures(|one| one.elasticity))
        .note([NOT_CAUSAL.to_owned()]))
}

pub(super) fn what_if(chain: &Chain, options: &TableOptions) -> Result<Table> {
    let ([from, to], rates @ [_, ..]) = (&options.transition[..], &options.rate[..]) else {
        return Err(Error::usage(
            "the table what_if needs --transition FROM,TO and one or more new --rate",
        ));
    };
    if !rates.iter().all(|rate| (0.0..=1.0).contains(rate)) {
        return Err(Error::usage(
            "--rate is a share of the visits to the first state, from 0 to 1",
        ));
    }
    let (from, to) = (
        code(from, &chain.states, "--transition")?,
        code(to, &chain.states, "--transition")?,
    );
    let answers: Vec<WhatIf> = rates
        .iter()
        .map(|&rate| chain.core.what_if(from, to, rate))
        .collect::<Result<_, _>>()?;
    let figures = |figure: fn(&WhatIf) -> f64| answers.iter().map(figure).collect();
    Ok(chain
        .column("from", vec![from; rates.len()])
        .beside(chain.column("to", vec![to; rates.len()]))
        .numbers("rate", figures(|answer| answer.old_rate))
        .numbers("new_rate", rates.to_vec())
        .numbers("conversion_rate", figures(|answer| answer.before))
        .numbers("new_conversion_rate", figures(|answer| answer.after))
        .numbers("change", figures(|answer| answer.after - answer.before))
        .note([NOT_CAUSAL.to_owned()]))
}
