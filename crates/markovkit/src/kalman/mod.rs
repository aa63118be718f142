//! Kalman filters: where is the object, and how fast is it going?
//!
//! ```
//! use markovkit::{Data, Kalman, KalmanOptions, StateOptions, Verbs};
//!
//! let mut positions: Vec<f64> = (0..60).map(|t| f64::from(2 * t + t * t % 5 - 2)).collect();
//! positions[30] = 5000.0;
//! let data = Data::values(&positions);
//! let model = Kalman::fit(&data, &KalmanOptions::default())?;
//! let track = model.smooth(&data, &StateOptions::default())?;
//! assert!((track.to_numbers("x0")?[30] - 60.0).abs() < 1.0);
//! assert!((track.to_numbers("x0_velocity")?[30] - 2.0).abs() < 0.1);
//! # Ok::<(), markovkit::Error>(())
//! ```

mod columns;
mod ends;
mod estimate;
mod file;
mod fit;
mod follower;
mod geography;
mod given;
mod law;
mod live;
mod options;
mod predict;
mod score;
mod simulate;
mod stream;
mod summary;
mod tables;
#[cfg(test)]
mod tests;
mod track;

use std::path::Path;

use markovkit_core::kalman::System;

use self::ends::Ends;
use self::file::Findings;
use self::follower::Follower;
pub(crate) use self::geography::named_globe;
use self::law::Law;
pub use self::options::{KalmanOptions, MotionChoice};
use self::track::Track;
use crate::data::Intake;
use crate::live::{Stream, StreamOptions};
use crate::model::{Saved, no_such_table, not_for};
use crate::{
    Data, Kind, PredictOptions, Quality, Reading, Result, SimulateOptions, StateOptions, Summary,
    Table, TableOptions, Verbs,
};
pub use markovkit_core::kalman::learn::Unknown;

/// A linear Gaussian model: a motion along each measured axis, or any matrices.
#[derive(Debug, Clone)]
pub struct Kalman {
    law: Law,
    system: System,
    /// Whether gross errors are set aside.
    outliers: bool,
    /// Its columns are always named.
    reading: Reading,
    intake: Intake,
    quality: Quality,
    findings: Findings,
    ends: Ends,
}

impl Kalman {
    fn new(law: Law, outliers: bool, reading: Reading) -> Result<Self> {
        Ok(Self {
            system: law.system()?,
            law,
            outliers,
            reading,
            intake: Intake::default(),
            quality: Quality::default(),
            findings: Findings::default(),
            ends: Ends::default(),
        })
    }
}

impl Verbs for Kalman {
    fn kind(&self) -> Kind {
        Kind::Kalman
    }

    fn quality(&self) -> Quality {
        self.quality
    }

    fn warnings(&self) -> Vec<String> {
        self.intake
            .losses()
            .into_iter()
            .chain(self.misfits())
            .collect()
    }

    fn summary(&self) -> Result<Summary> {
        Ok(self.describe())
    }

    fn table_names(&self) -> Vec<&'static str> {
        vec!["parameters", "selection", "innovations"]
    }

    fn table(&self, name: &str, options: &TableOptions) -> Result<Table> {
        crate::options::only(options, &[], Kind::Kalman, "the tables")?;
        match name {
            "parameters" => Ok(self.parameters()),
            "selection" => Ok(self.selection()),
            "innovations" => Ok(self.innovations()),
            _ => Err(no_such_table(self, name)),
        }
    }

    fn filter(&self, data: &Data<'_>, options: &StateOptions) -> Result<Table> {
        self.estimate(data, options, false)
    }

    fn smooth(&self, data: &Data<'_>, options: &StateOptions) -> Result<Table> {
        self.estimate(data, options, true)
    }

    fn decode(&self, _: &Data<'_>, _: &StateOptions) -> Result<Table> {
        Err(not_for(
            Kind::Kalman,
            "decode",
            "use smooth, whose means are also the most likely path",
        ))
    }

    fn predict(&self, data: Option<&Data<'_>>, options: &PredictOptions) -> Result<Table> {
        self.look_ahead(data, options)
    }

    fn score(&self, data: &Data<'_>) -> Result<Table> {
        self.score_stream(data)
    }

    fn simulate(&self, options: &SimulateOptions) -> Result<Table> {
        self.draw(options)
    }

    fn stream(&self, options: &StreamOptions) -> Result<Stream> {
        live::stream(self, options)
    }

    fn reading(&self) -> &Reading {
        &self.reading
    }

    fn measurements(&self, data: &Data<'_>) -> Result<crate::Measurements> {
        Ok(self.read(data, None)?.0.measurements(&[]))
    }

    fn to_json(&self) -> Result<String> {
        self.json()
    }

    fn save(&self, path: &Path) -> Result<()> {
        self.write(path)
    }
}
