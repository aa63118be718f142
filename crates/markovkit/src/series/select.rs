//! Decides which columns of the data make up a series.

use markovkit_io::names::quoted;
use markovkit_io::{Content, Source, TimeFormat, TimeStyle};

use super::assign::{assign, check_width, with_places};
use super::{Series, no_rows};
use crate::data::Origin;
use crate::{Array, Cells, Data, Error, Model, Reading, Result};

/// Which columns can be measurements.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Candidates {
    Numbers,
    NumbersAndText,
}

/// How a column's cells become numbers.
#[derive(Debug, Clone, Copy)]
pub(super) enum Coding<'m> {
    Number,
    /// As codes of the given symbols, or of whichever are found.
    Symbol(Option<&'m [String]>),
}

pub(super) enum Input<'a> {
    /// An array whose columns are all wanted, in their order.
    Array(Array<'a>),
    Table(Box<Source>),
}

/// The columns to read, and how.
pub(crate) struct Selection<'a, 'm> {
    pub(super) input: Input<'a>,
    /// The roles as the data spells them.
    pub(super) reading: Reading,
    /// The measurements, then any columns that were [pushed](Self::push).
    pub(super) columns: Vec<(String, Coding<'m>)>,
    pub(super) notes: Vec<String>,
}

impl<'a, 'm> Selection<'a, 'm> {
    /// The columns to fit a model to. The `reserved` ones have other roles, and are no measurements.
    pub fn infer(data: &Data<'a>, candidates: Candidates, reserved: &[&str]) -> Result<Self> {
        Self::choose(data, &Reading::default(), candidates, reserved)
    }

    /// The columns for a model that takes `width` measurements and was fitted as `saved` says.
    ///
    /// Columns are matched by name where both sides have names, and otherwise by position.
    pub fn recall(
        data: &Data<'a>,
        saved: &Reading,
        width: usize,
        candidates: Candidates,
        reserved: &[&str],
    ) -> Result<Self> {
        let selection = Self::choose(data, &with_places(saved, width), candidates, reserved)?;
        check_width(&selection.reading, width)?;
        Ok(selection)
    }

    fn choose(
        data: &Data<'a>,
        saved: &Reading,
        candidates: Candidates,
        reserved: &[&str],
    ) -> Result<Self> {
        let given = &data.reading;
        let mut reading = given.over(saved);
        let (input, notes) = match &data.origin {
            Origin::Array(array) if given.is_empty() && reserved.is_empty() => {
                (reading.id, reading.columns) = (Vec::new(), array.column_names());
                reading.time = array.times.map(|_| Array::TIME.into());
                reading.time_style = array.times.map(|times| TimeStyle {
                    format: format_of(times, saved),
                    zone: None,
                    whole: false,
                });
                (Input::Array(*array), Vec::new())
            }
            origin => {
                let source = data.source(saved)?;
                let nameless = matches!(origin, Origin::Array(_)) || !source.has_header()?;
                let notes = assign(&source, given, &mut reading, nameless, candidates, reserved)?;
                let earlier = reading.time_style.as_ref().map(|style| style.format);
                let style = |time: &String| source.time_style(time, earlier);
                reading.time_style = reading.time.as_ref().map(style).transpose()?;
                (Input::Table(Box::new(source)), notes)
            }
        };
        let columns = reading
            .columns
            .iter()
            .map(|name| (name.clone(), Coding::Number))
            .collect();
        Ok(Self {
            input,
            reading,
            columns,
            notes,
        })
    }

    /// Keeps Unix seconds beside an array as plain numbers, if a clock's microseconds would round them.
    pub fn keep_fine_times(&mut self) {
        let is_fine = |time: &f64| (time * 1e6).round() / 1e6 != *time;
        if let (Input::Array(array), Some(style)) = (&self.input, &mut self.reading.time_style)
            && style.format == TimeFormat::UnixSeconds
            && array.times.unwrap_or_default().iter().any(is_fine)
        {
            style.format = TimeFormat::Number;
        }
    }

    /// The names of the measurements.
    pub fn names(&self) -> &[String] {
        &self.reading.columns
    }

    /// What each column mostly holds.
    pub fn contents(&self) -> Result<Vec<Content>> {
        Ok(match &self.input {
            Input::Array(Array {
                cells: Cells::Labels { .. },
                width,
                ..
            }) => vec![Content::Text; *width],
            Input::Array(array) => vec![Content::Numbers; array.width],
            Input::Table(source) => {
                let sample = source.sample(
                    &self
                        .columns
                        .iter()
                        .map(|(name, _)| name)
                        .collect::<Vec<_>>(),
                )?;
                (0..self.columns.len())
                    .map(|column| sample.content(column))
                    .collect()
            }
        })
    }

    /// Whether the data has a column called `name`.
    pub fn has(&self, name: &str) -> bool {
        matches!(&self.input, Input::Table(source) if source.find(name).is_ok())
    }

    /// Adds a reserved column to the end of each row, and returns its position.
    pub fn push(&mut self, name: &str) -> Result<usize> {
        let Input::Table(source) = &self.input else {
            return Err(Error::data(format!(
                "an array has no column {}; pass a table",
                quoted(name)
            )));
        };
        self.columns.push((source.find(name)?, Coding::Number));
        Ok(self.columns.len() - 1)
    }

    /// Reads a column as codes: of the `known` symbols, or else of those found, in natural order.
    pub fn as_symbols(&mut self, column: usize, known: Option<&'m [String]>) {
        self.columns[column].1 = Coding::Symbol(known);
    }

    /// Reads all the data.
    pub fn read(&self) -> Result<Series<'a>> {
        let series = self.read_part()?;
        match &self.input {
            Input::Table(source) if series.intake.used() == 0 => {
                Err(no_rows(&series.intake).about(source.name()))
            }
            _ => Ok(series),
        }
    }

    /// Reads one part of larger data. If every row is left out, only the intake has a meaning.
    pub fn read_part(&self) -> Result<Series<'a>> {
        match &self.input {
            Input::Array(array) => self.read_array(array),
            Input::Table(source) => self.read_table(source),
        }
    }
}

/// The `times` beside an array are on a clock if all are Unix times, and the model does not object.
fn format_of(times: &[f64], saved: &Reading) -> TimeFormat {
    let format = TimeFormat::of_count(times.first().copied().unwrap_or_default());
    let is_clock = format != TimeFormat::Number
        && saved.time_format != Some(TimeFormat::Number)
        && times
            .iter()
            .all(|&time| TimeFormat::of_count(time) == format);
    if is_clock { format } else { TimeFormat::Number }
}

impl Data<'_> {
    /// The id and time columns that the verbs of `model` would take, or else a fit to series.
    pub fn keys(&self, model: Option<&Model>) -> Result<Reading> {
        let mut saved = match model {
            Some(Model::Chain(chain)) => return chain.keys(self),
            Some(model) => model.reading().clone(),
            None => Reading::default(),
        };
        // Which of the others are the measurements is for the verb to say.
        if saved.columns.is_empty() {
            saved.columns.push("all".into());
        }
        Ok(Selection::choose(self, &saved, Candidates::NumbersAndText, &[])?.reading)
    }
}
