//! What a model says of itself, for a terminal or a page to lay out.

use std::fmt;

use crate::data::Intake;
use crate::table::{PAGE_WIDTH, grouped, plural};
use crate::{Quality, Table, printable};

/// A model in a page of text.
#[derive(Debug, Clone)]
pub struct Summary {
    /// What the model is, in one line.
    pub title: String,
    /// The findings first, and last how the data was read.
    pub sections: Vec<Section>,
}

/// One part of a [`Summary`].
#[derive(Debug, Clone)]
pub enum Section {
    /// Plain sentences.
    Text(String),
    /// A short table under a heading.
    Table(String, Table),
    /// Figures and pointers for those who look closer.
    Detail(String),
    /// Sentences on how the data was read.
    Reading(String),
}

impl Summary {
    pub(crate) fn new(title: impl Into<String>) -> Self {
        Self {
            title: title.into(),
            sections: Vec::new(),
        }
    }

    /// Adds a paragraph of findings, unless it is empty.
    pub(crate) fn text(self, text: impl Into<String>) -> Self {
        self.paragraph(Section::Text, text)
    }

    /// Adds a paragraph of any `kind`, unless it is empty.
    pub(crate) fn paragraph(
        mut self,
        kind: fn(String) -> Section,
        text: impl Into<String>,
    ) -> Self {
        let text = Some(text.into()).filter(|text| !text.is_empty());
        self.sections.extend(text.map(kind));
        self
    }

    /// Adds the first `rows` rows of `table`, saying so if there are more.
    pub(crate) fn table(mut self, heading: &str, table: Table, rows: usize) -> Self {
        let heading = match table.len() > rows {
            true => format!(
                "{heading} (first {rows} of {})",
                grouped(table.len() as u64)
            ),
            false => heading.into(),
        };
        self.sections
            .push(Section::Table(heading, table.head(rows)));
        self
    }

    /// Adds a sentence on how well the model fits.
    pub(crate) fn quality(self, quality: Quality) -> Self {
        let figures = [
            ("Log-likelihood", quality.log_likelihood),
            ("AIC", quality.aic),
            ("BIC", quality.bic),
        ];
        let figures = figures
            .iter()
            .filter_map(|(name, value)| Some(format!("{name} {:.4}", (*value)?)));
        let figures = figures.collect::<Vec<_>>().join(", ");
        if figures.is_empty() {
            self
        } else {
            self.paragraph(Section::Detail, figures + ".")
        }
    }

    /// Adds the paragraph that accounts for the rows of the data.
    pub(crate) fn intake(self, intake: &Intake) -> Self {
        let read = format!(
            "Read {} and used {}.",
            plural(intake.rows, "row"),
            grouped(intake.used())
        );
        let sentences = std::iter::once(read)
            .chain(intake.losses())
            .chain(intake.remarks());
        self.paragraph(Section::Reading, sentences.collect::<Vec<_>>().join(" "))
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let wrapped = |text: &str| textwrap::fill(&printable(text), PAGE_WIDTH);
        writeln!(formatter, "{}", wrapped(&self.title))?;
        self.sections.iter().try_for_each(|section| match section {
            Section::Text(text) | Section::Detail(text) | Section::Reading(text) => {
                writeln!(formatter, "\n{}", wrapped(text))
            }
            Section::Table(heading, table) => {
                writeln!(formatter, "\n{}", wrapped(heading))?;
                table
                    .lines(PAGE_WIDTH - 2)
                    .iter()
                    .try_for_each(|line| writeln!(formatter, "  {line}"))
            }
        })
    }
}
