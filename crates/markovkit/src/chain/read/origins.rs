//! The columns that say which sequence a row of results is about.

use arrow_array::{ArrayRef, UInt64Array};
use markovkit_io::{Batch, Times};

use super::lines::Sample;
use super::request::Request;
use super::sink::Origin;
use super::time::to_plain;
use super::{Layout, Pass};
use crate::data::scan;
use crate::{Array, Result, Table, TimeFormat};

/// The `sequence` column: each one's place in the data, unless there is only one.
pub(crate) fn numbered(origins: &[Origin]) -> Table {
    match origins {
        [Origin { row: 0, .. }] => Table::new(),
        _ => Table::new().integers(
            Array::ID,
            origins.iter().map(|origin| origin.row as i64).collect(),
        ),
    }
}

impl Pass<'_> {
    /// The id and time of each of `origins`, which ascend. Ids are fetched by reading the data
    /// again, so that following sessions never has to carry their text.
    pub(crate) fn identify(&self, origins: &[Origin]) -> Result<Table> {
        let names = match self.recipe.layout {
            Layout::AccessLog => vec!["address".to_owned()],
            Layout::Paths if self.reading.id.is_empty() => {
                Vec::from_iter(self.recipe.state.clone())
            }
            _ => self.reading.id.clone(),
        };
        let mut table = if names.is_empty() {
            numbered(origins)
        } else {
            self.ids(&names, origins)?
        };
        if let Some(style) = &self.reading.time_style {
            let times = origins.iter().map(|origin| origin.time);
            let times = match style.format {
                TimeFormat::Number => Times::Plain(times.map(to_plain).collect()),
                _ => Times::clock(times.collect()),
            };
            table = table.arrow(
                self.reading.time.as_deref().unwrap_or("time"),
                style.column(&times),
            );
        }
        Ok(table)
    }

    fn ids(&self, names: &[String], mut origins: &[Origin]) -> Result<Table> {
        let separator = (self.recipe.layout == Layout::Lines).then(|| Sample::of(self.source));
        let separator = separator.transpose()?.map(|sample| sample.separator);
        let is_log = self.recipe.layout == Layout::AccessLog;
        let id: &(dyn Fn(&str) -> &str + Sync) = &|text| match separator {
            Some(separator) => separator.first(text).0,
            None if is_log => Request::parse(text).map_or("", |request| request.address),
            None => text,
        };
        let chunks = if is_log || separator.is_some() {
            self.source.lines()
        } else {
            self.source.chunks(names)
        };
        let (mut parts, mut first_row) = (vec![Vec::new(); names.len()], 0);
        let take = |(): &mut (), batch: Batch| {
            let end = first_row + batch.len() as u64;
            let (here, later) =
                origins.split_at(origins.partition_point(|origin| origin.row < end));
            let rows =
                UInt64Array::from_iter_values(here.iter().map(|origin| origin.row - first_row));
            for (column, parts) in parts.iter_mut().enumerate() {
                parts.push(cells(&batch, column, &rows, id)?);
            }
            (origins, first_row) = (later, end);
            Ok(())
        };
        scan(chunks, || (), |(), batch| Ok(batch), take)?;
        let mut table = Table::new();
        for (name, mut parts) in names.iter().zip(parts) {
            // Files may disagree on a column's type, and then only its text is common to them.
            if parts
                .iter()
                .any(|part| part.data_type() != parts[0].data_type())
            {
                let text = |part| arrow_cast::cast(part, &arrow_schema::DataType::Utf8);
                parts = parts
                    .iter()
                    .map(|part| text(part.as_ref()))
                    .collect::<Result<_, _>>()?;
            }
            let parts = Vec::from_iter(parts.iter().map(AsRef::as_ref));
            table = table.arrow(name, arrow_select::concat::concat(&parts)?);
        }
        Ok(table)
    }
}

fn cells(
    batch: &Batch,
    column: usize,
    rows: &UInt64Array,
    id: &dyn Fn(&str) -> &str,
) -> Result<ArrayRef> {
    if let Some(integers) = batch
        .arrow(column)
        .filter(|array| array.data_type().is_integer())
    {
        return Ok(arrow_select::take::take(integers, rows, None)?);
    }
    let labels = batch.labels(column)?;
    let texts = rows.values().iter().map(|&row| labels.get(row as usize));
    Ok(Table::labels(texts.map(id)))
}
