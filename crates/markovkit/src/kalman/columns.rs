//! Estimates as the columns of a table.

use std::sync::Arc;

use arrow_array::Float64Array;
use markovkit_core::kalman::Estimates;
use markovkit_core::parallel;
use markovkit_io::names::bare;

use super::Kalman;
use super::law::Law;
use crate::table::Block;
use crate::{Result, Table, limits};

impl Kalman {
    /// Refuses estimates for more `rows` than can be held.
    pub(super) fn check_size(&self, rows: usize, covariances: bool) -> Result<()> {
        let area = if covariances {
            self.system.states().pow(2)
        } else {
            0
        };
        limits::cells(
            &[rows, 2 * self.system.width() + area],
            "ask for fewer rows, or leave out the covariances",
        )?;
        Ok(())
    }

    /// The name of each result that has a deviation, and its place in a row of estimates.
    pub(super) fn estimated(&self, columns: &[String]) -> Vec<(String, usize)> {
        let signals = match self.law {
            Law::Moving(_) => &[],
            Law::Linear(_) => self.system.signals(),
        };
        let is_new = |(name, _): &(String, usize)| signals.is_empty() || !columns.contains(name);
        let states = self
            .law
            .state_names(columns)
            .into_iter()
            .zip(0..)
            .filter(is_new);
        columns
            .iter()
            .cloned()
            .zip(signals.iter().copied())
            .chain(states)
            .collect()
    }

    /// Each measured column and its deviation, then the states' own, under the data's `columns`.
    pub(super) fn tabulate(&self, estimates: Estimates, columns: &[String]) -> Result<Table> {
        let (width, states) = (self.system.width(), self.system.states());
        let travel = self.travel(columns).map_or(Ok(Table::new()), |travel| {
            travel.table(&estimates.means, width)
        })?;
        let own_means = (width > states).then(|| {
            let mut means = Vec::with_capacity(estimates.means.len() / width * states);
            estimates
                .means
                .chunks_exact(width)
                .for_each(|row| means.extend_from_slice(&row[..states]));
            Block::new(means, states)
        });
        let shared = estimates
            .sd_rows
            .map(|rows| (Table::codes(rows), estimates.sds.clone()));
        let (means, sds) = (
            Block::new(estimates.means, width),
            Block::new(estimates.sds, width),
        );
        let add = |table: Table, (name, at): (String, usize)| {
            let (table, name) = (table.strided(&name, &means, at), name + "_sd");
            let Some((rows, shared)) = &shared else {
                return table.strided(name, &sds, at);
            };
            let values =
                Float64Array::from_iter_values(shared[at..].iter().copied().step_by(width));
            table.coded(name, rows.clone(), Arc::new(values))
        };
        let table = self
            .estimated(columns)
            .into_iter()
            .fold(Table::new(), add)
            .beside(travel);
        let table = table.with_view("means", own_means.as_ref().unwrap_or(&means), &[states]);
        Ok(match estimates.covariances.is_empty() {
            true => table,
            false => table.with_view(
                "covariances",
                &Block::new(estimates.covariances, states * states),
                &[states, states],
            ),
        })
    }

    /// How the model travels, if it has a velocity on the globe or along two of x, y and z.
    pub(super) fn travel(&self, columns: &[String]) -> Option<Travel> {
        let moving = self
            .law
            .moving()
            .filter(|moving| moving.motion.states() > 1)?;
        let is_spatial =
            |column: &usize| ["x", "y", "z"].contains(&bare(&columns[*column]).as_str());
        let axes: Vec<usize> = moving.globe.map_or_else(
            || (0..columns.len()).filter(is_spatial).collect(),
            Vec::from,
        );
        (axes.len() > 1).then(|| Travel {
            velocities: axes
                .iter()
                .map(|axis| axis * moving.motion.states() + 1)
                .collect(),
            names: if moving.globe.is_some() {
                &["speed", "heading"]
            } else {
                &["speed"]
            },
        })
    }
}

/// Speed, and on the globe, heading.
pub(super) struct Travel {
    /// Places in a row of estimates: on the globe, north and then east.
    velocities: Vec<usize>,
    pub names: &'static [&'static str],
}

impl Travel {
    /// The figure that has this place in `names`, from a row of means.
    pub fn figure(&self, place: usize, means: &[f64]) -> f64 {
        let velocity = |axis: usize| means[self.velocities[axis]];
        if place == 0 {
            return self
                .velocities
                .iter()
                .map(|&at| means[at].powi(2))
                .sum::<f64>()
                .sqrt();
        }
        let turned = velocity(1).atan2(velocity(0)).to_degrees() + 360.0;
        if turned < 360.0 {
            turned
        } else {
            turned - 360.0
        }
    }

    fn table(&self, means: &[f64], width: usize) -> Result<Table> {
        let figures = parallel::rows(means.len() / width, self.names.len(), &|row, figures| {
            for (place, figure) in figures.iter_mut().enumerate() {
                *figure = self.figure(place, &means[row * width..]);
            }
        })?;
        Ok(Table::of_rows(self.names.iter().copied(), figures))
    }
}
