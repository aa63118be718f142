//! Checks a model that was read from a file or written by hand.

use super::form::{Effect, Trend};
use super::model::{Fit, Member};
use super::state::State;
use crate::{Error, Result, probability};

/// The most members of a combination. Fitting makes up to six.
const MAX_MEMBERS: usize = 100;

/// The most steps that a series may span, gaps included.
pub const MAX_STEPS: usize = 100_000_000;

impl Fit {
    /// Refuses what the recursion cannot run on, and rescales weights that were rounded.
    pub fn validate(&mut self) -> Result<()> {
        if !(1..=MAX_MEMBERS).contains(&self.members.len()) || self.candidates.len() > MAX_MEMBERS {
            return Err(Error::Model(format!(
                "a series needs 1 to {MAX_MEMBERS} members, and can have as many candidates"
            )));
        }
        let mut weights: Vec<f64> = self.members.iter().map(|member| member.weight).collect();
        probability::normalise(&mut weights, "the list of the members' weights")?;
        if !self
            .candidates
            .iter()
            .all(|candidate| candidate.score.is_finite())
        {
            return Err(Error::Model("a candidate's score is not a number".into()));
        }
        let step = self.members[0].latest().step;
        for (member, weight) in self.members.iter_mut().zip(weights) {
            member.weight = weight;
            let fault = check_member(member, step).err();
            if let Some(fault) = fault {
                return Err(Error::Model(format!(
                    "in the {} model, {fault}",
                    member.form
                )));
            }
        }
        self.notes.sort_unstable();
        self.notes.dedup();
        Ok(())
    }
}

fn require(holds: bool, otherwise: &str) -> Result<(), &str> {
    holds.then_some(()).ok_or(otherwise)
}

fn check_member(member: &Member, step: u32) -> Result<(), &'static str> {
    let (form, rates) = (member.form, member.parameters);
    let are_shares = rates.listed().iter().all(|rate| (0.0..=1.0).contains(rate));
    require(
        are_shares,
        "alpha, beta, gamma, phi and rho must be from 0 to 1",
    )?;
    let are_sizes = [member.sd, member.estimated]
        .iter()
        .all(|size| (0.0..=1e150).contains(size));
    let mut figures = member.std_errors.values().chain(&member.log_likelihood);
    require(
        figures.all(|figure| figure.is_finite()),
        "a figure is not a number",
    )?;
    require(are_sizes, "sd and estimated must be numbers from 0 up")?;
    require(
        form.trend == Trend::Damped || rates.phi == 1.0,
        "phi needs a damped trend (Ad)",
    )?;
    require(
        form.trend != Trend::None || rates.beta == 0.0,
        "beta needs a trend",
    )?;
    let seasons = member.start.seasons.len();
    let has_its_seasons =
        (seasons > 0 || rates.gamma == 0.0) && (seasons > 1 || rates.gamma2 == 0.0);
    require(
        has_its_seasons,
        "gamma needs a season, and gamma2 a second one",
    )?;
    let is_aligned = member.start.step == 0 && member.latest().step == step;
    require(
        is_aligned,
        "the start must be at step 0, and all members must end at one step",
    )?;
    check_state(member, &member.start)?;
    check_state(member, member.latest())
}

fn check_state(member: &Member, state: &State) -> Result<(), &'static str> {
    let form = member.form;
    let indices = || state.seasons.iter().flatten();
    let numbers = [state.level, state.trend, state.carry, state.doubt];
    let are_finite = numbers
        .iter()
        .chain(indices())
        .all(|number| number.abs() <= 1e150);
    require(
        are_finite && state.doubt >= 0.0,
        "a state holds a number that is out of range",
    )?;
    let is_in_range = state.missed <= state.step && state.step as usize <= MAX_STEPS;
    require(is_in_range, "a state's step or missed is out of range")?;
    require(
        form.trend != Trend::None || state.trend == 0.0,
        "a state has a trend but the form has none",
    )?;
    let allowed = if form.season.is_some() { 1..=2 } else { 0..=0 };
    require(
        allowed.contains(&state.seasons.len())
            && state.seasons.iter().all(|season| season.len() > 1),
        "a seasonal form needs one or two lists of indices under seasons, and any other form none",
    )?;
    require(
        member.has_seasons_of(state),
        "the start and the end have different seasons",
    )?;
    let is_positive =
        form.season != Some(Effect::Multiplicative) || indices().all(|&index| index > 0.0);
    require(
        is_positive,
        "the indices of a multiplicative season must be positive",
    )
}
