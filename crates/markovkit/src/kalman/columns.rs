//! Estimates as the columns of a table.

use std::sync::Arc;

use arrow_array::Float64Array;
use markovkit_core::kalman::Estimates;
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

    /// Each measured column and its deviation, then the states' own, under the data's `columns`.
    pub(super) fn tabulate(&self, estimates: Estimates, columns: &[String]) -> Table {
        let (width, states) = (self.system.width(), self.system.states());
        let travel = self.travel(&estimates.means, columns);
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
        let signals = match self.law {
            Law::Moving(_) => &[],
            Law::Linear(_) => self.system.signals(),
        };
        let names = self.law.state_names(columns);
        let is_new = |(name, _): &(&String, usize)| signals.is_empty() || !columns.contains(name);
        let named = columns
            .iter()
            .zip(signals.iter().copied())
            .chain(names.iter().zip(0..).filter(is_new));
        let add = |table: Table, (name, at): (&String, usize)| {
            let (table, name) = (table.strided(name, &means, at), format!("{name}_sd"));
            let Some((rows, shared)) = &shared else {
                return table.strided(name, &sds, at);
            };
            let values =
                Float64Array::from_iter_values(shared[at..].iter().copied().step_by(width));
            table.coded(name, rows.clone(), Arc::new(values))
        };
        let table = named.fold(Table::new(), add).beside(travel);
        let table = table.with_view("means", own_means.as_ref().unwrap_or(&means), &[states]);
        match estimates.covariances.is_empty() {
            true => table,
            false => table.with_view(
                "covariances",
                &Block::new(estimates.covariances, states * states),
                &[states, states],
            ),
        }
    }

    /// Speed over the ground and heading on the globe, or speed along x, y and z.
    fn travel(&self, means: &[f64], columns: &[String]) -> Table {
        let Some(moving) = self
            .law
            .moving()
            .filter(|moving| moving.motion.states() > 1)
        else {
            return Table::new();
        };
        let is_spatial =
            |column: &usize| ["x", "y", "z"].contains(&bare(&columns[*column]).as_str());
        let axes: Vec<usize> = moving.globe.map_or_else(
            || (0..columns.len()).filter(is_spatial).collect(),
            Vec::from,
        );
        if axes.len() < 2 {
            return Table::new();
        }
        let rows = means.chunks_exact(self.system.width());
        let velocity = |row: &[f64], column: usize| row[column * moving.motion.states() + 1];
        let speed = |row| {
            axes.iter()
                .map(|&axis| velocity(row, axis).powi(2))
                .sum::<f64>()
                .sqrt()
        };
        let table = Table::new().numbers("speed", rows.clone().map(speed).collect());
        let Some([lat, lon]) = moving.globe else {
            return table;
        };
        let heading =
            |row| (velocity(row, lon).atan2(velocity(row, lat)).to_degrees() + 360.0) % 360.0;
        table.numbers("heading", rows.map(heading).collect())
    }
}
