//! Gives a table's columns their roles: as the user says, as the model was fitted, or as they look.

use std::borrow::Cow;

use markovkit_io::names::list;
use markovkit_io::{Content, Source};

use super::Candidates;
use crate::data::Roles;
use crate::{Error, Reading, Result};

/// `saved`, with `width` columns that are known only by position if it names none.
pub(super) fn with_places(saved: &Reading, width: usize) -> Cow<'_, Reading> {
    match saved.columns.is_empty() {
        true => Cow::Owned(Reading {
            columns: vec![String::new(); width],
            ..saved.clone()
        }),
        false => Cow::Borrowed(saved),
    }
}

pub(super) fn check_width(reading: &Reading, width: usize) -> Result<()> {
    match reading.columns.len() {
        found if found == width => Ok(()),
        found => Err(Error::data(format!(
            "the model takes {width} column(s) of measurements, but the data has {found}: {}; choose with --columns",
            list(&reading.columns)
        ))),
    }
}

/// The roles that `Selection::recall` would find in `source`, and its notes.
pub(crate) fn assign_roles(
    source: &Source,
    given: &Reading,
    saved: &Reading,
    width: usize,
    candidates: Candidates,
    reserved: &[&str],
) -> Result<(Reading, Vec<String>)> {
    let (mut reading, nameless) = (
        given.over(&with_places(saved, width)),
        !source.has_header()?,
    );
    let notes = assign(source, given, &mut reading, nameless, candidates, reserved)?;
    check_width(&reading, width)?;
    Ok((reading, notes))
}

/// Settles the roles in `reading`, which holds the `given` ones over any saved ones.
pub(super) fn assign(
    source: &Source,
    given: &Reading,
    reading: &mut Reading,
    nameless: bool,
    candidates: Candidates,
    reserved: &[&str],
) -> Result<Vec<String>> {
    let mut roles = Roles::new(source);
    let all_found = |names: &[String]| names.iter().all(|name| source.find(name).is_ok());
    // A saved role gives way if new data lacks its column; one that the user names must be there.
    let settled = |roles: &mut Roles<'_>, given: &[String], either: &[String], keyword| match either
    {
        [] => Ok(None),
        [word] if roles.is_keyword(word, keyword) => Ok(Some(Vec::new())),
        _ if given.is_empty() && !all_found(either) => Ok(None),
        _ => either
            .iter()
            .map(|name| roles.take(name))
            .collect::<Result<_>>()
            .map(Some),
    };
    for name in reserved.iter().filter(|name| source.find(name).is_ok()) {
        roles.take(name)?;
    }
    let columns = settled(&mut roles, &given.columns, &reading.columns, "all")?;
    let id = settled(&mut roles, &given.id, &reading.id, "none")?;
    let time = match settled(
        &mut roles,
        given.time.as_slice(),
        reading.time.as_slice(),
        "none",
    )? {
        Some(mut time) => time.pop(),
        None => roles.infer_time()?,
    };
    let id = match id {
        Some(id) => id,
        None => infer_id(&mut roles, time.as_deref())?,
    };
    let columns = match columns {
        Some(columns) if !columns.is_empty() => columns,
        all => {
            let usable = |content| {
                content == Content::Numbers
                    || (content == Content::Text && candidates == Candidates::NumbersAndText)
            };
            let free = roles
                .free()?
                .into_iter()
                .filter(|(_, content)| usable(*content));
            let free: Vec<String> = free.map(|(name, _)| name).collect();
            let expected = if all.is_none() {
                &reading.columns[..]
            } else {
                &[]
            };
            let is_placeholder =
                |(column, name): (usize, &String)| name.is_empty() || *name == format!("x{column}");
            let by_position = nameless || expected.iter().enumerate().all(is_placeholder);
            if !by_position {
                // The error names the column that is missing, and its near match.
                expected
                    .iter()
                    .try_for_each(|name| source.find(name).map(drop))?;
            }
            match !free.is_empty()
                && (all.is_some()
                    || free.len() == expected.len()
                    || (nameless && source.inputs().is_empty()))
            {
                true => free,
                false => roles.infer_columns(free)?,
            }
        }
    };
    let mut notes = roles.notes()?;
    if let Some(time) = time
        .as_deref()
        .filter(|_| id.is_empty() && given.id.is_empty())
    {
        notes.extend(overlooked_id(&roles, time, &columns)?);
    }
    (reading.id, reading.time, reading.columns) = (id, time, columns);
    Ok(notes)
}

/// A column called `id` is often a row number. An id repeats, or else the times do.
fn infer_id(roles: &mut Roles<'_>, time: Option<&str>) -> Result<Vec<String>> {
    let mut ids = Vec::new();
    for name in roles.id_candidates()? {
        if roles.repeats(&name)? || time.map_or(Ok(false), |time| roles.repeats(time))? {
            ids.push(name);
        } else {
            roles.take(&name)?;
        }
    }
    Ok(roles.infer("id", &ids)?.into_iter().collect())
}

/// Times that repeat beside an unused column of labels suggest several sequences read as one.
fn overlooked_id(roles: &Roles<'_>, time: &str, columns: &[String]) -> Result<Option<String>> {
    let free = roles.free()?.into_iter();
    let labels =
        free.filter(|(name, content)| *content == Content::Text && !columns.contains(name));
    let labels: Vec<String> = labels.map(|(name, _)| name).collect();
    Ok((!labels.is_empty() && roles.repeats(time)?).then(|| {
        format!("Times repeat, yet all rows are one sequence. If {} tells sequences apart, name it with --id.", list(&labels))
    }))
}
