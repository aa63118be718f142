//! Events, and the keys that stand for their ids.

/// Stands for an id or a label: 128 bits of its hash. The chance that two of a trillion share a
/// key is about 1e-15.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Key(pub [u64; 2]);

impl Key {
    /// The key of a row that has no id.
    pub const ABSENT: Self = Self([0, 0]);

    #[inline]
    pub fn of(id: &str) -> Self {
        let hash = xxhash_rust::xxh3::xxh3_128(id.as_bytes());
        Self([hash as u64, (hash >> 64) as u64])
    }

    /// The key of the id that is this one and then `part`.
    #[inline]
    pub fn and(self, part: Self) -> Self {
        // Multiplying by an odd number loses nothing, and makes the order of the parts count.
        let [low, high] = self.0.map(|half| half.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        Self([high ^ part.0[0], low ^ part.0[1]])
    }
}

/// One visit to a state.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Event {
    pub visitor: Key,
    /// Microseconds, or a plain number in a form that sorts alike.
    pub time: i64,
    /// The bits of its value when counting, and its row when keeping sequences.
    pub detail: u64,
    pub state: u32,
}

/// Events as columns, the way they are parsed.
#[derive(Default)]
pub(crate) struct Events {
    pub visitors: Vec<Key>,
    pub times: Vec<i64>,
    /// Empty where nothing needs them.
    pub details: Vec<u64>,
    pub states: Vec<u32>,
}

impl Events {
    pub fn len(&self) -> usize {
        self.visitors.len()
    }

    pub fn is_empty(&self) -> bool {
        self.visitors.is_empty()
    }

    #[inline]
    pub fn get(&self, index: usize) -> Event {
        Event {
            visitor: self.visitors[index],
            time: self.times[index],
            detail: self.details.get(index).copied().unwrap_or(0),
            state: self.states[index],
        }
    }

    #[inline]
    pub fn push(&mut self, event: Event) {
        self.visitors.push(event.visitor);
        self.times.push(event.time);
        self.details.push(event.detail);
        self.states.push(event.state);
    }
}
