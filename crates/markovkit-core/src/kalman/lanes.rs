//! The means of a few tracks of a convoy, side by side in vector lanes.

use std::array::from_fn;
use std::ops::Range;

use super::shape::{MOST_SMALL, Shape};
use super::smooth::Replay;
use super::system::Law;
use crate::Sequences;

pub(super) const LANES: usize = 4;

/// A number for each track.
type Lane = [f64; LANES];
/// A state for each track.
type Means = [Lane; MOST_SMALL];

/// A group of tracks. Past the end of a shorter one its innovations are zero, which makes the
/// smoother start from that end.
#[derive(Default)]
pub(super) struct Lanes {
    rows: usize,
    /// Part by part, then row by row.
    means: Vec<Means>,
    innovations: Vec<Lane>,
    /// Each row's squared innovations over their variances.
    squares: Vec<Lane>,
}

#[inline(always)]
fn add(sum: Lane, share: f64, lane: Lane) -> Lane {
    from_fn(|track| sum[track] + share * lane[track])
}

/// A matrix times `means`, summed as [`Shape::combine`] does.
#[inline(always)]
fn transform<S: Shape>(shape: S, matrix: &[f64], means: &Means) -> Means {
    let mut moved = [[0.0; LANES]; MOST_SMALL];
    for row in 0..shape.states() {
        let mut halves = [[-0.0; LANES]; 2];
        for (column, &mean) in means[..shape.states()].iter().enumerate() {
            halves[column % 2] = add(
                halves[column % 2],
                matrix[column * shape.stride() + row],
                mean,
            );
        }
        moved[row] = add(halves[0], 1.0, halves[1]);
    }
    moved
}

/// What `sensor` fails to predict of `values`.
#[inline(always)]
fn surprise(sensor: &[f64], means: &Means, values: Lane) -> Lane {
    let expected = sensor
        .iter()
        .zip(means)
        .fold([-0.0; LANES], |sum, (&share, &mean)| add(sum, share, mean));
    add(values, -1.0, expected)
}

#[inline(always)]
fn correct(means: &mut Means, gain: &[f64], innovation: Lane) {
    means
        .iter_mut()
        .zip(gain)
        .for_each(|(mean, &gain)| *mean = add(*mean, gain, innovation));
}

impl Lanes {
    /// Filters the sequences of `group` with the gains of `replays`.
    pub fn filter<S: Shape>(
        &mut self,
        replays: &[Replay<'_, S>],
        sequences: &Sequences<'_>,
        group: Range<usize>,
    ) {
        let tracks: [&[f64]; LANES] = from_fn(|lane| {
            group
                .clone()
                .nth(lane)
                .map_or(&[][..], |at| sequences.get(at).values())
        });
        let width = sequences.rows().width();
        self.rows = tracks
            .iter()
            .map(|values| values.len() / width)
            .max()
            .unwrap_or(0);
        self.means
            .resize(replays.len() * self.rows, Means::default());
        self.innovations
            .resize(replays.len() * self.rows, Lane::default());
        self.squares.clear();
        self.squares.resize(self.rows, Lane::default());
        let parts = self
            .means
            .chunks_exact_mut(self.rows)
            .zip(self.innovations.chunks_exact_mut(self.rows));
        for (replay, (all_means, innovations)) in replays.iter().zip(parts) {
            let (shape, part, mut means) =
                (replay.filter.shape, replay.filter.part, Means::default());
            if let Law::Matrices(blocks) = &part.law {
                means = from_fn(|state| [*blocks.start_mean.get(state).unwrap_or(&0.0); LANES]);
            }
            let channel = part.channels[0];
            for (row, ((stored, innovation), squares)) in all_means
                .iter_mut()
                .zip(innovations)
                .zip(&mut self.squares)
                .enumerate()
            {
                let (gains, cell) = (replay.gains(row), row * width + channel);
                if row > 0 {
                    means = transform(shape, &gains.transition, &means);
                }
                let update = &gains.updates[0];
                *innovation = Lane::default();
                if update.measured {
                    let values = from_fn(|lane| tracks[lane].get(cell).copied().unwrap_or(0.0));
                    let present: Lane =
                        from_fn(|lane| if cell < tracks[lane].len() { 1.0 } else { 0.0 });
                    let error = surprise(&update.sensor, &means, values);
                    correct(&mut means, &update.gain, error);
                    if let Some(left) = update.share_left_if_tiny() {
                        let rounding = add(surprise(&update.sensor, &means, values), -left, error);
                        correct(&mut means, &update.gain, rounding);
                    }
                    let error: Lane = from_fn(|lane| error[lane] * present[lane]);
                    *squares = add(
                        *squares,
                        update.precision.max(0.0),
                        from_fn(|lane| error[lane] * error[lane]),
                    );
                    *innovation = error;
                }
                *stored = means;
            }
        }
    }

    /// Turns the filtered means into smoothed ones.
    pub fn smooth<S: Shape>(&mut self, replays: &[Replay<'_, S>]) {
        let parts = self
            .means
            .chunks_exact_mut(self.rows)
            .zip(self.innovations.chunks_exact(self.rows));
        for (replay, (means, innovations)) in replays.iter().zip(parts) {
            let (shape, mut sources) = (replay.filter.shape, Means::default());
            for (row, (means, &innovation)) in means.iter_mut().zip(innovations).enumerate().rev() {
                let gains = replay.gains(row);
                let news = transform(shape, &gains.factor.columns, &sources);
                (0..shape.states())
                    .for_each(|state| means[state] = add(news[state], 1.0, means[state]));
                sources = transform(shape, &gains.link().columns, &sources);
                if gains.updates[0].measured {
                    correct(&mut sources, &gains.updates[0].link_gain, innovation);
                }
            }
        }
    }

    /// Whether each track has a row whose squares exceed its limit.
    pub fn surprises(&self, limits: &[f64]) -> [bool; LANES] {
        let exceed = |any: [bool; LANES], (squares, &limit): (&Lane, &f64)| {
            from_fn(|lane| any[lane] | (squares[lane] > limit))
        };
        self.squares.iter().zip(limits).fold([false; LANES], exceed)
    }

    pub fn total_squares(&self) -> Lane {
        self.squares
            .iter()
            .fold(Lane::default(), |sum, &squares| add(sum, 1.0, squares))
    }

    pub fn mean(&self, part: usize, row: usize, lane: usize) -> [f64; MOST_SMALL] {
        self.means[part * self.rows + row].map(|state| state[lane])
    }

    /// Writes one track's means as rows of `width` states.
    pub fn write<S: Shape>(
        &self,
        replays: &[Replay<'_, S>],
        lane: usize,
        cells: &mut [f64],
        width: usize,
    ) {
        for (replay, means) in replays.iter().zip(self.means.chunks_exact(self.rows)) {
            let states = &replay.filter.part.states[..replay.filter.shape.states()];
            for (cells, means) in cells.chunks_exact_mut(width).zip(means) {
                states
                    .iter()
                    .zip(means)
                    .for_each(|(&state, mean)| cells[state] = mean[lane % LANES]);
            }
        }
    }
}
