//! Charts as the JSON that plotly.js draws, and the few marks that all kinds share.

pub(crate) mod diagram;
pub(crate) mod flow;
pub(crate) mod marks;

use serde_json::{Value, json};

/// Okabe and Ito's colours, which people with any common colour blindness can tell apart.
pub(crate) const COLOURS: [&str; 8] = [
    "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8c7a00", "#333333",
];
pub(crate) const BLUE: &str = COLOURS[0];
pub(crate) const RED: &str = COLOURS[5];
pub(crate) const GREY: &str = "#9aa3ad";

pub(crate) fn colour(index: usize) -> &'static str {
    COLOURS[index % COLOURS.len()]
}

/// `colour` with an opacity from 0 to 1.
pub(crate) fn faded(colour: &str, opacity: f64) -> String {
    let channel = |at: usize| u8::from_str_radix(&colour[at..at + 2], 16).unwrap_or(0);
    format!(
        "rgba({},{},{},{opacity})",
        channel(1),
        channel(3),
        channel(5)
    )
}

/// A user's text for a chart. plotly.js reads tags in every text, links among them, and fills in
/// `%{...}`.
pub(crate) fn label(text: &str) -> String {
    markovkit::printable(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace("%{", "&#37;{")
}

/// A [`label`] of at most `most` characters.
pub(crate) fn short(text: &str, most: usize) -> String {
    label(&crate::words::shortened(text, most))
}

/// One picture.
pub(crate) struct Chart {
    pub title: String,
    /// How to read it, and what it leaves out.
    pub note: String,
    /// Whether it needs the page's whole width.
    is_wide: bool,
    traces: Vec<Value>,
    layout: Value,
}

impl Chart {
    pub fn new(title: impl Into<String>, note: impl Into<String>) -> Self {
        Self {
            title: title.into(),
            note: note.into(),
            is_wide: false,
            traces: Vec::new(),
            layout: json!({}),
        }
    }

    pub fn wide(self) -> Self {
        Self {
            is_wide: true,
            ..self
        }
    }

    pub fn axes(self, x: &str, y: &str) -> Self {
        self.layout(json!({"xaxis": {"title": {"text": short(x, 50)}}, "yaxis": {"title": {"text": short(y, 36)}}}))
    }

    pub fn traces(mut self, traces: impl IntoIterator<Item = Value>) -> Self {
        self.traces.extend(traces);
        self
    }

    /// Merges `settings` into the layout.
    pub fn layout(mut self, settings: Value) -> Self {
        self.layout = merged(self.layout, settings);
        self
    }

    /// Stacks panels that share the time axis. Each has a name and a share of the height, and
    /// takes the traces that are [`marks::on_panel`] its position.
    pub fn panels(mut self, time: &str, panels: &[(&str, f64)]) -> Self {
        let (total, gap) = (panels.iter().map(|(_, share)| share).sum::<f64>(), 0.03);
        let mut top = 1.0;
        for (index, (name, share)) in panels.iter().enumerate() {
            let bottom = (top - share / total).max(0.0);
            let domain = [
                bottom + if index + 1 < panels.len() { gap } else { 0.0 },
                top,
            ];
            let axis = json!({"title": {"text": short(name, 24)}, "domain": domain});
            self = self.layout(json!({marks::axis("yaxis", index): axis}));
            top = bottom;
        }
        let anchor = marks::axis("y", panels.len() - 1);
        let xaxis = json!({"title": {"text": label(time)}, "anchor": anchor});
        self.wide()
            .layout(json!({"xaxis": xaxis, "height": 110.0 + 130.0 * total}))
    }

    fn to_json(&self) -> Value {
        json!({"title": self.title, "note": self.note.trim(), "wide": self.is_wide, "data": self.traces, "layout": self.layout})
    }
}

pub(crate) fn merged(base: Value, more: Value) -> Value {
    match (base, more) {
        (Value::Object(mut base), Value::Object(more)) => {
            for (key, value) in more {
                let old = base.remove(&key).unwrap_or_default();
                base.insert(key, merged(old, value));
            }
            base.into()
        }
        (_, more) => more,
    }
}

/// Sets of charts, of which the reader sees one at a time.
#[derive(Default)]
pub(crate) struct Gallery {
    pub views: Vec<(String, Vec<Chart>)>,
    /// What the names of the sets are, such as "store".
    pub noun: String,
    /// Which sets there are, if not all.
    pub note: String,
}

impl Gallery {
    /// Charts with no alternative.
    pub fn of(charts: impl IntoIterator<Item = Chart>) -> Self {
        Self {
            views: vec![(String::new(), Vec::from_iter(charts))],
            ..Self::default()
        }
    }

    pub fn is_empty(&self) -> bool {
        self.views.iter().all(|(_, charts)| charts.is_empty())
    }

    /// Only the first chart of each set.
    pub fn first_chart(mut self) -> Self {
        self.views
            .iter_mut()
            .for_each(|(_, charts)| charts.truncate(1));
        self
    }

    pub fn to_json(&self) -> Value {
        let charts = |charts: &[Chart]| Vec::from_iter(charts.iter().map(Chart::to_json));
        self.views
            .iter()
            .map(|(_, view)| json!(charts(view)))
            .collect()
    }
}
