//! The rows that `--segment` keeps.

use markovkit_io::names::quoted;
use markovkit_io::{Batch, Labels};
use regex::RegexSet;

use super::naming::wildcards;
use crate::{Error, Result};

/// Some values, in which `*` stands for any text.
struct Values {
    /// Kept apart, as they are far quicker to compare.
    exact: Vec<String>,
    patterns: RegexSet,
}

impl Values {
    fn new<'a>(values: impl Iterator<Item = &'a str>) -> Result<Self> {
        let (patterns, exact): (Vec<_>, Vec<_>) = values.partition(|value| value.contains('*'));
        Ok(Self {
            exact: exact.into_iter().map(String::from).collect(),
            patterns: wildcards(patterns.into_iter(), "--segment")?,
        })
    }

    fn is_empty(&self) -> bool {
        self.exact.is_empty() && self.patterns.is_empty()
    }

    fn has(&self, cell: &str) -> bool {
        self.exact.iter().any(|value| value == cell)
            || (!self.patterns.is_empty() && self.patterns.is_match(cell))
    }
}

/// The rows to keep, by conditions `COLUMN=VALUE` and `COLUMN!=VALUE`.
pub(crate) struct Segment {
    pub columns: Vec<String>,
    /// For each column, the values of which it must have one (if any), and those it must not have.
    values: Vec<[Values; 2]>,
}

impl Segment {
    pub fn new(conditions: &[String]) -> Result<Self> {
        let (mut columns, mut parsed) = (Vec::<String>::new(), Vec::new());
        for condition in conditions {
            let (column, value) = condition.split_once('=').ok_or_else(|| {
                let forms = "write COLUMN=VALUE or COLUMN!=VALUE";
                Error::usage(format!(
                    "--segment {} is no condition; {forms}",
                    quoted(condition)
                ))
            })?;
            let name = column.strip_suffix('!').unwrap_or(column);
            if !columns.iter().any(|known| known == name) {
                columns.push(name.into());
            }
            parsed.push(((name, name == column), value));
        }
        let values = |name: &str, is_wanted| {
            Values::new(
                parsed
                    .iter()
                    .filter(|one| one.0 == (name, is_wanted))
                    .map(|one| one.1),
            )
        };
        let both = |name: &String| Ok([values(name, true)?, values(name, false)?]);
        Ok(Self {
            values: columns.iter().map(both).collect::<Result<_>>()?,
            columns,
        })
    }

    /// Whether to keep a row with these `cells` in the segment's columns.
    pub fn keeps<'a>(&self, cells: impl Iterator<Item = &'a str>) -> bool {
        cells.zip(&self.values).all(|(cell, [wanted, unwanted])| {
            (wanted.is_empty() || wanted.has(cell)) && !unwanted.has(cell)
        })
    }

    /// Says of each row whether to keep it. The segment's columns are the batch's first.
    pub fn filter(&self, batch: &Batch) -> Result<impl Fn(usize) -> bool> {
        let columns = (0..self.columns.len()).map(|column| batch.labels(column));
        let columns = columns.collect::<Result<Vec<Labels>, _>>()?;
        Ok(move |row| self.keeps(columns.iter().map(|cells| cells.get(row))))
    }
}
