//! What a kind of model does for a stream.

use std::sync::Arc;

use markovkit_io::is_missing;
use serde_json::value::RawValue;

use super::{Answers, Shape};
use crate::calendar::Moment;
use crate::labels::Interner;
use crate::series::find_symbol;
use crate::{PredictOptions, Reading, Result, Table, Verbs};

/// A model with a filter for each sequence. Sequences are numbered in order of their first rows.
pub(crate) trait Follow: Send + Sync {
    fn model(&self) -> &dyn Verbs;

    /// The cells of a row: the measurements first.
    fn inputs(&self) -> &[Input];

    /// The cells of an answer.
    fn shape(&self) -> &Arc<Shape>;

    /// Prepares for rows whose id and time columns are as `reading` says.
    fn settle(&mut self, _reading: &Reading) -> Result<()> {
        Ok(())
    }

    /// What the user must know of rows that are as `reading` says.
    fn warning(&self, _reading: &Reading) -> Option<String> {
        None
    }

    /// Takes a row that is not late and has no infinite cell. An error leaves all as it was.
    fn step(&mut self, row: Row<'_>, answers: &mut Answers) -> Result<()>;

    /// Adds the answers that a sequence is holding back.
    fn pending(&mut self, _sequence: u32, _answers: &mut Answers) -> Result<()> {
        Ok(())
    }

    /// The same number of rows for each of `sequences` in turn, without id columns.
    fn predict(
        &self,
        sequences: &[u32],
        reading: &Reading,
        options: &PredictOptions,
    ) -> Result<Table>;

    /// The filters of the first `sequences`.
    fn save(&self, sequences: usize) -> serde_json::Result<Box<RawValue>>;

    /// Takes up what [`Self::save`] gave, which nobody vouches for. Returns how many filters it held.
    fn restore(&mut self, saved: &RawValue, ids: &Interner) -> Result<usize>;
}

/// One row on its way to a filter.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Row<'a> {
    pub sequence: u32,
    pub is_first: bool,
    pub id: &'a str,
    pub time: Option<Moment>,
    pub cells: &'a [f64],
}

impl Row<'_> {
    /// Its time as a timeline counts it; 0 if it has none.
    pub fn ticks(&self) -> f64 {
        self.time.map_or(0.0, Moment::ticks)
    }
}

/// One cell of the rows that a stream takes.
#[derive(Debug, Clone)]
pub struct Input {
    pub(crate) name: String,
    pub(crate) coding: Coding,
}

#[derive(Debug, Clone)]
pub(crate) enum Coding {
    Number,
    /// A number beside the measurements, such as a predictor.
    Extra,
    /// The same, but rows may come without it.
    Optional,
    Symbols(Interner),
    /// Anything, since it is only counted.
    Presence,
}

impl Input {
    pub(crate) fn new(name: &str, coding: Coding) -> Self {
        Self {
            name: name.into(),
            coding,
        }
    }

    /// The name of its column.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether it takes a number as it is, rather than the [code](Self::code) of some text.
    pub fn takes_numbers(&self) -> bool {
        !matches!(self.coding, Coding::Symbols(_) | Coding::Presence)
    }

    /// Whether rows may come without it, as they may without a GPS receiver's accuracy.
    pub fn is_optional(&self) -> bool {
        matches!(self.coding, Coding::Optional)
    }

    pub(super) fn is_measurement(&self) -> bool {
        !matches!(self.coding, Coding::Extra | Coding::Optional)
    }

    /// The cell that stands for `text`. `None` if the model does not know it, which counts as NaN.
    pub fn code(&self, text: &str) -> Option<f64> {
        let known = match &self.coding {
            Coding::Symbols(symbols) => find_symbol(symbols, text).map(f64::from),
            Coding::Presence => (!is_missing(text)).then_some(1.0),
            _ => text.trim().parse().ok(),
        };
        known.or_else(|| is_missing(text).then_some(f64::NAN))
    }
}
