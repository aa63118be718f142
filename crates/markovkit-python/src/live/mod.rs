//! Streams and their beliefs. Users call these classes directly: a wrapper in Python would cost
//! more than the update does.

mod belief;
mod row;

use std::sync::{Mutex, MutexGuard, PoisonError};

use markovkit::live::{self, Observation};
use pyo3::prelude::*;
use pyo3::sync::MutexExt;
use pyo3::types::PyDict;

pub(crate) use self::belief::Belief;
use self::row::{Row, read_id};
use crate::job;
use crate::model::{Model, options};
use crate::table::Table;

/// A model's filter that takes one row at a time, for any number of ids. `model.stream()` makes it.
///
/// Its memory does not grow with the rows. It can be pickled, and shared by threads.
#[pyclass(frozen, module = "markovkit")]
pub(crate) struct Stream(Mutex<live::Stream>);

impl From<live::Stream> for Stream {
    fn from(stream: live::Stream) -> Self {
        Self(Mutex::new(stream))
    }
}

impl Stream {
    fn lock(&self, py: Python<'_>) -> MutexGuard<'_, live::Stream> {
        self.0
            .lock_py_attached(py)
            .unwrap_or_else(PoisonError::into_inner)
    }
}

#[pymethods]
impl Stream {
    /// Take the next row, and return the row that `filter` has for it.
    ///
    /// observation: a number or a symbol; one for each column, in order; or a dict of them by
    ///     name, which may hold the model's id and time too. `None` and NaN are "not measured".
    /// time: a number, a datetime or its text. Give it for every row or for none.
    /// id: the sequence that the row belongs to; a tuple for several id columns.
    ///
    /// A row that is refused, as a late one is, changes nothing. With a lag the belief is about an
    /// earlier row, and for a model that gathers rows about the period just ended, so at times the
    /// answer is `None`.
    #[pyo3(signature = (observation, time = None, id = None))]
    fn update(
        &self,
        observation: &Bound<'_, PyAny>,
        time: Option<&Bound<'_, PyAny>>,
        id: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Option<Belief>> {
        let py = observation.py();
        let mut stream = self.lock(py);
        let Row {
            cells,
            time,
            id,
            unknown,
        } = Row::read(&stream, observation, time, id)?;
        let id = Vec::from_iter(id.iter().map(String::as_str));
        let was_empty = stream.is_empty();
        let belief = stream.update(Observation {
            cells: &cells,
            time: time.as_ref(),
            id: &id,
        });
        let warning = unknown.or_else(|| was_empty.then(|| stream.warning()).flatten());
        drop(stream);
        let belief = belief.map_err(|error| job::exception(py, &error))?;
        if let Some(warning) = warning {
            py.import("markovkit._errors")?
                .call_method1("warn", ([warning],))?;
        }
        Ok(belief.map(Belief))
    }

    /// What the model's `predict` gives after the rows so far: of one `id`, or else of every id.
    ///
    /// It takes the same options, such as `level`.
    #[pyo3(signature = (steps = None, *, id = None, **options))]
    fn predict<'py>(
        &self,
        py: Python<'py>,
        steps: Option<Bound<'py, PyAny>>,
        id: Option<&Bound<'py, PyAny>>,
        options: Option<Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let given = options.unwrap_or_else(|| PyDict::new(py));
        given.set_item("steps", steps)?;
        let json: Option<String> = py
            .import("markovkit._options")?
            .call_method1("to_json", (given,))?
            .extract()?;
        let id = id.map(read_id).transpose()?;
        let id: Option<Vec<&str>> = id
            .as_ref()
            .map(|id| id.iter().map(String::as_str).collect());
        let stream = &*self.lock(py);
        wrap(
            py,
            job::run(py, || {
                stream.predict(id.as_deref(), &self::options(json.as_deref())?)
            })?,
        )
    }

    /// The answers that a lag or an open period holds back, as they would be if the rows ended here.
    fn pending<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let stream = &mut *self.lock(py);
        wrap(py, job::run(py, || stream.pending())?)
    }

    #[staticmethod]
    fn _resume(py: Python<'_>, model: &str, state: &str) -> PyResult<Self> {
        job::run(py, || {
            live::Stream::from_json(&*markovkit::Model::from_json(model)?, state)
        })
        .map(Self::from)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyAny>, (String, String))> {
        let stream = &*self.lock(py);
        let saved = job::run(py, || Ok((stream.model().to_json()?, stream.to_json()?)))?;
        Ok((py.get_type::<Self>().getattr("_resume")?, saved))
    }

    fn __repr__(&self, py: Python<'_>) -> String {
        format!("<markovkit.{:?}>", self.lock(py))
    }
}

/// The stream of a model.
#[pyfunction]
pub(crate) fn stream(py: Python<'_>, model: &Model, json: Option<&str>) -> PyResult<Stream> {
    job::run(py, || model.0.stream(&options(json)?)).map(Stream::from)
}

fn wrap(py: Python<'_>, table: markovkit::Table) -> PyResult<Bound<'_, PyAny>> {
    py.import("markovkit._table")?
        .call_method1("Table", (Table(table),))
}
