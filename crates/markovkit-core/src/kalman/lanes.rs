//! The means of a few tracks of a convoy, side by side in vector lanes.

use std::array::from_fn;
use std::ops::Range;

use fearless_simd::{f64x8, prelude::*};

use super::algebra::shape::Shape;
use super::algebra::small::MOST_SMALL;
use super::algebra::vectors::with_vectors;
use super::model::system::Law;
use super::smoother::replay::Replay;
use crate::Sequences;

/// Tracks in a group: enough that one vector's arithmetic fills the wait for another's.
pub(crate) const LANES: usize = 8;
/// Rows of a group that fit in the nearest cache.
const CACHED_ROWS: usize = 32;

/// A number for each track.
type Lane = [f64; LANES];
/// A state for each track.
type Means = [Lane; MOST_SMALL];

/// A group of tracks. Past the end of a shorter one its innovations are zero, which makes the
/// smoother start from that end.
#[derive(Default)]
pub(crate) struct Lanes {
    rows: usize,
    /// Part by part, then row by row.
    means: Vec<Means>,
    innovations: Vec<Lane>,
    /// Each row's squared innovations over their variances.
    squares: Vec<Lane>,
}

/// The same in registers. Nothing is fused or reordered, so each lane rounds as a lone filter does.
struct State<V: Simd>([f64x8<V>; MOST_SMALL]);

impl<V: Simd> State<V> {
    #[inline(always)]
    fn load(simd: V, [first, second, third]: &Means) -> Self {
        let vectors = [
            f64x8::load_array_ref(simd, first),
            f64x8::load_array_ref(simd, second),
            f64x8::load_array_ref(simd, third),
        ];
        Self(vectors)
    }

    #[inline(always)]
    fn store<S: Shape>(&self, shape: S, means: &mut Means) {
        for (state, mean) in self.0[..shape.states()].iter().zip(means) {
            state.store_array(mean);
        }
    }

    /// `matrix` times the state, summed as [`combine`](super::algebra::arithmetic::Arithmetic::combine) does.
    #[inline(always)]
    fn transformed<S: Shape>(&self, shape: S, matrix: &[f64]) -> Self {
        let mut moved = self.0;
        for (row, sum) in moved[..shape.states()].iter_mut().enumerate() {
            *sum = self.0[0] * matrix[row];
            for column in (1..shape.states()).rev() {
                *sum += self.0[column] * matrix[column * shape.stride() + row];
            }
        }
        Self(moved)
    }

    #[inline(always)]
    fn seen_by(&self, sensor: &[f64]) -> f64x8<V> {
        let mut sum = self.0[0] * sensor[0];
        for (&state, &share) in self.0.iter().zip(sensor).skip(1) {
            sum += state * share;
        }
        sum
    }

    #[inline(always)]
    fn correct(&mut self, gain: &[f64], innovation: f64x8<V>) {
        for (state, &gain) in self.0.iter_mut().zip(gain) {
            *state += innovation * gain;
        }
    }
}

impl Lanes {
    /// Filters the sequences of `group` with the gains of `replays`.
    pub fn filter<S: Shape>(
        &mut self,
        replays: &[Replay<S>],
        sequences: &Sequences<'_>,
        group: Range<usize>,
    ) {
        let lengths: [usize; LANES] = from_fn(|lane| {
            group
                .clone()
                .nth(lane)
                .map_or(0, |at| sequences.range(at).len())
        });
        self.rows = lengths.into_iter().max().unwrap_or(0);
        self.means
            .resize(replays.len() * self.rows, Means::default());
        self.innovations
            .resize(replays.len() * self.rows, Lane::default());
        self.squares.clear();
        self.squares.resize(self.rows, Lane::default());
        for (replay, cells) in replays
            .iter()
            .zip(self.innovations.chunks_exact_mut(self.rows))
        {
            let (channel, width) = (replay.filter.part.channels[0], sequences.rows().width());
            for (lane, sequence) in (0..LANES).zip(group.clone()) {
                let rows = sequences.get(sequence).values().chunks_exact(width);
                (cells.iter_mut().zip(rows)).for_each(|(cells, row)| cells[lane] = row[channel]);
            }
        }
        let lengths = lengths.map(|length| length as f64);
        if S::FITS_REGISTERS {
            with_vectors!(simd => self.forward(simd, replays, lengths));
        }
    }

