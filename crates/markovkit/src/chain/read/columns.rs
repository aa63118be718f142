//! Settles the layout and the role of each column, from the options, the model and the header.

use markovkit_io::names::{bare, list, loose, quoted};
use markovkit_io::{Source, TimeStyle};

use super::detect::{self, FROM_NAMES, Head, RATE_NAMES, STATE_NAMES, TO_NAMES};
use super::lines::Sample;
use super::{Input, Layout, Period, Recipe, Settled};
use crate::data::{Origin, Roles};
use crate::{Array, Data, Error, Reading, Result, TimeFormat};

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

/// Said where other columns might have held an id.
pub(crate) const NO_ID: &str =
    "Found no id column, so all rows are one sequence; name one with --id, or say --id none.";

/// Settles how to read `data`. `recipe` holds what the user or the model says; `saved` is the
/// reading of the model, if there is one, and `layout` the user's choice, if they made one.
pub(crate) fn settle<'a>(
    data: &Data<'a>,
    mut recipe: Recipe,
    saved: Option<&Reading>,
    layout: Option<Layout>,
) -> Result<Settled<'a>> {
    let (notes, listed, period) = (Vec::new(), Vec::new(), Period::default());
    if let Origin::Array(array @ Array { times: None, .. }) = data.origin {
        recipe.forget_columns();
        recipe.layout = if array.width == 1 {
            Layout::Events
        } else {
            Layout::Wide
        };
        return Ok(Settled {
            input: Input::Array(array),
            reading: Reading::default(),
            recipe,
            period,
            notes,
            listed,
        });
    }
    let is_told = layout.is_some()
        || (recipe.layout == Layout::Lines && saved.is_some_and(|saved| saved.id.is_empty()));
    let mut reading = data.reading.over(saved.unwrap_or(&Reading::default()));
    let source = data.source(&reading)?;
    let layout = match saved {
        None if layout.is_none() && recipe.state.is_some() => {
            Some(stated_layout(&source, &recipe)?)
        }
        None if layout.is_some() => layout,
        None => detect::layout(&source)?,
        Some(_) if still_applies(&source, &recipe, &reading) => Some(recipe.layout),
        Some(_) => {
            recipe.forget_columns();
            (reading.id, reading.time) = (data.reading.id.clone(), data.reading.time.clone());
            (reading.columns, reading.time_style) = (data.reading.columns.clone(), None);
            match detect::layout(&source) {
                Ok(Some(layout @ (Layout::Events | Layout::Paths | Layout::AccessLog))) => {
                    Some(layout)
                }
                _ if recipe.layout == Layout::Lines && source.is_plain_text()? => {
                    Some(Layout::Lines)
                }
                detected => detected?,
            }
        }
    };
    let remembers = saved.is_some() && (recipe.state.is_some() || !reading.columns.is_empty());
    let mut settling = Settling {
        roles: Roles::new(&source),
        source: &source,
        reading,
        recipe,
        notes,
        listed,
        remembers,
        is_told,
    };
    settling.settle(layout)?;
    let Settling {
        reading,
        recipe,
        notes,
        listed,
        ..
    } = settling;
    Ok(Settled {
        input: Input::Table(source),
        reading,
        recipe,
        period,
        notes,
        listed,
    })
}

/// The layout where the user has named the state column.
fn stated_layout(source: &Source, recipe: &Recipe) -> Result<Layout> {
    let is_counted = [&recipe.count, &recipe.conversions, &recipe.nulls]
        .iter()
        .any(|role| role.is_some());
    let state = source.find(recipe.state.as_deref().unwrap_or(""))?;
    let is_paths = || {
        Ok::<_, Error>(
            detect::layout(source)? == Some(Layout::Paths)
                && Head::of(source)?.path_column() == Some(&state),
        )
    };
    Ok(match recipe.to {
        Some(_) => Layout::Counts,
        None if is_counted || is_paths().unwrap_or(false) => Layout::Paths,
        None => Layout::Events,
    })
}

/// Whether the data has the columns of states that the model remembers.
fn still_applies(source: &Source, recipe: &Recipe, reading: &Reading) -> bool {
    let mut columns = recipe.state.iter().chain(&reading.columns).peekable();
    let is_sequences = matches!(recipe.layout, Layout::Events | Layout::Wide | Layout::Paths);
    is_sequences && columns.peek().is_some() && columns.all(|name| source.find(name).is_ok())
}

