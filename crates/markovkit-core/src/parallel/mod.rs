//! Work on several cores, with results in a fixed order.
//!
//! All threading goes through here, because rayon's global pool does not survive `fork` and does
//! not carry a job's [`Monitor`](crate::job::Monitor). `RAYON_NUM_THREADS` sets the pool's size.

mod parts;

use std::cmp::Ordering;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

pub use self::parts::{Part, fill, rows};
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

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Number of worker threads. Results must not depend on it.
pub fn threads() -> usize {
    pool().map_or(1, ThreadPool::current_num_threads)
}

/// Runs `work` inside the pool, while the caller keeps polling its monitor: Python delivers
/// signals to its main thread only.
fn install<R: Send>(pool: &ThreadPool, work: impl FnOnce() -> R + Send) -> R {
    if pool.current_thread_index().is_some() {
        return work();
    }
    let (sender, receiver) = mpsc::channel();
    let result = pool.in_place_scope(|scope| {
        scope.spawn(move |_| drop(sender.send(work())));
        loop {
            match receiver.recv_timeout(POLL) {
                Err(RecvTimeoutError::Timeout) => drop(job::checkpoint()),
                received => return received,
            }
        }
    });
    result.expect("the scope resumes a worker's panic")
}

/// Applies `task` to every item and returns the results in order, or the first item's error.
///
/// Waking the pool costs some tens of microseconds, so give each item more work than that. A
/// single item runs on the calling thread.
pub fn map<T, R, E>(
    items: impl IntoIterator<Item = T>,
    task: impl Fn(T) -> Result<R, E> + Sync,
) -> Result<Vec<R>, E>
where
    T: Send,
    R: Send,
    E: Send + From<Error>,
{
    map_with(items, || (), |(), item| task(item))
}

/// Like [`map`], with scratch memory that is reused from one item to the next.
pub fn map_with<T, S, R, E>(
    items: impl IntoIterator<Item = T>,
    scratch: impl Fn() -> S + Sync,
    task: impl Fn(&mut S, T) -> Result<R, E> + Sync,
) -> Result<Vec<R>, E>
where
    T: Send,
    R: Send,
    E: Send + From<Error>,
{
    let items: Vec<T> = items.into_iter().collect();
    let checked = |scratch: &mut S, item| {
        job::checkpoint()?;
        task(scratch, item)
    };
    let Some(pool) = (items.len() > 1).then(pool).flatten() else {
        let mut scratch = scratch();
        return (items.into_iter().map(|item| checked(&mut scratch, item))).collect();
    };
    let monitor = job::current();
    let results: Vec<Result<R, E>> = install(pool, || {
        let run = |scratch: &mut S, item| job::under(monitor.clone(), || checked(scratch, item));
        items.into_par_iter().map_init(&scratch, run).collect()
    });
    results.into_iter().collect()
}

/// Runs two tasks, side by side if a core is free.
pub fn join<A: Send, B: Send>(
    first: impl FnOnce() -> A + Send,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    let Some(pool) = pool() else {
        return (first(), second());
    };
    let (one, other) = (job::current(), job::current());
    install(pool, || {
        rayon::join(|| job::under(one, first), || job::under(other, second))
    })
}

