//! Fits one series: settles its seasons, runs the method, and falls back where data is scarce.

use super::combine::combine;
use super::detect::detect_periods;
use super::estimate::Context;
use super::form::{Effect, Form, Trend};
use super::model::{Candidate, Fit, Member, Note, Role, Sign};
use super::select::{full_problem, select};
use super::series::{Series, line, observed};
use super::settings::{Fixed, Method, Settings};
use super::smoother::Smoother;
use super::state::{Parameters, State};
use crate::{Error, Result, parallel};

/// From this many steps on, the candidates of one series are worth a thread each.
const PARALLEL_STEPS: usize = 250;

/// Fewer values than this cannot tell how a trend changes.
const ENOUGH_FOR_ALL_ROLES: usize = 7;

/// Fewer values than this cannot tell how fast the level moves.
const ENOUGH_TO_SMOOTH: usize = 4;

/// What a method arrived at.
pub(super) struct Outcome {
    pub members: Vec<Member>,
    pub candidates: Vec<Candidate>,
    pub converged: bool,
}

/// Fits values at even steps, with NaN in the gaps.
///
/// The start state lies before the first step, so leave out any gap at the beginning.
pub fn fit(values: &[f64], settings: &Settings) -> Result<Fit> {
    settings.check()?;
    let series = Series::new(values)?;
    if let Method::Form(form) = settings.method {
        check_positive(values, form)?;
    }
    let mut notes = Vec::new();
    let outcome = if series.lowest == series.highest && settings.fixed.level.is_none() {
        notes.push(if series.observations > 1 {
            Note::Constant
        } else {
            Note::Short
        });
        naive(&series)
    } else {
        let periods = periods(&series, settings, &mut notes)?;
        estimate(series, &periods, settings, &mut notes)?
    };
    if !outcome.converged {
        notes.push(Note::NotConverged);
    }
    // A model that was asked for by name is left to say what its equations say.
    let is_bounded = settings.method == Method::Auto || outcome.members[0].form.is_multiplicative();
    let sign = match is_bounded {
        true if series.lowest >= 0.0 => Sign::NeverNegative,
        true if series.highest <= 0.0 => Sign::NeverPositive,
        _ => Sign::Any,
    };
    Ok(Fit {
        observations: u32::try_from(series.observations).unwrap_or(u32::MAX),
        sign,
        members: outcome.members,
        candidates: outcome.candidates,
        notes,
    })
}

/// Refuses the first value that `form` cannot have produced.
fn check_positive(values: &[f64], form: Form) -> Result<()> {
    let found = || observed(values).find(|(_, value)| *value <= 0.0);
    match form.is_multiplicative().then(found).flatten() {
        Some((row, value)) => Err(Error::Row {
            row,
            message: format!(
                "{value} is not positive, and {form} is multiplicative; use an additive model \
                 such as AAA, or auto"
            ),
        }),
        None => Ok(()),
    }
}

/// The seasons that the series is long enough for.
fn periods(series: &Series, settings: &Settings, notes: &mut Vec<Note>) -> Result<Vec<usize>> {
    let needs_season = match settings.method {
        Method::Form(form) if form.season.is_none() => return Ok(Vec::new()),
        Method::Form(_) | Method::HoltWinters => true,
        Method::Auto | Method::Aicc => settings.fixed.has_season(),
    };
    if let Some(indices) = &settings.fixed.season {
        return Ok(vec![indices.len()]);
    }
    let detected = || detect_periods(series.values);
    let mut periods = settings.periods.clone().unwrap_or_else(detected);
    if needs_season && periods.is_empty() && series.observations >= ENOUGH_FOR_ALL_ROLES {
        return Err(Error::Data(
            "the model is seasonal, but no season was found; give its length with `season`".into(),
        ));
    }
    let asked = periods.len();
    periods.retain(|&period| series.values.len() >= 2 * period && series.observations > period);
    if periods.len() < asked || (needs_season && asked == 0) {
        notes.push(Note::SeasonDropped);
    }
    if settings.fixed.gamma2.is_some() && asked == 1 {
        return Err(Error::Model("two values of gamma need two seasons".into()));
    }
    Ok(periods)
}

