//! Sorts the rows of a result into its sequences, and chooses those that a page has room for.

use std::collections::HashMap;

use markovkit::{Array, Reading, Result, Table, grouped};
use serde_json::{Value, json};

use crate::charts::{Chart, Gallery};
use crate::thin;

/// Sequences that the reader can pick among.
const MOST_SEQUENCES: usize = 200;
/// Rows that are drawn of all sequences together, and of one.
const ALL_ROWS: usize = 40_000;
const OWN_ROWS: usize = 2_000;

/// The rows of one id, in order of time.
pub(crate) struct Sequence {
    pub name: String,
    pub rows: Vec<usize>,
}

/// A table whose rows belong to sequences.
pub(crate) struct Keyed {
    pub table: Table,
    pub sequences: Vec<Sequence>,
    /// The names of the id columns, in a phrase.
    noun: String,
    time: Option<String>,
    /// Each row's position in its sequence, which stands in for a time.
    steps: Vec<f64>,
}

impl Keyed {
    /// Groups `table` by whichever of the id columns of `roles` and of `also` it has.
    pub fn new(table: Table, roles: &Reading, also: &[&str]) -> Result<Self> {
        let has = |name: &&str| table.column(name).is_ok();
        let ids = roles
            .id
            .iter()
            .map(String::as_str)
            .chain(roles.id.is_empty().then_some(Array::ID))
            .chain(also.iter().copied())
            .filter(has);
        let noun = Vec::from_iter(ids.clone()).join(", ");
        let ids: Vec<_> = ids
            .map(|name| table.to_codes(name))
            .collect::<Result<_>>()?;
        let time = roles
            .time
            .as_deref()
            .into_iter()
            .chain(["step"])
            .find(has)
            .map(String::from);
        let times = time
            .as_ref()
            .map(|name| table.to_numbers(name))
            .transpose()?;
        let is_kept = |&row: &usize| {
            times.as_ref().is_none_or(|times| !times[row].is_nan())
                && ids.iter().all(|(codes, _)| codes[row] >= 0)
        };
        let rows: Vec<usize> = (0..table.len()).filter(is_kept).collect();

        let (mut sequences, mut places) = (Vec::<Sequence>::new(), HashMap::new());
        for run in
            rows.chunk_by(|&one, &other| ids.iter().all(|(codes, _)| codes[one] == codes[other]))
        {
            let key: Vec<&str> = ids
                .iter()
                .map(|(codes, names)| names[codes[run[0]] as usize].as_str())
                .collect();
            let place = *places.entry(key).or_insert_with_key(|key| {
                sequences.push(Sequence {
                    name: key.join(", "),
                    rows: Vec::new(),
                });
                sequences.len() - 1
            });
            sequences[place].rows.extend(run);
        }
        let mut steps = vec![f64::NAN; table.len()];
        for Sequence { rows, .. } in &mut sequences {
            times
                .iter()
                .for_each(|times| rows.sort_by(|&one, &other| times[one].total_cmp(&times[other])));
            rows.iter()
                .zip(0..)
                .for_each(|(&row, step)| steps[row] = f64::from(step));
        }
        Ok(Self {
            table,
            sequences,
            noun,
            time,
            steps,
        })
    }

    /// What the time axis is called.
    pub fn time_name(&self) -> &str {
        self.time.as_deref().unwrap_or("step")
    }

    /// The times of `rows`, as an axis takes them.
    pub fn times(&self, rows: &[usize]) -> Result<Value> {
        let Some(name) = &self.time else {
            return Ok(json!(Vec::from_iter(
                rows.iter().map(|&row| self.steps[row])
            )));
        };
        let texts = self.table.select(&[name])?.take(rows).to_strings(name)?;
        Ok(texts
            .into_iter()
            .map(|text| {
                text.parse::<f64>()
                    .map_or_else(|_| json!(text), |number| json!(number))
            })
            .collect())
    }

    /// The rows of the sequence called `name`.
    pub fn rows_of(&self, name: &str) -> &[usize] {
        let found = self.sequences.iter().find(|sequence| sequence.name == name);
        found.map_or(&[], |sequence| &sequence.rows)
    }

    /// The charts of the sequences that are largest by `size`, which `largest` puts in a word.
    ///
    /// `draw` is given a sequence and the number of its rows that there is room for.
    pub fn gallery(
        &self,
        (size, largest): (&dyn Fn(&Sequence) -> f64, &str),
        draw: impl Fn(&Sequence, usize) -> Result<Vec<Chart>>,
    ) -> Result<Gallery> {
        let mut chosen = thin::largest(
            &Vec::from_iter(self.sequences.iter().map(size)),
            MOST_SEQUENCES,
        );
        let mut gallery = Gallery {
            noun: self.noun.clone(),
            ..Gallery::default()
        };
        if chosen.len() < self.sequences.len() {
            gallery.note = format!(
                "The {} {largest} of {}.",
                chosen.len(),
                grouped(self.sequences.len() as u64)
            );
        } else {
            chosen.sort_unstable();
        }
        let room = (ALL_ROWS / chosen.len().max(1)).min(OWN_ROWS);
        for sequence in chosen.into_iter().map(|place| &self.sequences[place]) {
            let mut charts = draw(sequence, room)?;
            if let Some(first) = charts.first_mut().filter(|_| sequence.rows.len() > room) {
                let rows = grouped(sequence.rows.len() as u64);
                first.note += &format!(" The {rows} rows are thinned, keeping the extremes.");
            }
            gallery.views.push((sequence.name.clone(), charts));
        }
        Ok(gallery)
    }
}

/// The size by which sequences are chosen when nothing else marks them out.
pub(crate) const LONGEST: (&dyn Fn(&Sequence) -> f64, &str) =
    (&|sequence| sequence.rows.len() as f64, "longest");
