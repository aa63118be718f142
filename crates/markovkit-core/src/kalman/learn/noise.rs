//! The noise of one motion, by maximum likelihood.
//!
//! The common scale of the two variances has a closed form, so the search is over their ratio alone.

use super::kept::Kept;
use super::line_search::Line;
use crate::kalman::{Axis, Evidence, Motion, System};
use crate::{Error, Result};

/// Measurements that share their noise, and what is known of it.
#[derive(Debug, Clone, PartialEq)]
pub struct Group {
    /// Places in a row of measurements.
    pub channels: Vec<usize>,
    /// Learnt if left out.
    pub process_sd: Option<f64>,
    /// Learnt if left out. With `uses_accuracy` it must be given, for rows that have none.
    pub observation_sd: Option<f64>,
    /// Whether a row's own accuracy replaces `observation_sd`.
    pub uses_accuracy: bool,
}

/// A value, with a standard error if it was learnt and the data pins it down.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Parameter {
    /// The value.
    pub estimate: f64,
    /// From the curvature of the likelihood.
    pub std_error: Option<f64>,
}

/// The noise of a [`Group`].
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Noise {
    /// See [`Axis::process_sd`].
    pub process_sd: Parameter,
    /// See [`Axis::observation_sd`].
    pub observation_sd: Parameter,
}

impl Group {
    pub(super) fn axes(
        &self,
        process_sd: f64,
        observation_sd: f64,
    ) -> impl Iterator<Item = (usize, Axis)> {
        let axis = Axis {
            process_sd,
            observation_sd,
            uses_accuracy: self.uses_accuracy,
        };
        self.channels.iter().map(move |&channel| (channel, axis))
    }
}

/// The likelihood of a group's noise, as a function of the logarithm of the ratio of process
/// variance in a usual step to observation variance.
pub(super) struct Profile<'a> {
    motion: Motion,
    group: &'a Group,
    kept: &'a Kept,
    usual_gap: f64,
    /// Noise below the rounding of the data cannot be told from none.
    least_variance: f64,
}

impl<'a> Profile<'a> {
    /// Beyond this log ratio the measurements are as good as exact.
    const EXACT: f64 = 18.0;

    pub fn new(motion: Motion, group: &'a Group, kept: &'a Kept, usual_gap: f64) -> Self {
        let magnitude = group
            .channels
            .iter()
            .map(|&channel| kept.magnitudes[channel])
            .fold(0.0, f64::max);
        let rounding = 16.0 * f64::EPSILON * if magnitude > 0.0 { magnitude } else { 1.0 };
        Self {
            motion,
            group,
            kept,
            usual_gap,
            least_variance: rounding * rounding,
        }
    }

    /// The process deviation that adds about 1 to the position in a usual step.
    fn process_unit(&self) -> f64 {
        self.usual_gap.powf(0.5 - self.motion.states() as f64)
    }

    /// Whether nothing that was given ties down the scale of the noise.
    fn is_scale_free(&self) -> bool {
        let given = [self.group.process_sd, self.group.observation_sd];
        !self.group.uses_accuracy
            && given.contains(&None)
            && given.iter().flatten().all(|&sd| sd == 0.0)
    }

    fn is_ratio_free(&self) -> bool {
        match (self.group.process_sd, self.group.observation_sd) {
            (None, None) => true,
            (Some(_), Some(_)) => false,
            _ => !self.is_scale_free(),
        }
    }

    /// The two deviations, up to a common scale if that is free.
    fn deviations(&self, ratio: f64) -> (f64, f64) {
        let factor = (0.5 * ratio).exp() * self.process_unit();
        match (self.group.process_sd, self.group.observation_sd) {
            (Some(process), Some(observation)) => (process, observation),
            (Some(0.0), None) => (0.0, 1.0),
            (Some(process), None) => (process, process / factor),
            (None, Some(0.0)) => (self.process_unit(), 0.0),
            (None, observation) => (
                factor * observation.unwrap_or(1.0),
                observation.unwrap_or(1.0),
            ),
        }
    }

    fn evidence(&self, ratio: f64) -> Result<Evidence> {
        let (process, observation) = self.deviations(ratio);
        System::from_some_axes(self.motion, self.group.axes(process, observation))
            .evidence(&self.kept.tracks())
    }

    fn scale(&self, evidence: &Evidence) -> f64 {
        match self.is_scale_free() {
            true => (evidence.squares / evidence.count as f64).max(self.least_variance),
            false => 1.0,
        }
    }

    fn cost(&self, ratio: f64) -> Result<f64> {
        let evidence = self.evidence(ratio)?;
        Ok(-evidence.scaled(self.scale(&evidence)).predictive())
    }

