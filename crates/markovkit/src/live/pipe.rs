//! Runs a stream from lines that arrive to lines that leave.

use std::path::Path;
use std::time::Duration;

use markovkit_core::{job, parallel};
use markovkit_io::write::TextFormat;
use markovkit_io::{Feed, Hints, Input, Lines};

use super::Stream;
use super::columns::Columns;
use super::saved::{Checkpoint, Progress};
use super::sink::Sink;
use crate::table::plural;
use crate::timeline::Timeline;
use crate::{Reading, Result, Table};

/// How long to wait for lines before looking whether to stop or to save.
const PATIENCE: Duration = Duration::from_millis(20);

/// The files of [`Stream::run`].
#[derive(Debug, Clone, Copy)]
pub struct Pipe<'a> {
    /// CSV or JSON Lines; `-` is standard input.
    pub input: &'a Path,
    /// How to read it, where that is not as the model does.
    pub reading: &'a Reading,
    /// `.csv`, `.tsv` or `.jsonl`; `-` is standard output. A resumed run adds to it.
    pub output: &'a Path,
    /// Where the filters are kept from one run to the next.
    pub checkpoint: Option<&'a Path>,
}

/// What a pipe has to say while it runs.
#[derive(Debug, Clone, Copy)]
pub enum Event<'a> {
    /// What was assumed.
    Note(&'a str),
    /// What its user must know.
    Warning(&'a str),
    /// Why a line was left out.
    BadLine(&'a crate::Error),
}

/// What became of the rows of one run.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Tally {
    /// Rows read, the ones left out included.
    pub rows: u64,
    /// Rows that were bad or late.
    pub left_out: u64,
}

impl Stream {
    /// Answers each line of the pipe's input as it arrives, until that ends or the job is stopped.
    ///
    /// A checkpoint is written only after the answers that it covers, so none is ever lost.
    pub fn run(
        mut self,
        pipe: Pipe<'_>,
        report: &mut (dyn FnMut(Event<'_>) + Send),
    ) -> Result<Tally> {
        let format = TextFormat::of(pipe.output)?;
        let opened = pipe
            .checkpoint
            .map(|path| Checkpoint::open(path, &mut self));
        let (mut checkpoint, progress) = opened.transpose()?.unzip();
        let progress = progress.unwrap_or_default();
        if progress.rows > 0 {
            report(Event::Note(&format!(
                "Resuming after {}.",
                plural(progress.rows, "row")
            )));
        }
        let mut sink = Sink::new(pipe.output, format, progress.rows > 0);
        // The line of a header is a fact about the fitted file, not about this one.
        let hints = Reading {
            header: pipe.reading.header,
            ..pipe.reading.over(&self.reading)
        }
        .hints()?;
        let input = Input::new(pipe.input);
        let mut feed = Feed::open(&input, &hints)?;
        let mut run = Run {
            stream: self,
            input,
            given: pipe.reading,
            hints,
            opening: None,
            columns: None,
            progress,
            tally: Tally::default(),
            report,
        };

        let mut unwritten = Vec::new();
        let ending = loop {
            let stop = job::checkpoint();
            let is_idle = unwritten.is_empty() && stop.is_ok();
            let lines = match feed.next(if is_idle { PATIENCE } else { Duration::ZERO }) {
                Ok(Some(lines)) => lines,
                Ok(None) => break run.open(true),
                Err(error) => break Err(error.into()),
            };
            if unwritten.is_empty() || lines.is_empty() {
                sink.write(unwritten)?;
                run.take(lines)?;
            } else {
                let (written, taken) = parallel::join(|| sink.write(unwritten), || run.take(lines));
                written.and(taken)?;
            }
            unwritten = run.answers();
            if let Some(checkpoint) = checkpoint.as_mut().filter(|it| it.is_due(&run.progress)) {
                sink.write(std::mem::take(&mut unwritten))?;
                checkpoint.save(&run.stream, &run.progress)?;
            }
            if let Err(stopped) = stop {
                break Err(stopped.into());
            }
        };
        sink.write(unwritten.into_iter().chain(run.answers()))?;
        match &mut checkpoint {
            Some(checkpoint) => checkpoint.save(&run.stream, &run.progress)?,
            None => sink.write([run.stream.pending()?])?,
        }
        let Tally { rows, left_out } = run.tally;
        if rows == 0 {
            (run.report)(Event::Note("There were no rows of data."));
        } else if left_out > 0 {
            (run.report)(Event::Warning(&format!(
                "Left out {} of {}.",
                crate::grouped(left_out),
                plural(rows, "row")
            )));
        }
        ending.map(|()| run.tally)
    }
}

/// The reading side of a pipe.
struct Run<'a> {
    stream: Stream,
    input: Input,
    given: &'a Reading,
    hints: Hints,
    /// The lines that came before the columns could be told.
    opening: Option<Lines>,
    columns: Option<Columns>,
    progress: Progress,
    tally: Tally,
    report: &'a mut (dyn FnMut(Event<'_>) + Send),
}

impl Run<'_> {
    fn take(&mut self, lines: Lines) -> Result<()> {
        match (&mut self.columns, &mut self.opening) {
            _ if lines.is_empty() => return Ok(()),
            (Some(columns), _) => {
                let [rows, left_out] = columns.feed(&mut self.stream, lines, self.report);
                self.progress.rows += rows;
                self.tally.rows += rows;
                self.tally.left_out += left_out;
                return Ok(());
            }
            (None, Some(opening)) => opening.append(lines),
            (None, None) => self.opening = Some(lines),
        }
        self.open(false)
    }

    /// Finds the columns and takes the first rows, if enough has arrived.
    fn open(&mut self, has_ended: bool) -> Result<()> {
        let Some(opening) = &self.opening else {
            return Ok(());
        };
        let dialect = self.stream.dialect(
            opening,
            has_ended,
            (self.given, &self.hints),
            &self.progress.header,
        )?;
        let Some(dialect) = dialect else {
            return Ok(());
        };
        let source = |rows| dialect.source(&self.input, &self.hints, rows);
        let columns = Columns::find(&mut self.stream, &dialect, &source, self.given, self.report)?;
        (self.columns, self.opening, self.progress.header) =
            (Some(columns), None, dialect.header().to_vec());
        self.take(dialect.head().clone())
    }

    /// The answers so far. Times are written as whole ones up to the first that is not, so that
    /// their text does not depend on how the lines happened to arrive.
    fn answers(&mut self) -> Vec<Table> {
        let (mut answers, mut tables) = (std::mem::take(&mut self.stream.answers), Vec::new());
        let timeline = Timeline::of(&self.stream.reading);
        let schema = |ticks: &[f64]| timeline.table(ticks.into(), None).schema();
        let whole = schema(&[]);
        if schema(&answers.times) != whole {
            let first = answers
                .times
                .iter()
                .position(|&ticks| schema(&[ticks]) != whole);
            let rest = answers.split_off(first.unwrap_or(0));
            tables.push(self.stream.tabulate(std::mem::replace(&mut answers, rest)));
            self.stream
                .reading
                .time_style
                .iter_mut()
                .for_each(|style| style.whole = false);
        }
        tables.extend((!answers.times.is_empty()).then(|| self.stream.tabulate(answers)));
        tables
    }
}
