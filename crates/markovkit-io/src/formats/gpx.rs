//! GPX tracks and routes, as the columns `track`, `time`, `lat`, `lon` and `alt`.

use std::sync::Arc;

use quick_xml::events::{BytesStart, Event};

use super::{Chunk, Chunks, Extent, Reader, positions};
use crate::batch::Cells;
use crate::blocks::count;
use crate::number::Marks;
use crate::{Batch, Decimal, Error, Hints, Input, Place, Result, Text};

const COLUMNS: [&str; 5] = ["track", "time", "lat", "lon", "alt"];
const TRACK: usize = 0;
const TIME: usize = 1;
const LAT: usize = 2;
const LON: usize = 3;
const ALT: usize = 4;

pub(super) fn recognises(head: &[u8]) -> bool {
    head.trim_ascii_start().starts_with(b"<") && memchr::memmem::find(head, b"<gpx").is_some()
}

struct Gpx(Batch);

#[derive(Default)]
struct Points {
    /// Cells in the order of [`COLUMNS`], but for the track, which is named at the end.
    rows: Vec<[String; 5]>,
    /// Each point's track and line.
    origins: Vec<(usize, u64)>,
    track_names: Vec<String>,
}

pub(super) fn open(input: &Input, hints: &Hints) -> Result<Arc<dyn Reader>> {
    let file = input.name();
    let bytes = input.take(input.text(hints.encoding.as_deref())?, u64::MAX)?;
    let text = String::from_utf8(bytes).map_err(|_| {
        Error::in_file(
            file,
            "this is not UTF-8 text; name its encoding with --encoding",
        )
    })?;
    let mut points = Points::read(&text, file, "trkpt")?;
    for fallback in ["rtept", "wpt"] {
        if points.rows.is_empty() {
            points = Points::read(&text, file, fallback)?;
        }
    }
    if points.rows.is_empty() {
        return Err(Error::in_file(file, "there are no track points"));
    }
    points.name_tracks();
    let mut place = Place::lines(file);
    for (row, &(_, line)) in points.origins.iter().enumerate() {
        place.push(row, line);
    }
    let used = |&column: &usize| points.rows.iter().any(|row| !row[column].is_empty());
    let used: Vec<usize> = (0..COLUMNS.len()).filter(used).collect();
    let cells = |&column: &usize| {
        let text: Text = points.rows.iter().map(|row| row[column].trim()).collect();
        Cells::Text(text, Marks::settled(Decimal::Point))
    };
    Ok(Arc::new(Gpx(Batch {
        names: used.iter().map(|&column| COLUMNS[column].into()).collect(),
        columns: used.iter().map(cells).collect(),
        rows: points.rows.len(),
        empty_rows: 0,
        totals: false,
        place,
    })))
}

impl Points {
    /// Reads the elements called `point`.
    fn read(text: &str, file: &str, point: &str) -> Result<Self> {
        let mut reader = quick_xml::Reader::from_str(text);
        reader.config_mut().expand_empty_elements = true;
        let (mut points, mut path) = (Self::default(), Vec::<String>::new());
        let (mut line, mut counted) = (1, 0);
        loop {
            let event = reader.read_event();
            let position = (reader.buffer_position() as usize).clamp(counted, text.len());
            line += count(b'\n', &text.as_bytes()[counted..position]);
            counted = position;
            let invalid = |cause: &dyn std::fmt::Display| {
                Error::on_line(file, line, format!("this is not whole, valid GPX: {cause}"))
            };
            let content = match event.map_err(|error| invalid(&error))? {
                Event::Start(element) => {
                    let name = element.local_name().as_ref().to_owned();
                    if name == point {
                        points
                            .add(&element, line)
                            .map_err(|error| invalid(&error))?;
                    } else if name == "trk" || name == "rte" {
                        points.track_names.push(String::new());
                    }
                    path.push(name);
                    continue;
                }
                Event::End(_) => {
                    path.pop();
                    continue;
                }
                Event::Eof if path.is_empty() => return Ok(points),
                Event::Eof => return Err(invalid(&"the file ends inside an element")),
                Event::Text(content) => content.xml10_content().into_owned(),
                Event::CData(content) => content.xml10_content().into_owned(),
                Event::GeneralRef(entity) => {
                    let written = format!("&{};", entity.xml10_content());
                    quick_xml::escape::unescape(&written).map_or(written.clone(), Into::into)
                }
                _ => continue,
            };
            let target = match &path[..] {
                [.., parent, name] if parent == point && name == "time" => {
                    points.rows.last_mut().map(|row| &mut row[TIME])
                }
                [.., parent, name] if parent == point && name == "ele" => {
                    points.rows.last_mut().map(|row| &mut row[ALT])
                }
                [.., parent, name] if (parent == "trk" || parent == "rte") && name == "name" => {
                    points.track_names.last_mut()
                }
                _ => None,
            };
            target.into_iter().for_each(|cell| cell.push_str(&content));
        }
    }

    fn add(&mut self, element: &BytesStart<'_>, line: u64) -> Result<(), quick_xml::Error> {
        let mut row: [String; 5] = Default::default();
        for column in [LAT, LON] {
            if let Some(attribute) = element.try_get_attribute(COLUMNS[column])? {
                row[column] = attribute.value.into_owned();
            }
        }
        self.rows.push(row);
        self.origins.push((self.track_names.len(), line));
        Ok(())
    }

    /// Fills the track column if there are several tracks: with names if those tell them apart.
    fn name_tracks(&mut self) {
        if self.origins.first().map(|first| first.0) == self.origins.last().map(|last| last.0) {
            return;
        }
        let mut names: Vec<&str> = self.track_names.iter().map(|name| name.trim()).collect();
        names.sort_unstable();
        let distinct = !names[0].is_empty() && names.array_windows().all(|[one, next]| one != next);
        for (row, &(track, _)) in self.rows.iter_mut().zip(&self.origins) {
            row[TRACK] = match track.checked_sub(1).filter(|_| distinct) {
                Some(index) => self.track_names[index].clone(),
                None => track.to_string(),
            };
        }
    }
}

impl Reader for Gpx {
    fn columns(&self) -> &[String] {
        &self.0.names
    }

    fn chunks(&self, names: Arc<[String]>, _: Extent) -> Result<Chunks<'static>> {
        let wanted = positions(&self.0.names, &names).into_iter();
        let columns = wanted
            .map(|column| self.0.columns[column].clone())
            .collect();
        let batch = Batch {
            names,
            columns,
            ..self.0.clone()
        };
        Ok(Box::new(std::iter::once(Ok(Chunk::new(|| Ok(batch))))))
    }
}
