//! Finds a stream's cells among the columns of its lines, and reads them.

use markovkit_io::names::quoted;
use markovkit_io::{
    Batch, Decoder, Dialect, Expected, Hints, Labels, Lines, Source, TimeStyle, Times,
};

use super::{Coding, Event, Input, Stream};
use crate::calendar::{Clock, Moment};
use crate::data::Roles;
use crate::series::{Candidates, JOINT, assign_roles};
use crate::{Error, Reading, Result};

/// In this many rows an id has repeated, if it is one.
const TELLING_ROWS: usize = 100;

/// Where the cells of a stream are in its lines.
pub(super) struct Columns {
    decoder: Decoder,
    /// For each input, its place in a batch. The id and time columns follow.
    places: Vec<Option<usize>>,
    /// Whether an unknown symbol has been reported.
    has_warned: bool,
}

/// Some sound lines, parsed.
struct Parsed {
    batch: Batch,
    cells: Vec<f64>,
    ids: Vec<Labels>,
    times: Option<Times>,
    unknown: Option<Error>,
}

impl Stream {
    /// The dialect of lines that open with `lines`, unless more must arrive to tell.
    pub(super) fn dialect(
        &self,
        lines: &Lines,
        has_ended: bool,
        (given, hints): (&Reading, &Hints),
        header: &[String],
    ) -> Result<Option<Dialect>> {
        let reading = given.over(&self.reading);
        let symbols = self
            .inputs()
            .iter()
            .filter_map(|input| match &input.coding {
                Coding::Symbols(symbols) => Some(symbols.labels().map(String::from)),
                _ => None,
            });
        let expected = Expected {
            measurements: &reading.columns,
            keys: &Vec::from_iter(reading.id.iter().chain(&reading.time).cloned()),
            symbols: &Vec::from_iter(symbols.flatten()),
            header,
        };
        Ok(Dialect::settle(lines, has_ended, hints, expected)?)
    }
}

