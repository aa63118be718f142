//! A chain's model file.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, UInt32Type};
use arrow_array::{RecordBatch, UInt32Array};
use markovkit_core::chain::{
    self as core, Candidate, Counts, Credit, Ending, MAX_ORDER, Sparse, Tally, Touches,
};
use markovkit_core::job;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::build::{BuildOptions, assumed_start, rules};
use super::matrix::{Amount, Cells, Matrix, check_range, checked, listed};
use super::names::distinct;
use super::recipe::Recipe;
use super::{Chain, Ends};
use crate::data::Intake;
use crate::model::{Saved, Version};
use crate::options::one_or_many;
use crate::{Error, Kind, Reading, Result, Table};

/// The columns of a model saved as Parquet: the cells of its matrix.
pub(super) const BULK_COLUMNS: [&str; 3] = ["from_index", "to_index", "value"];

/// A Markov chain, by either its `transitions` or its `counts`.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ChainFile {
    markovkit: Version,
    kind: Kind,
    /// The names of the states. Everything else refers to them by position.
    states: Vec<String>,
    /// How many states the chain remembers; 1 if left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    order: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ends: Option<Ends>,
    /// The states at which a sequence ends as a conversion.
    #[serde(
        default,
        deserialize_with = "one_or_many",
        skip_serializing_if = "Vec::is_empty"
    )]
    goal: Vec<String>,
    /// The states that are never left.
    #[serde(
        default,
        deserialize_with = "one_or_many",
        skip_serializing_if = "Vec::is_empty"
    )]
    absorbing: Vec<String>,
    /// A count that is added to every move before the probabilities are worked out.
    #[serde(skip_serializing_if = "Option::is_none")]
    smoothing: Option<f64>,
    /// The chance of beginning in each state, or beside `counts` the sequences that did.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    start: Vec<Amount>,
    /// The probability of each move.
    #[serde(skip_serializing_if = "Option::is_none")]
    transitions: Option<Matrix>,
    /// Above order 1, what each row of `counts` stands for, oldest state first. A history that is
    /// shorter than the order is the beginning of a sequence.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    histories: Vec<Vec<u32>>,
    /// How often each move was made.
    #[serde(skip_serializing_if = "Option::is_none")]
    counts: Option<Matrix>,
    /// For each row of `counts`, the sequences that ended there.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    exits: Vec<Amount>,
    /// Those of the exits that were conversions.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    conversions: Vec<Amount>,
    /// For each row of `counts`, the value of the conversions that it was the last touch of.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    values: Vec<Amount>,
    #[serde(skip_serializing_if = "Option::is_none")]
    touches: Option<TouchLists>,
    /// The orders that were tried.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    selection: Vec<Candidate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sequences: Option<Recipe>,
    #[serde(default, skip_serializing_if = "Reading::is_empty")]
    reading: Reading,
    #[serde(skip_serializing_if = "Option::is_none")]
    intake: Option<Intake>,
    /// How many different ids the data had.
    #[serde(skip_serializing_if = "Option::is_none")]
    visitors: Option<u64>,
}

/// Each state's conversions, and their value, under the simple rules of attribution.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct TouchLists {
    first: Vec<Amount>,
    last: Vec<Amount>,
    linear: Vec<Amount>,
    first_value: Vec<Amount>,
    last_value: Vec<Amount>,
    linear_value: Vec<Amount>,
}

impl TouchLists {
    fn of(touches: &[Touches]) -> Self {
        let list = |figure: fn(&Touches) -> f64| listed(touches.iter().map(figure));
        Self {
            first: list(|touches| touches.first.conversions),
            last: list(|touches| touches.last.conversions),
            linear: list(|touches| touches.linear.conversions),
            first_value: list(|touches| touches.first.value),
            last_value: list(|touches| touches.last.value),
            linear_value: list(|touches| touches.linear.value),
        }
    }

    fn touches(&self, states: usize) -> Result<Vec<Touches>> {
        let credits = |conversions: &[Amount], values: &[Amount]| {
            let pairs = checked(conversions, states, "touches")?
                .into_iter()
                .zip(checked(values, states, "touches")?);
            Ok::<_, Error>(pairs.map(|(conversions, value)| Credit { conversions, value }))
        };
        let ends =
            credits(&self.first, &self.first_value)?.zip(credits(&self.last, &self.last_value)?);
        let all = ends.zip(credits(&self.linear, &self.linear_value)?);
        Ok(all
            .map(|((first, last), linear)| Touches {
                first,
                last,
                linear,
            })
            .collect())
    }
}

