//! The named tables of a model.

use markovkit_core::ets::{Accuracy, Backtest, Criteria, Fit, Form, Member, Quantity, Role, Trend};
use markovkit_core::job;

use super::Ets;
use super::status::{note, status};
use crate::labels::Interner;
use crate::{Result, Table};

/// A column of text with few distinct values.
#[derive(Default)]
struct Words {
    known: Interner,
    codes: Vec<u32>,
}

impl Words {
    fn push(&mut self, word: &str) {
        self.codes.push(self.known.intern(word));
    }

    fn add_to(self, table: Table, name: &str) -> Table {
        table.coded(
            name,
            Table::codes(self.codes),
            Table::labels(self.known.labels()),
        )
    }
}

/// Calls `visit` with each fitted series' number and fit.
pub(super) fn each_fit(model: &Ets, mut visit: impl FnMut(usize, &Fit)) -> Result<()> {
    for (index, entry) in model.entries.iter().enumerate() {
        job::checkpoint()?;
        entry.fit.iter().for_each(|fit| visit(index, &fit.unpack()));
    }
    Ok(())
}

/// A form's code, or `combination`.
fn model_name(fit: &Fit) -> String {
    fit.single()
        .map_or_else(|| "combination".into(), |member| member.form.to_string())
}

pub(super) fn member_name(role: Option<Role>, form: Form) -> String {
    role.map_or_else(|| form.to_string(), |role| role.name().into())
}

/// A row for each series.
pub(super) fn series(model: &Ets) -> Result<Table> {
    let [mut statuses, mut models, mut seasons, mut steps, mut notes] = <[Words; 5]>::default();
    let (mut observations, mut criteria) = (Vec::new(), Vec::new());
    for entry in model.entries.iter() {
        job::checkpoint()?;
        let fit = entry.fit.as_ref().map(|fit| fit.unpack());
        let periods = fit
            .iter()
            .flat_map(Fit::periods)
            .map(|period| period.to_string());
        statuses.push(status(entry));
        models.push(&fit.as_ref().map(model_name).unwrap_or_default());
        seasons.push(&periods.collect::<Vec<_>>().join(","));
        steps.push(
            &entry
                .calendar
                .map(|calendar| calendar.step.to_string())
                .unwrap_or_default(),
        );
        notes.push(&note(entry));
        observations.push(fit.as_ref().map_or(0, |fit| fit.observations.into()));
        criteria.push(fit.and_then(|fit| fit.criteria()));
    }
    let figures = |figure: fn(&Criteria) -> f64| {
        let figures = criteria
            .iter()
            .map(|criteria| criteria.as_ref().map(figure));
        figures
            .map(|figure| figure.filter(|x| x.is_finite()).unwrap_or(f64::NAN))
            .collect()
    };
    let table = models.add_to(statuses.add_to(Table::new(), "status"), "model");
    let table = steps.add_to(seasons.add_to(table, "season"), "every");
    let table = table
        .integers("observations", observations)
        .numbers(
            "log_likelihood",
            figures(|criteria| criteria.log_likelihood),
        )
        .numbers("aic", figures(|criteria| criteria.aic))
        .numbers("aicc", figures(|criteria| criteria.aicc))
        .numbers("bic", figures(|criteria| criteria.bic));
    Ok(model
        .keys(0..model.entries.len())
        .beside(notes.add_to(table, "note")))
}

/// The name, value and standard error of each number of a member, its seasonal indices aside.
pub(super) fn main_parameters(member: &Member) -> impl Iterator<Item = (&'static str, f64, f64)> {
    let (rates, start, trend) = (member.parameters, &member.start, member.form.trend);
    let error = |quantity| {
        member
            .std_errors
            .get(&quantity)
            .copied()
            .unwrap_or(f64::NAN)
    };
    let rows = [
        (true, "alpha", rates.alpha, error(Quantity::Alpha)),
        (
            trend != Trend::None,
            "beta",
            rates.beta,
            error(Quantity::Beta),
        ),
        (
            !start.seasons.is_empty(),
            "gamma",
            rates.gamma,
            error(Quantity::Gamma),
        ),
        (
            start.seasons.len() > 1,
            "gamma2",
            rates.gamma2,
            error(Quantity::Gamma2),
        ),
        (
            trend == Trend::Damped,
            "phi",
            rates.phi,
            error(Quantity::Phi),
        ),
        (rates.rho != 0.0, "rho", rates.rho, f64::NAN),
        (true, "sd", member.sd, f64::NAN),
        (
            true,
            "initial_level",
            start.level,
            error(Quantity::InitialLevel),
        ),
        (
            trend != Trend::None,
            "initial_trend",
            start.trend,
            error(Quantity::InitialTrend),
        ),
    ];
    rows.into_iter()
        .filter(|row| row.0)
        .map(|(_, name, value, error)| (name, value, error))
}

