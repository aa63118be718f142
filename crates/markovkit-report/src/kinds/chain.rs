//! Where sequences enter, go and leave, and what leads to the goal.

use markovkit::{Result, Table, TableOptions, Verbs};

use super::{Story, at, move_names, table};
use crate::charts::diagram::{IN_DIAGRAM, Transitions};
use crate::charts::flow::first_steps;
use crate::charts::marks::bars;
use crate::charts::{BLUE, COLOURS, Chart, Gallery};
use crate::thin;
use crate::words::{leading, percent, quoted, rough};

/// Rows in a bar chart.
const BARS: usize = 10;
/// The least elasticity that is worth a sentence.
const NOTABLE: f64 = 0.01;

pub(super) fn story(model: &dyn Verbs) -> Result<Story> {
    let states = model.table("states", &TableOptions::default())?;
    let (names, mut visits) = (states.to_strings("state")?, states.to_numbers("visits")?);
    let mut findings = Vec::new();
    if visits.iter().any(|visits| visits.is_nan()) {
        visits = states.to_numbers("stationary")?;
        findings.extend(foremost(
            "In the long run, most time is spent in",
            &names,
            &visits,
        ));
    }
    let moves = model.table("moves", &TableOptions::default())?;
    findings.extend(commonest_move(&moves)?);
    let transitions = Transitions::new(&moves, &names, &with_goals(visits.clone(), &states))?;
    let mut charts = vec![transitions.diagram(), transitions.heat_map()];
    if let Some(flow) = table(model, "flow")?.filter(|flow| !flow.is_empty()) {
        charts.push(first_steps(&flow, |name| transitions.colour_of(name))?);
    }
    if model.table_names().contains(&"entries") {
        let exits = shares(&visits, &states.to_numbers("exit")?);
        for (title, verb, shares) in [
            ("Entries", "start", states.to_numbers("entry")?),
            ("Exits", "end", exits),
        ] {
            findings.extend(foremost(
                &format!("Sequences most often {verb} at"),
                &names,
                &shares,
            ));
            charts.extend(ends(title, verb, &names, &shares));
        }
    }
    let mut findings = vec![findings.join(" ")];
    if let Some(credit) = table(model, "attribution")?.filter(|credit| !credit.is_empty()) {
        let top = TableOptions {
            top: Some(2 * BARS),
            ..TableOptions::default()
        };
        let sensitivity = model.table("sensitivity", &top)?;
        findings.push(causes(&credit, &sensitivity)?);
        charts.extend([attribution(&credit)?, levers(&sensitivity)?]);
    }
    Ok(Story {
        findings,
        galleries: vec![Gallery::of(charts)],
    })
}

/// Lifts a rarely reached goal to the last place in the diagram.
fn with_goals(mut visits: Vec<f64>, states: &Table) -> Vec<f64> {
    let steps = states.to_numbers("steps_to_goal").unwrap_or_default();
    let ranks = thin::largest(&visits, IN_DIAGRAM);
    if let (Some(goal), Some(&last)) = (steps.iter().position(|&steps| steps == 0.0), ranks.last())
    {
        visits[goal] = visits[goal].max(visits[last].next_up());
    }
    visits
}

fn shares(visits: &[f64], rates: &[f64]) -> Vec<f64> {
    let counts = visits.iter().zip(rates).map(|(visits, rate)| visits * rate);
    let total: f64 = counts.clone().sum();
    counts.map(|count| count / total).collect()
}

/// The states with the `most` largest shares, of those that have any.
fn largest(shares: &[f64], most: usize) -> Vec<usize> {
    let mut rows = thin::largest(shares, most);
    rows.retain(|&row| shares[row] > 0.0);
    rows
}

fn foremost(opening: &str, names: &[String], shares: &[f64]) -> Option<String> {
    let name = |row: usize| format!("{} ({})", quoted(&names[row]), percent(shares[row]));
    let named = Vec::from_iter(largest(shares, 2).into_iter().map(name));
    (!named.is_empty()).then(|| format!("{opening} {}.", named.join(", then ")))
}

fn commonest_move(moves: &Table) -> Result<Option<String>> {
    let top = moves.clone().take(&largest(&moves.to_numbers("count")?, 1));
    let (from, to) = (
        top.to_strings("from")?.concat(),
        top.to_strings("to")?.concat(),
    );
    Ok(top.to_numbers("probability")?.first().map(|&share| {
        let (from, to, share) = (quoted(&from), quoted(&to), percent(share));
        format!(
            "The commonest move is from {from} to {to}, which is {share} of the moves from there."
        )
    }))
}

fn causes(credit: &Table, sensitivity: &Table) -> Result<String> {
    let effects = credit.to_numbers("removal_effect")?;
    let mut text = String::new();
    if let [row] = largest(&effects, 1)[..] {
        let (state, lost) = (
            quoted(&super::cell(credit, "state", row)?),
            percent(effects[row]),
        );
        text += &format!(
            "The goal depends most on {state}: without it, {lost} of the conversions would be lost. "
        );
    }
    let elasticities = sensitivity.to_numbers("elasticity")?;
    if let [row] = largest(&elasticities, 1)[..]
        && elasticities[row] >= NOTABLE
    {
        let [from, to] = ["from", "to"].map(|end| super::cell(sensitivity, end, row));
        let (from, to, gain) = (quoted(&from?), quoted(&to?), rough(elasticities[row]));
        text += &format!(
            "If the move from {from} to {to} were made 1% more often, the model expects {gain}% more conversions."
        );
    }
    Ok(text)
}

fn ends(title: &str, verb: &str, names: &[String], shares: &[f64]) -> Option<Chart> {
    let rows = largest(shares, BARS);
    let all = shares.iter().filter(|&&share| share > 0.0).count();
    let chart = Chart::new(title, leading(rows.len(), all, "states"));
    let chart = chart.axes(&format!("share of sequences that {verb} here"), "");
    (all > 0).then(|| {
        bars(
            chart,
            &at(names, &rows),
            &[("share", at(shares, &rows), BLUE)],
            ".1%",
        )
    })
}

fn attribution(credit: &Table) -> Result<Chart> {
    let rows = thin::largest(&credit.to_numbers("conversions")?, BARS);
    let rules = [
        ("removal effect", "conversions"),
        ("first touch", "first_touch"),
        ("last touch", "last_touch"),
        ("linear", "linear"),
    ];
    let series = rules
        .into_iter()
        .zip(COLOURS)
        .map(|((name, column), colour)| Ok((name, at(&credit.to_numbers(column)?, &rows), colour)));
    let note = format!(
        "Credit by removal effect, beside the simple rules.{}",
        leading(rows.len(), credit.len(), "states")
    );
    let chart = Chart::new("Attribution", note).axes("conversions", "");
    Ok(bars(
        chart,
        &at(&credit.to_strings("state")?, &rows),
        &series.collect::<Result<Vec<_>>>()?,
        ",.1f",
    ))
}

fn levers(sensitivity: &Table) -> Result<Chart> {
    let note = "How much conversions would change if a move were made 1% more often. This is the model's answer, not a causal one.";
    let chart =
        Chart::new("The transitions that matter most", note).axes("change in conversions", "");
    let effects = sensitivity
        .to_numbers("elasticity")?
        .iter()
        .map(|percent| percent / 100.0)
        .collect();
    Ok(bars(
        chart,
        &move_names(sensitivity)?,
        &[("change", effects, BLUE)],
        "+.3%",
    ))
}
