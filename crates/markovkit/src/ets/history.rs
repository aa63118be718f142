//! Pairs the series of new data with the model's, for the verbs that take data.

use markovkit_core::ets::{Filter, Fit, check_values};
use markovkit_io::Times;

use super::fit::locate;
use super::time::{Grid, Layout};
use super::{Ets, excuse};
use crate::series::{Selection, Series};
use crate::table::plural;
use crate::{Data, Error, Result};

/// New data, lined up with a model.
pub(super) struct Histories<'a> {
    model: &'a Ets,
    pub grid: Grid<'a>,
    /// For each sequence of the data, the model's sequence with its id.
    matches: Vec<Option<usize>>,
    /// Whether the data's times can be placed on the model's calendars.
    shares_times: bool,
    is_part: bool,
}

/// One series of the data, with its fit.
pub(super) struct History {
    pub fit: Fit,
    pub layout: Layout,
    pub values: Vec<f64>,
    /// The step of the first value. A filter starts there.
    pub first: usize,
    /// How many steps after the start of the fitted series that is.
    offset: i64,
}

impl History {
    /// Before the step `first`.
    pub fn filter(&self) -> Filter<'_> {
        Filter::at(&self.fit, self.offset, self.values[self.first])
    }
}

impl Ets {
    pub(super) fn read<'d>(&self, data: &Data<'d>) -> Result<Series<'d>> {
        let (saved, width) = (&self.reading, self.width());
        self.gathering
            .read(|candidates| Selection::recall(data, saved, width, candidates, &[]))
    }

    /// Says why a series has no fit.
    pub(super) fn failure(&self, series: usize) -> String {
        let reason = self.entries[series].failure.as_deref().unwrap_or_default();
        format!(
            "{}: {reason}",
            name(&self.ids, &self.column_names(), series)
        )
    }
}

pub(super) fn which_id() -> Error {
    Error::data(
        "the model has several ids, and the data does not say which is meant; name its column with --id",
    )
}

/// Such as `series "north", column "units"`.
fn name(ids: &crate::series::Ids, columns: &[&str], series: usize) -> String {
    let column = format!(
        "column {}",
        markovkit_io::names::quoted(columns[series % columns.len()])
    );
    match (ids.is_empty(), columns.len()) {
        (true, _) => column,
        (false, 1) => format!("series {}", ids.describe(series)),
        (false, width) => format!("series {}, {column}", ids.describe(series / width)),
    }
}

impl<'a> Histories<'a> {
    pub fn new(model: &'a Ets, series: &'a Series<'a>, data: &Data<'_>) -> Result<Self> {
        let (known, given) = (
            model.entries.len() / model.width(),
            series.sequences().len(),
        );
        let matches = if known == 1 && (model.ids.is_empty() || series.ids.is_empty()) {
            vec![Some(0); given]
        } else if series.ids.is_empty() {
            return Err(which_id());
        } else {
            let labels = (0..known).map(|sequence| (model.ids.label(sequence), sequence));
            let labels: foldhash::HashMap<_, _> = labels.collect();
            (0..given)
                .map(|sequence| labels.get(&series.ids.label(sequence)).copied())
                .collect()
        };
        let has_dates = series
            .times
            .as_ref()
            .map(|times| matches!(times, Times::Clock { .. }));
        let shares_times = model.has_calendars(has_dates);
        Ok(Self {
            model,
            grid: Grid::new(series, &model.gathering, !shares_times, data.whole.as_ref())?,
            is_part: data.whole.is_some(),
            matches,
            shares_times,
        })
    }

    /// The number of series, which are numbered as [`Ets::entries`] are.
    pub fn count(&self) -> usize {
        self.matches.len() * self.model.width()
    }

    /// How many series must go unanswered for the verb to fail. A part of a table never does.
    pub fn fatal_count(&self) -> usize {
        if self.is_part {
            usize::MAX
        } else {
            self.count()
        }
    }

    /// How many series hold about `values` values.
    pub fn series_per(&self, values: usize) -> usize {
        values * self.matches.len() / self.grid.series.rows().len()
    }

    pub fn column_names(&self) -> Vec<&str> {
        self.grid
            .series
            .reading
            .columns
            .iter()
            .map(String::as_str)
            .collect()
    }

    /// One series, or the reason why the model cannot follow it.
    pub fn get(&self, series: usize) -> Result<Result<History, String>> {
        match self.try_get(series) {
            Ok(history) => Ok(Ok(history)),
            Err(error) if self.fatal_count() == 1 => Err(error),
            Err(error) => {
                let name = name(&self.grid.series.ids, &self.column_names(), series);
                Ok(Err(format!("{name}: {}", excuse(error)?)))
            }
        }
    }

    fn try_get(&self, series: usize) -> Result<History> {
        let width = self.model.width();
        let (sequence, column) = (series / width, series % width);
        let Some(known) = self.matches[sequence] else {
            let id = self.grid.series.ids.describe(sequence);
            return Err(Error::data(format!(
                "the model has no id {id}; fit it again to include it"
            )));
        };
        let entry = &self.model.entries[known * width + column];
        let Some(fit) = &entry.fit else {
            let reason = entry.failure.as_deref().unwrap_or_default();
            return Err(Error::data(format!("it could not be fitted ({reason})")));
        };
        let calendar = entry.calendar.as_ref().filter(|_| self.shares_times);
        let (layout, start) = self.grid.layout(sequence, calendar)?;
        let values = self.grid.values(&layout, column);
        check_values(&values).map_err(|error| locate(error, &self.grid, &layout, 0))?;
        let Some(first) = values.iter().position(|value| !value.is_nan()) else {
            return Err(Error::data("the series has no values"));
        };
        Ok(History {
            fit: fit.unpack(),
            layout,
            values,
            first,
            offset: calendar.map_or(0, |_| start + first as i64),
        })
    }
}

/// The warning for series that have no answer, or an error if none of `count` has one.
pub(super) fn unanswered(reasons: &[String], count: usize) -> Result<Option<String>> {
    match reasons.first() {
        Some(first) if reasons.len() == count => Err(Error::data(first)),
        first => Ok(first.map(|first| {
            format!(
                "There is no answer for {}. The first is {first}.",
                plural(reasons.len() as u64, "series")
            )
        })),
    }
}
