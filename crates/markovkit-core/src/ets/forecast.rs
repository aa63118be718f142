//! Forecasts, with intervals that allow for the uncertainty of the model and its parameters.
//!
//! The allowances were settled like the constants of the combination, on holdouts from training
//! data. All of them shrink as a series grows, but for the members' disagreement.

use std::sync::OnceLock;

use statrs::distribution::{ContinuousCDF, StudentsT};

use super::filter::{Filter, pause};
use super::form::Trend;
use super::model::{Fit, Sign};
use super::outlook::Outlook;
use crate::Result;
use crate::stats::normal_half_width;

/// How many times the variance between the members' forecasts is added.
const DISAGREEMENT: f64 = 3.0;

/// How far an interval leans away from zero, in a series that keeps to one side of it.
const LEAN: f64 = 0.6;

/// With more degrees of freedom than this, Student's distribution counts as normal.
const MOST_FREEDOM: usize = 500;

/// The levels of the intervals that are wanted, shared between series.
#[derive(Debug)]
pub struct Levels {
    percents: Vec<f64>,
    /// By degrees of freedom. Student's quantiles cost more than a forecast does.
    half_widths: Vec<OnceLock<Vec<f64>>>,
}

impl Levels {
    /// Each of `percents` must lie strictly between 0 and 100.
    pub fn new(percents: &[f64]) -> Self {
        Self {
            percents: percents.to_vec(),
            half_widths: vec![OnceLock::new(); MOST_FREEDOM + 1],
        }
    }

    /// Numbers in a row of forecasts: the mean, then the low and high end of each interval.
    pub fn width(&self) -> usize {
        1 + 2 * self.percents.len()
    }

    fn half_widths(&self, freedom: f64) -> &[f64] {
        let freedom = (freedom as usize).clamp(2, MOST_FREEDOM);
        let student = StudentsT::new(0.0, 1.0, freedom as f64).ok();
        let half_width = |&percent: &f64| match student.filter(|_| freedom < MOST_FREEDOM) {
            Some(student) => student.inverse_cdf(0.5 + percent / 200.0),
            None => normal_half_width(percent),
        };
        self.half_widths[freedom].get_or_init(|| self.percents.iter().map(half_width).collect())
    }
}

/// What estimation adds to the variance of a fit's forecasts.
#[derive(Default)]
struct Allowance {
    /// A share of the whole.
    inflation: f64,
    /// For an unknown drift: multiples of the variance of the level's moves, per squared lead.
    drift: f64,
    /// For a trend that has not shown yet: multiples of the one-step variance, per squared lead.
    turn: f64,
    /// The degrees of freedom of the one-step variance.
    freedom: f64,
}

impl Allowance {
    fn of(fit: &Fit) -> Self {
        let count = f64::from(fit.observations);
        if count == 0.0 {
            return Self {
                freedom: f64::INFINITY,
                ..Self::default()
            };
        }
        let (inflation, drift, turn) = match fit.single() {
            // The best of many forms fits better than it will forecast.
            Some(_) if fit.candidates.len() > 2 => (4.0, 0.25, 16.0),
            Some(named) if named.form.trend == Trend::None || named.estimated == 0.0 => {
                (2.0, 0.0, 0.0)
            }
            _ => (2.0, 1.0, 8.0),
        };
        let sizes = fit
            .members
            .iter()
            .map(|member| member.weight * member.estimated);
        let size: f64 = sizes.sum();
        Self {
            inflation: inflation * size / (count - size).max(1.0),
            drift: drift / count,
            turn: turn / (count * count),
            freedom: count - size,
        }
    }
}

impl Filter<'_> {
    /// Fills `rows`, each of [`Levels::width`] numbers, with the forecasts of the next steps.
    pub fn forecast(&self, levels: &Levels, rows: &mut [f64]) -> Result<()> {
        let allowance = Allowance::of(&self.fit);
        let half_widths = levels.half_widths(allowance.freedom);
        let members = self.fit.members.iter().zip(&self.smoothers);
        let outlooks =
            members.map(|(member, smoother)| (member, Outlook::new(member, smoother), 0.0));
        let mut outlooks: Vec<_> = outlooks.collect();
        for (index, row) in rows.chunks_exact_mut(levels.width()).enumerate() {
            pause(index)?;
            let (mut mean, mut sd, mut noise, mut moves) = (0.0, 0.0, 0.0, 0.0);
            for (member, outlook, own_mean) in &mut outlooks {
                let moments = outlook.advance();
                *own_mean = moments.mean;
                mean += member.weight * moments.mean;
                sd += member.weight * moments.variance.sqrt();
                noise += member.weight * moments.noise.sqrt();
                moves += member.weight * moments.noise.sqrt() * member.parameters.alpha;
            }
            let apart = outlooks
                .iter()
                .map(|(member, _, own)| member.weight * (own - mean).powi(2));
            let per_lead = allowance.drift * moves * moves + allowance.turn * noise * noise;
            let variance = sd * sd + per_lead * (outlooks[0].1.lead as f64).powi(2);
            let variance =
                variance * (1.0 + allowance.inflation) + DISAGREEMENT * apart.sum::<f64>();
            row[0] = self.sign.clamp(mean);
            let (centre, bounds) = (row[0], row[1..].as_chunks_mut().0);
            for (bounds, half_width) in bounds.iter_mut().zip(half_widths) {
                *bounds = interval(centre, half_width * variance.sqrt(), self.sign);
            }
        }
        Ok(())
    }
}

/// A quantity that cannot cross zero has more room away from it, the more so the nearer it is.
fn interval(centre: f64, reach: f64, sign: Sign) -> [f64; 2] {
    let lean = LEAN * reach * (reach / (centre.abs() + reach).max(f64::MIN_POSITIVE));
    let middle = match sign {
        Sign::Any => centre,
        Sign::NeverNegative => centre + lean,
        Sign::NeverPositive => centre - lean,
    };
    [middle - reach, middle + reach].map(|bound| sign.clamp(bound))
}
