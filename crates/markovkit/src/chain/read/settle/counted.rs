//! The columns of data that is already counted: tables of moves, and paths.

use markovkit_io::names::{loose, quoted};

use super::head::{FROM_NAMES, Head, RATE_NAMES, TO_NAMES};
use super::{Layout, Settling};
use crate::Result;

pub(super) const COUNT_NAMES: &[&str] = &[
    "count",
    "counts",
    "n",
    "freq",
    "frequency",
    "weight",
    "total",
    "sessions",
    "users",
];
const CONVERSION_NAMES: &[&str] = &[
    "conversions",
    "conversion",
    "totalconversions",
    "converted",
    "conv",
];
const NULL_NAMES: &[&str] = &[
    "null",
    "nulls",
    "totalnull",
    "totalnulls",
    "nonconversions",
    "convnull",
];
const VALUE_NAMES: &[&str] = &[
    "value",
    "revenue",
    "conversionvalue",
    "totalconversionvalue",
    "totalvalue",
];

impl Settling<'_> {
    pub(super) fn matrix(&mut self, layout: Layout) -> Result<Layout> {
        if self.recipe.to.is_none() && self.roles.named(TO_NAMES)?.is_empty() {
            let columns = self.source.columns()?;
            if self.source.has_header()? || columns.len() != 3 {
                self.square()?;
                return Ok(layout);
            }
            [self.recipe.state, self.recipe.to, self.recipe.count] =
                [0, 1, 2].map(|at| Some(columns[at].clone()));
        }
        self.recipe.to = self.role(self.recipe.to.clone(), "to", TO_NAMES)?;
        self.recipe.state = self.role(self.recipe.state.clone(), "state", FROM_NAMES)?;
        if self.recipe.state.is_none() {
            self.recipe.state = self.roles.infer("state", &self.free()?)?;
        }
        let usual = if layout == Layout::Counts {
            COUNT_NAMES
        } else {
            RATE_NAMES
        };
        self.recipe.count = self.role(self.recipe.count.clone(), "count", usual)?;
        if self.recipe.count.is_none() {
            let numbers = self
                .roles
                .free()?
                .into_iter()
                .filter(|free| free.1 == markovkit_io::Content::Numbers);
            self.recipe.count = self
                .roles
                .infer("count", &Vec::from_iter(numbers.map(|free| free.0)))?;
        }
        Ok(layout)
    }

    fn square(&mut self) -> Result<()> {
        let head = Head::of(self.source)?;
        let given = head
            .names
            .iter()
            .position(|name| Some(name) == self.recipe.state.as_ref());
        let labels = given.or_else(|| head.label_column()).unwrap_or(0);
        if self.reading.columns.is_empty() {
            self.reading.columns = head
                .square_columns(labels)
                .into_iter()
                .map(|column| head.names[column].clone())
                .collect();
        }
        self.recipe.state = Some(head.names[labels].clone());
        self.listed.clone_from(&self.reading.columns);
        let (rows, is_named) = (&head.columns[labels], !self.recipe.labels.is_empty());
        let is_unlisted = |label: &&String| !label.is_empty() && !self.listed.contains(label);
        for label in rows.iter().filter(is_unlisted) {
            let is_alike = |name: &&String| loose(name) == loose(label) && !rows.contains(name);
            let (row, column) = (quoted(label), self.listed.iter().find(is_alike));
            self.notes.push(match column.filter(|_| !is_named) {
                Some(name) => {
                    self.recipe.labels.insert(name.clone(), label.clone());
                    format!("Took the column {} for the row {row}.", quoted(name))
                }
                None => format!("The row {row} has no column, so no move leads to it."),
            });
        }
        Ok(())
    }

    pub(super) fn paths(&mut self) -> Result<Layout> {
        if self.recipe.state.is_none() {
            let head = Head::of(self.source)?;
            let column = head.path_column().unwrap_or(&head.names[0]);
            self.recipe.state = self.roles.infer("state", std::slice::from_ref(column))?;
        }
        self.recipe.conversions = self.role(
            self.recipe.conversions.clone(),
            "conversions",
            CONVERSION_NAMES,
        )?;
        self.recipe.nulls = self.role(self.recipe.nulls.clone(), "nulls", NULL_NAMES)?;
        if self.recipe.conversions.is_some() {
            self.recipe.value = self.role(self.recipe.value.clone(), "value", VALUE_NAMES)?;
        }
        if self.recipe.nulls.is_none() {
            self.recipe.count = self.role(self.recipe.count.clone(), "count", COUNT_NAMES)?;
        }
        if !self.remembers && self.recipe.count.is_none() && self.recipe.conversions.is_none() {
            let ids = self.roles.id_candidates()?;
            let numbers = self
                .roles
                .free()?
                .into_iter()
                .filter(|free| free.1 == markovkit_io::Content::Numbers);
            let numbers = Vec::from_iter(
                numbers
                    .map(|free| free.0)
                    .filter(|name| !ids.contains(name)),
            );
            self.recipe.count = self.roles.infer("count", &numbers)?;
        }
        Ok(Layout::Paths)
    }
}
