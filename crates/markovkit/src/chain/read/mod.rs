//! From data in any layout to sequences of state codes.

mod access_log;
mod event;
mod events;
mod follow;
mod lines;
mod matrix;
mod naming;
mod origins;
mod request;
mod router;
mod rows;
mod segment;
mod series;
mod settle;
mod sink;
mod spill;
mod time;
mod vocabulary;

use markovkit_io::{Batch, Source};
use serde::{Deserialize, Serialize};

pub use self::access_log::Keep;
pub(super) use self::naming::{Naming, by_position, paired};
use self::segment::Segment;
pub(super) use self::settle::{NO_ID, settle};
use self::sink::Cuts;
pub(super) use self::sink::{Origin, Sequences, Sink};
use self::time::Gap;
pub(super) use self::time::Period;
pub(super) use self::vocabulary::Vocabulary;
use super::recipe::{Layout, Recipe};
use crate::data::{Intake, scan};
use crate::{Array, Data, Reading, Result, Table, TimeFormat};

/// Far above any real count or value, and far enough below infinity for any sum of them.
pub(super) const LARGEST_AMOUNT: f64 = 1e100;

/// How data is read, once its layout and columns are known.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Settled {
    pub reading: Reading,
    pub recipe: Recipe,
    pub period: Period,
    /// What was assumed on the way.
    pub notes: Vec<String>,
    /// The states that the data lists, in its own order.
    pub listed: Vec<String>,
}

pub(super) enum Input<'a> {
    Table(Source),
    Array(Array<'a>),
}

impl<'a> Input<'a> {
    /// Opens `data`. An array counts as a table only if it has times to be ordered by.
    pub fn of(data: &Data<'a>, reading: &Reading) -> Result<Self> {
        Ok(match data.origin {
            crate::data::Origin::Array(array @ Array { times: None, .. }) => Self::Array(array),
            _ => Self::Table(data.source(reading)?),
        })
    }
}

/// The outcome of reading all the data once.
pub(super) struct Read {
    pub sink: Sink,
    pub intake: Intake,
    /// The number of different ids, where events have one.
    pub visitors: Option<u64>,
}

impl Settled {
    /// Reads all of `input` into a sink from `fresh`.
    pub fn read(
        &self,
        input: &Input<'_>,
        vocabulary: &Vocabulary,
        fresh: &dyn Fn() -> Sink,
    ) -> Result<Read> {
        let mut read = match input {
            Input::Array(array) => {
                series::read_array(array, vocabulary, &self.cuts(vocabulary), fresh())
            }
            Input::Table(source) => {
                let pass = self.pass(source, vocabulary)?;
                match self.recipe.layout {
                    Layout::Events if pass.names.len() == 1 && pass.segment.columns.is_empty() => {
                        pass.column_alone(fresh())
                    }
                    Layout::Events | Layout::AccessLog => pass.events(fresh),
                    Layout::Wide | Layout::Lines | Layout::Paths => pass.rows(fresh()),
                    Layout::Counts | Layout::Probabilities => pass.matrix(),
                }
            }
        }?;
        read.intake.notes.clone_from(&self.notes);
        Ok(read)
    }

    /// The columns that tell apart the sequences that began at `origins`, which ascend.
    pub fn identify(
        &self,
        input: &Input<'_>,
        vocabulary: &Vocabulary,
        origins: &[Origin],
    ) -> Result<Table> {
        match input {
            Input::Array(_) => Ok(origins::numbered(origins)),
            Input::Table(source) => self.pass(source, vocabulary)?.identify(origins),
        }
    }

    fn cuts(&self, vocabulary: &Vocabulary) -> Cuts {
        Cuts {
            goals: self
                .recipe
                .goal
                .iter()
                .filter_map(|goal| vocabulary.code(goal))
                .collect(),
            collapse_repeats: self.recipe.collapse_repeats,
        }
    }

