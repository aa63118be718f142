//! Trajectories: least squares on powers of time, for each object and column.
//!
//! ```
//! use markovkit::{Data, TableOptions, Trajectory, TrajectoryOptions, Verbs};
//!
//! let options = TrajectoryOptions { powers: vec![0.0, 2.0], ..Default::default() };
//! let model = Trajectory::fit(&Data::values(&[5.0, 7.0, 13.0, 23.0]), &options)?;
//! let estimates = model.table("parameters", &TableOptions::default())?.to_numbers("estimate")?;
//! assert!((estimates[0] - 5.0).abs() < 1e-12 && (estimates[1] - 2.0).abs() < 1e-12);
//! # Ok::<(), markovkit::Error>(())
//! ```

mod file;
mod fit;
mod longitude;
mod options;
mod predict;
mod score;
mod simulate;
mod smooth;
mod summary;
mod tables;

use std::path::Path;

use markovkit_core::trajectory::{Curve, Estimate, Powers};

use self::file::Object;
pub use self::options::TrajectoryOptions;
use crate::data::Intake;
use crate::model::{Saved, no_such_table, not_for};
use crate::series::Ids;
use crate::timeline::Timeline;
use crate::{
    Data, Kind, PredictOptions, Quality, Reading, Result, SimulateOptions, StateOptions, Summary,
    Table, TableOptions, Verbs,
};

/// A curve for each column of each object.
#[derive(Debug, Clone)]
pub struct Trajectory {
    powers: Powers,
    /// What it was fitted with, and fits other data with.
    options: TrajectoryOptions,
    ids: Ids,
    objects: Vec<Object>,
    /// The column of longitudes, if there is one beside latitudes.
    longitude: Option<usize>,
    reading: Reading,
    intake: Intake,
    quality: Quality,
    warnings: Vec<String>,
}

/// One curve, and whose it is.
#[derive(Clone, Copy)]
struct Owned<'m> {
    sequence: usize,
    object: &'m Object,
    column: usize,
    curve: &'m Curve,
}

impl Trajectory {
    fn timeline(&self) -> Timeline<'_> {
        Timeline::of(&self.reading)
    }

    /// The curves that could be fitted, object by object.
    fn curves(&self) -> impl Iterator<Item = Owned<'_>> + Clone {
        (0..self.objects.len()).flat_map(|sequence| self.curves_of(sequence))
    }

    /// Those of one object.
    fn curves_of(&self, sequence: usize) -> impl Iterator<Item = Owned<'_>> + Clone {
        let object = &self.objects[sequence];
        let curves = object.curves.iter().enumerate();
        curves.filter_map(move |(column, curve)| {
            Some(Owned {
                sequence,
                object,
                column,
                curve: curve.as_ref()?,
            })
        })
    }

    /// A time as the curves of `object` count it.
    fn elapsed(&self, object: &Object, ticks: f64) -> f64 {
        self.timeline().tick() * (ticks - self.timeline().ticks(object.origin))
    }

    /// A curve's position at `ticks` for an `order` of 0, its velocity for 1, and its acceleration for 2.
    fn at(&self, owned: Owned<'_>, ticks: f64, order: usize) -> Estimate {
        let mut estimate = owned
            .curve
            .at(&self.powers, self.elapsed(owned.object, ticks), order);
        if order == 0 {
            estimate.value = self.on_globe(owned, estimate.value);
        }
        estimate
    }

    /// Its position alone, which is much quicker.
    fn value_at(&self, owned: Owned<'_>, ticks: f64) -> f64 {
        self.on_globe(
            owned,
            owned
                .curve
                .value(&self.powers, self.elapsed(owned.object, ticks)),
        )
    }

    /// The id columns and the `column` column of a table with `each` rows for every one of `curves`.
    fn keys(&self, curves: &[Owned<'_>], each: usize) -> (Table, Table) {
        let codes = |code: fn(&Owned<'_>) -> usize| {
            let mut codes = Vec::with_capacity(curves.len() * each);
            curves
                .iter()
                .for_each(|owned| codes.resize(codes.len() + each, code(owned) as u32));
            codes
        };
        let (sequences, columns) = (codes(|owned| owned.sequence), codes(|owned| owned.column));
        let columns = Table::new().coded(
            "column",
            Table::codes(columns),
            Table::labels(&self.reading.columns),
        );
        (self.ids.table(sequences), columns)
    }
}

impl Verbs for Trajectory {
    fn kind(&self) -> Kind {
        Kind::Trajectory
    }

    fn quality(&self) -> Quality {
        self.quality
    }

    fn warnings(&self) -> Vec<String> {
        self.intake
            .losses()
            .into_iter()
            .chain(self.warnings.clone())
            .collect()
    }

    fn summary(&self) -> Result<Summary> {
        self.describe()
    }

    fn table_names(&self) -> Vec<&'static str> {
        vec!["parameters", "fits", "motion"]
    }

    fn table(&self, name: &str, options: &TableOptions) -> Result<Table> {
        crate::options::only(options, &[], Kind::Trajectory, "the tables")?;
        match name {
            "parameters" => self.parameters(usize::MAX),
            "fits" => Ok(self.fits()),
            "motion" => self.motion(),
            _ => Err(no_such_table(self, name)),
        }
    }

    fn filter(&self, _: &Data<'_>, _: &StateOptions) -> Result<Table> {
        Err(not_for(
            Kind::Trajectory,
            "filter",
            "use smooth for the fitted curve, or fit kalman to follow an object row by row",
        ))
    }

    fn smooth(&self, data: &Data<'_>, options: &StateOptions) -> Result<Table> {
        self.fitted_rows(data, options)
    }

    fn decode(&self, _: &Data<'_>, _: &StateOptions) -> Result<Table> {
        Err(not_for(
            Kind::Trajectory,
            "decode",
            "use smooth for the fitted curve",
        ))
    }

    fn predict(&self, data: Option<&Data<'_>>, options: &PredictOptions) -> Result<Table> {
        crate::options::only(
            options,
            &["steps", "level", "at", "every"],
            Kind::Trajectory,
            "predict",
        )?;
        options.check()?;
        let Some(data) = data else {
            return self.look_ahead(options);
        };
        let (series, weights) = self.read(data)?;
        let model = Self::of_series(&series, weights.as_deref(), &self.options)?;
        Ok(model
            .look_ahead(options)?
            .warn(model.warnings)
            .account(&series.intake))
    }

    fn score(&self, data: &Data<'_>) -> Result<Table> {
        self.score_rows(data)
    }

    fn simulate(&self, options: &SimulateOptions) -> Result<Table> {
        self.draw(options)
    }

    fn reading(&self) -> &Reading {
        &self.reading
    }

    fn measurements(&self, data: &Data<'_>) -> Result<crate::Measurements> {
        Ok(self.read(data)?.0.measurements(&[]))
    }

    fn to_json(&self) -> Result<String> {
        self.json()
    }

    fn save(&self, path: &Path) -> Result<()> {
        self.write(path)
    }
}
