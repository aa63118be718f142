//! Columns of labels as codes.

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_schema::DataType;
use markovkit_io::{Batch, Labels, NO_LABEL, is_missing};

use crate::Result;
use crate::labels::{Interner, ranks};

/// The symbols of one column.
#[derive(Debug, Clone, Default)]
pub(crate) struct Symbols {
    /// The symbols that were found, by code. Empty if they were known beforehand.
    pub found: Vec<String>,
    /// The rows, ascending, whose symbol was not among the known ones. They read as NaN.
    pub unseen_rows: Vec<usize>,
    /// Those symbols.
    pub unseen: Vec<String>,
}

/// A code for each row of a batch's column, or [`NO_LABEL`], and the labels behind the codes.
pub(super) fn intern(batch: &Batch, column: usize) -> Result<(Vec<u32>, Interner)> {
    let mut interner = Interner::default();
    let mut code_of = |label: &str| {
        if label.is_empty() {
            NO_LABEL
        } else {
            interner.intern(label)
        }
    };
    let integers = batch
        .arrow(column)
        .filter(|array| array.data_type().is_signed_integer());
    let codes = match integers {
        Some(array) => {
            let integers = arrow_cast::cast(array, &DataType::Int64)?;
            let mut seen = foldhash::HashMap::default();
            let code = |integer: Option<i64>| match integer {
                Some(integer) => *seen
                    .entry(integer)
                    .or_insert_with(|| code_of(&integer.to_string())),
                None => NO_LABEL,
            };
            by_runs(integers.as_primitive::<Int64Type>().iter(), code)
        }
        None => match batch.labels(column)? {
            Labels::Plain(text) => by_runs(text.iter(), code_of),
            coded => by_runs((0..batch.len()).map(|row| coded.get(row)), code_of),
        },
    };
    Ok((codes, interner))
}

/// Looks up only the cells that differ from the one above, as few do in a column of ids.
fn by_runs<T: Copy + PartialEq>(
    cells: impl Iterator<Item = T>,
    mut code_of: impl FnMut(T) -> u32,
) -> Vec<u32> {
    let mut last = None;
    let code = |cell| match last {
        Some((above, code)) if above == cell => code,
        _ => last.insert((cell, code_of(cell))).1,
    };
    cells.map(code).collect()
}

/// Replaces one column's codes of `labels` by codes of the `known` symbols, or of the labels sorted.
pub(super) fn recode<'v>(
    cells: impl Iterator<Item = &'v mut f64>,
    labels: &Interner,
    known: Option<&[String]>,
) -> Symbols {
    // Among words, "NA" or "none" may be a symbol. Among numbers it is a gap.
    let numeric = labels
        .labels()
        .all(|label| is_missing(label) || label.parse::<f64>().is_ok());
    let is_gap = |label: &str| numeric && is_missing(label);
    let mut symbols = Symbols::default();
    // For each label: its code, NaN for a gap, or `None` if it is unseen.
    let codes: Vec<Option<f64>> = match known {
        Some(known) => {
            let known: Interner = known.iter().collect();
            let code = |label| {
                find_symbol(&known, label)
                    .map(f64::from)
                    .or(is_gap(label).then_some(f64::NAN))
            };
            labels.labels().map(code).collect()
        }
        None => {
            let mut order = labels.sorted();
            order.sort_by_key(|&code| is_gap(labels.label(code)));
            let sorted = order.iter().map(|&code| labels.label(code));
            symbols.found = sorted
                .filter(|label| !is_gap(label))
                .map(String::from)
                .collect();
            let code = |rank: u32| {
                Some(if (rank as usize) < symbols.found.len() {
                    rank.into()
                } else {
                    f64::NAN
                })
            };
            ranks(&order).into_iter().map(code).collect()
        }
    };
    let unseen = labels
        .labels()
        .zip(&codes)
        .filter(|(_, code)| code.is_none());
    symbols.unseen = unseen.map(|(label, _)| label.into()).collect();
    for (row, cell) in cells.enumerate().filter(|(_, cell)| !cell.is_nan()) {
        *cell = codes[*cell as u32 as usize].unwrap_or_else(|| {
            symbols.unseen_rows.push(row);
            f64::NAN
        });
    }
    symbols
}

/// Finds a label also when another program has written 3 as `3.0`, or true as `TRUE`.
pub(crate) fn find_symbol(known: &Interner, label: &str) -> Option<u32> {
    let number = || label.parse::<f64>().ok().filter(|_| label.contains('.'));
    let is_flag = || label.eq_ignore_ascii_case("true") || label.eq_ignore_ascii_case("false");
    let flag = || {
        known
            .labels()
            .position(|symbol| symbol.eq_ignore_ascii_case(label))
    };
    (known.find(label))
        .or_else(|| known.find(&number()?.to_string()))
        .or_else(|| Some(is_flag().then(flag)?? as u32))
}