impl Chain {
    fn file_with(&self, matrix: Matrix) -> ChainFile {
        let (counts, rules) = (self.counts(), &self.core.rules);
        let endings = |figure: fn(&Ending) -> f64| listed(counts.endings().iter().map(figure));
        let (transitions, moves) = if rules.rates_only {
            (Some(matrix), None)
        } else {
            (None, Some(matrix))
        };
        let histories = if self.order() > 1 {
            counts.histories()
        } else {
            0
        };
        let recipe = Recipe {
            goal: Vec::new(),
            ..self.recipe.clone()
        };
        ChainFile {
            markovkit: Version::default(),
            kind: Kind::Chain,
            states: self.states().map(String::from).collect(),
            order: Some(self.order()).filter(|&order| order > 1),
            ends: rules.cut.then_some(Ends::Cut),
            goal: self.recipe.goal.clone(),
            absorbing: self.names(&rules.absorbing).collect(),
            smoothing: self.smoothing.as_ref().map(|smoothing| smoothing.count),
            start: listed(counts.entries().iter().copied()),
            transitions,
            histories: (0..histories)
                .map(|index| counts.history(index).to_vec())
                .collect(),
            counts: moves,
            exits: endings(|ending| ending.exits),
            conversions: endings(|ending| ending.conversions),
            values: endings(|ending| ending.value),
            touches: (!counts.touches().is_empty()).then(|| TouchLists::of(counts.touches())),
            selection: self.selection.clone(),
            sequences: (recipe != Recipe::default()).then_some(recipe),
            reading: self.reading.clone(),
            intake: (self.intake != Intake::default()).then(|| self.intake.clone()),
            visitors: self.visitors,
        }
    }
}

impl ChainFile {
    fn by_rates(&mut self, matrix: Matrix) -> Result<Chain> {
        let lists = [&self.exits, &self.conversions, &self.values];
        if self.order.is_some_and(|order| order != 1)
            || !self.histories.is_empty()
            || self.touches.is_some()
            || lists.iter().any(|list| !list.is_empty())
        {
            return Err(Error::model(
                "a higher order, exits and conversions need counts in place of transitions",
            ));
        }
        let moves = matrix.sparse(self.states.len(), self.states.len(), "transitions")?;
        let options = BuildOptions {
            states: std::mem::take(&mut self.states),
            start: (!self.start.is_empty())
                .then(|| self.start.iter().map(|amount| amount.0).collect()),
            goal: self.goal.clone(),
            absorbing: self.absorbing.clone(),
        };
        Chain::from_rates(moves, options)
    }

    fn by_counts(&self, matrix: Matrix) -> Result<Chain> {
        let (states, order) = (distinct(&self.states)?, self.order.unwrap_or(1));
        let is_sound = |history: &Vec<u32>| {
            (1..=order).contains(&history.len())
                && history.iter().all(|&state| (state as usize) < states.len())
        };
        if !(1..=MAX_ORDER).contains(&order) || self.states.is_empty() {
            return Err(Error::model(format!(
                "a chain needs states, and an order from 1 to {MAX_ORDER}"
            )));
        } else if (order == 1) != self.histories.is_empty() || !self.histories.iter().all(is_sound)
        {
            return Err(Error::model(
                "histories are needed above order 1 only, each with up to that many positions of states",
            ));
        }
        let rows = if order == 1 {
            states.len()
        } else {
            self.histories.len()
        };
        let moves = matrix.sparse(rows, states.len(), "counts")?;
        check_range(moves.stored_values().iter().copied(), "counts")?;
        let rules = rules(&self.goal, &self.absorbing, &states)?;
        let start = match checked(&self.start, states.len(), "start")? {
            start if start.iter().any(|&entries| entries > 0.0) => start,
            _ if order == 1 && self.start.is_empty() => assumed_start(&moves, &rules),
            _ => {
                return Err(Error::model(
                    "start must say in which states sequences begin",
                ));
            }
        };
        let endings = self.endings(&moves)?;
        let touches = self
            .touches
            .as_ref()
            .map_or(Ok(Vec::new()), |lists| lists.touches(states.len()))?;
        let counts = if order == 1 {
            Counts::from_moves(moves, start).with_endings(endings, touches)
        } else {
            let mut tally = Tally::new(order);
            for (state, entries) in (0..).zip(start).filter(|entry| entry.1 > 0.0) {
                tally.enter(state, entries);
            }
            for (row, (history, ending)) in self.histories.iter().zip(endings).enumerate() {
                job::checkpoint_at(row)?;
                let at = tally.position(history);
                *tally.ending(at) = ending;
                for (state, count) in moves.row(row) {
                    tally.advance(at, state, count);
                }
            }
            (0..)
                .zip(touches)
                .for_each(|(state, touches)| *tally.touches(state) = touches);
            tally.finish(&Vec::from_iter(0..states.len() as u32))?
        };
        Ok(Chain::new_bare(core::Chain { counts, rules }, states))
    }

