//! Sends each event to its visitor's open session.

use markovkit_io::NO_LABEL;

use super::event::{Event, Events, Key};
use super::follow::Follower;
use super::time::Gap;

/// The bytes that open sessions may take before visitors are handled a partition at a time.
pub(super) const MOST_OPEN: usize = 400 << 20;
/// From this many slots, addresses are reserved for all that there may be, which takes no memory.
const MANY_SLOTS: usize = 1 << 17;
/// How many events ahead a visitor is fetched from memory.
const LOOK_AHEAD: usize = 32;
/// Events between two checks for room.
const STRETCH: usize = 256;

/// Starts to load `value` into the cache, without waiting for it.
#[inline]
#[allow(
    unsafe_code,
    reason = "it takes a fifth off the time to route a log of a million visitors"
)]
fn prefetch<T>(value: &T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has this instruction, which reads and changes nothing.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(std::ptr::from_ref(value).cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = value;
}

#[derive(Default)]
struct Visitor<Open> {
    key: Key,
    time: i64,
    /// The last state, or [`NO_LABEL`] in a slot that is vacant.
    state: u32,
    open: Open,
}

/// Visitors are kept in a plain array with linear probing. Unlike a general hash map, that says
/// where a visitor is before any memory is read, so that it can be fetched ahead of time.
pub(crate) struct Router<F: Follower> {
    follower: F,
    gap: Gap,
    collapse_repeats: bool,
    /// The last is always vacant, so that no search runs off the end.
    slots: Vec<Visitor<F::Open>>,
    /// The slots in which a search may begin.
    homes: usize,
    taken: usize,
    /// The visitors whose sessions have all been closed.
    pub visitors: u64,
    /// The events that repeated the one before and were dropped.
    pub repeats: u64,
}

impl<F: Follower> Router<F> {
    pub fn new(follower: F, gap: Gap, collapse_repeats: bool) -> Self {
        Self {
            follower,
            gap,
            collapse_repeats,
            slots: Vec::new(),
            homes: 0,
            taken: 0,
            visitors: 0,
            repeats: 0,
        }
    }

    /// Roughly the bytes that open sessions take.
    pub fn memory(&self) -> usize {
        size_of_val(&self.slots[..]) + self.follower.memory()
    }

    fn vacant() -> Visitor<F::Open> {
        Visitor {
            state: NO_LABEL,
            ..Visitor::default()
        }
    }

    #[inline]
    fn home(&self, key: Key) -> usize {
        ((u128::from(key.0[0]) * self.homes as u128) >> 64) as usize
    }

    /// The slot of `key`, or the vacant one that it would take.
    #[inline]
    fn find(&self, key: Key) -> usize {
        let is_other =
            |place: usize| (self.slots[place].key != key) & (self.slots[place].state != NO_LABEL);
        // The first step is taken too often, and too rarely, for a branch to predict.
        let home = self.home(key);
        let mut place = std::hint::select_unpredictable(is_other(home), home + 1, home);
        while is_other(place) {
            place += 1;
        }
        place
    }

    /// Puts a visitor in the vacant slot that [`Self::find`] gave.
    #[inline]
    fn put(&mut self, place: usize, visitor: Visitor<F::Open>) {
        self.slots[place] = visitor;
        if place + 1 == self.slots.len() {
            self.slots.push(Self::vacant());
        }
    }

    /// Keeps a third of the slots vacant, whatever the next events bring. The array grows where it
    /// lies, as a second one beside it would set the peak of memory.
    fn make_room(&mut self) {
        let (needed, length) = ((self.taken + STRETCH) * 3 / 2, self.slots.len());
        if needed <= self.homes {
            return;
        }
        self.homes = needed * 5 / 4;
        if self.homes > MANY_SLOTS {
            let most = MOST_OPEN / size_of::<Visitor<F::Open>>();
            self.slots.reserve_exact(most.saturating_sub(length));
        }
        self.slots
            .resize_with(length.max(self.homes + 2), Self::vacant);
        // Homes only move up, so from the top down nearly all land among those already moved.
        let mut later = Vec::new();
        for place in (0..length).rev() {
            let visitor = std::mem::replace(&mut self.slots[place], Self::vacant());
            match visitor.state {
                NO_LABEL => {}
                _ if self.home(visitor.key) < place => later.push(visitor),
                _ => self.put(self.find(visitor.key), visitor),
            }
        }
        (later.into_iter()).for_each(|visitor| self.put(self.find(visitor.key), visitor));
    }

    /// Follows `events`, and says whether each came no earlier than its visitor's last.
    pub fn route(&mut self, events: &Events) -> bool {
        (0..events.len()).all(|index| {
            if index % STRETCH == 0 {
                self.make_room();
            }
            if let Some(&key) = events.visitors.get(index + LOOK_AHEAD) {
                let home = self.home(key);
                prefetch(&self.slots[home]);
                prefetch(&self.slots[home + 2]);
            }
            self.follow(&events.get(index))
        })
    }

    #[inline]
    fn follow(&mut self, event: &Event) -> bool {
        let place = self.find(event.visitor);
        let visitor = &mut self.slots[place];
        if visitor.state == NO_LABEL {
            let (
                Event {
                    visitor: key,
                    time,
                    state,
                    ..
                },
                open,
            ) = (*event, self.follower.begin(event));
            self.put(
                place,
                Visitor {
                    key,
                    time,
                    state,
                    open,
                },
            );
            self.taken += 1;
            return true;
        } else if event.time < visitor.time {
            return false;
        } else if self.gap.separates(visitor.time, event.time) {
            let next = self.follower.begin(event);
            self.follower
                .end(std::mem::replace(&mut visitor.open, next));
        } else if self.collapse_repeats && event.state == visitor.state {
            self.repeats += 1;
        } else {
            self.follower.step(&mut visitor.open, event);
        }
        (visitor.time, visitor.state) = (event.time, event.state);
        true
    }

    /// Ends all open sessions.
    pub fn close(&mut self) {
        self.visitors += std::mem::take(&mut self.taken) as u64;
        for slot in self.slots.iter_mut().filter(|slot| slot.state != NO_LABEL) {
            self.follower
                .end(std::mem::replace(slot, Self::vacant()).open);
        }
    }
}
