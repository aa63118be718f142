//! One part's sums for the gradient, row by row going back.

use std::ops::Range;

use super::gradient::Slopes;
use super::heads::Seam;
use super::variables::Unknown;
use crate::kalman::algebra::aligned::Aligned;
use crate::kalman::algebra::arithmetic::Arithmetic;
use crate::kalman::algebra::large::Large;
use crate::kalman::algebra::shape::Shape;
use crate::kalman::algebra::vectors::unrolled;
use crate::kalman::covariance::gains::{Arrival, Gains};
use crate::kalman::model::system::Part;
use crate::kalman::smoother::later::Later;
use crate::kalman::smoother::replay::Replay;
use crate::kalman::tracks::Track;

/// Slopes in the matrices that both means and covariances depend on. Each holds its matrix row by
/// row, a row of states being padded.
struct Terms {
    transition: Aligned,
    observation: Aligned,
    /// Twice the slopes.
    process_noise: Aligned,
    /// Likewise.
    observation_noise: Aligned,
}

impl Terms {
    fn new(shape: Large, channels: usize) -> Self {
        Self {
            transition: shape.matrix(),
            observation: Aligned::zeros(channels * shape.stride()),
            process_noise: shape.matrix(),
            observation_noise: Aligned::zeros(channels * channels),
        }
    }

    fn each(&mut self) -> [&mut [f64]; 4] {
        [
            &mut self.transition,
            &mut self.observation,
            &mut self.process_noise,
            &mut self.observation_noise,
        ]
    }
}

pub(super) struct Tally<'a> {
    part: &'a Part,
    shape: Large,
    /// Whether the transition or the sensors are learnt, which takes the state in hindsight.
    needs_state: bool,
    later: Later<Large>,
    sums: Terms,
    /// A padded column for each input.
    of_control: Aligned,
    /// What the covariances of the last row add, and how many rows have shared them.
    shared: Terms,
    sharers: usize,
    /// The slope before the next row's measurements: zero if no step leads there.
    next_slope: Aligned,
    covariance: Aligned,
    state: Aligned,
    spare: Aligned,
    /// For each measurement, its gain once all the row's are taken in.
    gains: Aligned,
    /// For each measurement, how much of it is in each innovation.
    shares: Vec<f64>,
}

impl<'a> Tally<'a> {
    pub fn new(part: &'a Part, inputs: usize, unknowns: &[Unknown]) -> Self {
        let (shape, channels) = (part.shape::<Large>(), part.channels.len());
        Self {
            part,
            shape,
            needs_state: unknowns.iter().any(|unknown| unknown.shapes_start()),
            later: Later::new(shape),
            sums: Terms::new(shape, channels),
            of_control: Aligned::zeros(inputs * shape.stride()),
            shared: Terms::new(shape, channels),
            sharers: 0,
            next_slope: shape.vector(),
            covariance: shape.matrix(),
            state: shape.vector(),
            spare: shape.vector(),
            gains: Aligned::zeros(channels * shape.stride()),
            shares: vec![0.0; channels * channels],
        }
    }

    /// Starts at the end of a sequence.
    pub fn begin(&mut self) {
        self.later.begin();
        self.next_slope.fill(0.0);
    }

    /// Goes back through the `rows` of a block, but not into the `head` of the sequence.
    pub fn run(
        &mut self,
        replay: &Replay<Large>,
        track: &Track<'_>,
        rows: Range<usize>,
        head: usize,
    ) {
        // Rows share their terms once two in turn have left the curvature as it was.
        let (shape, mut calm_slots) = (self.shape, [None; 2]);
        for row in (rows.start.max(head.saturating_sub(1))..rows.end).rev() {
            let (at, is_head) = (row - rows.start, row < head);
            let (gains, slot) = (replay.gains(at), replay.slots[at]);
            let is_new = calm_slots != [Some(slot); 2] || is_head;
            if is_new {
                self.add_shared();
                gains
                    .factor
                    .expand(shape, &mut self.covariance, &mut self.spare);
                self.share_transition();
            }
            self.sharers += 1;
            let (inputs, innovations) = (track.reading(row).inputs, replay.innovations(at));
            unrolled!(Large, shape => {
                self.add_transition(shape, replay.means(at).0);
                if !is_head {
                    self.add_row(shape, gains, innovations, inputs);
                }
            });
            if is_new && !is_head {
                unrolled!(Large, shape => self.share_measurements(shape, gains));
                let is_calm = self.later.pass_curvature(gains, &self.covariance);
                calm_slots = [calm_slots[1], is_calm.then_some(slot)];
                if gains.conditions.arrival == Arrival::Step {
                    self.shared
                        .process_noise
                        .copy_from_slice(&self.later.predicted);
                }
            }
        }
        self.add_shared();
    }

