//! What changed between two chains.

use markovkit::{Result, Table};

use super::move_names;
use crate::charts::marks::bars;
use crate::charts::{BLUE, Chart, GREY};

/// The leading rows that differ by more than chance.
fn significant(differences: &Table, most: usize) -> Result<Table> {
    let count = differences
        .to_numbers("significant")?
        .iter()
        .take_while(|&&flag| flag == 1.0)
        .count();
    Ok(differences.clone().head(count.min(most)))
}

pub(crate) fn findings(differences: &Table) -> Result<Vec<String>> {
    let top = significant(differences, 3)?;
    let (first, second) = (top.to_numbers("first")?, top.to_numbers("second")?);
    let sentences = move_names(&top)?
        .into_iter()
        .zip(first.iter().zip(&second))
        .map(|(name, (first, second))| {
            let verb = if second > first { "rose" } else { "fell" };
            format!(
                "{name} {verb} from {:.1}% to {:.1}%.",
                100.0 * first,
                100.0 * second
            )
        });
    Ok(differences
        .notes()
        .iter()
        .cloned()
        .chain(sentences)
        .collect())
}

pub(crate) fn charts(differences: &Table, names: [&str; 2]) -> Result<Vec<Chart>> {
    const SHOWN: usize = 15;
    let (top, note) = match significant(differences, SHOWN)? {
        none if none.is_empty() => (
            differences.clone().head(SHOWN),
            "No difference is larger than chance explains; these come nearest.",
        ),
        top => (
            top,
            "The largest of the differences that chance does not explain.",
        ),
    };
    let series = [
        (names[0], top.to_numbers("first")?, GREY),
        (names[1], top.to_numbers("second")?, BLUE),
    ];
    let chart = Chart::new("What changed", note)
        .wide()
        .axes("probability of the move", "");
    Ok(vec![bars(chart, &move_names(&top)?, &series, ".1%")])
}
