//! A table's columns as NumPy arrays and as an Arrow stream.

use std::path::PathBuf;

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Float64Type, Int64Type, TimestampMicrosecondType};
use arrow_array::{Array, ArrayRef, RecordBatchIterator};
use arrow_schema::{ArrowError, DataType, TimeUnit};
use markovkit::{Column, View};
use numpy::ndarray::{ArrayView, ArrayView1, Dimension, IxDyn, s};
use numpy::{Element, PyArray, PyArray1, PyArrayMethods};
use pyo3::exceptions::{PyKeyError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyString;
use pyo3_arrow::PyRecordBatchReader;

use crate::job;

#[pyclass(frozen, module = "markovkit._native")]
pub(crate) struct Table(pub markovkit::Table);

#[pymethods]
impl Table {
    fn __len__(&self) -> usize {
        self.0.len()
    }

    fn names(&self) -> Vec<&str> {
        self.0.names()
    }

    fn notes(&self) -> &[String] {
        self.0.notes()
    }

    fn warnings(&self) -> &[String] {
        self.0.warnings()
    }

    fn preview(&self) -> String {
        self.0.preview()
    }

    fn write(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        job::run(py, || self.0.write(path))
    }

    /// The time zone of each column that has one.
    fn zones(&self) -> Vec<(String, String)> {
        let zone = |field: &arrow_schema::FieldRef| match field.data_type() {
            DataType::Timestamp(_, Some(zone)) => Some((field.name().clone(), zone.to_string())),
            _ => None,
        };
        self.0.schema().fields().iter().filter_map(zone).collect()
    }

    fn column<'py>(this: &Bound<'py, Self>, name: &str) -> PyResult<Bound<'py, PyAny>> {
        let (py, table) = (this.py(), &this.get().0);
        match table
            .column(name)
            .map_err(|error| PyKeyError::new_err(error.to_string()))?
        {
            Column::Numbers {
                values,
                offset,
                stride,
            } => {
                let from = (*offset).min(values.len());
                Ok(shared(
                    this,
                    &ArrayView1::from(&values[from..]).slice_move(s![..;*stride]),
                ))
            }
            Column::Coded { codes, values } if values.data_type() == &DataType::Utf8 => {
                let labels = strings(py, values);
                let label = |&code: &i32| {
                    labels
                        .get(code as usize)
                        .map_or_else(|| py.None(), |label| label.clone_ref(py))
                };
                Ok(PyArray1::from_iter(py, codes.iter().map(label)).into_any())
            }
            column => {
                let array = column
                    .to_arrow(0..table.len())
                    .map_err(|error| job::exception(py, &error))?;
                copied(py, &array)
            }
        }
    }

    fn view<'py>(this: &Bound<'py, Self>, name: &str) -> PyResult<Option<Bound<'py, PyAny>>> {
        let table = &this.get().0;
        Ok(match table.view(name) {
            Some(View::Numbers(values, shape)) => {
                let view =
                    ArrayView::from_shape(IxDyn(&[&[table.len()], &shape[..]].concat()), values);
                Some(shared(
                    this,
                    &view.map_err(|error| PyValueError::new_err(error.to_string()))?,
                ))
            }
            Some(View::Integers(codes)) => Some(shared(this, &ArrayView1::from(&codes[..]))),
            None => None,
        })
    }

    /// The capsule that `__arrow_c_stream__` returns.
    fn stream<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let batches = self
            .0
            .batches()
            .map(|batch| batch.map_err(|error| ArrowError::ExternalError(error.into())));
        let reader =
            PyRecordBatchReader::new(Box::new(RecordBatchIterator::new(batches, self.0.schema())));
        Bound::new(py, reader)?.call_method0("__arrow_c_stream__")
    }
}

/// A read-only NumPy array over memory of `table`.
#[expect(
    unsafe_code,
    reason = "a copy would cost about as much as the kernel that made the values"
)]
fn shared<'py, T: Element, D: Dimension>(
    table: &Bound<'py, Table>,
    view: &ArrayView<'_, T, D>,
) -> Bound<'py, PyAny> {
    // SAFETY: every caller views a buffer that `table` owns. The class is frozen, so the buffer is
    // neither changed nor moved, and the array keeps `table` alive as its base object.
    let array = unsafe { PyArray::borrow_from_array(view, table.clone().into_any()) };
    if let Ok(writable) = array.try_readwrite() {
        writable.make_nonwriteable();
    }
    array.into_any()
}

fn strings(py: Python<'_>, array: &ArrayRef) -> Vec<Py<PyAny>> {
    let object = |text: Option<&str>| {
        text.map_or_else(
            || py.None(),
            |text| PyString::new(py, text).into_any().unbind(),
        )
    };
    array.as_string::<i32>().iter().map(object).collect()
}

/// Missing values become NaN, NaT, None or False, and so turn integers into floats.
fn copied<'py>(py: Python<'py>, array: &ArrayRef) -> PyResult<Bound<'py, PyAny>> {
    let times = |counts: Vec<Option<i64>>, unit: &str| {
        PyArray1::from_iter(
            py,
            counts.into_iter().map(|count| count.unwrap_or(i64::MIN)),
        )
        .call_method1("view", (unit,))
    };
    let floats = |numbers: &mut dyn Iterator<Item = Option<f64>>| {
        PyArray1::from_iter(py, numbers.map(|x| x.unwrap_or(f64::NAN)))
    };
    Ok(match array.data_type() {
        DataType::Utf8 => PyArray1::from_vec(py, strings(py, array)).into_any(),
        DataType::Boolean => {
            PyArray1::from_iter(py, array.as_boolean().iter().map(|flag| flag == Some(true)))
                .into_any()
        }
        DataType::Int64 if array.null_count() == 0 => {
            PyArray1::from_slice(py, array.as_primitive::<Int64Type>().values()).into_any()
        }
        DataType::Int64 => floats(
            &mut array
                .as_primitive::<Int64Type>()
                .iter()
                .map(|x| Some(x? as f64)),
        )
        .into_any(),
        DataType::Float64 => floats(&mut array.as_primitive::<Float64Type>().iter()).into_any(),
        DataType::Date32 => times(
            array
                .as_primitive::<Date32Type>()
                .iter()
                .map(|day| Some(day?.into()))
                .collect(),
            "datetime64[D]",
        )?,
        DataType::Timestamp(TimeUnit::Microsecond, _) => times(
            array
                .as_primitive::<TimestampMicrosecondType>()
                .iter()
                .collect(),
            "datetime64[us]",
        )?,
        other => {
            return Err(PyValueError::new_err(format!(
                "NumPy has no type for {other}"
            )));
        }
    })
}
