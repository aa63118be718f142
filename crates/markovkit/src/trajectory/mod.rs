//! A least-squares trajectory: the outline of the kind.

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::{Saved, Version};
use crate::{
    Data, Error, Kind, PredictOptions, Quality, Result, SimulateOptions, StateOptions, Summary,
    Table, TableOptions, Verbs,
};

/// Options of [`Trajectory::fit`].
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
#[serde(default, deny_unknown_fields)]
pub struct TrajectoryOptions {}

/// A least-squares trajectory.
#[derive(Debug, Clone)]
pub struct Trajectory;

fn unbuilt<T>() -> Result<T> {
    Err(Error::usage("this kind is not built yet"))
}

impl Trajectory {
    /// Learns a model from `data`.
    pub fn fit(_data: &Data<'_>, _options: &TrajectoryOptions) -> Result<Self> {
        unbuilt()
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct TrajectoryFile {
    markovkit: Version,
    kind: Kind,
}

impl Saved for Trajectory {
    type File = TrajectoryFile;

    fn to_file(&self) -> TrajectoryFile {
        TrajectoryFile {
            markovkit: Version::default(),
            kind: self.kind(),
        }
    }

    fn from_file(_file: TrajectoryFile) -> Result<Self> {
        unbuilt()
    }
}

impl Verbs for Trajectory {
    fn kind(&self) -> Kind {
        Kind::Trajectory
    }

    fn quality(&self) -> Quality {
        Quality::default()
    }

    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }

    fn summary(&self) -> Result<Summary> {
        unbuilt()
    }

    fn table_names(&self) -> Vec<&'static str> {
        Vec::new()
    }

    fn table(&self, name: &str, _options: &TableOptions) -> Result<Table> {
        Err(crate::model::no_such_table(self, name))
    }

    fn filter(&self, _data: &Data<'_>, _options: &StateOptions) -> Result<Table> {
        unbuilt()
    }

    fn smooth(&self, _data: &Data<'_>, _options: &StateOptions) -> Result<Table> {
        unbuilt()
    }

    fn decode(&self, _data: &Data<'_>, _options: &StateOptions) -> Result<Table> {
        unbuilt()
    }

    fn predict(&self, _data: Option<&Data<'_>>, _options: &PredictOptions) -> Result<Table> {
        unbuilt()
    }

    fn score(&self, _data: &Data<'_>) -> Result<Table> {
        unbuilt()
    }

    fn simulate(&self, _options: &SimulateOptions) -> Result<Table> {
        unbuilt()
    }

    fn to_json(&self) -> Result<String> {
        self.json()
    }

    fn save(&self, path: &Path) -> Result<()> {
        self.write(path)
    }
}
