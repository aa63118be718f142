//! The options that say how data is read, the same for every kind and verb.

use markovkit_io::{Decimal, Hints, TimeFormat, TimeStyle};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::options::one_or_many;
#[cfg(feature = "clap")]
use crate::options::word;
use crate::{Error, Result};

/// How to read data. Whatever is left out is worked out from the data, or taken from the model.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[cfg_attr(
    feature = "clap",
    derive(clap::Args),
    command(next_help_heading = "Reading the data")
)]
#[serde(default, deny_unknown_fields)]
pub struct Reading {
    /// The column or columns that say which sequence a row belongs to, or `none`.
    #[cfg_attr(
        feature = "clap",
        arg(long, value_name = "COLUMNS", value_delimiter = ',')
    )]
    #[serde(
        deserialize_with = "one_or_many",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub id: Vec<String>,

    /// The column that orders and spaces the rows, or `none`.
    #[cfg_attr(feature = "clap", arg(long, value_name = "COLUMN"))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<String>,

    /// The columns of measurements, or `all`.
    #[cfg_attr(
        feature = "clap",
        arg(long, value_name = "COLUMNS", value_delimiter = ',')
    )]
    #[serde(
        deserialize_with = "one_or_many",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub columns: Vec<String>,

    /// How times are written: number, date, day-first, month-first, unix-seconds,
    /// unix-milliseconds, unix-microseconds, unix-nanoseconds or spreadsheet.
    #[cfg_attr(feature = "clap", arg(long, value_name = "FORMAT", value_parser = word::<TimeFormat>))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_format: Option<TimeFormat>,

    /// The character between fields, or `tab`.
    #[cfg_attr(feature = "clap", arg(long, value_name = "CHARACTER"))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub separator: Option<String>,

    /// The mark that starts a fraction: point or comma.
    #[cfg_attr(feature = "clap", arg(long, value_name = "MARK", value_parser = word::<Decimal>))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decimal: Option<Decimal>,

    /// The encoding of text that is neither UTF-8 nor marked, such as windows-1252.
    #[cfg_attr(feature = "clap", arg(long, value_name = "NAME"))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encoding: Option<String>,

    /// The line that holds the column names, counted from 1; 0 if none does.
    #[cfg_attr(feature = "clap", arg(long, value_name = "LINE"))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub header: Option<u64>,

    /// The sheet of a workbook; by default the first that holds a table.
    #[cfg_attr(feature = "clap", arg(long, value_name = "NAME"))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sheet: Option<String>,

    /// What the time column turned out to be. A model keeps it, to write future times alike.
    #[cfg_attr(feature = "clap", arg(skip))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_style: Option<TimeStyle>,
}

impl Reading {
    /// Whether nothing is set, so that a model file can leave it out.
    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// These options, with those of `saved` where they are silent.
    pub(crate) fn over(&self, saved: &Self) -> Self {
        let list = |given: &Vec<String>, saved: &Vec<String>| {
            if given.is_empty() {
                saved.clone()
            } else {
                given.clone()
            }
        };
        Self {
            id: list(&self.id, &saved.id),
            time: self.time.clone().or_else(|| saved.time.clone()),
            columns: list(&self.columns, &saved.columns),
            time_format: self.time_format.or(saved.time_format),
            separator: self.separator.clone().or_else(|| saved.separator.clone()),
            decimal: self.decimal.or(saved.decimal),
            encoding: self.encoding.clone().or_else(|| saved.encoding.clone()),
            header: self.header.or(saved.header),
            sheet: self.sheet.clone().or_else(|| saved.sheet.clone()),
            time_style: saved.time_style.clone(),
        }
    }

    pub(crate) fn hints(self) -> Result<Hints> {
        let separator = self.separator.map(|separator| match separator.as_bytes() {
            b"tab" | b"\\t" => Ok(b'\t'),
            &[byte] if !b"\"\r\n".contains(&byte) => Ok(byte),
            _ => Err(Error::usage(
                "--separator takes one character such as ';', or the word tab",
            )),
        });
        Ok(Hints {
            separator: separator.transpose()?,
            decimal: self.decimal,
            encoding: self.encoding,
            header: self.header,
            sheet: self.sheet,
            time_format: self.time_format,
        })
    }
}
