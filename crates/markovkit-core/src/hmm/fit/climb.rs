//! One model on its way up the likelihood.
//!
//! A climb asks for the statistics of some parameters and is then told them, so it goes the same way
//! whether the data is at hand or lies in parts elsewhere.

use serde::{Deserialize, Serialize};

use super::leap::extrapolate;
use super::spread::FLOOR;
use super::{Learner, is_level};
use crate::hmm::{Hmm, Observations, Parameters, Statistics};
use crate::{Error, Result};

/// Steps over which a climb's pace is measured.
pub(super) const LAP: usize = 12;
/// A climb goes on if so many more laps at its pace would take it to its goal.
const LAPS_OF_HOPE: f64 = 20.0;
/// The steps that a leap counts for.
const LEAP: usize = 3;

/// The data and the rules of a climb.
#[derive(Clone, Copy)]
pub(super) struct Slope<'a> {
    pub learner: &'a Learner,
    pub data: Observations<'a>,
    /// A climb ends when a step gains less than this for each row.
    pub tolerance: f64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Climb {
    pub parameters: Parameters,
    pub statistics: Statistics,
    /// The states whose variance is at the floor.
    pub floored: Vec<usize>,
    /// Passes over the data, after the first.
    pub steps: usize,
    pub converged: bool,
    /// How many steps' worth the next leap may cover.
    reach: f64,
}

/// Parameters whose statistics a climb needs in order to go on.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Probe {
    pub parameters: Parameters,
    floored: Vec<usize>,
    purpose: Purpose,
}

/// `before` is the height at which the run-up to a leap began.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
enum Purpose {
    /// To know where the climb stands.
    Bearing,
    Step,
    /// The step along which a leap is aimed.
    RunUp,
    Leap {
        before: f64,
        stride: f64,
    },
    /// The plain step after a leap, which restores every constraint.
    Landing {
        before: f64,
        stride: f64,
    },
    /// The plain step in place of a leap that did not pay.
    Retreat {
        before: f64,
    },
}

impl Probe {
    /// Asks where a climb stands at `parameters`, which the learner has readied.
    pub fn bearing(parameters: Parameters) -> Self {
        Self {
            parameters,
            floored: Vec::new(),
            purpose: Purpose::Bearing,
        }
    }

    pub fn answer(&self, data: Observations) -> Result<Statistics> {
        Hmm::prepare(self.parameters.clone())?.accumulate(data)
    }

    fn after(
        parameters: &Parameters,
        statistics: &Statistics,
        learner: &Learner,
        purpose: Purpose,
    ) -> Result<Self> {
        let (parameters, floored) = learner.improve(parameters, statistics)?;
        Ok(Self {
            parameters,
            floored,
            purpose,
        })
    }
}

impl Climb {
    pub fn new(slope: Slope, parameters: Parameters) -> Result<Self> {
        let probe = Probe::bearing(slope.learner.ready(parameters)?);
        let statistics = probe.answer(slope.data)?;
        Ok(Self::at(probe.parameters, statistics))
    }

    pub fn at(parameters: Parameters, statistics: Statistics) -> Self {
        Self {
            parameters,
            statistics,
            floored: Vec::new(),
            steps: 0,
            converged: false,
            reach: 4.0,
        }
    }

    pub fn height(&self) -> f64 {
        self.statistics.log_likelihood
    }

    /// The expected number of rows in each state.
    pub fn occupancy(&self) -> Vec<f64> {
        self.statistics.occupancy(&self.parameters)
    }

    /// What climbs are ranked by: the height, less the most that a state or a component can gain
    /// by shrinking onto a few rows. One that only makes room for a far outlier still comes first.
    pub fn merit(&self) -> f64 {
        let mut merit = self.height();
        for &state in &self.floored {
            let rows = self.occupancy()[state];
            for emission in &self.parameters.emissions {
                let cells = emission.cells() as f64;
                if rows * emission.family().least_share(state) < cells + 3.0 {
                    merit += (cells + 3.0) * cells * FLOOR.ln() / 2.0;
                }
            }
        }
        merit
    }

    /// Whether its pace, since it stood at `before` a lap ago, shows that it will not reach `goal`.
    pub fn is_hopeless(&self, before: f64, goal: f64) -> bool {
        self.height() + LAPS_OF_HOPE * (self.height() - before) < goal
    }

