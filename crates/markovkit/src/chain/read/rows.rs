//! Layouts in which a row is a whole sequence: wide tables, lines and paths.

use markovkit_core::chain::Credit;
use markovkit_io::Batch;
use markovkit_io::names::bare;

use super::lines::{Sample, Separator, header_rows};
use super::sink::{Outcome, Outcomes, Sink};
use super::{Layout, Losses, Pass, Read, amounts};
use crate::Result;

/// Lines that are no rows of data, and so are taken out of the account again.
const HEADER: &str = "a comment";

/// The cells of a batch, row after row, and where each row ends.
struct Cells {
    states: Vec<u32>,
    ends: Vec<usize>,
}

impl Pass<'_> {
    pub(super) fn rows(&self, mut sink: Sink) -> Result<Read> {
        let separator = match self.recipe.layout {
            Layout::Lines => Sample::of(self.source)?.separator,
            _ => Separator::Mark('>'),
        };
        let parse = |batch: &Batch| self.sequences(batch, separator);
        let mut intake = self.scan(parse, |sequences, first_row| {
            sink.add_all(&sequences, first_row);
            Ok(())
        })?;
        intake.rows -= intake.left_out.remove(HEADER).unwrap_or(0);
        Ok(Read {
            sink,
            intake,
            visitors: None,
        })
    }

    fn sequences(&self, batch: &Batch, separator: Separator) -> Result<(Outcomes, Losses)> {
        let (mut header, mut losses) = (0, Losses::default());
        let cells = if self.recipe.layout == Layout::Wide {
            self.wide_cells(batch)?
        } else {
            let lines = batch.labels(self.column(&self.recipe.state).unwrap_or(0))?;
            if self.recipe.layout == Layout::Lines {
                header = header_rows(batch, &lines);
            }
            let mut labels = Vec::new();
            let has_id = self.recipe.layout == Layout::Lines && !self.reading.id.is_empty();
            let split = |row| {
                let line = lines.get(row);
                separator.split(
                    if has_id {
                        separator.first(line).1
                    } else {
                        line
                    },
                    &mut labels,
                );
                labels.len()
            };
            let ends = (header..batch.len()).map(split).collect();
            let states = self.vocabulary.encode(labels.into_iter());
            Cells { states, ends }
        };
        losses.add(HEADER, header as u64);
        let (in_segment, outcome) = (self.segment.filter(batch)?, self.outcomes(batch)?);
        let (mut found, mut start) = (Outcomes::default(), 0);
        for (row, end) in (header..).zip(cells.ends) {
            let states = &cells.states[std::mem::replace(&mut start, end)..end];
            if !in_segment(row) {
                losses.add("a value outside the segment", 1);
                continue;
            }
            let (outcome, before) = (outcome(row)?, found.sequences.len());
            if outcome.weight() == 0.0 {
                losses.add("a count of zero", 1);
                continue;
            }
            found.push_row(states, outcome, row, &self.cuts);
            losses.add("no state", u64::from(found.sequences.len() == before));
        }
        Ok((found, losses))
    }

    fn wide_cells(&self, batch: &Batch) -> Result<Cells> {
        let width = self.reading.columns.len();
        let mut states = vec![0; batch.len() * width];
        for step in 0..width {
            let column = self
                .vocabulary
                .encode_column(batch, self.names.len() - width + step)?;
            (states.chunks_exact_mut(width).zip(column)).for_each(|(row, state)| row[step] = state);
        }
        let ends = (1..=batch.len()).map(|row| row * width).collect();
        Ok(Cells { states, ends })
    }

    /// How often each row's sequence was seen, and how it ended.
    fn outcomes(&self, batch: &Batch) -> Result<impl Fn(usize) -> Result<Outcome>> {
        let recipe = self.recipe;
        let columns = [
            &recipe.count,
            &recipe.conversions,
            &recipe.nulls,
            &recipe.value,
        ];
        let [count, conversions, nulls, value] = columns.map(|name| self.column(name));
        let read = |column: Option<usize>| column.map(|column| amounts(batch, column)).transpose();
        let columns = [read(count)?, read(conversions)?, read(nulls)?, read(value)?];
        // Such a column says whether the row's one sequence converted, and not how many did.
        let is_flag = (recipe.conversions.as_deref())
            .is_some_and(|name| ["converted", "conversion"].contains(&bare(name).as_str()));
        let is_plain = columns.iter().all(Option::is_none);
        Ok(move |row| {
            if is_plain {
                return Ok(Outcome::LEFT);
            }
            let cell = |of: usize| columns[of].as_ref().map(|amounts| amounts(row)).transpose();
            let converted = cell(1)?;
            let exits = match (cell(2)?, cell(0)?, converted) {
                (Some(nulls), ..) => nulls,
                (None, Some(all), converted) => all - converted.unwrap_or(0.0),
                (None, None, converted) => {
                    f64::from(converted.is_none_or(|count| is_flag && count == 0.0))
                }
            };
            if let Some(column) = count.filter(|_| exits < 0.0) {
                return Err(batch
                    .error(
                        row,
                        column,
                        "is less than the path's conversions; correct it",
                    )
                    .into());
            }
            let conversions = converted.unwrap_or(0.0);
            Ok(Outcome {
                exits,
                converted: Credit {
                    conversions,
                    value: cell(3)?.unwrap_or(conversions),
                },
                at_goal: false,
            })
        })
    }
}
