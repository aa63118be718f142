//! The numbers that make a model, and a uniform view of them.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::emission::{Block, Domain};
use super::{Emission, Transitions};
use crate::{Error, Result, linalg, probability};

/// The parameters of a hidden Markov model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Parameters {
    /// Each state's probability at a sequence's first row.
    pub start: Vec<f64>,
    /// Whether learning keeps `start` at the transitions' stationary distribution.
    pub stationary: bool,
    /// The moves between states.
    pub transitions: Transitions,
    /// The groups of cells, which are independent of each other given the state.
    pub emissions: Vec<Emission>,
}

/// One number of a model.
#[derive(Debug, Clone, PartialEq)]
pub struct Estimate {
    /// The emission that it belongs to, unless it is of the start or the transitions.
    pub emission: Option<usize>,
    /// The name of its field.
    pub name: &'static str,
    /// The part of a mixture that it belongs to.
    pub component: Option<usize>,
    /// Its state, or `None` for the start and for what all states share.
    pub state: Option<usize>,
    /// Its place in the state's list; for a transition, the target.
    pub index: usize,
    /// The number.
    pub value: f64,
}

/// The numbers of one name in one state.
pub(super) struct List<'a> {
    pub emission: Option<usize>,
    pub name: &'static str,
    pub component: Option<usize>,
    pub state: usize,
    pub domain: Domain,
    pub tied: bool,
    units: Vec<f64>,
    pub values: &'a mut [f64],
}

impl List<'_> {
    /// A change of one number that would make a marked difference.
    pub fn unit(&self, index: usize) -> f64 {
        let size = self.values.len().isqrt();
        let deviation = |column: usize| self.values[column * (size + 1)].sqrt();
        match self.domain {
            Domain::Real => self.units[index],
            Domain::Covariance => deviation(index / size) * deviation(index % size),
            _ => self.values[index],
        }
    }

    /// Whether it only repeats the first state's list.
    pub fn is_copy(&self) -> bool {
        self.tied && self.state > 0
    }

    /// Whether a number is a parameter of its own, rather than the mirror image of one.
    pub fn is_distinct(&self, index: usize) -> bool {
        let size = self.values.len().isqrt();
        !self.is_copy() && (self.domain != Domain::Covariance || index / size <= index % size)
    }

    fn validate(&mut self, title: impl std::fmt::Display) -> Result<()> {
        let (valid, wanted): (fn(f64) -> bool, _) = match self.domain {
            Domain::Probabilities => return probability::normalise(self.values, title),
            Domain::Real | Domain::Covariance => (f64::is_finite, "a finite number"),
            Domain::Positive => (
                |value| value.is_normal() && value > 0.0,
                "a positive number",
            ),
            Domain::NonNegative => (|value| value.is_finite() && value >= 0.0, "zero or more"),
        };
        if let Some(bad) = self.values.iter().find(|value| !valid(**value)) {
            return Err(Error::Model(format!(
                "{title} holds {bad}, but each must be {wanted}"
            )));
        }
        if self.domain == Domain::Covariance {
            let size = self.values.len().isqrt();
            let mirrored = |cell: usize| {
                (self.values[cell] - self.values[cell % size * size + cell / size]).abs()
                    <= 1e-6 * self.unit(cell)
            };
            if !(0..self.values.len()).all(mirrored)
                || linalg::cholesky(self.values, size).is_none()
            {
                return Err(Error::Model(format!(
                    "{title} is not symmetric and positive definite"
                )));
            }
        }
        Ok(())
    }
}

impl Parameters {
    /// The cells of a row that each emission reads.
    pub fn cell_ranges(&self) -> Vec<Range<usize>> {
        let next = |end: &mut usize, emission: &Emission| {
            *end += emission.cells();
            Some(*end - emission.cells()..*end)
        };
        self.emissions.iter().scan(0, next).collect()
    }

    /// Every number once: the start, the listed transitions, then each emission.
    pub fn estimates(&self) -> Vec<Estimate> {
        let mut estimates = Vec::new();
        for list in self.clone().lists() {
            let distinct = list
                .values
                .iter()
                .enumerate()
                .filter(|(index, _)| list.is_distinct(*index));
            estimates.extend(distinct.map(|(index, value)| Estimate {
                emission: list.emission,
                name: list.name,
                component: list.component,
                state: (list.name != "start" && !list.tied).then_some(list.state),
                index: self.place(&list, index),
                value: *value,
            }));
        }
        estimates
    }

