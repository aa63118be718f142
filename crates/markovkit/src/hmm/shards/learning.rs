//! The rounds in which the parts are learnt from.

use markovkit_core::Error as Fault;
use markovkit_core::hmm::{
    Contest, Curvature, Design, Fit, Learner, Parameters, Spread, Statistics,
};
use serde::{Deserialize, Serialize};

use super::columns::Setup;
use super::{Post, mark};
use crate::hmm::ends::{Ends, MOST_REMEMBERED};
use crate::hmm::fit::Outcome;
use crate::hmm::record::Candidate;
use crate::hmm::survey::Survey;
use crate::hmm::task::{Origin, counts_to_try, is_worth_adding};
use crate::hmm::{Hmm, HmmOptions};
use crate::{Data, Error, Result};

/// The numbers of states that an open search tries at a time.
const WAVE: usize = 5;
/// The most numbers that all the parts together send for standard errors.
const MOST_CURVATURES: usize = 20_000_000;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Learning {
    pub setup: Setup,
    survey: Survey,
    measured: usize,
    /// The parts that hold the sequences of these marks propose the starts.
    scouts: Vec<u64>,
    /// The numbers of states that are yet to be tried.
    untried: Vec<usize>,
    contest: Contest,
    step: Step,
}

/// What the parts are asked for.
#[derive(Debug, Clone, Serialize, Deserialize)]
enum Step {
    /// A start for each of these numbers of states.
    Starts(Vec<usize>),
    Statistics,
    /// The winner's log-likelihood, and how the sequences end under it.
    Ends,
    Curvature {
        log_likelihood: f64,
        ends: Option<Ends>,
    },
}

impl Learning {
    /// Begins on data whose cells have `spreads`, and of whose rows so many are `measured`.
    pub fn new(
        setup: Setup,
        survey: Survey,
        (spreads, measured): (Vec<Spread>, usize),
        scouts: Vec<u64>,
        options: &HmmOptions,
    ) -> Result<Self> {
        let (mut learner, settings) = (
            Learner {
                spreads,
                held: Vec::new(),
            },
            options.settings(),
        );
        let (contest, untried) = match &setup.task.origin {
            Origin::Given { parameters, held } => {
                learner.held.clone_from(held);
                (
                    Contest::refining(parameters, learner, settings)?,
                    Vec::new(),
                )
            }
            Origin::Scratch { design, counts } => {
                let anonymous = design.is_anonymous(options.state.is_some());
                (
                    Contest::new(learner, settings, measured, anonymous),
                    counts_to_try(counts, measured)?,
                )
            }
        };
        let mut learning = Self {
            setup,
            survey,
            measured,
            scouts,
            untried,
            contest,
            step: Step::Statistics,
        };
        learning.step = learning.next_step(options);
        Ok(learning)
    }

    pub fn resume(&mut self) {
        self.contest.resume();
    }

    fn next_step(&mut self, options: &HmmOptions) -> Step {
        if !self.contest.is_over() {
            return Step::Statistics;
        }
        let best = self.contest.standings().next();
        match self.untried.first() {
            Some(next) if best.is_none_or(|best| is_worth_adding(best.states, next - 1)) => {
                let wave = if options.states.is_some() {
                    usize::MAX
                } else {
                    WAVE
                };
                Step::Starts(self.untried.drain(..wave.min(self.untried.len())).collect())
            }
            _ => Step::Ends,
        }
    }

    fn rows(&self) -> usize {
        self.survey.intake.used() as usize
    }

    pub fn answer(&self, data: &Data<'_>, options: &HmmOptions, post: Post) -> Result<Vec<u8>> {
        let (series, task) = (self.setup.read(data, options)?, &self.setup.task);
        if series.intake.used() == 0 {
            return Ok(Vec::new());
        }
        let lesson = task.lesson(series, options)?;
        let (series, cells) = (&lesson.series, task.layout.arrange(&lesson.series)?);
        let (rows, locate) = (lesson.rows(&cells), |error| series.locate(error));
        // One model's failure is no failure of the fit.
        let explain = |error| locate(error).to_string();
        match (&self.step, &task.origin) {
            (Step::Starts(counts), Origin::Scratch { design, .. }) => {
                let is_scout = (0..rows.sequences.len())
                    .any(|sequence| self.scouts.contains(&mark(series, sequence)));
                let mut starts = Vec::new();
                for &states in counts.iter().filter(|_| is_scout) {
                    match self.contest.propose(
                        &Design {
                            states,
                            ..design.clone()
                        },
                        rows,
                    ) {
                        Err(Fault::Interrupted) => return Err(Fault::Interrupted.into()),
                        start => starts.push(start.map_err(explain)),
                    }
                }
                post.pack(Some(series), starts)
            }
            (Step::Starts(_) | Step::Statistics, _) => {
                let answers = self.contest.answer(rows)?.into_iter();
                post.pack(
                    Some(series),
                    Vec::from_iter(answers.map(|found| found.map_err(explain))),
                )
            }
            (Step::Ends, _) => {
                let model = self.contest.winner()?.model;
                let (beliefs, log_likelihood) = model.last_beliefs(rows).map_err(locate)?;
                let ends = (self.survey.sequences * model.states() <= MOST_REMEMBERED)
                    .then(|| Ends::new(&model, &task.layout, series, rows, beliefs));
                post.pack(Some(series), (log_likelihood, ends.transpose()?))
            }
            (Step::Curvature { .. }, _) => {
                let (fit, sequences) = (self.contest.winner()?, self.survey.sequences);
                post.pack(
                    Some(series),
                    Curvature::measure(&fit, rows, self.rows(), sequences)?,
                )
            }
        }
    }

