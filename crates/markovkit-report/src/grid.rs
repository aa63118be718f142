//! A table's cells as text for a page.

use markovkit::{Column, Table, grouped};

use crate::words::decimals;

const MOST_COLUMNS: usize = 40;
const MOST_DECIMALS: usize = 6;

pub(crate) struct Grid {
    pub heading: String,
    /// Each column's name, and whether it holds numbers.
    pub columns: Vec<(String, bool)>,
    pub rows: Vec<Vec<String>>,
    /// What was left out, if anything.
    pub caption: String,
}

impl Grid {
    /// The first `most` rows of `table`.
    pub fn new(heading: &str, table: &Table, most: usize) -> Self {
        let shown = table.clone().head(most);
        let mut printed: Vec<_> = shown.printed().take(MOST_COLUMNS).collect();
        for (column, name) in printed.iter_mut().zip(shown.names()) {
            if let (Ok(Column::Numbers { .. }), Ok(values)) =
                (shown.column(name), shown.to_numbers(name))
                && let Some(cells) = aligned(&values)
            {
                column.cells = cells;
            }
        }
        let left_out = [
            (shown.len(), table.len(), "rows"),
            (printed.len(), table.names().len(), "columns"),
        ];
        let caption =
            left_out
                .iter()
                .filter(|(shown, all, _)| shown < all)
                .map(|(shown, all, noun)| {
                    format!("The first {shown} of {} {noun}. ", grouped(*all as u64))
                });
        Self {
            heading: heading.into(),
            columns: printed
                .iter()
                .map(|column| (column.name.clone(), column.is_number))
                .collect(),
            rows: (0..shown.len())
                .map(|row| {
                    printed
                        .iter()
                        .map(|column| column.cells[row].clone())
                        .collect()
                })
                .collect(),
            caption: caption.collect(),
        }
    }
}

/// Numbers with their points in line: three digits of the middle one, and two of the smallest and
/// of their range. `None` if their sizes differ too much for that.
fn aligned(values: &[f64]) -> Option<Vec<String>> {
    let present = || values.iter().copied().filter(|value| !value.is_nan());
    let mut sizes: Vec<f64> = present().map(f64::abs).filter(|&size| size > 0.0).collect();
    sizes.sort_by(f64::total_cmp);
    let range = present().reduce(f64::max)? - present().reduce(f64::min)?;
    let needs = [
        (*sizes.first()?, 2),
        (sizes[sizes.len() / 2], 3),
        (range, 2),
    ];
    let needed = needs
        .iter()
        .filter(|(size, _)| size.is_normal())
        .map(|&(size, digits)| decimals(size, digits))
        .max()?;
    let decimals = if present().all(|value| value.fract() == 0.0) {
        0
    } else {
        needed.max(1)
    };
    let cell = |value: &f64| {
        if value.is_nan() {
            String::new()
        } else {
            format!("{value:.decimals$}")
        }
    };
    (decimals <= MOST_DECIMALS && *sizes.last()? < 1e15).then(|| values.iter().map(cell).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_share_their_decimals_and_lose_no_difference() {
        let cells = |values: &[f64]| aligned(values).map(|cells| cells.join(" "));
        assert_eq!(
            cells(&[0.287746, 0.25, 0.0, f64::NAN]).unwrap(),
            "0.288 0.250 0.000 "
        );
        assert_eq!(cells(&[47.60021, 47.60048]).unwrap(), "47.60021 47.60048");
        assert_eq!(cells(&[12.0, 7.0]).unwrap(), "12 7");
        assert_eq!(cells(&[1e-12, 0.5]), None);
    }
}