    /// The index of a list's number, or the target of a transition.
    pub(super) fn place(&self, list: &List, index: usize) -> usize {
        match list.name {
            "transitions" => self.transitions.target(list.state, index),
            _ => index,
        }
    }

    /// The share of time that each state has in the long run.
    pub fn long_run(&self) -> Result<Vec<f64>> {
        crate::chain::stationary(&self.transitions.0, &self.start)
    }

    /// The first two states whose emissions are all but the same.
    pub fn twins(&self) -> Option<(usize, usize)> {
        let (mut copy, states) = (self.clone(), self.start.len());
        let lists = copy.lists();
        let alike = |one: &List, other: &List| {
            let unit = |index| match one.domain {
                Domain::Probabilities => 0.1,
                // Large counts vary by far less than themselves.
                Domain::NonNegative => one.unit(index).min(10.0 * one.unit(index).sqrt()),
                _ => one.unit(index),
            };
            (0..one.values.len())
                .all(|index| (one.values[index] - other.values[index]).abs() <= 0.01 * unit(index))
        };
        let mut pairs =
            (0..states).flat_map(|second| (0..second).map(move |first| (first, second)));
        pairs.find(|&(first, second)| {
            lists[1 + states..]
                .chunks(states)
                .all(|block| alike(&block[first], &block[second]))
        })
    }

    /// The start, each state's transitions, then each block of each emission state by state.
    pub(super) fn lists(&mut self) -> Vec<List<'_>> {
        let probabilities = |name, state, values| List {
            emission: None,
            name,
            component: None,
            state,
            domain: Domain::Probabilities,
            tied: false,
            units: Vec::new(),
            values,
        };
        let mut lists = vec![probabilities("start", 0, &mut self.start[..])];
        let rows = self.transitions.rows_mut().into_iter().enumerate();
        lists.extend(rows.map(|(state, row)| probabilities("transitions", state, row)));
        for (index, emission) in self.emissions.iter_mut().enumerate() {
            for Block {
                name,
                domain,
                tied,
                component,
                units,
                values,
                ..
            } in emission.family_mut().blocks()
            {
                let mut units = units.into_iter();
                lists.extend(values.iter_mut().enumerate().map(|(state, values)| List {
                    emission: Some(index),
                    name,
                    component,
                    state,
                    domain,
                    tied,
                    units: units.next().unwrap_or_default(),
                    values,
                }));
            }
        }
        lists
    }

    pub(super) fn is_finite(&mut self) -> bool {
        (self.lists().iter()).all(|list| list.values.iter().all(|value| value.is_finite()))
    }

    /// Gives each state the emissions of the one that `sources` names.
    pub(super) fn copy_emissions(&mut self, sources: &[usize]) {
        for block in self
            .emissions
            .iter_mut()
            .flat_map(|emission| emission.family_mut().blocks())
        {
            *block.values = sources
                .iter()
                .map(|source| block.values[*source].clone())
                .collect();
        }
    }

    pub(super) fn validate(&mut self, names: &[String]) -> Result<()> {
        let states = names.len();
        let invalid = |message: String| Err(Error::Model(message));
        if states == 0 || self.emissions.is_empty() {
            return invalid("a model needs at least one state and one emission".into());
        }
        for (name, found) in [
            ("start", self.start.len()),
            ("transitions", self.transitions.states()),
        ] {
            if found != states {
                return invalid(format!(
                    "`{name}` has {found} entries, but there are {states} states"
                ));
            }
        }
        for emission in &mut self.emissions {
            emission.family().validate()?;
            for Block {
                name,
                width,
                tied,
                values,
                ..
            } in emission.family_mut().blocks()
            {
                if values.len() != states {
                    return invalid(format!(
                        "`{name}` has {} entries, but there are {states} states",
                        values.len()
                    ));
                }
                if let Some(state) = values.iter().position(|list| list.len() != width.max(1)) {
                    let (found, wanted) = (values[state].len(), width.max(1));
                    return invalid(format!(
                        "`{name}` of state {} has {found} numbers, but needs {wanted}",
                        names[state]
                    ));
                }
                if tied && values.iter().any(|list| *list != values[0]) {
                    return invalid(format!(
                        "`{name}` is tied, so it must be the same in every state"
                    ));
                }
            }
        }
        self.lists()
            .iter_mut()
            .try_for_each(|list| match list.name {
                "start" => list.validate("`start`"),
                name => list.validate(format_args!("`{name}` of state {}", names[list.state])),
            })
    }
}
