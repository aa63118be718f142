//! What a backward pass needs of the filter, without memory for every row: a long sequence is
//! filtered once to leave checkpoints, and then replayed block by block.

use std::ops::Range;
use std::sync::Arc;

use crate::Result;
use crate::kalman::algebra::shape::Shape;
use crate::kalman::covariance::gains::Gains;
use crate::kalman::forward::gate::{Filter, overflow};
use crate::kalman::forward::step::{Belief, PartFilter};
use crate::kalman::model::system::{Part, System};
use crate::kalman::tracks::Track;

/// The most rows in a block, however few gains they need.
const BLOCK_ROWS: usize = 4096;

/// A part's filter, and what it found at each row of a block.
pub(crate) struct Replay<S: Shape> {
    pub filter: PartFilter<S>,
    /// Where on the filter's tape each row's gains are.
    pub slots: Vec<usize>,
    /// For each row, its filtered mean, then what it taught of the previous row's sources.
    means: Vec<f64>,
    /// Each row's innovations, unless the part is so small that its steps are never plain.
    innovations: Vec<f64>,
}

impl<S: Shape> Replay<S> {
    /// With the links that a smoother needs if `linked`.
    pub fn new(part: &Arc<Part>, linked: bool) -> Self {
        Self {
            filter: PartFilter::new(part, BLOCK_ROWS, linked),
            slots: Vec::new(),
            means: Vec::new(),
            innovations: Vec::new(),
        }
    }

    /// The gains of a row of the block.
    #[inline(always)]
    pub fn gains(&self, row: usize) -> &Gains<S> {
        &self.filter.tape[self.slots[row]]
    }

    /// The filtered mean of a row of the block, and what it taught of the previous row's sources.
    #[inline(always)]
    pub fn means(&self, row: usize) -> (&[f64], &[f64]) {
        let stride = self.filter.shape.stride();
        self.means[2 * row * stride..][..2 * stride].split_at(stride)
    }

    /// The innovations of a row of the block.
    #[inline(always)]
    pub fn innovations(&self, row: usize) -> &[f64] {
        let channels = self.filter.part.channels.len();
        &self.innovations[row * channels..][..channels]
    }

    /// Filters `rows`, and returns whether their gains are those of the last call.
    #[inline(never)]
    pub fn run(&mut self, track: &Track<'_>, rows: Range<usize>, from: Option<&Belief<S>>) -> bool {
        let Self {
            filter,
            slots,
            means,
            innovations,
        } = self;
        innovations.clear();
        let (shape, computed) = (filter.shape, filter.computed);
        let mut is_repeat = slots.len() == rows.len();
        slots.resize(rows.len(), 0);
        means.resize(rows.len() * 2 * shape.stride(), 0.0);
        if let Some(belief) = from {
            filter.restore(&belief.mean, &belief.factor);
        }
        for ((row, slot), means) in rows
            .zip(slots)
            .zip(means.chunks_exact_mut(2 * shape.stride()))
        {
            filter.step(&track.reading(row));
            is_repeat &= *slot == filter.slot;
            *slot = filter.slot;
            let (mean, taught) = means.split_at_mut(shape.stride());
            mean.copy_from_slice(&filter.mean);
            if !S::FITS_REGISTERS {
                innovations.extend_from_slice(&filter.innovations);
                if filter.gains().factor.is_plain {
                    continue;
                }
            }
            taught.fill(0.0);
            for (update, &innovation) in filter.gains().updates.iter().zip(&*filter.innovations) {
                if update.measured {
                    shape.add(taught, innovation, &update.link_gain);
                }
            }
        }
        is_repeat && computed == filter.computed
    }
}

/// Rows to replay, and each part's belief before them unless they start the sequence.
pub(crate) struct Block<S: Shape> {
    pub rows: Range<usize>,
    beliefs: Vec<Belief<S>>,
}

/// Cuts a sequence into blocks whose gains fit in the cache, the last block first.
pub(crate) fn cut<S: Shape>(system: &System, track: &Track<'_>) -> Result<Vec<Block<S>>> {
    let (rows, most_gains) = (track.rows.len(), system.remembered_rows());
    if rows <= most_gains {
        return Ok(vec![Block {
            rows: 0..rows,
            beliefs: Vec::new(),
        }]);
    }
    let run = |filter: &mut Filter<S>, leg: Range<usize>| {
        let (mut blocks, mut first, mut gains, mut computed) = (Vec::new(), 0, most_gains, 0);
        system.each_row(leg, |row| {
            if row - first == BLOCK_ROWS || gains == most_gains {
                (first, gains) = (row, 0);
                let parts = filter.parts.iter().filter(|_| row > 0);
                blocks.push(Block {
                    rows: row..rows,
                    beliefs: parts.map(PartFilter::belief).collect(),
                });
            }
            filter.step(&track.reading(row));
            let now: usize = filter.parts.iter().map(|part| part.computed).sum();
            gains += usize::from(now != std::mem::replace(&mut computed, now));
        })?;
        Ok(blocks)
    };
    let mut blocks = Vec::new();
    Filter::new(&system.parts, 0).relay((system, track), false, &run, |leg| blocks.extend(leg))?;
    blocks.reverse();
    let mut end = rows;
    for block in &mut blocks {
        block.rows.end = std::mem::replace(&mut end, block.rows.start);
    }
    Ok(blocks)
}

/// Replays a block in every part, and returns whether all gains are those of the last block.
pub(crate) fn replay<S: Shape>(
    replays: &mut [Replay<S>],
    track: &Track<'_>,
    block: &Block<S>,
) -> Result<bool> {
    let mut is_repeat = true;
    for (part, replay) in replays.iter_mut().enumerate() {
        is_repeat &= replay.run(track, block.rows.clone(), block.beliefs.get(part));
        if replay.filter.has_overflowed() {
            return Err(overflow());
        }
    }
    Ok(is_repeat)
}
