//! A chain's named tables.

pub(super) mod goals;
pub(super) mod moves;
pub(super) mod states;

use super::Chain;
use crate::model::no_such_table;
use crate::{Error, Kind, Result, Table, TableOptions, options};

/// What a table needs of its chain.
#[derive(PartialEq)]
enum Needs {
    Nothing,
    Counts,
    Sequences,
    Goal,
}

type Make = fn(&Chain, &TableOptions) -> Result<Table>;

/// Each table's name, what it needs, the options that it takes, and how it is made.
const TABLES: &[(&str, Needs, &[&str], Make)] = &[
    ("transitions", Needs::Nothing, &["top"], |chain, options| {
        Ok(moves::transitions(chain, options.top))
    }),
    ("moves", Needs::Nothing, &["top"], |chain, options| {
        moves::single(chain, options.top)
    }),
    ("flow", Needs::Nothing, &["top"], |chain, options| {
        moves::flow(chain, options.top)
    }),
    ("states", Needs::Nothing, &["top"], |chain, options| {
        leading(
            states::states(chain)?,
            if chain.core.rules.rates_only {
                "stationary"
            } else {
                "visits"
            },
            options.top,
        )
    }),
    ("counts", Needs::Counts, &[], |chain, _| {
        moves::square(chain, false)
    }),
    ("probabilities", Needs::Nothing, &[], |chain, _| {
        moves::square(chain, true)
    }),
    ("next", Needs::Nothing, &[], |chain, _| {
        Ok(moves::next(chain))
    }),
    ("entries", Needs::Sequences, &["top"], |chain, options| {
        leading(states::entries(chain), "count", options.top)
    }),
    ("exits", Needs::Sequences, &["top"], |chain, options| {
        leading(states::exits(chain)?, "count", options.top)
    }),
    ("routes", Needs::Nothing, &["top"], |chain, options| {
        goals::routes(chain, options.top, false)
    }),
    ("classes", Needs::Nothing, &[], |chain, _| {
        states::classes(chain)
    }),
    ("absorption", Needs::Nothing, &[], |chain, _| {
        states::absorption(chain)
    }),
    ("hitting", Needs::Nothing, &["target"], |chain, options| {
        states::hitting(chain, &options.target)
    }),
    ("selection", Needs::Counts, &[], |chain, _| {
        moves::selection(chain)
    }),
    ("attribution", Needs::Goal, &["top"], |chain, options| {
        goals::attribution(chain, options.top, true)
    }),
    ("goal_routes", Needs::Goal, &["top"], |chain, options| {
        goals::routes(chain, options.top, true)
    }),
    ("sensitivity", Needs::Goal, &["top"], |chain, options| {
        goals::sensitivity(chain, options.top)
    }),
    (
        "what_if",
        Needs::Goal,
        &["transition", "rate"],
        goals::what_if,
    ),
];

/// What `chain` lacks of `needs`, if anything.
fn lack(chain: &Chain, needs: &Needs) -> Option<&'static str> {
    match needs {
        Needs::Counts if chain.core.rules.rates_only => {
            Some("counts, and this chain has only probabilities")
        }
        Needs::Sequences if chain.sequences() == 0.0 => {
            Some("whole sequences, and this chain was made of moves")
        }
        Needs::Goal if !chain.core.has_goal() => Some("conversions; fit the chain with --goal"),
        _ => None,
    }
}

pub(super) fn names(chain: &Chain) -> Vec<&'static str> {
    let possible = TABLES
        .iter()
        .filter(|table| lack(chain, &table.1).is_none());
    possible.map(|table| table.0).collect()
}

pub(super) fn named(chain: &Chain, name: &str, options: &TableOptions) -> Result<Table> {
    let found = TABLES
        .iter()
        .find(|table| table.0 == name.replace('-', "_"));
    let (name, needs, honoured, make) = found.ok_or_else(|| no_such_table(chain, name))?;
    if let Some(lack) = lack(chain, needs) {
        return Err(Error::usage(format!("the table {name} needs {lack}")));
    }
    options::only(options, honoured, Kind::Chain, &format!("the table {name}"))?;
    make(chain, options)
}

/// A table of one column of counts: integers, unless weights have made some fractional.
pub(super) fn counted(name: &str, counts: Vec<f64>) -> Table {
    match counts.iter().all(|&count| count as i64 as f64 == count) {
        true => Table::new().integers(name, counts.into_iter().map(|count| count as i64).collect()),
        false => Table::new().numbers(name, counts),
    }
}

/// The columns of the 95% intervals of rates, each a count out of a total.
fn intervals(rates: impl Iterator<Item = (f64, f64)>) -> Table {
    let bounds = |(count, total): (f64, f64)| match total > 0.0 {
        true => markovkit_core::stats::wilson_interval(count, total),
        false => (f64::NAN, f64::NAN),
    };
    let (lows, highs) = rates.map(bounds).unzip();
    Table::new()
        .numbers("low_95", lows)
        .numbers("high_95", highs)
}

/// The `top` rows of `table` by the column `by`, or else all in their own order.
fn leading(table: Table, by: &str, top: Option<usize>) -> Result<Table> {
    let Some(top) = top else { return Ok(table) };
    let rows = largest(&table.to_numbers(by)?, top);
    Ok(table.take(&rows))
}

/// The places of the `top` largest of `figures`, largest first.
pub(super) fn largest(figures: &[f64], top: usize) -> Vec<usize> {
    let order = |one: &usize, other: &usize| {
        figures[*other]
            .total_cmp(&figures[*one])
            .then(one.cmp(other))
    };
    let mut places = Vec::new();
    // Pruned along the way, so that the few largest of millions take no memory to find.
    for place in 0..figures.len() {
        if places.len() > top.saturating_mul(2).max(1 << 12) {
            places.select_nth_unstable_by(top, order);
            places.truncate(top);
        }
        places.push(place);
    }
    places.sort_unstable_by(order);
    places.truncate(top);
    places
}
