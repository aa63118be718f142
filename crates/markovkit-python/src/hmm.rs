//! What only hidden Markov models have.

use markovkit::hmm::{Merged, Round};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::data::Prepared;
use crate::job;
use crate::model::{Model, options};

/// The first round for data of which `sample` is some rows, and the columns that hold its ids.
#[pyfunction]
pub(crate) fn first_hmm_round(
    sample: Prepared<'_>,
    json: Option<&str>,
) -> PyResult<(String, Vec<String>)> {
    sample.run(|sample| {
        let round = Round::first(sample, &options(json)?)?;
        Ok((round.to_json()?, round.id().to_vec()))
    })
}

/// What one part of the data answers to a `round`.
#[pyfunction]
pub(crate) fn learn_hmm_shard(
    part: Prepared<'_>,
    json: Option<&str>,
    round: &str,
) -> PyResult<Vec<u8>> {
    part.run(|part| Round::from_json(round)?.answer(part, &options(json)?))
}

/// The model of all the parts, or the next round if they must be read again.
#[pyfunction]
pub(crate) fn merge_hmm_shards(
    py: Python<'_>,
    shards: Vec<PyBackedBytes>,
    json: Option<&str>,
    round: &str,
) -> PyResult<Py<PyAny>> {
    let shards: Vec<&[u8]> = shards.iter().map(|bytes| &bytes[..]).collect();
    match job::run(py, || {
        Round::from_json(round)?.merge(&shards, &options(json)?)
    })? {
        Merged::Hmm(model) => Model(markovkit::Model::Hmm(model.into())).into_py_any(py),
        Merged::Again(round) => job::run(py, || round.to_json())?.into_py_any(py),
    }
}
