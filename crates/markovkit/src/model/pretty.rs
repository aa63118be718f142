//! JSON laid out for people: a row of a matrix on one line.

use std::io::{Result, Write};

use serde_json::ser::Formatter;

/// Indents objects and lists of lists or objects, and keeps other lists on one line.
#[derive(Default)]
pub(super) struct Pretty {
    /// For each open bracket, whether its items stand on lines of their own.
    open: Vec<bool>,
}

impl Pretty {
    fn new_line<W: ?Sized + Write>(&self, out: &mut W) -> Result<()> {
        out.write_all(b"\n")?;
        self.open.iter().try_for_each(|_| out.write_all(b"  "))
    }

    fn begin<W: ?Sized + Write>(&mut self, out: &mut W, bracket: &[u8]) -> Result<()> {
        if let Some(on_lines @ false) = self.open.last_mut() {
            *on_lines = true;
            self.new_line(out)?;
        }
        self.open.push(false);
        out.write_all(bracket)
    }

    fn end<W: ?Sized + Write>(&mut self, out: &mut W, bracket: &[u8]) -> Result<()> {
        if self.open.pop() == Some(true) {
            self.new_line(out)?;
        }
        out.write_all(bracket)
    }
}

impl Formatter for Pretty {
    fn begin_array<W: ?Sized + Write>(&mut self, out: &mut W) -> Result<()> {
        self.begin(out, b"[")
    }

    fn end_array<W: ?Sized + Write>(&mut self, out: &mut W) -> Result<()> {
        self.end(out, b"]")
    }

    fn begin_array_value<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> Result<()> {
        match (first, self.open.last()) {
            (true, _) => Ok(()),
            (false, Some(true)) => out.write_all(b",").and_then(|()| self.new_line(out)),
            (false, _) => out.write_all(b", "),
        }
    }

    fn begin_object<W: ?Sized + Write>(&mut self, out: &mut W) -> Result<()> {
        self.begin(out, b"{")
    }

    fn end_object<W: ?Sized + Write>(&mut self, out: &mut W) -> Result<()> {
        self.end(out, b"}")
    }

    fn begin_object_key<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> Result<()> {
        self.open
            .last_mut()
            .into_iter()
            .for_each(|on_lines| *on_lines = true);
        out.write_all(if first { b"" } else { b"," })?;
        self.new_line(out)
    }

    fn begin_object_value<W: ?Sized + Write>(&mut self, out: &mut W) -> Result<()> {
        out.write_all(b": ")
    }
}
