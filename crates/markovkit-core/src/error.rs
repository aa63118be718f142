//! What can go wrong in a computation.

/// A failed computation. Messages say what is wrong and what to change.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The data as a whole cannot support what was asked.
    #[error("{0}")]
    Data(String),
    /// One row is at fault. The caller turns its index into a file and a line.
    #[error("row {row}: {message}")]
    Row {
        /// Index into the rows that were passed in.
        row: usize,
        /// What is wrong with it.
        message: String,
    },
    /// The model's parameters are invalid.
    #[error("{0}")]
    Model(String),
    /// The job's [`Monitor`](crate::job::Monitor) asked it to stop.
    #[error("interrupted")]
    Interrupted,
}

/// The result of a computation.
pub type Result<T, E = Error> = std::result::Result<T, E>;
