//! One file or pipe, readable as often as needed.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::names::quoted;
use crate::{Error, Result};

/// A file, or standard input if its path is `-`. Nothing is opened until it is read.
#[derive(Debug, Clone)]
pub struct Input {
    path: PathBuf,
    name: Arc<str>,
    /// A pipe can be read only once, so what came out of it is kept for later readers.
    pipe: Arc<OnceLock<Bytes>>,
}

impl Input {
    /// The file at `path`.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        let name = match path.to_str() {
            Some("-") => "standard input".into(),
            _ => path.to_string_lossy().into(),
        };
        let pipe = Arc::default();
        Self { path, name, pipe }
    }

    /// The path as it was given.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What messages call it.
    pub fn name(&self) -> &Arc<str> {
        &self.name
    }

    /// The whole content as text, unpacked if it is compressed.
    pub fn read_to_string(&self) -> Result<String> {
        let mut text = String::new();
        let read = self.text(None)?.read_to_string(&mut text);
        read.map_err(|error| Error::reading(&self.name, error))?;
        Ok(text)
    }

    /// The first few thousand bytes of the text, unpacked if it is compressed.
    pub fn peek(&self) -> Result<Vec<u8>> {
        self.take(self.text(None)?, 4096)
    }

    /// Up to `length` bytes from the start, as stored.
    pub(crate) fn head(&self, length: u64) -> Result<Vec<u8>> {
        self.take(self.bytes()?, length)
    }

    pub(crate) fn take(&self, reader: impl Read, length: u64) -> Result<Vec<u8>> {
        let mut head = Vec::new();
        let read = reader.take(length).read_to_end(&mut head);
        read.map_err(|error| Error::reading(&self.name, error))?;
        Ok(head)
    }

    /// The content as stored.
    pub(crate) fn bytes(&self) -> Result<Bytes> {
        if let Some(pipe) = self.pipe.get() {
            return Ok(pipe.clone());
        }
        let open = || -> io::Result<Bytes> {
            let pipe: Box<dyn Read + Send> = if self.path == Path::new("-") {
                Box::new(io::stdin())
            } else {
                let file = File::open(&self.path)?;
                let metadata = file.metadata()?;
                if metadata.is_file() {
                    return Ok(Bytes::new(file, metadata.len(), None));
                }
                Box::new(file)
            };
            let spooled = Bytes::new(tempfile::tempfile()?, 0, Some(pipe));
            Ok(self.pipe.get_or_init(|| spooled).clone())
        };
        open().map_err(|error| Error::system(&self.name, error))
    }

    /// The content as UTF-8, unpacked if it is compressed.
    pub(crate) fn text(&self, encoding: Option<&str>) -> Result<Box<dyn Read + Send>> {
        self.decode(&self.head(4)?, self.bytes()?, encoding)
    }

    /// Like [`Self::text`], but nothing is kept, and no byte is waited for before it is wanted.
    pub(crate) fn text_once(&self, encoding: Option<&str>) -> Result<Box<dyn Read + Send>> {
        let open = || -> io::Result<_> {
            let mut reader: BufReader<Box<dyn Read + Send>> =
                BufReader::new(match self.path == Path::new("-") {
                    true => Box::new(io::stdin()),
                    false => Box::new(File::open(&self.path)?),
                });
            Ok((reader.fill_buf()?.to_vec(), reader))
        };
        let (head, reader) = open().map_err(|error| Error::system(&self.name, error))?;
        self.decode(&head, reader, encoding)
    }

    /// The text in `bytes`, which start with `head`.
    fn decode(
        &self,
        head: &[u8],
        bytes: impl Read + Send + 'static,
        encoding: Option<&str>,
    ) -> Result<Box<dyn Read + Send>> {
        let encoding = encoding.map(encoding_named).transpose()?;
        let unpacked: Box<dyn Read + Send> = match head {
            [0x1f, 0x8b, ..] => Box::new(flate2::read::MultiGzDecoder::new(bytes)),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Box::new(
                zstd::Decoder::new(bytes).map_err(|error| Error::reading(&self.name, error))?,
            ),
            // The decoder would wait for the three bytes of a byte-order mark.
            [_, b'\n'] => return Ok(Box::new(bytes)),
            _ => Box::new(bytes),
        };
        let decoder = DecodeReaderBytesBuilder::new()
            .encoding(encoding.filter(|&encoding| encoding != encoding_rs::UTF_8))
            .bom_override(true)
            .utf8_passthru(true)
            .strip_bom(true)
            .build(unpacked);
        Ok(Box::new(decoder))
    }
}

fn encoding_named(label: &str) -> Result<&'static Encoding> {
    Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
        Error::Usage(format!(
            "--encoding {} is not known; try windows-1252, latin1, utf-16le or shift_jis",
            quoted(label)
        ))
    })
}

/// A reader with a position of its own in a file that several threads share.
#[derive(Clone)]
pub(crate) struct Bytes {
    store: Arc<Mutex<Store>>,
    position: u64,
}

struct Store {
    file: File,
    length: u64,
    /// Where the rest of the content has yet to come from.
    pipe: Option<Box<dyn Read + Send>>,
}

impl Store {
    /// Copies from the pipe until the file is `length` long or the pipe ends.
    fn fill(&mut self, length: u64) -> io::Result<()> {
        while self.length < length
            && let Some(pipe) = &mut self.pipe
        {
            let mut buffer = [0; 1 << 16];
            let count = pipe.read(&mut buffer)?;
            self.file.seek(SeekFrom::Start(self.length))?;
            self.file.write_all(&buffer[..count])?;
            self.length += count as u64;
            if count == 0 {
                self.pipe = None;
            }
        }
        Ok(())
    }
}

impl Bytes {
    fn new(file: File, length: u64, pipe: Option<Box<dyn Read + Send>>) -> Self {
        let store = Arc::new(Mutex::new(Store { file, length, pipe }));
        Self { store, position: 0 }
    }

    fn store(&self) -> MutexGuard<'_, Store> {
        self.store.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn length(&self) -> io::Result<u64> {
        let mut store = self.store();
        store.fill(u64::MAX)?;
        Ok(store.length)
    }
}

impl Read for Bytes {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut store = self.store();
        store.fill(self.position + 1)?;
        store.file.seek(SeekFrom::Start(self.position))?;
        // A log that grows meanwhile must look the same to every pass.
        let left = store.length.saturating_sub(self.position);
        let count = (&store.file).take(left).read(buffer)?;
        drop(store);
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for Bytes {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
            SeekFrom::End(offset) => self.length()?.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

impl std::fmt::Debug for Bytes {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Bytes").finish_non_exhaustive()
    }
}
