//! Which moves differ between two chains.

use statrs::function::factorial::ln_binomial;

use super::Sparse;
use crate::{Error, Result, job, parallel};

/// The adjusted p-value up to which a move is said to differ.
pub const SIGNIFICANT: f64 = 0.05;
/// Rows in one task.
const BATCH: usize = 64;

/// One move in two chains.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Difference {
    /// The state that the move leaves.
    pub from: u32,
    /// The state that it reaches.
    pub to: u32,
    /// How often it was made in each chain.
    pub counts: [f64; 2],
    /// Its probability in each chain.
    pub probabilities: [f64; 2],
    /// The p-value of Fisher's exact test, times the number of moves tested (Bonferroni).
    pub p_adjusted: f64,
}

/// Tests every move out of the states that both matrices of counts leave. Those that differ come
/// first, and within both parts the largest difference leads.
pub fn compare(first: &Sparse, second: &Sparse) -> Result<Vec<Difference>> {
    let targets = |row: usize| {
        let (one, other) = (first.columns(row), second.columns(row));
        let mut targets = [one, other].concat();
        targets.sort();
        targets.dedup();
        targets.retain(|_| !one.is_empty() && !other.is_empty());
        targets
    };
    let tests = (0..first.rows()).map(|row| job::checkpoint_at(row).map(|()| targets(row).len()));
    let tests = tests.sum::<Result<usize>>()? as f64;
    let batches = parallel::map((0..first.rows()).step_by(BATCH), |start| {
        let mut found = Vec::new();
        for row in start..first.rows().min(start + BATCH) {
            let totals = [first.total(row), second.total(row)];
            let differences = targets(row).into_iter().map(|to| {
                let counts = [first.get(row, to), second.get(row, to)];
                let whole = |pair: [f64; 2]| pair.map(|count| count.round() as u64);
                Difference {
                    from: row as u32,
                    to,
                    counts,
                    probabilities: [counts[0] / totals[0], counts[1] / totals[1]],
                    p_adjusted: (fisher(whole(counts), whole(totals)) * tests).min(1.0),
                }
            });
            found.extend(differences);
        }
        Ok::<_, Error>(found)
    })?;
    let size = |one: &Difference| (one.probabilities[1] - one.probabilities[0]).abs();
    let mut differences = batches.concat();
    let rank = |one: &Difference| (one.p_adjusted > SIGNIFICANT, !size(one).to_bits());
    parallel::sort_by(&mut differences, |one, other| rank(one).cmp(&rank(other)))?;
    Ok(differences)
}

/// Fisher's two-sided test that `counts` out of `totals` share one rate: the chance of all splits
/// of the counts that are no likelier than this one.
pub(super) fn fisher(counts: [u64; 2], totals: [u64; 2]) -> f64 {
    // Beyond this the binomials lose their digits, and scaling down only makes the test cautious.
    const LARGEST: u64 = 1 << 36;
    let shrink =
        |pair: [u64; 2]| pair.map(|count| count / (totals[0].max(totals[1]) / LARGEST + 1));
    let ([mut count, mut other_count], [mut total, mut other]) = (shrink(counts), shrink(totals));
    // Swapped if need be, so that the split that was seen lies in the lower tail.
    if count as f64 * other as f64 > other_count as f64 * total as f64 {
        (count, other_count, total, other) = (other_count, count, other, total);
    }
    let both = count + other_count;
    let all = ln_binomial(total + other, both);
    let log_chance = |own: u64| ln_binomial(total, own) + ln_binomial(other, both - own) - all;
    // Allows for rounding, so that the mirror image of a symmetric split is included.
    let limit = log_chance(count) + 1e-7 + 1e-14 * all;
    let (mut low, mut high) = (count + 1, both.min(total) + 1);
    while low < high {
        let middle = low.midpoint(high);
        (low, high) = if log_chance(middle) > limit {
            (middle + 1, high)
        } else {
            (low, middle)
        };
    }
    let upper = match low <= both.min(total) {
        true => log_chance(low).exp() * tail(both - low, other, low, total),
        false => 0.0,
    };
    (log_chance(count).exp() * tail(count, total, other_count, other) + upper).min(1.0)
}

/// The chance of a split and of all with a lower `count`, relative to its own.
fn tail(count: u64, total: u64, other_count: u64, other: u64) -> f64 {
    let (mut term, mut sum) = (1.0, 1.0);
    for moved in 0..count.min(other - other_count) {
        let (own, others) = ((count - moved) as f64, (other_count + moved) as f64);
        term *= own * (other as f64 - others) / ((total as f64 - own + 1.0) * (others + 1.0));
        sum += term;
        if term < f64::EPSILON * sum {
            break;
        }
    }
    sum
}