    fn add_shared(&mut self) {
        let count = std::mem::take(&mut self.sharers) as f64;
        for (sums, shared) in self.sums.each().into_iter().zip(self.shared.each()) {
            for (sum, term) in sums.iter_mut().zip(shared) {
                *sum += count * std::mem::take(term);
            }
        }
    }

    /// What the covariances say of the step out of this row.
    fn share_transition(&mut self) {
        let shape = self.shape;
        if self.needs_state {
            unrolled!(Large, shape => for state in 0..shape.states() {
                let line = shape.column_mut(&mut self.shared.transition, state);
                let shares = &shape.column(&self.later.half, state)[..shape.states()];
                shape.combine(line, &self.covariance, shares, 0);
            });
        }
    }

    /// What the means say of it.
    #[inline(always)]
    fn add_transition(&mut self, shape: impl Arithmetic, filtered: &[f64]) {
        if self.needs_state {
            self.later
                .mean(shape, &mut self.state, filtered, &self.covariance);
            add_outer(
                shape,
                &mut self.sums.transition,
                &self.next_slope[..shape.states()],
                &self.state,
                &mut self.spare,
            );
        }
    }

    /// What the means say of a row's measurements and of the step into it.
    #[inline(always)]
    fn add_row(
        &mut self,
        shape: impl Arithmetic,
        gains: &Gains<Large>,
        innovations: &[f64],
        inputs: &[f64],
    ) {
        self.later.pass_measurements(shape, gains, innovations);
        let (pulls, spare) = (&mut self.later.pulls[..], &mut *self.spare);
        unmix(&gains.mixing, pulls, 1);
        let (channels, noise) = (pulls.len(), &mut *self.sums.observation_noise);
        for (first, &pull) in pulls.iter().enumerate() {
            for second in partners(gains, first) {
                noise[first * channels + second] += pull * pulls[second];
            }
        }
        if self.needs_state {
            add_outer(shape, &mut self.sums.observation, pulls, &self.state, spare);
        }
        let (is_step, slope) = (
            gains.conditions.arrival == Arrival::Step,
            &mut *self.next_slope,
        );
        shape.combine(slope, &self.later.slope, &[f64::from(is_step)], 0);
        add_outer(
            shape,
            &mut self.sums.process_noise,
            &slope[..shape.states()],
            slope,
            spare,
        );
        add_outer(shape, &mut self.of_control, inputs, slope, spare);
        self.later.pass_step(shape, gains);
    }

    /// What the covariances say of a row's measurements.
    #[inline(always)]
    fn share_measurements(&mut self, shape: impl Arithmetic, gains: &Gains<Large>) {
        let (channels, states, whole) = (gains.updates.len(), shape.states(), &mut *self.gains);
        whole.fill(0.0);
        self.shares.fill(0.0);
        for (channel, update) in gains
            .updates
            .iter()
            .enumerate()
            .filter(|(_, update)| update.measured)
        {
            for earlier in 0..channel {
                let gain = shape.column_mut(whole, earlier);
                let share = -shape.dot(&update.sensor, gain);
                shape.add(gain, share, &update.gain);
                self.shares[earlier * channels + channel] = share * update.known_precision().sqrt();
            }
            shape
                .column_mut(whole, channel)
                .copy_from_slice(&update.gain);
            self.shares[channel * channels + channel] = update.known_precision().sqrt();
        }
        unmix(&gains.mixing, whole, shape.stride());
        unmix(&gains.mixing, &mut self.shares, channels);
        for first in 0..channels {
            let (gain, bent) = (shape.column(whole, first), &mut *self.spare);
            shape.combine(bent, &self.later.curvature, &gain[..states], 0);
            for second in partners(gains, first) {
                let shares = self.shares[first * channels..][..channels].iter();
                let own: f64 = shares
                    .zip(&self.shares[second * channels..])
                    .map(|(a, b)| a * b)
                    .sum();
                self.shared.observation_noise[first * channels + second] =
                    shape.dot(shape.column(whole, second), bent) - own;
            }
            if self.needs_state {
                let line = shape.column_mut(&mut self.shared.observation, first);
                shape.combine(line, &self.covariance, &bent[..states], 0);
                shape.add(line, 1.0, gain);
                line.iter_mut().for_each(|entry| *entry = -*entry);
            }
        }
    }