    /// Moves on to the next step, or returns the model.
    pub fn merge(
        &mut self,
        shards: &[&[u8]],
        options: &HmmOptions,
        post: Post,
    ) -> Result<Option<Hmm>> {
        match std::mem::replace(&mut self.step, Step::Statistics) {
            Step::Starts(_) => self.enter(post.unpack::<Vec<_>>(shards)?.1)?,
            Step::Statistics => {
                let answers = post
                    .unpack::<Vec<Result<Statistics, String>>>(shards)?
                    .1
                    .into_iter()
                    .reduce(add_answers);
                let answers = answers
                    .into_iter()
                    .flatten()
                    .map(|found| found.map_err(Fault::Data));
                self.contest.advance(answers.collect())?;
            }
            Step::Ends => {
                let (scores, ends): (Vec<_>, Vec<_>) = post
                    .unpack::<(f64, Option<Ends>)>(shards)?
                    .1
                    .into_iter()
                    .unzip();
                let (log_likelihood, ends) = (
                    scores.iter().sum(),
                    ends.into_iter().collect::<Option<Vec<_>>>(),
                );
                let fit = self.fit(log_likelihood, options)?;
                let ends = ends.map(|ends| Ends::join(&ends, fit.model.states()));
                if !Curvature::is_wanted(&fit)
                    || fit.free_parameters.pow(2) * scores.len() > MOST_CURVATURES
                {
                    return Ok(Some(self.finish(fit, ends, Vec::new(), options)));
                }
                self.step = Step::Curvature {
                    log_likelihood,
                    ends,
                };
                return Ok(None);
            }
            Step::Curvature {
                log_likelihood,
                ends,
            } => {
                let fit = self.fit(log_likelihood, options)?;
                let total =
                    post.unpack::<Curvature>(shards)?
                        .1
                        .into_iter()
                        .reduce(|mut total, part| {
                            total.merge(&part);
                            total
                        });
                let errors = total.map(|total| total.standard_errors(&fit));
                return Ok(Some(self.finish(
                    fit,
                    ends,
                    errors.unwrap_or_default(),
                    options,
                )));
            }
        }
        self.step = self.next_step(options);
        Ok(None)
    }

    fn enter(&mut self, proposals: Vec<Vec<Result<Parameters, String>>>) -> Result<()> {
        let mut failure = "the parts of the data changed from one round to the next".into();
        for start in proposals.into_iter().flatten() {
            match start {
                Ok(start) => self.contest.enter(start)?,
                Err(message) => failure = message,
            }
        }
        self.contest
            .standings()
            .next()
            .map(drop)
            .ok_or_else(|| Error::data(failure))
    }

    /// The winner, whose `log_likelihood` the parts have measured.
    fn fit(&self, log_likelihood: f64, options: &HmmOptions) -> Result<Fit> {
        let mut fit = self.contest.winner()?;
        fit.settle(log_likelihood, self.rows(), &options.settings());
        Ok(fit)
    }

    fn finish(
        &self,
        fit: Fit,
        ends: Option<Ends>,
        std_errors: Vec<f64>,
        options: &HmmOptions,
    ) -> Hmm {
        let standings = self.contest.standings().skip(1).chain([fit.standing()]);
        let mut selection: Vec<_> = standings
            .map(|standing| Candidate::new(standing, self.measured))
            .collect();
        selection.sort_by_key(|candidate| candidate.states);
        let (setup, survey) = (self.setup.clone(), self.survey.clone());
        let outcome = Outcome {
            fit,
            survey,
            selection,
            std_errors,
            ends,
            backtest: None,
        };
        Hmm::fitted(setup.task, setup.reading, outcome, options)
    }
}

/// Adds two parts' statistics for each model. A model that fails on either has failed.
fn add_answers(
    one: Vec<Result<Statistics, String>>,
    other: Vec<Result<Statistics, String>>,
) -> Vec<Result<Statistics, String>> {
    let add = |(total, more): (Result<Statistics, String>, Result<Statistics, String>)| {
        let mut total = total?;
        total.merge(&more?);
        Ok(total)
    };
    one.into_iter().zip(other).map(add).collect()
}
