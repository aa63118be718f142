//! First guesses at each row's state, made in truly different ways.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use rand::RngExt;
use rand_distr::{Exp1, StandardNormal};

use super::Spread;
use crate::hmm::lanes::{Quad, best, load, pack, splat};
use crate::hmm::{Emission, Observations, Parameters};
use crate::random::{self, Rng};
use crate::simd::vectorised;
use crate::{Result, Rows, job};

/// Rows per state from which cluster centres are found.
const ROWS_PER_CENTRE: usize = 60;
/// Standardised values are cut off here, so that no outlier claims a centre.
const FARTHEST: f64 = 30.0;

/// A state for each row, by the method that the number of the `start` picks. Labelled rows keep
/// their labels.
pub(super) fn guess(
    blank: &Parameters,
    spreads: &[Spread],
    data: Observations,
    start: usize,
    rng: &mut Rng,
) -> Result<Vec<f64>> {
    let states = blank.start.len();
    let (mut features, mut width) = features(blank, spreads, data.sequences.rows(), rng);
    if start % 3 == 1 {
        features = neighbourhoods(Rows::new(&features, width), rng.random_range(1..=10));
        width *= 2;
    }
    let features = Rows::new(&features, width);
    let mut guess = match start % 6 {
        2 if data.labels.is_none() => slices(features, states, rng),
        5 => clusters(features, states, data.labels, 0, rng)?,
        _ => clusters(features, states, data.labels, 4, rng)?,
    };
    pin(&mut guess, data.labels);
    Ok(guess)
}

/// Cuts each sequence into one stretch for each state in turn: evenly for the first `start`.
pub(super) fn stages(states: usize, data: Observations, start: usize, rng: &mut Rng) -> Vec<f64> {
    let lengths: Vec<_> = (0..states)
        .map(|_| {
            if start == 0 {
                1.0
            } else {
                0.05 + rng.sample::<f64, _>(Exp1)
            }
        })
        .collect();
    let ends = random::cumulative(&lengths);
    let stage =
        |progress: f64| ends.partition_point(|end| *end <= progress * ends[states - 1]) as f64;
    let lengths = data.sequences.lengths();
    let mut guess: Vec<_> = lengths
        .flat_map(|rows| (0..rows).map(move |row| stage(row as f64 / rows as f64)))
        .collect();
    pin(&mut guess, data.labels);
    guess
}

fn pin(guess: &mut [f64], labels: Option<&[f64]>) {
    let labelled = guess
        .iter_mut()
        .zip(labels.unwrap_or_default())
        .filter(|(_, label)| !label.is_nan());
    labelled.for_each(|(guess, label)| *guess = *label);
}

/// Each row as a point: numbers standardised, and each symbol at a random place of its own.
fn features(
    blank: &Parameters,
    spreads: &[Spread],
    rows: Rows,
    rng: &mut Rng,
) -> (Vec<f64>, usize) {
    let mut axes: Vec<(usize, Option<Vec<f64>>)> = Vec::new();
    for (emission, cells) in blank.emissions.iter().zip(blank.cell_ranges()) {
        let Emission::Categorical(categorical) = emission else {
            axes.extend(cells.map(|cell| (cell, None)));
            continue;
        };
        let symbols = categorical.probabilities.width();
        let count = symbols.saturating_sub(1).clamp(1, 8);
        for _ in 0..count {
            let places =
                (0..symbols).map(|_| rng.sample::<f64, _>(StandardNormal) / (count as f64).sqrt());
            axes.push((cells.start, Some(places.collect())));
        }
    }
    let scales: Vec<_> = spreads
        .iter()
        .map(|spread| 1.0 / spread.variance.sqrt().max(f64::MIN_POSITIVE))
        .collect();
    let mut points = Vec::with_capacity(rows.len() * axes.len());
    for row in rows.iter() {
        points.extend(axes.iter().map(|(cell, places)| match places {
            _ if row[*cell].is_nan() => 0.0,
            Some(places) => places.get(row[*cell] as usize).copied().unwrap_or(0.0),
            None => {
                ((row[*cell] - spreads[*cell].centre) * scales[*cell]).clamp(-FARTHEST, FARTHEST)
            }
        }));
    }
    (points, axes.len())
}

/// The mean and the standard deviation of the rows within `radius` of each, which tell apart
/// lasting states that single rows do not.
fn neighbourhoods(points: Rows, radius: usize) -> Vec<f64> {
    let mut sums = vec![(0.0, 0.0); points.width()];
    let mut summaries = Vec::with_capacity(2 * points.values().len());
    let (mut low, mut high) = (0, 0);
    for row in 0..points.len() {
        let mut shift = |row: usize, sign: f64| {
            for ((sum, squares), value) in sums.iter_mut().zip(points.row(row)) {
                (*sum, *squares) = (*sum + sign * value, *squares + sign * value * value);
            }
        };
        let (from, to) = (
            row.saturating_sub(radius),
            points.len().min(row + radius + 1),
        );
        (high..to).for_each(|row| shift(row, 1.0));
        (low..from).for_each(|row| shift(row, -1.0));
        (low, high) = (from, to);
        let share = 1.0 / (high - low) as f64;
        for (sum, squares) in &sums {
            summaries.extend([
                sum * share,
                (squares * share - (sum * share).powi(2)).max(0.0).sqrt(),
            ]);
        }
    }
    summaries
}

