//! Keeps text from running as a formula when a CSV file is opened in a spreadsheet.
//!
//! The rule is reversible: text that could start a formula gains a leading apostrophe, and so does
//! such text that already has apostrophes in front. The reader removes exactly one.

/// Whether `text` is written with an apostrophe in front.
pub(crate) fn needs_guard(text: &str) -> bool {
    let bare = text.trim_start_matches('\'').trim_start_matches(' ');
    bare.starts_with(['=', '+', '-', '@', '\t', '\r'])
        && !text.parse::<f64>().is_ok_and(f64::is_finite)
}

/// Whether `cell` starts with an apostrophe that [`needs_guard`] put there.
#[inline]
pub(crate) fn is_guarded(cell: &str) -> bool {
    cell.strip_prefix('\'').is_some_and(needs_guard)
}
