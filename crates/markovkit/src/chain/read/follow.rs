//! What is done with the events of a session as they come.

use markovkit_core::chain::{Credit, Position, Tally};

use super::event::Event;
use super::sink::{Origin, Sequences};

/// States in a block of a [`Trail`], which with its link fills a line of the cache.
const BLOCK: usize = 15;

/// Follows sessions, many of which are open at once.
pub(crate) trait Follower: Send {
    /// What it must remember of a session that may yet go on.
    type Open: Default + Send;

    fn begin(&mut self, event: &Event) -> Self::Open;
    fn step(&mut self, open: &mut Self::Open, event: &Event);
    fn end(&mut self, open: Self::Open);

    /// The bytes that it holds for open sessions, besides each one's `Open`.
    fn memory(&self) -> usize {
        0
    }
}

/// Without a goal, moves are counted at once and forgotten.
impl Follower for &mut Tally {
    type Open = Position;

    #[inline]
    fn begin(&mut self, event: &Event) -> Position {
        self.enter(event.state, 1.0)
    }

    #[inline]
    fn step(&mut self, open: &mut Position, event: &Event) {
        *open = self.advance(*open, event.state, 1.0);
    }

    #[inline]
    fn end(&mut self, open: Position) {
        self.ending(open).exits += 1.0;
    }
}

/// The states of one open session, in [`Trails`].
#[derive(Clone, Copy, Default)]
pub(crate) struct Trail {
    last_block: u32,
    length: u32,
}

/// The states of all open sessions, in blocks that are used again. A short session that does not
/// convert is written but never read, so nothing waits for memory.
#[derive(Default)]
struct Trails {
    /// Each is some states, and then the block before it.
    blocks: Vec<[u32; BLOCK + 1]>,
    free: Vec<u32>,
    /// The trail that was last read.
    path: Vec<u32>,
}

impl Trails {
    #[inline]
    fn push(&mut self, trail: &mut Trail, state: u32) {
        let place = trail.length as usize % BLOCK;
        if place == 0 {
            let block = self.free.pop().unwrap_or_else(|| {
                self.blocks.push(Default::default());
                self.blocks.len() as u32 - 1
            });
            self.blocks[block as usize][BLOCK] = std::mem::replace(&mut trail.last_block, block);
        }
        self.blocks[trail.last_block as usize][place] = state;
        trail.length += 1;
    }

    /// Frees a trail's blocks, and returns them from last to first.
    #[inline]
    fn release(&mut self, trail: Trail) -> std::ops::Range<usize> {
        let (first, mut block) = (self.free.len(), trail.last_block);
        for left in (0..(trail.length as usize).div_ceil(BLOCK)).rev() {
            self.free.push(block);
            if left > 0 {
                block = self.blocks[block as usize][BLOCK];
            }
        }
        first..self.free.len()
    }

    /// Empties a trail, and returns its states.
    fn take(&mut self, trail: &mut Trail) -> &[u32] {
        self.path.clear();
        for freed in self.release(*trail).rev() {
            self.path
                .extend_from_slice(&self.blocks[self.free[freed] as usize][..BLOCK]);
        }
        &self.path[..std::mem::take(trail).length as usize]
    }

    fn memory(&self) -> usize {
        size_of_val(&self.blocks[..])
    }
}

/// Counts moves at once, and holds each session's states to credit them should it reach a goal.
pub(crate) struct Crediting<'a> {
    tally: &'a mut Tally,
    goals: &'a [u32],
    trails: Trails,
}

impl<'a> Crediting<'a> {
    pub fn new(tally: &'a mut Tally, goals: &'a [u32]) -> Self {
        Self {
            tally,
            goals,
            trails: Trails::default(),
        }
    }
}

impl Follower for Crediting<'_> {
    type Open = (Position, Trail);

    #[inline]
    fn begin(&mut self, event: &Event) -> Self::Open {
        let mut open = Self::Open::default();
        self.step(&mut open, event);
        open
    }

    #[inline]
    fn step(&mut self, (position, trail): &mut Self::Open, event: &Event) {
        *position = match trail.length {
            0 => self.tally.enter(event.state, 1.0),
            _ => self.tally.advance(*position, event.state, 1.0),
        };
        self.trails.push(trail, event.state);
        if self.goals.contains(&event.state) {
            let credit = Credit {
                conversions: 1.0,
                value: f64::from_bits(event.detail),
            };
            self.tally.convert(self.trails.take(trail), true, credit);
        }
    }

    #[inline]
    fn end(&mut self, (position, trail): Self::Open) {
        if trail.length > 0 {
            self.tally.ending(position).exits += 1.0;
            self.trails.release(trail);
        }
    }

    fn memory(&self) -> usize {
        self.trails.memory()
    }
}

/// Keeps whole sessions.
pub(crate) struct Keeping<'a> {
    kept: &'a mut Sequences,
    goals: &'a [u32],
    trails: Trails,
}

impl<'a> Keeping<'a> {
    pub fn new(kept: &'a mut Sequences, goals: &'a [u32]) -> Self {
        Self {
            kept,
            goals,
            trails: Trails::default(),
        }
    }
}

impl Follower for Keeping<'_> {
    type Open = (Origin, Trail);

    fn begin(&mut self, event: &Event) -> Self::Open {
        let mut open = Self::Open::default();
        self.step(&mut open, event);
        open
    }

    #[inline]
    fn step(&mut self, (origin, trail): &mut Self::Open, event: &Event) {
        if trail.length == 0 {
            (origin.row, origin.time) = (event.detail, event.time);
        }
        self.trails.push(trail, event.state);
        if self.goals.contains(&event.state) {
            self.kept.push(self.trails.take(trail), *origin);
        }
    }

    fn end(&mut self, (origin, mut trail): Self::Open) {
        if trail.length > 0 {
            self.kept.push(self.trails.take(&mut trail), origin);
        }
    }

    fn memory(&self) -> usize {
        self.trails.memory()
    }
}
