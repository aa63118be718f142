//! The tables of a markovkit model as one HTML page that opens offline.
//!
//! ```no_run
//! use markovkit::{Data, Hmm, HmmOptions};
//! use markovkit_report::Report;
//!
//! let data = Data::file("returns.csv");
//! let model = Hmm::fit(&data, &HmmOptions::default())?;
//! Report::new(&model, Some(&data))?.write("returns.html")?;
//! # Ok::<(), markovkit::Error>(())
//! ```

mod charts;
mod grid;
mod kinds;
mod page;
mod plotly;
mod sequences;
mod thin;
mod words;

use std::path::Path;

use markovkit::{Data, Result, Section, Summary, Table, Verbs};

use self::charts::Gallery;
use self::grid::Grid;
pub use self::page::{summary_html, table_html};

/// Findings in plain sentences, then pictures, then tables, then how the data was read.
#[derive(Default)]
pub struct Report {
    title: String,
    warnings: Vec<String>,
    findings: Vec<String>,
    galleries: Vec<Gallery>,
    tables: Vec<Grid>,
    /// Remarks below the tables.
    details: Vec<String>,
    reading: Vec<String>,
}

impl Report {
    /// The report on `model`. Without `data`, the pictures of the data's own rows are left out.
    pub fn new(model: &dyn Verbs, data: Option<&Data<'_>>) -> Result<Self> {
        let mut report = Self::of_summary(model.summary()?, model.warnings());
        let story = kinds::story(model, data)?;
        report.findings.extend(story.findings);
        report.galleries = story.galleries;
        Ok(report)
    }

    /// The report on the table that `compare` gives, whose chains are called `names`.
    pub fn comparison(differences: &Table, names: [&str; 2]) -> Result<Self> {
        Ok(Self {
            title: format!("What changed from {} to {}", names[0], names[1]),
            warnings: differences.warnings().to_vec(),
            findings: kinds::compare::findings(differences)?,
            galleries: vec![Gallery::of(kinds::compare::charts(differences, names)?)],
            tables: vec![Grid::new(
                "Transitions, largest difference first",
                differences,
                100,
            )],
            ..Self::default()
        })
    }

    fn of_summary(summary: Summary, warnings: Vec<String>) -> Self {
        let mut report = Self {
            title: summary.title,
            warnings,
            ..Self::default()
        };
        for section in summary.sections {
            match section {
                // Warnings stand out by themselves, so a paragraph need not repeat them.
                Section::Text(text) => {
                    let without = |text: String, warning: &String| text.replace(warning, "");
                    report
                        .findings
                        .push(report.warnings.iter().fold(text, without));
                }
                Section::Table(heading, table) => {
                    report.tables.push(Grid::new(&heading, &table, usize::MAX))
                }
                Section::Detail(text) => report.details.push(text),
                Section::Reading(text) => report.reading.push(text),
            }
        }
        report
    }

    /// Only the main chart of the report on `model`, with nothing around it.
    pub fn main_chart(model: &dyn Verbs, data: Option<&Data<'_>>) -> Result<Self> {
        let galleries = kinds::story(model, data)?.galleries.into_iter();
        let main = galleries.filter(|gallery| !gallery.is_empty()).take(1);
        Ok(Self {
            galleries: main.map(Gallery::first_chart).collect(),
            ..Self::default()
        })
    }

    /// The page. It holds its own scripts and styles, and asks nothing of the network.
    pub fn to_html(&self) -> String {
        page::whole(self)
    }

    /// Writes the page, whole or not at all; `-` is standard output.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        markovkit::write_text(path.as_ref(), &self.to_html())
    }
}
