//! The model file.

use markovkit_core::trajectory::{Curve, Powers};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Trajectory, TrajectoryOptions};
use crate::calendar::Calendar;
use crate::data::Intake;
use crate::model::{Saved, Version};
use crate::options::Time;
use crate::series::Ids;
use crate::{Error, Kind, Quality, Reading, Result};

/// Curves in powers of time.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct TrajectoryFile {
    markovkit: Version,
    kind: Kind,
    /// The measured columns.
    columns: Vec<String>,
    /// The powers of time, lowest first.
    powers: Vec<f64>,
    /// The `origin` that the fit was given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    origin: Option<Time>,
    /// The column of weights.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    weights: Option<String>,
    #[serde(default, skip_serializing_if = "Reading::is_empty")]
    reading: Reading,
    #[serde(default)]
    intake: Intake,
    #[serde(default)]
    quality: Quality,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
    #[serde(default, skip_serializing_if = "Ids::is_empty")]
    ids: Ids,
    objects: Vec<Object>,
}

/// One sequence. On a clock, times are seconds since 1970.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Object {
    /// The time that its curves count as zero.
    #[serde(default)]
    pub origin: f64,
    /// Its first time.
    #[serde(default)]
    pub first: f64,
    /// Its last time, from which predictions go on.
    #[serde(default)]
    pub last: f64,
    /// The usual time between its rows.
    #[serde(default = "one")]
    pub step: f64,
    /// The calendar that they keep to from the last on, where steps differ in length.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub calendar: Option<Calendar>,
    /// One for each column; null where there were too few rows.
    pub curves: Vec<Option<Curve>>,
}

fn one() -> f64 {
    1.0
}

impl Saved for Trajectory {
    type File = TrajectoryFile;

    fn to_file(&self) -> TrajectoryFile {
        TrajectoryFile {
            markovkit: Version::default(),
            kind: Kind::Trajectory,
            columns: self.reading.columns.clone(),
            powers: self.powers.values().to_vec(),
            origin: self.options.origin.clone(),
            weights: self.options.weights.clone(),
            reading: Reading {
                columns: Vec::new(),
                ..self.reading.clone()
            },
            intake: self.intake.clone(),
            quality: self.quality,
            warnings: self.warnings.clone(),
            ids: self.ids.clone(),
            objects: self.objects.clone(),
        }
    }

    fn from_file(file: TrajectoryFile) -> Result<Self> {
        let powers = Powers::new(&file.powers)?;
        if powers.values() != file.powers {
            return Err(Error::model(
                "powers must be listed from the lowest to the highest",
            ));
        }
        let is_sound = |object: &Object| {
            let mut curves = object.curves.iter().flatten();
            object.curves.len() == file.columns.len()
                && object.step > 0.0
                && object.calendar.is_none_or(|calendar| calendar.is_valid())
                && curves.all(|curve| curve.is_valid(&powers))
        };
        if let Some(faulty) = file.objects.iter().position(|object| !is_sound(object)) {
            return Err(Error::model(format!(
                "objects[{faulty}] must have a step above zero and a curve for each column, with a \
                 coefficient for each power, a scale above zero, and a triangle that matches its rows"
            )));
        }
        let has_curve = file
            .objects
            .iter()
            .any(|object| object.curves.iter().any(Option::is_some));
        if !has_curve || !file.ids.covers(file.objects.len()) {
            return Err(Error::model(
                "a model needs at least one curve, and its ids must have a value for each object",
            ));
        }
        Ok(Self {
            powers,
            options: TrajectoryOptions {
                powers: file.powers,
                origin: file.origin,
                weights: file.weights,
            },
            longitude: super::longitude::find(&file.columns),
            ids: file.ids,
            objects: file.objects,
            reading: Reading {
                columns: file.columns,
                ..file.reading
            },
            intake: file.intake,
            quality: file.quality,
            warnings: file.warnings,
        })
    }
}
