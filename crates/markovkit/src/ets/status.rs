//! How the fit of each series went, and of all together.

use markovkit_core::ets::{Method, Note};

use super::{Entry, Ets};
use crate::Quality;
use crate::table::plural;

/// `ok`, `simplified`, `not converged` or `failed`.
pub(super) fn status(entry: &Entry) -> &'static str {
    match entry.fit.as_ref().map(|fit| fit.notes().max()) {
        None => "failed",
        Some(None) => "ok",
        Some(Some(Note::NotConverged)) => "not converged",
        Some(Some(_)) => "simplified",
    }
}

/// The reason for a status other than `ok`.
pub(super) fn note(entry: &Entry) -> String {
    let notes = entry
        .fit
        .iter()
        .flat_map(|fit| fit.notes())
        .map(|note| note.to_string());
    notes
        .chain(entry.failure.as_deref().map(String::from))
        .collect::<Vec<_>>()
        .join("; ")
}

/// Sums over the series, which are independent. A single combination among them leaves none.
pub(super) fn quality(model: &Ets) -> Quality {
    let fits = || model.entries.iter().filter_map(|entry| entry.fit.as_ref());
    let totals = fits().try_fold([0.0; 3], |[log_likelihood, aic, bic], fit| {
        let own = fit.unpack().criteria()?;
        Some([
            log_likelihood + own.log_likelihood,
            aic + own.aic,
            bic + own.bic,
        ])
    });
    let converged = fits().all(|fit| fit.notes().all(|note| note != Note::NotConverged));
    Quality {
        log_likelihood: totals.map(|totals| totals[0]),
        aic: totals.map(|totals| totals[1]),
        bic: totals.map(|totals| totals[2]),
        converged: model.model.map(|_| converged),
    }
}

pub(super) fn warnings(model: &Ets) -> Vec<String> {
    let having = |wanted| {
        (0..model.entries.len()).filter(move |&index| status(&model.entries[index]) == wanted)
    };
    let count = |wanted| plural(having(wanted).count() as u64, "series");
    let mut warnings = Vec::from_iter(model.intake.losses());
    if let Some(first) = having("failed").next() {
        warnings.push(format!(
            "{} could not be fitted. The first is {}.",
            count("failed"),
            model.failure(first)
        ));
    }
    if having("not converged").next().is_some() {
        warnings.push(format!(
            "The search ran out of iterations for {}.",
            count("not converged")
        ));
    }
    // `auto` promises no particular model, so a simpler one is no surprise there.
    let is_named = model.model.is_some_and(|asked| asked.0 != Method::Auto);
    if let Some(first) = having("simplified").next().filter(|_| is_named) {
        let (count, reason) = (count("simplified"), note(&model.entries[first]));
        warnings.push(format!("A simpler model was fitted to {count}: {reason}."));
    }
    warnings
}