/// A stable sort on all cores, which an interruption can stop.
pub fn sort_by<T: Send>(
    items: &mut [T],
    order: impl Fn(&T, &T) -> Ordering + Sync,
) -> Result<(), Error> {
    // The standard sort finds the two runs of the round before, and merely merges them.
    for doublings in 16..=items.len().next_power_of_two().ilog2().max(16) {
        map(items.chunks_mut(1 << doublings), |part| {
            part.sort_by(&order);
            Ok::<_, Error>(())
        })?;
    }
    Ok(())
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

/// Streams `source` through `transform` on all cores, and hands the results to `consume` one at
/// a time in the source's order. At most one item per thread is in memory.
///
/// Each thread has its own `scratch`, which both stages of an item see. The first error in the
/// source's order ends the stream.
pub fn pipeline<T, S, R, E>(
    source: impl Iterator<Item = Result<T, E>> + Send,
    scratch: impl Fn() -> S + Sync,
    transform: impl Fn(&mut S, T) -> Result<R, E> + Sync,
    consume: impl FnMut(&mut S, R) -> Result<(), E> + Send,
) -> Result<(), E>
where
    T: Send,
    E: Send + From<Error>,
{
    let mut source = source.fuse();
    let head: Vec<_> = source.by_ref().take(2).collect();
    let helpers = if head.len() < 2 { 0 } else { threads() - 1 };
    let source = Mutex::new(head.into_iter().chain(source).enumerate());
    let turns = Turns::new(consume);
    let monitor = job::current();

    let work = || {
        let _release = ReleaseOnPanic(&turns);
        let mut scratch = scratch();
        loop {
            let Some((index, item)) = lock(&source).next() else {
                return Ok(());
            };
            let result = job::checkpoint()
                .map_err(E::from)
                .and_then(|()| transform(&mut scratch, item?));
            match turns.take(index, |consume| consume(&mut scratch, result?)) {
                Some(outcome) => outcome?,
                None => return Ok(()),
            }
        }
    };
    // Plain threads, because a pool thread that waits for its turn could not run nested work.
    std::thread::scope(|scope| {
        let helper = || job::under(monitor.clone(), work);
        let spawn = |_| std::thread::Builder::new().spawn_scoped(scope, helper).ok();
        let helpers: Vec<_> = (0..helpers).filter_map(spawn).collect();
        helpers.into_iter().fold(work(), |outcome, helper| {
            let other = helper.join();
            outcome.and(other.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    })
}

/// Gives threads the use of a shared value in the order of their numbers.
struct Turns<C> {
    /// Whose turn it is (`None` after a failure), and the value.
    state: Mutex<(Option<usize>, C)>,
    changed: Condvar,
}

impl<C> Turns<C> {
    fn new(shared: C) -> Self {
        Self {
            state: Mutex::new((Some(0), shared)),
            changed: Condvar::new(),
        }
    }

    /// Waits for turn `index` and acts on it, unless an earlier turn failed.
    fn take<E>(
        &self,
        index: usize,
        act: impl FnOnce(&mut C) -> Result<(), E>,
    ) -> Option<Result<(), E>> {
        let waiting = |state: &mut (Option<usize>, C)| state.0.is_some_and(|turn| turn != index);
        let mut state = self.changed.wait_while(lock(&self.state), waiting).ok()?;
        state.0?;
        let outcome = act(&mut state.1);
        state.0 = outcome.is_ok().then_some(index + 1);
        self.changed.notify_all();
        Some(outcome)
    }
}

/// Keeps a panic in one thread from leaving the others waiting for ever.
struct ReleaseOnPanic<'a, C>(&'a Turns<C>);

impl<C> Drop for ReleaseOnPanic<'_, C> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            lock(&self.0.state).0 = None;
            self.0.changed.notify_all();
        }
    }
}

/// Cuts `slice` into consecutive parts of the given lengths, for tasks that each write their own.
pub fn split_mut<T>(
    mut slice: &mut [T],
    lengths: impl IntoIterator<Item = usize>,
) -> Vec<&mut [T]> {
    let cut = |length| {
        let (part, rest) = std::mem::take(&mut slice).split_at_mut(length);
        slice = rest;
        part
    };
    lengths.into_iter().map(cut).collect()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    fn fail_from(limit: usize, item: usize) -> Result<usize, Error> {
        (item < limit)
            .then_some(item * 2)
            .ok_or_else(|| Error::Data(item.to_string()))
    }

    #[test]
    fn map_keeps_order_and_reports_the_first_error() {
        assert_eq!(map(0..4, |item| fail_from(9, item)), Ok(vec![0, 2, 4, 6]));
        let failed = map(0..1000, |item| fail_from(400, item));
        assert_eq!(failed, Err(Error::Data("400".into())));
    }

    #[test]
    fn pipeline_consumes_in_order_up_to_the_first_error() {
        let mut seen = Vec::new();
        let outcome = pipeline(
            (0..1000).map(Ok),
            || (),
            |(), item| fail_from(400, item),
            |(), doubled| {
                seen.push(doubled);
                Ok(())
            },
        );
        assert_eq!(outcome, Err(Error::Data("400".into())));
        assert_eq!(seen, (0..800).step_by(2).collect::<Vec<_>>());
    }

    #[test]
    fn the_monitor_reaches_worker_threads() {
        struct Stop;
        impl job::Monitor for Stop {
            fn should_stop(&self) -> bool {
                true
            }
        }
        let outcomes = job::monitored(Arc::new(Stop), || join(job::checkpoint, job::checkpoint));
        assert_eq!(outcomes, (Err(Error::Interrupted), Err(Error::Interrupted)));
        assert_eq!(join(job::checkpoint, job::checkpoint), (Ok(()), Ok(())));
    }
}
