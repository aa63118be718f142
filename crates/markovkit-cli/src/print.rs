//! Results to standard output, and everything else to standard error.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::path::Path;

use markovkit::{Error, ErrorKind, Result, Table, printable};

use crate::watch::watched;

pub(crate) fn text(text: impl Display) -> Result<()> {
    let mut out = io::BufWriter::new(io::stdout().lock());
    write!(out, "{text}")
        .and_then(|()| out.flush())
        .map_err(|error| {
            Error::new(
                ErrorKind::System(error.kind()),
                format!("standard output: {error}"),
            )
        })
}

/// Writes `table` to `output`, or else aligned at a terminal and as CSV in a pipe.
pub(crate) fn table(table: &Table, output: Option<&Path>) -> Result<()> {
    let standard = Path::new("-");
    let written = match output.unwrap_or(standard) {
        path if path != standard => watched(|| table.write(path)),
        _ if io::stdout().is_terminal() => text(table),
        _ => watched(|| table.write(standard)),
    };
    table.notes().iter().for_each(|note| remark("note", note));
    warnings(table.warnings());
    written
}

pub(crate) fn warnings(warnings: &[String]) {
    warnings
        .iter()
        .for_each(|warning| remark("warning", warning));
}

pub(crate) fn remark(label: &str, message: &str) {
    // A closed standard error must not stop the job.
    let _ = writeln!(io::stderr(), "{label}: {}", printable(message));
}
