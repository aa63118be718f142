//! The answer to one row.

use markovkit::live::{self, Value};
use numpy::{PyArray1, PyArrayMethods};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyAttributeError, PyKeyError};
use pyo3::prelude::*;
use pyo3::types::PyDict;

/// One row of the table that `filter` gives: `belief["name"]` is a cell, and `dict(belief)` all.
#[pyclass(frozen, module = "markovkit")]
pub(crate) struct Belief(pub live::Belief);

impl Belief {
    fn view<'py>(&self, py: Python<'py>, name: &str, source: &str) -> PyResult<Bound<'py, PyAny>> {
        let missing = || {
            PyAttributeError::new_err(format!(
                "this belief has no {name}; they come from {source}"
            ))
        };
        let (cells, sizes) = self.0.view(name).ok_or_else(missing)?;
        let flat = PyArray1::from_slice(py, cells);
        Ok(if sizes.len() == 1 {
            flat.into_any()
        } else {
            flat.reshape(sizes)?.into_any()
        })
    }
}

#[pymethods]
impl Belief {
    /// The names of the columns, in order.
    #[getter]
    fn columns(&self) -> Vec<&str> {
        self.0.columns().map(|(name, _)| name).collect()
    }

    /// The time of the row or period that it is about: a plain number, or seconds since 1970.
    #[getter]
    fn time(&self) -> Option<f64> {
        self.0.time()
    }

    /// Each state's probability.
    #[getter]
    fn probabilities<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.view(py, "probabilities", "an HMM")
    }

    /// The mean of the state.
    #[getter]
    fn means<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.view(py, "means", "a Kalman filter")
    }

    /// The covariance matrix of the state.
    #[getter]
    fn covariances<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.view(
            py,
            "covariances",
            "a Kalman filter's stream(covariances=True)",
        )
    }

    /// The same as `columns`.
    fn keys(&self) -> Vec<&str> {
        self.columns()
    }

    fn __getitem__<'py>(&self, py: Python<'py>, name: &str) -> PyResult<Bound<'py, PyAny>> {
        match self
            .0
            .get(name)
            .map_err(|error| PyKeyError::new_err(error.to_string()))?
        {
            Value::Number(number) => number.into_bound_py_any(py),
            Value::Flag(flag) => flag.into_bound_py_any(py),
            Value::Label(label) => label.into_bound_py_any(py),
        }
    }

    fn __contains__(&self, name: &str) -> bool {
        self.0.get(name).is_ok()
    }

    fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
        Ok(format!(
            "Belief({})",
            this.py().get_type::<PyDict>().call1((this,))?
        ))
    }
}
