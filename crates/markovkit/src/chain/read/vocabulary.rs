//! Codes for states, shared by the threads that read.

use std::sync::{PoisonError, RwLock, RwLockReadGuard};

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use hashbrown::HashTable;
use markovkit_io::{Batch, Labels, NO_LABEL};

use super::event::Key;
use super::naming::Naming;
use crate::chain::names::check_names;
use crate::labels::Interner;
use crate::{Error, Result};

/// The most labels to remember: a group may have countless pages.
const MOST_ALIASES: usize = 1 << 21;

/// Codes go by first appearance on any thread, so they differ between runs until they are sorted.
pub(crate) struct Vocabulary {
    naming: Naming,
    /// The state of all names that are not known from the start.
    other: Option<u32>,
    codes: RwLock<Codes>,
}

struct Codes {
    names: Interner,
    /// The state of each label in the data. Keys are quicker to compare than text.
    aliases: HashTable<(Key, u32)>,
}

impl Vocabulary {
    /// The known `names` keep their codes. If `other` is one of them, it stands for all the rest.
    pub fn new(naming: Naming, names: Interner, other: Option<&str>) -> Self {
        Self {
            naming,
            other: other.and_then(|name| names.find(name)),
            codes: RwLock::new(Codes {
                names,
                aliases: HashTable::new(),
            }),
        }
    }

    fn codes(&self) -> RwLockReadGuard<'_, Codes> {
        self.codes.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// The code of a state that has been met or was known.
    pub fn code(&self, name: &str) -> Option<u32> {
        self.codes().names.find(name)
    }

    /// Fails once the data has shown more states than a chain may have.
    pub fn check(&self) -> Result<()> {
        check_names(&self.codes().names).map_err(Error::data)
    }

    pub fn into_names(self) -> Interner {
        let codes = self.codes.into_inner();
        codes.unwrap_or_else(PoisonError::into_inner).names
    }

    /// The code of each label, and [`NO_LABEL`] for an empty one.
    pub fn encode<'a>(&self, labels: impl Iterator<Item = &'a str>) -> Vec<u32> {
        let (codes, mut new) = (self.codes(), Vec::new());
        let look_up = |(place, label): (usize, &'a str)| {
            let key = Key::of(label);
            match codes.aliases.find(key.0[0], |alias| alias.0 == key) {
                Some(alias) => alias.1,
                None if label.is_empty() => NO_LABEL,
                None => {
                    new.push((place, key, self.naming.name(label)));
                    NO_LABEL
                }
            }
        };
        let mut encoded = Vec::from_iter(labels.enumerate().map(look_up));
        drop(codes);
        if !new.is_empty() {
            let codes = &mut *self.codes.write().unwrap_or_else(PoisonError::into_inner);
            for (place, key, name) in new {
                encoded[place] = match self.other {
                    Some(other) => codes.names.find(name).unwrap_or(other),
                    None => codes.names.intern(name),
                };
                if codes.aliases.len() < MOST_ALIASES {
                    let alias =
                        codes
                            .aliases
                            .entry(key.0[0], |alias| alias.0 == key, |alias| alias.0.0[0]);
                    alias.or_insert((key, encoded[place]));
                }
            }
        }
        encoded
    }

    /// The code of each cell of a column.
    pub fn encode_column(&self, batch: &Batch, column: usize) -> Result<Vec<u32>> {
        let complete = batch.arrow(column).filter(|array| array.null_count() == 0);
        if let Some(integers) = complete.and_then(|array| array.as_primitive_opt::<Int64Type>())
            && let Some(known) =
                self.small_numbers(integers.values().iter().map(|&number| number as u64))
        {
            return Ok(integers
                .values()
                .iter()
                .map(|&number| known[number as usize])
                .collect());
        }
        Ok(match batch.labels(column)? {
            Labels::Coded {
                mut codes,
                dictionary,
            } if dictionary.len() <= codes.len() => {
                let known = self.encode(dictionary.iter());
                let translate = |code: u32| known.get(code as usize).copied().unwrap_or(NO_LABEL);
                codes.iter_mut().for_each(|code| *code = translate(*code));
                codes
            }
            labels => self.encode((0..batch.len()).map(|row| labels.get(row))),
        })
    }

    /// The codes of 0, 1, 2... as far as any of `numbers`, unless those are too many.
    pub fn small_numbers(&self, numbers: impl ExactSizeIterator<Item = u64>) -> Option<Vec<u32>> {
        let count = numbers.len().min(MOST_ALIASES) as u64;
        let bound = numbers.fold(0, |bits, number| bits | number);
        (bound < count).then(|| self.numbers_below(bound as usize + 1))
    }

    /// The codes of 0, 1, 2... up to `end`.
    pub fn numbers_below(&self, end: usize) -> Vec<u32> {
        let labels = Vec::from_iter((0..end).map(|number| number.to_string()));
        self.encode(labels.iter().map(String::as_str))
    }
}
