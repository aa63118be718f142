//! Pictures of transitions: states on a ring with arrows between them, and a heat map.

use std::collections::HashMap;
use std::f64::consts::{FRAC_PI_2, PI, TAU};

use markovkit::{Result, Table};
use serde_json::{Value, json};

use super::marks::rounded;
use super::{COLOURS, Chart, colour, faded, label, short};
use crate::thin;
use crate::words::{leading, percent};

pub(crate) const IN_DIAGRAM: usize = COLOURS.len();
const IN_HEAT_MAP: usize = 20;
/// Arrows of a lower probability are left out, but for each state's likeliest way out.
const FAINTEST: f64 = 0.05;
/// An arrow whose label would round to nothing.
const NEGLIGIBLE: f64 = 0.0005;
/// With no more states than this, arrows carry their probabilities.
const LABELLED: usize = 4;
const NODE_RADIUS: f64 = 0.13;

type Point = [f64; 2];

/// The transitions among the weightiest states.
pub(crate) struct Transitions {
    names: Vec<String>,
    /// From x to.
    probabilities: Vec<Vec<f64>>,
    all_states: usize,
}

impl Transitions {
    /// From a table of `from`, `to` and `probability`, and every state's name and weight.
    pub fn new(moves: &Table, names: &[String], weights: &[f64]) -> Result<Self> {
        let mut top = thin::largest(weights, IN_HEAT_MAP);
        if names.len() <= IN_DIAGRAM {
            top = (0..names.len()).collect();
        }
        let places: HashMap<&str, usize> = top
            .iter()
            .map(|&state| names[state].as_str())
            .zip(0..)
            .collect();
        let mut probabilities = vec![vec![0.0; top.len()]; top.len()];
        let end = |name| {
            let (codes, names) = moves.to_codes(name)?;
            let places =
                Vec::from_iter(names.iter().map(|name| places.get(name.as_str()).copied()));
            Ok::<_, markovkit::Error>(move |row: usize| *places.get(codes[row] as usize)?)
        };
        let (from, to) = (end("from")?, end("to")?);
        for (row, probability) in moves.to_numbers("probability")?.into_iter().enumerate() {
            if let (Some(from), Some(to)) = (from(row), to(row)) {
                probabilities[from][to] = probability;
            }
        }
        Ok(Self {
            names: top.iter().map(|&state| names[state].clone()).collect(),
            probabilities,
            all_states: names.len(),
        })
    }

    /// The colour that the diagram gives the state called `name`.
    pub fn colour_of(&self, name: &str) -> Option<&'static str> {
        let mut drawn = self.names.iter().take(IN_DIAGRAM);
        drawn.position(|known| known == name).map(colour)
    }

    fn left_out(&self, shown: usize) -> String {
        leading(shown, self.all_states, "states")
    }

    /// A ring keeps every arrow in sight, where a layered layout tangles on the cycles of a chain.
    pub fn diagram(&self) -> Chart {
        let count = self.names.len().min(IN_DIAGRAM);
        let first = if count <= 2 { PI } else { FRAC_PI_2 };
        let angle = |state: usize| first - TAU * state as f64 / count as f64;
        let (mut traces, mut shapes, mut texts) = (Vec::new(), Vec::new(), Vec::new());
        let drawn = self.probabilities[..count]
            .iter()
            .flat_map(|row| &row[..count]);
        let thickest = drawn.copied().fold(0.0, f64::max);
        for (from, row) in self.probabilities.iter().enumerate().take(count) {
            let likeliest = (0..count)
                .filter(|&to| to != from)
                .map(|to| row[to])
                .fold(0.0, f64::max);
            for to in
                (0..count).filter(|&to| row[to] >= NEGLIGIBLE && row[to] >= FAINTEST.min(likeliest))
            {
                let path = if from == to {
                    round_trip(angle(from))
                } else {
                    arc(at(angle(from), 1.0), at(angle(to), 1.0))
                };
                let hover = format!(
                    "{} → {}: <b>{:.1}%</b>",
                    label(&self.names[from]),
                    label(&self.names[to]),
                    100.0 * row[to]
                );
                traces.push(arrow(&path, row[to] / thickest, colour(from), &hover));
                if count <= LABELLED {
                    let [x, y] = if from == to {
                        at(angle(from), 1.58)
                    } else {
                        path[path.len() * 2 / 5]
                    };
                    texts.push(json!({"x": x, "y": y, "text": percent(row[to]), "bgcolor": "rgba(255,255,255,0.85)", "showarrow": false}));
                }
            }
            let [x, y] = at(angle(from), 1.0);
            let [x0, x1, y0, y1] = [
                x - NODE_RADIUS,
                x + NODE_RADIUS,
                y - NODE_RADIUS,
                y + NODE_RADIUS,
            ];
            shapes.push(json!({"type": "circle", "x0": x0, "x1": x1, "y0": y0, "y1": y1, "fillcolor": colour(from), "line": {"width": 0}}));
            texts.push(name_tag(&self.names[from], [x, y], count <= LABELLED));
        }
        let note = "The thicker an arrow, the likelier the move; the least likely are left out.";
        let hidden = |reach: f64| json!({"visible": false, "range": [-reach, reach]});
        Chart::new("State diagram", note.to_owned() + &self.left_out(count)).traces(traces).layout(json!({
            "shapes": shapes, "annotations": texts, "showlegend": false, "height": if count <= 2 { 340 } else { 470 },
            "margin": {"l": 0, "r": 0, "t": 0, "b": 0},
            "xaxis": hidden(1.85),
            "yaxis": super::merged(hidden(match count { ..=2 => 0.8, 3..=LABELLED => 1.9, _ => 1.65 }), json!({"scaleanchor": "x"})),
        }))
    }

    pub fn heat_map(&self) -> Chart {
        let places = Vec::from_iter(0..self.names.len());
        let ticks = Vec::from_iter(self.names.iter().map(|name| short(name, 18)));
        let pairs = |from: &String| {
            Vec::from_iter(
                self.names
                    .iter()
                    .map(|to| format!("{} → {}", label(from), label(to))),
            )
        };
        let axis =
            json!({"tickvals": places, "ticktext": ticks, "showgrid": false, "showline": false});
        let trace = json!({
            "type": "heatmap", "z": self.probabilities, "zmin": 0, "xgap": 1, "ygap": 1,
            "customdata": Vec::from_iter(self.names.iter().map(pairs)),
            "hovertemplate": "%{customdata}: <b>%{z:.1%}</b><extra></extra>",
            "texttemplate": if places.len() <= 8 { "%{z:.0%}" } else { "" },
            "colorscale": [[0.0, "#f4f7fa"], [0.25, "#9cc7e0"], [1.0, "#00436b"]],
            "colorbar": {"tickformat": ".0%", "thickness": 10, "outlinewidth": 0},
        });
        let note = format!(
            "The chance of each next state.{}",
            self.left_out(places.len())
        );
        let layout = json!({"xaxis": axis, "yaxis": super::merged(axis.clone(), json!({"autorange": "reversed"})), "height": if places.len() <= 2 { 340 } else { 470 }, "meta": {"narrowest": 24 * places.len()}});
        Chart::new("Transitions", note)
            .axes("to", "from")
            .traces([trace])
            .layout(layout)
    }
}

