//! Fills the templates, which escape everything that they are given.

use askama::Template;
use markovkit::{Result, Table, Verbs};

use crate::Report;
use crate::grid::Grid;

#[derive(Template)]
#[template(path = "page.html")]
struct Page<'r> {
    report: &'r Report,
    plotly: &'r str,
}

#[derive(Template)]
#[template(path = "summary.html")]
struct Summary<'r> {
    report: &'r Report,
}

#[derive(Template)]
#[template(path = "grid.html")]
struct Fragment<'r> {
    grid: &'r Grid,
}

pub(crate) fn whole(report: &Report) -> String {
    let plotly = &crate::plotly::script();
    Page { report, plotly }.to_string()
}

/// A model's summary as a light piece of HTML with no script, for a notebook.
pub fn summary_html(model: &dyn Verbs) -> Result<String> {
    let report = &Report::of_summary(model.summary()?, model.warnings());
    Ok(Summary { report }.to_string())
}

/// A table's first rows as a light piece of HTML with no script, for a notebook.
pub fn table_html(table: &Table) -> String {
    Fragment {
        grid: &Grid::new("", table, 20),
    }
    .to_string()
}
