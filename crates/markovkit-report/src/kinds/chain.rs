//! Where sequences enter, go and leave, and what leads to the goal.

use markovkit::{Result, Table, TableOptions, Verbs, grouped};
use serde_json::json;

use super::{at, move_names, table};
use crate::charts::diagram::Transitions;
use crate::charts::marks::bars;
use crate::charts::{BLUE, COLOURS, Chart, GREY, Gallery, colour, faded, label, short};
use crate::thin;

/// Rows in a bar chart.
const BARS: usize = 10;

pub(super) fn galleries(model: &dyn Verbs) -> Result<Vec<Gallery>> {
    let top = |name, top| {
        model.table(
            name,
            &TableOptions {
                top,
                ..TableOptions::default()
            },
        )
    };
    let states = top("states", None)?;
    let (names, mut weights) = (states.to_strings("state")?, states.to_numbers("visits")?);
    if weights.iter().any(|visits| visits.is_nan()) {
        weights = states.to_numbers("stationary")?;
    }
    let transitions = Transitions::new(&top("moves", Some(200_000))?, &names, &weights)?;
    let mut charts = vec![transitions.diagram(colour), transitions.heat_map()];
    if let Some(flow) = table(model, "flow")?.filter(|flow| !flow.is_empty()) {
        charts.push(first_steps(&flow)?);
    }
    if model.table_names().contains(&"entries") {
        let ends = [
            (
                "Entries",
                "share of sequences that start here",
                states.to_numbers("entry")?,
            ),
            (
                "Exits",
                "share of sequences that end here",
                shares(&weights, &states.to_numbers("exit")?),
            ),
        ];
        for (title, meaning, shares) in ends
            .iter()
            .filter(|(.., shares)| shares.iter().any(|&share| share > 0.0))
        {
            let mut rows = thin::largest(shares, BARS);
            rows.retain(|&row| shares[row] > 0.0);
            let chart =
                Chart::new(*title, leading(rows.len(), names.len(), "states")).axes(meaning, "");
            charts.push(bars(
                chart,
                &at(&names, &rows),
                &[("share", at(shares, &rows), BLUE)],
                ".1%",
            ));
        }
    }
    if let Some(credit) = table(model, "attribution")? {
        charts.push(attribution(&credit)?);
        charts.push(levers(&top("sensitivity", Some(BARS + 5))?)?);
    }
    Ok(vec![Gallery::of(charts)])
}

fn shares(visits: &[f64], rates: &[f64]) -> Vec<f64> {
    let counts = visits.iter().zip(rates).map(|(visits, rate)| visits * rate);
    let total: f64 = counts.clone().sum();
    counts.map(|count| count / total).collect()
}

fn leading(shown: usize, all: usize, noun: &str) -> String {
    match shown < all {
        true => format!("The leading {shown} of {} {noun}.", grouped(all as u64)),
        false => String::new(),
    }
}

fn first_steps(flow: &Table) -> Result<Chart> {
    let (from, to) = (flow.to_strings("from")?, flow.to_strings("to")?);
    let (steps, exits) = (flow.to_numbers("step")?, flow.to_numbers("exits")?);
    // A node is a step, a state (empty for all others) and whether it is the exit.
    let mut nodes: Vec<(usize, &str, bool)> = Vec::new();
    let mut node = |key| {
        nodes
            .iter()
            .position(|&known| known == key)
            .unwrap_or_else(|| {
                nodes.push(key);
                nodes.len() - 1
            })
    };
    let link = |row: usize| {
        let step = steps[row] as usize;
        (
            node((step, &*from[row], false)),
            node((step + 1, &*to[row], exits[row] == 1.0)),
        )
    };
    let (sources, targets): (Vec<usize>, Vec<usize>) = (0..flow.len()).map(link).unzip();
    let mut named: Vec<&str> = Vec::new();
    let mut paint = |name| {
        colour(
            named
                .iter()
                .position(|&known| known == name)
                .unwrap_or_else(|| {
                    named.push(name);
                    named.len() - 1
                }),
        )
    };
    let looks = nodes
        .iter()
        .map(|&(_, name, is_exit)| match (is_exit, name) {
            (true, _) => ("leave", "#d5dae0"),
            (_, "") => ("other states", GREY),
            _ => (name, paint(name)),
        });
    let (names, colours): (Vec<&str>, Vec<&str>) = looks.unzip();
    let link_colour = |(&source, &target): (&usize, &usize)| {
        faded(
            if nodes[target].2 {
                GREY
            } else {
                colours[source]
            },
            0.22,
        )
    };
    let trace = json!({
        "type": "sankey", "valueformat": ".1%", "textfont": {"size": 11, "shadow": "none"},
        "node": {
            "label": Vec::from_iter(names.iter().map(|name| short(name, 22))), "color": colours,
            "customdata": Vec::from_iter(names.iter().map(|name| label(name))),
            "hovertemplate": "%{customdata}: <b>%{value}</b><extra></extra>",
            "line": {"width": 0}, "thickness": 12, "pad": 12, "align": "left",
        },
        "link": {
            "source": sources, "target": targets, "value": flow.to_numbers("share")?,
            "color": Vec::from_iter(sources.iter().zip(&targets).map(link_colour)),
            "hovertemplate": "%{source.customdata} → %{target.customdata}: <b>%{value}</b><extra></extra>",
        },
    });
    let chart = Chart::new(
        "The first steps",
        "The share of all sequences at each step, left to right, under the model.",
    );
    Ok(chart
        .wide()
        .traces([trace])
        .layout(json!({"height": 440, "meta": {"narrowest": 720}, "margin": {"l": 4, "r": 4}})))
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
        "Credit by removal effect, beside the simple rules. {}",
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
