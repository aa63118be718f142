//! Works out a layout from the first rows, where the user has not named one.

use std::collections::HashSet;

use markovkit_io::Source;
use markovkit_io::names::bare;

use super::Layout;
use super::head::{Head, STATE_NAMES};
use crate::Result;
use crate::chain::read::lines::{Sample, Separator};
use crate::chain::read::request::Request;

/// What tables call their first column, and no state is called.
const ROW_NAMES: &[&str] = &["id", "userid", "user", "from", "path"];

/// Whether a text holds a sequence on each line, given how it reads as a table.
fn is_lines(sample: &Sample, source: &Source, head: Option<&Head>) -> bool {
    let rows = sample.rows();
    let Some((first, rest)) = rows
        .split_first()
        .filter(|_| rows.iter().any(|row| row.len() > 1))
    else {
        return false;
    };
    // States come again further down, and the names of columns do not.
    let later: HashSet<&str> = rest.iter().flatten().copied().collect();
    let filled = first.iter().filter(|label| !label.is_empty());
    let recurs = filled
        .clone()
        .filter(|label| later.contains(*label))
        .count()
        * 2
        >= filled.count();
    let names_states = first
        .iter()
        .any(|label| STATE_NAMES.contains(&bare(label).as_str()));
    let is_ragged = rest.iter().any(|row| row.len() != first.len());
    match (head.and_then(Head::evident_layout), head) {
        // Bare paths have no header to lose.
        (Some(Layout::Paths), Some(head)) => {
            head.names.len() == 1 && (!head.has_header || first.len() > 1)
        }
        (Some(Layout::Events), _) => {
            recurs && is_ragged && first.len() > 1 && sample.separator != Separator::Space
        }
        (Some(_), _) => false,
        _ if names_states && !recurs => false,
        _ if sample.separator == Separator::Space => {
            let are_codes = rows
                .iter()
                .flatten()
                .all(|label| label.parse::<u32>().is_ok());
            are_codes
                || (!source.name().to_lowercase().contains(".csv") && (recurs || first.len() > 1))
        }
        // A header with no rows below it is no sequence.
        (None, None) if rest.is_empty() => !ROW_NAMES.contains(&bare(first[0]).as_str()),
        (None, None) => recurs,
        (None, Some(head)) if head.has_header => {
            // Steps may be headed 1, 2, 3 above states with the same numbers.
            let counts_steps = first
                .iter()
                .skip(1)
                .zip(1..)
                .all(|(name, step)| *name == step.to_string());
            recurs && !(counts_steps && first.len() > 2)
        }
        (None, Some(_)) => is_ragged,
    }
}

/// The layout of `source`, or `None` for a table whose columns must decide between events and wide.
pub(super) fn layout(source: &Source) -> Result<Option<Layout>> {
    if !source.is_plain_text()? {
        return Ok(Head::of(source)?.evident_layout());
    }
    let sample = Sample::of(source)?;
    let requests = sample
        .lines
        .iter()
        .filter(|line| Request::parse(line).is_some());
    if requests.count() * 2 > sample.lines.len() {
        return Ok(Some(Layout::AccessLog));
    }
    // Ragged lines are no table, so failing to read them as one decides nothing yet.
    let head = Head::of(source);
    let has_legend = sample
        .header
        .first()
        .is_some_and(|line| line.starts_with('%'));
    match has_legend || is_lines(&sample, source, head.as_ref().ok()) {
        true => Ok(Some(Layout::Lines)),
        false => Ok(head?.evident_layout()),
    }
}
