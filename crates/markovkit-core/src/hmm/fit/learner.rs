//! From statistics to better parameters: the maximisation step of Baum-Welch.

use serde::{Deserialize, Serialize};

use super::{Spread, stationary};
use crate::Result;
use crate::hmm::emission::{Domain, Rules};
use crate::hmm::parameters::List;
use crate::hmm::{Hmm, Parameters, Statistics};

/// The least that a possible transition learns. It changes no likelihood, and keeps inference in
/// the range of scaled arithmetic.
const RAREST_MOVE: f64 = 1e-30;

/// Parameters that learning leaves as they are. A field that is `None` matches any.
#[derive(Debug, Clone, PartialEq, Eq, Default, Serialize, Deserialize)]
pub struct Hold {
    /// `start`, `transitions`, `emissions`, or a field of an emission such as `means`.
    pub name: String,
    /// Which emission.
    pub emission: Option<usize>,
    /// Which state.
    pub state: Option<usize>,
    /// Which target of a transition.
    pub target: Option<usize>,
}

impl Hold {
    /// Whether it covers the number at `index` of a state's list.
    pub fn covers(&self, emission: Option<usize>, name: &str, state: usize, index: usize) -> bool {
        let state = if name == "start" { index } else { state };
        let spreads = |name: &str| matches!(name, "variances" | "covariances");
        let named = self.name == name
            || (self.name == "emissions" && emission.is_some())
            || (spreads(name) && spreads(&self.name));
        named
            && self.emission.is_none_or(|own| Some(own) == emission)
            && self.state.is_none_or(|own| own == state)
            && self.target.is_none_or(|own| own == index)
    }
}

/// What stays the same from one step of learning to the next.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Learner {
    /// The spread of each cell of the data.
    pub spreads: Vec<Spread>,
    /// The fixed parameters.
    pub held: Vec<Hold>,
}

impl Learner {
    fn holds(&self, emission: Option<usize>, name: &str, state: usize, index: usize) -> bool {
        self.held
            .iter()
            .any(|hold| hold.covers(emission, name, state, index))
    }

    /// Whether learning can change one number of a list of `parameters`.
    pub(super) fn is_free(&self, parameters: &Parameters, list: &List, index: usize) -> bool {
        let mut states = if list.tied {
            0..parameters.start.len()
        } else {
            list.state..list.state + 1
        };
        let held = |state| {
            self.holds(
                list.emission,
                list.name,
                state,
                parameters.place(list, index),
            )
        };
        let follows = parameters.stationary && list.name == "start";
        let zero = list.domain == Domain::Probabilities && list.values[index] == 0.0;
        !(follows || zero || (!self.held.is_empty() && states.any(held)))
    }

    /// The number of parameters that learning can choose.
    pub fn count_free(&self, parameters: &Parameters) -> usize {
        let count = |list: &List| {
            let free = (0..list.values.len())
                .filter(|index| list.is_distinct(*index) && self.is_free(parameters, list, *index));
            free.count()
                .saturating_sub(usize::from(list.domain == Domain::Probabilities))
        };
        parameters.clone().lists().iter().map(count).sum()
    }

    /// Readies `parameters` for learning from this learner's data.
    pub(in crate::hmm) fn ready(&self, mut parameters: Parameters) -> Result<Parameters> {
        self.adapt(&mut parameters);
        if parameters.stationary {
            parameters.start = parameters.long_run()?;
        }
        Ok(parameters)
    }

    /// Tells the emissions of the data's location and scale, which is not saved with them.
    pub(super) fn adapt(&self, parameters: &mut Parameters) {
        for (cells, emission) in parameters
            .cell_ranges()
            .into_iter()
            .zip(&mut parameters.emissions)
        {
            emission.family_mut().adapt(&self.spreads[cells]);
        }
    }

    /// The model of `parameters`, once they are [ready](Self::ready).
    pub(in crate::hmm) fn adopt(&self, parameters: Parameters) -> Result<Hmm> {
        Hmm::prepare(self.ready(parameters)?)
    }

    /// The parameters that best explain the `statistics` of `old`, and their states whose variance
    /// is at the floor.
    pub(in crate::hmm) fn improve(
        &self,
        old: &Parameters,
        statistics: &Statistics,
    ) -> Result<(Parameters, Vec<usize>)> {
        let (mut next, mut floored) = (old.clone(), Vec::new());
        for (index, (cells, emission)) in next
            .cell_ranges()
            .into_iter()
            .zip(&mut next.emissions)
            .enumerate()
        {
            let held = |name: &str, state| self.holds(Some(index), name, state, 0);
            let rules = Rules {
                spreads: &self.spreads[cells],
                held: &held,
            };
            floored.extend(emission.family_mut().update(statistics.sums(index), &rules));
        }
        floored.sort_unstable();
        floored.dedup();
        if next.stationary {
            stationary::learn(&mut next, statistics, |next, counts| {
                self.learn_moves(old, next, counts)
            })?;
        } else {
            share_out(&mut next.start, &statistics.starts, 0.0, |state| {
                !self.holds(None, "start", 0, state)
            });
            self.learn_moves(old, &mut next, &statistics.moves);
        }
        Ok((next, floored))
    }

    fn learn_moves(&self, old: &Parameters, next: &mut Parameters, counts: &[f64]) {
        for (state, row) in next.transitions.rows_mut().into_iter().enumerate() {
            let free = |index| {
                !self.holds(
                    None,
                    "transitions",
                    state,
                    old.transitions.target(state, index),
                )
            };
            share_out(
                row,
                &counts[old.transitions.range(state)],
                RAREST_MOVE,
                free,
            );
        }
    }
}

/// Divides what the fixed probabilities leave among the free ones, in proportion to `counts`.
fn share_out(row: &mut [f64], counts: &[f64], least: f64, free: impl Fn(usize) -> bool) {
    let (mut total, mut left) = (0.0, 1.0);
    for (index, (probability, count)) in row.iter().zip(counts).enumerate() {
        if free(index) {
            total += count
        } else {
            left -= probability
        }
    }
    if total > 1e-12 {
        for index in (0..row.len()).filter(|index| free(*index)) {
            row[index] = (counts[index] / total * left).max(least);
        }
    }
}
