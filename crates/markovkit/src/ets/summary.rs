//! What a model says of itself.

use std::collections::BTreeMap;

use markovkit_core::ets::{Backtest, Effect, Fit, Form, Role, Trend};

use super::Ets;
use super::status::{note, status};
use super::tables::{MEASURES, each_fit, main_parameters, member_name};
use crate::table::{grouped, number, plural};
use crate::{Result, Section, Summary, Table};

/// The rows that a summary shows of a table with one for each series.
const SHOWN: usize = 10;

pub(super) fn summary(model: &Ets) -> Result<Summary> {
    let only = model.entries[0]
        .fit
        .as_ref()
        .filter(|_| model.entries.len() == 1);
    let mut summary = match only {
        Some(fit) => of_one(model, &fit.unpack()),
        None => of_many(model)?,
    };
    let tests: Vec<&Backtest> = model
        .entries
        .iter()
        .filter_map(|entry| entry.backtest.as_deref())
        .collect();
    if !tests.is_empty() {
        let forecasts = plural(
            tests
                .iter()
                .map(|test| test.forecasts)
                .fold(0, u64::saturating_add),
            "forecast",
        );
        let over = if only.is_some() {
            ""
        } else {
            ", mean over series"
        };
        summary = summary.table(
            &format!("Backtest of {forecasts}{over}"),
            mean_errors(&tests),
            2,
        );
    }
    Ok(if model.model.is_some() {
        summary.intake(&model.intake)
    } else {
        summary
    })
}

fn of_one(model: &Ets, fit: &Fit) -> Summary {
    let (entry, column) = (&model.entries[0], model.column_names()[0]);
    let mut facts = Vec::new();
    if fit.observations > 0 {
        facts.push(plural(fit.observations.into(), "value"));
    }
    facts.extend(
        entry
            .calendar
            .map(|calendar| format!("one every {}", calendar.step)),
    );
    facts.push(match fit.periods()[..] {
        [short, long] => format!("seasons of {short} and {long}"),
        [period] => format!("a season of {period}"),
        _ => "no season".into(),
    });
    let remark = Some(note(entry)).filter(|note| !note.is_empty());
    let summary = Summary::new(format!(
        "Exponential smoothing of {column}: {}",
        facts.join(", ")
    ))
    .text(remark.map_or_else(String::new, |note| format!("Note: {note}.")));
    let Some(member) = fit.single() else {
        let members = fit.members.iter();
        let table = Table::new()
            .text(
                "member",
                members
                    .clone()
                    .map(|member| member_name(member.role, member.form)),
            )
            .text(
                "model",
                members.clone().map(|member| member.form.to_string()),
            )
            .numbers(
                "weight",
                members
                    .clone()
                    .map(|member| rounded(member.weight))
                    .collect(),
            )
            .numbers(
                "alpha",
                members
                    .clone()
                    .map(|member| rounded(member.parameters.alpha))
                    .collect(),
            )
            .text(
                "assumes",
                members.map(|member| member.role.map_or("", assumption)),
            );
        return summary.table("The forecast is a weighted mean of", table, usize::MAX);
    };
    let among = match fit.candidates.len() {
        0 | 1 => String::new(),
        count => format!(" It has the lowest AICc of {count} models."),
    };
    let rows: Vec<_> = main_parameters(member).collect();
    let table = Table::new()
        .text("name", rows.iter().map(|row| row.0))
        .numbers("estimate", rows.iter().map(|row| row.1).collect())
        .numbers("std_error", rows.iter().map(|row| row.2).collect());
    let criteria = fit.criteria().map_or_else(String::new, |criteria| {
        let [log_likelihood, aic, aicc, bic] = [
            criteria.log_likelihood,
            criteria.aic,
            criteria.aicc,
            criteria.bic,
        ]
        .map(number);
        format!("Log-likelihood {log_likelihood}. On R's scale: AIC {aic}, AICc {aicc}, BIC {bic}.")
    });
    summary
        .text(format!(
            "The model is {}: {}.{among}",
            member.form,
            in_words(member.form)
        ))
        .table("Parameters", table, usize::MAX)
        .paragraph(Section::Detail, criteria)
}

