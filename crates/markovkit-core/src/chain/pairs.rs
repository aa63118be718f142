//! Running totals of moves, the innermost loop of counting.
//!
//! With millions of different moves, looking each one up is a wait for main memory. So a move is
//! only noted at the end of its row's list, and a row's notes are added up together, in the cache.

use foldhash::fast::FixedState;
use hashbrown::HashMap;

/// Rows beyond these are many and mostly short, and go into hash maps like weighted moves. Codes
/// go by first appearance, so the busy rows are among the first.
const LISTED_ROWS: usize = 1 << 16;
/// Moves that are dealt to their rows in one go, so that the waits for those rows overlap.
const DEALT: usize = 1 << 17;
/// The fewest notes that are worth adding up.
const FEWEST_NOTES: usize = 256;
/// There are several maps, so that no growth doubles all the memory at once.
const SHARDS: usize = 64;

#[derive(Clone, Default)]
struct Row {
    /// Columns, each to be counted once.
    notes: Vec<u32>,
    /// Columns and their counts.
    counts: Vec<(u32, u32)>,
}

/// A weight for each `(from, to)`.
pub(super) struct Pairs {
    /// Single moves that have yet to be dealt to their rows.
    fresh: Vec<(u32, u32)>,
    rows: Vec<Row>,
    /// For each column, its place in the row that was added up last, if it has one there.
    places: Vec<u32>,
    maps: Vec<HashMap<u64, f64, FixedState>>,
}

impl Pairs {
    pub fn new() -> Self {
        Self {
            fresh: Vec::new(),
            rows: Vec::new(),
            places: Vec::new(),
            maps: vec![HashMap::default(); SHARDS],
        }
    }

    #[inline]
    pub fn add(&mut self, from: u32, to: u32, weight: f64) {
        if weight != 1.0 || from as usize >= LISTED_ROWS {
            return self.add_to_map(from, to, weight);
        }
        self.fresh.push((from, to));
        if self.fresh.len() == DEALT {
            self.deal();
        }
    }

    /// Adds whole counts to a row.
    pub fn add_row(&mut self, from: u32, counts: impl Iterator<Item = (u32, u64)>) {
        let is_new = (from as usize) < LISTED_ROWS && self.row(from).counts.is_empty();
        for (to, count) in counts.filter(|cell| cell.1 > 0) {
            match is_new && count <= u64::from(u32::MAX / 2) {
                true => self.rows[from as usize].counts.push((to, count as u32)),
                false => self.add_to_map(from, to, count as f64),
            }
        }
    }

    #[inline]
    fn row(&mut self, from: u32) -> &mut Row {
        if from as usize >= self.rows.len() {
            self.rows.resize(from as usize + 1, Row::default());
        }
        &mut self.rows[from as usize]
    }

    #[inline(never)]
    fn deal(&mut self) {
        let mut fresh = std::mem::take(&mut self.fresh);
        for (from, to) in fresh.drain(..) {
            let Row { notes, counts } = self.row(from);
            notes.push(to);
            // Adding up takes a pass over the counts, so it waits for notes in proportion.
            if notes.len() == notes.capacity() && notes.len() >= FEWEST_NOTES.max(counts.len() / 2)
            {
                self.add_up(from as usize);
            }
        }
        self.fresh = fresh;
    }

    #[inline(never)]
    fn add_to_map(&mut self, from: u32, to: u32, weight: f64) {
        let map = &mut self.maps[from as usize % SHARDS];
        *map.entry(u64::from(from) << 32 | u64::from(to))
            .or_default() += weight;
    }

    fn add_up(&mut self, row: usize) {
        let Row { notes, counts } = &mut self.rows[row];
        let columns = notes.iter().chain(counts.iter().map(|cell| &cell.0));
        let last = columns.fold(0, |last, &column| column.max(last)) as usize;
        self.places.resize(self.places.len().max(last + 1), 0);
        let mut most = 0;
        for (&(column, count), place) in counts.iter().zip(0..) {
            self.places[column as usize] = place;
            most = count.max(most);
        }
        for column in notes.drain(..) {
            let place = &mut self.places[column as usize];
            match counts.get_mut(*place as usize) {
                Some(cell) if cell.0 == column => cell.1 += 1,
                _ => {
                    *place = counts.len() as u32;
                    counts.push((column, 1));
                }
            }
        }
        if most > u32::MAX / 2 {
            for (column, count) in std::mem::take(counts) {
                self.add_to_map(row as u32, column, count.into());
            }
        }
    }

    /// Adds up all notes, so that [`Self::cells`] has fewer repeats.
    pub fn settle(&mut self) {
        self.deal();
        for row in 0..self.rows.len() {
            self.add_up(row);
            self.rows[row].notes = Vec::new();
        }
    }

    /// The pairs with their weights, in no useful order. A pair may come several times.
    pub fn cells(&self) -> impl Iterator<Item = (u32, u32, f64)> + Clone + '_ {
        let listed = (0..).zip(&self.rows).flat_map(|(from, row)| {
            let counts = row.counts.iter().copied();
            let all = counts.chain(row.notes.iter().map(|&to| (to, 1)));
            all.map(move |(to, count)| (from, to, count.into()))
        });
        let listed = listed.chain(self.fresh.iter().map(|&(from, to)| (from, to, 1.0)));
        let mapped = self.maps.iter().flat_map(HashMap::iter);
        listed.chain(mapped.map(|(&pair, &weight)| ((pair >> 32) as u32, pair as u32, weight)))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use rand::RngExt;

    use super::*;

    fn totals(cells: impl Iterator<Item = (u32, u32, f64)>) -> BTreeMap<(u32, u32), f64> {
        let mut totals = BTreeMap::new();
        cells.for_each(|(from, to, weight)| *totals.entry((from, to)).or_default() += weight);
        totals
    }

    #[test]
    fn lists_and_maps_together_hold_every_move() {
        let mut rng = crate::random::stream(0, 0);
        let mut draw = |_| {
            let from = [0, 1, 2, 70_000][rng.random_range(0..4)];
            (
                from,
                rng.random_range(0..2000),
                [1.0, 1.0, 0.5][rng.random_range(0..3)],
            )
        };
        let moves = Vec::from_iter((0..400_000).map(&mut draw));
        let mut pairs = Pairs::new();
        moves
            .iter()
            .for_each(|&(from, to, weight)| pairs.add(from, to, weight));
        assert_eq!(totals(pairs.cells()), totals(moves.iter().copied()));
        pairs.settle();
        assert_eq!(totals(pairs.cells()), totals(moves.into_iter()));
    }

    #[test]
    fn a_count_moves_to_a_map_before_it_can_overflow() {
        let mut pairs = Pairs::new();
        pairs.add(0, 0, 1.0);
        pairs.settle();
        pairs.rows[0].counts[0].1 = u32::MAX - 1000;
        (0..2000).for_each(|_| pairs.add(0, 0, 1.0));
        pairs.settle();
        assert_eq!(totals(pairs.cells())[&(0, 0)], f64::from(u32::MAX) + 1000.0);
    }
}
