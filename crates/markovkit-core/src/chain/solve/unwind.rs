//! A stationary distribution from the lower factor of a closed component.

const BIAS: i64 = 1023;

/// Two to the power of `exponent`, or zero where that underflows.
#[inline]
fn power(exponent: i64) -> f64 {
    f64::from_bits(((exponent + BIAS).max(0) as u64) << 52)
}

/// Stationary weights from the `multipliers` in each column of L, working back from the last node.
///
/// Along a line with a drift the weights span far more than a float does, so each has a binary
/// exponent of its own until the largest is known.
pub(super) fn unwind<I>(nodes: usize, multipliers: impl Fn(usize) -> I) -> Vec<f64>
where
    I: Iterator<Item = (usize, f64)> + Clone,
{
    let mut weights = vec![(1.0_f64, 0_i64); nodes];
    for node in (0..nodes - 1).rev() {
        let terms = multipliers(node).filter(|cell| cell.1 > 0.0);
        let terms =
            terms.map(|(later, multiplier)| (weights[later].0 * multiplier, weights[later].1));
        let common = terms
            .clone()
            .map(|term| term.1)
            .max()
            .unwrap_or(i64::MIN / 2);
        let sum = terms.fold(0.0, |sum, (term, exponent)| {
            sum + term * power(exponent - common)
        });
        let shift = (sum.to_bits() >> 52) as i64 - BIAS;
        weights[node] = (sum * power(-shift), common + shift);
    }
    let largest = weights.iter().map(|weight| weight.1).max().unwrap_or(0);
    let rescale = |(weight, exponent): (f64, i64)| weight * power(exponent - largest);
    weights.into_iter().map(rescale).collect()
}
