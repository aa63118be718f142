//! Learning from data that lies in parts.
//!
//! Each pass over such data is dear, so all candidates climb at once. Every part is sent the contest
//! and [answers](Contest::answer) it; the answers are merged, and the contest
//! [advances](Contest::advance).

use serde::{Deserialize, Serialize};

use super::climb::{Climb, LAP, Probe, Slope};
use super::search::{DISTINCT, no_start};
use super::{Design, Fit, Learner, PLAIN_STEPS, Settings, UNSEEN, in_order, scout, starts};
use crate::hmm::{Observations, Parameters, Statistics};
use crate::{Error, Result, parallel, random};

/// Variations of the leader, by splitting and merging states, that challenge it at a time.
const CHALLENGERS: usize = 4;
/// A start that one part proposes need not converge any further than this.
const ROUGH: f64 = 1e-6;

/// Models that climb side by side, of which the one with the lowest BIC wins.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Contest {
    learner: Learner,
    settings: Settings,
    /// The log-likelihood that a parameter must be worth.
    price: f64,
    /// The steps that are no leaps.
    plain: usize,
    /// Whether states may be split, merged and put in order.
    anonymous: bool,
    /// The best first.
    runners: Vec<Runner>,
    /// The leader's score at each challenge.
    challenged: Vec<f64>,
    /// Whether the leader's states have been put in order.
    ordered: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Runner {
    climb: Climb,
    /// What it waits for, unless it has stopped.
    probe: Option<Probe>,
    free_parameters: usize,
    /// Its steps and its height when its lap began.
    lap: Option<(usize, f64)>,
}

/// How the best model of one number of states has done.
#[derive(Debug, Clone, Copy)]
pub struct Standing {
    /// Number of states.
    pub states: usize,
    /// Number of parameters that were learnt.
    pub free_parameters: usize,
    /// The log-likelihood of all the data.
    pub log_likelihood: f64,
    /// False if it ran out of iterations, or was given up.
    pub converged: bool,
}

impl Runner {
    fn states(&self) -> usize {
        self.climb.parameters.start.len()
    }

    fn score(&self, price: f64) -> f64 {
        self.climb.merit() - price * self.free_parameters as f64
    }
}

impl Contest {
    /// A contest without entrants, on so many `measured` rows. If the states are
    /// [anonymous](Design::is_anonymous), the winner's come in order of their first column's level.
    pub fn new(learner: Learner, settings: Settings, measured: usize, anonymous: bool) -> Self {
        Self {
            learner,
            settings,
            price: (measured as f64).ln() / 2.0,
            plain: 0,
            anonymous,
            runners: Vec::new(),
            challenged: Vec::new(),
            ordered: false,
        }
    }

    /// Learns on from `model`. Without restarts, it takes the very steps of [`refine`](super::refine).
    pub fn refining(model: &Parameters, learner: Learner, settings: Settings) -> Result<Self> {
        let (restarts, seed) = (settings.restarts.unwrap_or(1), settings.seed);
        let mut contest = Self::new(learner, settings, 1, false);
        contest.plain = if restarts > 1 { 0 } else { PLAIN_STEPS };
        for number in 0..restarts {
            let rng = &mut random::stream(seed, number as u64);
            contest.enter(starts::varied(model, &contest.learner, number, rng))?;
        }
        Ok(contest)
    }

    /// A start of `design` to [enter](Self::enter), as one part of the data suggests it.
    pub fn propose(&self, design: &Design, data: Observations) -> Result<Parameters> {
        let tolerance = self.settings.tolerance.max(ROUGH);
        let slope = Slope {
            learner: &self.learner,
            data,
            tolerance,
        };
        let mut parameters = scout(design, slope, &self.settings)?.0.parameters;
        starts::soften(&mut parameters, UNSEEN);
        Ok(parameters)
    }

    /// Adds a model to the field.
    pub fn enter(&mut self, parameters: Parameters) -> Result<()> {
        let free_parameters = self.learner.count_free(&parameters);
        let parameters = self.learner.ready(parameters)?;
        self.runners.push(Runner {
            probe: Some(Probe::bearing(parameters.clone())),
            climb: Climb::at(parameters, Statistics::default()),
            free_parameters,
            lap: None,
        });
        self.ordered = false;
        Ok(())
    }

    /// Restores what serialisation leaves out. Call it on a contest that has been read back.
    pub fn resume(&mut self) {
        for runner in &mut self.runners {
            self.learner.adapt(&mut runner.climb.parameters);
            (runner.probe.iter_mut()).for_each(|probe| self.learner.adapt(&mut probe.parameters));
        }
    }

    fn probes(&self) -> impl Iterator<Item = &Probe> {
        self.runners.iter().flat_map(|runner| &runner.probe)
    }

    /// Whether no model needs another pass over the data.
    pub fn is_over(&self) -> bool {
        self.probes().next().is_none()
    }

