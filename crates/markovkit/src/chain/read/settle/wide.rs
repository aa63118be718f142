//! The columns of a wide table: its id, its steps, and any beside them.

use std::collections::HashSet;

use markovkit_io::names::{bare, list, quoted};

use super::Settling;
use super::head::{Head, are_ids};
use crate::Result;
use crate::chain::read::naming::without_point;
use crate::labels::natural;

/// Fewer than for paths: beside a panel's steps, a weight or a total is a measurement.
const COUNT_NAMES: &[&str] = &["count", "counts", "n", "freq", "frequency"];

impl Settling<'_> {
    /// Says whether the table is wide, which it must be unless it `may_be_events`, and settles it.
    pub(super) fn wide(&mut self, may_be_events: bool, no_id: bool) -> Result<bool> {
        let head = Head::of(self.source)?;
        if self.reading.columns.is_empty() {
            let mut steps = self.free()?;
            let mut others = head.beside_steps(&steps);
            let first = steps.first().filter(|name| !is_count(name)).cloned();
            steps.retain(|name| !others.contains(name) || Some(name) == first.as_ref());
            if self.reading.id.is_empty() && !no_id && head.starts_with_id(&steps)? {
                self.reading
                    .id
                    .extend(self.roles.infer("id", &[steps.remove(0)])?);
            }
            steps.retain(|name| !others.contains(name));
            if may_be_events
                && !(steps.len() > 1 && head.are_steps(&steps, !self.reading.id.is_empty()))
            {
                return Ok(false);
            } else if steps.is_empty() {
                return Err(self.no_states());
            }
            if others.iter().any(|name| is_count(name)) {
                self.recipe.count = self.role(self.recipe.count.clone(), "count", COUNT_NAMES)?;
            }
            let unused = self.free()?;
            others.retain(|name| unused.contains(name));
            self.take_steps(steps, &others, head.has_header);
        }
        // pandas writes the codes of a column with gaps as 1.0, and those of the others as 1.
        let cells = self
            .reading
            .columns
            .iter()
            .flat_map(|name| head.cells(name));
        let cells = HashSet::<&str>::from_iter(cells);
        let is_twin = |cell: &&str| without_point(cell).is_some_and(|code| cells.contains(code));
        self.recipe.whole_codes |= cells.iter().any(is_twin);
        Ok(true)
    }

    /// Takes `steps` in their order, and says so unless that is plain from their names.
    fn take_steps(&mut self, mut steps: Vec<String>, others: &[String], has_header: bool) {
        let ascend =
            |steps: &[String]| steps.is_sorted_by(|one, other| natural(one, other).is_le());
        let is_plain = !has_header || (are_numbered(&steps) && ascend(&steps));
        // An export that sorts its columns as text puts page10 before page2.
        if are_numbered(&steps) && steps.is_sorted() {
            steps.sort_by(|one, other| natural(one, other));
        }
        if !is_plain {
            self.notes.push(format!(
                "Took {} as the steps, in that order; --columns overrides that.",
                list(&steps)
            ));
        }
        match others {
            [] => {}
            [only] => self
                .notes
                .push(format!("The column {} is no step.", quoted(only))),
            _ => self
                .notes
                .push(format!("The columns {} are no steps.", list(others))),
        }
        self.reading.columns = steps;
    }
}

impl Head {
    /// Those of the `free` columns that stand beside a run of numbered steps, and hold no states.
    fn beside_steps(&self, free: &[String]) -> Vec<String> {
        let mut stems = Vec::from_iter(free.iter().map(|name| stem(name)));
        stems.sort_unstable();
        let runs = stems.chunk_by(|one, other| one == other);
        let usual = runs.max_by_key(|run| run.len()).and_then(<[_]>::first);
        let (steps, mut others): (Vec<_>, Vec<_>) =
            (free.iter().cloned()).partition(|name| Some(&stem(name)) == usual);
        if !self.has_header || steps.len() < 2 || !self.share_cells(&steps) {
            return Vec::new();
        }
        let states = HashSet::<&str>::from_iter(steps.iter().flat_map(|name| self.codes(name)));
        others.retain(|name| {
            let known = self
                .codes(name)
                .filter(|cell| states.contains(cell))
                .count();
            is_count(name) || known * 4 <= self.codes(name).count() * 3
        });
        others
    }

    /// A column's cells that are not empty, with whole numbers in one spelling.
    fn codes(&self, name: &str) -> impl Iterator<Item = &str> + use<'_> {
        let filled = self.cells(name).filter(|cell| !cell.is_empty());
        filled.map(|cell| without_point(cell).unwrap_or(cell))
    }

    /// Whether the first of the `free` columns numbers or names the rows of the others.
    fn starts_with_id(&self, free: &[String]) -> Result<bool> {
        let [first, steps @ ..] = free else {
            return Ok(false);
        };
        let firsts = Vec::from_iter(self.cells(first));
        if steps.len() < 2 {
            Ok(false)
        } else if self.has_header && are_numbered(steps) {
            Ok(!are_numbered(free) && HashSet::<_>::from_iter(&firsts).len() == firsts.len())
        } else {
            are_ids(
                first,
                &firsts,
                steps.iter().flat_map(|name| self.cells(name)),
            )
        }
    }

    /// Whether the `columns` hold the same sort of thing, as the steps of a wide table do.
    fn are_steps(&self, columns: &[String], has_id: bool) -> bool {
        if self.has_header && are_numbered(columns) || (!self.has_header && has_id) {
            return true;
        }
        // Any table of measurements repeats some numbers.
        (!self.has_header || has_id || self.is_text(&columns[0])) && self.share_cells(columns)
    }

    /// Whether half the `columns` hold something that an earlier one does.
    fn share_cells(&self, columns: &[String]) -> bool {
        let mut earlier = HashSet::new();
        let meets = |name: &&String| {
            let meets = self.codes(name).any(|cell| earlier.contains(cell));
            earlier.extend(self.codes(name));
            meets
        };
        columns.iter().filter(meets).count() * 2 >= columns.len()
    }
}

fn is_count(name: &str) -> bool {
    COUNT_NAMES.contains(&bare(name).as_str())
}

fn stem(name: &str) -> String {
    name.replace(|digit: char| digit.is_ascii_digit(), "")
}

/// Whether the names differ only in a number, as `page1` and `page2` do.
fn are_numbered(names: &[String]) -> bool {
    names
        .array_windows()
        .all(|[one, next]| stem(one) == stem(next))
}
