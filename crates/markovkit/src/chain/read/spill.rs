//! Puts events in order of time for each visitor, in bounded memory.
//!
//! Visitors are dealt into partitions. When a partition's buffer is full it is sorted and written
//! out as a run, and in the end each partition's runs are merged. No visitor can be too large for
//! that. The one temporary file has no name, so the system removes it however the process ends.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use super::event::{Event, Events, Key};
use crate::{Error, Result};

const PARTITIONS: usize = 256;
/// Events in a run: 170 MB over all partitions.
pub(super) const RUN: usize = 1 << 14;
/// Events that the runs of a partition hold in memory together while they are merged.
const MERGING: usize = 1 << 20;
/// Events in a piece that is handed on.
const PIECE: usize = 1 << 14;
const RECORD: usize = 36;

fn encode(event: &Event) -> [u8; RECORD] {
    let words = [
        event.visitor.0[0],
        event.visitor.0[1],
        event.time as u64,
        event.detail,
    ];
    let mut record = [0; RECORD];
    record[..32].copy_from_slice(words.map(u64::to_le_bytes).as_flattened());
    record[32..].copy_from_slice(&event.state.to_le_bytes());
    record
}

fn decode(record: &[u8; RECORD]) -> Event {
    let word = |index: usize| u64::from_le_bytes(record.as_chunks().0[index]);
    Event {
        visitor: Key([word(0), word(1)]),
        time: word(2) as i64,
        detail: word(3),
        state: u32::from_le_bytes(record.as_chunks().0[8]),
    }
}

fn failure(error: io::Error) -> Error {
    let place = std::env::temp_dir();
    let advice = "make room there, or name another directory in TMPDIR";
    let name = format!(
        "sorting the events needs a temporary file in {} ({advice})",
        place.display()
    );
    markovkit_io::Error::system(name, error).into()
}

/// The records in order of time, and in their own order where times are equal.
fn sorted(records: &[[u8; RECORD]]) -> Vec<[u8; RECORD]> {
    let time = |place: usize| decode(&records[place]).time;
    let times = (0..records.len()).map(time);
    let (first, last) = (
        times.clone().min().unwrap_or(0),
        times.clone().max().unwrap_or(0),
    );
    // Plain integers sort fastest: the leading bits of the time, and then the place.
    let bits = RUN.ilog2();
    let dropped = bits.saturating_sub(last.abs_diff(first).leading_zeros());
    let key = |(time, place): (i64, u64)| time.abs_diff(first) >> dropped << bits | place;
    let mut keys: Vec<u64> = times.zip(0..).map(key).collect();
    keys.sort_unstable();
    if dropped > 0 {
        keys.sort_by_key(|&key| time(key as usize % RUN));
    }
    keys.into_iter()
        .map(|key| records[key as usize % RUN])
        .collect()
}

#[derive(Clone, Default)]
struct Partition {
    /// The records of the file that are this partition's, by run.
    runs: Vec<Range<usize>>,
    buffer: Vec<[u8; RECORD]>,
}

pub(super) struct Spill {
    partitions: Vec<Partition>,
    run: usize,
    file: Option<File>,
    written: usize,
}

impl Spill {
    /// Writes a run whenever a partition has `run` events, which is at most [`RUN`].
    pub fn new(run: usize) -> Self {
        Self {
            partitions: vec![Partition::default(); PARTITIONS],
            run,
            file: None,
            written: 0,
        }
    }

    pub fn add(&mut self, events: &Events) -> Result<()> {
        for index in 0..events.len() {
            let event = &events.get(index);
            let partition = &mut self.partitions[event.visitor.0[1] as usize % PARTITIONS];
            partition.buffer.push(encode(event));
            if partition.buffer.len() == self.run {
                let file = match &mut self.file {
                    Some(file) => file,
                    none => none.insert(tempfile::tempfile().map_err(failure)?),
                };
                file.write_all(sorted(&partition.buffer).as_flattened())
                    .map_err(failure)?;
                partition.buffer.clear();
                partition.runs.push(self.written..self.written + self.run);
                self.written += self.run;
            }
        }
        Ok(())
    }

