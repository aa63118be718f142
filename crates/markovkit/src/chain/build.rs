//! Chains from probabilities that are given rather than counted.

use markovkit_core::chain::{self as core, Counts, Rules, Sparse};
use markovkit_core::probability::normalise;
use markovkit_io::names::quoted;
use serde::Deserialize;

use super::Chain;
use super::names::{check_states, codes, distinct, goals};
use crate::labels::Interner;
use crate::options::one_or_many;
use crate::{Error, Result};

/// A square matrix of transition probabilities.
#[derive(Debug, Clone, Copy)]
pub enum Transitions<'a> {
    /// Every cell, row after row.
    Dense(&'a [f64]),
    /// Compressed rows, as SciPy's `csr_array` holds them.
    Sparse {
        /// Where each row's cells begin, and then their number.
        offsets: &'a [usize],
        /// Each cell's column.
        columns: &'a [u32],
        /// Each cell's probability.
        values: &'a [f64],
    },
}

/// Options of [`Chain::new`].
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BuildOptions {
    /// The names of the states; 0, 1, 2... unless given.
    pub states: Vec<String>,
    /// The chance of beginning in each state; equal unless given.
    pub start: Option<Vec<f64>>,
    /// The states at which a sequence ends as a conversion.
    #[serde(deserialize_with = "one_or_many")]
    pub goal: Vec<String>,
    /// The states that are never left.
    #[serde(deserialize_with = "one_or_many")]
    pub absorbing: Vec<String>,
}

impl Chain {
    /// A chain with the given probabilities. A row of zeros is a state with nowhere to go.
    pub fn new(transitions: Transitions<'_>, options: BuildOptions) -> Result<Self> {
        let moves = match transitions {
            Transitions::Dense(cells) if cells.len().isqrt().pow(2) == cells.len() => {
                Sparse::from_dense(cells, cells.len().isqrt())
            }
            Transitions::Sparse {
                offsets,
                columns,
                values,
            } => {
                check_states(offsets.len().saturating_sub(1))?;
                Sparse::from_compressed(offsets, columns, values)?.ok_or_else(not_square)?
            }
            Transitions::Dense(_) => return Err(not_square()),
        };
        Self::from_rates(moves, options)
    }

    pub(super) fn from_rates(moves: Sparse, options: BuildOptions) -> Result<Self> {
        let states = match options.states.is_empty() {
            true => Interner::numbered(moves.rows()),
            false => distinct(&options.states)?,
        };
        if states.len() != moves.rows() || moves.rows() == 0 {
            return Err(Error::model(format!(
                "there are {} states, but transitions has {} rows",
                states.len(),
                moves.rows()
            )));
        }
        let rules = Rules {
            rates_only: true,
            ..rules(&options.goal, &options.absorbing, &states)?
        };
        let moves = rates(moves, &states, false)?;
        let mut start = options
            .start
            .unwrap_or_else(|| assumed_start(&moves, &rules));
        if start.len() != states.len() {
            return Err(Error::model(format!(
                "there are {} states, but start has {} numbers",
                states.len(),
                start.len()
            )));
        }
        normalise(&mut start, "start")?;
        let mut chain = Self::new_bare(
            core::Chain {
                counts: Counts::from_moves(moves, start),
                rules,
            },
            states,
        );
        chain.recipe.goal = options.goal;
        Ok(chain)
    }
}

fn not_square() -> Error {
    Error::model("transitions must be a square matrix, with a row and a column for each state")
}

/// The rules of a model file or a hand-built chain.
pub(super) fn rules(goal: &[String], absorbing: &[String], states: &Interner) -> Result<Rules> {
    Ok(Rules {
        goals: goals(goal, states, "goal").map_err(Error::model)?,
        absorbing: codes(absorbing, states, "absorbing").map_err(Error::model)?,
        ..Rules::default()
    })
}

/// Checks each row that is not empty, and rescales it to sum to 1.
pub(super) fn rates(mut moves: Sparse, states: &Interner, may_be_percent: bool) -> Result<Sparse> {
    let rows = (0..moves.rows()).filter(|&row| !moves.span(row).is_empty());
    let is_percent = |&row: &usize| moves.total(row) > 10.0;
    if may_be_percent && rows.clone().filter(is_percent).count() * 2 > rows.count() {
        moves
            .stored_values_mut()
            .iter_mut()
            .for_each(|rate| *rate /= 100.0);
    }
    for row in moves.improper_rows()? {
        let span = moves.span(row);
        normalise(
            &mut moves.stored_values_mut()[span],
            // Spelt out only if the row is refused.
            std::fmt::from_fn(|out| {
                let state = quoted(states.label(row as u32));
                write!(out, "the row of transitions from {state}")
            }),
        )?;
    }
    Ok(moves)
}

/// Where sequences begin if only their moves are known: anywhere but at a goal, by each state's
/// counts if there are any.
pub(super) fn assumed_start(moves: &Sparse, rules: &Rules) -> Vec<f64> {
    let weight = |state: usize| match rules.goals.binary_search(&(state as u32)) {
        Ok(_) => 0.0,
        Err(_) if rules.rates_only => 1.0,
        Err(_) => moves.total(state),
    };
    let mut weights = Vec::from_iter((0..moves.rows()).map(weight));
    if weights.iter().all(|&weight| weight == 0.0) {
        weights.fill(1.0);
    }
    if rules.rates_only {
        let total: f64 = weights.iter().sum();
        weights.iter_mut().for_each(|weight| *weight /= total);
    }
    weights
}
