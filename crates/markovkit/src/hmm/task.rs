//! Turns the options and the data into something to learn.

use markovkit_core::hmm::{Design, FamilyName as Family, Hold, Observations, Parameters};
use serde::{Deserialize, Serialize};

use super::form::{check_form, families, group};
use super::layout::{Cells, Layout};
use super::options::MOST_STATES;
use super::{Hmm, HmmOptions, names};
use crate::options::unknown;
use crate::series::{Candidates, Selection, Series};
use crate::{Data, Error, Result, limits};

/// Unless told, states are added up to this many.
pub(super) const MOST_TRIED: usize = 10;

/// What is to be learnt.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Task {
    pub layout: Layout,
    pub origin: Origin,
    /// The names of the first states. Any others are numbered.
    pub names: Vec<String>,
}

/// Where learning sets out from.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) enum Origin {
    /// Starts of its own, for each of these numbers of states or for as many as help.
    Scratch { design: Design, counts: Vec<usize> },
    Given {
        parameters: Parameters,
        held: Vec<Hold>,
    },
}

/// The rows to learn from.
pub(super) struct Lesson<'a> {
    pub series: Series<'a>,
    /// Each row's state, where it is known.
    labels: Option<Vec<f64>>,
}

/// The columns to learn from and their families, or no families if `init` has settled them.
pub(super) fn select<'a, 'm>(
    data: &Data<'a>,
    options: &HmmOptions,
    init: Option<&'m Hmm>,
) -> Result<(Selection<'a, 'm>, Vec<Family>)> {
    if let Some(init) = init {
        let state = options.state.as_deref().zip(Some(init.states()));
        let selection = init.layout.select(data, &init.reading, state)?;
        check_form(options, init, selection.names())?;
        return Ok((selection, Vec::new()));
    }
    let reserved: Vec<&str> = options
        .inputs
        .iter()
        .chain(&options.state)
        .map(String::as_str)
        .collect();
    let numeric = |word: &String| !word.contains('=') && word != "categorical";
    let candidates = match !options.emission.is_empty() && options.emission.iter().all(numeric) {
        true => Candidates::Numbers,
        false => Candidates::NumbersAndText,
    };
    let mut selection = Selection::infer(data, candidates, &reserved)?;
    let families = families(options, selection.names(), &selection.contents()?)?;
    for column in (0..families.len()).filter(|column| families[*column] == Family::Categorical) {
        selection.as_symbols(column, None);
    }
    for name in &reserved {
        let column = selection.push(name)?;
        if column == families.len() + options.inputs.len() {
            selection.as_symbols(column, None);
        }
    }
    Ok((selection, families))
}

/// Takes the symbols that were found in each column.
pub(super) fn take_symbols(series: &mut Series<'_>) -> Vec<Vec<String>> {
    let columns = series.symbols.iter_mut();
    columns
        .map(|symbols| {
            symbols
                .as_mut()
                .map(|symbols| std::mem::take(&mut symbols.found))
                .unwrap_or_default()
        })
        .collect()
}

impl Task {
    /// The task for the `columns` and `families` that were [selected](select), and for the
    /// [`symbols`](take_symbols) of all the data.
    pub fn new(
        options: &HmmOptions,
        init: Option<&Hmm>,
        columns: &[String],
        families: &[Family],
        mut symbols: Vec<Vec<String>>,
    ) -> Result<Self> {
        if let Some(init) = init {
            return Self::given(options, init, columns);
        }
        let (layout, shapes) = group(options, columns, families, &symbols)?;
        let (mut counts, mut names) = (options.counts().to_vec(), Vec::new());
        if options.state.is_some() {
            names = symbols.pop().unwrap_or_default();
            let found = names.len();
            if !(1..=MOST_STATES).contains(&found) || counts.iter().any(|count| *count < found) {
                return Err(Error::data(format!(
                    "the --state column names {found} states; it needs at least one, and no more than --states or {MOST_STATES}"
                )));
            }
            counts.extend(counts.is_empty().then_some(found));
        }
        let sizes = [
            counts.iter().copied().max().unwrap_or(8),
            symbols.iter().map(Vec::len).max().unwrap_or(0).max(1),
            100,
        ];
        limits::cells(&sizes, "there are too many symbols for so many states")?;
        let design = Design {
            states: 1,
            shapes,
            stationary: options.stationary,
            left_to_right: options.left_to_right,
        };
        Ok(Self {
            layout,
            origin: Origin::Scratch { design, counts },
            names,
        })
    }

    fn given(options: &HmmOptions, init: &Hmm, columns: &[String]) -> Result<Self> {
        let mut parameters = init.parameters().clone();
        parameters.stationary |= options.stationary;
        if parameters.stationary && init.states().len() > MOST_STATES {
            return Err(Error::usage(format!(
                "--stationary is limited to {MOST_STATES} states"
            )));
        }
        let held = options
            .fixed
            .iter()
            .map(|name| names::hold(init, name))
            .collect::<Result<_>>()?;
        Ok(Self {
            layout: Layout {
                columns: columns.to_vec(),
                ..Layout::clone(&init.layout)
            },
            origin: Origin::Given { parameters, held },
            names: init.states().to_vec(),
        })
    }

    /// Moves the last column out of `series`, if it holds the rows' states.
    pub fn lesson<'a>(&self, mut series: Series<'a>, options: &HmmOptions) -> Result<Lesson<'a>> {
        let mut labels = None;
        if options.state.is_some() {
            labels = series.split_off(series.rows().width() - 1).pop();
            let symbols = series.symbols.pop().flatten().unwrap_or_default();
            if let (Some(label), Some(row)) = (symbols.unseen.first(), symbols.unseen_rows.first())
            {
                let error = Error::data(format!("the state {}", unknown(label, &self.names)));
                return Err(error.about(series.place(*row)));
            }
        }
        Ok(Lesson { series, labels })
    }
}

impl Lesson<'_> {
    /// The series' `cells`, with their labels.
    pub fn rows<'r>(&'r self, cells: &'r Cells<'_>) -> Observations<'r> {
        Observations {
            sequences: cells.sequences(),
            labels: self.labels.as_deref(),
        }
    }
}

/// The numbers of states to try on so many `measured` rows, given the `counts` that were asked for.
pub(super) fn counts_to_try(counts: &[usize], measured: usize) -> Result<Vec<usize>> {
    match counts.iter().find(|states| **states > measured) {
        Some(states) => Err(Error::data(format!(
            "{states} states cannot be learnt from {measured} measured row(s); give more data or fewer --states"
        ))),
        None if counts.is_empty() => Ok((1..=MOST_TRIED.min(measured / 5).max(1)).collect()),
        None => Ok(counts.to_vec()),
    }
}

/// Whether an open search goes beyond `tried` states, of which `best` have the lowest BIC: it ends
/// once two in a row have raised that.
pub(super) fn is_worth_adding(best: usize, tried: usize) -> bool {
    tried < best + 2
}
