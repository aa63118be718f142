//! Numbers and matrices as a model file writes them.

use std::fmt;

use markovkit_core::chain::Sparse;
use schemars::JsonSchema;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::read::LARGEST_AMOUNT;
use crate::{Error, Result};

/// Up to this many columns, a matrix is written out in full.
const WIDEST_IN_FULL: usize = 40;

/// A count, a value or a probability.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(transparent)]
pub(super) struct Amount(pub f64);

impl Serialize for Amount {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 as u32 {
            whole if f64::from(whole) == self.0 => serializer.serialize_u32(whole),
            _ => serializer.serialize_f64(self.0),
        }
    }
}

/// A list of amounts, which is left empty if all are zero.
pub(super) fn listed(amounts: impl Iterator<Item = f64> + Clone) -> Vec<Amount> {
    let is_needed = amounts.clone().any(|amount| amount != 0.0);
    amounts.filter(|_| is_needed).map(Amount).collect()
}

/// The `length` numbers of the list called `name`, in which none at all means zeros.
pub(super) fn checked(amounts: &[Amount], length: usize, name: &str) -> Result<Vec<f64>> {
    if amounts.is_empty() {
        return Ok(vec![0.0; length]);
    } else if amounts.len() != length {
        return Err(Error::model(format!(
            "{name} has {} numbers, but needs {length}",
            amounts.len()
        )));
    }
    check_range(amounts.iter().map(|amount| amount.0), name)?;
    Ok(amounts.iter().map(|amount| amount.0).collect())
}

pub(super) fn check_range(mut amounts: impl Iterator<Item = f64>, name: &str) -> Result<()> {
    match amounts.find(|amount| !(0.0..=LARGEST_AMOUNT).contains(amount)) {
        Some(wrong) => Err(Error::model(format!(
            "{name} holds {wrong}, but its numbers must be from 0 to 1e100"
        ))),
        None => Ok(()),
    }
}

/// A row for each state or history, and a column for each state.
#[derive(Debug, Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(rename = "ChainMatrix")]
pub(super) enum Matrix {
    /// Every row in full.
    Rows(Vec<Vec<Amount>>),
    /// Only the cells that are not zero.
    Cells(Cells),
}

/// Three lists of one length.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "ChainCells")]
pub(super) struct Cells {
    /// Each cell's row, counted from 0.
    pub from: Vec<u32>,
    /// Each cell's column, counted from 0.
    pub to: Vec<u32>,
    pub value: Vec<Amount>,
}

impl Cells {
    pub fn of(matrix: &Sparse) -> Self {
        let mut cells = Self::default();
        cells.from.reserve_exact(matrix.stored());
        cells.to.reserve_exact(matrix.stored());
        for row in 0..matrix.rows() {
            cells.from.resize(matrix.span(row).end, row as u32);
            cells.to.extend_from_slice(matrix.columns(row));
        }
        cells.value = matrix.stored_values().iter().copied().map(Amount).collect();
        cells
    }
}

impl Matrix {
    pub fn of(matrix: &Sparse, width: usize) -> Self {
        let row = |row| {
            (0..width as u32)
                .map(|column| Amount(matrix.get(row, column)))
                .collect()
        };
        match width <= WIDEST_IN_FULL {
            true => Self::Rows((0..matrix.rows()).map(row).collect()),
            false => Self::Cells(Cells::of(matrix)),
        }
    }

    /// The matrix called `name`, if it has the given size.
    pub fn sparse(self, rows: usize, width: usize, name: &str) -> Result<Sparse> {
        match self {
            Self::Rows(all) if all.len() == rows && all.iter().all(|row| row.len() == width) => {
                let cells = Vec::from_iter(all.iter().flatten().map(|amount| amount.0));
                Ok(Sparse::from_dense(&cells, width))
            }
            Self::Rows(_) => Err(Error::model(format!(
                "{name} must have {rows} rows of {width} numbers"
            ))),
            Self::Cells(Cells { from, to, value }) => {
                let fits = |codes: &[u32], size: usize| {
                    codes.len() == value.len() && codes.iter().all(|&code| (code as usize) < size)
                };
                if !(fits(&from, rows) && fits(&to, width)) {
                    return Err(Error::model(format!(
                        "{name} needs lists of one length, with from below {rows} and to below {width}"
                    )));
                }
                let cells = from.iter().zip(&to).zip(&value);
                Ok(Sparse::from_cells(
                    rows,
                    cells.map(|((&from, &to), value)| (from, to, value.0)),
                ))
            }
        }
    }
}

/// By hand, because serde would hold every number twice to try one form after the other.
impl<'de> Deserialize<'de> for Matrix {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct EitherForm;
        impl<'de> Visitor<'de> for EitherForm {
            type Value = Matrix;

            fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str("a list of rows, or the lists from, to and value")
            }

            fn visit_seq<A: SeqAccess<'de>>(self, rows: A) -> Result<Matrix, A::Error> {
                Deserialize::deserialize(SeqAccessDeserializer::new(rows)).map(Matrix::Rows)
            }

            fn visit_map<A: MapAccess<'de>>(self, lists: A) -> Result<Matrix, A::Error> {
                Deserialize::deserialize(MapAccessDeserializer::new(lists)).map(Matrix::Cells)
            }
        }
        deserializer.deserialize_any(EitherForm)
    }
}