    fn endings(&self, moves: &Sparse) -> Result<Vec<Ending>> {
        let rows = moves.rows();
        let (exits, conversions) = (
            checked(&self.exits, rows, "exits")?,
            checked(&self.conversions, rows, "conversions")?,
        );
        let ending = |(row, value): (usize, f64)| {
            let (exits, conversions) = (exits[row], conversions[row]);
            match conversions <= exits && (value == 0.0 || conversions + moves.total(row) > 0.0) {
                true => Ok(Ending {
                    exits,
                    conversions,
                    value,
                }),
                false => Err(Error::model(format!(
                    "row {row} has more conversions than exits, or a value without a conversion"
                ))),
            }
        };
        checked(&self.values, rows, "values")?
            .into_iter()
            .enumerate()
            .map(ending)
            .collect()
    }
}

impl Saved for Chain {
    type File = ChainFile;

    fn to_file(&self) -> ChainFile {
        self.file_with(Matrix::of(self.counts().moves(), self.states.len()))
    }

    fn from_file(mut file: ChainFile) -> Result<Self> {
        let mut chain = match (file.transitions.take(), file.counts.take()) {
            (Some(transitions), None) => file.by_rates(transitions)?,
            (None, Some(counts)) => file.by_counts(counts)?,
            _ => return Err(Error::model("a chain needs either transitions or counts")),
        };
        chain.core.rules.cut = file.ends == Some(Ends::Cut);
        chain.recipe = Recipe {
            goal: file.goal,
            ..file.sequences.unwrap_or_default()
        };
        (chain.selection, chain.reading) = (file.selection, file.reading);
        (chain.intake, chain.visitors) = (file.intake.unwrap_or_default(), file.visitors);
        chain.smoothed(file.smoothing).map_err(Error::model)
    }

    fn to_parts(&self) -> (ChainFile, Table) {
        let (cells, [from, to, value]) = (Cells::of(self.counts().moves()), BULK_COLUMNS);
        let bulk = Table::new()
            .arrow(from, Arc::new(UInt32Array::from(cells.from)))
            .arrow(to, Arc::new(UInt32Array::from(cells.to)))
            .numbers(
                value,
                cells.value.into_iter().map(|amount| amount.0).collect(),
            );
        (self.file_with(Matrix::Cells(Cells::default())), bulk)
    }

    fn from_parts(mut file: ChainFile, bulk: &[RecordBatch]) -> Result<Self> {
        let mut cells = Cells::default();
        let append = |batch: &RecordBatch| {
            let [from, to, value] = BULK_COLUMNS.map(|name| {
                batch
                    .column_by_name(name)
                    .filter(|column| column.null_count() == 0)
            });
            cells
                .from
                .extend_from_slice(from?.as_primitive_opt::<UInt32Type>()?.values());
            cells
                .to
                .extend_from_slice(to?.as_primitive_opt::<UInt32Type>()?.values());
            cells.value.extend(
                value?
                    .as_primitive_opt::<Float64Type>()?
                    .values()
                    .iter()
                    .copied()
                    .map(Amount),
            );
            Some(())
        };
        bulk.iter()
            .try_for_each(append)
            .ok_or_else(|| Error::model("its columns are not those of a saved chain"))?;
        *file
            .transitions
            .as_mut()
            .unwrap_or_else(|| file.counts.insert(Matrix::Rows(Vec::new()))) = Matrix::Cells(cells);
        Self::from_file(file)
    }
}
