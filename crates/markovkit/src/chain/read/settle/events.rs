//! The columns of events.

use markovkit_io::names::{bare, list};

use super::head::STATE_NAMES;
use super::{Layout, Settling};
use crate::{Array, Error, Result, TimeFormat};

/// Said where other columns might have held an id.
pub(crate) const NO_ID: &str =
    "Found no id column, so all rows are one sequence; name one with --id, or say --id none.";

impl Settling<'_> {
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

    pub(super) fn events_or_wide(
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
        let is_open = self.recipe.state.is_none() && self.reading.time.is_none();
        if is_open && layout != Some(Layout::Events) && self.wide(may_be_events, no_id)? {
            return Ok(Layout::Wide);
        }
        if self.recipe.state.is_none() {
            self.recipe.state = Some(
                self.roles
                    .infer("state", &self.free()?)?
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

    pub(super) fn no_states(&self) -> Error {
        let columns = list(self.source.columns().unwrap_or(&[]));
        Error::data(format!(
            "no column is left to hold the states; name one of {columns} with --state"
        ))
        .about(self.source.name())
    }
}
