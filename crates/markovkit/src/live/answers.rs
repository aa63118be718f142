//! A stream's answers: rows of numbers, and the shape that gives them meaning.

use std::sync::Arc;

use markovkit_io::names::{quoted, suggest};

use crate::table::Block;
use crate::timeline::Timeline;
use crate::{Error, Result, Table};

/// What a cell of an answer stands for.
#[derive(Debug, Clone)]
pub(crate) enum Field {
    Number,
    Flag,
    /// A position among these.
    Label(Vec<String>),
}

/// The cells of an answer: the columns first, then any that only views show.
#[derive(Debug, Clone)]
pub(crate) struct Shape {
    pub columns: Vec<(String, Field)>,
    /// Each view's name, first cell and dimensions.
    pub views: Vec<(&'static str, usize, Vec<usize>)>,
}

impl Shape {
    fn width(&self) -> usize {
        let ends = self
            .views
            .iter()
            .map(|(_, first, sizes)| first + sizes.iter().product::<usize>());
        ends.fold(self.columns.len(), usize::max)
    }

    pub(super) fn tabulate(&self, cells: Vec<f64>) -> Table {
        let (width, mut table) = (self.width(), Table::new());
        let block = Block::new(cells, width);
        for (offset, (name, field)) in self.columns.iter().enumerate() {
            let cells = block.column(offset);
            table = match field {
                Field::Number => table.strided(name, &block, offset),
                Field::Flag => table.flags(name, cells.map(|cell| cell == 1.0).collect()),
                Field::Label(labels) => table.text(name, cells.map(|cell| &labels[cell as usize])),
            };
        }
        table
    }
}

/// Answers that have not been handed out yet.
#[derive(Debug, Default)]
pub(crate) struct Answers {
    pub(super) sequences: Vec<u32>,
    /// In ticks.
    pub(super) times: Vec<f64>,
    pub(super) cells: Vec<f64>,
}

impl Answers {
    /// Starts an answer. Its cells are to be added to what this returns.
    #[inline]
    pub fn push(&mut self, sequence: u32, ticks: f64) -> &mut Vec<f64> {
        self.sequences.push(sequence);
        self.times.push(ticks);
        &mut self.cells
    }

    pub(super) fn clear(&mut self) {
        self.sequences.clear();
        self.times.clear();
        self.cells.clear();
    }

    /// Removes the answers from number `first` on, and returns them.
    pub(super) fn split_off(&mut self, first: usize) -> Self {
        let width = self.cells.len() / self.times.len().max(1);
        Self {
            sequences: self.sequences.split_off(first),
            times: self.times.split_off(first),
            cells: self.cells.split_off(first * width),
        }
    }

    pub(super) fn last(&self, shape: &Arc<Shape>, timeline: Timeline<'_>) -> Option<Belief> {
        let ticks = *self.times.last()?;
        let width = self.cells.len() / self.times.len();
        Some(Belief {
            shape: shape.clone(),
            cells: self.cells[self.cells.len() - width..].into(),
            time: timeline.has_column().then(|| timeline.units(ticks)),
        })
    }
}

/// One row of the table that `filter` gives, without its id and time columns.
#[derive(Debug, Clone)]
pub struct Belief {
    shape: Arc<Shape>,
    cells: Vec<f64>,
    time: Option<f64>,
}

/// One cell of a [`Belief`].
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Value<'a> {
    /// NaN is "no value".
    Number(f64),
    /// Such as `outlier`.
    Flag(bool),
    /// Such as `state`.
    Label(&'a str),
}

impl Belief {
    /// Its columns, each with its name.
    pub fn columns(&self) -> impl ExactSizeIterator<Item = (&str, Value<'_>)> {
        self.shape
            .columns
            .iter()
            .zip(&self.cells)
            .map(|((name, field), &cell)| {
                let value = match field {
                    Field::Number => Value::Number(cell),
                    Field::Flag => Value::Flag(cell == 1.0),
                    Field::Label(labels) => Value::Label(&labels[cell as usize]),
                };
                (name.as_str(), value)
            })
    }

    /// The column called `name`.
    pub fn get(&self, name: &str) -> Result<Value<'_>> {
        let found = self.columns().find(|(known, _)| *known == name);
        found.map(|(_, value)| value).ok_or_else(|| {
            let names = Vec::from_iter(self.columns().map(|(name, _)| name));
            Error::usage(format!(
                "the belief has no column {}; {}",
                quoted(name),
                suggest(name, &names)
            ))
        })
    }

    /// The cells and dimensions of `probabilities`, `means` or `covariances`, if it has them.
    pub fn view(&self, name: &str) -> Option<(&[f64], &[usize])> {
        let (_, first, sizes) = self.shape.views.iter().find(|(known, ..)| *known == name)?;
        Some((&self.cells[*first..][..sizes.iter().product()], sizes))
    }

    /// The time of the row or period that it is about: a plain number, or seconds since 1970.
    pub fn time(&self) -> Option<f64> {
        self.time
    }
}
