//! A model of any kind. The typed classes that users see wrap it in Python.

use std::path::PathBuf;

use markovkit::options::{from_json, word};
use pyo3::prelude::*;

use crate::data::Prepared;
use crate::job;
use crate::table::Table;

/// Options arrive as a JSON object, or as `None` if all are at their defaults.
pub(crate) fn options<T: serde::de::DeserializeOwned + Default>(
    json: Option<&str>,
) -> markovkit::Result<T> {
    json.map_or_else(|| Ok(T::default()), from_json)
}

#[pyclass(frozen, module = "markovkit._native")]
pub(crate) struct Model(pub markovkit::Model);

#[pymethods]
impl Model {
    #[staticmethod]
    fn fit(kind: &str, data: Prepared<'_>, json: Option<&str>) -> PyResult<Self> {
        data.run(|data| markovkit::Model::fit(word(kind)?, data, json.unwrap_or("{}")))
            .map(Self)
    }

    /// Takes the model to start from as it is, since its JSON can cost more than the learning.
    fn refit(&self, data: Prepared<'_>, json: Option<&str>) -> PyResult<Self> {
        data.run(|data| {
            let init = Some(markovkit::hmm::Init::Model(self.0.clone()));
            let options = markovkit::HmmOptions {
                init,
                ..options(json)?
            };
            Ok(Self(markovkit::Model::Hmm(
                markovkit::Hmm::fit(data, &options)?.into(),
            )))
        })
    }

    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        job::run(py, || markovkit::Model::load(path)).map(Self)
    }

    #[staticmethod]
    fn from_json(py: Python<'_>, json: &str) -> PyResult<Self> {
        job::run(py, || markovkit::Model::from_json(json)).map(Self)
    }

    fn to_json(&self, py: Python<'_>) -> PyResult<String> {
        job::run(py, || self.0.to_json())
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        job::run(py, || self.0.save(&path))
    }

    fn kind(&self) -> String {
        self.0.kind().to_string()
    }

    fn quality(&self) -> (Option<f64>, Option<f64>, Option<f64>, Option<bool>) {
        let quality = self.0.quality();
        (
            quality.log_likelihood,
            quality.aic,
            quality.bic,
            quality.converged,
        )
    }

    fn warnings(&self) -> Vec<String> {
        self.0.warnings()
    }

    fn summary(&self, py: Python<'_>) -> PyResult<String> {
        job::run(py, || Ok(self.0.summary()?.to_string()))
    }

    fn table_names(&self) -> Vec<&'static str> {
        self.0.table_names()
    }

    fn table(&self, py: Python<'_>, name: &str, json: Option<&str>) -> PyResult<Table> {
        job::run(py, || self.0.table(name, &options(json)?)).map(Table)
    }

    fn filter(&self, data: Prepared<'_>, json: Option<&str>) -> PyResult<Table> {
        data.run(|data| self.0.filter(data, &options(json)?))
            .map(Table)
    }

    fn smooth(&self, data: Prepared<'_>, json: Option<&str>) -> PyResult<Table> {
        data.run(|data| self.0.smooth(data, &options(json)?))
            .map(Table)
    }

    fn decode(&self, data: Prepared<'_>, json: Option<&str>) -> PyResult<Table> {
        data.run(|data| self.0.decode(data, &options(json)?))
            .map(Table)
    }

    fn predict(
        &self,
        py: Python<'_>,
        data: Option<Prepared<'_>>,
        json: Option<&str>,
    ) -> PyResult<Table> {
        Prepared::run_if_given(py, data, |data| self.0.predict(data, &options(json)?)).map(Table)
    }

    fn score(&self, data: Prepared<'_>) -> PyResult<Table> {
        data.run(|data| self.0.score(data)).map(Table)
    }

    fn simulate(&self, py: Python<'_>, json: Option<&str>) -> PyResult<Table> {
        job::run(py, || self.0.simulate(&options(json)?)).map(Table)
    }

    fn compare(&self, py: Python<'_>, other: &Self) -> PyResult<Table> {
        job::run(py, || self.0.compare(&other.0)).map(Table)
    }
}
