//! Hidden Markov models: a state that is never seen, behind measurements that depend on it.
//!
//! ```
//! use markovkit::{Data, Hmm, HmmOptions, StateOptions, Verbs};
//!
//! let readings = [0.1, -0.2, 0.0, 0.3, -0.1, 5.2, 4.9, 5.1, 4.7, 5.0, 0.2, -0.3];
//! let data = Data::values(&readings);
//! let model = Hmm::fit(&data, &HmmOptions { states: Some(2.into()), ..HmmOptions::default() })?;
//! let path = model.decode(&data, &StateOptions::default())?;
//! assert_eq!(path.to_strings("state")?.concat(), "000001111100");
//! # Ok::<(), markovkit::Error>(())
//! ```

mod backtest;
mod ends;
mod file;
mod findings;
mod fit;
mod follower;
mod form;
mod layout;
mod live;
mod names;
mod options;
mod predict;
mod record;
mod score;
mod shards;
mod simulate;
mod states;
mod summary;
mod survey;
mod tables;
mod task;
mod track;

use std::path::Path;
use std::sync::Arc;

use arrow_array::ArrayRef;
use markovkit_core::hmm as core;

use self::layout::Layout;
pub use self::options::{Covariance, HmmOptions, Init};
use self::record::Record;
pub use self::shards::{Merged, Round};
use crate::live::{Stream, StreamOptions};
use crate::model::Saved;
use crate::{
    Data, Kind, PredictOptions, Quality, Reading, Result, SimulateOptions, StateOptions, Summary,
    Table, TableOptions, Verbs,
};

/// A hidden Markov model. Cloning is cheap.
#[derive(Debug, Clone)]
pub struct Hmm {
    model: Arc<core::Hmm>,
    states: Arc<States>,
    layout: Arc<Layout>,
    reading: Arc<Reading>,
    /// What learning found, unless the model was built by hand.
    record: Option<Arc<Record>>,
}

/// The names of the states, in the forms that tables need.
#[derive(Debug)]
struct States {
    names: Vec<String>,
    labels: ArrayRef,
    /// The name of each one's column of probabilities.
    headings: Vec<String>,
}

impl Hmm {
    fn new(
        model: core::Hmm,
        names: Vec<String>,
        layout: Layout,
        reading: Reading,
        record: Option<Record>,
    ) -> Self {
        let headings = names.iter().map(|name| format!("p_{name}")).collect();
        Self {
            model: model.into(),
            states: States {
                labels: Table::labels(&names),
                headings,
                names,
            }
            .into(),
            layout: layout.into(),
            reading: reading.into(),
            record: record.map(Arc::new),
        }
    }

    /// The names of the states, in the order of all probabilities.
    pub fn states(&self) -> &[String] {
        &self.states.names
    }

    /// The start, the transitions and the emissions.
    pub fn parameters(&self) -> &core::Parameters {
        self.model.parameters()
    }
}

impl Verbs for Hmm {
    fn kind(&self) -> Kind {
        Kind::Hmm
    }

    fn quality(&self) -> Quality {
        self.record
            .as_ref()
            .map(|record| record.quality)
            .unwrap_or_default()
    }

    fn warnings(&self) -> Vec<String> {
        self.record
            .as_ref()
            .map(|record| record.warnings.clone())
            .unwrap_or_default()
    }

    fn summary(&self) -> Result<Summary> {
        summary::summary(self)
    }

    fn table_names(&self) -> Vec<&'static str> {
        tables::names(self)
    }

    fn table(&self, name: &str, options: &TableOptions) -> Result<Table> {
        crate::options::only(options, &[], Kind::Hmm, "a table")?;
        tables::table(self, name)
    }

    fn filter(&self, data: &Data<'_>, options: &StateOptions) -> Result<Table> {
        crate::options::only(options, &[], Kind::Hmm, "filter")?;
        states::beliefs(self, data, core::Hmm::filter)
    }

    fn smooth(&self, data: &Data<'_>, options: &StateOptions) -> Result<Table> {
        crate::options::only(options, &[], Kind::Hmm, "smooth")?;
        states::beliefs(self, data, core::Hmm::smooth)
    }

    fn decode(&self, data: &Data<'_>, options: &StateOptions) -> Result<Table> {
        crate::options::only(options, &["samples", "seed"], Kind::Hmm, "decode")?;
        match options.samples {
            Some(samples) => states::sample(self, data, samples, options.seed),
            None => states::decode(self, data),
        }
    }

    fn predict(&self, data: Option<&Data<'_>>, options: &PredictOptions) -> Result<Table> {
        predict::predict(self, data, options)
    }

    fn score(&self, data: &Data<'_>) -> Result<Table> {
        score::score(self, data)
    }

    fn simulate(&self, options: &SimulateOptions) -> Result<Table> {
        crate::options::only(
            options,
            &["steps", "sequences", "seed"],
            Kind::Hmm,
            "simulate",
        )?;
        options.check(self.layout.width() + 3)?;
        simulate::simulate(self, options)
    }

    fn stream(&self, options: &StreamOptions) -> Result<Stream> {
        live::stream(self, options)
    }

    fn reading(&self) -> &Reading {
        &self.reading
    }

    fn measurements(&self, data: &Data<'_>) -> Result<crate::Measurements> {
        let series = self.select(data)?.read()?;
        let groups = self.layout.groups.iter();
        let symbols =
            groups.filter_map(|group| Some((group.columns[0], group.symbols.as_deref()?)));
        Ok(series.measurements(&Vec::from_iter(symbols)))
    }

    fn to_json(&self) -> Result<String> {
        self.json()
    }

    fn save(&self, path: &Path) -> Result<()> {
        self.write(path)
    }
}
