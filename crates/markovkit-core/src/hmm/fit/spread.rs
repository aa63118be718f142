//! The location and scale of each column, by which learning stays free of the data's units.

use serde::{Deserialize, Serialize};

use crate::Rows;

/// Rows that are looked at.
const SAMPLE: usize = 256;
/// The least variance of a state, as a share of the column's.
pub(super) const FLOOR: f64 = 1e-10;
/// The most that repeated values can raise that share to.
const FLOOR_OF_REPEATS: f64 = 2e-3;

/// Where a column's values lie.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Spread {
    /// The median.
    pub centre: f64,
    /// The variance of the bulk, which a far outlier does not change. Zero for a constant.
    pub variance: f64,
    /// The least variance that a state may learn.
    pub floor: f64,
}

impl Spread {
    /// The spread of each column. That of a column without values is NaN.
    pub fn of(rows: Rows) -> Vec<Self> {
        // Steps of the golden ratio cover the rows evenly, and resonate with no season.
        let place = |draw: u64| {
            let fraction = u128::from(draw.wrapping_mul(0x9e37_79b9_7f4a_7c15));
            ((fraction * rows.len() as u128) >> 64) as usize
        };
        let picked: Vec<_> = match rows.len() <= SAMPLE {
            true => rows.iter().collect(),
            false => (0..SAMPLE as u64)
                .map(|draw| rows.row(place(draw)))
                .collect(),
        };
        let spread = |column: usize| {
            let measured = |value: &f64| !value.is_nan();
            let mut values: Vec<_> = picked.iter().map(|row| row[column]).collect();
            values.retain(measured);
            let first = values.first().copied();
            if values.iter().all(|value| Some(*value) == first) {
                let others = rows
                    .column(column)
                    .filter(measured)
                    .filter(|value| Some(*value) != first);
                values.extend(others.take(SAMPLE));
            }
            Self::of_sorted(&sorted(values))
        };
        (0..rows.width()).map(spread).collect()
    }

    /// The spread of a column that lies in parts, from each one's number of rows and own spread.
    /// As in a whole, a few far rows do not change it.
    pub fn merge(parts: &[(usize, Self)]) -> Self {
        let rows = parts.iter().map(|part| part.0).sum::<usize>();
        let median = |figure: &dyn Fn(&Self) -> f64| {
            let mut figures: Vec<_> = parts
                .iter()
                .map(|(rows, part)| (figure(part), *rows))
                .collect();
            figures.sort_by(|a, b| a.0.total_cmp(&b.0));
            let mut below = 0;
            let middle = figures.iter().find(|(_, more)| {
                below += more;
                2 * below >= rows
            });
            middle.map_or(f64::NAN, |(figure, _)| *figure)
        };
        let centre = median(&|part| part.centre);
        let around = |part: &Self| part.variance + (part.centre - centre).powi(2);
        let plain = parts
            .iter()
            .map(|(own, part)| around(part) * *own as f64 / rows as f64);
        let variance = Some(median(&around))
            .filter(|bulk| *bulk > 0.0)
            .unwrap_or(plain.sum());
        Self {
            centre,
            variance,
            floor: median(&|part| part.floor).max(FLOOR * variance),
        }
    }

    fn of_sorted(values: &[f64]) -> Self {
        let at = |quarters: usize| {
            values
                .get(values.len() * quarters / 4)
                .copied()
                .unwrap_or(f64::NAN)
        };
        let centre = at(2);
        let plain = values
            .iter()
            .map(|value| (value - centre).powi(2))
            .sum::<f64>()
            / values.len() as f64;
        let bulk = ((at(3) - at(1)) / 1.349).powi(2);
        let variance = if bulk > 0.0 { bulk.min(plain) } else { plain };
        let repeats = rounding_variance(values).min(FLOOR_OF_REPEATS * variance);
        Self {
            centre,
            variance,
            floor: repeats.max(FLOOR * variance),
        }
    }
}

/// Sorts by way of integers in the same order, which is twice as quick.
fn sorted(values: Vec<f64>) -> Vec<f64> {
    let flip = |bits: i64| bits ^ ((bits >> 63) & i64::MAX);
    let mut keys: Vec<_> = values
        .into_iter()
        .map(|value| flip(value.to_bits() as i64))
        .collect();
    keys.sort_unstable();
    keys.into_iter()
        .map(|key| f64::from_bits(flip(key) as u64))
        .collect()
}

/// The variance that the most repeated value would have if it were spread over a stretch that holds
/// as many other values. A narrower state would describe the rounding rather than the data.
fn rounding_variance(sorted: &[f64]) -> f64 {
    let commonest = sorted.chunk_by(|a, b| a == b).max_by_key(|run| run.len());
    let Some(run) = commonest.filter(|run| run.len() >= (sorted.len() / 50).max(3)) else {
        return 0.0;
    };
    let mut distances: Vec<_> = sorted.iter().map(|value| (value - run[0]).abs()).collect();
    let rank = (2 * run.len()).min(sorted.len()) - 1;
    distances
        .select_nth_unstable_by(rank, f64::total_cmp)
        .1
        .powi(2)
        / 12.0
}
