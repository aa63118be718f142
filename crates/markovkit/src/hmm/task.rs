//! Turns the options and the data into something to learn.

use markovkit_core::hmm::{Design, FamilyName as Family, Hold, Parameters};

use super::form::{check_form, families, group};
use super::layout::Layout;
use super::options::MOST_STATES;
use super::{Hmm, HmmOptions, names};
use crate::options::unknown;
use crate::series::{Candidates, Selection, Series};
use crate::{Data, Error, Result, limits};

/// Where learning sets out from.
pub(super) enum Origin {
    /// Starts of its own, for each of these numbers of states or for as many as help.
    Scratch { design: Design, counts: Vec<usize> },
    Given {
        parameters: Parameters,
        held: Vec<Hold>,
    },
}

pub(super) struct Task<'a> {
    pub series: Series<'a>,
    pub layout: Layout,
    pub origin: Origin,
    /// The names of the first states. Any others are numbered.
    pub names: Vec<String>,
    /// Each row's state, where it is known.
    pub labels: Option<Vec<f64>>,
}

impl<'a> Task<'a> {
    pub fn new(data: &Data<'a>, options: &HmmOptions) -> Result<Self> {
        match &options.init {
            Some(init) => Self::given(data, options, &init.open()?),
            None => Self::from_scratch(data, options),
        }
    }

    fn given(data: &Data<'a>, options: &HmmOptions, init: &Hmm) -> Result<Self> {
        let mut selection = init
            .layout
            .select(data, &init.reading, options.state.as_deref())?;
        check_form(options, init, selection.names())?;
        if let Some(state) = &options.state {
            let column = selection.push(state)?;
            selection.as_symbols(column, Some(init.states()));
        }
        let mut series = selection.read()?;
        let (labels, symbols) = take_labels(&mut series, options).unzip();
        if let Some(symbols) = symbols.filter(|symbols| !symbols.unseen_rows.is_empty()) {
            let label = &symbols.unseen[0];
            return Err(
                Error::data(format!("the state {}", unknown(label, init.states())))
                    .about(series.place(symbols.unseen_rows[0])),
            );
        }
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
        let layout = Layout {
            columns: series.reading.columns.clone(),
            ..Layout::clone(&init.layout)
        };
        Ok(Self {
            series,
            layout,
            origin: Origin::Given { parameters, held },
            names: init.states().to_vec(),
            labels,
        })
    }

    fn from_scratch(data: &Data<'a>, options: &HmmOptions) -> Result<Self> {
        let reserved: Vec<&str> = options
            .inputs
            .iter()
            .chain(&options.state)
            .map(String::as_str)
            .collect();
        let numeric = |word: &String| !word.contains('=') && word != "categorical";
        let only_numbers = !options.emission.is_empty() && options.emission.iter().all(numeric);
        let candidates = if only_numbers {
            Candidates::Numbers
        } else {
            Candidates::NumbersAndText
        };
        let mut selection = Selection::infer(data, candidates, &reserved)?;
        let families = families(options, selection.names(), &selection.contents()?)?;
        for column in (0..families.len()).filter(|column| families[*column] == Family::Categorical)
        {
            selection.as_symbols(column, None);
        }
        for name in &reserved {
            let column = selection.push(name)?;
            if column == families.len() + options.inputs.len() {
                selection.as_symbols(column, None);
            }
        }
        let mut series = selection.read()?;
        let (labels, symbols) = take_labels(&mut series, options).unzip();
        let names = symbols.map(|symbols| symbols.found).unwrap_or_default();
        let (layout, shapes) = group(options, &series, &families)?;

        let mut counts = options.counts().to_vec();
        if labels.is_some() {
            if !(1..=MOST_STATES).contains(&names.len())
                || counts.iter().any(|count| *count < names.len())
            {
                let found = names.len();
                return Err(Error::data(format!(
                    "the --state column names {found} states; it needs at least one, and no more than --states or {MOST_STATES}"
                )));
            }
            counts.extend(counts.is_empty().then_some(names.len()));
        }
        let symbols = layout
            .groups
            .iter()
            .flat_map(|group| &group.symbols)
            .map(Vec::len)
            .max();
        limits::cells(
            &[
                counts.iter().copied().max().unwrap_or(8),
                symbols.unwrap_or(1),
                100,
            ],
            "there are too many symbols for so many states",
        )?;
        let design = Design {
            states: 1,
            shapes,
            stationary: options.stationary,
            left_to_right: options.left_to_right,
        };
        Ok(Self {
            series,
            layout,
            origin: Origin::Scratch { design, counts },
            names,
            labels,
        })
    }
}

/// Moves the last column out of `series`, if it holds the rows' states.
fn take_labels(
    series: &mut Series<'_>,
    options: &HmmOptions,
) -> Option<(Vec<f64>, crate::series::Symbols)> {
    options.state.as_ref()?;
    Some((
        series.split_off(series.rows().width() - 1).pop()?,
        series.symbols.pop()??,
    ))
}
