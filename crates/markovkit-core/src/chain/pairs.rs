//! Running totals of moves, the innermost loop of counting.
//!
//! With millions of different moves, looking each one up is a wait for main memory. So a move is
//! only noted at the end of its row's list, and a row's notes are added up together, in the cache.

use foldhash::fast::FixedState;
use hashbrown::HashMap;

use super::Sparse;
use super::sparse::Unsorted;
use crate::{Result, job};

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
    counts: Box<[(u32, u32)]>,
}

/// A weight for each `(from, to)`.
pub(super) struct Pairs {
    /// Single moves that have yet to be dealt to their rows.
    fresh: Vec<(u32, u32)>,
    rows: Vec<Row>,
    /// For each column, its place in the row that was added up last, if it has one there.
    places: Vec<u32>,
    /// The row that is being added up, which then takes no more room than it needs.
    sums: Vec<(u32, u32)>,
    maps: Vec<HashMap<u64, f64, FixedState>>,
}

impl Pairs {
    pub fn new() -> Self {
        Self {
            fresh: Vec::new(),
            rows: Vec::new(),
            places: Vec::new(),
            sums: Vec::new(),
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
        self.sums.clear();
        for (to, count) in counts.filter(|cell| cell.1 > 0) {
            match is_new && count <= u64::from(u32::MAX / 2) {
                true => self.sums.push((to, count as u32)),
                false => self.add_to_map(from, to, count as f64),
            }
        }
        if is_new {
            self.rows[from as usize].counts = self.sums[..].into();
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
        let (
            Row {
                notes,
                counts: kept,
            },
            counts,
        ) = (&mut self.rows[row], &mut self.sums);
        counts.clear();
        counts.extend_from_slice(kept);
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
        if most <= u32::MAX / 2 {
            *kept = counts[..].into();
        } else {
            *kept = Box::default();
            for (column, count) in std::mem::take(counts) {
                self.add_to_map(row as u32, column, count.into());
            }
        }
    }

    /// Marks the columns that have a move, and `with_rows` the rows too.
    pub fn mark(&self, marks: &mut [bool], with_rows: bool) {
        for (from, Row { notes, counts }) in self.rows.iter().enumerate() {
            notes.iter().for_each(|&to| marks[to as usize] = true);
            counts.iter().for_each(|&(to, _)| marks[to as usize] = true);
            if with_rows && notes.len() + counts.len() > 0 {
                marks[from] = true;
            }
        }
        let mapped = self
            .maps
            .iter()
            .flat_map(HashMap::keys)
            .map(|&pair| unpacked(pair));
        for (from, to) in mapped.chain(self.fresh.iter().copied()) {
            marks[to as usize] = true;
            marks[if with_rows { from } else { to } as usize] = true;
        }
    }

    /// The matrix of `size` rows, with each row and column renumbered.
    pub fn into_matrix(mut self, size: usize, rows: &[u32], columns: &[u32]) -> Result<Sparse> {
        self.deal();
        for row in 0..self.rows.len() {
            job::checkpoint()?;
            if !self.rows[row].notes.is_empty() {
                self.add_up(row);
            }
            self.rows[row].notes = Vec::new();
        }
        let listed = rows
            .iter()
            .zip(self.rows)
            .filter(|(_, row)| !row.counts.is_empty());
        let listed = Vec::from_iter(listed.map(|(&number, row)| (number, row.counts)));
        let mapped = self.maps.iter().flat_map(HashMap::keys);
        let lengths = mapped.map(|&pair| (rows[unpacked(pair).0 as usize], 1));
        let mut matrix = Unsorted::new(
            size,
            lengths.chain(listed.iter().map(|row| (row.0, row.1.len()))),
        );
        for (row, counts) in listed {
            matrix.add(
                row,
                counts
                    .iter()
                    .map(|&(to, count)| (columns[to as usize], count.into())),
            );
        }
        for map in self.maps {
            job::checkpoint()?;
            for ((from, to), weight) in map
                .into_iter()
                .map(|(pair, weight)| (unpacked(pair), weight))
            {
                matrix.add(rows[from as usize], [(columns[to as usize], weight)]);
            }
        }
        matrix.finish()
    }
}

fn unpacked(pair: u64) -> (u32, u32) {
    ((pair >> 32) as u32, pair as u32)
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

    fn counted(pairs: Pairs) -> BTreeMap<(u32, u32), f64> {
        let same = Vec::from_iter(0..=70_000);
        totals(pairs.into_matrix(same.len(), &same, &same).unwrap().cells())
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
        assert_eq!(counted(pairs), totals(moves.into_iter()));
    }

    #[test]
    fn a_count_moves_to_a_map_before_it_can_overflow() {
        let mut pairs = Pairs::new();
        pairs.row(0).counts = [(0, u32::MAX - 1000)].into();
        (0..2000).for_each(|_| pairs.add(0, 0, 1.0));
        assert_eq!(counted(pairs)[&(0, 0)], f64::from(u32::MAX) + 1000.0);
    }
}
