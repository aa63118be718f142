//! Learning a model, and choosing its number of states.

use markovkit_core::hmm::{self as core, Design, Fit, Learner, Observations, Spread};
use markovkit_core::{Rows, job, parallel};
use markovkit_io::names::quoted;

use super::layout::{Layout, Unseen};
use super::record::{Candidate, Ends, Record};
use super::task::{Origin, Task};
use super::{Hmm, HmmOptions, backtest, findings};
use crate::{Data, Error, Quality, Result};

/// Unless told, states are added up to this many, and until two in a row have raised the BIC.
pub(super) const MOST_TRIED: usize = 10;
/// The most numbers in which a model remembers how its sequences ended.
const MOST_REMEMBERED: usize = 100_000;

impl Hmm {
    /// Learns a model from `data`.
    pub fn fit(data: &Data<'_>, options: &HmmOptions) -> Result<Self> {
        options.check()?;
        let task = Task::new(data, options)?;
        let cells = task.layout.arrange(&task.series)?;
        let rows = Observations {
            sequences: cells.sequences(),
            labels: task.labels.as_deref(),
        };
        let (fit, selection) = learn(&task.origin, &task.layout, rows, options, &|error| {
            task.series.locate(error)
        })?;

        let states = fit.model.states();
        let numbers = (0..)
            .map(|number: usize| number.to_string())
            .filter(|name| !task.names.contains(name));
        let names: Vec<_> = task
            .names
            .iter()
            .cloned()
            .chain(numbers)
            .take(states)
            .collect();
        let chosen = selection
            .iter()
            .find(|candidate| candidate.states == states);
        let backtest = options
            .backtest
            .map(|stretches| backtest::walk(&task, rows, &fit.model, stretches, options));
        let remembered = fit.last_beliefs.len() <= MOST_REMEMBERED;
        let planned = Ends::before_plans(&fit.model, &task.layout, &task.series, rows)?;
        let record = Record {
            quality: chosen
                .map(|candidate| candidate.quality)
                .unwrap_or_default(),
            iterations: fit.iterations,
            intake: task.series.intake.clone(),
            warnings: findings::warnings(&fit, &names, options)
                .chain(Unseen::of(&task.series).warning())
                .collect(),
            advice: findings::advice(&task, &fit, &selection, options),
            std_errors: standard_errors(&fit, rows, &task.origin)?,
            ends: remembered.then(|| {
                planned.unwrap_or_else(|| {
                    Ends::new(
                        &task.layout,
                        task.series.ids.clone(),
                        fit.last_beliefs,
                        rows.sequences,
                    )
                })
            }),
            backtest: backtest.transpose()?,
            rows: fit.occupancy,
            counts: fit.moves,
            selection,
        };
        Ok(Self::new(
            fit.model,
            names,
            task.layout,
            task.series.reading.clone(),
            Some(record),
        ))
    }
}

/// The best fit, and every candidate that was tried.
pub(super) fn learn(
    origin: &Origin,
    layout: &Layout,
    rows: Observations<'_>,
    options: &HmmOptions,
    locate: &dyn Fn(markovkit_core::Error) -> Error,
) -> Result<(Fit, Vec<Candidate>)> {
    let (spreads, settings) = (spreads(layout, rows)?, options.settings());
    let measured = measured_rows(layout, rows)?;
    let judge = |fit: &Fit| Candidate {
        states: fit.model.states(),
        parameters: fit.free_parameters,
        quality: Quality::new(
            fit.log_likelihood,
            fit.free_parameters,
            measured as f64,
            fit.converged,
        ),
    };
    let (design, counts) = match origin {
        Origin::Scratch { design, counts } => (design, counts),
        Origin::Given { parameters, held } => {
            let fit = core::refine(
                parameters,
                &Learner {
                    spreads,
                    held: held.clone(),
                },
                rows,
                &settings,
            )
            .map_err(locate)?;
            let candidate = judge(&fit);
            return Ok((fit, vec![candidate]));
        }
    };
    if let Some(states) = counts.iter().find(|states| **states > measured) {
        return Err(Error::data(format!(
            "{states} states cannot be learnt from {measured} measured row(s); give more data or fewer --states"
        )));
    }
    let open: Vec<_> = (1..=MOST_TRIED.min(measured / 5).max(1)).collect();
    let (mut selection, mut best) = (Vec::new(), None::<(f64, Fit)>);
    for &states in if counts.is_empty() { &open } else { counts } {
        job::progress("fitting numbers of states", selection.len() as u64, None);
        let lowest = best.as_ref().map_or(f64::INFINITY, |(bic, _)| *bic);
        let worthwhile = |parameters| (parameters as f64 * (measured as f64).ln() - lowest) / 2.0;
        let fit = core::fit(
            &Design {
                states,
                ..design.clone()
            },
            &spreads,
            rows,
            &settings,
            &worthwhile,
        )
        .map_err(locate)?;
        let candidate = judge(&fit);
        let bic = candidate.quality.bic.unwrap_or(f64::INFINITY);
        selection.push(candidate);
        let leader = best
            .take()
            .filter(|(lowest, _)| *lowest <= bic)
            .unwrap_or((bic, fit));
        if best.insert(leader).1.model.states() + 2 <= states && counts.is_empty() {
            break;
        }
    }
    Ok((
        best.expect("at least one number of states is tried").1,
        selection,
    ))
}

