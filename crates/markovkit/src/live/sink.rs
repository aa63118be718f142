//! Where a pipe's answers go, as soon as there are any.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use markovkit_io::write::TextFormat;

use crate::{Result, Table};

pub(super) struct Sink<'a> {
    path: &'a Path,
    format: TextFormat,
    /// Whether what the file holds is the earlier part of the same answers.
    appends: bool,
    /// Opened at the first answer, so that a run that cannot start leaves an earlier file intact.
    out: Option<Box<dyn Write + Send>>,
}

impl<'a> Sink<'a> {
    pub fn new(path: &'a Path, format: TextFormat, appends: bool) -> Self {
        Self {
            path,
            format,
            appends,
            out: None,
        }
    }

    pub fn write(&mut self, tables: impl IntoIterator<Item = Table>) -> Result<()> {
        for table in tables {
            for batch in table.batches() {
                let rows = self.format.rows(&batch?)?;
                self.send(&table, &rows)
                    .map_err(|error| match self.path.to_str() {
                        Some("-") => markovkit_io::Error::system("standard output", error),
                        _ => markovkit_io::Error::system(self.path.display(), error),
                    })?;
            }
        }
        Ok(())
    }

    fn send(&mut self, table: &Table, rows: &[u8]) -> io::Result<()> {
        let out = match &mut self.out {
            Some(out) => out,
            None => {
                let (mut out, is_empty): (Box<dyn Write + Send>, _) = match self.path.to_str() {
                    Some("-") => (Box::new(io::stdout()), true),
                    _ => {
                        let file = File::options()
                            .create(true)
                            .write(true)
                            .append(self.appends)
                            .truncate(!self.appends)
                            .open(self.path)?;
                        let is_empty = file.metadata()?.len() == 0;
                        (Box::new(file), is_empty)
                    }
                };
                if is_empty {
                    out.write_all(&self.format.header(&table.schema()))?;
                }
                self.out.insert(out)
            }
        };
        out.write_all(rows)?;
        out.flush()
    }
}
