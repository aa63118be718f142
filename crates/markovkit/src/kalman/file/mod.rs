//! The model file.

mod matrix;

use markovkit_core::kalman::{Axis, Check, MOST_STATES, Matrices, Motion};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::matrix::{Lone, Nested};
use super::Kalman;
use super::ends::Ends;
use super::fit::for_each_column;
use super::geography::find_globe;
use super::law::{Law, Linear, Moving, uses_accuracy};
use crate::data::Intake;
use crate::model::{Saved, Version};
use crate::{Error, Kind, Quality, Reading, Result};

/// A Kalman filter: either `motion` and its two deviations, or `transition` and the other matrices.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct KalmanFile {
    markovkit: Version,
    kind: Kind,
    /// The measured columns; x0, x1 and so on by default.
    #[serde(default)]
    columns: Vec<String>,
    /// What wanders along each column.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    motion: Option<Motion>,
    /// How far it wanders in one unit of time: one number, or one for each column.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    process_sd: Option<Nested>,
    /// The error of a measurement: one number, or one for each column.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    observation_sd: Option<Nested>,
    /// Whether two columns are latitude and longitude; by default their names tell.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    geographic: Option<bool>,
    /// The column of each row's own standard deviation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    accuracy: Option<String>,
    /// The names of the states; state0, state1 and so on by default.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    states: Vec<String>,
    /// States x states: the next row's state from this row's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    transition: Option<Nested>,
    /// Columns x states: what is measured.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    observation: Option<Nested>,
    /// The covariance of what is added to the state in each step.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    process_noise: Option<Nested>,
    /// The covariance of the measurements' errors.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    observation_noise: Option<Nested>,
    /// States x inputs: what a row's inputs add to the next row's state.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    control: Option<Nested>,
    /// The columns of inputs; u0, u1 and so on by default.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    inputs: Vec<String>,
    /// The state's mean at the first row, before that is seen; zero by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    start_mean: Option<Nested>,
    /// Its covariance; by default nothing is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    start_covariance: Option<Nested>,
    /// Whether gross errors are set aside.
    #[serde(default)]
    outliers: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    reading: Reading,
    #[serde(default, skip_serializing_if = "is_default")]
    intake: Intake,
    #[serde(default, skip_serializing_if = "is_default")]
    quality: Quality,
    #[serde(default, skip_serializing_if = "is_default")]
    findings: Findings,
    #[serde(default, skip_serializing_if = "Ends::is_empty")]
    ends: Ends,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// What a fit found besides the model. No verb depends on it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Findings {
    /// Rows that were set aside.
    pub outliers: usize,
    /// Rows at which a track started afresh.
    pub jumps: usize,
    /// The parameters that were learnt rather than given.
    pub learnt: Vec<Learnt>,
    /// The motions that were compared.
    pub selection: Vec<Tried>,
    /// Each column's one-step errors.
    pub innovations: Vec<Check>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Learnt {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub column: Option<String>,
    pub name: String,
    pub std_error: Option<f64>,
}

/// A motion's one-step predictions of the measurements that all motions can predict.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Tried {
    pub motion: Motion,
    pub log_likelihood: f64,
    pub measurements: usize,
}

/// `names`, or `count` numbered ones if there are none.
fn named(names: &[String], count: usize, prefix: &str, field: &str) -> Result<Vec<String>> {
    let is_distinct = names.iter().collect::<std::collections::HashSet<_>>().len() == names.len();
    match names.len() {
        0 => Ok((0..count).map(|index| format!("{prefix}{index}")).collect()),
        length if length == count && is_distinct => Ok(names.to_vec()),
        _ => Err(Error::model(format!(
            "{field} must be {count} different names, to match the rest of the model"
        ))),
    }
}

impl KalmanFile {
    fn has_matrices(&self) -> bool {
        let required = [
            &self.transition,
            &self.observation,
            &self.process_noise,
            &self.observation_noise,
        ];
        let optional = [&self.control, &self.start_mean, &self.start_covariance];
        required.into_iter().chain(optional).any(Option::is_some)
            || !self.states.is_empty()
            || !self.inputs.is_empty()
    }

    fn has_motion(&self) -> bool {
        let has_noise = self.process_sd.is_some() || self.observation_sd.is_some();
        self.motion.is_some() || has_noise || self.geographic.is_some() || self.accuracy.is_some()
    }

    fn moving(&self) -> Result<(Law, Vec<String>)> {
        let (Some(motion), Some(process), Some(observation)) =
            (self.motion, &self.process_sd, &self.observation_sd)
        else {
            return Err(Error::model(
                "a motion needs motion, process_sd and observation_sd",
            ));
        };
        let sds = [
            (process.list("process_sd")?, "process_sd"),
            (observation.list("observation_sd")?, "observation_sd"),
        ];
        let count = if self.columns.is_empty() {
            sds[0].0.len().max(sds[1].0.len())
        } else {
            self.columns.len()
        };
        let columns = named(&self.columns, count, "x", "columns")?;
        let [process, observation] = sds.map(|(sds, name)| {
            let each = for_each_column(&sds, count, name).map_err(Error::model)?;
            each.ok_or_else(|| Error::model(format!("{name} is empty")))
        });
        let globe = find_globe(&columns, self.geographic).map_err(Error::model)?;
        let axis = |(column, (process_sd, observation_sd))| Axis {
            process_sd,
            observation_sd,
            uses_accuracy: uses_accuracy(globe, column),
        };
        let axes = process?
            .into_iter()
            .zip(observation?)
            .enumerate()
            .map(axis)
            .collect();
        Ok((
            Law::Moving(Moving {
                motion,
                axes,
                globe,
                accuracy: self.accuracy.clone(),
            }),
            columns,
        ))
    }

