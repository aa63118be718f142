//! Cuts a stream of text into blocks of whole records, to be parsed on any thread.

use std::io::Read;
use std::sync::Arc;

use crate::{Error, Result};

/// The first block is small, because it also serves as the sample that settles a file's dialect.
const FIRST_BLOCK: usize = 1 << 17;
pub(crate) const BLOCK: usize = 1 << 20;
pub(crate) const LONGEST_RECORD: usize = 64 << 20;

/// Whole records, not yet known to be valid text.
pub(crate) struct Block {
    pub bytes: Vec<u8>,
    pub file: Arc<str>,
    pub first_line: u64,
    /// An upper bound on the number of records.
    pub lines: usize,
    pub newline: u8,
    pub is_last: bool,
}

impl Block {
    /// Takes the text out of the block.
    pub fn take_text(&mut self) -> Result<String> {
        let bytes = std::mem::take(&mut self.bytes);
        let not_text = |before: &[u8]| {
            let line = self.first_line + count(self.newline, before);
            let problem = "this is not UTF-8 text; name its encoding with --encoding \
                           (windows-1252, for example), or save it as UTF-8";
            Error::on_line(&self.file, line, problem)
        };
        // UTF-16 without a byte-order mark is valid UTF-8, with a NUL in every other place.
        if self.first_line == 1 && bytes.iter().take(4).any(|&byte| byte == 0) {
            return Err(not_text(&[]));
        }
        String::from_utf8(bytes)
            .map_err(|error| not_text(&error.as_bytes()[..error.utf8_error().valid_up_to()]))
    }
}

pub(crate) fn count(byte: u8, bytes: &[u8]) -> u64 {
    memchr::memchr_iter(byte, bytes).count() as u64
}

pub(crate) fn too_long(file: &str, line: u64) -> Error {
    let problem = format!(
        "a row runs on past the limit of {} MiB; look for an unclosed quote or missing line breaks",
        LONGEST_RECORD >> 20
    );
    Error::on_line(file, line, problem)
}

/// The end of the last whole line.
pub(crate) fn after_last_line(bytes: &[u8], newline: u8) -> Option<usize> {
    memchr::memrchr(newline, bytes).map(|end| end + 1)
}

/// The blocks of one stream. `cut` finds the end of the last whole record in a buffer.
pub(crate) struct Blocks<F> {
    reader: Option<Box<dyn Read + Send>>,
    file: Arc<str>,
    cut: F,
    rest: Vec<u8>,
    line: u64,
    newline: Option<u8>,
}

impl<F: Fn(&[u8], u8) -> Option<usize>> Blocks<F> {
    pub fn new(reader: Box<dyn Read + Send>, file: &Arc<str>, cut: F) -> Self {
        Self {
            reader: Some(reader),
            file: file.clone(),
            cut,
            rest: Vec::new(),
            line: 1,
            newline: None,
        }
    }

    fn read(&mut self, mut reader: Box<dyn Read + Send>) -> Result<Block> {
        let mut bytes = std::mem::take(&mut self.rest);
        let mut wanted = if self.line == 1 { FIRST_BLOCK } else { BLOCK };
        let newline = loop {
            bytes.reserve_exact(wanted);
            let read = reader.by_ref().take(wanted as u64).read_to_end(&mut bytes);
            let ended = read.map_err(|error| Error::reading(&self.file, error))? < wanted;
            let newline = self.newline.unwrap_or_else(|| line_end(&bytes));
            if ended {
                break newline;
            }
            if let Some(end) = (self.cut)(&bytes, newline) {
                self.rest = bytes.split_off(end);
                self.reader = Some(reader);
                break newline;
            }
            if bytes.len() >= LONGEST_RECORD {
                return Err(too_long(&self.file, self.line));
            }
            wanted = bytes.len().min(LONGEST_RECORD - bytes.len());
        };
        let first_line = self.line;
        self.line += count(newline, &bytes);
        self.newline = Some(newline);
        Ok(Block {
            bytes,
            file: self.file.clone(),
            first_line,
            lines: (self.line - first_line) as usize + 1,
            newline,
            is_last: self.reader.is_none(),
        })
    }
}

/// Spreadsheets on old Macs end lines with a bare carriage return.
fn line_end(bytes: &[u8]) -> u8 {
    let feeds = count(b'\n', bytes);
    let is_bare = |at: &usize| {
        bytes
            .get(at + 1)
            .is_some_and(|next| !b"\r\n".contains(next))
    };
    let bare_returns = memchr::memchr_iter(b'\r', bytes).filter(is_bare).count() as u64;
    if bare_returns > feeds { b'\r' } else { b'\n' }
}

impl<F: Fn(&[u8], u8) -> Option<usize>> Iterator for Blocks<F> {
    type Item = Result<Block>;

    fn next(&mut self) -> Option<Self::Item> {
        let reader = self.reader.take()?;
        Some(self.read(reader))
    }
}