    fn pass<'a>(&'a self, source: &'a Source, vocabulary: &'a Vocabulary) -> Result<Pass<'a>> {
        let Self {
            reading, recipe, ..
        } = self;
        let segment = Segment::new(&recipe.segment)?;
        let ids = reading
            .id
            .iter()
            .filter(|_| recipe.layout == Layout::Events);
        let roles = recipe
            .columns()
            .into_iter()
            .chain([&reading.time])
            .flatten();
        let names = segment
            .columns
            .iter()
            .chain(ids)
            .chain(roles)
            .chain(&reading.columns);
        let is_plain =
            (reading.time_style.as_ref()).is_some_and(|style| style.format == TimeFormat::Number);
        let gap = recipe
            .session_gap
            .as_ref()
            .map(|gap| Gap::new(gap, is_plain));
        Ok(Pass {
            source,
            reading,
            recipe,
            vocabulary,
            names: names.cloned().collect(),
            segment,
            period: self.period,
            gap: gap.unwrap_or(Gap::ENDLESS),
            cuts: self.cuts(vocabulary),
        })
    }
}

/// One reading of a table or a text.
struct Pass<'a> {
    source: &'a Source,
    reading: &'a Reading,
    recipe: &'a Recipe,
    vocabulary: &'a Vocabulary,
    /// The columns of each batch: the segment's first, and any run of steps or states last.
    names: Vec<String>,
    segment: Segment,
    period: Period,
    gap: Gap,
    cuts: Cuts,
}

impl Pass<'_> {
    fn place(&self, name: &str) -> usize {
        self.names.iter().take_while(|known| *known != name).count()
    }

    fn column(&self, role: &Option<String>) -> Option<usize> {
        role.as_deref().map(|name| self.place(name))
    }

    fn states(&self, batch: &Batch) -> Result<Vec<u32>> {
        (self.vocabulary).encode_column(batch, self.column(&self.recipe.state).unwrap_or(0))
    }

    /// Parses batches on all cores, and consumes them in order, each with its first row.
    fn scan<R>(
        &self,
        parse: impl Fn(&Batch) -> Result<(R, Losses)> + Sync,
        mut consume: impl FnMut(R, u64) -> Result<()> + Send,
    ) -> Result<Intake> {
        let chunks = match self.recipe.layout {
            Layout::Lines | Layout::AccessLog => self.source.lines(),
            _ => self.source.chunks(&self.names),
        };
        let (mut all, mut rows) = (Losses::default(), 0);
        let transform = |(): &mut (), batch: Batch| Ok((parse(&batch)?, batch.len() as u64));
        let mut intake = scan(
            chunks,
            || (),
            transform,
            |(), ((parsed, losses), length)| {
                losses
                    .0
                    .into_iter()
                    .for_each(|(reason, rows)| all.add(reason, rows));
                self.vocabulary.check()?;
                rows += length;
                consume(parsed, rows - length)
            },
        )?;
        all.0
            .into_iter()
            .for_each(|(reason, rows)| intake.leave_out(reason, rows));
        Ok(intake)
    }
}

/// The rows of a batch that are left out, by reason.
#[derive(Default)]
struct Losses(Vec<(&'static str, u64)>);

impl Losses {
    fn add(&mut self, reason: &'static str, rows: u64) {
        match self.0.iter_mut().find(|loss| loss.0 == reason) {
            Some(loss) => loss.1 += rows,
            None => self.0.push((reason, rows)),
        }
    }
}

/// Gives the cells of a column of counts or values, in which an empty cell is zero.
fn amounts(batch: &Batch, column: usize) -> Result<impl Fn(usize) -> Result<f64>> {
    let numbers = batch.numbers(column)?;
    Ok(move |row: usize| match numbers[row] {
        amount if amount.is_nan() => Ok(0.0),
        amount @ 0.0..=LARGEST_AMOUNT => Ok(amount),
        _ => Err(batch
            .error(
                row,
                column,
                "must be a number from 0 to 1e100; correct it or leave the row out",
            )
            .into()),
    })
}
