//! Settles how all the parts are read, since each alone may suggest other columns and symbols.

use markovkit_core::hmm::FamilyName as Family;
use serde::{Deserialize, Serialize};

use super::{Post, Stage};
use crate::hmm::HmmOptions;
use crate::hmm::task::{self, Task};
use crate::labels::natural;
use crate::series::Series;
use crate::{Data, Reading, Result};

/// The columns of the data, before their symbols are known.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Columns {
    pub reading: Reading,
    notes: Vec<String>,
    families: Vec<Family>,
}

/// How every part is read, and what is to be learnt from them.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Setup {
    pub reading: Reading,
    /// What was assumed about the data.
    pub notes: Vec<String>,
    pub task: Task,
}

/// `data` with no role left to be worked out.
fn as_read<'a>(data: &Data<'a>, mut reading: Reading) -> Data<'a> {
    reading
        .id
        .extend(reading.id.is_empty().then(|| "none".into()));
    reading.time.get_or_insert_with(|| "none".into());
    data.clone().reading(reading)
}

impl Setup {
    /// One part, of which every row may be left out.
    pub fn read<'a>(&self, part: &Data<'a>, options: &HmmOptions) -> Result<Series<'a>> {
        let state = options.state.as_deref().zip(Some(&self.task.names[..]));
        let part = as_read(part, self.reading.clone());
        self.task
            .layout
            .select(&part, &self.reading, state)?
            .read_part()
    }
}

impl Columns {
    /// The first stage for data of which `sample` is some rows.
    pub fn of(sample: &Data<'_>, options: &HmmOptions) -> Result<Stage> {
        let init = options.open_init()?;
        let (selection, families) = task::select(sample, options, init.as_ref())?;
        let mut series = selection.read_part()?;
        let symbols = task::take_symbols(&mut series);
        let columns = Self {
            reading: series.reading,
            notes: series.intake.notes,
            families,
        };
        match columns.families.contains(&Family::Categorical)
            || (options.state.is_some() && init.is_none())
        {
            true => Ok(Stage::Symbols(columns.into())),
            false => columns.set_up(symbols, options),
        }
    }

    /// The symbols in each column of one part.
    pub fn answer(&self, part: &Data<'_>, options: &HmmOptions, post: Post) -> Result<Vec<u8>> {
        let name = |family| serde_json::json!(family).as_str().map(String::from);
        let options = HmmOptions {
            emission: self.families.iter().filter_map(name).collect(),
            ..options.clone()
        };
        let unordered = Reading {
            id: Vec::new(),
            time: None,
            ..self.reading.clone()
        };
        let (selection, _) = task::select(&as_read(part, unordered), &options, None)?;
        post.pack(None, task::take_symbols(&mut selection.read_part()?))
    }

    pub fn merge(self, shards: &[&[u8]], options: &HmmOptions, post: Post) -> Result<Stage> {
        let mut all: Vec<Vec<String>> = Vec::new();
        for part in post.unpack::<Vec<Vec<String>>>(shards)?.1 {
            all.resize(all.len().max(part.len()), Vec::new());
            all.iter_mut()
                .zip(part)
                .for_each(|(symbols, more)| symbols.extend(more));
        }
        for symbols in &mut all {
            symbols.sort_by(|one, other| natural(one, other));
            symbols.dedup();
        }
        self.set_up(all, options)
    }

    fn set_up(self, symbols: Vec<Vec<String>>, options: &HmmOptions) -> Result<Stage> {
        let Self {
            reading,
            notes,
            families,
        } = self;
        let task = Task::new(
            options,
            options.open_init()?.as_ref(),
            &reading.columns,
            &families,
            symbols,
        )?;
        Ok(Stage::Survey(Box::new(Setup {
            reading,
            notes,
            task,
        })))
    }
}
