//! The hidden states behind the data, and what each looks like.

mod distributions;
mod over_time;

use markovkit::{Data, Result, Table, Verbs};
use serde_json::json;

use self::distributions::Distributions;
use super::{Story, at, table};
use crate::charts::diagram::{IN_DIAGRAM, Transitions};
use crate::charts::marks::{line, pick, points};
use crate::charts::{BLUE, Chart, Gallery, RED, merged};
use crate::thin;
use crate::words::{leading, percent, quoted, rough};

/// Measured columns that are drawn over time.
const COLUMNS: usize = 3;

/// The states that get a colour: all, or the most visited.
struct States {
    names: Vec<String>,
    shares: Vec<f64>,
    durations: Vec<f64>,
    note: String,
}

impl States {
    fn title(&self, state: usize) -> String {
        let name = &self.names[state];
        if name.parse::<f64>().is_ok() {
            format!("state {name}")
        } else {
            name.clone()
        }
    }

    /// How a sentence names a state.
    fn mention(&self, state: usize) -> String {
        let name = &self.names[state];
        if name.parse::<f64>().is_ok() {
            name.clone()
        } else {
            quoted(name)
        }
    }

    fn describe(&self, state: usize, looks: &str) -> String {
        let stay = match self.durations[state] {
            rows @ ..1e9 => format!("lasts about {} rows at a time", rough(rows)),
            _ => "is never left".into(),
        };
        let (name, share) = (self.mention(state), percent(self.shares[state]));
        format!("State {name} holds {share} of the rows, and {stay}. {looks}")
    }
}

pub(super) fn story(model: &dyn Verbs, data: Option<&Data<'_>>) -> Result<Story> {
    let named = |name| model.table(name, &Default::default());
    let all = named("states")?;
    let (names, mut shares) = (all.to_strings("state")?, all.to_numbers("share")?);
    if shares.iter().any(|share| share.is_nan()) {
        shares = all.to_numbers("stationary")?;
    }
    let shown = match names.len() > IN_DIAGRAM {
        true => thin::largest(&shares, IN_DIAGRAM),
        false => (0..names.len()).collect(),
    };
    let states = States {
        names: at(&names, &shown),
        shares: at(&shares, &shown),
        durations: at(&all.to_numbers("duration")?, &shown),
        note: leading(shown.len(), names.len(), "states"),
    };
    let distributions = Distributions::new(&named("distributions")?, &states)?;
    let describe = |state| states.describe(state, &distributions.describe(state));
    let mut story = Story {
        findings: (0..shown.len()).map(describe).collect(),
        galleries: Vec::new(),
    };

    let measured = data.map(|data| model.measurements(data)).transpose()?;
    if let (Some(data), Some(measured)) = (data, &measured) {
        over_time::add(&mut story, model, data, measured, &states)?;
    }
    let mut charts = vec![Transitions::new(&named("transitions")?, &names, &shares)?.diagram()];
    charts.extend(distributions.charts(measured.as_ref().map(|measured| &measured.table)));
    let tried = table(model, "selection")?.filter(|tried| tried.len() > 1);
    charts.extend(tried.as_ref().map(selection).transpose()?);
    story.galleries.push(Gallery::of(charts));
    Ok(story)
}

fn selection(tried: &Table) -> Result<Chart> {
    let (counts, scores) = (tried.to_numbers("states")?, tried.to_numbers("bic")?);
    let chosen = thin::largest(&tried.to_numbers("chosen")?, 1);
    let traces = [
        merged(
            line("BIC", &json!(counts), json!(scores), BLUE),
            json!({"mode": "lines+markers"}),
        ),
        merged(
            points(
                "chosen",
                &pick(&counts, &chosen),
                pick(&scores, &chosen),
                RED,
            ),
            json!({"marker": {"size": 13}}),
        ),
    ];
    let chart = Chart::new(
        "How many states",
        "The lower the BIC, the better the fit for the parameters spent.",
    );
    Ok(chart
        .axes("states", "BIC")
        .traces(traces)
        .layout(json!({"xaxis": {"tickvals": counts}})))
}
