//! Work on several cores, with results in a fixed order.
//!
//! All threading goes through here, because rayon's global pool does not survive `fork` and does
//! not carry a job's [`Monitor`](crate::job::Monitor). `RAYON_NUM_THREADS` sets the pool's size.

mod parts;
mod pipeline;
mod pool;

use std::cmp::Ordering;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use self::parts::{Part, fill, pick, rows};
pub use self::pipeline::pipeline;
pub use self::pool::{detached, threads};
use crate::{Error, job};

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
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
    let slot = |item| Mutex::new((Some(item), None));
    let slots = Vec::from_iter(items.into_iter().map(slot));
    pool::in_runs(slots.len(), &|run| {
        let mut scratch = scratch();
        for slot in &slots[run] {
            let (item, result) = &mut *lock(slot);
            let going = job::checkpoint().map_err(E::from);
            *result = (item.take()).map(|item| going.and_then(|()| task(&mut scratch, item)));
        }
    });
    slots
        .iter()
        .filter_map(|slot| lock(slot).1.take())
        .collect()
}

/// Runs two tasks, side by side if a core is free.
pub fn join<A: Send, B: Send>(
    first: impl FnOnce() -> A + Send,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    let (mut first, mut second, mut one, mut other) = (Some(first), Some(second), None, None);
    pool::both(&mut || one = first.take().map(|task| task()), &mut || {
        other = second.take().map(|task| task())
    });
    one.zip(other).expect("both tasks have run")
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
