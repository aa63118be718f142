//! Learning a model, and choosing its number of states.

use markovkit_core::hmm::{self as core, Design, Fit, Learner, Observations, Spread};
use markovkit_core::job;

use super::ends::{Ends, MOST_REMEMBERED};
use super::layout::Layout;
use super::record::{Candidate, Record};
use super::survey::{Survey, check_spreads, measured_rows};
use super::task::{self, Origin, Task, counts_to_try, is_worth_adding};
use super::{Hmm, HmmOptions, backtest, findings};
use crate::{Data, Error, Reading, Result};

/// All that learning found.
pub(super) struct Outcome {
    pub fit: Fit,
    pub survey: Survey,
    /// Every number of states that was tried.
    pub selection: Vec<Candidate>,
    pub std_errors: Vec<f64>,
    pub ends: Option<Ends>,
    pub backtest: Option<backtest::Backtest>,
}

impl Hmm {
    /// Learns a model from `data`.
    pub fn fit(data: &Data<'_>, options: &HmmOptions) -> Result<Self> {
        options.check()?;
        let init = options.open_init()?;
        let (selection, families) = task::select(data, options, init.as_ref())?;
        let mut series = selection.read()?;
        let symbols = task::take_symbols(&mut series);
        let task = Task::new(
            options,
            init.as_ref(),
            selection.names(),
            &families,
            symbols,
        )?;
        let lesson = task.lesson(series, options)?;
        let (series, cells) = (&lesson.series, task.layout.arrange(&lesson.series)?);
        let rows = lesson.rows(&cells);
        let (mut fit, selection) = learn(&task.origin, &task.layout, rows, options, &|error| {
            series.locate(error)
        })?;

        let beliefs = std::mem::take(&mut fit.last_beliefs);
        let ends = (beliefs.len() <= MOST_REMEMBERED)
            .then(|| Ends::new(&fit.model, &task.layout, series, rows, beliefs));
        let walk = |stretches| backtest::walk(&task, series, rows, &fit.model, stretches, options);
        let outcome = Outcome {
            survey: Survey::new(&task, series, options),
            selection,
            std_errors: core::standard_errors(&fit, rows)?,
            ends: ends.transpose()?,
            backtest: options.backtest.map(walk).transpose()?,
            fit,
        };
        Ok(Self::fitted(task, lesson.series.reading, outcome, options))
    }

    pub(super) fn fitted(
        task: Task,
        reading: Reading,
        outcome: Outcome,
        options: &HmmOptions,
    ) -> Self {
        let Outcome {
            fit,
            survey,
            selection,
            std_errors,
            ends,
            backtest,
        } = outcome;
        let (states, mut names) = (fit.model.states(), task.names);
        let numbers = (0..)
            .map(|number: usize| number.to_string())
            .filter(|name| !names.contains(name));
        names.extend(Vec::from_iter(numbers.take(states - names.len())));
        let chosen = selection
            .iter()
            .find(|candidate| candidate.states == states);
        let record = Record {
            quality: chosen
                .map(|candidate| candidate.quality)
                .unwrap_or_default(),
            iterations: fit.iterations,
            warnings: findings::warnings(&fit, &names, options)
                .chain(survey.unseen.warning())
                .collect(),
            advice: findings::advice(&task.layout, &survey, states, &selection, options),
            std_errors: mark_fixed(std_errors, &fit),
            intake: survey.intake,
            ends,
            backtest,
            rows: fit.occupancy,
            counts: fit.moves,
            selection,
        };
        Self::new(fit.model, names, task.layout, reading, Some(record))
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
    let (spreads, settings) = (Spread::of(rows.sequences.rows()), options.settings());
    check_spreads(layout, &spreads)?;
    let measured = measured_rows(layout, rows)?;
    let (design, counts) = match origin {
        Origin::Scratch { design, counts } => (design, counts),
        Origin::Given { parameters, held } => {
            let learner = Learner {
                spreads,
                held: held.clone(),
            };
            let fit = core::refine(parameters, &learner, rows, &settings).map_err(locate)?;
            let candidate = Candidate::new(fit.standing(), measured);
            return Ok((fit, vec![candidate]));
        }
    };
    let (mut selection, mut best) = (Vec::new(), None::<(f64, Fit)>);
    for states in counts_to_try(counts, measured)? {
        job::progress("fitting numbers of states", selection.len() as u64, None);
        let lowest = best.as_ref().map_or(f64::INFINITY, |(bic, _)| *bic);
        let worthwhile = |parameters| (parameters as f64 * (measured as f64).ln() - lowest) / 2.0;
        let design = Design {
            states,
            ..design.clone()
        };
        let fit = core::fit(&design, &spreads, rows, &settings, &worthwhile).map_err(locate)?;
        let candidate = Candidate::new(fit.standing(), measured);
        let bic = candidate.quality.bic.unwrap_or(f64::INFINITY);
        selection.push(candidate);
        let leader = best
            .take()
            .filter(|(lowest, _)| *lowest <= bic)
            .unwrap_or((bic, fit));
        if !is_worth_adding(best.insert(leader).1.model.states(), states) && counts.is_empty() {
            break;
        }
    }
    Ok((
        best.expect("at least one number of states is tried").1,
        selection,
    ))
}

/// Standard errors as a record holds them, with zero for a fixed parameter.
fn mark_fixed(errors: Vec<f64>, fit: &Fit) -> Vec<Option<f64>> {
    let mut errors: Vec<_> = errors
        .into_iter()
        .map(|error| error.is_finite().then_some(error))
        .collect();
    let held = &fit.learner.held;
    if !held.is_empty() && !errors.is_empty() {
        for (error, one) in errors.iter_mut().zip(fit.model.parameters().estimates()) {
            if held
                .iter()
                .any(|hold| hold.covers(one.emission, one.name, one.state.unwrap_or(0), one.index))
            {
                *error = Some(0.0);
            }
        }
    }
    errors
}
