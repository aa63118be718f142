//! The rows that `--segment` keeps.

use markovkit_io::names::quoted;
use markovkit_io::{Batch, Labels};

use crate::{Error, Result};

/// The rows to keep, by conditions `COLUMN=VALUE` and `COLUMN!=VALUE`.
#[derive(Debug, Default)]
pub(crate) struct Segment {
    pub columns: Vec<String>,
    /// For each column, the values of which it must have one (if any), and those it must not have.
    values: Vec<[Vec<String>; 2]>,
}

impl Segment {
    pub fn new(conditions: &[String]) -> Result<Self> {
        let mut segment = Self::default();
        for condition in conditions {
            let (column, value) = condition.split_once('=').ok_or_else(|| {
                let forms = "write COLUMN=VALUE or COLUMN!=VALUE";
                Error::usage(format!(
                    "--segment {} is no condition; {forms}",
                    quoted(condition)
                ))
            })?;
            let name = column.strip_suffix('!').unwrap_or(column);
            let place = segment.columns.iter().position(|known| known == name);
            let place = place.unwrap_or_else(|| {
                segment.columns.push(name.into());
                segment.values.push(Default::default());
                segment.columns.len() - 1
            });
            segment.values[place][usize::from(name != column)].push(value.into());
        }
        Ok(segment)
    }

    /// Says of each row whether to keep it. The segment's columns are the batch's first.
    pub fn filter(&self, batch: &Batch) -> Result<impl Fn(usize) -> bool> {
        let columns = (0..self.columns.len()).map(|column| batch.labels(column));
        let columns = columns.collect::<Result<Vec<Labels>, _>>()?;
        Ok(move |row| {
            (columns.iter().zip(&self.values)).all(|(cells, [wanted, unwanted])| {
                let is_among =
                    |values: &[String]| values.iter().any(|value| value == cells.get(row));
                (wanted.is_empty() || is_among(wanted)) && !is_among(unwanted)
            })
        })
    }
}