    /// Climbs until it has converged or taken `steps` in all, of which the first `plain` are no leaps.
    pub fn run(&mut self, slope: Slope, plain: usize, steps: usize) -> Result<()> {
        while let Some(first) = self.set_out(slope.learner, plain, steps)? {
            let mut next = Some(first);
            while let Some(probe) = next {
                let found = probe.answer(slope.data);
                next = self.follow(probe, found, slope.learner, slope.tolerance)?;
            }
        }
        Ok(())
    }

    /// Like [`run`](Self::run), but gives up once it is hopeless.
    pub fn chase(&mut self, slope: Slope, steps: usize, goal: f64) -> Result<()> {
        while !self.converged && self.steps < steps {
            let before = self.height();
            self.run(slope, 0, steps.min(self.steps + LAP))?;
            if self.is_hopeless(before, goal) {
                break;
            }
        }
        Ok(())
    }

    /// Begins the next step or leap of a [`run`](Self::run), unless that is over.
    pub fn set_out(&self, learner: &Learner, plain: usize, steps: usize) -> Result<Option<Probe>> {
        let purpose = match self.steps {
            taken if self.converged || taken >= steps => return Ok(None),
            taken if taken < plain || taken + LEAP > steps => Purpose::Step,
            _ => Purpose::RunUp,
        };
        Probe::after(&self.parameters, &self.statistics, learner, purpose).map(Some)
    }

    /// Takes what was `found` for `probe`, and returns the next one if the step or leap is not over.
    pub fn follow(
        &mut self,
        probe: Probe,
        found: Result<Statistics>,
        learner: &Learner,
        tolerance: f64,
    ) -> Result<Option<Probe>> {
        let height = self.height();
        let before = match (probe.purpose, found) {
            (_, Err(Error::Interrupted)) => return Err(Error::Interrupted),
            (Purpose::Bearing, found) => {
                (self.parameters, self.statistics) = (probe.parameters, found?);
                return Ok(None);
            }
            (Purpose::Step, found) => {
                self.advance(probe, found?);
                height
            }
            (Purpose::RunUp, found) => {
                let first = self.advance(probe, found?);
                return self.aim(first, height, learner).map(Some);
            }
            (Purpose::Leap { before, stride }, found) => {
                self.steps += 1;
                let purpose = Purpose::Landing { before, stride };
                let landing = found
                    .and_then(|found| Probe::after(&probe.parameters, &found, learner, purpose));
                return landing
                    .or_else(|_| self.retreat(before, stride, learner))
                    .map(Some);
            }
            (Purpose::Landing { before, stride }, Ok(found)) if found.log_likelihood >= height => {
                self.reach *= if stride < self.reach { 1.0 } else { 4.0 };
                self.advance(probe, found);
                before.min(self.height())
            }
            (Purpose::Landing { before, stride }, _) => {
                return self.retreat(before, stride, learner).map(Some);
            }
            (Purpose::Retreat { before }, found) => {
                self.advance(probe, found?);
                before.min(self.height())
            }
        };
        self.converged = is_level(self.height() - before, self.statistics.rows, tolerance);
        Ok(None)
    }

    /// Returns the parameters that it leaves behind.
    fn advance(&mut self, probe: Probe, statistics: Statistics) -> Parameters {
        (self.statistics, self.floored) = (statistics, probe.floored);
        self.steps += 1;
        std::mem::replace(&mut self.parameters, probe.parameters)
    }

    /// The leap along the curve from `first` through the present parameters and their successors.
    fn aim(&mut self, first: Parameters, before: f64, learner: &Learner) -> Result<Probe> {
        let (third, _) = learner.improve(&self.parameters, &self.statistics)?;
        let (mut ahead, stride) = extrapolate([first, self.parameters.clone(), third], self.reach);
        match ahead.is_finite().then(|| learner.ready(ahead)) {
            Some(Ok(ahead)) => Ok(Probe {
                purpose: Purpose::Leap { before, stride },
                ..Probe::bearing(ahead)
            }),
            _ => {
                self.steps += 1;
                self.retreat(before, stride, learner)
            }
        }
    }

    fn retreat(&mut self, before: f64, stride: f64, learner: &Learner) -> Result<Probe> {
        self.reach = (stride / 4.0).max(1.5);
        Probe::after(
            &self.parameters,
            &self.statistics,
            learner,
            Purpose::Retreat { before },
        )
    }
}
