//! The charts of a track.

use std::f64::consts::TAU;

use markovkit::{Reading, Result, Table, coordinates};
use serde_json::{Value, json};

use super::{Axis, Track};
use crate::charts::marks::{band, line, on_panel, pick, points, rounded, unlisted};
use crate::charts::{BLUE, Chart, GREY, RED, colour, faded, label, merged};
use crate::sequences::Keyed;
use crate::thin;
use crate::words::leading;

/// Standard deviations that hold 95% of a normal distribution in one and in two dimensions.
const REACH: [f64; 2] = [1.96, 2.448];
/// The tracks that are drawn together, and the points of them all.
const OVERVIEW: (usize, usize) = (500, 10_000);

/// All tracks in one plane, if there are several.
pub(super) fn overview(keyed: &Keyed, roles: &Reading, smoothed: &Table) -> Result<Option<Chart>> {
    let Some(plane) = coordinates(&roles.columns).filter(|_| keyed.sequences.len() > 1) else {
        return Ok(None);
    };
    let names = plane.columns.map(|column| &roles.columns[column]);
    let (x, y) = (
        smoothed.to_numbers(names[0])?,
        smoothed.to_numbers(names[1])?,
    );
    let lengths = Vec::from_iter(
        keyed
            .sequences
            .iter()
            .map(|sequence| sequence.rows.len() as f64),
    );
    let shown = thin::largest(&lengths, OVERVIEW.0);
    // One trace with breaks draws much faster than a trace for each track.
    let (mut path, mut owners) = (Vec::new(), Vec::new());
    for sequence in shown.iter().map(|&place| &keyed.sequences[place]) {
        let rows = thin::extremes(&sequence.rows, &[&x, &y], OVERVIEW.1 / shown.len());
        path.extend(rows.into_iter().map(Some).chain([None]));
        owners.resize(path.len(), label(&sequence.name));
    }
    let along = |values: &[f64]| {
        rounded(
            path.iter()
                .map(|row| row.map_or(f64::NAN, |row| values[row])),
        )
    };
    let hover = json!({"customdata": owners, "hovertemplate": "%{customdata}<br><b>%{x:.6~g}, %{y:.6~g}</b><extra></extra>"});
    let trace = merged(
        line("estimate", &along(&x), along(&y), &faded(BLUE, 0.45)),
        hover,
    );
    let latitude = y.iter().find(|value| plane.in_degrees && !value.is_nan());
    let stretch = latitude.map_or(1.0, |degrees| degrees.to_radians().cos().recip());
    let note = format!(
        "The estimate of each, at one scale.{}",
        leading(shown.len(), lengths.len(), "tracks")
    );
    let layout = json!({"yaxis": {"scaleanchor": "x", "scaleratio": stretch}, "height": 480});
    Ok(Some(
        Chart::new("All tracks", note)
            .wide()
            .axes(names[0], names[1])
            .traces([unlisted(trace)])
            .layout(layout),
    ))
}

impl Track {
    /// The charts of one sequence, with `room` for so many of its rows.
    pub(super) fn charts(&self, rows: &[usize], room: usize) -> Result<Vec<Chart>> {
        let plane = self.has_plane.then(|| self.plane(rows, room));
        let charts = plane.into_iter().chain([self.estimates(rows, room)?]);
        Ok(charts
            .chain(self.speed(rows, room)?)
            .chain([self.residuals(rows, room)?])
            .collect())
    }

    /// The rows that were used, and some of those that were set aside.
    fn sort_out(&self, rows: &[usize], room: usize) -> (Vec<usize>, Vec<usize>) {
        let (outliers, kept): (Vec<usize>, Vec<usize>) =
            rows.iter().partition(|&&row| self.outlier[row] == 1.0);
        (kept, thin::evenly(&outliers, room))
    }

