//! Random numbers that are the same on every machine and any number of threads.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng as _, RngExt, SeedableRng};

/// The generator behind every simulation and restart.
pub type Rng = Xoshiro256PlusPlus;

/// The generator of one sequence or restart.
pub fn stream(seed: u64, index: u64) -> Rng {
    // Scrambled first, so that seed 1 does not repeat seed 0 shifted by one sequence.
    Rng::seed_from_u64(Rng::seed_from_u64(seed).next_u64() ^ index)
}

/// Draws from the standard normal distribution.
#[inline]
pub fn normal(rng: &mut Rng) -> f64 {
    rng.sample(rand_distr::StandardNormal)
}

/// Running totals of `weights`, for [`pick`].
pub fn cumulative(weights: &[f64]) -> Vec<f64> {
    let add = |total: &mut f64, weight: &f64| {
        *total += weight;
        Some(*total)
    };
    weights.iter().scan(0.0, add).collect()
}

/// Draws an index in proportion to its weight, given the running totals of the weights.
#[inline]
pub fn pick(cumulative: &[f64], rng: &mut Rng) -> usize {
    let last = cumulative.len() - 1;
    let draw = rng.random::<f64>() * cumulative[last];
    cumulative[..last].partition_point(|&total| total <= draw)
}
