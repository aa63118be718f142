//! How each sequence ended: all that `predict` needs of its history.

use markovkit_core::Sequences;
use markovkit_core::hmm::{self as core, Observations};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::layout::Layout;
use crate::Result;
use crate::series::{Ids, Series};

/// The most numbers in which a model remembers how its sequences ended.
pub(super) const MOST_REMEMBERED: usize = 100_000;

/// How each sequence ended.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "HmmEnds")]
pub(super) struct Ends {
    pub ids: Ids,
    /// The state probabilities at each one's last row, sequence after sequence.
    pub probabilities: Vec<f64>,
    /// The cells of those rows, if a regression looks back on them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cells: Vec<Option<f64>>,
    /// For each sequence, the inputs of the rows after that one, which held nothing else.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub planned: Vec<Vec<f64>>,
}

/// Cells as JSON can hold them.
pub(super) fn measured(cells: &[f64]) -> impl Iterator<Item = Option<f64>> {
    cells.iter().map(|cell| (!cell.is_nan()).then_some(*cell))
}

impl Ends {
    /// The ends of `series`, whose arranged `cells` lead `model` to `last_beliefs`.
    ///
    /// A sequence may close with planned rows, which hold inputs and no measurement. It then ends
    /// before those, unless it is never measured.
    pub fn new(
        model: &core::Hmm,
        layout: &Layout,
        series: &Series<'_>,
        cells: Observations<'_>,
        last_beliefs: Vec<f64>,
    ) -> Result<Self> {
        let mut ends = Self {
            ids: series.ids.clone(),
            probabilities: last_beliefs,
            ..Self::default()
        };
        if !layout.regresses() {
            return Ok(ends);
        }
        let (rows, columns) = (series.rows(), layout.columns.len());
        let is_planned = |row: usize| {
            let (own, inputs) = rows.row(row).split_at(columns);
            !inputs.is_empty()
                && measured(own).all(|cell| cell.is_none())
                && measured(inputs).all(|cell| cell.is_some())
        };
        // Each sequence is cut in two: its history, and its plans.
        let mut bounds = vec![0];
        for &[start, end] in series.sequences().bounds().array_windows() {
            let last = (start..end)
                .rfind(|row| !is_planned(*row))
                .unwrap_or(end - 1);
            bounds.extend([last + 1, end]);
            let plans = (last + 1..end).flat_map(|row| &rows.row(row)[columns..]);
            ends.planned.push(plans.copied().collect());
            ends.cells
                .extend(measured(cells.sequences.rows().row(last)));
        }
        if ends.planned.iter().all(Vec::is_empty) {
            ends.planned.clear();
            return Ok(ends);
        }
        let labels = cells.labels.map(|labels| {
            let mut labels = labels.to_vec();
            (bounds[1..].chunks(2)).for_each(|plans| labels[plans[0]..plans[1]].fill(f64::NAN));
            labels
        });
        let halves = Observations {
            sequences: Sequences::new(cells.sequences.rows(), &bounds),
            labels: labels.as_deref(),
        };
        let (beliefs, _) = (model.last_beliefs(halves)).map_err(|error| series.locate(error))?;
        ends.probabilities = beliefs
            .chunks(model.states())
            .step_by(2)
            .flatten()
            .copied()
            .collect();
        Ok(ends)
    }

    /// The ends of all the parts of some data, for a model of so many `states`.
    pub fn join(parts: &[Self], states: usize) -> Self {
        let count = |part: &Self| part.probabilities.len() / states;
        let (ids, order) = Ids::join(&Vec::from_iter(
            parts.iter().map(|part| (&part.ids, count(part))),
        ));
        let (mut all, has_plans) = (
            Self {
                ids,
                ..Self::default()
            },
            parts.iter().any(|part| !part.planned.is_empty()),
        );
        for (part, sequence) in order {
            let part = &parts[part];
            let width = part.cells.len() / count(part);
            all.probabilities
                .extend(&part.probabilities[sequence * states..][..states]);
            all.cells.extend(&part.cells[sequence * width..][..width]);
            all.planned
                .extend(has_plans.then(|| part.planned.get(sequence).cloned().unwrap_or_default()));
        }
        all
    }

    /// Whether loaded ends are whole, and of a model of so many `states`.
    pub fn fits(&self, states: usize) -> bool {
        let sums_to_one = |row: &[f64]| {
            row.len() == states
                && row.iter().all(|p| *p >= 0.0)
                && (row.iter().sum::<f64>() - 1.0).abs() < 1e-6
        };
        !self.probabilities.is_empty()
            && self.probabilities.chunks(states).all(sums_to_one)
            && self.ids.covers(self.probabilities.len() / states)
    }
}
