//! Tables of counts or probabilities: a row for each move, or a labelled square.

use markovkit_core::chain::Tally;
use markovkit_io::{Batch, NO_LABEL};

use super::sink::Sink;
use super::{Losses, Pass, Read, amounts};
use crate::Result;

/// A move and its weight.
type Move = (u32, u32, f64);

impl Pass<'_> {
    /// Reads moves from the state column to the one column of a long table, or to each column of a
    /// square.
    pub(super) fn matrix(&self) -> Result<Read> {
        let mut tally = Tally::new(1);
        let parse = |batch: &Batch| self.moves(batch);
        let intake = self.scan(parse, |moves: Vec<Move>, _| {
            for (from, to, weight) in moves {
                let at = tally.position(&[from]);
                tally.advance(at, to, weight);
            }
            Ok(())
        })?;
        Ok(Read {
            sink: Sink::Count(tally),
            intake,
            visitors: None,
        })
    }

    fn moves(&self, batch: &Batch) -> Result<(Vec<Move>, Losses)> {
        let (origins, in_segment) = (self.states(batch)?, self.segment.filter(batch)?);
        let (mut moves, mut losses) = (Vec::new(), Losses::default());
        let targets = self
            .column(&self.recipe.to)
            .map(|to| self.vocabulary.encode_column(batch, to));
        let targets = targets.transpose()?;
        let is_used = |&row: &usize| {
            let reason = match origins[row] {
                _ if !in_segment(row) => "a value outside the segment",
                NO_LABEL => "no state",
                _ if targets
                    .as_ref()
                    .is_some_and(|targets| targets[row] == NO_LABEL) =>
                {
                    "no state"
                }
                _ => return true,
            };
            losses.add(reason, 1);
            false
        };
        let rows = Vec::from_iter((0..batch.len()).filter(is_used));
        if let Some(targets) = targets {
            let count = self
                .column(&self.recipe.count)
                .map(|column| amounts(batch, column));
            let count = count.transpose()?;
            for row in rows {
                let weight = count.as_ref().map_or(Ok(1.0), |count| count(row))?;
                moves.push((origins[row], targets[row], weight));
            }
        } else {
            let columns = &self.reading.columns;
            let targets = self.vocabulary.encode(columns.iter().map(String::as_str));
            for (column, to) in (self.names.len() - columns.len()..).zip(targets) {
                let weight = amounts(batch, column)?;
                for &row in &rows {
                    moves.push((origins[row], to, weight(row)?));
                }
            }
            moves.retain(|&(.., weight)| weight > 0.0);
        }
        Ok((moves, losses))
    }
}
