//! Numbers for labels, and the one order in which labels are listed.

use core::fmt::NumBuffer;
use std::cmp::Ordering;
use std::convert::Infallible;
use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

/// Gives each distinct label a number, counting from 0 in order of first appearance.
#[derive(Debug, Clone, Default)]
pub(crate) struct Interner {
    text: String,
    ends: Vec<usize>,
    table: HashTable<u32>,
    hasher: RandomState,
    /// The first labels, which are their own codes and need no place in the table.
    numbers: usize,
}

impl Interner {
    /// Has room for `labels` labels, so that none is hashed twice.
    pub fn with_capacity(labels: usize) -> Self {
        Self {
            ends: Vec::with_capacity(labels),
            table: HashTable::with_capacity(labels),
            ..Self::default()
        }
    }

    /// The labels 0, 1, 2... below `count`.
    pub fn numbered(count: usize) -> Self {
        let (mut text, mut digits) = (String::new(), NumBuffer::new());
        let end = |number: usize| {
            text.push_str(number.format_into(&mut digits));
            text.len()
        };
        let ends = (0..count).map(end).collect();
        Self {
            text,
            ends,
            numbers: count,
            ..Self::default()
        }
    }

    /// The length of all labels together.
    pub fn bytes(&self) -> usize {
        self.text.len()
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    #[inline]
    pub fn label(&self, code: u32) -> &str {
        label(&self.text, &self.ends, code)
    }

    pub fn labels(&self) -> impl ExactSizeIterator<Item = &str> {
        (0..self.len() as u32).map(|code| self.label(code))
    }

    #[inline]
    pub fn find(&self, wanted: &str) -> Option<u32> {
        if self.numbers > 0
            && let Ok(code) = wanted.parse()
            && (code as usize) < self.numbers
            && self.label(code) == wanted
        {
            return Some(code);
        }
        let hash = self.hasher.hash_one(wanted);
        self.table
            .find(hash, |&code| self.label(code) == wanted)
            .copied()
    }

    #[inline]
    pub fn intern(&mut self, new: &str) -> u32 {
        self.find(new).unwrap_or_else(|| {
            let code = self.ends.len() as u32;
            self.text.push_str(new);
            self.ends.push(self.text.len());
            let hash = |&code: &u32| self.hasher.hash_one(label(&self.text, &self.ends, code));
            self.table.insert_unique(hash(&code), code, hash);
            code
        })
    }

    /// The codes in the [`natural`] order of their labels.
    pub fn sorted(&self) -> Vec<u32> {
        let Ok(codes) = self.sort(0..self.len() as u32, || Ok::<_, Infallible>(()));
        codes
    }

    /// The same for some `codes`, calling `checkpoint` between steps.
    ///
    /// Comparing labels where they lie waits for memory twice each time. So they are sorted by
    /// sixteen bytes of their keys at a time, and only those that tie are looked at again.
    pub fn sort<E>(
        &self,
        codes: impl Iterator<Item = u32>,
        checkpoint: impl Fn() -> Result<(), E>,
    ) -> Result<Vec<u32>, E> {
        const FEW: usize = 8;
        const DEEPEST: usize = 256;
        let mut items = Vec::from_iter(codes.map(|code| ([0_u64; 2], code)));
        let (mut ties, mut key) = (vec![(0..items.len(), 0)], Vec::new());
        while let Some((places, depth)) = ties.pop() {
            let (mut start, tied) = (places.start, &mut items[places]);
            if tied.len() <= FEW || depth == DEEPEST {
                tied.sort_unstable_by(|one, other| natural(self.label(one.1), self.label(other.1)));
                continue;
            }
            for some in tied.chunks_mut(1 << 16) {
                checkpoint()?;
                for (part, code) in some {
                    write_key(self.label(*code), depth + 16, &mut key);
                    *part = [0, 1].map(|half| u64::from_be_bytes(key[depth..].as_chunks().0[half]));
                }
            }
            tied.sort_unstable_by_key(|item| item.0);
            for alike in tied.chunk_by(|one, other| one.0 == other.0) {
                ties.extend((alike.len() > 1).then_some((start..start + alike.len(), depth + 16)));
                start += alike.len();
            }
        }
        Ok(items.into_iter().map(|item| item.1).collect())
    }
}

impl<S: AsRef<str>> FromIterator<S> for Interner {
    fn from_iter<I: IntoIterator<Item = S>>(labels: I) -> Self {
        let mut interner = Self::default();
        for label in labels {
            interner.intern(label.as_ref());
        }
        interner
    }
}

#[inline]
fn label<'a>(text: &'a str, ends: &[usize], code: u32) -> &'a str {
    let start = code
        .checked_sub(1)
        .map_or(0, |before| ends[before as usize]);
    &text[start..ends[code as usize]]
}

