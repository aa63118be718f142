//! Running totals of moves, the innermost loop of counting.

use foldhash::fast::FixedState;
use hashbrown::HashMap;

/// Codes below this are counted in a plain table. Codes go by first appearance, so these are
/// the common states.
const COMMON: u32 = 1024;
/// A little more than a row needs, so that rows do not compete for the same lines of the cache.
const STRIDE: usize = COMMON as usize + 8;
/// The rest is split over this many maps, so that no growth doubles all the memory at once.
const SHARDS: usize = 64;

/// A weight for each `(from, to)`.
pub(super) struct Pairs {
    common: Vec<f64>,
    rare: Vec<HashMap<u64, f64, FixedState>>,
}

impl Pairs {
    pub fn new() -> Self {
        Self {
            common: Vec::new(),
            rare: vec![HashMap::default(); SHARDS],
        }
    }

    #[inline]
    pub fn add(&mut self, from: u32, to: u32, weight: f64) {
        if (from | to) < COMMON {
            let cell = from as usize * STRIDE + to as usize;
            if cell >= self.common.len() {
                self.common.resize((from as usize + 1) * STRIDE, 0.0);
            }
            self.common[cell] += weight;
        } else {
            let shard = &mut self.rare[from as usize % SHARDS];
            *shard
                .entry(u64::from(from) << 32 | u64::from(to))
                .or_default() += weight;
        }
    }

    /// Every pair that has a weight, in no useful order.
    pub fn cells(&self) -> impl Iterator<Item = (u32, u32, f64)> + Clone + '_ {
        let rows = (0..).zip(self.common.chunks(STRIDE));
        let common = rows.flat_map(|(from, row)| {
            let cells = (0..).zip(row).filter(|cell| *cell.1 != 0.0);
            cells.map(move |(to, &weight)| (from, to, weight))
        });
        let rare = self.rare.iter().flat_map(HashMap::iter);
        common.chain(rare.map(|(&pair, &weight)| ((pair >> 32) as u32, pair as u32, weight)))
    }
}