fn of_many(model: &Ets) -> Result<Summary> {
    let count = model.entries.len();
    let mut statuses: BTreeMap<&str, u64> = BTreeMap::new();
    model
        .entries
        .iter()
        .for_each(|entry| *statuses.entry(status(entry)).or_default() += 1);
    let statuses = ["ok", "simplified", "not converged", "failed"]
        .into_iter()
        .filter_map(|name| Some(format!("{} {name}", grouped(*statuses.get(name)?))));
    let title = format!(
        "Exponential smoothing of {}: {}",
        plural(count as u64, "series"),
        statuses.collect::<Vec<_>>().join(", ")
    );

    let (mut members, mut seasons): (BTreeMap<String, (i64, f64)>, BTreeMap<_, u64>) =
        Default::default();
    let mut fitted = 0.0;
    each_fit(model, |_, fit| {
        fitted += 1.0;
        *seasons.entry(fit.periods()).or_default() += 1;
        for member in &fit.members {
            let (series, weight) = members
                .entry(member_name(member.role, member.form))
                .or_default();
            (*series, *weight) = (*series + 1, *weight + member.weight);
        }
    })?;
    let mut seasons = Vec::from_iter(seasons);
    seasons.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    let seasons = seasons
        .iter()
        .take(5)
        .map(|(periods, count)| match periods[..] {
            [short, long] => format!("{short} and {long} in {}", grouped(*count)),
            [period] => format!("{period} in {}", grouped(*count)),
            _ => format!("none in {}", grouped(*count)),
        });
    let mut members = Vec::from_iter(members);
    members.sort_by(|a, b| b.1.1.total_cmp(&a.1.1));
    let members = Table::new()
        .text("member", members.iter().map(|(name, _)| name))
        .integers(
            "series",
            members.iter().map(|(_, (series, _))| *series).collect(),
        )
        .numbers(
            "mean_weight",
            members
                .iter()
                .map(|(_, (_, weight))| rounded(weight / fitted))
                .collect(),
        );
    let summary = Summary::new(title)
        .paragraph(
            Section::Detail,
            format!(
                "Commonest seasons: {}.",
                seasons.collect::<Vec<_>>().join("; ")
            ),
        )
        .table("What went into the forecasts", members, SHOWN);

    let indices = (0..count)
        .filter(|&index| status(&model.entries[index]) != "ok")
        .take(SHOWN);
    let troubled: Vec<_> = indices.clone().map(|index| &model.entries[index]).collect();
    if troubled.is_empty() {
        return Ok(summary);
    }
    let notes = Table::new()
        .text("status", troubled.iter().map(|entry| status(entry)))
        .text("note", troubled.iter().map(|entry| note(entry)));
    Ok(summary.table(
        "Series with a note (the series table has them all)",
        model.keys(indices).beside(notes),
        SHOWN,
    ))
}

fn mean_errors(tests: &[&Backtest]) -> Table {
    let mean = |figure: &dyn Fn(&Backtest) -> f64| {
        let figures = tests
            .iter()
            .map(|test| figure(test))
            .filter(|figure| !figure.is_nan());
        figures.clone().sum::<f64>() / figures.count() as f64
    };
    let table = Table::new().text("forecast", ["model", "seasonal naive"]);
    MEASURES.into_iter().fold(table, |table, (name, measure)| {
        let own = mean(&|test| measure(&test.model, test.scale));
        table.numbers(
            name,
            vec![own, mean(&|test| measure(&test.seasonal_naive, test.scale))],
        )
    })
}

fn rounded(share: f64) -> f64 {
    (share * 1000.0).round() / 1000.0
}

fn assumption(role: Role) -> &'static str {
    match role {
        Role::Level => "no trend",
        Role::Theta => "half the long-run slope (the Theta method)",
        Role::Drift => "the mean change so far",
        Role::Damped => "a trend that fades",
        Role::DampedAhead => "a trend that fades, fitted several steps ahead",
        Role::Trend => "a trend that lasts",
    }
}

fn in_words(form: Form) -> String {
    let effect = |effect| match effect {
        Effect::Additive => "additive",
        Effect::Multiplicative => "multiplicative",
    };
    let trend = match form.trend {
        Trend::None => "no",
        Trend::Additive => "additive",
        Trend::Damped => "damped",
    };
    format!(
        "{} errors, {trend} trend, {} season",
        effect(form.error),
        form.season.map_or("no", effect)
    )
}
