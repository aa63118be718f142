//! A destination that keeps its earlier content until the new one is complete.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use flate2::write::GzEncoder;
use tempfile::TempPath;

use crate::{Error, Result};

/// A file being written, or standard output if its path is `-`.
///
/// The bytes go to a temporary file beside it, which [`Output::commit`] renames and a drop removes.
pub struct Output {
    name: String,
    stream: Stream,
    pending: Option<Pending>,
}

type Raw = BufWriter<Box<dyn Write + Send>>;

enum Stream {
    Plain(Raw),
    Gzip(Box<GzEncoder<Raw>>),
}

struct Pending {
    file: File,
    temporary: TempPath,
    target: PathBuf,
}

pub(super) fn is_gzip(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("gz"))
}

/// Whether two paths lead to one existing file.
pub fn same_file(one: &Path, other: &Path) -> bool {
    matches!((one.canonicalize(), other.canonicalize()), (Ok(one), Ok(other)) if one == other && one.is_file())
}

impl Output {
    /// Prepares to write `path`, compressed if it ends in `.gz`.
    pub fn create(path: &Path) -> Result<Self> {
        let is_stdout = path == Path::new("-");
        let name = if is_stdout {
            "standard output".into()
        } else {
            path.display().to_string()
        };
        let open = || -> io::Result<(Box<dyn Write + Send>, Option<Pending>)> {
            Ok(match fs::metadata(path) {
                _ if is_stdout => (Box::new(io::stdout()), None),
                // A device or a pipe cannot be replaced, and has no earlier content to lose.
                Ok(existing) if !existing.is_file() => (Box::new(File::create(path)?), None),
                existing => {
                    let pending = Pending::new(path, existing.ok())?;
                    (Box::new(pending.file.try_clone()?), Some(pending))
                }
            })
        };
        let (raw, pending) = open().map_err(|error| Error::system(&name, error))?;
        let raw = BufWriter::with_capacity(1 << 16, raw);
        let stream = match is_gzip(path) {
            true => Stream::Gzip(GzEncoder::new(raw, flate2::Compression::fast()).into()),
            false => Stream::Plain(raw),
        };
        Ok(Self {
            name,
            stream,
            pending,
        })
    }

    /// What messages call the destination.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Puts the finished file in place.
    pub fn commit(self) -> Result<()> {
        let commit = || {
            match self.stream {
                Stream::Plain(mut raw) => raw.flush()?,
                Stream::Gzip(packer) => packer.finish()?.flush()?,
            }
            if let Some(pending) = self.pending {
                // Some file systems report a full disk only now.
                pending.file.sync_data()?;
                pending.temporary.persist(pending.target)?;
            }
            Ok(())
        };
        commit().map_err(|error| Error::system(&self.name, error))
    }

    fn stream(&mut self) -> &mut dyn Write {
        match &mut self.stream {
            Stream::Plain(raw) => raw,
            Stream::Gzip(packer) => packer,
        }
    }
}

impl Pending {
    fn new(path: &Path, existing: Option<fs::Metadata>) -> io::Result<Self> {
        // A link stays a link: the file behind it is replaced.
        let target = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let folder = target.parent().unwrap_or(&target);
        // Names the real cause, where creating the temporary file would name that file.
        fs::metadata(folder)?;
        let create = |path: &Path| File::create_new(path);
        let (file, temporary) = tempfile::Builder::new()
            .prefix(".markovkit-")
            .make_in(folder, create)?
            .into_parts();
        if let Some(existing) = existing {
            file.set_permissions(existing.permissions())?;
        }
        Ok(Self {
            file,
            temporary,
            target,
        })
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream().flush()
    }
}
