//! The input formats. A new one is a file here and a line in `structured`.

mod csv;
pub(crate) mod frame;
#[cfg(feature = "gpx")]
mod gpx;
#[cfg(feature = "ipc")]
mod ipc;
mod json;
pub(crate) mod lines;
pub(crate) mod live;
mod nested;
#[cfg(feature = "parquet")]
pub(crate) mod parquet;
#[cfg(feature = "xlsx")]
mod xlsx;

use std::sync::Arc;

use crate::{Batch, Error, Hints, Input, Result};

/// A piece of a table that is cut out but not yet decoded: the costly part, which any thread can do.
pub struct Chunk(Box<dyn FnOnce() -> Result<Batch> + Send>);

impl Chunk {
    fn new(decode: impl FnOnce() -> Result<Batch> + Send + 'static) -> Self {
        Self(Box::new(decode))
    }

    /// Decodes the piece.
    pub fn decode(self) -> Result<Batch> {
        self.0()
    }
}

/// The pieces of a table, in order.
pub type Chunks<'a> = Box<dyn Iterator<Item = Result<Chunk>> + Send + 'a>;

/// How much of a table the caller means to read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Extent {
    /// Only the first chunk, which should be small.
    Sample,
    Whole,
}

impl Extent {
    /// Rows in a chunk, for formats that can choose.
    fn rows(self) -> usize {
        match self {
            Self::Sample => 1 << 11,
            Self::Whole => 1 << 16,
        }
    }
}

/// An open file of some format.
pub(crate) trait Reader: Send + Sync {
    fn columns(&self) -> &[String];

    /// The rows of `columns`, each of which is in [`Self::columns`] or passes [`Self::may_hold`].
    fn chunks(&self, columns: Arc<[String]>, extent: Extent) -> Result<Chunks<'static>>;

    /// Whether a column that is not listed may still turn up in the rows.
    fn may_hold(&self, _column: &str) -> bool {
        false
    }

    fn has_header(&self) -> bool {
        true
    }

    fn notes(&self) -> Vec<String> {
        Vec::new()
    }
}

type Open = fn(&Input, &Hints) -> Result<Arc<dyn Reader>>;

/// Opens a file by its content, since pipes have no extension and extensions often mislead.
pub(crate) fn open(input: &Input, hints: &Hints) -> Result<Arc<dyn Reader>> {
    structured(input, hints)?.unwrap_or(csv::open)(input, hints)
}

pub(crate) fn is_plain_text(input: &Input, hints: &Hints) -> Result<bool> {
    Ok(structured(input, hints)?.is_none())
}

/// The opener of the format that the first bytes show; `None` for plain text.
fn structured(input: &Input, hints: &Hints) -> Result<Option<Open>> {
    let head = input.take(input.text(hints.encoding.as_deref())?, 4096)?;
    let stored = input.head(8)?;
    let formats: &[(bool, Open)] = &[
        #[cfg(feature = "parquet")]
        (stored.starts_with(parquet::MAGIC), parquet::open),
        #[cfg(feature = "ipc")]
        (ipc::recognises(&stored), ipc::open),
        #[cfg(feature = "xlsx")]
        (stored.starts_with(b"PK\x03\x04"), xlsx::open),
        #[cfg(feature = "gpx")]
        (gpx::recognises(&head), gpx::open),
        (json::recognises(&head), json::open),
        (stored.starts_with(b"\xd0\xcf\x11\xe0"), |input, _| {
            let problem = "this is an old or encrypted workbook; save it as .xlsx or CSV";
            Err(Error::in_file(input.name(), problem))
        }),
    ];
    Ok(formats
        .iter()
        .find(|(shown, _)| *shown)
        .map(|&(_, open)| open))
}

/// Where each of `wanted` is in `columns`.
fn positions(columns: &[String], wanted: &[String]) -> Vec<usize> {
    let position = |name| columns.iter().position(|column| column == name);
    wanted.iter().filter_map(position).collect()
}