    /// All events in pieces, each visitor's in order. An empty piece ends each partition: none of
    /// the visitors before it appears after it.
    pub fn pieces(self) -> impl Iterator<Item = Result<Events>> + Send {
        let (mut partitions, mut file) = (self.partitions.into_iter(), self.file);
        let mut merge = None;
        std::iter::from_fn(move || {
            let current = match &mut merge {
                Some(current) => current,
                none => none.insert(Merge::new(partitions.next()?)),
            };
            let piece = current.piece(&mut file).map_err(failure);
            merge.take_if(|_| piece.as_ref().is_ok_and(Events::is_empty));
            Some(piece)
        })
    }
}

struct Run {
    unread: Range<usize>,
    records: Vec<[u8; RECORD]>,
    next: usize,
}

impl Run {
    /// The time of the next record, for which up to `ahead` records are read if need be.
    #[inline]
    fn peek(&mut self, file: &mut Option<File>, ahead: usize) -> io::Result<Option<i64>> {
        if self.next == self.records.len()
            && !self.unread.is_empty()
            && let Some(file) = file
        {
            self.records
                .resize(self.unread.len().min(ahead), [0; RECORD]);
            file.seek(SeekFrom::Start(self.unread.start as u64 * RECORD as u64))?;
            file.read_exact(self.records.as_flattened_mut())?;
            (self.unread.start, self.next) = (self.unread.start + self.records.len(), 0);
        }
        Ok(self
            .records
            .get(self.next)
            .map(|record| decode(record).time))
    }
}

struct Merge {
    runs: Vec<Run>,
    /// Each run's next time and its number, so that at equal times the earlier run goes first.
    heads: Option<BinaryHeap<Reverse<(i64, usize)>>>,
}

impl Merge {
    fn new(partition: Partition) -> Self {
        let written = partition.runs.into_iter().map(|run| (run, Vec::new()));
        let all = written.chain([(0..0, sorted(&partition.buffer))]);
        let runs = all.map(|(unread, records)| Run {
            unread,
            records,
            next: 0,
        });
        Self {
            runs: runs.collect(),
            heads: None,
        }
    }

    fn piece(&mut self, file: &mut Option<File>) -> io::Result<Events> {
        let ahead = MERGING.div_ceil(self.runs.len());
        let heads = match &mut self.heads {
            Some(heads) => heads,
            none => {
                let mut heads = BinaryHeap::new();
                for (number, run) in self.runs.iter_mut().enumerate() {
                    heads.extend(run.peek(file, ahead)?.map(|time| Reverse((time, number))));
                }
                none.insert(heads)
            }
        };
        let mut piece = Events::default();
        while piece.len() < PIECE
            && let Some(mut head) = heads.peek_mut()
        {
            let run = &mut self.runs[head.0.1];
            piece.push(decode(&run.records[run.next]));
            run.next += 1;
            match run.peek(file, ahead)? {
                Some(time) => head.0.0 = time,
                None => drop(PeekMut::pop(head)),
            }
        }
        Ok(piece)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn columns(events: &[Event]) -> Events {
        let mut columns = Events::default();
        events.iter().for_each(|&event| columns.push(event));
        columns
    }

    fn events(visits: &[(u64, i64)]) -> Vec<Event> {
        let event = |(&(visitor, time), state): (&(u64, i64), u32)| Event {
            visitor: Key([7, visitor * 128]),
            time,
            detail: u64::MAX - u64::from(state),
            state,
        };
        visits.iter().zip(0..).map(event).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::with_cases(64)
        })]

        #[test]
        fn runs_merge_to_a_stable_sort(
            visits in prop::collection::vec((0..4_u64, prop_oneof![9 => -5..5_i64, 1 => any::<i64>()]), 0..200),
            run in 1..40_usize,
        ) {
            let (mut events, mut spill) = (events(&visits), Spill::new(run));
            spill.add(&columns(&events)).unwrap();
            let pieces = spill.pieces().map(Result::unwrap);
            let merged = Vec::from_iter(pieces.flat_map(|piece| (0..piece.len()).map(move |at| piece.get(at))));
            events.sort_by_key(|event| (event.visitor.0[1] % 256, event.time));
            prop_assert_eq!(merged, events);
        }
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_full_disk_is_a_clear_error() {
        let mut spill = Spill::new(1);
        spill.file = Some(File::options().write(true).open("/dev/full").unwrap());
        let message = spill
            .add(&columns(&events(&[(1, 1)])))
            .unwrap_err()
            .to_string();
        assert!(
            message.contains("No space left") && message.contains("TMPDIR"),
            "{message}"
        );
    }
}
