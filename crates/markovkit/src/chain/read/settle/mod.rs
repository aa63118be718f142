//! Settles the layout and the role of each column, from the options, the model and the header.

mod counted;
mod detect;
mod events;
mod head;
mod wide;

use markovkit_io::{Source, TimeStyle};

pub(crate) use self::events::NO_ID;
use self::head::{Head, are_ids};
use super::lines::Sample;
use super::{Input, Layout, Period, Recipe, Settled};
use crate::data::Roles;
use crate::{Array, Data, Error, Reading, Result, TimeFormat};

/// Settles how to read `data`. `recipe` holds what the user or the model says; `saved` is the
/// reading of the model, if there is one, and `layout` the user's choice, if they made one.
pub(crate) fn settle<'a>(
    data: &Data<'a>,
    mut recipe: Recipe,
    saved: Option<&Reading>,
    layout: Option<Layout>,
) -> Result<(Input<'a>, Settled)> {
    let mut reading = data.reading.over(saved.unwrap_or(&Reading::default()));
    let source = match Input::of(data, &reading)? {
        Input::Table(source) => source,
        input @ Input::Array(Array { width, .. }) => {
            recipe.forget_columns(None);
            recipe.layout = if width == 1 {
                Layout::Events
            } else {
                Layout::Wide
            };
            return Ok((
                input,
                Settled {
                    recipe,
                    ..Settled::default()
                },
            ));
        }
    };
    let is_told = layout.is_some()
        || (recipe.layout == Layout::Lines && saved.is_some_and(|saved| saved.id.is_empty()));
    let layout = match saved {
        None if layout.is_none() && recipe.state.is_some() => {
            Some(stated_layout(&source, &recipe)?)
        }
        None if layout.is_some() => layout,
        None => detect::layout(&source)?,
        Some(_) if still_applies(&source, &recipe, &reading) => Some(recipe.layout),
        Some(_) => {
            (reading.id, reading.time) = (data.reading.id.clone(), data.reading.time.clone());
            (reading.columns, reading.time_style) = (data.reading.columns.clone(), None);
            let layout = match detect::layout(&source) {
                Ok(Some(layout @ (Layout::Events | Layout::Paths | Layout::AccessLog))) => {
                    Some(layout)
                }
                _ if recipe.layout == Layout::Lines && source.is_plain_text()? => {
                    Some(Layout::Lines)
                }
                detected => detected?,
            };
            recipe.forget_columns(layout);
            layout
        }
    };
    let remembers = saved.is_some() && (recipe.state.is_some() || !reading.columns.is_empty());
    let mut settling = Settling {
        roles: Roles::new(&source),
        source: &source,
        reading,
        recipe,
        notes: Vec::new(),
        listed: Vec::new(),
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
    let period = Period::default();
    Ok((
        Input::Table(source),
        Settled {
            reading,
            recipe,
            period,
            notes,
            listed,
        },
    ))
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
            && are_ids(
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
}