/// Runs the method, or a simpler one if the series is too short for it.
fn estimate(
    series: Series,
    periods: &[usize],
    settings: &Settings,
    notes: &mut Vec<Note>,
) -> Result<Outcome> {
    let mut fixed = settings.fixed.clone();
    if periods.is_empty() {
        (fixed.gamma, fixed.gamma2) = (None, None);
    }
    let context = Context::new(series, periods, &fixed);
    let outcome = if settings.method == Method::Auto {
        let is_enough = series.observations >= ENOUGH_FOR_ALL_ROLES;
        is_enough.then(|| combine(&context, &Role::ALL))
    } else {
        let forms = forms(&context, settings.method);
        (!forms.is_empty()).then(|| select(&context, forms))
    };
    if let Some(outcome) = outcome {
        return outcome?.ok_or_else(|| {
            Error::Model(
                "the model breaks down on this series, as its forecasts fall to zero or grow \
                 without bound; use an additive model or auto, and fix fewer parameters"
                    .into(),
            )
        });
    }
    *notes = vec![Note::Short];
    let fixed = Fixed {
        alpha: fixed.alpha,
        ..Fixed::default()
    };
    let context = Context::new(series, &[], &fixed);
    let simpler = match settings.method {
        _ if series.observations < ENOUGH_TO_SMOOTH => None,
        Method::Auto => combine(&context, &[Role::Level, Role::Drift])?,
        _ => select(&context, vec![Form::SIMPLEST])?,
    };
    Ok(simpler.unwrap_or_else(|| naive(&series)))
}

/// The forms that `method` chooses among, as far as the series can support them.
fn forms(context: &Context, method: Method) -> Vec<Form> {
    let series = &context.series;
    let is_wanted = |form: &Form| {
        let effects_agree = form.season.is_none_or(|season| season == form.error);
        let season_as_needed = form.season.is_some() != context.periods.is_empty();
        match method {
            Method::Form(named) => {
                let season = named.season.filter(|_| !context.periods.is_empty());
                *form == Form { season, ..named }
            }
            Method::HoltWinters => {
                form.trend == Trend::Additive && effects_agree && season_as_needed
            }
            // As in R, additive errors do not go with a multiplicative season: the forecast's
            // variance would be infinite.
            Method::Auto | Method::Aicc => {
                (effects_agree || form.error == Effect::Multiplicative)
                    && (form.season.is_none() || season_as_needed)
                    && (series.observations >= ENOUGH_FOR_ALL_ROLES)
            }
        }
    };
    // AICc needs more values than estimation does.
    let is_named = matches!(method, Method::Form(_));
    let spare = if is_named { 0.0 } else { 2.0 };
    let is_supported = |&form: &Form| {
        context.fixed.suits(form)
            && (is_named || series.is_positive() || !form.is_multiplicative())
            && series.observations as f64 > context.size(&full_problem(context, form)) + spare
    };
    Form::ALL
        .into_iter()
        .filter(is_wanted)
        .filter(is_supported)
        .collect()
}

/// The last value goes on. One value alone says nothing of its spread, so its size stands in.
fn naive(series: &Series) -> Outcome {
    let values = observed(series.values);
    let changes = values.clone().zip(values.clone().skip(1));
    let squares =
        changes.map(|((from, before), (to, after))| (after - before).powi(2) / (to - from) as f64);
    let sd = match series.observations {
        1 => series.highest.abs(),
        count => (squares.sum::<f64>() / count as f64).sqrt(),
    };
    let parameters = Parameters {
        alpha: 1.0,
        beta: 0.0,
        gamma: 0.0,
        gamma2: 0.0,
        phi: 1.0,
        rho: 0.0,
    };
    let start = State {
        level: line(values.take(1)).0,
        ..State::default()
    };
    let mut smoother = Smoother::new(Form::SIMPLEST, parameters, &start);
    for &value in series.values {
        smoother.step(value);
    }
    let member = Member {
        role: None,
        form: Form::SIMPLEST,
        weight: 1.0,
        parameters,
        sd,
        end: Some(smoother.state(&start)),
        start,
        estimated: 1.0,
        log_likelihood: None,
        std_errors: Default::default(),
    };
    Outcome {
        members: vec![member],
        candidates: Vec::new(),
        converged: true,
    }
}

/// Fits each candidate, side by side if the series is long, and keeps those that give a result.
pub(super) fn for_each<T: Send, R: Send>(
    context: &Context,
    candidates: Vec<T>,
    fit: impl Fn(T) -> Result<Option<R>> + Sync,
) -> Result<Vec<R>> {
    let results: Result<Vec<_>> = if context.series.values.len() >= PARALLEL_STEPS {
        parallel::map(candidates, fit)
    } else {
        candidates.into_iter().map(fit).collect()
    };
    Ok(results?.into_iter().flatten().collect())
}