    fn linear(&self) -> Result<(Law, Vec<String>)> {
        let required = |matrix: &Option<Nested>, name: &str, lone: Lone| match matrix {
            Some(matrix) => matrix.matrix(name, lone),
            None => Err(Error::model(format!(
                "{name} is missing; a model needs transition, observation, process_noise and \
                 observation_noise, or else a motion"
            ))),
        };
        let optional = |matrix: &Option<Nested>, name, lone| {
            matrix
                .as_ref()
                .map(|matrix| matrix.matrix(name, lone))
                .transpose()
        };
        let transition = required(&self.transition, "transition", Lone::Diagonal(1))?;
        let observation = required(&self.observation, "observation", Lone::Row)?;
        let [states, width] = [transition.rows, observation.rows].map(|size| size.min(MOST_STATES));
        let matrices = Matrices {
            process_noise: required(&self.process_noise, "process_noise", Lone::Diagonal(states))?,
            observation_noise: required(
                &self.observation_noise,
                "observation_noise",
                Lone::Diagonal(width),
            )?,
            control: optional(&self.control, "control", Lone::Column)?,
            start_mean: optional(&self.start_mean, "start_mean", Lone::Row)?
                .map(|mean| mean.values),
            start_covariance: optional(
                &self.start_covariance,
                "start_covariance",
                Lone::Diagonal(states),
            )?,
            transition,
            observation,
        };
        named(&self.states, matrices.transition.rows, "state", "states")?;
        let columns = named(&self.columns, matrices.observation.rows, "x", "columns")?;
        let inputs = named(
            &self.inputs,
            matrices
                .control
                .as_ref()
                .map_or(0, |control| control.columns),
            "u",
            "inputs",
        )?;
        Ok((
            Law::Linear(Box::new(Linear {
                matrices,
                states: self.states.clone(),
                inputs,
            })),
            columns,
        ))
    }
}

impl Saved for Kalman {
    type File = KalmanFile;

    fn to_file(&self) -> KalmanFile {
        let moving = self.law.moving();
        let linear = match &self.law {
            Law::Linear(linear) => Some(&**linear),
            Law::Moving(_) => None,
        };
        let matrices = linear.map(|linear| &linear.matrices);
        let sds = |sd: fn(&Axis) -> f64| {
            moving.map(|moving| Nested::List(moving.axes.iter().map(sd).collect()))
        };
        KalmanFile {
            markovkit: Version::default(),
            kind: Kind::Kalman,
            columns: self.reading.columns.clone(),
            motion: moving.map(|moving| moving.motion),
            process_sd: sds(|axis| axis.process_sd),
            observation_sd: sds(|axis| axis.observation_sd),
            geographic: moving.map(|moving| moving.globe.is_some()),
            accuracy: moving.and_then(|moving| moving.accuracy.clone()),
            states: linear
                .map(|linear| linear.states.clone())
                .unwrap_or_default(),
            transition: matrices.map(|matrices| Nested::of(&matrices.transition)),
            observation: matrices.map(|matrices| Nested::of(&matrices.observation)),
            process_noise: matrices.map(|matrices| Nested::of(&matrices.process_noise)),
            observation_noise: matrices.map(|matrices| Nested::of(&matrices.observation_noise)),
            control: matrices.and_then(|matrices| matrices.control.as_ref().map(Nested::of)),
            inputs: self.law.inputs().to_vec(),
            start_mean: matrices.and_then(|matrices| matrices.start_mean.clone().map(Nested::List)),
            start_covariance: matrices
                .and_then(|matrices| matrices.start_covariance.as_ref().map(Nested::of)),
            outliers: self.outliers,
            reading: Reading {
                columns: Vec::new(),
                ..self.reading.clone()
            },
            intake: self.intake.clone(),
            quality: self.quality,
            findings: self.findings.clone(),
            ends: self.ends.clone(),
        }
    }

    fn from_file(file: KalmanFile) -> Result<Self> {
        let (law, columns) = match (file.has_motion(), file.has_matrices()) {
            (true, true) => Err(Error::model("a model has a motion or matrices, not both")),
            (true, false) => file.moving(),
            (false, _) => file.linear(),
        }?;
        let model = Self {
            intake: file.intake,
            quality: file.quality,
            findings: file.findings,
            ends: file.ends,
            ..Self::new(
                law,
                file.outliers,
                Reading {
                    columns,
                    ..file.reading
                },
            )?
        };
        model
            .ends
            .check(model.system.states(), model.system.band())?;
        Ok(model)
    }
}
