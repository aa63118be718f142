//! First estimates of the seasons, by classical decomposition.

use super::form::Effect;
use super::series::observed;
use super::state::Seasons;

/// How many times over the noise is taken out of a pattern. Real seasons also shift from year to
/// year, so more than once forecasts better.
const CAUTION: f64 = 1.5;

/// A series taken apart.
pub(super) struct Decomposition {
    pub seasons: Seasons,
    /// The series without its seasons.
    pub adjusted: Vec<f64>,
    /// How many free numbers the indices amount to.
    pub freedom: f64,
}

impl Decomposition {
    /// With indices that are known.
    pub fn given(values: &[f64], indices: &[f64], effect: Effect) -> Self {
        Self {
            seasons: vec![indices.to_vec()].into(),
            adjusted: adjust(values, indices, effect),
            freedom: 0.0,
        }
    }
}

/// Estimates each season in turn. The indices keep only as much of their pattern as stands out
/// from the noise.
pub(super) fn decompose(values: &[f64], periods: &[usize], effect: Effect) -> Decomposition {
    let mut adjusted = values.to_vec();
    let (mut seasons, mut freedom) = (Vec::new(), 0.0);
    for &period in periods {
        let (mut indices, leftovers) = phase_means(&adjusted, period, effect);
        freedom += shrink(&mut indices, &leftovers, effect);
        adjusted = adjust(&adjusted, &indices, effect);
        seasons.push(indices);
    }
    Decomposition {
        seasons: seasons.into(),
        adjusted,
        freedom,
    }
}

fn adjust(values: &[f64], indices: &[f64], effect: Effect) -> Vec<f64> {
    let pairs = values.iter().zip(indices.iter().cycle());
    pairs
        .map(|(&value, &index)| effect.remove(value, index))
        .collect()
}

/// Each phase's mean departure from the moving average, and what those means leave unexplained.
fn phase_means(values: &[f64], period: usize, effect: Effect) -> (Vec<f64>, Vec<f64>) {
    let mut indices = vec![effect.neutral(); period];
    let mut departures = Vec::new();
    // A gap can only be bridged well once the season is known, and only then does an average
    // take a multiplicative season out of a trend.
    let rounds = match effect {
        _ if values.iter().any(|value| value.is_nan()) => 4,
        Effect::Multiplicative => 2,
        Effect::Additive => 1,
    };
    for _ in 0..rounds {
        let mut adjusted = adjust(values, &indices, effect);
        bridge_gaps(&mut adjusted);
        departures = centred_average(&adjusted, period, effect);
        for (departure, &value) in departures.iter_mut().zip(values) {
            *departure = effect.remove(value, *departure);
        }
        let mut sums = vec![(0.0, 0.0); period];
        for cycle in departures.chunks(period) {
            for (phase, departure) in observed(cycle) {
                sums[phase] = (sums[phase].0 + departure, sums[phase].1 + 1.0);
            }
        }
        for (index, (sum, count)) in indices.iter_mut().zip(sums) {
            *index = if count > 0.0 {
                sum / count
            } else {
                effect.neutral()
            };
        }
    }
    for (departure, index) in departures.iter_mut().zip(indices.iter().cycle()) {
        *departure -= index;
    }
    normalise(&mut indices, effect);
    (indices, departures)
}

/// Makes the indices neutral on average.
fn normalise(indices: &mut [f64], effect: Effect) {
    let mean = indices.iter().sum::<f64>() / indices.len() as f64;
    for index in indices {
        *index = effect.remove(*index, mean);
    }
}

/// Fills gaps along straight lines, and at the ends with the nearest value.
fn bridge_gaps(values: &mut [f64]) {
    let mut last: Option<(usize, f64)> = None;
    for step in 0..values.len() {
        let value = values[step];
        if value.is_nan() {
            continue;
        }
        let (first, from) = last.map_or((0, value), |(known, from)| (known + 1, from));
        let rise = (value - from) / (step + 1 - first) as f64;
        for (before, gap) in values[first..step].iter_mut().enumerate() {
            *gap = from + rise * (before + 1) as f64;
        }
        last = Some((step, value));
    }
    if let Some((known, value)) = last {
        values[known..].fill(value);
    }
}

