//! What only chains have.

use markovkit::chain::{Merged, Round, Shard, Transitions, check_states};
use markovkit::options::from_json;
use markovkit::{Chain, Error, ErrorKind};
use numpy::PyReadonlyArray1;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::data::Prepared;
use crate::job;
use crate::model::{Model, options};

fn chain(model: &Model) -> markovkit::Result<&Chain> {
    match &model.0 {
        markovkit::Model::Chain(chain) => Ok(chain),
        _ => Err(Error::new(ErrorKind::Usage, "this model is no chain")),
    }
}

fn wrap(chain: Chain) -> Model {
    Model(markovkit::Model::Chain(chain.into()))
}

/// A chain from every cell of its matrix, or from the cells that `pattern` places. The matrix does
/// not pass through JSON, as it may have millions of cells.
#[pyfunction]
pub(crate) fn build_chain(
    values: PyReadonlyArray1<'_, f64>,
    pattern: Option<(PyReadonlyArray1<'_, usize>, PyReadonlyArray1<'_, u32>)>,
    json: Option<&str>,
) -> PyResult<Model> {
    let transitions = match &pattern {
        None => Transitions::Dense(values.as_slice()?),
        Some((offsets, columns)) => Transitions::Sparse {
            offsets: offsets.as_slice()?,
            columns: columns.as_slice()?,
            values: values.as_slice()?,
        },
    };
    let as_model = |error| Error::new(ErrorKind::Model, error);
    job::run(values.py(), || {
        Chain::new(transitions, options(json).map_err(as_model)?)
    })
    .map(wrap)
}

#[pyfunction]
pub(crate) fn add_chains(py: Python<'_>, models: Vec<Py<Model>>) -> PyResult<Model> {
    let add = || {
        let chains: Vec<&Chain> = models
            .iter()
            .map(|model| chain(model.get()))
            .collect::<Result<_, _>>()?;
        Chain::sum(chains)
    };
    job::run(py, add).map(wrap)
}

/// Refuses a matrix of too many states, before Python converts it.
#[pyfunction]
pub(crate) fn check_chain_states(py: Python<'_>, states: usize) -> PyResult<()> {
    check_states(states).map_err(|error| job::exception(py, &error))
}

/// How all parts of the data are to be read, and the columns that must not be cut across.
#[pyfunction]
pub(crate) fn first_chain_round(
    sample: Prepared<'_>,
    json: Option<&str>,
) -> PyResult<(String, Option<Vec<String>>)> {
    let round = sample.run(|sample| Round::first(sample, &options(json)?))?;
    Ok((round.to_json(), round.id().map(Vec::from)))
}

/// The counts of one part of the data.
#[pyfunction]
pub(crate) fn count_chain_shard(
    part: Prepared<'_>,
    json: Option<&str>,
    round: &str,
) -> PyResult<Vec<u8>> {
    part.run(|part| Shard::count(part, &options(json)?, &from_json(round)?)?.to_bytes())
}

fn sum(shards: &[PyBackedBytes]) -> markovkit::Result<Shard> {
    Shard::sum(shards.iter().map(|bytes| Shard::from_bytes(bytes)))
}

/// The counts of several parts together.
#[pyfunction]
pub(crate) fn add_chain_shards(py: Python<'_>, shards: Vec<PyBackedBytes>) -> PyResult<Vec<u8>> {
    job::run(py, || sum(&shards)?.to_bytes())
}

/// The model of all the parts, or the next round if they must be counted again.
#[pyfunction]
pub(crate) fn merge_chain_shards(
    py: Python<'_>,
    shards: Vec<PyBackedBytes>,
    json: Option<&str>,
    round: &str,
) -> PyResult<Py<PyAny>> {
    match job::run(py, || {
        sum(&shards)?.conclude(&options(json)?, &from_json(round)?)
    })? {
        Merged::Chain(chain) => wrap(*chain).into_py_any(py),
        Merged::Again(round) => round.to_json().into_py_any(py),
    }
}

/// A chain's states and its order.
#[pyfunction]
pub(crate) fn describe_chain<'a>(
    py: Python<'_>,
    model: &'a Model,
) -> PyResult<(Vec<&'a str>, usize)> {
    job::run(py, || {
        chain(model).map(|chain| (chain.states().collect(), chain.order()))
    })
}
