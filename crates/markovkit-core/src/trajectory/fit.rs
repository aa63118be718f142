//! Fits each object's curves by QR (modified Gram-Schmidt), never by the normal equations.

use std::ops::Range;

use super::basis::{MOST_POWERS, Powers, Window};
use super::curves::Curve;
use crate::{Error, Result, Sequences, job, parallel};

/// Rows that a task handles at least.
const BATCH_ROWS: usize = 1 << 13;
/// Rows that are factored at a time, under the triangle of those before them.
const BLOCK_ROWS: usize = 1024;

/// Measurements of objects, one sequence each.
#[derive(Debug, Clone, Copy)]
pub struct Observations<'a> {
    /// The measurements.
    pub sequences: Sequences<'a>,
    /// Each row's time. It does not fall within a sequence.
    pub times: &'a [f64],
    /// Each sequence's time zero.
    pub origins: &'a [f64],
    /// The curves' units of time in one of `times`.
    pub tick: f64,
    /// Each row's weight, in proportion to one over its variance. A row without one is left out.
    pub weights: Option<&'a [f64]>,
}

/// Why a curve could not be fitted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unfit {
    /// It was measured at only this many distinct times, fewer than there are powers.
    TooFewTimes(usize),
    /// At its times, one power is a sum of the others to within rounding, or overflows.
    Degenerate,
}

/// A curve for each column of each sequence, sequence by sequence.
pub fn fit(observations: &Observations<'_>, powers: &Powers) -> Result<Vec<Result<Curve, Unfit>>> {
    let sequences = observations.sequences;
    let batches = parallel::map_with(
        sequences.batches(BATCH_ROWS),
        Solver::default,
        |solver, batch| {
            let mut curves = Vec::with_capacity(batch.len() * sequences.rows().width());
            for sequence in batch {
                for column in 0..sequences.rows().width() {
                    let points = Points {
                        observations,
                        column,
                        origin: observations.origins[sequence],
                    };
                    curves.push(solver.fit(&points, sequences.range(sequence), powers)?);
                }
            }
            Ok::<_, Error>(curves)
        },
    )?;
    Ok(batches.into_iter().flatten().collect())
}

/// One column of one sequence.
struct Points<'a> {
    observations: &'a Observations<'a>,
    column: usize,
    origin: f64,
}

impl Points<'_> {
    /// The row, time, value and weight of each of `rows` that counts.
    fn of(&self, rows: Range<usize>) -> impl Iterator<Item = (usize, f64, f64, f64)> {
        let Observations {
            sequences,
            times,
            weights,
            tick,
            ..
        } = *self.observations;
        let point = move |row: usize| {
            let weight = weights.map_or(1.0, |weights| weights[row]);
            (
                row,
                tick * (times[row] - self.origin),
                sequences.rows().row(row)[self.column],
                weight,
            )
        };
        rows.map(point)
            .filter(|&(_, _, value, weight)| weight > 0.0 && !value.is_nan())
    }
}

#[derive(Default)]
struct Solver {
    /// The weighted powers and then the weighted values, column by column.
    block: Vec<f64>,
    /// The triangle of all that, square and row-major.
    triangle: Vec<f64>,
}

impl Solver {
    fn fit(
        &mut self,
        points: &Points<'_>,
        rows: Range<usize>,
        powers: &Powers,
    ) -> Result<Result<Curve, Unfit>> {
        let (mut count, mut distinct, mut first, mut last) = (0, 0, f64::NAN, f64::NAN);
        let mut offset = 0.0;
        for (row, time, value, _) in points.of(rows.clone()) {
            if !powers.are_defined_at(time) {
                let message = format!(
                    "a negative or fractional power of the time {time} is not a number: move the origin"
                );
                return Err(Error::Row { row, message });
            }
            if count == 0 {
                (first, offset) = (time, value);
            }
            distinct += usize::from(time != last);
            (count, last) = (count + 1, time);
        }
        let size = powers.values().len();
        if distinct < size {
            return Ok(Err(Unfit::TooFewTimes(distinct)));
        }
        // Values far from zero keep their digits if the constant term takes the distance.
        let constant = powers.values().iter().position(|&power| power == 0.0);
        let offset = constant.map_or(0.0, |_| offset);
        let window = powers.window(first, last);
        self.triangle.clear();
        self.triangle.resize((size + 1) * (size + 1), 0.0);
        for start in rows.clone().step_by(BLOCK_ROWS) {
            if start > rows.start {
                job::checkpoint()?;
            }
            self.absorb(
                points,
                start..rows.end.min(start + BLOCK_ROWS),
                (powers, window),
                offset,
            );
        }
        let mut curve = self.solve(size, constant, window, count);
        if let (Ok(curve), Some(constant)) = (&mut curve, constant) {
            curve.coefficients[constant] += offset;
        }
        Ok(curve)
    }

