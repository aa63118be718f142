//! Data files to batches of columns, and Arrow batches back to files.
//!
//! A [`Source`] is any number of files or in-memory Arrow batches. It yields [`Chunk`]s, which are
//! cheap to cut in order and can be decoded on any thread into a [`Batch`]. Text stays text until
//! a caller asks for a column as [labels](Batch::labels), [numbers](Batch::numbers) or
//! [times](Batch::times), so no column's type is ever guessed from its first rows.

mod batch;
mod blocks;
mod error;
mod feed;
mod formats;
mod formula;
mod input;
mod labels;
pub mod names;
mod number;
mod source;
mod time;
pub mod write;

pub use batch::{Batch, Content, Place};
pub use error::{Error, Result};
pub use feed::{Feed, Lines};
pub use formats::live::{Decoder, Dialect, Expected};
#[cfg(feature = "parquet")]
pub use formats::parquet::read_whole as read_parquet;
pub use formats::{Chunk, Chunks};
pub use input::Input;
pub use labels::{Labels, NO_LABEL, Text};
pub use number::{Decimal, is_missing};
pub use source::{Hints, Source};
pub use time::{
    NO_TIME, TimeFormat, TimeStyle, Times, UNIX_SECONDS, parse_time, time_zone, within_calendar,
};
