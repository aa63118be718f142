//! The first steps of a chain's sequences, as a Sankey diagram.

use markovkit::{Result, Table};
use serde_json::json;

use super::{Chart, GREY, faded, label, short};

/// From the table `flow`. `colour_of` gives the states that have one their colour.
pub(crate) fn first_steps(
    flow: &Table,
    colour_of: impl Fn(&str) -> Option<&'static str>,
) -> Result<Chart> {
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
    let looks = nodes
        .iter()
        .map(|&(_, name, is_exit)| match (is_exit, name) {
            (true, _) => ("(end)", "#d5dae0"),
            (_, "") => ("(others)", GREY),
            _ => (name, colour_of(name).unwrap_or("#66727f")),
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
