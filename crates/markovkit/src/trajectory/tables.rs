//! The named tables.

use markovkit_core::trajectory::{Curve, Estimate};

use super::predict::half_widths;
use super::{Owned, Trajectory};
use crate::Table;

/// A position and its derivatives.
const QUANTITIES: [&str; 3] = ["position", "velocity", "acceleration"];

impl Trajectory {
    /// A table with `each` rows for every one of `curves`, holding their ids and columns.
    fn keyed<'m>(&self, curves: impl Iterator<Item = Owned<'m>>, each: usize) -> Table {
        let (ids, columns) = self.keys(curves.flat_map(|owned| std::iter::repeat_n(owned, each)));
        ids.beside(columns)
    }

    /// The coefficients of the first `curves` curves.
    pub(super) fn parameters(&self, curves: usize) -> Table {
        let (curves, powers) = (self.curves().take(curves), self.powers.values());
        let (mut half_width, mut names, mut figures) =
            (half_widths(95.0), Vec::new(), [const { Vec::new() }; 4]);
        for Owned { curve, .. } in curves.clone() {
            let reach = half_width(curve.degrees_of_freedom());
            for place in 0..powers.len() {
                let Estimate { value, std_error } = curve.coefficient(&self.powers, place);
                let row = [
                    value,
                    std_error,
                    value - reach * std_error,
                    value + reach * std_error,
                ];
                figures
                    .iter_mut()
                    .zip(row)
                    .for_each(|(column, figure)| column.push(figure));
                names.push(place as u32);
            }
        }
        let labels = Table::labels(powers.iter().map(|power| format!("t^{power}")));
        let named = ["estimate", "std_error", "low_95", "high_95"]
            .into_iter()
            .zip(figures);
        let table = Table::new().coded("name", Table::codes(names), labels);
        let table = named.fold(table, |table, (name, figures)| table.numbers(name, figures));
        self.keyed(curves, powers.len()).beside(table)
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
        self.keyed(self.curves(), 1).beside(table)
    }

    /// A curve's position, velocity or acceleration at a time in the model's units.
    pub(super) fn quantity(&self, owned: Owned<'_>, time: f64, order: usize) -> Estimate {
        self.at(owned, self.timeline().ticks(time), order)
    }

    /// Each curve's motion at its object's first and last times.
    pub(super) fn motion(&self) -> Table {
        let rows = self
            .curves()
            .flat_map(|owned| [(owned, owned.object.first), (owned, owned.object.last)]);
        let ticks = rows.clone().map(|(_, time)| self.timeline().ticks(time));
        let mut table = self.timeline().table(ticks.collect(), Some("step"));
        for (order, name) in QUANTITIES.into_iter().enumerate() {
            let estimates = rows
                .clone()
                .map(|(owned, time)| self.quantity(owned, time, order));
            let (values, errors) = estimates
                .map(|estimate| (estimate.value, estimate.std_error))
                .unzip();
            table = table
                .numbers(name, values)
                .numbers(format!("{name}_sd"), errors);
        }
        self.keyed(self.curves(), 2).beside(table)
    }
}
