//! Fitting to data that lies in parts, each of which holds whole sequences.
//!
//! [`Round::first`] settles how all parts are read. In every round each part then [answers](Round::answer)
//! with a shard, and the shards are [merged](Round::merge) into the next round or the model. The rounds
//! gather the symbols, survey the data, and then are the passes of learning.

mod columns;
mod learning;

use markovkit_core::hmm::Spread;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use self::columns::{Columns, Setup};
use self::learning::Learning;
use super::survey::{Survey, check_spreads, measured_rows};
use super::{Hmm, HmmOptions};
use crate::data::Origin;
use crate::series::{Series, no_rows};
use crate::{Data, Error, Result};

/// The largest parts, so many of them, propose the starts.
const SCOUTS: usize = 3;

/// What the parts are asked next, and all that is known so far.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Round {
    number: usize,
    stage: Stage,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
enum Stage {
    Symbols(Box<Columns>),
    Survey(Box<Setup>),
    Learning(Box<Learning>),
}

/// What the shards of all the parts lead to.
#[derive(Debug, Clone)]
pub enum Merged {
    /// The fitted model.
    Hmm(Hmm),
    /// The data must be read again, in this round.
    Again(Round),
}

/// One part's answer to a round.
#[derive(Serialize, Deserialize)]
struct Shard<T> {
    round: usize,
    /// The [`mark`] of its first sequence.
    mark: u64,
    answer: T,
}

/// A part's answer to the survey.
#[derive(Default, Serialize, Deserialize)]
struct Part {
    survey: Survey,
    measured: usize,
    /// For each cell that has values, how many and their spread.
    spreads: Vec<Option<(usize, Spread)>>,
}

/// A number that stands for the id of a sequence, in whichever part that lies.
fn mark(series: &Series<'_>, sequence: usize) -> u64 {
    xxhash_rust::xxh3::xxh3_64(series.ids.label(sequence).as_bytes())
}

impl Round {
    /// Takes the roles of the columns and their families from `sample`, some rows of the data.
    pub fn first(sample: &Data<'_>, options: &HmmOptions) -> Result<Self> {
        options.check()?;
        if options.backtest.is_some() {
            return Err(Error::usage("--backtest needs all the data on one machine"));
        }
        check_table(sample)?;
        Ok(Self {
            number: 0,
            stage: Columns::of(sample, options)?,
        })
    }

    /// The columns by which rows belong to one sequence, and so to one part. With none, each part is a
    /// sequence.
    pub fn id(&self) -> &[String] {
        match &self.stage {
            Stage::Symbols(columns) => &columns.reading.id,
            Stage::Survey(setup) => &setup.reading.id,
            Stage::Learning(learning) => &learning.setup.reading.id,
        }
    }

    /// The shard of one part of the data, which may be empty and needs no reading options. It holds
    /// symbols or sums, and in one round how the sequences ended.
    pub fn answer(&self, part: &Data<'_>, options: &HmmOptions) -> Result<Vec<u8>> {
        check_table(part)?;
        let post = Post(self.number);
        match (&part.origin, &self.stage) {
            (Origin::Frame(batches), _) if batches.iter().all(|batch| batch.num_rows() == 0) => {
                Ok(Vec::new())
            }
            (_, Stage::Symbols(columns)) => columns.answer(part, options, post),
            (_, Stage::Survey(setup)) => survey(setup, part, options, post),
            (_, Stage::Learning(learning)) => learning.answer(part, options, post),
        }
    }

    /// Merges the shards of all parts, in any order. The `options` are the same in every call.
    ///
    /// From `init`, learning takes the steps that [`Hmm::fit`] takes on all the data. Only the floor
    /// of a variance is another, since it comes from a sample.
    pub fn merge(self, shards: &[&[u8]], options: &HmmOptions) -> Result<Merged> {
        let post = Post(self.number);
        let stage = match self.stage {
            Stage::Symbols(columns) => columns.merge(shards, options, post)?,
            Stage::Survey(setup) => merge_surveys(*setup, shards, options, post)?,
            Stage::Learning(mut learning) => match learning.merge(shards, options, post)? {
                Some(model) => return Ok(Merged::Hmm(model)),
                None => Stage::Learning(learning),
            },
        };
        Ok(Merged::Again(Self {
            number: self.number + 1,
            stage,
        }))
    }

    /// The round as JSON, which [`Self::from_json`] reads.
    pub fn to_json(&self) -> Result<String> {
        serde_json::to_string(self).map_err(Error::model)
    }