    /// Replaces the measurements in `innovations` by their innovations.
    #[inline(always)]
    fn forward<S: Shape, V: Simd>(&mut self, simd: V, replays: &[Replay<S>], lengths: Lane) {
        let zero = f64x8::splat(simd, 0.0);
        let parts = self
            .means
            .chunks_exact_mut(self.rows)
            .zip(self.innovations.chunks_exact_mut(self.rows));
        for (replay, (means, innovations)) in replays.iter().zip(parts) {
            let (shape, mut start) = (replay.filter.shape, Means::default());
            if let Law::Matrices(blocks) = &replay.filter.part.law {
                start
                    .iter_mut()
                    .zip(&blocks.start_mean)
                    .for_each(|(lanes, &mean)| lanes.fill(mean));
            }
            let (mut state, mut rows_left) =
                (State::load(simd, &start), f64x8::load_array(simd, lengths));
            let rows = means.iter_mut().zip(innovations).zip(&mut self.squares);
            for (row, ((means, cells), squares)) in rows.enumerate() {
                let gains = replay.gains(row);
                if row > 0 {
                    state = state.transformed(shape, &gains.transition);
                }
                let update = &gains.updates[0];
                if update.measured {
                    let values = f64x8::load_array_ref(simd, cells);
                    let error = values - state.seen_by(&update.sensor);
                    state.correct(&update.gain, error);
                    if let Some(left) = update.share_left_if_tiny() {
                        state.correct(
                            &update.gain,
                            values - state.seen_by(&update.sensor) - error * left,
                        );
                    }
                    let error = rows_left.simd_gt(zero).select(error, zero);
                    error.store_array(cells);
                    (f64x8::load_array_ref(simd, squares)
                        + error * error * update.precision.max(0.0))
                    .store_array(squares);
                }
                state.store(shape, means);
                rows_left -= 1.0;
            }
        }
    }

    /// Turns the filtered means into smoothed ones.
    pub fn smooth<S: Shape>(&mut self, replays: &[Replay<S>]) {
        if S::FITS_REGISTERS {
            with_vectors!(simd => self.backward(simd, replays));
        }
    }

    #[inline(always)]
    fn backward<S: Shape, V: Simd>(&mut self, simd: V, replays: &[Replay<S>]) {
        let parts = self
            .means
            .chunks_exact_mut(self.rows)
            .zip(self.innovations.chunks_exact(self.rows));
        for (replay, (means, innovations)) in replays.iter().zip(parts) {
            let (shape, mut sources) = (replay.filter.shape, State::load(simd, &Means::default()));
            for (row, (means, innovation)) in means.iter_mut().zip(innovations).enumerate().rev() {
                let (gains, mut state) = (replay.gains(row), State::load(simd, means));
                for (state, news) in state
                    .0
                    .iter_mut()
                    .zip(sources.transformed(shape, &gains.factor.columns).0)
                {
                    *state += news;
                }
                state.store(shape, means);
                sources = sources.transformed(shape, &gains.link().columns);
                if gains.updates[0].measured {
                    sources.correct(
                        &gains.updates[0].link_gain,
                        f64x8::load_array_ref(simd, innovation),
                    );
                }
            }
        }
    }

    /// Whether each track has a row whose squares exceed its limit.
    pub fn surprises(&self, limits: &[f64]) -> [bool; LANES] {
        if limits.first() == Some(&f64::INFINITY) {
            return [false; LANES];
        }
        let exceed = |any: [bool; LANES], (squares, &limit): (&Lane, &f64)| {
            from_fn(|lane| any[lane] | (squares[lane] > limit))
        };
        self.squares.iter().zip(limits).fold([false; LANES], exceed)
    }

    pub fn total_squares(&self) -> Lane {
        self.squares.iter().fold(Lane::default(), |sum, squares| {
            from_fn(|lane| sum[lane] + squares[lane])
        })
    }

    pub fn mean(&self, part: usize, row: usize, lane: usize) -> [f64; MOST_SMALL] {
        self.means[part * self.rows + row].map(|state| state[lane])
    }

    /// Writes each track's means as rows of `width` states.
    pub fn write<S: Shape>(&self, replays: &[Replay<S>], tracks: &mut [&mut [f64]], width: usize) {
        for first in (0..self.rows).step_by(CACHED_ROWS) {
            for (replay, means) in replays.iter().zip(self.means.chunks_exact(self.rows)) {
                let (own, count) = (&replay.filter.part.states, replay.filter.shape.states());
                // Bounded here, so that no cell needs a check.
                let states: [usize; MOST_SMALL] =
                    from_fn(|at| own[at.min(count - 1)].min(width - 1));
                let means = &means[first..self.rows.min(first + CACHED_ROWS)];
                for (lane, track) in (0..LANES).zip(&mut *tracks) {
                    let rows = track.get_mut(first * width..).unwrap_or_default();
                    for (cells, means) in rows.chunks_exact_mut(width).zip(means) {
                        for (&state, mean) in states.iter().zip(means).take(count) {
                            cells[state] = mean[lane];
                        }
                    }
                }
            }
        }
    }
}
