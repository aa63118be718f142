//! The named tables.

use markovkit_core::parallel;
use markovkit_core::trajectory::{Curve, Estimate};

use super::predict::half_widths;
use super::{Owned, Trajectory};
use crate::{Result, Table};

/// A position and its derivatives.
const QUANTITIES: [&str; 3] = ["position", "velocity", "acceleration"];

impl Trajectory {
    /// A table with `each` rows for every one of `curves`, holding their ids and columns.
    fn keyed(&self, curves: &[Owned<'_>], each: usize) -> Table {
        let (ids, columns) = self.keys(curves, each);
        ids.beside(columns)
    }

    /// The coefficients of the first `curves` curves.
    pub(super) fn parameters(&self, curves: usize) -> Result<Table> {
        let (curves, powers) = (
            Vec::from_iter(self.curves().take(curves)),
            self.powers.values(),
        );
        let reaches = half_widths(&curves, 95.0);
        let cells = parallel::rows(curves.len(), 4 * powers.len(), &|at, cells| {
            for (place, figures) in cells.as_chunks_mut().0.iter_mut().enumerate() {
                let Estimate { value, std_error } =
                    curves[at].curve.coefficient(&self.powers, place);
                let reach = reaches[at] * std_error;
                *figures = [value, std_error, value - reach, value + reach];
            }
        })?;
        let labels = Table::labels(powers.iter().map(|power| format!("t^{power}")));
        let names = Table::codes(Vec::from_iter(0..powers.len() as u32).repeat(curves.len()));
        let figures = Table::of_rows(["estimate", "std_error", "low_95", "high_95"], cells);
        Ok(self
            .keyed(&curves, powers.len())
            .beside(Table::new().coded("name", names, labels))
            .beside(figures))
    }

    pub(super) fn fits(&self) -> Table {
        let numbers =
            |figure: fn(&Curve) -> f64| self.curves().map(|owned| figure(owned.curve)).collect();
        let table = Table::new()
            .integers(
                "rows",
                self.curves().map(|owned| owned.curve.rows as i64).collect(),
            )
            .numbers("residual_sd", numbers(Curve::residual_sd))
            .numbers("r_squared", numbers(Curve::r_squared));
        self.keyed(&Vec::from_iter(self.curves()), 1).beside(table)
    }

    /// A curve's position, velocity or acceleration at a time in the model's units.
    pub(super) fn quantity(&self, owned: Owned<'_>, time: f64, order: usize) -> Estimate {
        self.at(owned, self.timeline().ticks(time), order)
    }

    /// Each curve's motion at its object's first and last times.
    pub(super) fn motion(&self) -> Result<Table> {
        let curves = Vec::from_iter(self.curves());
        let time =
            |row: usize| [curves[row / 2].object.first, curves[row / 2].object.last][row % 2];
        let cells = parallel::rows(2 * curves.len(), 2 * QUANTITIES.len(), &|row, cells| {
            for (order, pair) in cells.as_chunks_mut().0.iter_mut().enumerate() {
                let estimate = self.quantity(curves[row / 2], time(row), order);
                *pair = [estimate.value, estimate.std_error];
            }
        })?;
        let ticks = (0..2 * curves.len()).map(|row| self.timeline().ticks(time(row)));
        let times = self.timeline().table(ticks.collect(), Some("step"));
        let names = QUANTITIES
            .into_iter()
            .flat_map(|name| [name.into(), format!("{name}_sd")]);
        Ok(self
            .keyed(&curves, 2)
            .beside(times)
            .beside(Table::of_rows(names, cells)))
    }
}
