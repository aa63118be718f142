//! What a model expects next, which is all that can be drawn without data.

use markovkit::{Kind, PredictOptions, Result, Verbs};

use super::COLUMNS;
use crate::charts::marks::{band, line, on_panel, pick, unlisted};
use crate::charts::{BLUE, Chart, Gallery};
use crate::sequences::{Keyed, LONGEST, Sequence};

pub(super) fn gallery(model: &dyn Verbs) -> Result<Gallery> {
    let ahead = model.predict(None, &PredictOptions::steps(20))?;
    let roles = model.reading();
    let keyed = Keyed::new(ahead, roles, &["column"])?;
    let is_long = model.kind() == Kind::Trajectory;
    let names = if is_long {
        vec!["forecast".to_owned()]
    } else {
        roles.columns.iter().take(COLUMNS).cloned().collect()
    };
    let column = |name: &String| {
        let prefix = if is_long {
            String::new()
        } else {
            format!("{name}_")
        };
        [
            name.clone(),
            format!("{prefix}low_95"),
            format!("{prefix}high_95"),
        ]
        .iter()
        .map(|name| keyed.table.to_numbers(name))
        .collect()
    };
    let columns: Vec<Vec<Vec<f64>>> = names.iter().map(column).collect::<Result<_>>()?;
    keyed.gallery(LONGEST, |Sequence { rows, .. }, _| {
        let times = keyed.times(rows)?;
        let traces = columns.iter().enumerate().flat_map(|(panel, column)| {
            let range = band(
                "95% interval",
                &times,
                [pick(&column[1], rows), pick(&column[2], rows)],
                0.18,
            );
            range
                .into_iter()
                .chain([line("prediction", &times, pick(&column[0], rows), BLUE)])
                .map(move |trace| on_panel(panel, unlisted(trace)))
        });
        let chart = Chart::new(
            "The next steps",
            "With 95% intervals. A report that is given the data also shows the track.",
        );
        Ok(vec![chart.traces(traces).panels(
            keyed.time_name(),
            &Vec::from_iter(names.iter().map(|name| (name.as_str(), 1.4))),
        )])
    })
}
