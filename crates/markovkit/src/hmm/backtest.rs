//! Walks forward through the data, so that no row's answer rests on a later row.
//!
//! Filtering the training data is not enough for that: the parameters have seen all of it.

use std::ops::Range;

use markovkit_core::hmm::{self as core, Emission, Observations};
use markovkit_core::{Rows, Sequences, job};
use markovkit_io::Times;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::task::{Origin, Task};
use super::{Hmm, HmmOptions, fit};
use crate::series::{Ids, Series};
use crate::{Error, Result, Table};

/// The filtered states of the later half of the rows, each from a model of earlier rows only.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "HmmBacktest")]
pub(super) struct Backtest {
    /// The log-likelihood of all those rows, each given the ones before it.
    pub log_likelihood: Option<f64>,
    /// The share of them whose state is the one that the final model filters.
    pub agreement: f64,
    ids: Ids,
    sequence_count: usize,
    /// Each row's sequence, its place there, and the stretch that it belongs to.
    sequences: Vec<u32>,
    rows: Vec<i64>,
    stretches: Vec<i64>,
    /// Each row's time: a plain number, or microseconds and an offset in seconds.
    times: Vec<f64>,
    clock: Vec<(i64, i32)>,
    states: Vec<u32>,
    probabilities: Vec<f64>,
}

/// The first rows of every sequence.
struct Past {
    values: Vec<f64>,
    width: usize,
    bounds: Vec<usize>,
    labels: Option<Vec<f64>>,
}

impl Past {
    fn new(all: Observations<'_>, lengths: &[usize]) -> Self {
        let width = all.sequences.rows().width();
        let mut past = Self {
            values: Vec::new(),
            width,
            bounds: vec![0],
            labels: all.labels.map(|_| Vec::new()),
        };
        for (first, length) in all.sequences.bounds().iter().zip(lengths) {
            past.values
                .extend(all.sequences.rows().slice(*first..first + length).values());
            past.bounds.push(past.values.len() / width);
            if let (Some(own), Some(labels)) = (&mut past.labels, all.labels) {
                own.extend(&labels[*first..first + length]);
            }
        }
        past
    }

    fn sequences(&self) -> Sequences<'_> {
        Sequences::new(Rows::new(&self.values, self.width), &self.bounds)
    }

    /// Blanks the symbols that `model` has never seen, as any verb would.
    fn forget_unseen(&mut self, model: &core::Hmm) {
        let parameters = model.parameters();
        for (emission, cells) in parameters.emissions.iter().zip(parameters.cell_ranges()) {
            if let Emission::Categorical(family) = emission {
                let unseen = |code: &&mut f64| {
                    family
                        .probabilities
                        .iter()
                        .all(|row| row[**code as usize] == 0.0)
                };
                (self.values[cells.start..]
                    .iter_mut()
                    .step_by(self.width)
                    .filter(unseen))
                .for_each(|code| *code = f64::NAN);
            }
        }
    }
}

/// For each of `stretches + 1` moments, how many rows of each sequence lie before it.
fn cuts(series: &Series<'_>, stretches: usize) -> Vec<Vec<usize>> {
    let sequences = series.sequences();
    let ranges = || (0..sequences.len()).map(|sequence| sequences.range(sequence));
    // Without times, all sequences are taken to run side by side.
    let progress =
        |range: Range<usize>| (0..range.len()).map(move |row| row as f64 / range.len() as f64);
    let keys: Vec<f64> = match &series.times {
        Some(Times::Plain(times)) => times.clone(),
        Some(Times::Clock { micros, .. }) => micros.iter().map(|time| *time as f64).collect(),
        None => ranges().flat_map(progress).collect(),
    };
    let mut sorted = keys.clone();
    sorted.sort_unstable_by(f64::total_cmp);
    let cut = |stretch: usize| {
        let moment = sorted
            .get(sorted.len() * (stretches + stretch) / (2 * stretches))
            .unwrap_or(&f64::INFINITY);
        ranges()
            .map(|range| keys[range].partition_point(|key| key < moment))
            .collect()
    };
    let mut cuts: Vec<_> = (0..=stretches).map(cut).collect();
    cuts.dedup();
    cuts
}

