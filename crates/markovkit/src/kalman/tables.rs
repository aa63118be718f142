//! The named tables.

use std::collections::HashMap;

use markovkit_core::kalman::{Check, Matrices};

use super::Kalman;
use super::law::{Law, Moving};
use crate::Table;
use crate::timeline::Timeline;

/// A row of the table of parameters.
struct Parameter<'m> {
    column: Option<&'m str>,
    name: String,
    estimate: f64,
    unit: String,
}

/// Such as `transition[0,1]`.
pub(super) fn entry_name(matrix: &str, (row, column): (usize, usize)) -> String {
    format!("{matrix}[{row},{column}]")
}

/// The entries that are not zero, of the matrices that do not vary; of a covariance, one triangle.
fn entries(matrices: &Matrices) -> Vec<Parameter<'static>> {
    let named = [
        ("transition", Some(&matrices.transition), false),
        ("observation", Some(&matrices.observation), false),
        ("control", matrices.control.as_ref(), false),
        ("process_noise", Some(&matrices.process_noise), true),
        ("observation_noise", Some(&matrices.observation_noise), true),
    ];
    let mut parameters = Vec::new();
    for (name, matrix, is_symmetric) in named {
        let Some(matrix) = matrix.filter(|matrix| matrix.steps() == 1) else {
            continue;
        };
        for (at, &estimate) in matrix.values.iter().enumerate() {
            let (row, column) = (at / matrix.columns, at % matrix.columns);
            if estimate != 0.0 && (column <= row || !is_symmetric) {
                let name = entry_name(name, (row, column));
                parameters.push(Parameter {
                    column: None,
                    name,
                    estimate,
                    unit: String::new(),
                });
            }
        }
    }
    parameters
}

impl Kalman {
    fn deviations(&self, moving: &Moving) -> Vec<Parameter<'_>> {
        let time = Timeline::of(&self.reading).unit();
        let per_time = [String::new(), format!("/{time}"), format!("/{time}²")];
        let mut parameters = Vec::new();
        for (index, (column, axis)) in self.reading.columns.iter().zip(&moving.axes).enumerate() {
            let is_altitude = markovkit_io::names::ALTITUDE.contains(&column.as_str());
            let is_metres = moving
                .globe
                .is_some_and(|globe| globe.contains(&index) || is_altitude);
            let length = if is_metres { "m" } else { column };
            let wander = format!(
                "{length}{} per √{time}",
                per_time[moving.motion.states() - 1]
            );
            for (name, estimate, unit) in [
                ("process_sd", axis.process_sd, wander),
                ("observation_sd", axis.observation_sd, length.into()),
            ] {
                parameters.push(Parameter {
                    column: Some(column),
                    name: name.into(),
                    estimate,
                    unit,
                });
            }
        }
        parameters
    }

    pub(super) fn parameters(&self) -> Table {
        let parameters = match &self.law {
            Law::Moving(moving) => self.deviations(moving),
            Law::Linear(linear) => entries(&linear.matrices),
        };
        let learnt = self.findings.learnt.iter();
        let errors: HashMap<_, _> = learnt
            .map(|learnt| ((learnt.column.as_deref(), &learnt.name), learnt.std_error))
            .collect();
        let error =
            |parameter: &Parameter<'_>| errors.get(&(parameter.column, &parameter.name)).copied();
        let each = parameters.iter();
        let table = Table::new()
            .text(
                "column",
                each.clone()
                    .map(|parameter| parameter.column.unwrap_or_default()),
            )
            .text("name", each.clone().map(|parameter| &parameter.name))
            .numbers(
                "estimate",
                each.clone().map(|parameter| parameter.estimate).collect(),
            )
            .numbers(
                "std_error",
                each.clone()
                    .map(|parameter| error(parameter).flatten().unwrap_or(f64::NAN))
                    .collect(),
            )
            .flags(
                "learnt",
                each.clone()
                    .map(|parameter| error(parameter).is_some())
                    .collect(),
            );
        match self.law {
            Law::Moving(_) => table.text("unit", each.map(|parameter| &parameter.unit)),
            Law::Linear(_) => table,
        }
    }

    pub(super) fn selection(&self) -> Table {
        let (each, chosen) = (
            self.findings.selection.iter(),
            self.law.moving().map(|moving| moving.motion),
        );
        Table::new()
            .text("motion", each.clone().map(|tried| tried.motion.name()))
            .numbers(
                "log_likelihood",
                each.clone().map(|tried| tried.log_likelihood).collect(),
            )
            .integers(
                "measurements",
                each.clone()
                    .map(|tried| tried.measurements as i64)
                    .collect(),
            )
            .flags(
                "chosen",
                each.map(|tried| Some(tried.motion) == chosen).collect(),
            )
    }

    /// Each column with the check of its one-step errors.
    pub(super) fn checks(&self) -> impl Iterator<Item = (&String, &Check)> + Clone {
        self.reading.columns.iter().zip(&self.findings.innovations)
    }

    pub(super) fn innovations(&self) -> Table {
        let numbers =
            |figure: fn(&Check) -> f64| self.checks().map(|(_, check)| figure(check)).collect();
        Table::new()
            .text("column", self.checks().map(|(column, _)| column))
            .integers(
                "count",
                self.checks().map(|(_, check)| check.count as i64).collect(),
            )
            .numbers("size", numbers(|check| check.size))
            .numbers("correlation", numbers(|check| check.correlation))
            .numbers("p_value", numbers(|check| check.p_value))
    }
}
