//! Measurements beside the estimate of a Kalman filter or a trajectory.

use std::f64::consts::TAU;

use markovkit::{
    Data, Kind, PredictOptions, Reading, Result, StateOptions, Table, Verbs, coordinates,
};
use serde_json::{Value, json};

use crate::charts::marks::{band, line, on_panel, pick, points, rounded, unlisted};
use crate::charts::{BLUE, Chart, GREY, Gallery, RED, colour, faded, merged};
use crate::sequences::{Keyed, LONGEST, Sequence};
use crate::thin;

const COLUMNS: usize = 4;
const METRES_PER_DEGREE: f64 = 111_195.0;
/// Standard deviations that hold 95% of a normal distribution in one and in two dimensions.
const REACH: [f64; 2] = [1.96, 2.448];

/// One measured column and its estimate, in the units that are drawn.
struct Axis {
    name: String,
    /// Empty if it is not known.
    unit: &'static str,
    measured: Vec<f64>,
    estimate: Vec<f64>,
    sd: Vec<f64>,
    residual: Vec<f64>,
}

struct Track {
    keyed: Keyed,
    /// The two of the plane come first, if there is one.
    axes: Vec<Axis>,
    has_plane: bool,
    outlier: Vec<f64>,
    /// Its name and values.
    speed: Option<(String, Vec<f64>)>,
}

pub(super) fn galleries(model: &dyn Verbs, data: Option<&Data<'_>>) -> Result<Vec<Gallery>> {
    let Some(data) = data else {
        return Ok(Vec::from_iter(outlook(model).ok()));
    };
    let observed = model.measurements(data)?;
    let track = Track::new(
        observed.table,
        &observed.reading,
        &model.smooth(data, &StateOptions::default())?,
    )?;
    let gallery = track
        .keyed
        .gallery(LONGEST, |Sequence { rows, .. }, room| {
            let plane = track.has_plane.then(|| track.plane(rows, room));
            let (estimates, residuals) =
                (track.estimates(rows, room)?, track.residuals(rows, room)?);
            Ok(plane
                .into_iter()
                .chain([estimates])
                .chain(track.speed(rows, room)?)
                .chain([residuals])
                .collect())
        })?;
    Ok(vec![gallery])
}

impl Axis {
    fn title(&self) -> String {
        if self.unit.is_empty() {
            self.name.clone()
        } else {
            format!("{} ({})", self.name, self.unit)
        }
    }
}

impl Track {
    fn new(observed: Table, roles: &Reading, smoothed: &Table) -> Result<Self> {
        let keyed = Keyed::new(observed, roles, &[])?;
        let plane = coordinates(&roles.columns);
        let mut names = Vec::from_iter(
            plane
                .iter()
                .flat_map(|plane| plane.columns)
                .map(|column| &roles.columns[column]),
        );
        names.extend(Vec::from_iter(
            roles.columns.iter().filter(|name| !names.contains(name)),
        ));
        let axis = |name: &&String| {
            let (measured, estimate) = (keyed.table.to_numbers(name)?, smoothed.to_numbers(name)?);
            let residual = measured
                .iter()
                .zip(&estimate)
                .map(|(measured, estimate)| measured - estimate)
                .collect();
            let sd = smoothed.to_numbers(&format!("{name}_sd"))?;
            Ok(Axis {
                name: name.to_string(),
                unit: "",
                measured,
                estimate,
                sd,
                residual,
            })
        };
        let mut axes: Vec<Axis> = names
            .iter()
            .take(COLUMNS)
            .map(axis)
            .collect::<Result<_>>()?;
        // Only a filter that works on the globe has a heading, and deviations in metres.
        let on_globe =
            plane.is_some_and(|plane| plane.in_degrees) && smoothed.column("heading").is_ok();
        if let ([east, north, rest @ ..], true) = (&mut axes[..], on_globe) {
            keyed
                .sequences
                .iter()
                .for_each(|sequence| to_metres(east, north, &sequence.rows));
            (east.name, north.name, east.unit, north.unit) =
                ("east".into(), "north".into(), "m", "m");
            rest.iter_mut()
                .take(1)
                .for_each(|altitude| altitude.unit = "m");
        }
        let velocity = |name: &&String| smoothed.to_numbers(&format!("{name}_velocity")).ok();
        let per_time = match roles.time_style.as_ref().map(|style| style.format) {
            None | Some(markovkit::TimeFormat::Number) => {
                format!("per unit of {}", keyed.time_name())
            }
            Some(_) => if on_globe { "m/s" } else { "per second" }.into(),
        };
        let speed = match (
            names.first().and_then(velocity),
            names.get(1).and_then(velocity),
        ) {
            (Some(along), Some(across)) if plane.is_some() => Some((
                format!("speed ({per_time})"),
                along
                    .iter()
                    .zip(across)
                    .map(|(along, across)| along.hypot(across))
                    .collect(),
            )),
            (velocity, _) => {
                velocity.map(|velocity| (format!("{} velocity ({per_time})", names[0]), velocity))
            }
        };
        let outlier = smoothed
            .to_numbers("outlier")
            .unwrap_or_else(|_| vec![0.0; smoothed.len()]);
        Ok(Self {
            keyed,
            axes,
            has_plane: plane.is_some(),
            outlier,
            speed,
        })
    }

