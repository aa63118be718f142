//! A table's cells as text for a page.

use markovkit::{Table, grouped};

const MOST_COLUMNS: usize = 40;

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
        let printed: Vec<_> = shown.printed().take(MOST_COLUMNS).collect();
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