/// Equal shares of the rows along a random direction.
fn slices(points: Rows, states: usize, rng: &mut Rng) -> Vec<f64> {
    let direction: Vec<f64> = (0..points.width())
        .map(|_| rng.sample(StandardNormal))
        .collect();
    let along = |point: &[f64]| {
        point
            .iter()
            .zip(&direction)
            .map(|(a, b)| a * b)
            .sum::<f64>()
    };
    let mut sample: Vec<_> = (0..20 * states)
        .map(|_| along(points.row(rng.random_range(0..points.len()))))
        .collect();
    sample.sort_unstable_by(f64::total_cmp);
    let cuts: Vec<_> = sample.into_iter().step_by(20).skip(1).collect();
    let slice = |place: f64| cuts.iter().filter(|cut| **cut <= place).count() as f64;
    points.iter().map(along).map(slice).collect()
}

fn distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum()
}

/// The nearest centre of each point.
fn nearest(centres: &[Vec<f64>], points: Rows) -> Result<Vec<f64>> {
    let across = |axis: usize| centres.iter().map(move |centre| centre[axis]);
    let table = (0..points.width()).flat_map(|axis| {
        let places: Vec<_> = across(axis).collect();
        pack(centres.len(), f64::INFINITY, move |centre| places[centre])
    });
    let (table, mut nearest): (Vec<_>, _) = (table.collect(), Vec::with_capacity(points.len()));
    for block in points.values().chunks(1024 * points.width()) {
        job::checkpoint()?;
        nearest.extend(vectorised!(assign(
            &table,
            Rows::new(block, points.width())
        )));
    }
    Ok(nearest)
}

#[simd]
fn assign<S: Simd>(simd: S, centres: &[Quad], points: Rows) -> Vec<f64> {
    let (quads, mut nearest) = (centres.len() / points.width(), vec![0.0; points.len()]);
    for (nearest, point) in nearest.iter_mut().zip(points.iter()) {
        *nearest = best(
            simd,
            quads,
            #[inline(always)]
            |quad| {
                let mut closeness = splat(simd, 0.0);
                for (axis, place) in point.iter().enumerate() {
                    let gap = load(simd, &centres[axis * quads + quad]) - *place;
                    closeness -= gap * gap;
                }
                closeness
            },
        ) as u32 as f64;
    }
    nearest
}

/// The mean of each group that has members.
fn means(points: Rows, groups: &[f64], count: usize) -> Vec<Option<Vec<f64>>> {
    let mut sums = vec![(0.0, vec![0.0; points.width()]); count];
    for (group, point) in groups
        .iter()
        .zip(points.iter())
        .filter(|(group, _)| !group.is_nan())
    {
        let (members, sums) = &mut sums[*group as usize];
        *members += 1.0;
        sums.iter_mut()
            .zip(point)
            .for_each(|(sum, value)| *sum += value);
    }
    let mean = |(members, sums): (f64, Vec<f64>)| {
        (members > 0.0).then(|| sums.iter().map(|sum| sum / members).collect())
    };
    sums.into_iter().map(mean).collect()
}

/// k-means++ with so many `rounds`. A labelled state's centre is that of its labelled rows.
fn clusters(
    points: Rows,
    states: usize,
    labels: Option<&[f64]>,
    rounds: usize,
    rng: &mut Rng,
) -> Result<Vec<f64>> {
    let draws = 0..(ROWS_PER_CENTRE * states).min(points.len()).min(20_000);
    let sample: Vec<_> = draws
        .flat_map(|_| points.row(rng.random_range(0..points.len())))
        .copied()
        .collect();
    let (sample, pinned) = (
        Rows::new(&sample, points.width()),
        means(points, labels.unwrap_or_default(), states),
    );

    let mut gaps = vec![1e30; sample.len()];
    let place = |pinned: &Option<Vec<f64>>| {
        job::checkpoint()?;
        let centre = pinned.clone().unwrap_or_else(|| {
            sample
                .row(random::pick(&random::cumulative(&gaps), rng))
                .to_vec()
        });
        gaps.iter_mut()
            .zip(sample.iter())
            .for_each(|(gap, point)| *gap = distance(&centre, point).min(*gap));
        Ok(centre)
    };
    let mut centres: Vec<_> = pinned.iter().map(place).collect::<Result<_>>()?;
    for _ in 0..rounds {
        let moved = means(sample, &nearest(&centres, sample)?, states);
        for ((centre, moved), pinned) in centres.iter_mut().zip(moved).zip(&pinned) {
            if let (Some(moved), None) = (moved, pinned) {
                *centre = moved;
            }
        }
    }
    nearest(&centres, points)
}