    /// Writes this part's share of what the rows that were passed say of the state before them.
    pub fn write_seam(&self, seam: &mut Seam) {
        let (states, slope) = (&self.part.states, &self.later.slope);
        for (first, &state) in states.iter().enumerate() {
            seam.of_mean[state] = slope[first];
            let curvatures = self.shape.column(&self.later.curvature, first);
            for (second, &other) in states.iter().enumerate() {
                let at = state * seam.of_mean.len() + other;
                seam.of_covariance[at] = 0.5 * (slope[first] * slope[second] + curvatures[second]);
            }
        }
    }

    /// Adds the sums to the `slopes` of a model of these many `states` and `channels`.
    pub fn add_to(&self, slopes: &mut Slopes, states: usize, channels: usize) {
        let (part, stride, sums) = (self.part, self.shape.stride(), &self.sums);
        let inputs = Vec::from_iter(0..self.of_control.len() / stride);
        // Each matrix's sums and their scale, their lines and the lines' cells, and how far apart
        // those are in the slopes.
        let layouts = [
            (
                &sums.transition,
                1.0,
                (&part.states, &part.states),
                (states, 1),
            ),
            (
                &sums.observation,
                1.0,
                (&part.channels, &part.states),
                (states, 1),
            ),
            (
                &self.of_control,
                1.0,
                (&inputs, &part.states),
                (1, inputs.len()),
            ),
            (
                &sums.process_noise,
                0.5,
                (&part.states, &part.states),
                (states, 1),
            ),
            (
                &sums.observation_noise,
                0.5,
                (&part.channels, &part.channels),
                (channels, 1),
            ),
        ];
        for (slopes, (sums, scale, (lines, cells), apart)) in slopes.iter_mut().zip(layouts) {
            for (at, line) in lines.iter().enumerate() {
                for (sum, cell) in sums[at * sums.len() / lines.len()..].iter().zip(cells) {
                    slopes[line * apart.0 + cell * apart.1] += scale * sum;
                }
            }
        }
    }
}

/// The measurements whose noise may be correlated with that of `channel`.
#[inline(always)]
fn partners(gains: &Gains<Large>, channel: usize) -> Range<usize> {
    match gains.mixing.is_empty() {
        true => channel..channel + 1,
        false => 0..gains.updates.len(),
    }
}

/// Adds `vector` times its share to each of the first columns.
#[inline(always)]
fn add_outer(
    shape: impl Arithmetic,
    columns: &mut [f64],
    shares: &[f64],
    vector: &[f64],
    spare: &mut [f64],
) {
    shape.combine(spare, vector, &[-1.0], 0);
    shape.subtract(columns, shares, spare, 0);
}

/// Turns slopes in independent measurements, `width` for each, into slopes in those that were made.
#[inline(always)]
fn unmix(mixing: &[f64], cells: &mut [f64], width: usize) {
    let channels = if mixing.is_empty() {
        0
    } else {
        cells.len() / width
    };
    for channel in (1..channels).rev() {
        let (earlier, own) = cells.split_at_mut(channel * width);
        for (other, share) in mixing[channel * channels..][..channel].iter().enumerate() {
            let line = &mut earlier[other * width..][..width];
            line.iter_mut()
                .zip(&*own)
                .for_each(|(cell, own)| *cell -= share * own);
        }
    }
}
