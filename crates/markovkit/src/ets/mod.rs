//! Exponential smoothing: forecasts for one series or a million.
//!
//! ```
//! use markovkit::{Data, Ets, EtsOptions, PredictOptions, Verbs};
//!
//! let season = [3.0, -1.0, -4.0, 2.0];
//! let sales: Vec<f64> = (0..24).map(|step| 50.0 + step as f64 + season[step % 4]).collect();
//! let model = Ets::fit(&Data::values(&sales), &EtsOptions::default())?;
//! let forecasts = model.predict(None, &PredictOptions::steps(4))?.to_numbers("forecast")?;
//! assert!((forecasts[0] - 77.0).abs() < 1e-6);
//! # Ok::<(), markovkit::Error>(())
//! ```

mod absent;
mod file;
mod filter;
mod fit;
mod gathering;
mod history;
mod live;
mod options;
mod predict;
mod simulate;
mod status;
mod summary;
mod tables;
mod time;

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use markovkit_core::ets::{Backtest, PackedFit};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::gathering::{Absent, Aggregate, Gathering};
pub use self::options::{EtsModel, EtsOptions};
use self::time::Calendar;
pub use self::time::{Every, Outline};
use crate::data::Intake;
use crate::live::{Stream, StreamOptions};
use crate::model::{Saved, no_such_table, not_for};
use crate::options::only;
use crate::series::Ids;
use crate::{
    Data, Kind, PredictOptions, Quality, Reading, Result, SimulateOptions, StateOptions, Summary,
    Table, TableOptions, Verbs,
};

/// Exponential smoothing models, one for each series of a table.
#[derive(Debug, Clone)]
pub struct Ets {
    /// `None` if it was written by hand.
    model: Option<EtsModel>,
    reading: Reading,
    gathering: Gathering,
    intake: Intake,
    ids: Ids,
    /// Sequence after sequence, and within each a series for every column.
    entries: Arc<Vec<Entry>>,
}

/// One series: its fit, or why there is none.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "EtsSeries")]
struct Entry {
    /// The times of its steps, if the data had times.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    calendar: Option<Calendar>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    fit: Option<PackedFit>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    failure: Option<Box<str>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    backtest: Option<Box<Backtest>>,
}

impl Ets {
    /// How rows become the values of steps.
    pub fn gathering(&self) -> &Gathering {
        &self.gathering
    }

    fn check_predict(&self, options: &PredictOptions) -> Result<()> {
        only(options, &["steps", "level"], self.kind(), "predict")?;
        options.check()
    }

    /// Whether every fitted series has a calendar of dates, of numbers, or for `None` none.
    fn has_calendars(&self, of_dates: Option<bool>) -> bool {
        let mut fitted = self.entries.iter().filter(|entry| entry.fit.is_some());
        fitted.all(|entry| entry.calendar.map(|calendar| calendar.has_dates()) == of_dates)
    }

    /// Series in each sequence.
    fn width(&self) -> usize {
        self.reading.columns.len().max(1)
    }

    fn column_names(&self) -> Vec<&str> {
        let names = self.reading.columns.iter().map(String::as_str);
        names
            .chain(self.reading.columns.is_empty().then_some("x0"))
            .collect()
    }

    /// The id and `column` columns of a table whose rows belong to the given series.
    fn keys(&self, series: impl Iterator<Item = usize> + Clone) -> Table {
        keys(&self.ids, Table::new(), &self.column_names(), series)
    }
}

/// The ids, then `times`, then `column`, for series numbered as [`Ets::entries`] are.
fn keys(
    ids: &Ids,
    times: Table,
    columns: &[&str],
    series: impl Iterator<Item = usize> + Clone,
) -> Table {
    let width = columns.len();
    let sequences = series.clone().map(|series| (series / width) as u32);
    let ids = if ids.is_empty() {
        Table::new()
    } else {
        ids.table(sequences.collect())
    };
    let codes = Table::codes(series.map(|series| (series % width) as u32).collect());
    ids.beside(times)
        .beside(Table::new().coded("column", codes, Table::labels(columns)))
}

/// Cuts `0..count` into runs of about `size`, for a task each.
fn runs(count: usize, size: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    let size = size.max(1);
    (0..count)
        .step_by(size)
        .map(move |first| first..count.min(first + size))
}

/// The message of an error that concerns one series alone. An interruption concerns all.
fn excuse(error: crate::Error) -> Result<String> {
    match error.kind() {
        crate::ErrorKind::Interrupted => Err(error),
        _ => Ok(error.to_string()),
    }
}

impl Verbs for Ets {
    fn kind(&self) -> Kind {
        Kind::Ets
    }

    fn quality(&self) -> Quality {
        status::quality(self)
    }

    fn warnings(&self) -> Vec<String> {
        status::warnings(self)
    }

    fn summary(&self) -> Result<Summary> {
        summary::summary(self)
    }

    fn table_names(&self) -> Vec<&'static str> {
        let has_backtest = self.entries.iter().any(|entry| entry.backtest.is_some());
        let always = ["series", "parameters", "selection"].into_iter();
        always.chain(has_backtest.then_some("backtest")).collect()
    }

    fn table(&self, name: &str, options: &TableOptions) -> Result<Table> {
        only(options, &[], self.kind(), "a table")?;
        match name {
            "series" => tables::series(self),
            "parameters" => tables::parameters(self),
            "selection" => tables::selection(self),
            "backtest" if self.table_names().contains(&name) => Ok(tables::backtest(self)),
            "backtest" => Err(crate::Error::usage(
                "this model has no backtest; fit it with --backtest N",
            )),
            _ => Err(no_such_table(self, name)),
        }
    }

    fn filter(&self, data: &Data<'_>, options: &StateOptions) -> Result<Table> {
        only(options, &[], self.kind(), "filter")?;
        filter::filter(self, data)
    }

    fn smooth(&self, _: &Data<'_>, _: &StateOptions) -> Result<Table> {
        Err(not_for(
            self.kind(),
            "smooth",
            "filter gives its level, trend and season",
        ))
    }

    fn decode(&self, _: &Data<'_>, _: &StateOptions) -> Result<Table> {
        Err(not_for(
            self.kind(),
            "decode",
            "filter gives its level, trend and season",
        ))
    }

    fn predict(&self, data: Option<&Data<'_>>, options: &PredictOptions) -> Result<Table> {
        self.check_predict(options)?;
        predict::predict(self, data, options)
    }

    fn score(&self, data: &Data<'_>) -> Result<Table> {
        filter::score(self, data)
    }

    fn simulate(&self, options: &SimulateOptions) -> Result<Table> {
        only(
            options,
            &["steps", "sequences", "seed"],
            self.kind(),
            "simulate",
        )?;
        simulate::simulate(self, options)
    }

    fn stream(&self, options: &StreamOptions) -> Result<Stream> {
        only(options, &[], self.kind(), "a stream")?;
        Ok(Stream::new(live::Follower::new(self), options))
    }

    fn reading(&self) -> &Reading {
        &self.reading
    }

    fn measurements(&self, data: &Data<'_>) -> Result<crate::Measurements> {
        Ok(self.read(data)?.measurements(&[]))
    }

    fn to_json(&self) -> Result<String> {
        self.json()
    }

    fn save(&self, path: &Path) -> Result<()> {
        self.write(path)
    }
}