/// The position of each code in `order`.
pub(crate) fn ranks(order: &[u32]) -> Vec<u32> {
    let mut ranks = vec![0; order.len()];
    for (&code, rank) in order.iter().zip(0..) {
        ranks[code as usize] = rank;
    }
    ranks
}

/// Each run of digits as its length and digits without leading zeros, and each other byte.
fn pieces(label: &[u8]) -> impl Iterator<Item = (u8, usize, &[u8])> {
    let runs = label.chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
    runs.map(|run| match run[0] {
        b'0'..=b'9' => {
            let digits = &run[run.iter().take_while(|&&digit| digit == b'0').count()..];
            (b'0', digits.len(), digits)
        }
        byte => (byte, 0, &run[..0]),
    })
}

/// Sets `key` to `length` bytes that sort as [`natural`] does, but that they may tie.
fn write_key(label: &str, length: usize, key: &mut Vec<u8>) {
    key.clear();
    for (byte, count, digits) in pieces(label.as_bytes()) {
        key.push(byte);
        if byte == b'0' {
            key.push(count.min(255) as u8);
            key.extend_from_slice(if count < 255 { digits } else { &[] });
        }
        if key.len() >= length || count >= 255 {
            break;
        }
    }
    key.resize(length, 0);
}

/// Orders labels as people do, with `page2` before `page10`. Only equal labels tie.
pub(crate) fn natural(one: &str, other: &str) -> Ordering {
    // Pages of one site share long beginnings, which are skipped up to their last digits.
    let (one, other) = (one.as_bytes(), other.as_bytes());
    let shared = one.iter().zip(other).take_while(|(a, b)| a == b).count();
    let start = one[..shared]
        .iter()
        .rposition(|byte| !byte.is_ascii_digit())
        .map_or(0, |last| last + 1);
    pieces(&one[start..])
        .cmp(pieces(&other[start..]))
        .then_with(|| one.cmp(other))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_sort_as_people_would_sort_them() {
        let interner: Interner = ["p10", "7", "p2", "10", "007", "p2", "p"]
            .into_iter()
            .collect();
        let sorted: Vec<_> = interner
            .sorted()
            .iter()
            .map(|&code| interner.label(code))
            .collect();
        assert_eq!(sorted, ["007", "7", "10", "p", "p2", "p10"]);
    }

    #[test]
    fn keys_sort_as_comparisons_do() {
        let (long, number) = ("/page".repeat(30), "7".repeat(254));
        let parts = ["", "0", "9", "10", "a", "\0", "é", &long, &number];
        let label = |index: usize| [1, 9, 81, 729].map(|unit| parts[index / unit % 9]).concat();
        let interner: Interner = (0..6561).map(label).collect();
        let sorted = interner
            .sorted()
            .into_iter()
            .map(|code| interner.label(code));
        let mut expected = Vec::from_iter(interner.labels());
        expected.sort_by(|one, other| natural(one, other));
        assert!(sorted.eq(expected));
    }
}