/// A state's name: inside its node if it fits there, and else beyond the node's loop and the
/// figure that this may have.
fn name_tag(name: &str, [x, y]: Point, has_figure: bool) -> Value {
    let beyond = if has_figure { 0.32 } else { 0.1 } + 0.42 * y.abs().sqrt();
    let letters = name.chars().count();
    let place = match letters {
        ..=2 => json!({"x": x, "y": y, "font": {"color": "#fff"}}),
        _ if y.abs() > 0.6 => json!({"x": 1.3 * x, "y": y + beyond.copysign(y)}),
        // Beside the ring a name would be cut off on a phone, so those at the sides go below.
        3..=10 => json!({"x": 1.3 * x, "y": y - 0.35}),
        _ => {
            json!({"x": 1.84_f64.copysign(x), "y": y - 0.35, "xanchor": if x < 0.0 { "left" } else { "right" }})
        }
    };
    let text = format!("<b>{}</b>", short(name, 18));
    super::merged(
        place,
        json!({"text": text, "hovertext": label(name), "showarrow": false}),
    )
}

fn at(angle: f64, radius: f64) -> Point {
    [radius * angle.cos(), radius * angle.sin()]
}

fn distance(one: Point, other: Point) -> f64 {
    (one[0] - other[0]).hypot(one[1] - other[1])
}

/// The points of `curve` from 0 to 1 that lie clear of the nodes at `ends`.
fn trace_curve(curve: impl Fn(f64) -> Point, ends: [Point; 2]) -> Vec<Point> {
    let is_clear = |point: &Point| {
        ends.iter()
            .all(|&end| distance(*point, end) > NODE_RADIUS + 0.025)
    };
    (0..=60)
        .map(|step| curve(f64::from(step) / 60.0))
        .filter(is_clear)
        .collect()
}

/// Bends to the left of its direction, so that the arrow back does not hide it.
fn arc(from: Point, to: Point) -> Vec<Point> {
    let [dx, dy] = [to[0] - from[0], to[1] - from[1]];
    let curve = |along: f64| {
        let bend = 0.36 * along * (1.0 - along);
        [
            from[0] + along * dx - bend * dy,
            from[1] + along * dy + bend * dx,
        ]
    };
    trace_curve(curve, [from, to])
}

/// A loop on the outer side of the node at `angle`.
fn round_trip(angle: f64) -> Vec<Point> {
    let centre = at(angle, 1.22);
    let curve = |along: f64| {
        let [x, y] = at(angle + PI - TAU * along, 0.16);
        [centre[0] + x, centre[1] + y]
    };
    trace_curve(curve, [at(angle, 1.0); 2])
}

fn arrow(path: &[Point], weight: f64, colour: &str, hover: &str) -> Value {
    let width = 0.7 + 5.0 * weight;
    let sizes = (1..=path.len()).map(|place| {
        if place == path.len() {
            8.0 + 1.6 * width
        } else {
            0.0
        }
    });
    let colour = faded(colour, 0.65);
    json!({
        "type": "scatter", "mode": "lines+markers", "hovertext": hover, "hoverinfo": "text",
        "x": rounded(path.iter().map(|point| point[0])), "y": rounded(path.iter().map(|point| point[1])),
        "line": {"color": colour, "width": width, "backoff": "auto"},
        "marker": {"color": colour, "opacity": 1, "symbol": "arrow", "angleref": "previous", "size": Vec::from_iter(sizes), "line": {"width": 0}},
    })
}