    /// Updates the triangle with more rows.
    fn absorb(
        &mut self,
        points: &Points<'_>,
        rows: Range<usize>,
        (powers, window): (&Powers, Window),
        offset: f64,
    ) {
        let width = powers.values().len() + 1;
        let carried = if self.triangle.iter().any(|&entry| entry != 0.0) {
            width
        } else {
            0
        };
        let height = (carried + rows.len()).next_multiple_of(4);
        self.block.clear();
        self.block.resize(width * height, 0.0);
        for (at, &entry) in self.triangle[..carried * width].iter().enumerate() {
            self.block[at % width * height + at / width] = entry;
        }
        let terms = &mut [0.0; MOST_POWERS + 1][..width];
        for (row, (_, time, value, weight)) in (carried..).zip(points.of(rows)) {
            powers.evaluate(window, time, 0, &mut terms[..width - 1]);
            terms[width - 1] = value - offset;
            let root = weight.sqrt();
            for (column, term) in terms.iter().enumerate() {
                self.block[column * height + row] = root * term;
            }
        }
        for pivot in 0..width {
            let (column, later) = self.block[pivot * height..].split_at_mut(height);
            let squares = dot(column, column);
            let row = &mut self.triangle[pivot * width..][pivot..width];
            row[0] = squares.sqrt();
            for (at, other) in (1..).zip(later.chunks_exact_mut(height)) {
                let share = if squares > 0.0 {
                    dot(column, other) / squares
                } else {
                    0.0
                };
                other
                    .iter_mut()
                    .zip(&*column)
                    .for_each(|(entry, by)| *entry -= share * by);
                row[at] = share * row[0];
            }
        }
    }

    fn solve(
        &self,
        size: usize,
        constant: Option<usize>,
        window: Window,
        rows: usize,
    ) -> Result<Curve, Unfit> {
        let entry = |row: usize, column: usize| self.triangle[row * (size + 1) + column];
        let product = |first, second| {
            (0..=size)
                .map(|row| entry(row, first) * entry(row, second))
                .sum::<f64>()
        };
        let mut coefficients = vec![0.0; size];
        for row in (0..size).rev() {
            let known: f64 = (row + 1..size)
                .map(|column| entry(row, column) * coefficients[column])
                .sum();
            coefficients[row] = (entry(row, size) - known) / entry(row, row);
            let stands_apart = entry(row, row).powi(2) > 1e-28 * product(row, row);
            if !(stands_apart && coefficients[row].is_finite() && product(size, size).is_finite()) {
                return Err(Unfit::Degenerate);
            }
        }
        let explained_by_mean =
            constant.map_or(0.0, |at| product(at, size).powi(2) / product(at, at));
        let mut triangle = Vec::with_capacity(size * (size + 1) / 2);
        (0..size).for_each(|row| triangle.extend((row..size).map(|column| entry(row, column))));
        Ok(Curve {
            centre: window.centre,
            scale: window.scale,
            coefficients,
            triangle,
            rows,
            residual_squares: entry(size, size).powi(2),
            total_squares: (product(size, size) - explained_by_mean).max(0.0),
        })
    }
}

/// In four running sums, which the compiler can keep in vector registers.
fn dot(left: &[f64], right: &[f64]) -> f64 {
    let mut sums = [0.0; 4];
    for (left, right) in left.as_chunks::<4>().0.iter().zip(right.as_chunks::<4>().0) {
        (0..4).for_each(|lane| sums[lane] += left[lane] * right[lane]);
    }
    (sums[0] + sums[2]) + (sums[1] + sums[3])
}
