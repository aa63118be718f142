//! The threads. Work arrives here as trait objects, since a copy of rayon's machinery for each of a
//! hundred callers would add minutes to the build.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::lock;
use crate::{Error, job};

/// How often a thread that waits for the pool polls its monitor.
const POLL: Duration = Duration::from_millis(50);

/// The pool of this process, or `None` where threads cannot be started.
fn pool() -> Option<&'static ThreadPool> {
    // A forked child inherits the pool without its threads, so it is leaked and built anew.
    static POOL: Mutex<Option<(u32, &'static ThreadPool)>> = Mutex::new(None);
    let process = std::process::id();
    let mut slot = lock(&POOL);
    if slot.is_none_or(|(owner, _)| owner != process) {
        let pool = ThreadPoolBuilder::new().build().ok()?;
        *slot = Some((process, Box::leak(Box::new(pool))));
    }
    slot.map(|(_, pool)| pool)
}

/// Number of worker threads. Results must not depend on it.
pub fn threads() -> usize {
    pool().map_or(1, ThreadPool::current_num_threads)
}

/// Runs `work` inside the pool, while the caller keeps polling its monitor: Python delivers
/// signals to its main thread only.
fn install(pool: &ThreadPool, work: impl FnOnce() + Send) {
    if pool.current_thread_index().is_some() {
        return work();
    }
    let (sender, receiver) = mpsc::channel::<()>();
    pool.in_place_scope(|scope| {
        scope.spawn(move |_| {
            work();
            drop(sender);
        });
        while receiver.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
            drop(job::checkpoint());
        }
    });
}

/// Calls `task` with runs that cover `0..count`, and cuts them finer as long as a core is idle.
pub(super) fn in_runs(count: usize, task: &(dyn Fn(Range<usize>) + Sync)) {
    let Some(pool) = (count > 1).then(pool).flatten() else {
        return task(0..count);
    };
    let monitor = job::current();
    let halve = |run: Range<usize>| match run.start.midpoint(run.end) {
        middle if middle == run.start => (run, None),
        middle => (run.start..middle, Some(middle..run.end)),
    };
    install(pool, || {
        rayon::iter::split(0..count, halve)
            .for_each(|run| job::under(monitor.clone(), || task(run)))
    });
}

/// Runs two tasks, side by side if a core is free.
pub(super) fn both(first: &mut (dyn FnMut() + Send), second: &mut (dyn FnMut() + Send)) {
    let Some(pool) = pool() else {
        first();
        return second();
    };
    let (one, other) = (job::current(), job::current());
    install(pool, || {
        rayon::join(|| job::under(one, first), || job::under(other, second));
    });
}

/// Runs a library's `work`, which has no checkpoints, on a thread of its own. An interruption
/// leaves it to finish there.
pub fn detached<R: Send + 'static>(work: impl FnOnce() -> R + Send + 'static) -> Result<R, Error> {
    if pool().is_none() {
        return Ok(work());
    }
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || drop(sender.send(work())));
    loop {
        match receiver.recv_timeout(POLL) {
            Err(RecvTimeoutError::Timeout) => job::checkpoint()?,
            received => return Ok(received.expect("the work does not panic")),
        }
    }
}
