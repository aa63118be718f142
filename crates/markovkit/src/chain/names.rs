//! The names of states: their limits, and finding those that options give.

use markovkit_io::names::{quoted, suggest};

use crate::labels::Interner;
use crate::{Error, Result};

/// The most states of a chain, and the most bytes of their names: what one column of Arrow holds.
const MOST_STATES: usize = 50_000_000;
const MOST_NAME_BYTES: usize = i32::MAX as usize;

/// Refuses more states than a chain may have, before any memory is taken for them.
pub fn check_states(states: usize) -> Result<()> {
    match states <= MOST_STATES {
        true => Ok(()),
        false => Err(Error::model(
            "a chain may have at most 50 million states; group them into fewer",
        )),
    }
}

pub(super) fn check_names(names: &Interner) -> Result<()> {
    match names.bytes() <= MOST_NAME_BYTES {
        true => check_states(names.len()),
        false => Err(Error::model(
            "the names of a chain's states may take at most 2 GiB; group them into fewer",
        )),
    }
}

/// The states of a model file or a hand-built chain.
pub(super) fn distinct(names: &[String]) -> Result<Interner> {
    check_states(names.len())?;
    let mut states = Interner::with_capacity(names.len());
    let is_wrong = |&(place, name): &(usize, &String)| {
        name.is_empty() || states.intern(name) as usize != place
    };
    match names.iter().enumerate().find(is_wrong) {
        Some((_, name)) => Err(Error::model(format!(
            "states must have names that differ and are not empty, unlike {}",
            quoted(name)
        ))),
        None => check_names(&states).map(|()| states),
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
