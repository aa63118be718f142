//! Sequences that arrive state by state with nothing to sort by: arrays, and a column on its own.

use std::ops::Range;

use markovkit_core::chain::{Position, SmallNumbers};
use markovkit_core::parallel::pipeline;
use markovkit_io::{Batch, NO_LABEL};

use super::sink::{Cuts, Outcome, Outcomes, Sink};
use super::vocabulary::Vocabulary;
use super::{Losses, Pass, Read};
use crate::data::Intake;
use crate::{Array, Cells, Error, Result};

/// The cells of an array that one thread encodes at a time.
const BLOCK: usize = 1 << 17;

/// One sequence after another. An empty cell cuts a sequence, as no move across it was seen.
struct Series<'a> {
    sink: Sink,
    cuts: &'a Cuts,
    /// Where the open sequence stands, if its moves are counted as they come.
    open: Option<Position>,
    /// Its states, if they are not.
    pending: Vec<u32>,
    number: usize,
}

impl<'a> Series<'a> {
    fn new(sink: Sink, cuts: &'a Cuts) -> Self {
        Self {
            sink,
            cuts,
            open: None,
            pending: Vec::new(),
            number: 0,
        }
    }

    fn extend(&mut self, mut states: &[u32]) {
        match &mut self.sink {
            Sink::Count(tally) if self.cuts.are_none() => {
                while let Some((&first, rest)) = states.split_first() {
                    states = rest;
                    if first == NO_LABEL {
                        self.open
                            .take()
                            .into_iter()
                            .for_each(|at| tally.ending(at).exits += 1.0);
                        continue;
                    }
                    let mut at = match self.open {
                        Some(at) => tally.advance(at, first, 1.0),
                        None => tally.enter(first, 1.0),
                    };
                    while let Some((&state, rest)) =
                        states.split_first().filter(|next| *next.0 != NO_LABEL)
                    {
                        (at, states) = (tally.advance(at, state, 1.0), rest);
                    }
                    self.open = Some(at);
                }
            }
            _ => self.pending.extend_from_slice(states),
        }
    }

    fn end(&mut self) {
        self.extend(&[NO_LABEL]);
        if !self.pending.is_empty() {
            let mut sequences = Outcomes::default();
            sequences.push_row(&self.pending, Outcome::LEFT, self.number, self.cuts);
            self.sink.add_all(&sequences, 0);
            self.pending.clear();
        }
        self.number += 1;
    }
}

fn empty_cells(states: &[u32]) -> u64 {
    states
        .iter()
        .map(|&state| u64::from(state == NO_LABEL))
        .sum()
}

impl Pass<'_> {
    /// Reads the state column as one sequence.
    pub(super) fn column_alone(&self, sink: Sink) -> Result<Read> {
        let mut series = Series::new(sink, &self.cuts);
        let parse = |batch: &Batch| {
            let (states, mut losses) = (self.states(batch)?, Losses::default());
            losses.add("no state", empty_cells(&states));
            Ok((states, losses))
        };
        let intake = self.scan(parse, |states, _| {
            series.extend(&states);
            Ok(())
        })?;
        series.end();
        Ok(Read {
            sink: series.sink,
            intake,
            visitors: None,
        })
    }
}

