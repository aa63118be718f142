//! Measurements beside the estimate of a Kalman filter or a trajectory.

mod outlook;
mod pictures;

use markovkit::{Data, Reading, Result, StateOptions, Table, TimeFormat, Verbs, coordinates};

use super::Story;
use crate::charts::Gallery;
use crate::sequences::{Keyed, LONGEST, Sequence};
use crate::words::{quoted, rough};

const COLUMNS: usize = 4;
const METRES_PER_DEGREE: f64 = 111_195.0;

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
    speed: Option<Speed>,
}

struct Speed {
    name: String,
    unit: String,
    values: Vec<f64>,
}

pub(super) fn story(model: &dyn Verbs, data: Option<&Data<'_>>) -> Result<Story> {
    let Some(data) = data else {
        // A model that was built by hand has nothing to go on from.
        let galleries = Vec::from_iter(outlook::gallery(model).ok());
        return Ok(Story {
            galleries,
            ..Story::default()
        });
    };
    let measured = model.measurements(data)?;
    let smoothed = model.smooth(data, &StateOptions::default())?;
    let track = Track::new(measured.table, &measured.reading, &smoothed)?;
    let each = track
        .keyed
        .gallery(LONGEST, |Sequence { rows, .. }, room| {
            track.charts(rows, room)
        })?;
    let all = pictures::overview(&track.keyed, &measured.reading, &smoothed)?;
    Ok(Story {
        findings: vec![track.findings()],
        galleries: vec![Gallery::of(all), each],
    })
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
            None | Some(TimeFormat::Number) => {
                format!("per unit of {}", keyed.time_name())
            }
            Some(_) => if on_globe { "m/s" } else { "per second" }.into(),
        };
        let speed = match (
            names.first().and_then(velocity),
            names.get(1).and_then(velocity),
        ) {
            (Some(along), Some(across)) if plane.is_some() => {
                let speeds = along
                    .iter()
                    .zip(across)
                    .map(|(along, across)| along.hypot(across));
                Some(("speed".into(), speeds.collect()))
            }
            (velocity, _) => velocity.map(|velocity| (format!("{} velocity", names[0]), velocity)),
        };
        let speed = speed.map(|(name, values)| Speed {
            name,
            unit: per_time,
            values,
        });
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

    /// Sentences on how far the measurements stray, and on the top speed.
    fn findings(&self) -> String {
        let rows = self
            .keyed
            .sequences
            .iter()
            .flat_map(|sequence| &sequence.rows);
        let kept = rows.filter(|&&row| self.outlier[row] != 1.0);
        let stray = |axis: &Axis| {
            let residuals = kept
                .clone()
                .map(|&row| axis.residual[row])
                .filter(|residual| !residual.is_nan());
            let (count, squares) = residuals.fold((0.0, 0.0), |(count, squares), residual| {
                (count + 1.0, squares + residual * residual)
            });
            let size = rough(f64::sqrt(squares / count));
            (count > 0.0).then(|| match axis.unit {
                "" => format!("{size} in {}", quoted(&axis.name)),
                unit => format!("{size} {unit} ({})", axis.name),
            })
        };
        let strays = Vec::from_iter(self.axes.iter().filter_map(stray)).join(", ");
        let mut text = format!("Measurements typically differ from the estimate by {strays}.");
        if let Some(speed) = self.speed.as_ref().filter(|_| self.has_plane) {
            let top = kept.map(|&row| speed.values[row]).fold(0.0, f64::max);
            text += &format!(" The top speed is {} {}.", rough(top), speed.unit);
        }
        text
    }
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
