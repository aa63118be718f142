//! What differs between two chains.

use markovkit_core::chain::{Difference, SIGNIFICANT, Sparse, compare};

use super::Chain;
use super::tables::counted;
use crate::labels::{Interner, ranks};
use crate::table::{grouped, plural};
use crate::{Error, Result, Table};

impl Chain {
    /// Tests each move, from every state that both chains leave, for a different probability.
    ///
    /// The moves that differ after correcting for the number of tests come first, the largest
    /// difference leading. Chains of a higher order are compared by their single moves.
    pub fn compare(&self, other: &Self) -> Result<Table> {
        if self.core.rules.rates_only || other.core.rules.rates_only {
            return Err(Error::model(
                "compare needs counts, and one of these chains has only probabilities",
            ));
        }
        let names: Interner = self.states().chain(other.states()).collect();
        let order = names.sort(0..names.len() as u32, markovkit_core::job::checkpoint)?;
        let ranks = ranks(&order);
        let moves = |chain: &Self| {
            let places = chain.states().filter_map(|name| names.find(name));
            let places = Vec::from_iter(places.map(|code| ranks[code as usize]));
            let counts = chain.counts().shortened(1)?;
            let cells = counts.moves().cells();
            Ok::<_, Error>(Sparse::from_cells(
                names.len(),
                cells.map(|(from, to, count)| (places[from as usize], places[to as usize], count)),
            ))
        };
        let differences = compare(&moves(self)?, &moves(other)?)?;
        let labels = Table::labels(order.iter().map(|&code| names.label(code)));
        let states =
            |state: fn(&Difference) -> u32| Table::codes(differences.iter().map(state).collect());
        let figures =
            |figure: fn(&Difference) -> f64| Vec::from_iter(differences.iter().map(figure));
        let significant =
            Vec::from_iter(differences.iter().map(|one| one.p_adjusted <= SIGNIFICANT));
        let note = format!(
            "{} of {} differ at the 5% level, by Fisher's exact test with Bonferroni's correction.",
            grouped(significant.iter().filter(|&&differs| differs).count() as u64),
            plural(differences.len() as u64, "transition"),
        );
        let regrouped = (self.recipe.group != other.recipe.group
            || self.recipe.drop_queries != other.recipe.drop_queries
            || self.recipe.other.is_some() != other.recipe.other.is_some())
        .then(|| {
            "The chains group their pages differently, which alone makes transitions differ."
                .to_owned()
        });
        let table = Table::new()
            .coded("from", states(|one| one.from), labels.clone())
            .coded("to", states(|one| one.to), labels)
            .numbers("first", figures(|one| one.probabilities[0]))
            .numbers("second", figures(|one| one.probabilities[1]))
            .numbers(
                "difference",
                figures(|one| one.probabilities[1] - one.probabilities[0]),
            )
            .numbers("p_adjusted", figures(|one| one.p_adjusted))
            .flags("significant", significant)
            .beside(counted("first_count", figures(|one| one.counts[0])))
            .beside(counted("second_count", figures(|one| one.counts[1])));
        Ok(table.note([note]).warn(regrouped))
    }
}
