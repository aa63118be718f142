//! What can go wrong in reading and writing.

use std::fmt::Display;

/// A failure to read or write. Messages name the file, the line and what to do.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The content is at fault.
    #[error("{0}")]
    Data(String),
    /// An option is at fault.
    #[error("{0}")]
    Usage(String),
    /// The operating system refused.
    #[error("{file}: {source}")]
    System {
        /// The file as the user named it.
        file: String,
        /// The system's reason.
        source: std::io::Error,
    },
}

/// The result of reading or writing.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn in_file(file: &str, problem: impl Display) -> Self {
        Self::Data(format!("{file}: {problem}"))
    }

    pub(crate) fn on_line(file: &str, line: u64, problem: impl Display) -> Self {
        Self::Data(format!("{file}, line {line}: {problem}"))
    }

    pub(crate) fn damaged(file: &str, cause: impl Display) -> Self {
        let advice = "export or download it again";
        Self::in_file(file, format!("damaged or cut short ({cause}); {advice}"))
    }

    /// A failed read: the system's fault if it has a system code, else a decompressor's complaint.
    pub(crate) fn reading(file: &str, source: std::io::Error) -> Self {
        match source.raw_os_error() {
            Some(_) => Self::system(file, source),
            None => Self::damaged(file, source),
        }
    }

    /// The operating system refused to read or write `file`.
    pub fn system(file: impl Display, source: std::io::Error) -> Self {
        let file = file.to_string();
        Self::System { file, source }
    }
}

impl From<arrow_schema::ArrowError> for Error {
    fn from(error: arrow_schema::ArrowError) -> Self {
        Self::Data(error.to_string())
    }
}
