//! The model file: JSON, or for very many series Parquet with a row for each.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{LargeBinaryArray, RecordBatch};
use markovkit_core::ets::PackedFit;
use markovkit_core::parallel;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::gathering::Gathering;
use super::time::Clock;
use super::{Entry, Ets, EtsModel, runs};
use crate::data::Intake;
use crate::model::{Saved, Version};
use crate::series::Ids;
use crate::{Error, Kind, Reading, Result, Table};

/// Exponential smoothing models, one for each series.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct EtsFile {
    markovkit: Version,
    kind: Kind,
    /// The `model` that was asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    model: Option<EtsModel>,
    #[serde(default, skip_serializing_if = "is_default")]
    reading: Reading,
    /// How rows become the values of steps.
    #[serde(default, skip_serializing_if = "is_default")]
    gathering: Gathering,
    #[serde(default, skip_serializing_if = "is_default")]
    intake: Intake,
    #[serde(default, skip_serializing_if = "is_default")]
    ids: Ids,
    /// For each id in turn, a series for each column.
    series: Vec<Entry>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Ets {
    fn file_with(&self, series: Vec<Entry>) -> EtsFile {
        EtsFile {
            markovkit: Version::default(),
            kind: Kind::Ets,
            model: self.model,
            reading: self.reading.clone(),
            gathering: self.gathering.clone(),
            intake: self.intake.clone(),
            ids: self.ids.clone(),
            series,
        }
    }

    fn check(&self) -> Result<()> {
        let (count, width) = (self.entries.len(), self.width());
        let has_its_ids =
            self.ids.covers(count / width) && (count == width || !self.ids.is_empty());
        if count % width != 0 || !has_its_ids {
            return Err(Error::model(
                "series must hold one entry for each column of each id",
            ));
        }
        Clock::new(self.reading.time_style.as_ref()).map_err(Error::model)?;
        let fitted = self.entries.iter().find(|entry| entry.fit.is_some());
        let kind_of_time = |entry: &Entry| entry.calendar.map(|calendar| calendar.has_dates());
        let usual = kind_of_time(fitted.ok_or_else(|| Error::model("no series has a fit"))?);
        for (index, entry) in self.entries.iter().enumerate() {
            let fault = if entry.fit.is_some() == entry.failure.is_some() {
                "it needs either a fit or a failure"
            } else if entry.calendar.is_some_and(|calendar| !calendar.is_valid()) {
                "its calendar's step must be positive and suit its start"
            } else if entry.fit.is_some() && kind_of_time(entry) != usual {
                "all series need calendars of one kind, or none"
            } else {
                continue;
            };
            return Err(Error::model(format!("series[{index}]: {fault}")));
        }
        Ok(())
    }
}

impl Saved for Ets {
    type File = EtsFile;

    fn to_file(&self) -> EtsFile {
        self.file_with(self.entries.to_vec())
    }

    fn from_file(file: EtsFile) -> Result<Self> {
        let model = Self {
            model: file.model,
            reading: file.reading,
            gathering: file.gathering,
            intake: file.intake,
            ids: file.ids,
            entries: file.series.into(),
        };
        model.check()?;
        Ok(model)
    }

    /// `fit` holds the bytes of a [`PackedFit`], and `series` the JSON of the rest.
    fn to_parts(&self) -> (EtsFile, Table) {
        let without_fit = |entry: &Entry| {
            let rest = Entry {
                calendar: entry.calendar,
                fit: None,
                failure: entry.failure.clone(),
                backtest: entry.backtest.clone(),
            };
            serde_json::json!(rest).to_string()
        };
        let fits = self
            .entries
            .iter()
            .map(|entry| entry.fit.as_ref().map_or(&[][..], PackedFit::bytes));
        // A buffer that grew by doubling could need twice the memory.
        let size = fits.clone().map(<[u8]>::len).sum();
        let mut column =
            arrow_array::builder::LargeBinaryBuilder::with_capacity(self.entries.len(), size);
        fits.for_each(|bytes| column.append_value(bytes));
        let column: LargeBinaryArray = column.finish();
        let bulk = Table::new()
            .text("series", self.entries.iter().map(without_fit))
            .arrow("fit", Arc::new(column));
        (self.file_with(Vec::new()), bulk)
    }

    fn from_parts(mut file: EtsFile, bulk: &[RecordBatch]) -> Result<Self> {
        for batch in bulk {
            let series = batch
                .column_by_name("series")
                .and_then(|column| column.as_string_opt::<i32>());
            let fits = batch
                .column_by_name("fit")
                .and_then(|column| column.as_binary_opt::<i64>());
            let (series, fits) = series
                .zip(fits)
                .ok_or_else(|| Error::model("the file lacks the column series or fit"))?;
            let entry = |row: usize| {
                let bytes = Some(fits.value(row)).filter(|bytes| !bytes.is_empty());
                Ok(Entry {
                    fit: bytes.map(PackedFit::from_bytes).transpose()?,
                    ..serde_json::from_str(series.value(row)).map_err(Error::model)?
                })
            };
            let entries = parallel::map(runs(batch.num_rows(), 512), |run| {
                run.map(entry).collect::<Result<Vec<_>>>()
            })?;
            file.series.extend(entries.into_iter().flatten());
        }
        Self::from_file(file)
    }
}
