//! One model on its way up the likelihood.

use super::Learner;
use crate::hmm::emission::Domain;
use crate::hmm::parameters::List;
use crate::hmm::{Hmm, Observations, Parameters, Statistics};
use crate::{Error, Result};

/// Steps over which a climb's pace is measured.
const LAP: usize = 12;
/// A climb goes on if so many more laps at its pace would take it to its goal.
const LAPS_OF_HOPE: f64 = 20.0;

/// The data and the rules of a climb.
#[derive(Clone, Copy)]
pub(super) struct Slope<'a> {
    pub learner: &'a Learner,
    pub data: Observations<'a>,
    /// A climb ends when a step gains less than this for each row.
    pub tolerance: f64,
}

#[derive(Clone)]
pub(super) struct Climb {
    pub model: Hmm,
    pub statistics: Statistics,
    /// The states whose variance is at the floor.
    pub floored: Vec<usize>,
    /// Passes over the data, after the first.
    pub steps: usize,
    pub converged: bool,
    /// How many steps' worth the next leap may cover.
    reach: f64,
}

impl Climb {
    pub fn new(slope: Slope, parameters: Parameters) -> Result<Self> {
        let model = slope.learner.adopt(parameters)?;
        let statistics = model.accumulate(slope.data)?;
        Ok(Self {
            model,
            statistics,
            floored: Vec::new(),
            steps: 0,
            converged: false,
            reach: 4.0,
        })
    }

    pub fn height(&self) -> f64 {
        self.statistics.log_likelihood
    }

    /// Takes plain steps of Baum-Welch until it has converged or taken `steps` in all.
    pub fn walk(&mut self, slope: Slope, steps: usize) -> Result<()> {
        while !self.converged && self.steps < steps {
            let before = self.height();
            self.step(slope)?;
            self.converged = self.statistics.is_level_with(before, slope.tolerance);
        }
        Ok(())
    }

    /// Like [`walk`](Self::walk), but leaps ahead along the last two steps where that pays
    /// (SQUAREM, by Varadhan and Roland).
    pub fn run(&mut self, slope: Slope, steps: usize) -> Result<()> {
        while !self.converged && self.steps + 3 <= steps {
            let before = self.height();
            self.leap(slope)?;
            self.converged = self
                .statistics
                .is_level_with(before.min(self.height()), slope.tolerance);
        }
        self.walk(slope, steps)
    }

    /// Like [`run`](Self::run), but gives up once its pace shows that it will not reach `goal`.
    pub fn chase(&mut self, slope: Slope, steps: usize, goal: f64) -> Result<()> {
        while !self.converged && self.steps < steps {
            let before = self.height();
            self.run(slope, steps.min(self.steps + LAP))?;
            if self.height() + LAPS_OF_HOPE * (self.height() - before) < goal {
                break;
            }
        }
        Ok(())
    }

    /// Returns the model that it leaves behind.
    fn step(&mut self, slope: Slope) -> Result<Hmm> {
        let (next, floored) = slope.learner.solve(&self.model, &self.statistics)?;
        (self.statistics, self.floored) = (next.accumulate(slope.data)?, floored);
        self.steps += 1;
        Ok(std::mem::replace(&mut self.model, next))
    }

    fn leap(&mut self, slope: Slope) -> Result<()> {
        let first = self.step(slope)?.parameters().clone();
        let (third, _) = slope
            .learner
            .improve(self.model.parameters(), &self.statistics)?;
        let (ahead, stride) =
            extrapolate([first, self.model.parameters().clone(), third], self.reach);
        // A plain step from where it lands restores every constraint.
        let landed =
            Self::new(slope, ahead).and_then(|mut landed| landed.step(slope).map(|_| landed));
        match landed {
            Err(Error::Interrupted) => return Err(Error::Interrupted),
            Ok(landed) if landed.height() >= self.height() => {
                let reach = if stride < self.reach {
                    self.reach
                } else {
                    4.0 * self.reach
                };
                *self = Self {
                    steps: self.steps + 2,
                    reach,
                    ..landed
                };
            }
            _ => {
                self.reach = (stride / 4.0).max(1.5);
                self.steps += 1;
                self.step(slope)?;
            }
        }
        Ok(())
    }
}

/// A coordinate in which a number is of order 1 and may move freely.
fn unfold(domain: Domain, value: f64, unit: f64) -> f64 {
    match domain {
        Domain::Real | Domain::Covariance => value / unit,
        Domain::Positive => value.ln(),
        Domain::NonNegative | Domain::Probabilities => value.sqrt(),
    }
}

fn fold(domain: Domain, coordinate: f64, unit: f64) -> f64 {
    match domain {
        Domain::Real | Domain::Covariance => coordinate * unit,
        Domain::Positive => coordinate.exp(),
        Domain::NonNegative | Domain::Probabilities => coordinate * coordinate,
    }
}

/// Continues the curve through three successive models, and tells how many steps' worth.
fn extrapolate(
    [mut first, mut second, mut third]: [Parameters; 3],
    reach: f64,
) -> (Parameters, f64) {
    let (mut lists, second, third) = (first.lists(), second.lists(), third.lists());
    let curve = |(first, (second, third)): (&List, (&List, &List))| -> Vec<[f64; 3]> {
        let point = |index: usize| {
            let unit = second.unit(index);
            let [a, b, c] = [
                first.values[index],
                second.values[index],
                third.values[index],
            ]
            .map(|value| unfold(first.domain, value, unit));
            [a, b - a, (c - b) - (b - a)]
        };
        (0..first.values.len()).map(point).collect()
    };
    let curves: Vec<_> = lists
        .iter()
        .zip(second.iter().zip(&third))
        .map(curve)
        .collect();
    let length = |part: usize| {
        curves
            .iter()
            .flatten()
            .map(|point| point[part] * point[part])
            .sum::<f64>()
    };
    let stride = (length(1) / length(2).max(f64::MIN_POSITIVE))
        .sqrt()
        .clamp(1.0, reach);
    for ((list, second), curve) in lists.iter_mut().zip(&second).zip(&curves) {
        // Fixed numbers keep their bits.
        let moving = || {
            curve
                .iter()
                .enumerate()
                .filter(|(_, point)| point[1] != 0.0 || point[2] != 0.0)
        };
        let sum = |list: &List| moving().map(|(index, _)| list.values[index]).sum::<f64>();
        let before = sum(list);
        for (index, [place, speed, bend]) in moving() {
            list.values[index] = fold(
                list.domain,
                place + stride * (2.0 * speed + stride * bend),
                second.unit(index),
            );
        }
        if list.domain == Domain::Probabilities {
            let scale = before / sum(list).max(f64::MIN_POSITIVE);
            moving().for_each(|(index, _)| list.values[index] *= scale);
        }
    }
    drop(lists);
    (first, stride)
}
