//! What a fit's user should be told.

use markovkit_core::hmm::Fit;
use markovkit_io::names::{list, quoted};

use super::HmmOptions;
use super::layout::Layout;
use super::record::Candidate;
use super::survey::Survey;
use super::task::MOST_TRIED;

/// A state with fewer rows and a smaller share than these is hardly used.
const FEW_ROWS: (f64, f64) = (5.0, 0.05);

pub(super) fn warnings(
    fit: &Fit,
    names: &[String],
    options: &HmmOptions,
) -> impl Iterator<Item = String> + use<> {
    let named = |states: &[usize]| {
        let names: Vec<_> = states.iter().map(|state| &names[*state]).collect();
        (!names.is_empty()).then(|| {
            format!(
                "{} {}",
                if names.len() == 1 { "state" } else { "states" },
                list(&names)
            )
        })
    };
    let total: f64 = fit.occupancy.iter().sum();
    let unused =
        (0..names.len()).filter(|state| fit.occupancy[*state] < FEW_ROWS.0.min(FEW_ROWS.1 * total));
    let twins = (fit.converged && options.init.is_none())
        .then(|| fit.model.parameters().twins())
        .flatten();
    [
        (!fit.converged).then(|| format!("The fit did not converge in {} iterations; raise --max-iterations.", fit.iterations)),
        named(&fit.floored).map(|states| {
            format!("The variance is held at its floor in {states}: values repeat there, or columns follow from each other.")
        }),
        named(&unused.collect::<Vec<_>>()).map(|states| format!("The data leaves {states} all but unused; it may not support so many states.")),
        twins.and_then(|pair| named(&<[_; 2]>::from(pair))).map(|states| {
            format!("The data looks the same in {states}, so one is as good as unused; it may not support so many states.")
        }),
    ]
    .into_iter()
    .flatten()
}

pub(super) fn advice(
    layout: &Layout,
    survey: &Survey,
    states: usize,
    selection: &[Candidate],
    options: &HmmOptions,
) -> Vec<String> {
    let suggest_poisson = |column: &usize| {
        let name = &layout.columns[*column];
        let choice = match layout.columns.len() {
            1 => String::new(),
            _ => format!("{name}="),
        };
        format!(
            "Column {} looks like counts: for a Poisson model, use --emission {choice}poisson. If the numbers are only codes, use categorical.",
            quoted(name)
        )
    };
    let mut advice: Vec<_> = survey.counts.iter().map(suggest_poisson).collect();
    let most = selection.iter().map(|candidate| candidate.states).max();
    if selection.len() > 1
        && most == Some(states)
        && (options.states.is_some() || most == Some(MOST_TRIED))
    {
        advice.push(
            "The BIC is lowest at the most states that were tried; more may fit better still."
                .into(),
        );
    }
    advice
}