    /// The statistics of one part of the data, or why there are none, for each model that waits.
    pub fn answer(&self, data: Observations) -> Result<Vec<Result<Statistics>>> {
        parallel::map(self.probes(), |probe| match probe.answer(data) {
            Err(Error::Interrupted) => Err(Error::Interrupted),
            Ok(found) if !found.is_finite() => Ok(Err(no_start())),
            found => Ok(found),
        })
    }

    /// Moves each model on, given the merged answers of all parts. It fails once every model has.
    pub fn advance(&mut self, answers: Vec<Result<Statistics>>) -> Result<()> {
        let rated = self.runners.iter().filter(|runner| runner.lap.is_some());
        let best = rated
            .map(|runner| runner.score(self.price))
            .fold(f64::NEG_INFINITY, f64::max);
        let (mut answers, mut failure) = (answers.into_iter(), None);
        for mut runner in std::mem::take(&mut self.runners) {
            if let Some(probe) = runner.probe.take() {
                let found = answers.next().unwrap_or_else(|| Err(no_start()));
                if let Err(error) = self.move_on(&mut runner, probe, found, best) {
                    failure.get_or_insert(error);
                    continue;
                }
            }
            self.runners.push(runner);
        }
        self.rank();
        match self.runners.is_empty() {
            true => Err(failure.unwrap_or_else(no_start)),
            false if self.is_over() && self.anonymous => self.question_the_leader(),
            false => Ok(()),
        }
    }

    /// Gives `runner` its next probe, unless it has arrived or cannot reach the `best` score.
    fn move_on(
        &self,
        runner: &mut Runner,
        probe: Probe,
        found: Result<Statistics>,
        best: f64,
    ) -> Result<()> {
        let climb = &mut runner.climb;
        runner.probe = climb.follow(probe, found, &self.learner, self.settings.tolerance)?;
        if runner.probe.is_some() {
            return Ok(());
        }
        let now = (climb.steps, climb.height());
        let (steps, before) = *runner.lap.get_or_insert(now);
        if climb.steps >= steps + LAP {
            runner.lap = Some(now);
            if climb.is_hopeless(
                before,
                best + self.price * runner.free_parameters as f64 - DISTINCT,
            ) {
                return Ok(());
            }
        }
        runner.probe = climb.set_out(&self.learner, self.plain, self.settings.limit())?;
        Ok(())
    }

    /// Sorts the field, and drops those who have a better one of their size and have either
    /// stopped or are on the same hill.
    fn rank(&mut self) {
        let mut field = std::mem::take(&mut self.runners);
        field.sort_by(|a, b| b.score(self.price).total_cmp(&a.score(self.price)));
        for runner in field {
            let beaten_by = |better: &Runner| {
                let gap = better.climb.height() - runner.climb.height();
                better.states() == runner.states()
                    && (runner.probe.is_none() || gap.abs() < DISTINCT)
            };
            if !self.runners.iter().any(beaten_by) {
                self.runners.push(runner);
            }
        }
    }

    /// Challenges the leader for as long as that pays, since no part may have seen all its states.
    /// Then puts those in order.
    fn question_the_leader(&mut self) -> Result<()> {
        let (leader, round) = (&self.runners[0], self.challenged.len());
        let (score, states) = (leader.score(self.price), leader.states());
        let has_gained = self
            .challenged
            .last()
            .is_none_or(|last| score > last + DISTINCT);
        if has_gained && states > 1 && round < states + 2 && self.settings.restarts != Some(1) {
            let rng = &mut random::stream(self.settings.seed, round as u64);
            let challengers =
                [(); CHALLENGERS].map(|()| starts::reseated(&leader.climb, &self.learner, rng));
            self.challenged.push(score);
            return challengers
                .into_iter()
                .try_for_each(|challenger| self.enter(challenger));
        }
        if !std::mem::replace(&mut self.ordered, true) {
            let ordered = self
                .learner
                .ready(in_order(leader.climb.parameters.clone()))?;
            self.runners[0].probe = Some(Probe::bearing(ordered));
        }
        Ok(())
    }

    /// Once it is over: the best model of each number of states, the winner first.
    pub fn standings(&self) -> impl Iterator<Item = Standing> {
        self.runners.iter().map(|runner| Standing {
            states: runner.states(),
            free_parameters: runner.free_parameters,
            log_likelihood: runner.climb.height(),
            converged: runner.climb.converged,
        })
    }

    /// The winner after its last step. It has no last beliefs, and has yet to be
    /// [settled](Fit::settle).
    pub fn winner(&self) -> Result<Fit> {
        let leader = self.runners.first().ok_or_else(no_start)?;
        Fit::after(
            leader.climb.clone(),
            &self.learner,
            &self.settings,
            leader.free_parameters,
        )
    }
}
