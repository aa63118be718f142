//! What a table that lies in parts needs beyond the verbs.

use markovkit::ets::{Every, Outline};
use markovkit::options::{from_json, to_json};
use pyo3::prelude::*;

use crate::data::Prepared;
use crate::job;
use crate::model::Model;

/// The id and time columns that the verbs of `model` would take, or else a fit to a series.
#[pyfunction]
pub(crate) fn keys(data: Prepared<'_>, model: Option<&Model>) -> PyResult<String> {
    data.run(|data| Ok(to_json(&data.keys(model.map(|model| &model.0))?)))
}

/// The options by which a model gathers rows into periods.
#[pyfunction]
pub(crate) fn gathering(model: &Model) -> String {
    match &model.0 {
        markovkit::Model::Ets(model) => to_json(model.gathering()),
        _ => "{}".into(),
    }
}

#[pyfunction]
pub(crate) fn outline(data: Prepared<'_>, every: Option<&str>) -> PyResult<String> {
    data.run(|data| Ok(to_json(&Outline::of(data, period(every)?.as_ref())?)))
}

#[pyfunction]
pub(crate) fn merge_outlines(
    py: Python<'_>,
    outlines: Vec<String>,
    every: Option<&str>,
) -> PyResult<String> {
    job::run(py, || {
        let parts: markovkit::Result<Vec<Outline>> =
            outlines.iter().map(|json| from_json(json)).collect();
        Ok(to_json(&Outline::merge(parts?, period(every)?.as_ref())?))
    })
}

fn period(json: Option<&str>) -> markovkit::Result<Option<Every>> {
    json.map(from_json).transpose()
}