    /// Reads a round that this release of markovkit wrote.
    pub fn from_json(json: &str) -> Result<Self> {
        let mut round: Self = serde_json::from_str(json).map_err(Error::usage)?;
        if let Stage::Learning(learning) = &mut round.stage {
            learning.resume();
        }
        Ok(round)
    }
}

/// Writes and reads the shards of one round.
#[derive(Clone, Copy)]
struct Post(usize);

impl Post {
    /// The shard of a part whose rows, if it has any to use, are `series`.
    fn pack(self, series: Option<&Series<'_>>, answer: impl Serialize) -> Result<Vec<u8>> {
        let mark = series.map_or(0, |series| mark(series, 0));
        serde_json::to_vec(&Shard {
            round: self.0,
            mark,
            answer,
        })
        .map_err(Error::model)
    }

    /// The marks and the answers, in an order that does not depend on the order of the `shards`.
    fn unpack<T: DeserializeOwned>(self, shards: &[&[u8]]) -> Result<(Vec<u64>, Vec<T>)> {
        let read = |bytes: &&[u8]| {
            let shard = serde_json::from_slice::<Shard<T>>(bytes).ok();
            (shard.filter(|shard| shard.round == self.0))
                .ok_or_else(|| Error::usage("a shard is not of this round"))
        };
        let mut shards: Vec<_> = shards
            .iter()
            .filter(|bytes| !bytes.is_empty())
            .map(read)
            .collect::<Result<_>>()?;
        if shards.is_empty() {
            return Err(no_rows(&Default::default()));
        }
        shards.sort_by_key(|shard| shard.mark);
        Ok(shards
            .into_iter()
            .map(|shard| (shard.mark, shard.answer))
            .unzip())
    }
}

fn check_table(data: &Data<'_>) -> Result<()> {
    match data.origin {
        Origin::Array(_) => Err(Error::usage("each part of the data must be a table")),
        _ => Ok(()),
    }
}

fn survey(setup: &Setup, data: &Data<'_>, options: &HmmOptions, post: Post) -> Result<Vec<u8>> {
    let (series, task) = (setup.read(data, options)?, &setup.task);
    if series.intake.used() == 0 {
        let survey = Survey {
            intake: series.intake,
            ..Survey::default()
        };
        return post.pack(
            None,
            Part {
                survey,
                ..Part::default()
            },
        );
    }
    let lesson = task.lesson(series, options)?;
    let cells = task.layout.arrange(&lesson.series)?;
    let rows = cells.sequences().rows();
    let weigh = |(cell, mut spread): (usize, Spread)| {
        // JSON has no infinity.
        (spread.variance, spread.floor) =
            (spread.variance.min(f64::MAX), spread.floor.min(f64::MAX));
        let values = rows.column(cell).filter(|value| !value.is_nan()).count();
        (values > 0).then_some((values, spread))
    };
    let part = Part {
        survey: Survey::new(task, &lesson.series, options),
        measured: measured_rows(&task.layout, lesson.rows(&cells))?,
        spreads: Spread::of(rows)
            .into_iter()
            .enumerate()
            .map(weigh)
            .collect(),
    };
    post.pack(Some(&lesson.series), part)
}

fn merge_surveys(
    setup: Setup,
    shards: &[&[u8]],
    options: &HmmOptions,
    post: Post,
) -> Result<Stage> {
    let (marks, parts) = post.unpack::<Part>(shards)?;
    let mut survey = Survey::default();
    parts.iter().for_each(|part| survey.merge(&part.survey));
    survey.intake.notes.clone_from(&setup.notes);
    if survey.sequences == 0 {
        return Err(no_rows(&survey.intake));
    }
    let spread = |cell| {
        Spread::merge(&Vec::from_iter(
            parts.iter().filter_map(|part| *part.spreads.get(cell)?),
        ))
    };
    let spreads: Vec<_> = (0..setup.task.layout.width()).map(spread).collect();
    check_spreads(&setup.task.layout, &spreads)?;
    let mut sizes: Vec<_> = parts.iter().map(|part| part.measured).zip(marks).collect();
    sizes.sort_by_key(|size| std::cmp::Reverse(*size));
    let scouts = sizes.iter().take(SCOUTS).map(|(_, mark)| *mark).collect();
    let measured = sizes.iter().map(|(measured, _)| measured).sum();
    let learning = Learning::new(setup, survey, (spreads, measured), scouts, options)?;
    Ok(Stage::Learning(learning.into()))
}
