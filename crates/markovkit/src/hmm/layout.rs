//! Which columns of the data each emission reads.

use std::borrow::Cow;

use markovkit_core::parallel::{self, Part};
use markovkit_core::{Rows, Sequences};
use markovkit_io::names::{list, quoted};
use serde::{Deserialize, Serialize};

use super::Hmm;
use crate::series::{Candidates, Selection, Series};
use crate::table::plural;
use crate::{Data, Error, Reading, Result};

/// Cells that one thread lays out at a time.
const CELLS_IN_A_TASK: usize = 1 << 17;

/// The columns of a model, in the data's order, and the emissions that read them.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Layout {
    pub columns: Vec<String>,
    /// The predictors of regressions, which follow `columns` in a series.
    pub inputs: Vec<String>,
    pub groups: Vec<Group>,
}

/// What one emission reads.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Group {
    /// Positions among the layout's columns.
    pub columns: Vec<usize>,
    pub symbols: Option<Vec<String>>,
    /// Whether its values must be counts.
    pub counts: bool,
    pub lags: usize,
    /// Positions among the layout's inputs.
    pub inputs: Vec<usize>,
}

/// A series as the emissions read it.
pub(super) struct Cells<'s> {
    values: Cow<'s, [f64]>,
    width: usize,
    bounds: &'s [usize],
}

impl Cells<'_> {
    pub fn sequences(&self) -> Sequences<'_> {
        Sequences::new(Rows::new(&self.values, self.width), self.bounds)
    }
}

impl Layout {
    /// For each cell of a row, its column in a series and how many rows back it lies.
    pub fn sources(&self) -> impl Iterator<Item = (usize, usize)> {
        self.groups.iter().flat_map(|group| {
            let own = group
                .columns
                .iter()
                .flat_map(|&column| (0..=group.lags).map(move |lag| (column, lag)));
            own.chain(
                group
                    .inputs
                    .iter()
                    .map(|input| (self.columns.len() + input, 0)),
            )
        })
    }

    /// Cells in a row.
    pub fn width(&self) -> usize {
        self.sources().count()
    }

    pub fn lags(&self) -> usize {
        self.groups
            .iter()
            .map(|group| group.lags)
            .max()
            .unwrap_or(0)
    }

    /// Whether any emission reads earlier rows or inputs.
    pub fn regresses(&self) -> bool {
        self.lags() + self.inputs.len() > 0
    }

    /// The name of a column of a series.
    pub fn name(&self, column: usize) -> &str {
        self.columns
            .get(column)
            .unwrap_or_else(|| &self.inputs[column - self.columns.len()])
    }

