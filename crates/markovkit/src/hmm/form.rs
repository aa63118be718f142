//! The form of a model that the options ask for: each column's family, and which share an emission.

use markovkit_core::hmm::{self as core, Emission, FamilyName as Family, Shape};
use markovkit_io::Content;
use markovkit_io::names::matches;

use super::layout::{Group, Layout};
use super::{Covariance, Hmm, HmmOptions};
use crate::options::{unknown, word};
use crate::{Error, Result};

/// The most columns that share a covariance matrix.
const MOST_CORRELATED: usize = 500;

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

/// The family of each column: the one named, or else the one that suits what it holds.
pub(super) fn families(
    options: &HmmOptions,
    columns: &[String],
    contents: &[Content],
) -> Result<Vec<Family>> {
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

/// Gives the columns of a family one emission, where the family can take several. `symbols` has
/// those of each column.
pub(super) fn group(
    options: &HmmOptions,
    columns: &[String],
    families: &[Family],
    symbols: &[Vec<String>],
) -> Result<(Layout, Vec<Shape>)> {
    let covariance = match options.covariance {
        Some(Covariance::Diagonal) => core::Covariance::Diagonal,
        Some(Covariance::Tied) => core::Covariance::Tied,
        Some(Covariance::Full) | None => core::Covariance::Full,
    };
    let mut layout = Layout {
        columns: columns.to_vec(),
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
            counts: family.takes_counts(),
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
        if *family == Family::Regression {
            (group.lags, group.inputs) = (options.lags, (0..options.inputs.len()).collect());
        }
        group.symbols = (*family == Family::Categorical).then(|| symbols[column].clone());
        shapes.push(Shape {
            family: *family,
            cells: columns + group.lags + group.inputs.len(),
            symbols: group.symbols.as_ref().map_or(0, Vec::len),
            covariance,
            components: options.components.unwrap_or(2),
            lags: group.lags,
        });
        layout.groups.push(group);
    }
    Ok((layout, shapes))
}

/// Refuses options that ask for another form than `init` has.
pub(super) fn check_form(options: &HmmOptions, init: &Hmm, columns: &[String]) -> Result<()> {
    let (named, parameters) = (named_families(options, columns)?, init.parameters());
    let groups = || init.layout.groups.iter().zip(&parameters.emissions);
    let family_differs = |(group, emission): (&Group, &Emission)| {
        group
            .columns
            .iter()
            .any(|column| named[*column].is_some_and(|family| family != emission.name()))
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
