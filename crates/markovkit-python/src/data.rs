//! Python's data as the crate's [`Data`], with NumPy arrays borrowed rather than copied.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, Float64Array, Int64Array, LargeStringArray, RecordBatch,
    TimestampMicrosecondArray,
};
use markovkit::{Array, Cells, Data, Error, options};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PyInt, PyString};
use pyo3_arrow::PyRecordBatchReader;

use crate::job;

/// The tuple that `markovkit._data.prepare` makes: its form, payload, width, lengths, times and
/// reading options.
#[derive(FromPyObject)]
pub(crate) struct Prepared<'py>(
    PyBackedStr,
    Bound<'py, PyAny>,
    usize,
    Option<PyReadonlyArray1<'py, usize>>,
    Option<PyReadonlyArray1<'py, f64>>,
    Option<String>,
);

/// What keeps the data's memory alive while a job reads it.
enum Held<'py> {
    Numbers(PyReadonlyArray1<'py, f64>),
    Integers(PyReadonlyArray1<'py, i64>),
    Labels(Vec<u32>, Vec<String>),
    Table(Box<Data<'static>>),
}

impl Prepared<'_> {
    /// Runs a verb that can do without data.
    pub fn run_if_given<T: Send>(
        py: Python<'_>,
        data: Option<Self>,
        verb: impl FnOnce(Option<&Data<'_>>) -> markovkit::Result<T> + Send,
    ) -> PyResult<T> {
        match data {
            Some(data) => data.run(|data| verb(Some(data))),
            None => job::run(py, || verb(None)),
        }
    }

    /// Runs `verb` on the data as a [job](job::run).
    pub fn run<T: Send>(
        &self,
        verb: impl FnOnce(&Data<'_>) -> markovkit::Result<T> + Send,
    ) -> PyResult<T> {
        let Self(form, payload, width, lengths, times, reading) = self;
        let held = Held::new(form, payload)?;
        let lengths = lengths
            .as_ref()
            .map(PyReadonlyArray1::as_slice)
            .transpose()?;
        let times = times.as_ref().map(PyReadonlyArray1::as_slice).transpose()?;
        let array = |cells| {
            Data::array(Array {
                cells,
                width: *width,
                lengths,
                times,
            })
        };
        let data = match &held {
            Held::Numbers(numbers) => array(Cells::Numbers(numbers.as_slice()?)),
            Held::Integers(integers) => array(Cells::Integers(integers.as_slice()?)),
            Held::Labels(codes, labels) => array(Cells::Labels { codes, labels }),
            Held::Table(data) => Data::clone(data),
        };
        job::run(payload.py(), || match reading {
            Some(json) => verb(&data.reading(options::from_json(json)?)),
            None => verb(&data),
        })
    }
}

impl<'py> Held<'py> {
    fn new(form: &str, payload: &Bound<'py, PyAny>) -> PyResult<Self> {
        let table = |data| Self::Table(Box::new(data));
        Ok(match form {
            "numbers" => Self::Numbers(payload.extract()?),
            "integers" => Self::Integers(payload.extract()?),
            "labels" => {
                let (codes, labels) = intern(payload)?;
                Self::Labels(codes, labels)
            }
            "paths" => table(Data::files(payload.extract::<Vec<PathBuf>>()?)),
            "columns" => {
                let columns: Vec<(String, PyBackedStr, Bound<'py, PyAny>)> = payload.extract()?;
                let arrays = columns
                    .iter()
                    .map(|(name, form, cells)| Ok((name, column(form, cells)?)));
                let batch = RecordBatch::try_from_iter(arrays.collect::<PyResult<Vec<_>>>()?);
                table(Data::frame(vec![batch.map_err(|error| {
                    job::exception(payload.py(), &error.into())
                })?]))
            }
            "part" => {
                let (rows, outline): (Bound<'py, PyAny>, PyBackedStr) = payload.extract()?;
                table(frame(&rows)?.part(job::run(payload.py(), || options::from_json(&outline))?))
            }
            _ => table(frame(payload)?),
        })
    }
}

fn frame(table: &Bound<'_, PyAny>) -> PyResult<Data<'static>> {
    let stream = table.extract::<PyRecordBatchReader>()?.into_reader()?;
    job::run(table.py(), || {
        stream.map(|batch| batch.map_err(Error::from)).collect()
    })
    .map(Data::frame)
}

/// The text of a cell; empty if it is missing.
pub(crate) fn label<'py>(cell: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyString>> {
    if cell.is_exact_instance_of::<PyInt>() {
        return cell.str();
    }
    match cell.cast::<PyString>() {
        Ok(text) => Ok(text.clone()),
        Err(_) => Ok(cell
            .py()
            .import("markovkit._data")?
            .call_method1("label", (cell,))?
            .cast_into()?),
    }
}

/// A code for each item of a list, and the labels that the codes stand for.
fn intern(cells: &Bound<'_, PyAny>) -> PyResult<(Vec<u32>, Vec<String>)> {
    let (mut codes, mut labels) = (Vec::new(), Vec::new());
    let mut known: HashMap<String, u32> = HashMap::new();
    for cell in cells.try_iter()? {
        let text = label(&cell?)?;
        let label = text.to_str()?;
        codes.push(known.get(label).copied().unwrap_or_else(|| {
            known.insert(label.into(), labels.len() as u32);
            labels.push(label.to_owned());
            labels.len() as u32 - 1
        }));
    }
    Ok((codes, labels))
}

fn column(form: &str, cells: &Bound<'_, PyAny>) -> PyResult<ArrayRef> {
    fn copy<T: numpy::Element + Clone>(cells: &Bound<'_, PyAny>) -> PyResult<Vec<T>> {
        Ok(cells
            .extract::<PyReadonlyArray1<'_, T>>()?
            .as_slice()?
            .to_vec())
    }
    Ok(match form {
        "numbers" => Arc::new(Float64Array::from(copy::<f64>(cells)?)),
        "integers" => Arc::new(Int64Array::from(copy::<i64>(cells)?)),
        "flags" => Arc::new(BooleanArray::from(copy::<bool>(cells)?)),
        "times" => {
            let present = copy::<i64>(cells)?
                .into_iter()
                .map(|time| (time != i64::MIN).then_some(time));
            Arc::new(present.collect::<TimestampMicrosecondArray>())
        }
        _ => {
            let (codes, labels) = intern(cells)?;
            Arc::new(LargeStringArray::from_iter_values(
                codes.iter().map(|&code| &labels[code as usize]),
            ))
        }
    })
}
