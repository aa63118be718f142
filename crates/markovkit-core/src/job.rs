//! Lets whoever started a long job watch it and stop it.

use std::cell::RefCell;
use std::sync::Arc;

use crate::{Error, Result};

/// Watches a job. Its methods are called often and from any thread, so they must be cheap.
pub trait Monitor: Send + Sync {
    /// Whether the job should end with an "interrupted" error.
    fn should_stop(&self) -> bool {
        false
    }

    /// The job has finished `done` units of `stage`, out of `total` if that is known.
    fn progress(&self, _stage: &'static str, _done: u64, _total: Option<u64>) {}
}

thread_local! {
    static MONITOR: RefCell<Option<Arc<dyn Monitor>>> = const { RefCell::new(None) };
}

/// Runs `job` under `monitor`, which also follows it onto worker threads.
pub fn monitored<R>(monitor: Arc<dyn Monitor>, job: impl FnOnce() -> R) -> R {
    under(Some(monitor), job)
}

/// Fails if the job should stop. Long loops call this at least every few hundred milliseconds.
pub fn checkpoint() -> Result<()> {
    match current() {
        Some(monitor) if monitor.should_stop() => Err(Error::Interrupted),
        _ => Ok(()),
    }
}

/// A [`checkpoint`] at one `step` in many, for a loop whose steps take under a microsecond.
#[inline]
pub fn checkpoint_at(step: usize) -> Result<()> {
    match step % (1 << 14) {
        0 => checkpoint(),
        _ => Ok(()),
    }
}

/// Tells the monitor, if there is one, how far the job has come.
pub fn progress(stage: &'static str, done: u64, total: Option<u64>) {
    if let Some(monitor) = current() {
        monitor.progress(stage, done, total);
    }
}

pub(crate) fn current() -> Option<Arc<dyn Monitor>> {
    MONITOR.with_borrow(Clone::clone)
}

pub(crate) fn under<R>(monitor: Option<Arc<dyn Monitor>>, job: impl FnOnce() -> R) -> R {
    struct Restore(Option<Arc<dyn Monitor>>);
    impl Drop for Restore {
        fn drop(&mut self) {
            MONITOR.set(self.0.take());
        }
    }
    let _restore = Restore(MONITOR.replace(monitor));
    job()
}
