//! The fast path from an array to a series, on which numbers are not copied.

use std::borrow::Cow;

use markovkit_core::parallel;

use super::select::Coding;
use super::{INFINITE, Ids, Selection, Series, Symbols, first_infinite, symbols};
use crate::data::Intake;
use crate::labels::Interner;
use crate::{Array, Cells, Error, Result};

/// Cells that one thread checks or converts at a time.
const CHECKED_AT_ONCE: usize = 1 << 18;

impl<'a> Selection<'a, '_> {
    pub(super) fn read_array(&self, array: &Array<'a>) -> Result<Series<'a>> {
        let (bounds, width) = (array.bounds()?, array.width);
        let mut values = match array.cells {
            Cells::Numbers(numbers) => Cow::Borrowed(check_finite(numbers, width)?),
            Cells::Integers(integers) => to_numbers(integers)?.into(),
            Cells::Labels { codes, labels } => {
                let present = |&code: &u32| {
                    labels
                        .get(code as usize)
                        .is_some_and(|label| !label.is_empty())
                };
                codes
                    .iter()
                    .map(|code| {
                        if present(code) {
                            f64::from(*code)
                        } else {
                            f64::NAN
                        }
                    })
                    .collect()
            }
        };
        let mut labels = Vec::with_capacity(width);
        for (column, (name, coding)) in self.columns.iter().enumerate() {
            labels.push(match (coding, array.cells) {
                (Coding::Number, Cells::Labels { .. }) => {
                    return Err(Error::data(format!(
                        "column {name} of the array holds text, not numbers"
                    )));
                }
                (Coding::Number, _) => None,
                (Coding::Symbol(Some(known)), Cells::Numbers(_) | Cells::Integers(_))
                    if width == 1 && are_own_codes(&values, known)? =>
                {
                    None
                }
                (Coding::Symbol(_), cells) => Some(intern(
                    values.to_mut()[column..].iter_mut().step_by(width),
                    cells,
                )),
            });
        }
        let mut series = Series {
            width,
            times: (array.times.zip(self.reading.time_style.as_ref()))
                .map(|(times, style)| check_finite(times, 1).map(|times| style.format.times(times)))
                .transpose()?,
            ids: Ids::numbered(bounds.len() - 1),
            symbols: Vec::new(),
            reading: self.reading.clone(),
            intake: Intake {
                rows: (values.len() / width) as u64,
                ..Intake::default()
            },
            origins: None,
            places: Vec::new(),
            values,
            bounds,
        };
        series.put_in_order(None)?;
        self.finish_symbols(&mut series, &labels);
        Ok(series)
    }

    /// Turns each symbol column's provisional codes, which number its `labels`, into final ones.
    pub(super) fn finish_symbols(&self, series: &mut Series<'_>, labels: &[Option<Interner>]) {
        for (column, ((_, coding), labels)) in self.columns.iter().zip(labels).enumerate() {
            let symbols = match (coding, labels) {
                (Coding::Number, _) => None,
                (Coding::Symbol(_), None) => Some(Symbols::default()),
                (Coding::Symbol(known), Some(labels)) => {
                    let cells = series.values.to_mut()[column..]
                        .iter_mut()
                        .step_by(series.width);
                    Some(symbols::recode(cells, labels, *known))
                }
            };
            series.symbols.push(symbols);
        }
    }
}

fn check_finite(values: &[f64], width: usize) -> Result<&[f64]> {
    let check = |(part, values): (usize, &[f64])| match first_infinite(values) {
        Some(cell) => {
            let cell = part * CHECKED_AT_ONCE + cell;
            let place = format!(
                "row {}, column {} of the array (counting from 0)",
                cell / width,
                cell % width
            );
            Err(Error::data(format!("{place} {INFINITE}")))
        }
        None => Ok(()),
    };
    parallel::map(values.chunks(CHECKED_AT_ONCE).enumerate(), check)?;
    Ok(values)
}

fn to_numbers(integers: &[i64]) -> Result<Vec<f64>> {
    let chunks = integers.chunks(CHECKED_AT_ONCE);
    let convert = |(part, integers): (&mut parallel::Part<f64>, &[i64])| {
        let cells = part.values().iter_mut().zip(integers);
        cells.for_each(|(number, integer)| *number = *integer as f64);
        Ok::<_, Error>(())
    };
    let (numbers, _) = parallel::fill(chunks.clone().map(<[i64]>::len), |parts| {
        parallel::map(parts.iter_mut().zip(chunks), convert)
    })?;
    Ok(numbers)
}

/// Whether the symbols are 0, 1, 2... and every cell is one of them: the usual case in arrays.
fn are_own_codes(values: &[f64], known: &[String]) -> Result<bool> {
    const ROUNDER: f64 = (1u64 << 52) as f64;
    let count = known.len() as f64;
    let is_code = |x: f64| (x >= 0.0) & (x < count) & (x + ROUNDER - ROUNDER == x);
    let counts_up = known
        .iter()
        .enumerate()
        .all(|(code, symbol)| symbol.parse() == Ok(code));
    let all_codes = |values: &[f64]| {
        let all = values
            .iter()
            .fold(true, |all, &x| all & (is_code(x) | x.is_nan()));
        Ok::<_, Error>(all)
    };
    Ok(counts_up && !parallel::map(values.chunks(CHECKED_AT_ONCE), all_codes)?.contains(&false))
}

/// Replaces each cell by the code of its label.
fn intern<'v>(column: impl Iterator<Item = &'v mut f64>, cells: Cells<'_>) -> Interner {
    let (mut interner, mut codes) = (Interner::default(), foldhash::HashMap::default());
    for cell in column.filter(|cell| !cell.is_nan()) {
        let code = codes.entry(cell.to_bits()).or_insert_with(|| match cells {
            Cells::Labels { labels, .. } => interner.intern(&labels[*cell as usize]),
            _ => interner.intern(&(*cell + 0.0).to_string()),
        });
        *cell = f64::from(*code);
    }
    interner
}