struct Settling<'s> {
    source: &'s Source,
    roles: Roles<'s>,
    reading: Reading,
    recipe: Recipe,
    notes: Vec<String>,
    listed: Vec<String>,
    /// Whether a model's columns apply, so that one it did not use must not be taken up now.
    remembers: bool,
    /// Whether the user or the model has said that lines hold nothing but states.
    is_told: bool,
}

impl Settling<'_> {
    fn settle(&mut self, layout: Option<Layout>) -> Result<()> {
        if let Some(layout @ (Layout::Lines | Layout::AccessLog)) = layout {
            return self.text(layout);
        }
        let (roles, reading) = (&mut self.roles, &mut self.reading);
        let no_id = matches!(&reading.id[..], [only] if roles.is_keyword(only, "none"));
        let no_time = reading
            .time
            .take_if(|name| roles.is_keyword(name, "none"))
            .is_some();
        reading.id.retain(|_| !no_id);
        reading
            .columns
            .retain(|name| !roles.is_keyword(name, "all"));
        let named = reading
            .id
            .iter_mut()
            .chain(&mut reading.time)
            .chain(&mut reading.columns);
        for name in named.chain(self.recipe.columns_mut().into_iter().flatten()) {
            *name = roles.take(name)?;
        }
        self.recipe.layout = match layout {
            Some(layout @ (Layout::Counts | Layout::Probabilities)) => self.matrix(layout)?,
            Some(Layout::Paths) => self.paths()?,
            _ => self.events_or_wide(layout, no_id, no_time)?,
        };
        self.notes.splice(..0, self.roles.notes()?);
        Ok(())
    }

    fn text(&mut self, layout: Layout) -> Result<()> {
        if !self.source.is_plain_text()? {
            return Err(
                Error::data(format!("the layout {layout} needs a file of plain text"))
                    .about(self.source.name()),
            );
        }
        self.recipe.layout = layout;
        if layout == Layout::AccessLog {
            self.recipe.session_gap.get_or_insert("30m".parse()?);
            self.reading.time_style = Some(TimeStyle {
                format: TimeFormat::Date,
                zone: None,
                whole: false,
            });
            return Ok(());
        }
        let sample = Sample::of(self.source)?;
        let rows = sample.rows();
        let firsts = Vec::from_iter(rows.iter().filter_map(|row| row.first().copied()));
        if self.reading.id.is_empty()
            && !self.is_told
            && detect::are_ids(
                "x0",
                &firsts,
                rows.iter().flat_map(|row| row.iter().skip(1).copied()),
            )?
        {
            self.notes.push(
                "Took the first field of each line as its id; --id none overrides that.".into(),
            );
            self.reading.id.push("x0".into());
        }
        self.reading.id.retain(|id| id != "none");
        if !self.reading.id.is_empty() && self.reading.id != ["x0"] {
            return Err(Error::usage(
                "lines have no columns; --id x0 takes the first field of each as its id",
            ));
        } else if self.recipe.labels.is_empty() {
            self.listed = sample.legend();
            self.recipe.labels = (1..)
                .map(|code: u32| code.to_string())
                .zip(self.listed.clone())
                .collect();
        }
        Ok(())
    }

    /// `given`, or else the one free column with a `usual` name.
    fn role(
        &mut self,
        given: Option<String>,
        role: &str,
        usual: &[&str],
    ) -> Result<Option<String>> {
        match given {
            None if !self.remembers => self.roles.infer(role, &self.roles.named(usual)?),
            given => Ok(given),
        }
    }

    fn free(&self) -> Result<Vec<String>> {
        let is_condition = |name: &String| {
            self.recipe
                .segment
                .iter()
                .any(|one| one.split(['=', '!']).next() == Some(name))
        };
        let free = self.roles.free()?.into_iter().map(|(name, _)| name);
        Ok(free.filter(|name| !is_condition(name)).collect())
    }

    fn matrix(&mut self, layout: Layout) -> Result<Layout> {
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
        for label in head.columns[labels]
            .iter()
            .filter(|label| !self.listed.contains(label))
        {
            if let Some(name) = self.listed.iter().find(|name| loose(name) == loose(label)) {
                let problem = format!(
                    "the row {} and the column {} must be spelt alike",
                    quoted(label),
                    quoted(name)
                );
                return Err(Error::data(problem).about(self.source.name()));
            }
            self.notes.push(format!(
                "The row {} has no column, so no move leads to it.",
                quoted(label)
            ));
        }
        Ok(())
    }

    fn paths(&mut self) -> Result<Layout> {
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

    fn infer_id(&mut self) -> Result<()> {
        let mut candidates = self.roles.id_candidates()?;
        if self.remembers {
            // What `simulate` adds to data that had no id.
            candidates.retain(|name| name == Array::ID);
        } else if candidates.len() > 1 {
            // An id that never repeats numbers the rows.
            candidates.retain(|name| self.roles.repeats(name).unwrap_or(true));
            if candidates.is_empty() {
                candidates = self.roles.id_candidates()?;
            }
        }
        // A session lies within its visitor, and may be numbered within it, so the two go together.
        let session = candidates
            .iter()
            .position(|name| bare(name).starts_with("session"));
        let session = session.map(|place| candidates.remove(place));
        self.reading.id.extend(self.roles.infer("id", &candidates)?);
        self.reading
            .id
            .extend(self.roles.infer("id", session.as_slice())?);
        Ok(())
    }

    fn events_or_wide(
        &mut self,
        layout: Option<Layout>,
        no_id: bool,
        no_time: bool,
    ) -> Result<Layout> {
        let may_be_events = layout != Some(Layout::Wide) && self.reading.columns.len() < 2;
        if may_be_events && self.recipe.state.is_none() {
            let given = self.reading.columns.pop();
            self.recipe.state = self.role(given, "state", &["state"])?;
            self.recipe.state = self.role(self.recipe.state.clone(), "state", STATE_NAMES)?;
        }
        let is_alone = self.recipe.state.is_none() && self.free()?.len() == 1;
        if self.reading.id.is_empty() && !no_id && !is_alone {
            self.infer_id()?;
        }
        if may_be_events && self.reading.time.is_none() && !no_time && !self.remembers && !is_alone
        {
            self.reading.time = self.roles.infer_time()?;
        }
        let mut free = self.free()?;
        if self.recipe.state.is_none()
            && layout != Some(Layout::Events)
            && self.reading.time.is_none()
        {
            let head = Head::of(self.source)?;
            let is_listed = !self.reading.columns.is_empty();
            if !is_listed && self.reading.id.is_empty() && !no_id && head.starts_with_id(&free)? {
                self.reading
                    .id
                    .extend(self.roles.infer("id", &[free.remove(0)])?);
            }
            if !may_be_events
                || (free.len() > 1 && head.are_steps(&free, !self.reading.id.is_empty()))
            {
                if !is_listed {
                    self.reading.columns = free;
                }
                return match self.reading.columns.is_empty() {
                    true => Err(self.no_states()),
                    false => Ok(Layout::Wide),
                };
            }
        }
        if self.recipe.state.is_none() {
            self.recipe.state = Some(
                self.roles
                    .infer("state", &free)?
                    .ok_or_else(|| self.no_states())?,
            );
        }
        if self.reading.id.is_empty() && !no_id && !self.remembers && !self.free()?.is_empty() {
            self.notes.push(NO_ID.into());
        }
        let earlier = self.reading.time_style.as_ref().map(|style| style.format);
        let style = self
            .reading
            .time
            .as_ref()
            .map(|time| self.source.time_style(time, earlier));
        self.reading.time_style = style.transpose()?;
        let is_plain = (self.reading.time_style.as_ref())
            .is_some_and(|style| style.format == TimeFormat::Number);
        if is_plain && (self.recipe.session_gap.as_ref()).is_some_and(|gap| gap.has_unit()) {
            self.notes.push(
                "The times are plain numbers, which the session gap takes for seconds.".into(),
            );
        }
        Ok(Layout::Events)
    }

    fn no_states(&self) -> Error {
        let columns = list(self.source.columns().unwrap_or(&[]));
        Error::data(format!(
            "no column is left to hold the states; name one of {columns} with --state"
        ))
        .about(self.source.name())
    }
}
