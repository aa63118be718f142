//! Sends each event to its visitor's open session.

use markovkit_io::NO_LABEL;

use super::event::{Event, Events, Key};
use super::follow::Follower;
use super::select::Gap;

/// Events whose visitors are fetched from memory together, before the first of them is needed.
const LOOK_AHEAD: usize = 128;

#[derive(Default)]
struct Visitor<Open> {
    key: Key,
    time: i64,
    /// The last state, or [`NO_LABEL`] in a slot that is vacant.
    state: u32,
    open: Open,
}

/// Visitors are kept in a plain array with linear probing. Unlike a general hash map, that says
/// where a visitor is before any memory is read, so that many can be fetched at once.
pub(crate) struct Router<F: Follower> {
    follower: F,
    gap: Gap,
    collapse_repeats: bool,
    slots: Vec<Visitor<F::Open>>,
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
        ((u128::from(key.0[0]) * self.slots.len() as u128) >> 64) as usize
    }

    /// The slot of `key`, or the vacant one that it would take.
    #[inline]
    fn find(&self, key: Key) -> usize {
        let next = |place: usize| {
            if place + 1 == self.slots.len() {
                0
            } else {
                place + 1
            }
        };
        let is_other =
            |place: usize| (self.slots[place].key != key) & (self.slots[place].state != NO_LABEL);
        // The first step is taken too often, and too rarely, for a branch to predict.
        let home = self.home(key);
        let mut place = std::hint::select_unpredictable(is_other(home), next(home), home);
        while is_other(place) {
            place = next(place);
        }
        place
    }

    /// Keeps a third of the slots vacant, whatever the next events bring.
    fn make_room(&mut self) {
        let needed = (self.taken + LOOK_AHEAD) * 3 / 2;
        if needed > self.slots.len() {
            let slots = std::iter::repeat_with(Self::vacant)
                .take(needed * 7 / 4)
                .collect();
            let visitors = std::mem::replace(&mut self.slots, slots).into_iter();
            for visitor in visitors.filter(|visitor| visitor.state != NO_LABEL) {
                let place = self.find(visitor.key);
                self.slots[place] = visitor;
            }
        }
    }

    /// Follows `events`, and says whether each came no earlier than its visitor's last.
    pub fn route(&mut self, events: &Events) -> bool {
        for (keys, first) in events
            .visitors
            .chunks(LOOK_AHEAD)
            .zip((0..).step_by(LOOK_AHEAD))
        {
            self.make_room();
            let fetch = |seen: u32, &key: &Key| {
                let home = self.home(key);
                seen ^ self.slots[home].key.0[0] as u32
                    ^ self.slots[(home + 1).min(self.slots.len() - 1)].state
            };
            std::hint::black_box(keys.iter().fold(0, fetch));
            if !(first..first + keys.len()).all(|index| self.follow(&events.get(index))) {
                return false;
            }
        }
        true
    }

    #[inline]
    fn follow(&mut self, event: &Event) -> bool {
        let place = self.find(event.visitor);
        let visitor = &mut self.slots[place];
        if visitor.state == NO_LABEL {
            (visitor.key, visitor.open) = (event.visitor, self.follower.begin(event));
            self.taken += 1;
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