/// The spread of each cell, unless one leaves nothing to learn.
fn spreads(layout: &Layout, rows: Observations<'_>) -> Result<Vec<Spread>> {
    let spreads = Spread::of(rows.sequences.rows());
    for ((column, lag), spread) in layout.sources().zip(&spreads) {
        let discrete = layout.groups.iter().any(|group| {
            group.columns.contains(&column) && (group.counts || group.symbols.is_some())
        });
        let fault = match spread.variance {
            _ if spread.centre.is_nan() => "has no values; leave it out of --columns",
            _ if discrete || (1e-250..1e250).contains(&spread.variance) => continue,
            0.0 if lag > 0 => "has too few values for so many --lags",
            0.0 => {
                "is constant, so there is no spread to learn; give more rows, or leave it out of --columns"
            }
            _ => "is too large or too small to square; change its unit",
        };
        return Err(Error::data(format!(
            "column {} {fault}",
            quoted(layout.name(column))
        )));
    }
    Ok(spreads)
}

/// The rows that count toward the likelihood.
fn measured_rows(layout: &Layout, rows: Observations<'_>) -> Result<usize> {
    let mut first = 0;
    let ranges = layout.groups.iter().map(|group| {
        let predictors = group.lags + group.inputs.len();
        first += group.columns.len() + predictors;
        (
            first - group.columns.len() - predictors..first,
            predictors > 0,
        )
    });
    let ranges: Vec<_> = ranges.collect();
    let counts = |row: &&[f64]| {
        ranges.iter().any(|(cells, needs_all)| match needs_all {
            true => row[cells.clone()].iter().all(|value| !value.is_nan()),
            false => row[cells.clone()].iter().any(|value| !value.is_nan()),
        })
    };
    let rows = rows.sequences.rows();
    let count = |values: &[f64]| -> Result<usize> {
        let rows = Rows::new(values, rows.width());
        // The usual answer comes quicker without a branch for each row.
        let gaps = values
            .iter()
            .fold(false, |gaps, value| gaps | value.is_nan());
        Ok(if gaps {
            rows.iter().filter(counts).count()
        } else {
            rows.len()
        })
    };
    Ok(
        parallel::map(rows.values().chunks(rows.width() << 17), count)?
            .iter()
            .sum(),
    )
}

fn standard_errors(fit: &Fit, rows: Observations<'_>, origin: &Origin) -> Result<Vec<Option<f64>>> {
    let errors = core::standard_errors(fit, rows)?.into_iter();
    let mut errors: Vec<_> = errors
        .map(|error| error.is_finite().then_some(error))
        .collect();
    if let (Origin::Given { held, .. }, false) = (origin, errors.is_empty()) {
        for (error, one) in errors.iter_mut().zip(fit.model.parameters().estimates()) {
            if held
                .iter()
                .any(|hold| hold.covers(one.emission, one.name, one.state.unwrap_or(0), one.index))
            {
                *error = Some(0.0);
            }
        }
    }
    Ok(errors)
}
