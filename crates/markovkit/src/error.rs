//! The one error type of the crate.

use std::fmt;

/// A failure, with a message that says what is wrong and what to do.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// What is at fault.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The data.
    Data,
    /// The model or its file.
    Model,
    /// An option, or a verb that means nothing for the model.
    Usage,
    /// The operating system refused to read or write.
    System(std::io::ErrorKind),
    /// The job's [`Monitor`](crate::Monitor) stopped it.
    Interrupted,
}

/// The result of anything that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// An error of `kind`.
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        let message = message.to_string();
        Self { kind, message }
    }

    pub(crate) fn data(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Data, message)
    }

    pub(crate) fn model(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Model, message)
    }

    pub(crate) fn usage(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Usage, message)
    }

    /// The same error, said of `subject`.
    pub(crate) fn about(self, subject: impl fmt::Display) -> Self {
        Self::new(self.kind, format_args!("{subject}: {}", self.message))
    }

    /// What is at fault.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&crate::printable(&self.message))
    }
}

impl std::error::Error for Error {}

impl From<markovkit_core::Error> for Error {
    fn from(error: markovkit_core::Error) -> Self {
        use markovkit_core::Error::{Data, Interrupted, Model, Row};
        let kind = match error {
            Data(_) | Row { .. } => ErrorKind::Data,
            Model(_) => ErrorKind::Model,
            Interrupted => ErrorKind::Interrupted,
        };
        Self::new(kind, error)
    }
}

impl From<markovkit_io::Error> for Error {
    fn from(error: markovkit_io::Error) -> Self {
        use markovkit_io::Error::{Data, System, Usage};
        let kind = match &error {
            Data(_) => ErrorKind::Data,
            Usage(_) => ErrorKind::Usage,
            System { source, .. } => ErrorKind::System(source.kind()),
        };
        Self::new(kind, error)
    }
}

impl From<arrow_schema::ArrowError> for Error {
    fn from(error: arrow_schema::ArrowError) -> Self {
        Self::data(error)
    }
}
