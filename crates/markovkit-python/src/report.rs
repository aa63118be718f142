//! Models and tables as HTML.

use std::path::PathBuf;

use markovkit::{Data, check_output};
use markovkit_report::Report;
use pyo3::prelude::*;

use crate::data::Prepared;
use crate::job;
use crate::model::Model;
use crate::table::Table;

#[pyfunction]
pub(crate) fn write_report(
    py: Python<'_>,
    model: &Model,
    path: PathBuf,
    data: Option<Prepared<'_>>,
) -> PyResult<()> {
    Prepared::run_if_given(py, data, |data| {
        check_output(&path, data.into_iter().flat_map(Data::paths))?;
        Report::new(&*model.0, data)?.write(&path)
    })
}

/// Writes the page on a table that `compare` gave.
#[pyfunction]
pub(crate) fn write_comparison(py: Python<'_>, table: &Table, path: PathBuf) -> PyResult<()> {
    job::run(py, || {
        Report::comparison(&table.0, ["first", "second"])?.write(path)
    })
}

#[pyfunction]
pub(crate) fn plot_html(
    py: Python<'_>,
    model: &Model,
    data: Option<Prepared<'_>>,
) -> PyResult<String> {
    Prepared::run_if_given(py, data, |data| {
        Ok(Report::main_chart(&*model.0, data)?.to_html())
    })
}

#[pyfunction]
pub(crate) fn summary_html(py: Python<'_>, model: &Model) -> PyResult<String> {
    job::run(py, || markovkit_report::summary_html(&*model.0))
}

#[pyfunction]
pub(crate) fn table_html(table: &Table) -> String {
    markovkit_report::table_html(&table.0)
}
