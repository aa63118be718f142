//! A stream of items, worked on side by side and consumed in order.

use std::sync::{Condvar, Mutex};

use super::{lock, threads};
use crate::{Error, job};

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
    with_helpers(helpers, &work)
}

/// Runs `work` here and on more threads. They are plain ones, because a thread of the pool that
/// waits for its turn could not run nested work.
fn with_helpers<E: Send>(
    helpers: usize,
    work: &(dyn Fn() -> Result<(), E> + Sync),
) -> Result<(), E> {
    let monitor = job::current();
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
