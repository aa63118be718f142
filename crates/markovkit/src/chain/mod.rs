//! A Markov chain: where do visitors go next, and which pages lead to a sale?
//!
//! ```
//! use markovkit::{Array, Cells, Chain, ChainOptions, Data, TableOptions, Verbs};
//!
//! let visits = Array::new(Cells::Integers(&[0, 1, 0, 2, 0, 1]), 1);
//! let chain = Chain::fit(&Data::array(visits), &ChainOptions::default())?;
//! let moves = chain.table("transitions", &TableOptions::default())?;
//! assert_eq!(moves.to_numbers("count")?, [2.0, 1.0, 1.0, 1.0]);
//! # Ok::<(), markovkit::Error>(())
//! ```

mod build;
mod compare;
mod count;
mod file;
mod fit;
mod matrix;
mod names;
mod options;
mod read;
mod recipe;
mod roll_up;
mod round;
mod shards;
mod summary;
mod tables;
mod verbs;

use std::path::Path;
use std::sync::OnceLock;

use arrow_array::ArrayRef;
use markovkit_core::chain::{self as core, Candidate, Counts};
use markovkit_io::names::list;

pub use self::build::{BuildOptions, Transitions};
pub use self::count::Shard;
pub use self::fit::Merged;
pub use self::names::check_states;
pub use self::options::{ChainOptions, Ends, Order};
pub use self::read::Keep;
pub use self::recipe::Layout;
use self::recipe::Recipe;
pub use self::round::Round;
use crate::data::Intake;
use crate::labels::Interner;
use crate::model::{Saved, not_for};
use crate::{
    Data, Error, Kind, PredictOptions, Quality, Reading, Result, SimulateOptions, StateOptions,
    Summary, Table, TableOptions, Verbs,
};

/// Smoothing fills the matrix, so it is limited to this many cells.
const MOST_SMOOTHED_CELLS: usize = 25_000_000;

/// A Markov chain over states that are seen.
#[derive(Debug, Clone)]
pub struct Chain {
    core: core::Chain,
    states: Interner,
    /// The states as the values of coded columns.
    labels: OnceLock<ArrayRef>,
    smoothing: Option<Smoothing>,
    selection: Vec<Candidate>,
    recipe: Recipe,
    reading: Reading,
    intake: Intake,
    visitors: Option<u64>,
}

#[derive(Debug, Clone)]
struct Smoothing {
    count: f64,
    /// The counts as they were seen.
    observed: Counts,
}

impl Chain {
    /// A chain that remembers nothing of any data.
    fn new_bare(core: core::Chain, states: Interner) -> Self {
        Self {
            core,
            states,
            labels: OnceLock::new(),
            smoothing: None,
            selection: Vec::new(),
            recipe: Recipe::default(),
            reading: Reading::default(),
            intake: Intake::default(),
            visitors: None,
        }
    }

    fn smoothed(mut self, count: Option<f64>) -> Result<Self> {
        let Some(count) = count.filter(|&count| count != 0.0) else {
            return Ok(self);
        };
        let fits = self.order() == 1
            && !self.core.rules.rates_only
            && self.states.len().pow(2) <= MOST_SMOOTHED_CELLS;
        if !(fits && (0.0..=read::LARGEST_AMOUNT).contains(&count)) {
            return Err(Error::usage(
                "--smoothing takes a count above 0, and counts of order 1 with at most 5,000 states",
            ));
        }
        let smoothed = self.core.counts.smoothed(count);
        let observed = std::mem::replace(&mut self.core.counts, smoothed);
        Ok(Self {
            smoothing: Some(Smoothing { count, observed }),
            ..self
        })
    }

    /// The names of the states, in the order of the model's tables.
    pub fn states(&self) -> impl ExactSizeIterator<Item = &str> {
        self.states.labels()
    }

    /// How many states the chain remembers.
    pub fn order(&self) -> usize {
        self.core.counts.order()
    }

    /// What was seen, before any smoothing.
    fn counts(&self) -> &Counts {
        self.smoothing
            .as_ref()
            .map_or(&self.core.counts, |smoothing| &smoothing.observed)
    }

    fn names(&self, codes: &[u32]) -> impl Iterator<Item = String> {
        codes.iter().map(|&code| self.states.label(code).to_owned())
    }

    /// A table of one column of states.
    fn column(&self, name: &str, codes: Vec<u32>) -> Table {
        let labels = self.labels.get_or_init(|| Table::labels(self.states()));
        Table::new().coded(name, Table::codes(codes), labels.clone())
    }

    /// The number of sequences that were counted; zero for a chain made of moves alone.
    fn sequences(&self) -> f64 {
        (self.counts().endings().iter()).fold(0.0, |sum, ending| sum + ending.exits)
    }

    fn moves(&self) -> f64 {
        (self.counts().moves().stored_values().iter()).fold(0.0, |sum, count| sum + count)
    }
}

fn states_are_seen(verb: &str) -> Error {
    not_for(
        Kind::Chain,
        verb,
        "its states are seen, so use predict or score, or fit an hmm",
    )
}

impl Verbs for Chain {
    fn kind(&self) -> Kind {
        Kind::Chain
    }

    fn quality(&self) -> Quality {
        match self.core.rules.rates_only {
            true => Quality::default(),
            false => Quality::new(
                self.counts().log_likelihood(),
                self.counts().parameters(),
                self.moves(),
                true,
            ),
        }
    }

    fn warnings(&self) -> Vec<String> {
        let missed = Vec::from_iter(
            self.recipe
                .goal
                .iter()
                .filter(|goal| self.states.find(goal).is_none()),
        );
        let missed = (!missed.is_empty())
            .then(|| format!("No sequence reached the goal {}.", list(&missed)));
        let no_id = self.intake.notes.iter().filter(|note| *note == read::NO_ID);
        no_id.cloned().chain(missed).collect()
    }

    fn summary(&self) -> Result<Summary> {
        summary::of(self)
    }

    fn table_names(&self) -> Vec<&'static str> {
        tables::names(self)
    }

    fn table(&self, name: &str, options: &TableOptions) -> Result<Table> {
        tables::named(self, name, options)
    }

    fn filter(&self, _: &Data<'_>, _: &StateOptions) -> Result<Table> {
        Err(states_are_seen("filter"))
    }

    fn smooth(&self, _: &Data<'_>, _: &StateOptions) -> Result<Table> {
        Err(states_are_seen("smooth"))
    }

    fn decode(&self, _: &Data<'_>, _: &StateOptions) -> Result<Table> {
        Err(states_are_seen("decode"))
    }

    fn predict(&self, data: Option<&Data<'_>>, options: &PredictOptions) -> Result<Table> {
        verbs::predict(self, data, options)
    }

    fn score(&self, data: &Data<'_>) -> Result<Table> {
        verbs::score(self, data)
    }

    fn simulate(&self, options: &SimulateOptions) -> Result<Table> {
        verbs::simulate(self, options)
    }

    fn reading(&self) -> &Reading {
        &self.reading
    }

    fn measurements(&self, _: &Data<'_>) -> Result<crate::Measurements> {
        Err(crate::model::not_for(
            Kind::Chain,
            "measurements",
            "it sees states; use its tables",
        ))
    }

    fn to_json(&self) -> Result<String> {
        self.json()
    }

    fn save(&self, path: &Path) -> Result<()> {
        self.write(path)
    }
}