/// The mean of the cycle around each step, continued straight on where no whole cycle fits.
fn centred_average(values: &[f64], period: usize, effect: Effect) -> Vec<f64> {
    let (half, length) = (period / 2, values.len());
    let mut averages = vec![0.0; length];
    let end_weight = if period.is_multiple_of(2) { 0.5 } else { 0.0 };
    let mut sum: f64 = values[..2 * half].iter().sum();
    for (average, window) in averages[half..]
        .iter_mut()
        .zip(values.windows(2 * half + 1))
    {
        sum += window[2 * half];
        *average = (sum - end_weight * (window[0] + window[2 * half])) / period as f64;
        sum -= window[0];
    }
    let (first, last) = (half, length - 1 - half);
    let reach = period.min(last - first);
    let continued = |edge: f64, inner: f64, distance: usize| {
        let value = edge + (edge - inner) * distance as f64 / reach as f64;
        match effect {
            Effect::Additive => value,
            Effect::Multiplicative => value.max(edge / 2.0),
        }
    };
    for distance in 1..=half {
        averages[first - distance] = continued(averages[first], averages[first + reach], distance);
        averages[last + distance] = continued(averages[last], averages[last - reach], distance);
    }
    averages
}

/// Splits the indices into bands from fine to coarse detail, and scales each band by the share
/// of its power that noise does not explain. Returns the degrees of freedom that remain.
fn shrink(indices: &mut [f64], leftovers: &[f64], effect: Effect) -> f64 {
    let period = indices.len() as f64;
    let mut noise: Vec<f64> = observed(leftovers).map(|(_, leftover)| leftover).collect();
    let cycles = noise.len() as f64 / period;
    if cycles < 1.5 {
        return period - 1.0;
    }
    let mut pattern: Vec<f64> = indices
        .iter()
        .map(|index| index - effect.neutral())
        .collect();
    let lowest = indices.iter().copied().fold(f64::INFINITY, f64::min);
    indices.fill(effect.neutral());
    let (mut width, mut freedom) = (1, 0.0);
    loop {
        let is_last = 9.0 * width as f64 > period;
        let split = |values: &mut Vec<f64>| {
            if is_last {
                std::mem::take(values)
            } else {
                take_detail(values, width)
            }
        };
        let (detail, noise_detail) = (split(&mut pattern), split(&mut noise));
        let power =
            |values: &[f64]| values.iter().map(|v| v * v).sum::<f64>() / values.len() as f64;
        let from_noise = power(&noise_detail) / (cycles - 1.0);
        let kept = (1.0 - CAUTION * from_noise / power(&detail)).max(0.0);
        for (index, detail) in indices.iter_mut().zip(detail) {
            *index += kept * detail;
        }
        let band = period / width as f64;
        freedom += kept
            * if is_last {
                band - 1.0
            } else {
                band * 2.0 / 3.0
            };
        if is_last {
            break;
        }
        width *= 3;
    }
    if effect == Effect::Multiplicative && indices.iter().any(|&index| index < lowest / 2.0) {
        // Bands scaled unequally can undershoot beside a spike, even to below zero.
        indices
            .iter_mut()
            .for_each(|index| *index = index.max(lowest));
        normalise(indices, effect);
    }
    freedom
}

/// Averages each value with its neighbours `distance` away on a circle, and returns what that
/// took out.
fn take_detail(values: &mut [f64], distance: usize) -> Vec<f64> {
    let neighbours = |shift: usize| values[shift..].iter().chain(&values[..shift]);
    let around = neighbours(distance).zip(neighbours(values.len() - distance));
    let detail = values.iter().zip(around);
    let detail: Vec<f64> = detail
        .map(|(own, (a, b))| (2.0 * own - a - b) / 3.0)
        .collect();
    for (value, detail) in values.iter_mut().zip(&detail) {
        *value -= detail;
    }
    detail
}