    /// How many more measurements can be predicted than there are values to learn.
    pub fn spare_measurements(&self) -> Result<isize> {
        let unknowns = usize::from(self.is_scale_free()) + usize::from(self.is_ratio_free());
        Ok(self.evidence(0.0)?.count as isize - unknowns as isize)
    }

    /// The best ratio: near `guess` if there is one, and anywhere otherwise.
    pub fn best_ratio(&self, guess: Option<f64>) -> Result<f64> {
        if !self.is_ratio_free() {
            return Ok(0.0);
        }
        let (states, extent) = (
            self.motion.states() as f64,
            self.kept.extent(&self.group.channels),
        );
        // Below this, the process noise of a whole track is lost in the measurements' noise.
        let mut lowest =
            -2.0 * states * (self.kept.longest_span() / self.usual_gap).max(1.0).ln() - 3.0;
        let mut highest = Self::EXACT;
        match (self.group.process_sd, self.group.observation_sd) {
            (Some(sd), _) => {
                lowest = lowest.min(2.0 * (sd / self.process_unit() / extent).ln() - 3.0)
            }
            (_, Some(sd)) => highest = highest.max(2.0 * (extent / sd).ln() + 6.0),
            _ => {}
        }
        let line = Line {
            cost: &|ratio| self.cost(ratio),
            lowest: lowest.max(-400.0),
            highest: highest.min(400.0),
        };
        let (ratio, cost) = match guess.filter(|guess| guess.is_finite()) {
            Some(guess) => line.descend(guess)?,
            None => line.scan(1.0 + states)?,
        };
        let may_be_zero = self.group.process_sd.is_none() && ratio < 0.5 * lowest;
        Ok(
            if may_be_zero && self.cost(f64::NEG_INFINITY)? <= cost + 1e-6 {
                f64::NEG_INFINITY
            } else {
                ratio
            },
        )
    }

    /// The noise at a ratio, with standard errors if `errors`.
    pub fn noise(&self, ratio: f64, errors: bool) -> Result<Noise> {
        let evidence = match self.is_scale_free() || self.is_ratio_free() && errors {
            true => self.evidence(ratio)?,
            false => Evidence::default(),
        };
        let (scale, (process, observation)) = (self.scale(&evidence), self.deviations(ratio));
        if !(scale * (process + observation)).is_finite() || !evidence.squares.is_finite() {
            return Err(Error::Data(
                "no noise explains the measurements: they or the gaps between their times are too \
                 large to square, or they differ where the given observation_sd says that they are exact"
                    .into(),
            ));
        }
        let variances = if errors {
            self.log_variances(ratio, evidence, scale)?
        } else {
            [None; 2]
        };
        let parameter = |sd: f64, given: Option<f64>, log_variance: Option<f64>| {
            let estimate = sd * scale.sqrt();
            let log_variance = log_variance
                .filter(|&variance| given.is_none() && variance > 0.0 && variance < 400.0);
            Parameter {
                estimate,
                std_error: log_variance.map(|variance| 0.5 * estimate * variance.sqrt()),
            }
        };
        Ok(Noise {
            process_sd: parameter(process, self.group.process_sd, variances[0]),
            observation_sd: parameter(observation, self.group.observation_sd, variances[1]),
        })
    }

    /// The sampling variances of the logarithms of the process and observation variances.
    fn log_variances(
        &self,
        ratio: f64,
        evidence: Evidence,
        scale: f64,
    ) -> Result<[Option<f64>; 2]> {
        const STEP: f64 = 0.05;
        let of_scale = if self.is_scale_free() {
            2.0 / evidence.count as f64
        } else {
            0.0
        };
        if !self.is_ratio_free() {
            return Ok([Some(of_scale); 2]);
        } else if ratio == f64::NEG_INFINITY {
            return Ok([None, Some(of_scale)]);
        } else if ratio >= Self::EXACT - 1.0 && self.group.observation_sd.is_none() {
            return Ok([Some(of_scale), None]);
        }
        let sides = [self.evidence(ratio - STEP)?, self.evidence(ratio + STEP)?];
        let cost = |evidence: &Evidence| -evidence.scaled(self.scale(evidence)).predictive();
        let of_ratio = STEP * STEP / (cost(&sides[0]) + cost(&sides[1]) - 2.0 * cost(&evidence));
        // How the best scale, which is the observation variance, moves with the ratio.
        let slope = (self.scale(&sides[1]) - self.scale(&sides[0])) / (2.0 * STEP * scale);
        let variance = |slope: f64| (of_ratio > 0.0).then_some(of_scale + slope * slope * of_ratio);
        Ok([
            variance(slope + 1.0),
            variance(if self.is_scale_free() { slope } else { 1.0 }),
        ])
    }
}
