//! Turns the options and the data into something to learn.

use markovkit_core::hmm::{self as core, Design, Emission, Hold, Parameters, Shape};
use markovkit_io::Content;
use markovkit_io::names::matches;

use super::layout::{Group, Layout};
use super::options::{Covariance, Family, MOST_STATES};
use super::{Hmm, HmmOptions, names};
use crate::options::{unknown, word};
use crate::series::{Candidates, Selection, Series};
use crate::{Data, Error, Result, limits};

/// The most columns that share a covariance matrix.
const MOST_CORRELATED: usize = 500;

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

/// The family that the options name for each column.
fn named_families(options: &HmmOptions, columns: &[String]) -> Result<Vec<Option<Family>>> {
    let family =
        |name: &str| word::<Family>(name.trim()).map_err(|error| error.about("--emission"));
    let (pairs, plain): (Vec<_>, Vec<_>) = options
        .emission
        .iter()
        .partition(|entry| entry.contains('='));
    let mut families = match plain[..] {
        [] => vec![None; columns.len()],
        [all] => vec![Some(family(all)?); columns.len()],
        _ if plain.len() == columns.len() => plain
            .iter()
            .map(|name| family(name).map(Some))
            .collect::<Result<_>>()?,
        _ => {
            return Err(Error::usage(format!(
                "--emission names {} families for {} column(s)",
                plain.len(),
                columns.len()
            )));
        }
    };
    for (column, name) in pairs.iter().filter_map(|pair| pair.rsplit_once('=')) {
        match matches(columns, column)[..] {
            [found] => families[found] = Some(family(name)?),
            _ => {
                return Err(
                    Error::usage(format!("the column {}", unknown(column, columns)))
                        .about("--emission"),
                );
            }
        }
    }
    Ok(families)
}

fn families(options: &HmmOptions, columns: &[String], contents: &[Content]) -> Result<Vec<Family>> {
    let (regressed, mixed) = (
        options.lags > 0 || !options.inputs.is_empty(),
        options.components.is_some(),
    );
    let settle = |(named, content): (Option<Family>, &Content)| match named {
        None if *content == Content::Text => Family::Categorical,
        None | Some(Family::Gaussian) if regressed => Family::Regression,
        None | Some(Family::Gaussian) if mixed => Family::GaussianMixture,
        _ => named.unwrap_or(Family::Gaussian),
    };
    let families: Vec<_> = named_families(options, columns)?
        .into_iter()
        .zip(contents)
        .map(settle)
        .collect();
    let has = |family| families.contains(&family);
    let normal = has(Family::Gaussian) || has(Family::GaussianMixture) || has(Family::Regression);
    let faults = [
        (
            regressed != has(Family::Regression),
            "a regression needs --lags or --inputs, and they need a column of numbers to regress",
        ),
        (
            mixed && !has(Family::GaussianMixture),
            "--components is for gaussian-mixture emissions, and there is none",
        ),
        (
            options.covariance.is_some() && !normal,
            "--covariance is for Gaussian emissions, and there is none",
        ),
    ];
    faults
        .iter()
        .find(|(found, _)| *found)
        .map_or(Ok(families), |(_, message)| Err(Error::usage(message)))
}