/// A row for each number of each member.
pub(super) fn parameters(model: &Ets) -> Result<Table> {
    let (mut series, mut estimates, mut errors) = (Vec::new(), Vec::new(), Vec::new());
    let (mut names, mut members) = (Words::default(), Words::default());
    each_fit(model, |index, fit| {
        for member in &fit.members {
            let member_name = member_name(member.role, member.form);
            let mut row = |name: &str, estimate, error| {
                series.push(index);
                names.push(name);
                estimates.push(estimate);
                errors.push(error);
                members.push(&member_name);
            };
            main_parameters(member).for_each(|(name, estimate, error)| row(name, estimate, error));
            for (season, indices) in ["initial_season", "initial_season2"]
                .iter()
                .zip(&*member.start.seasons)
            {
                for (step, &value) in (1..).zip(indices) {
                    row(&format!("{season}_{step}"), value, f64::NAN);
                }
            }
        }
    })?;
    let table = names
        .add_to(Table::new(), "name")
        .numbers("estimate", estimates)
        .numbers("std_error", errors);
    Ok(model
        .keys(series.into_iter())
        .beside(members.add_to(table, "member")))
}

/// A row for each model that was tried.
pub(super) fn selection(model: &Ets) -> Result<Table> {
    let (mut series, mut forms, mut members) = (Vec::new(), Words::default(), Words::default());
    let (mut aiccs, mut penalties, mut weights) = (Vec::new(), Vec::new(), Vec::new());
    each_fit(model, |index, fit| {
        let tried = fit
            .candidates
            .iter()
            .map(|candidate| (candidate.role, candidate.form, candidate.score));
        let unopposed = fit.members.iter().filter(|_| fit.candidates.is_empty());
        for (role, form, score) in
            tried.chain(unopposed.map(|member| (member.role, member.form, f64::NAN)))
        {
            let kept = fit
                .members
                .iter()
                .find(|member| (member.role, member.form) == (role, form));
            series.push(index);
            members.push(&member_name(role, form));
            forms.push(&form.to_string());
            aiccs.push(if role.is_none() { score } else { f64::NAN });
            penalties.push(if role.is_none() { f64::NAN } else { score });
            weights.push(kept.map_or(0.0, |member| member.weight));
        }
    })?;
    let table = forms.add_to(members.add_to(Table::new(), "member"), "model");
    let table = table
        .numbers("aicc", aiccs)
        .numbers("penalty", penalties)
        .numbers("weight", weights);
    Ok(model.keys(series.into_iter()).beside(table))
}

/// A figure from the errors and the unit of MASE.
type Measure = fn(&Accuracy, f64) -> f64;

/// The figures by which forecasts are judged.
pub(super) const MEASURES: [(&str, Measure); 5] = [
    ("mae", |errors, _| errors.mae),
    ("rmse", |errors, _| errors.mse.sqrt()),
    ("smape", |errors, _| errors.smape),
    ("mase", |errors, scale| {
        if scale > 0.0 {
            errors.mae / scale
        } else {
            f64::NAN
        }
    }),
    ("coverage_95", |errors, _| errors.coverage_95),
];

/// A row for each series, with the model's errors beside those of the seasonal naive forecast.
pub(super) fn backtest(model: &Ets) -> Table {
    let entries = model.entries.iter().enumerate();
    let tested = entries.filter_map(|(index, entry)| Some((index, entry.backtest.as_deref()?)));
    let (series, tests): (Vec<usize>, Vec<&Backtest>) = tested.unzip();
    let mut table = Table::new().integers(
        "forecasts",
        tests.iter().map(|test| test.forecasts as i64).collect(),
    );
    for (name, measure) in MEASURES {
        let own = tests.iter().map(|test| measure(&test.model, test.scale));
        let naive = tests
            .iter()
            .map(|test| measure(&test.seasonal_naive, test.scale));
        table = table
            .numbers(name, own.collect())
            .numbers(format!("naive_{name}"), naive.collect());
    }
    model.keys(series.into_iter()).beside(table)
}