    /// Chooses these columns in `data`, for a model that was read as `saved` says. `state` is the
    /// column of the rows' states, which comes last, and their names.
    pub fn select<'a, 'm>(
        &'m self,
        data: &Data<'a>,
        saved: &Reading,
        state: Option<(&str, &'m [String])>,
    ) -> Result<Selection<'a, 'm>> {
        let reserved: Vec<&str> = self
            .inputs
            .iter()
            .map(String::as_str)
            .chain(state.map(|(column, _)| column))
            .collect();
        let candidates = match self.groups.iter().any(|group| group.symbols.is_some()) {
            true => Candidates::NumbersAndText,
            false => Candidates::Numbers,
        };
        let mut selection =
            Selection::recall(data, saved, self.columns.len(), candidates, &reserved)?;
        for group in &self.groups {
            if let Some(symbols) = &group.symbols {
                selection.as_symbols(group.columns[0], Some(symbols));
            }
        }
        for input in &self.inputs {
            selection.push(input)?;
        }
        if let Some((column, names)) = state {
            let column = selection.push(column)?;
            selection.as_symbols(column, Some(names));
        }
        Ok(selection)
    }

    /// Lays out the rows of `series`, without a copy if they already are as the emissions want.
    pub fn arrange<'s>(&self, series: &'s Series<'_>) -> Result<Cells<'s>> {
        self.arrange_after(series, &|_| &[])
    }

    /// Like [`Self::arrange`], given the latest rows that each sequence had before these.
    pub fn arrange_after<'s, 'p>(
        &self,
        series: &'s Series<'_>,
        past: &(dyn Fn(usize) -> &'p [f64] + Sync),
    ) -> Result<Cells<'s>> {
        self.check_counts(series)?;
        let (sequences, width) = (series.sequences(), series.rows().width());
        let bounds = sequences.bounds();
        if self.sources().eq((0..width).map(|column| (column, 0))) {
            return Ok(Cells {
                values: sequences.rows().values().into(),
                width,
                bounds,
            });
        }
        let sources: Vec<_> = self.sources().collect();
        let (rows, batch) = (series.rows(), (CELLS_IN_A_TASK / sources.len()).max(1));
        crate::limits::cells(&[rows.len(), sources.len()], "use fewer lags")?;
        let fill = |(first, part): (usize, &mut Part<f64>)| {
            let mut sequence = bounds.partition_point(|start| *start <= first) - 1;
            for (row, cells) in (first..).zip(part.values().chunks_exact_mut(sources.len())) {
                sequence += usize::from(row == bounds[sequence + 1]);
                let age = row - bounds[sequence];
                for (cell, &(column, lag)) in cells.iter_mut().zip(&sources) {
                    *cell = if lag <= age {
                        rows.values()[(row - lag) * width + column]
                    } else {
                        let earlier = past(sequence).rchunks_exact(width).nth(lag - age - 1);
                        earlier.map_or(f64::NAN, |earlier| earlier[column])
                    };
                }
            }
            Ok::<_, Error>(())
        };
        let firsts = (0..rows.len()).step_by(batch);
        let lengths = firsts
            .clone()
            .map(|first| batch.min(rows.len() - first) * sources.len());
        let (values, _) = parallel::fill(lengths, |parts| parallel::map(firsts.zip(parts), fill))?;
        Ok(Cells {
            values: values.into(),
            width: sources.len(),
            bounds,
        })
    }

    fn check_counts(&self, series: &Series<'_>) -> Result<()> {
        for &column in self
            .groups
            .iter()
            .filter(|group| group.counts)
            .flat_map(|group| &group.columns)
        {
            if let Some(row) = first_non_count(series.rows(), column) {
                let error = self.not_a_count(column, series.rows().row(row)[column]);
                return Err(error.about(series.place(row)));
            }
        }
        Ok(())
    }

    pub fn not_a_count(&self, column: usize, value: f64) -> Error {
        Error::data(format!(
            "column {} holds {value}, but its emission takes counts; choose another --emission",
            quoted(&self.columns[column])
        ))
    }
}

/// Whether a cell is a whole number from zero up, or is not measured.
pub(super) fn may_be_count(value: f64) -> bool {
    value.is_nan() || (value >= 0.0 && (value as i64) as f64 == value)
}

pub(super) fn first_non_count(rows: Rows<'_>, column: usize) -> Option<usize> {
    rows.column(column).position(|value| !may_be_count(value))
}

/// Symbols of the data that the model does not know.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Unseen {
    pub cells: u64,
    symbols: Vec<String>,
}

impl Unseen {
    pub fn of(series: &Series<'_>) -> Self {
        let mut unseen = Self::default();
        unseen.add(series);
        unseen
    }

    pub fn add(&mut self, series: &Series<'_>) {
        for found in series.symbols.iter().flatten() {
            self.note(found.unseen_rows.len() as u64, &found.unseen);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.note(other.cells, &other.symbols);
    }

    fn note(&mut self, cells: u64, symbols: &[String]) {
        self.cells += cells;
        for symbol in symbols {
            if self.symbols.len() < 5 && !self.symbols.contains(symbol) {
                self.symbols.push(symbol.clone());
            }
        }
    }

    pub fn warning(&self) -> Option<String> {
        let message = || {
            format!(
                "Symbols that the model does not know, such as {}, count as not measured in {}.",
                list(&self.symbols),
                plural(self.cells, "cell")
            )
        };
        (self.cells > 0).then(message)
    }
}

impl Hmm {
    pub(super) fn select<'a>(&self, data: &Data<'a>) -> Result<Selection<'a, '_>> {
        self.layout.select(data, &self.reading, None)
    }
}
