//! What learning needs to know of the data beforehand.

use markovkit_core::hmm::{FamilyName as Family, Observations, Spread};
use markovkit_core::{Rows, parallel};
use markovkit_io::names::quoted;
use serde::{Deserialize, Serialize};

use super::HmmOptions;
use super::layout::{Layout, Unseen, first_non_count};
use super::task::{Origin, Task};
use crate::data::Intake;
use crate::series::Series;
use crate::{Error, Result};

/// What a fit reports of its data. Those of different sequences add up.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Survey {
    pub intake: Intake,
    pub sequences: usize,
    pub unseen: Unseen,
    /// The columns that are Gaussian by default, yet hold only counts.
    pub counts: Vec<usize>,
}

impl Survey {
    pub fn new(task: &Task, series: &Series<'_>, options: &HmmOptions) -> Self {
        let shapes = match &task.origin {
            Origin::Scratch { design, .. } if options.emission.is_empty() => &design.shapes[..],
            _ => &[],
        };
        let gaussian = task
            .layout
            .groups
            .iter()
            .zip(shapes)
            .filter(|(_, shape)| shape.family == Family::Gaussian);
        let columns = gaussian.flat_map(|(group, _)| group.columns.iter().copied());
        Self {
            intake: series.intake.clone(),
            sequences: series.sequences().len(),
            unseen: Unseen::of(series),
            counts: columns
                .filter(|column| first_non_count(series.rows(), *column).is_none())
                .collect(),
        }
    }

    pub fn merge(&mut self, other: &Self) {
        match (self.sequences, other.sequences) {
            (_, 0) => {}
            (0, _) => self.counts.clone_from(&other.counts),
            _ => self.counts.retain(|column| other.counts.contains(column)),
        }
        self.intake.add(&other.intake);
        self.sequences += other.sequences;
        self.unseen.merge(&other.unseen);
    }
}

/// Refuses a cell whose spread leaves nothing to learn.
pub(super) fn check_spreads(layout: &Layout, spreads: &[Spread]) -> Result<()> {
    for ((column, lag), spread) in layout.sources().zip(spreads) {
        let discrete = layout.groups.iter().any(|group| {
            group.columns.contains(&column) && (group.counts || group.symbols.is_some())
        });
        let fault = match spread.variance {
            _ if spread.centre.is_nan() => "has no values; leave it out of --columns",
            _ if discrete || (1e-250..1e250).contains(&spread.variance) => continue,
            0.0 if lag > 0 => "has too few values for so many --lags",
            0.0 => {
                "is constant, so there is no spread to learn; give more rows, or leave it out of --columns"
            }
            _ => "is too large or too small to square; change its unit",
        };
        return Err(Error::data(format!(
            "column {} {fault}",
            quoted(layout.name(column))
        )));
    }
    Ok(())
}

/// The rows that count toward the likelihood.
pub(super) fn measured_rows(layout: &Layout, rows: Observations<'_>) -> Result<usize> {
    let mut first = 0;
    let ranges = layout.groups.iter().map(|group| {
        let predictors = group.lags + group.inputs.len();
        first += group.columns.len() + predictors;
        (
            first - group.columns.len() - predictors..first,
            predictors > 0,
        )
    });
    let ranges: Vec<_> = ranges.collect();
    let counts = |row: &&[f64]| {
        ranges.iter().any(|(cells, needs_all)| match needs_all {
            true => row[cells.clone()].iter().all(|value| !value.is_nan()),
            false => row[cells.clone()].iter().any(|value| !value.is_nan()),
        })
    };
    let rows = rows.sequences.rows();
    let count = |values: &[f64]| -> Result<usize> {
        let rows = Rows::new(values, rows.width());
        // The usual answer comes quicker without a branch for each row.
        let gaps = values
            .iter()
            .fold(false, |gaps, value| gaps | value.is_nan());
        Ok(if gaps {
            rows.iter().filter(counts).count()
        } else {
            rows.len()
        })
    };
    Ok(
        parallel::map(rows.values().chunks(rows.width() << 17), count)?
            .iter()
            .sum(),
    )
}
