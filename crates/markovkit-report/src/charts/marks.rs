//! Lines, points, bands and bars.

use serde_json::{Value, json};

use super::{BLUE, Chart, faded, label, merged, short};

/// The `values` at `rows`, to nine digits: more would only make the page larger.
pub(crate) fn pick(values: &[f64], rows: &[usize]) -> Value {
    rounded(rows.iter().map(|&row| values[row]))
}

pub(crate) fn rounded(values: impl IntoIterator<Item = f64>) -> Value {
    let round = |value: f64| json!(format!("{value:.8e}").parse::<f64>().ok());
    values.into_iter().map(round).collect()
}

/// plotly's name for the axis at `index`: `y`, `y2`, `y3`...
pub(crate) fn axis(prefix: &str, index: usize) -> String {
    match index {
        0 => prefix.into(),
        _ => format!("{prefix}{}", index + 1),
    }
}

pub(crate) fn on_panel(index: usize, trace: Value) -> Value {
    merged(trace, json!({"yaxis": axis("y", index)}))
}

/// Leaves a trace out of the legend, where an axis or another trace names it already.
pub(crate) fn unlisted(trace: Value) -> Value {
    merged(trace, json!({"showlegend": false}))
}

fn scatter(name: &str, x: &Value, y: Value, style: Value) -> Value {
    let hover = "%{meta}<br>%{x}<br><b>%{y:.6~g}</b><extra></extra>";
    let trace = json!({"type": "scatter", "name": short(name, 28), "meta": label(name), "x": x, "y": y, "hovertemplate": hover});
    merged(trace, style)
}

pub(crate) fn line(name: &str, x: &Value, y: Value, colour: &str) -> Value {
    // A line through one point would draw nothing.
    let mode = if y.as_array().is_some_and(|points| points.len() == 1) {
        "markers"
    } else {
        "lines"
    };
    scatter(
        name,
        x,
        y,
        json!({"mode": mode, "line": {"color": colour, "width": 1.8}, "marker": {"color": colour}}),
    )
}

pub(crate) fn points(name: &str, x: &Value, y: Value, colour: &str) -> Value {
    scatter(
        name,
        x,
        y,
        json!({"mode": "markers", "marker": {"color": colour, "size": 5}}),
    )
}

/// The area between `low` and `high`.
pub(crate) fn band(name: &str, x: &Value, [low, high]: [Value; 2], opacity: f64) -> [Value; 2] {
    let edge = json!({"mode": "lines", "line": {"width": 0, "color": BLUE}, "legendgroup": name});
    let area = json!({"fill": "tonexty", "fillcolor": faded(BLUE, opacity)});
    [
        unlisted(scatter(name, x, low, edge.clone())),
        scatter(name, x, high, merged(edge, area)),
    ]
}

/// Horizontal bars: for each of `names`, one from each of the named and coloured `series`.
pub(crate) fn bars(
    chart: Chart,
    names: &[String],
    series: &[(&str, Vec<f64>, &str)],
    format: &str,
) -> Chart {
    let places = Vec::from_iter(0..names.len());
    let trace = |(name, values, colour): &(&str, Vec<f64>, &str)| {
        json!({
            "type": "bar", "orientation": "h", "name": short(name, 28), "meta": label(name),
            "x": values, "y": places, "marker": {"color": colour},
            "customdata": Vec::from_iter(names.iter().map(|name| label(name))),
            "hovertemplate": format!("%{{customdata}}<br>%{{meta}}: <b>%{{x:{format}}}</b><extra></extra>"),
        })
    };
    let ticks = Vec::from_iter(names.iter().map(|name| short(name, 34)));
    chart.traces(series.iter().map(trace)).layout(json!({
        "height": 130 + names.len() * (14 + 7 * series.len()),
        "showlegend": series.len() > 1,
        "xaxis": {"tickformat": if format.ends_with('%') { "~%" } else { "" }},
        "yaxis": {"tickvals": places, "ticktext": ticks, "autorange": "reversed", "showgrid": false, "ticklabelstandoff": 6},
    }))
}