impl Columns {
    /// Gives the columns their roles, as `filter` would. `source` gives a number of first rows.
    pub fn find(
        stream: &mut Stream,
        dialect: &Dialect,
        source: &dyn Fn(usize) -> Source,
        given: &Reading,
        report: &mut dyn FnMut(Event<'_>),
    ) -> Result<Self> {
        let (sample, inputs) = (source(usize::MAX), stream.inputs());
        let width = inputs.iter().filter(|input| input.is_measurement()).count();
        let reserved = Vec::from_iter(inputs[width..].iter().map(Input::name));
        let candidates = match inputs.iter().all(Input::takes_numbers) {
            true => Candidates::Numbers,
            false => Candidates::NumbersAndText,
        };
        let (mut reading, notes) = assign_roles(
            &sample,
            given,
            &stream.reading,
            width,
            candidates,
            &reserved,
        )?;
        notes.iter().for_each(|note| report(Event::Note(note)));
        if reading.id.is_empty() && given.id.is_empty() && stream.latest.is_empty() {
            refuse_doubtful_id(&sample, &reading)?;
        }
        let saved = stream
            .reading
            .time_style
            .as_ref()
            .filter(|_| given.time_format.is_none());
        let style = |time: &String| time_style(&sample, &source(1), time, saved);
        reading.time_style = reading.time.as_ref().map(style).transpose()?;

        let (mut names, mut places) = (
            reading.columns.clone(),
            Vec::from_iter((0..width).map(Some)),
        );
        for input in &inputs[width..] {
            let is_absent = input.is_optional() && sample.find(input.name()).is_err();
            places.push((!is_absent).then_some(names.len()));
            if !is_absent {
                names.push(sample.find(input.name())?);
            }
        }
        names.extend(reading.id.iter().chain(&reading.time).cloned());
        stream.settle(reading)?;
        stream
            .warning()
            .iter()
            .for_each(|warning| report(Event::Warning(warning)));
        Ok(Self {
            decoder: dialect.decoder(&names),
            places,
            has_warned: false,
        })
    }

    /// Gives `stream` each sound row of `lines`. Returns how many rows there were, and how many bad.
    pub fn feed(
        &mut self,
        stream: &mut Stream,
        lines: Lines,
        report: &mut dyn FnMut(Event<'_>),
    ) -> [u64; 2] {
        let (mut taken, mut refused, mut id) = (0, 0, String::new());
        for outcome in self.decoder.sift(lines, &|batch| self.parse(stream, batch)) {
            let mut refuse = |error: Error| {
                refused += 1;
                report(Event::BadLine(&error));
            };
            let parsed = match outcome {
                Ok(parsed) => parsed,
                Err(error) => {
                    refuse(error);
                    continue;
                }
            };
            for (row, cells) in parsed.cells.chunks_exact(self.places.len()).enumerate() {
                match parsed
                    .keys(row, &mut id)
                    .and_then(|time| stream.take(&id, time, cells))
                {
                    Ok(()) => taken += 1,
                    Err(error) => refuse(error.about(parsed.batch.place().describe(row))),
                }
            }
            if let Some(unknown) = parsed.unknown.filter(|_| !self.has_warned) {
                self.has_warned = true;
                report(Event::Warning(&unknown.to_string()));
            }
        }
        [taken + refused, refused]
    }

    fn parse(&self, stream: &Stream, batch: Batch) -> Result<Parsed> {
        let width = self.places.len();
        let (mut cells, mut unknown) = (vec![f64::NAN; batch.len() * width], None);
        for (offset, (input, place)) in stream.inputs().iter().zip(&self.places).enumerate() {
            let Some(column) = *place else { continue };
            let cells = cells.iter_mut().skip(offset).step_by(width);
            if input.takes_numbers() {
                cells
                    .zip(&batch.numbers(column)?)
                    .for_each(|(cell, number)| *cell = *number);
                continue;
            }
            let labels = batch.labels(column)?;
            for (row, cell) in cells.enumerate() {
                *cell = input.code(labels.get(row)).unwrap_or_else(|| {
                    let problem = "is not known to the model; such symbols count as not measured";
                    unknown.get_or_insert_with(|| batch.error(row, column, problem).into());
                    f64::NAN
                });
            }
        }
        let first_id = self.places.iter().flatten().count();
        let time_column = first_id + stream.reading.id.len();
        let ids = (first_id..time_column)
            .map(|column| batch.labels(column))
            .collect::<Result<_, _>>()?;
        let times = stream
            .reading
            .time_style
            .as_ref()
            .map(|style| batch.times(time_column, style.format))
            .transpose()?;
        Ok(Parsed {
            batch,
            cells,
            ids,
            times,
            unknown,
        })
    }
}

impl Parsed {
    /// Writes a row's id to `id`, and returns its time.
    #[inline]
    fn keys(&self, row: usize, id: &mut String) -> Result<Option<Moment>> {
        id.clear();
        for labels in &self.ids {
            match labels.get(row) {
                "" => return Err(Error::data("this row has no id")),
                label => id.extend([if id.is_empty() { "" } else { JOINT }, label]),
            }
        }
        match &self.times {
            Some(times) if !times.has(row) => Err(Error::data("this row has no time")),
            times => Ok(times
                .as_ref()
                .map(|times| Clock::AS_WRITTEN.moment(times, row))),
        }
    }
}

/// `filter` tells an id from a row number by whether it repeats, which a few rows cannot show.
fn refuse_doubtful_id(sample: &Source, reading: &Reading) -> Result<()> {
    let mut candidates = Roles::new(sample).id_candidates()?;
    candidates.retain(|name| !reading.columns.contains(name));
    match candidates.first() {
        Some(name) if sample.sample(&[name])?.len() < TELLING_ROWS => Err(Error::usage(format!(
            "the column {} may tell sequences apart or merely number the rows; say which with --id {name} or --id none",
            quoted(name)
        ))),
        _ => Ok(()),
    }
}

/// The format that the model `saved`, or else the one that the first rows show.
fn time_style(
    sample: &Source,
    first_row: &Source,
    column: &str,
    saved: Option<&TimeStyle>,
) -> Result<TimeStyle> {
    let style = |source: &Source| source.time_style(column, saved.map(|style| style.format));
    match (style(first_row), saved) {
        (Ok(found), Some(saved)) if found.format == saved.format => Ok(TimeStyle {
            whole: found.whole && saved.whole,
            ..found
        }),
        (_, Some(saved)) => Ok(saved.clone()),
        (found, None) => Ok(style(sample).or(found)?),
    }
}