/// Reads an array of one column as its lengths cut it, and a wider one as a sequence in each row.
pub(crate) fn read_array(
    array: &Array<'_>,
    vocabulary: &Vocabulary,
    cuts: &Cuts,
    mut sink: Sink,
) -> Result<Read> {
    let (rows, width) = (array.rows()?, array.width);
    let mut lengths: Box<dyn Iterator<Item = usize> + Send> = match array.lengths {
        Some(_) if width > 1 => {
            return Err(Error::data(
                "a chain has one state at each step, but these sequences have several columns",
            ));
        }
        Some(lengths) => Box::new(lengths.iter().copied()),
        None if width > 1 => Box::new(std::iter::repeat_n(width, rows)),
        None => Box::new(std::iter::once(rows)),
    };
    let mut intake = Intake {
        rows: rows as u64,
        ..Intake::default()
    };
    if let (Cells::Integers(integers), Sink::Count(tally)) = (array.cells, &mut sink)
        && tally.order() == 1
        && cuts.are_none()
        && let Some(numbers) = SmallNumbers::new(integers)?
    {
        numbers.count(lengths, &vocabulary.numbers_below(numbers.kinds()), tally)?;
        return Ok(Read {
            sink,
            intake,
            visitors: None,
        });
    }
    // Where the cells are positions in a short list, each label is looked up once.
    let known = match array.cells {
        Cells::Labels { labels, .. } => Some(vocabulary.encode(labels.iter().map(String::as_str))),
        Cells::Integers(integers) => {
            vocabulary.small_numbers(integers.iter().map(|&number| number as u64))
        }
        Cells::Numbers(numbers) if numbers.iter().any(|number| number.is_infinite()) => {
            return Err(Error::data(
                "the array holds infinity, which is no state; use NaN for a gap",
            ));
        }
        Cells::Numbers(numbers) => {
            let whole = |&x: &f64| {
                if f64::from(x as u32) == x || x.is_nan() {
                    u64::from(x as u32)
                } else {
                    u64::MAX
                }
            };
            vocabulary.small_numbers(numbers.iter().map(whole))
        }
    };
    let encode = |(): &mut (), cells: Range<usize>| {
        let states = match &known {
            Some(known) => look_up(array.cells, cells, known),
            None => vocabulary.encode(spell(array.cells, cells).iter().map(String::as_str)),
        };
        Ok::<_, Error>((empty_cells(&states), states))
    };
    let (mut series, mut left) = (Series::new(sink, cuts), lengths.next());
    let follow = |(): &mut (), (empty, states): (u64, Vec<u32>)| {
        intake.leave_out("no state", if width == 1 { empty } else { 0 });
        vocabulary.check()?;
        let mut states = &states[..];
        while let Some((last, rest)) = left.and_then(|left| states.split_at_checked(left)) {
            series.extend(last);
            series.end();
            (states, left) = (rest, lengths.next());
        }
        series.extend(states);
        left = left.map(|left| left - states.len());
        Ok(())
    };
    let cells = rows * width;
    let blocks = (0..cells)
        .step_by(BLOCK)
        .map(|first| Ok(first..cells.min(first + BLOCK)));
    pipeline(blocks, || (), encode, follow)?;
    Ok(Read {
        sink: series.sink,
        intake,
        visitors: None,
    })
}

/// The codes of some cells that are positions in `known`.
fn look_up(cells: Cells<'_>, some: Range<usize>, known: &[u32]) -> Vec<u32> {
    let code = |place: usize| known.get(place).copied().unwrap_or(NO_LABEL);
    match cells {
        Cells::Labels { codes, .. } => codes[some]
            .iter()
            .map(|&place| code(place as usize))
            .collect(),
        Cells::Integers(integers) => integers[some]
            .iter()
            .map(|&place| code(place as usize))
            .collect(),
        Cells::Numbers(numbers) => {
            let present = |&place: &f64| {
                if place.is_nan() {
                    NO_LABEL
                } else {
                    code(place as u32 as usize)
                }
            };
            numbers[some].iter().map(present).collect()
        }
    }
}

/// The labels of some cells.
fn spell(cells: Cells<'_>, some: Range<usize>) -> Vec<String> {
    let label = |cell: usize| match cells {
        Cells::Labels { codes, labels } => labels.get(codes[cell] as usize).cloned(),
        Cells::Integers(integers) => Some(integers[cell].to_string()),
        Cells::Numbers(numbers) => {
            (!numbers[cell].is_nan()).then(|| (numbers[cell] + 0.0).to_string())
        }
    };
    some.map(|cell| label(cell).unwrap_or_default()).collect()
}
