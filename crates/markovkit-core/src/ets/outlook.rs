//! One member's forecasts and their variances, step after step, if its numbers were known.

use super::form::Effect;
use super::model::Member;
use super::smoother::Smoother;

/// A member's forecast for one step.
pub(super) struct Moments {
    pub mean: f64,
    /// The error's variance. It is exact for additive models and to first order for the others.
    pub variance: f64,
    /// The variance of one step's own error, at the scale of this step.
    pub noise: f64,
}

/// Looks ahead from a state, at a constant cost per step.
pub(super) struct Outlook<'a> {
    member: &'a Member,
    smoother: Smoother,
    /// Steps since the last value.
    pub lead: usize,
    /// What the trend, and all components together, pass on of an error made `lead` steps ago.
    through_trend: f64,
    response: f64,
    /// The sum of the squared responses so far, with the doubt that gaps have left.
    inherited: f64,
    /// The sum of the one-step variances of the steps forecast so far, without season.
    noises: f64,
    forecasts: f64,
}

impl<'a> Outlook<'a> {
    pub fn new(member: &'a Member, smoother: &Smoother) -> Self {
        let mut outlook = Self {
            member,
            smoother: smoother.clone(),
            lead: 0,
            through_trend: 0.0,
            response: 1.0,
            inherited: smoother.doubt.unwrap_or(0.0),
            noises: 0.0,
            forecasts: 0.0,
        };
        for _ in 0..smoother.missed {
            outlook.lengthen();
        }
        outlook
    }

    fn lengthen(&mut self) {
        let rates = self.member.parameters;
        self.lead += 1;
        self.through_trend = rates.phi * (self.through_trend + rates.beta);
        self.response = rates.rho * self.response + rates.alpha + self.through_trend;
        for (cycle, gamma) in self.smoother.cycles.iter().zip([rates.gamma, rates.gamma2]) {
            if self.lead.is_multiple_of(cycle.indices.len()) {
                self.response += gamma;
            }
        }
        self.inherited += self.response * self.response;
    }

    pub fn advance(&mut self) -> Moments {
        let factor = match self.smoother.season(0) {
            Some((Effect::Multiplicative, index)) => index * index,
            _ => 1.0,
        };
        let mean = self.smoother.step(f64::NAN).mean;
        let own = self.member.sd_at(mean).powi(2);
        let earlier = if self.forecasts > 0.0 {
            self.noises / self.forecasts
        } else {
            own / factor
        };
        let variance = own + self.inherited * earlier * factor;
        self.noises += own / factor;
        self.forecasts += 1.0;
        self.lengthen();
        Moments {
            mean,
            variance,
            noise: earlier * factor,
        }
    }
}
