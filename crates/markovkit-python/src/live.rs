//! Streams and their beliefs. Users call these classes directly: a wrapper in Python would cost
//! more than the update does.

use std::sync::{Mutex, MutexGuard, PoisonError};

use markovkit::live::{self, Input, Observation, Value};
use markovkit::options::Time;
use markovkit::{Error, ErrorKind};
use numpy::{PyArray1, PyArrayMethods, PyUntypedArray};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyAttributeError, PyKeyError};
use pyo3::prelude::*;
use pyo3::sync::MutexExt;
use pyo3::types::{PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};

use crate::data::label;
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
        let (mut time, mut id) = (
            time.map(read_time).transpose()?,
            id.map(read_id).transpose()?,
        );
        let mut stream = self.lock(py);
        if is_by_name(observation)? {
            let reading = stream.model().reading();
            if let (None, Some(cells)) = (&time, cells_named(observation, reading.time.as_slice())?)
            {
                time = Some(read_time(&cells.get_item(0)?)?);
            }
            if let (None, Some(cells)) = (&id, cells_named(observation, &reading.id)?) {
                id = Some(read_id(&cells)?);
            }
        }
        let mut cells = Cells {
            inputs: stream.inputs(),
            values: Vec::with_capacity(stream.inputs().len()),
            unknown: None,
        };
        cells.read(observation)?;
        let Cells {
            values, unknown, ..
        } = cells;
        let id = Vec::from_iter(id.iter().flatten().map(String::as_str));
        let was_empty = stream.is_empty();
        let belief = stream.update(Observation {
            cells: &values,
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

/// Whether an observation is a dict, or like one, as a pandas Series is.
fn is_by_name(observation: &Bound<'_, PyAny>) -> PyResult<bool> {
    // Looking for an attribute that is not there costs more than an update.
    let is_plain = observation.is_instance_of::<PyFloat>()
        || observation.is_instance_of::<PyList>()
        || observation.is_instance_of::<PyTuple>()
        || observation.is_instance_of::<PyString>()
        || observation.is_instance_of::<PyInt>()
        || observation.is_instance_of::<PyUntypedArray>();
    Ok(!is_plain && observation.hasattr(pyo3::intern!(observation.py(), "keys"))?)
}

/// The cells of `row` that have these `names`, if there are any and it has all.
fn cells_named<'py>(
    row: &Bound<'py, PyAny>,
    names: &[String],
) -> PyResult<Option<Bound<'py, PyTuple>>> {
    let cells = Vec::from_iter(names.iter().map_while(|name| row.get_item(name).ok()));
    let has_all = !names.is_empty() && cells.len() == names.len();
    has_all.then(|| PyTuple::new(row.py(), cells)).transpose()
}

fn read_time(time: &Bound<'_, PyAny>) -> PyResult<Time> {
    if time.is_instance_of::<PyFloat>() || time.is_instance_of::<PyInt>() {
        return time.extract().map(Time::Number);
    }
    // Datetimes, pandas' and NumPy's too, print as ISO 8601, and NumPy's numbers as numbers.
    let Ok(time) = time.str()?.to_str()?.parse();
    Ok(time)
}

fn read_id(id: &Bound<'_, PyAny>) -> PyResult<Vec<String>> {
    let text = |part: &Bound<'_, PyAny>| match label(part)?.to_str()? {
        "" => Err(refuse(part, "this row has no id".into())),
        text => Ok(text.to_owned()),
    };
    match id.cast::<PyTuple>() {
        Ok(parts) => parts.iter().map(|part| text(&part)).collect(),
        Err(_) => Ok(vec![text(id)?]),
    }
}

/// The cells of one observation, as they are read.
struct Cells<'s> {
    inputs: &'s [Input],
    values: Vec<f64>,
    /// A warning of a symbol that the model does not know.
    unknown: Option<String>,
}

impl Cells<'_> {
    fn read(&mut self, observation: &Bound<'_, PyAny>) -> PyResult<()> {
        if observation.is_instance_of::<PyFloat>() || observation.is_instance_of::<PyString>() {
            self.push(observation)?;
        } else if let Ok(list) = observation.cast::<PyList>() {
            list.iter().try_for_each(|cell| self.push(&cell))?;
        } else if let Ok(tuple) = observation.cast::<PyTuple>() {
            tuple.iter().try_for_each(|cell| self.push(&cell))?;
        } else if let Ok(array) = observation.cast::<PyArray1<f64>>()
            && self.inputs.iter().all(Input::takes_numbers)
            && let Ok(values) = array.to_vec()
        {
            self.values = values;
        } else if observation.is_none() {
            self.values.resize(self.inputs.len(), f64::NAN);
        } else if is_by_name(observation)? {
            self.read_by_name(observation)?;
        } else if let Ok(cells) = observation.try_iter() {
            cells.into_iter().try_for_each(|cell| self.push(&cell?))?;
        } else {
            self.push(observation)?;
        }
        if self
            .inputs
            .get(self.values.len())
            .is_some_and(Input::is_optional)
        {
            self.values.push(f64::NAN);
        }
        Ok(())
    }

    /// A name may be absent, as in JSON Lines, but not all: that is a row of another table.
    fn read_by_name(&mut self, row: &Bound<'_, PyAny>) -> PyResult<()> {
        let mut has_any = false;
        for input in self.inputs {
            let cell = row.call_method1("get", (input.name(),))?;
            has_any |= !cell.is_none() || row.contains(input.name())?;
            self.push(&cell)?;
        }
        let names = || Vec::from_iter(self.inputs.iter().map(Input::name));
        match has_any {
            true => Ok(()),
            false => Err(refuse(
                row,
                format!("the observation has none of the columns {:?}", names()),
            )),
        }
    }

    fn push(&mut self, cell: &Bound<'_, PyAny>) -> PyResult<()> {
        let input = self.inputs.get(self.values.len());
        let number = input
            .is_none_or(Input::takes_numbers)
            .then(|| cell.extract().ok());
        let value = match (number.flatten(), input) {
            (Some(number), _) => number,
            // The stream refuses a row with too many cells.
            (None, None) => f64::NAN,
            (None, Some(input)) => {
                let text = label(cell)?;
                let (text, name) = (text.to_str()?, input.name());
                match input.code(text) {
                    Some(code) => code,
                    None if input.takes_numbers() => {
                        return Err(refuse(
                            cell,
                            format!("column {name:?}: {text:?} is not a number"),
                        ));
                    }
                    None => {
                        self.unknown = Some(format!(
                            "Symbols of column {name:?} that the model does not know count as not measured."
                        ));
                        f64::NAN
                    }
                }
            }
        };
        self.values.push(value);
        Ok(())
    }
}

fn refuse(object: &Bound<'_, PyAny>, problem: String) -> PyErr {
    job::exception(object.py(), &Error::new(ErrorKind::Data, problem))
}

/// One row of the table that `filter` gives: `belief["name"]` is a cell, and `dict(belief)` all.
#[pyclass(frozen, module = "markovkit")]
pub(crate) struct Belief(live::Belief);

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
