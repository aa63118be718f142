//! Tables with latitude and longitude as GPX tracks.

use std::collections::HashMap;
use std::io::Write;

use arrow_array::{Array, RecordBatch};
use arrow_schema::DataType;

use super::{Output, Printer};
use crate::{Error, Result, names};

/// Writes a track for each value of the id columns, which stand before the time and coordinates.
pub(super) fn write(output: &mut Output, batches: &[RecordBatch]) -> Result<()> {
    let mut tracks: Vec<(String, Vec<u8>)> = Vec::new();
    let mut numbers = HashMap::new();
    for batch in batches {
        let columns = Columns::find(batch, output.name())?;
        for row in 0..batch.num_rows() {
            let name: Vec<String> = columns.ids.iter().map(|id| id.text(row)).collect();
            let number = *numbers.entry(name).or_insert_with_key(|name| {
                tracks.push((name.join(" "), Vec::new()));
                tracks.len() - 1
            });
            columns.point(row, &mut tracks[number].1);
        }
    }
    write_tracks(output, &tracks).map_err(|error| Error::system(output.name(), error))
}

fn write_tracks(out: &mut Output, tracks: &[(String, Vec<u8>)]) -> std::io::Result<()> {
    writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(
        out,
        r#"<gpx version="1.1" creator="markovkit" xmlns="http://www.topografix.com/GPX/1/1">"#
    )?;
    for (name, points) in tracks {
        write!(out, "<trk>")?;
        if !name.is_empty() {
            // XML has no way to write most control characters.
            let name = name.replace(char::is_control, "\u{fffd}");
            write!(out, "<name>{}</name>", quick_xml::escape::escape(&name))?;
        }
        writeln!(out, "<trkseg>")?;
        out.write_all(points)?;
        writeln!(out, "</trkseg></trk>")?;
    }
    writeln!(out, "</gpx>")
}

struct Columns {
    ids: Vec<Printer>,
    time: Option<Printer>,
    lat: Printer,
    lon: Printer,
    alt: Option<Printer>,
}

impl Columns {
    fn find(batch: &RecordBatch, file: &str) -> Result<Self> {
        let fields = batch.schema_ref().fields();
        let position = |aliases: &[&str]| {
            let is_named = |field: &arrow_schema::FieldRef| {
                aliases.contains(&names::bare(field.name()).as_str())
            };
            fields
                .iter()
                .position(|field| field.data_type().is_floating() && is_named(field))
        };
        let (Some(lat), Some(lon)) = (position(names::LATITUDE), position(names::LONGITUDE)) else {
            let problem =
                "GPX needs columns of latitude and longitude; write CSV or Parquet instead";
            return Err(Error::Usage(format!("{file}: {problem}")));
        };
        let keys = &batch.columns()[..lat.min(lon)];
        let time = keys
            .iter()
            .rposition(|key| matches!(key.data_type(), DataType::Timestamp(..)));
        // Without a clock, the last key is a plain time or a step if it is a number.
        let numbered = keys.last().is_some_and(|key| key.data_type().is_numeric());
        let is_id = |(index, _): &(usize, _)| fields[*index].name() != "step";
        let ids = keys[..time.unwrap_or(keys.len() - usize::from(numbered))]
            .iter()
            .enumerate();
        let in_utc = |index: usize| {
            let stamps = arrow_cast::cast(&keys[index], &DataType::Int64)?;
            let DataType::Timestamp(unit, _) = keys[index].data_type() else {
                return Printer::new(&stamps);
            };
            Printer::new(&arrow_cast::cast(
                &stamps,
                &DataType::Timestamp(*unit, Some("+00:00".into())),
            )?)
        };
        let printer = |index| Printer::new(batch.column(index));
        Ok(Self {
            ids: ids
                .filter(is_id)
                .map(|(_, id)| Printer::new(id))
                .collect::<Result<_>>()?,
            time: time.map(in_utc).transpose()?,
            lat: printer(lat)?,
            lon: printer(lon)?,
            alt: position(names::ALTITUDE).map(printer).transpose()?,
        })
    }

    fn point(&self, row: usize, out: &mut Vec<u8>) {
        // GPX takes decimals only, never an exponent.
        let decimal = |printer: &Printer| printer.text(row).parse::<f64>().ok();
        let (Some(lat), Some(lon)) = (decimal(&self.lat), decimal(&self.lon)) else {
            return;
        };
        let mut point = format!(r#"<trkpt lat="{lat}" lon="{lon}">"#);
        if let Some(alt) = self.alt.as_ref().and_then(decimal) {
            point += &format!("<ele>{alt}</ele>");
        }
        if let Some(time) = self
            .time
            .as_ref()
            .map(|time| time.text(row))
            .filter(|time| !time.is_empty())
        {
            point += &format!("<time>{time}</time>");
        }
        out.extend_from_slice(point.as_bytes());
        out.extend_from_slice(b"</trkpt>\n");
    }
}