    /// Says so where the axes share room for fewer points than they have.
    fn thinned(&self, rows: &[usize], room: usize) -> &'static str {
        if rows.len() > room / self.axes.len() {
            " The points are thinned, keeping the extremes."
        } else {
            ""
        }
    }

    fn plane(&self, rows: &[usize], room: usize) -> Chart {
        let (x, y) = (&self.axes[0], &self.axes[1]);
        let (kept, outliers) = self.sort_out(rows, room);
        let kept = thin::cloud(&kept, &[&x.measured, &y.measured], room);
        let path = thin::extremes(rows, &[&x.estimate, &y.estimate], room);
        let ring = |axis: &Axis, turn: fn(f64) -> f64| {
            let around = |row: usize| {
                (0..=25).map(move |step| match step {
                    25 => f64::NAN,
                    _ => {
                        axis.estimate[row]
                            + REACH[1] * axis.sd[row] * turn(TAU * f64::from(step) / 24.0)
                    }
                })
            };
            rounded(
                thin::evenly(rows, (room / 40).max(4))
                    .into_iter()
                    .flat_map(around),
            )
        };
        let region = json!({"fill": "toself", "fillcolor": faded(BLUE, 0.14), "line": {"width": 0.5}, "hoverinfo": "skip", "hovertemplate": null});
        let hover =
            json!({"hovertemplate": "%{meta}<br><b>%{x:.6~g}, %{y:.6~g}</b><extra></extra>"});
        let traces = [
            merged(
                line(
                    "95% region",
                    &ring(x, f64::cos),
                    ring(y, f64::sin),
                    &faded(BLUE, 0.4),
                ),
                region,
            ),
            merged(
                points(
                    "measured",
                    &pick(&x.measured, &kept),
                    pick(&y.measured, &kept),
                    GREY,
                ),
                hover.clone(),
            ),
            merged(
                line(
                    "estimate",
                    &pick(&x.estimate, &path),
                    pick(&y.estimate, &path),
                    BLUE,
                ),
                hover.clone(),
            ),
        ];
        let crosses = crosses(&pick(&x.measured, &outliers), pick(&y.measured, &outliers))
            .map(|trace| merged(trace, hover));
        let chart = Chart::new(
            "The track",
            "Both axes have one scale. Drag to zoom, and double-click to go back.",
        );
        let layout = json!({"yaxis": {"scaleanchor": "x"}, "height": 520});
        chart
            .wide()
            .axes(&x.title(), &y.title())
            .traces(traces)
            .traces(crosses)
            .layout(layout)
    }

    fn estimates(&self, rows: &[usize], room: usize) -> Result<Chart> {
        let (kept, outliers) = self.sort_out(rows, room);
        let mut chart = Chart::new(
            "Measurements and estimate",
            format!(
                "The band holds the true value with 95% probability.{}",
                self.thinned(rows, room)
            ),
        );
        for (panel, axis) in self.axes.iter().enumerate() {
            let (kept, rows) = (
                thin::cloud(&kept, &[&axis.measured], room / self.axes.len()),
                thin::extremes(rows, &[&axis.estimate, &axis.sd], room),
            );
            let times = self.keyed.times(&rows)?;
            let edge = |side: f64| {
                rounded(
                    rows.iter()
                        .map(|&row| axis.estimate[row] + side * REACH[0] * axis.sd[row]),
                )
            };
            let marks = [
                points(
                    "measured",
                    &self.keyed.times(&kept)?,
                    pick(&axis.measured, &kept),
                    GREY,
                ),
                line("estimate", &times, pick(&axis.estimate, &rows), BLUE),
            ];
            let traces = band("95% interval", &times, [edge(-1.0), edge(1.0)], 0.18)
                .into_iter()
                .chain(marks);
            let traces = traces.chain(crosses(
                &self.keyed.times(&outliers)?,
                pick(&axis.measured, &outliers),
            ));
            chart = chart
                .traces(traces.map(|trace| {
                    on_panel(panel, if panel == 0 { trace } else { unlisted(trace) })
                }));
        }
        let titles = Vec::from_iter(self.axes.iter().map(Axis::title));
        let share = if titles.len() == 1 { 2.2 } else { 1.1 };
        Ok(chart.panels(
            self.keyed.time_name(),
            &Vec::from_iter(titles.iter().map(|title| (title.as_str(), share))),
        ))
    }

    fn speed(&self, rows: &[usize], room: usize) -> Result<Option<Chart>> {
        let Some(super::Speed {
            name,
            unit,
            values: speed,
        }) = &self.speed
        else {
            return Ok(None);
        };
        let rows = thin::extremes(rows, &[speed], room);
        let chart = Chart::new(
            if self.has_plane { "Speed" } else { "Velocity" },
            "As estimated in hindsight.",
        );
        let trace = unlisted(line(
            name,
            &self.keyed.times(&rows)?,
            pick(speed, &rows),
            BLUE,
        ));
        Ok(Some(
            chart
                .axes(self.keyed.time_name(), &format!("{name} ({unit})"))
                .traces([trace]),
        ))
    }

    fn residuals(&self, rows: &[usize], room: usize) -> Result<Chart> {
        let (kept, _) = self.sort_out(rows, room);
        let note =
            "Measurement less estimate, outliers aside. They should look like noise around zero."
                .to_owned()
                + self.thinned(rows, room);
        let unit = if self.axes[0].unit.is_empty() {
            "residual"
        } else {
            "residual (m)"
        };
        let mut chart = Chart::new("Residuals", note)
            .axes(self.keyed.time_name(), unit)
            .layout(json!({"yaxis": {"zeroline": true}}));
        for (index, axis) in self.axes.iter().enumerate() {
            let rows = thin::cloud(&kept, &[&axis.residual], room / self.axes.len());
            chart = chart.traces([points(
                &axis.name,
                &self.keyed.times(&rows)?,
                pick(&axis.residual, &rows),
                &faded(colour(index), 0.65),
            )]);
        }
        Ok(if self.speed.is_some() {
            chart
        } else {
            chart.wide()
        })
    }
}

fn crosses(x: &Value, y: Value) -> Option<Value> {
    let style = json!({"marker": {"symbol": "x", "size": 8}});
    (y != json!([])).then(|| merged(points("outlier", x, y, RED), style))
}