pub(super) fn walk(
    task: &Task,
    series: &Series<'_>,
    all: Observations<'_>,
    last: &core::Hmm,
    stretches: usize,
    options: &HmmOptions,
) -> Result<Backtest> {
    let states = last.states();
    let same_size;
    let origin = match &task.origin {
        Origin::Scratch { design, .. } => {
            same_size = Origin::Scratch {
                design: design.clone(),
                counts: vec![states],
            };
            &same_size
        }
        given => given,
    };
    let (cuts, hindsight) = (
        cuts(series, stretches),
        last.filter(all.sequences.into())?.states,
    );
    let (mut found, mut log_likelihood) = (Vec::new(), 0.0);
    for (stretch, pair) in cuts.windows(2).enumerate() {
        job::progress("backtesting", stretch as u64, Some(cuts.len() as u64 - 1));
        let in_stretch = |error: Error| error.about(format!("--backtest, stretch {}", stretch + 1));
        let (past, mut known) = (Past::new(all, &pair[0]), Past::new(all, &pair[1]));
        let rows = Observations {
            sequences: past.sequences(),
            labels: past.labels.as_deref(),
        };
        let model = fit::learn(origin, &task.layout, rows, options, &Error::from)
            .map_err(in_stretch)?
            .0
            .model;
        known.forget_unseen(&model);
        let beliefs = model
            .filter(known.sequences().into())
            .map_err(|error| in_stretch(error.into()))?;
        let total =
            |rows: &Past| Ok::<f64, Error>(model.score(rows.sequences().into())?.iter().sum());
        log_likelihood += total(&known)? - total(&past)?;
        for (sequence, (from, to)) in pair[0].iter().zip(&pair[1]).enumerate() {
            found.extend((*from..*to).map(|row| {
                let at = known.bounds[sequence] + row;
                (
                    sequence,
                    row,
                    stretch,
                    beliefs.states[at],
                    beliefs.probabilities[at * states..][..states].to_vec(),
                )
            }));
        }
    }
    found.sort_by_key(|row| (row.0, row.1));

    let log_likelihood = log_likelihood.is_finite().then_some(log_likelihood);
    let mut backtest = Backtest {
        log_likelihood,
        ids: series.ids.clone(),
        sequence_count: all.sequences.len(),
        ..Backtest::default()
    };
    for (sequence, row, stretch, state, probabilities) in found {
        let at = all.sequences.bounds()[sequence] + row;
        match &series.times {
            Some(Times::Plain(times)) => backtest.times.push(times[at]),
            Some(Times::Clock { micros, offsets }) => backtest
                .clock
                .push((micros[at], offsets.get(at).copied().unwrap_or(0))),
            None => {}
        }
        backtest.agreement += f64::from(state == hindsight[at]);
        backtest.sequences.push(sequence as u32);
        backtest.rows.push(row as i64);
        backtest.stretches.push(stretch as i64 + 1);
        backtest.states.push(state);
        backtest.probabilities.extend(probabilities);
    }
    backtest.agreement /= backtest.len().max(1) as f64;
    Ok(backtest)
}

impl Backtest {
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// Whether a loaded backtest is whole, and of a model of so many `states`.
    pub fn fits(&self, states: usize) -> bool {
        let sequences = self
            .sequences
            .iter()
            .max()
            .map_or(0, |last| *last as usize + 1);
        [
            self.sequences.len(),
            self.stretches.len(),
            self.states.len(),
        ] == [self.len(); 3]
            && [self.times.len(), self.clock.len()]
                .iter()
                .all(|times| [0, self.len()].contains(times))
            && self.probabilities.len() == self.len() * states
            && self.states.iter().all(|state| (*state as usize) < states)
            && self.ids.covers(self.sequence_count)
            && sequences <= self.sequence_count
    }

    pub fn table(&self, model: &Hmm) -> Table {
        let mut keys = self.ids.table(self.sequences.clone());
        if let (Some(name), Some(style)) = (&model.reading.time, &model.reading.time_style) {
            let (micros, mut offsets): (Vec<_>, Vec<_>) = self.clock.iter().copied().unzip();
            if offsets.iter().all(|offset| *offset == 0) {
                offsets.clear();
            }
            let times = if micros.is_empty() {
                Times::Plain(self.times.clone())
            } else {
                Times::Clock { micros, offsets }
            };
            if self.times.len() + self.clock.len() > 0 {
                keys = keys.arrow(name, style.column(&times));
            }
        }
        let table = Table::new()
            .integers("row", self.rows.clone())
            .integers("stretch", self.stretches.clone());
        let table = model.with_states(table, "state", self.states.clone());
        keys.beside(model.with_probabilities(table, self.probabilities.clone()))
    }
}
