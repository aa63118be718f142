//! Lines of text as they arrive, for a stream that may never end.

use std::io::Read;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::time::Duration;

use crate::blocks::{self, BLOCK, Block, LONGEST_RECORD};
use crate::{Error, Hints, Input, Result};

/// What a pipe holds on Linux.
const ONE_READ: usize = 1 << 16;

/// A file or a pipe that a thread of its own reads, so that waiting for it can be cut short.
pub struct Feed {
    arrivals: Receiver<Result<Vec<u8>>>,
    /// What has arrived and is not handed out yet. It may end in part of a line.
    rest: Lines,
    /// How the input ended, once it has.
    end: Option<Result<()>>,
}

/// Consecutive lines of a [`Feed`].
#[derive(Debug, Clone)]
pub struct Lines {
    bytes: Vec<u8>,
    pub(crate) file: Arc<str>,
    first_line: u64,
}

impl Feed {
    /// Starts to read `input`.
    pub fn open(input: &Input, hints: &Hints) -> Result<Self> {
        let (sender, arrivals) = mpsc::sync_channel(BLOCK / ONE_READ);
        let (source, encoding) = (input.clone(), hints.encoding.clone());
        let read = move || {
            if let Err(error) = pass_on(&source, encoding.as_deref(), &sender) {
                drop(sender.send(Err(error)));
            }
        };
        let started = std::thread::Builder::new().spawn(read);
        started.map_err(|error| Error::system(input.name(), error))?;
        let rest = Lines {
            bytes: Vec::new(),
            file: input.name().clone(),
            first_line: 1,
        };
        Ok(Self {
            arrivals,
            rest,
            end: None,
        })
    }

    /// The whole lines that have arrived, after waiting up to `patience` for anything to.
    /// `None` once the input has ended.
    pub fn next(&mut self, mut patience: Duration) -> Result<Option<Lines>> {
        let waiting = self.rest.bytes.len();
        while self.end.is_none() && self.rest.bytes.len() < waiting + BLOCK {
            match self.arrivals.recv_timeout(std::mem::take(&mut patience)) {
                Ok(Ok(bytes)) => self.rest.bytes.extend(bytes),
                Ok(Err(error)) => self.end = Some(Err(error)),
                Err(RecvTimeoutError::Timeout) => break,
                Err(RecvTimeoutError::Disconnected) => {
                    let is_unfinished = self.rest.bytes.last().is_some_and(|&last| last != b'\n');
                    self.rest.bytes.extend(is_unfinished.then_some(b'\n'));
                    self.end = Some(Ok(()));
                }
            }
        }
        match blocks::after_last_line(&self.rest.bytes[waiting..], b'\n') {
            Some(end) => Ok(Some(self.rest.take_bytes(waiting + end))),
            None if self.rest.bytes.len() >= LONGEST_RECORD => {
                Err(blocks::too_long(&self.rest.file, self.rest.first_line))
            }
            None if self.end.is_none() => Ok(Some(self.rest.take_bytes(0))),
            None => self.end.replace(Ok(())).transpose().map(|_| None),
        }
    }
}

fn pass_on(
    input: &Input,
    encoding: Option<&str>,
    sender: &SyncSender<Result<Vec<u8>>>,
) -> Result<()> {
    let (mut text, mut buffer) = (input.text_once(encoding)?, vec![0; ONE_READ]);
    loop {
        match text.read(&mut buffer) {
            Ok(count) if count == 0 || sender.send(Ok(buffer[..count].into())).is_err() => {
                return Ok(());
            }
            Err(error) if error.kind() != std::io::ErrorKind::Interrupted => {
                return Err(Error::reading(input.name(), error));
            }
            _ => {}
        }
    }
}

impl Lines {
    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// Adds the lines that follow these.
    pub fn append(&mut self, more: Self) {
        self.bytes.extend(more.bytes);
    }

    pub(crate) fn count(&self) -> u64 {
        blocks::count(b'\n', &self.bytes)
    }

    /// The lines with something in them, and their numbers.
    pub(crate) fn filled(&self) -> impl Iterator<Item = (u64, &[u8])> {
        let lines = (self.first_line..).zip(self.bytes.split(|&byte| byte == b'\n'));
        lines.filter(|(_, line)| !line.trim_ascii().is_empty())
    }

    /// Removes the lines before number `line`, and returns them.
    pub(crate) fn take_before(&mut self, line: u64) -> Self {
        let ends = memchr::memchr_iter(b'\n', &self.bytes);
        let end = ends
            .take(line.saturating_sub(self.first_line) as usize)
            .last();
        self.take_bytes(end.map_or(0, |end| end + 1))
    }

    pub(crate) fn halves(mut self) -> [Self; 2] {
        [self.take_before(self.first_line + self.count() / 2), self]
    }

    fn take_bytes(&mut self, length: usize) -> Self {
        let taken = Self {
            bytes: self.bytes.drain(..length).collect(),
            file: self.file.clone(),
            first_line: self.first_line,
        };
        self.first_line += taken.count();
        taken
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub(crate) fn block(&self) -> Block {
        Block {
            bytes: self.bytes.clone(),
            file: self.file.clone(),
            first_line: self.first_line,
            lines: self.count() as usize,
            newline: b'\n',
            is_last: false,
        }
    }
}
