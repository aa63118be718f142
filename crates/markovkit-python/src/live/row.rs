//! The arguments of `update`, in whichever form Python gives them.

use markovkit::live::{Input, Stream};
use markovkit::options::Time;
use markovkit::{Error, ErrorKind};
use numpy::{PyArray1, PyArrayMethods, PyUntypedArray};
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt, PyList, PyString, PyTuple};

use crate::data::label;
use crate::job;

pub(super) struct Row {
    pub cells: Vec<f64>,
    pub time: Option<Time>,
    pub id: Vec<String>,
    /// A warning of a symbol that the model does not know.
    pub unknown: Option<String>,
}

impl Row {
    pub fn read(
        stream: &Stream,
        observation: &Bound<'_, PyAny>,
        time: Option<&Bound<'_, PyAny>>,
        id: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        let (mut time, mut id) = (
            time.map(read_time).transpose()?,
            id.map(read_id).transpose()?,
        );
        let inputs = stream.inputs();
        let mut cells = Cells {
            inputs,
            values: Vec::with_capacity(inputs.len()),
            unknown: None,
        };
        if is_by_name(observation)? {
            let reading = stream.model().reading();
            if let (None, Some(cells)) = (&time, cells_named(observation, reading.time.as_slice())?)
            {
                time = Some(read_time(&cells.get_item(0)?)?);
            }
            if let (None, Some(cells)) = (&id, cells_named(observation, &reading.id)?) {
                id = Some(read_id(&cells)?);
            }
            cells.read_by_name(observation)?;
        } else {
            cells.read(observation)?;
        }
        Ok(Self {
            cells: cells.values,
            time,
            id: id.unwrap_or_default(),
            unknown: cells.unknown,
        })
    }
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

pub(super) fn read_id(id: &Bound<'_, PyAny>) -> PyResult<Vec<String>> {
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
