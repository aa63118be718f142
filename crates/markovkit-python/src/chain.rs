//! What only chains have.

use markovkit::chain::Transitions;
use markovkit::{Chain, Error, ErrorKind};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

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