    /// The rows that were used, and some of those that were set aside.
    fn sort_out(&self, rows: &[usize], room: usize) -> (Vec<usize>, Vec<usize>) {
        let (outliers, kept): (Vec<usize>, Vec<usize>) =
            rows.iter().partition(|&&row| self.outlier[row] == 1.0);
        (kept, thin::evenly(&outliers, room))
    }

    fn plane(&self, rows: &[usize], room: usize) -> Chart {
        let (x, y) = (&self.axes[0], &self.axes[1]);
        let (kept, outliers) = self.sort_out(rows, room);
        let kept = thin::extremes(&kept, &[&x.measured, &y.measured], room);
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
            "The band holds the true value with 95% probability.",
        );
        for (panel, axis) in self.axes.iter().enumerate() {
            let room = room / self.axes.len();
            let (kept, rows) = (
                thin::extremes(&kept, &[&axis.measured], room),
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
            let traces = band("95% interval", &times, [edge(-1.0), edge(1.0)], BLUE)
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
        let Some((name, speed)) = &self.speed else {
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
            chart.axes(self.keyed.time_name(), name).traces([trace]),
        ))
    }

    fn residuals(&self, rows: &[usize], room: usize) -> Result<Chart> {
        let (kept, _) = self.sort_out(rows, room);
        let note =
            "Measurement less estimate, outliers aside. They should look like noise around zero.";
        let unit = if self.axes[0].unit.is_empty() {
            "residual"
        } else {
            "residual (m)"
        };
        let mut chart = Chart::new("Residuals", note)
            .axes(self.keyed.time_name(), unit)
            .layout(json!({"yaxis": {"zeroline": true}}));
        for (index, axis) in self.axes.iter().enumerate() {
            let rows = thin::extremes(&kept, &[&axis.residual], room / self.axes.len());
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

/// Turns degrees into metres from the sequence's start: a flat map, good enough to look at.
fn to_metres(east: &mut Axis, north: &mut Axis, rows: &[usize]) {
    let Some(&first) = rows
        .iter()
        .find(|&&row| !(east.estimate[row] + north.estimate[row]).is_nan())
    else {
        return;
    };
    let shrink = north.estimate[first].to_radians().cos();
    for (axis, scale) in [
        (east, METRES_PER_DEGREE * shrink),
        (north, METRES_PER_DEGREE),
    ] {
        let origin = axis.estimate[first];
        let metres = |degrees: f64| ((degrees + 180.0).rem_euclid(360.0) - 180.0) * scale;
        for &row in rows {
            axis.measured[row] = metres(axis.measured[row] - origin);
            axis.estimate[row] = metres(axis.estimate[row] - origin);
            axis.residual[row] = metres(axis.residual[row]);
        }
    }
}

/// Without data there is only what the model expects next, if it was fitted.
fn outlook(model: &dyn Verbs) -> Result<Gallery> {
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
                BLUE,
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