/// Gives the columns of a family one emission, where the family can take several.
fn group(
    options: &HmmOptions,
    series: &Series<'_>,
    families: &[Family],
) -> Result<(Layout, Vec<Shape>)> {
    let covariance = match options.covariance {
        Some(Covariance::Diagonal) => core::Covariance::Diagonal,
        Some(Covariance::Tied) => core::Covariance::Tied,
        Some(Covariance::Full) | None => core::Covariance::Full,
    };
    let mut layout = Layout {
        columns: series.reading.columns.clone(),
        inputs: options.inputs.clone(),
        groups: Vec::new(),
    };
    let mut shapes = Vec::new();
    for (column, family) in families.iter().enumerate() {
        let alone = matches!(family, Family::Categorical | Family::Regression);
        let members = (0..families.len())
            .filter(|other| *other == column || (!alone && families[*other] == *family));
        let mut group = Group {
            columns: members.collect(),
            counts: *family == Family::Poisson,
            ..Group::default()
        };
        let columns = group.columns.len();
        if group.columns[0] < column {
            continue;
        }
        if matches!(family, Family::Gaussian | Family::GaussianMixture)
            && covariance != core::Covariance::Diagonal
            && columns > MOST_CORRELATED
        {
            return Err(Error::usage(format!(
                "a covariance matrix is limited to {MOST_CORRELATED} columns; use --covariance diagonal"
            )));
        }
        shapes.push(match family {
            Family::Categorical => {
                let found = series.symbols[column]
                    .as_ref()
                    .map(|symbols| symbols.found.clone());
                Shape::Categorical {
                    symbols: group.symbols.insert(found.unwrap_or_default()).len(),
                }
            }
            Family::Gaussian => Shape::Gaussian {
                columns,
                covariance,
            },
            Family::GaussianMixture => Shape::GaussianMixture {
                columns,
                covariance,
                components: options.components.unwrap_or(2),
            },
            Family::Poisson => Shape::Poisson { columns },
            Family::StudentT => Shape::StudentT { columns },
            Family::Regression => {
                (group.lags, group.inputs) = (options.lags, (0..options.inputs.len()).collect());
                Shape::Regression {
                    lags: group.lags,
                    inputs: group.inputs.len(),
                    tied: covariance == core::Covariance::Tied,
                }
            }
        });
        layout.groups.push(group);
    }
    Ok((layout, shapes))
}

/// Refuses options that ask for another form than `init` has.
fn check_form(options: &HmmOptions, init: &Hmm, columns: &[String]) -> Result<()> {
    let (named, parameters) = (named_families(options, columns)?, init.parameters());
    let groups = || init.layout.groups.iter().zip(&parameters.emissions);
    let family_differs = |(group, emission): (&Group, &Emission)| {
        group
            .columns
            .iter()
            .any(|column| named[*column].is_some_and(|family| family != Family::of(emission)))
    };
    let covariance_differs = |wanted, (group, emission): (&Group, &Emission)| {
        let gaussian = match emission {
            Emission::Gaussian(gaussian) => gaussian,
            Emission::GaussianMixture(mixture) => &mixture.components[0],
            Emission::Regression(regression) => {
                return regression.tied != (wanted == Covariance::Tied);
            }
            _ => return false,
        };
        gaussian.tied != (wanted == Covariance::Tied)
            || (group.columns.len() > 1
                && gaussian.variances.is_some() != (wanted == Covariance::Diagonal))
    };
    let has_components = |count, emission: &Emission| matches!(emission, Emission::GaussianMixture(mixture) if mixture.components.len() == count);
    let differences = [
        (
            "states",
            options
                .counts()
                .iter()
                .any(|count| *count != init.states().len()),
        ),
        ("emission", groups().any(family_differs)),
        (
            "covariance",
            options
                .covariance
                .is_some_and(|wanted| groups().any(|group| covariance_differs(wanted, group))),
        ),
        (
            "components",
            options.components.is_some_and(|count| {
                !parameters
                    .emissions
                    .iter()
                    .any(|emission| has_components(count, emission))
            }),
        ),
        (
            "lags",
            options.lags > 0 && options.lags != init.layout.lags(),
        ),
        (
            "inputs",
            !options.inputs.is_empty() && options.inputs != init.layout.inputs,
        ),
        (
            "left-to-right",
            options.left_to_right
                && parameters
                    .transitions
                    .entries()
                    .any(|(from, to, _)| to < from),
        ),
    ];
    match differences.iter().find(|(_, differs)| *differs) {
        Some((name, _)) => Err(Error::usage(format!(
            "--{name} differs from the model of --init, whose form is kept; leave one of them out"
        ))),
        None => Ok(()),
    }
}
