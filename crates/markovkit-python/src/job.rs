//! Runs Rust work without the GIL, yet open to Ctrl-C, and turns its errors into exceptions.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread::{self, ThreadId};
use std::time::Instant;

use markovkit::{Error, ErrorKind, Monitor, monitored};
use markovkit_cli::Progress;
use pyo3::prelude::*;

/// Milliseconds between looks at Python's signals, each of which takes the GIL.
const PATIENCE: u64 = 50;

struct Watch {
    caller: ThreadId,
    started: Instant,
    next_look: AtomicU64,
    /// What a signal handler raised.
    raised: OnceLock<PyErr>,
    progress: Progress,
}

impl Monitor for Watch {
    fn should_stop(&self) -> bool {
        let now = self.started.elapsed().as_millis() as u64;
        if now >= self.next_look.load(Ordering::Relaxed) && thread::current().id() == self.caller {
            self.next_look.store(now + PATIENCE, Ordering::Relaxed);
            if let Some(Err(raised)) = Python::try_attach(|py| py.check_signals()) {
                self.raised.get_or_init(|| raised);
            }
        }
        self.raised.get().is_some()
    }

    fn progress(&self, stage: &'static str, done: u64, total: Option<u64>) {
        self.progress.show(stage, done, total);
    }
}

pub(crate) fn run<T: Send>(
    py: Python<'_>,
    job: impl FnOnce() -> markovkit::Result<T> + Send,
) -> PyResult<T> {
    let watch = Arc::new(Watch {
        caller: thread::current().id(),
        started: Instant::now(),
        next_look: PATIENCE.into(),
        raised: OnceLock::new(),
        progress: Progress::new(),
    });
    let result = py.detach(|| monitored(watch.clone(), job));
    match watch.raised.get() {
        Some(raised) => Err(raised.clone_ref(py)),
        None => result.map_err(|error| exception(py, &error)),
    }
}

pub(crate) fn exception(py: Python<'_>, error: &Error) -> PyErr {
    let class = match error.kind() {
        ErrorKind::Data => "DataError",
        ErrorKind::Model => "ModelError",
        ErrorKind::Usage => "UsageError",
        ErrorKind::System(std::io::ErrorKind::NotFound) => "MissingFileError",
        ErrorKind::System(_) => "FileError",
        _ => "Error",
    };
    let raise = || {
        py.import("markovkit._errors")?
            .call_method1(class, (error.to_string(),))
    };
    raise().map_or_else(|failure| failure, PyErr::from_value)
}
