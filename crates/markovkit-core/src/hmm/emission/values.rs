//! How the families hold their parameters and their sums.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A list of numbers for each state. In a file, a list of one may be written as that number.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "Vec<Numbers>", into = "Vec<Numbers>")]
pub struct ByState(pub Vec<Vec<f64>>);

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "expected a number or a list of numbers for each state"
)]
enum Numbers {
    One(f64),
    Several(Vec<f64>),
}

impl From<Vec<Numbers>> for ByState {
    fn from(states: Vec<Numbers>) -> Self {
        let list = |numbers| match numbers {
            Numbers::One(number) => vec![number],
            Numbers::Several(numbers) => numbers,
        };
        Self(states.into_iter().map(list).collect())
    }
}

impl From<ByState> for Vec<Numbers> {
    fn from(values: ByState) -> Self {
        let numbers = |list: Vec<f64>| match list[..] {
            [number] => Numbers::One(number),
            _ => Numbers::Several(list),
        };
        values.0.into_iter().map(numbers).collect()
    }
}

impl std::ops::Deref for ByState {
    type Target = Vec<Vec<f64>>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl ByState {
    pub(super) fn single(values: impl IntoIterator<Item = f64>) -> Self {
        Self(vec![values.into_iter().collect()])
    }

    /// Numbers in the first state's list.
    pub fn width(&self) -> usize {
        self.first().map_or(0, Vec::len)
    }

    pub(super) fn map(&self, change: impl Fn(f64) -> f64) -> Vec<Vec<f64>> {
        self.iter()
            .map(|row| row.iter().copied().map(&change).collect())
            .collect()
    }
}

type Nested = Vec<Vec<Vec<f64>>>;

/// A square matrix for each state, row-major. In a file, each is a list of its rows.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Nested", into = "Nested")]
pub struct Matrices(pub Vec<Vec<f64>>);

impl TryFrom<Nested> for Matrices {
    type Error = &'static str;

    fn try_from(matrices: Nested) -> Result<Self, Self::Error> {
        let square = |matrix: &Vec<Vec<f64>>| matrix.iter().all(|row| row.len() == matrix.len());
        match matrices.iter().all(square) {
            true => Ok(Self(
                matrices.iter().map(|matrix| matrix.concat()).collect(),
            )),
            false => Err("each covariance matrix must be square"),
        }
    }
}

impl From<Matrices> for Nested {
    fn from(matrices: Matrices) -> Self {
        let rows = |matrix: &Vec<f64>| {
            matrix
                .chunks(matrix.len().isqrt().max(1))
                .map(Vec::from)
                .collect()
        };
        matrices.0.iter().map(rows).collect()
    }
}

/// The values that a list of parameters can take.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::hmm) enum Domain {
    Real,
    Positive,
    NonNegative,
    /// Not negative, and summing to 1.
    Probabilities,
    /// A symmetric, positive definite matrix.
    Covariance,
}

/// One named parameter of a family, in every state.
pub(in crate::hmm) struct Block<'a> {
    pub name: &'static str,
    pub domain: Domain,
    /// Numbers for each state.
    pub width: usize,
    /// Whether all states share the same numbers.
    pub tied: bool,
    /// The part of a mixture that it belongs to.
    pub component: Option<usize>,
    /// For each real number, a change that would make a marked difference.
    pub units: Vec<Vec<f64>>,
    pub values: &'a mut Vec<Vec<f64>>,
}

impl<'a> Block<'a> {
    pub(super) fn new(
        name: &'static str,
        domain: Domain,
        width: usize,
        values: &'a mut Vec<Vec<f64>>,
    ) -> Self {
        Self {
            name,
            domain,
            width,
            tied: false,
            component: None,
            units: Vec::new(),
            values,
        }
    }

    pub(super) fn real(
        name: &'static str,
        units: Vec<Vec<f64>>,
        width: usize,
        values: &'a mut Vec<Vec<f64>>,
    ) -> Self {
        Self {
            units,
            ..Self::new(name, Domain::Real, width, values)
        }
    }
}

/// A state with less weight than this has seen nothing to learn from.
pub(super) const NO_WEIGHT: f64 = 1e-12;

/// What a kernel accumulated: for each slot, one number per state.
#[derive(Clone, Copy)]
pub(in crate::hmm) struct Sums<'a> {
    pub values: &'a [f64],
    /// Number of states, padded.
    pub width: usize,
}

impl Sums<'_> {
    pub(super) fn get(&self, slot: usize, state: usize) -> f64 {
        self.values[slot * self.width + state]
    }

    pub(super) fn skip(self, slots: usize) -> Self {
        Self {
            values: &self.values[slots * self.width..],
            ..self
        }
    }
}
