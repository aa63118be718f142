//! `exp` and `ln` of a vector of numbers, within two units in the last place.

use std::f64::consts::{FRAC_1_SQRT_2, LOG2_E};

use fearless_simd::prelude::*;

/// ln 2 in two parts; the first is short enough to be multiplied by an exponent exactly.
const LN_2: [f64; 2] = [0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10];
const TWO_TO_52: f64 = (1u64 << 52) as f64;
const FRACTION: u64 = (1 << 52) - 1;
/// Adding this leaves the nearest whole number, plus an exponent's bias, in the lowest bits.
const ROUNDER: f64 = 1.5 * TWO_TO_52 + 1023.0;

/// `(exp(x) - 1 - x) / x²`, interpolated at Chebyshev nodes within ±ln(2)/2.
const EXP_SERIES: [f64; 10] = [
    0.500_000_000_000_000_1,
    0.166_666_666_666_666_69,
    0.041_666_666_666_624_16,
    0.008_333_333_333_330_063,
    0.001_388_888_891_719_986_3,
    0.000_198_412_698_630_429_63,
    2.480_152_131_748_408_3e-5,
    2.755_726_847_655_369_5e-6,
    2.762_007_820_380_639_4e-7,
    2.510_037_761_960_637_2e-8,
];

/// Estrin's scheme, whose chains of dependent operations are short.
#[inline(always)]
fn polynomial<S: Simd, V: SimdFloat<S, Element = f64>>(x: V, coefficients: &[f64; 10]) -> V {
    let mut pairs = [x; 5];
    for (pair, [even, odd]) in pairs.iter_mut().zip(coefficients.as_chunks().0) {
        *pair = x.mul_add(*odd, *even);
    }
    let square = x * x;
    let fourth = square * square;
    let high = pairs[4].mul_add(fourth, pairs[3].mul_add(square, pairs[2]));
    high.mul_add(fourth, pairs[1].mul_add(square, pairs[0]))
}

/// The exponential of numbers from -708 to 709. Callers clamp or mask all others.
#[inline(always)]
pub fn exp<S: Simd, V: SimdFloat<S, Element = f64>>(x: V) -> V {
    let (power, rest) = begin_exp(x);
    finish_exp(power, rest)
}

/// The first half of [`exp`]: a power of two, and a small exponent that is left. Over many
/// numbers, a loop for each half is quicker than one long chain of dependent operations.
#[inline(always)]
pub fn begin_exp<S: Simd, V: SimdFloat<S, Element = f64>>(x: V) -> (V, V) {
    let (doublings, rest) = reduce(x);
    (power_of_two(doublings), rest)
}

/// The nearest whole multiple of ln 2, and what is left.
#[inline(always)]
fn reduce<S: Simd, V: SimdFloat<S, Element = f64>>(x: V) -> (V, V) {
    let doublings = x.mul_add(LOG2_E, ROUNDER) - ROUNDER;
    let rest = doublings.mul_add(-LN_2[1], doublings.mul_add(-LN_2[0], x));
    (doublings, rest)
}

/// Two to the power of whole numbers from -1022 to 1023.
#[inline(always)]
pub fn power_of_two<S: Simd, V: SimdFloat<S, Element = f64>>(exponent: V) -> V {
    V::from_bits((exponent + ROUNDER).to_bits() << 52)
}

/// Positive, normal numbers as a factor from 1 to 2 and the exponent of a power of two.
#[inline(always)]
pub fn split<S: Simd, V: SimdFloat<S, Element = f64>>(x: V) -> (V, V) {
    let bits = x.to_bits();
    let biased = V::from_bits((bits >> 52) | TWO_TO_52.to_bits());
    let factor = (bits & FRACTION) | 1f64.to_bits();
    (V::from_bits(factor), biased - (TWO_TO_52 + 1023.0))
}

/// The exponential of any numbers, as a factor near 1 and the exponent of a power of two. That is
/// minus infinity for minus infinity and for NaN.
#[inline(always)]
pub fn split_exp<S: Simd, V: SimdFloat<S, Element = f64>>(x: V) -> (V, V) {
    let (doublings, rest) = reduce(x);
    // What is left of a number too large to have a fraction is only rounding.
    let rest = rest
        .abs()
        .simd_lt(0.5)
        .select(rest, V::splat(x.token(), 0.0));
    let possible = x.simd_gt(f64::NEG_INFINITY);
    (
        finish_exp(V::splat(x.token(), 1.0), rest),
        possible.select(doublings, V::splat(x.token(), f64::NEG_INFINITY)),
    )
}

/// `power` times the exponential of `rest`, both from [`begin_exp`].
#[inline(always)]
pub fn finish_exp<S: Simd, V: SimdFloat<S, Element = f64>>(power: V, rest: V) -> V {
    let excess = polynomial(rest, &EXP_SERIES).mul_add(rest * rest, rest);
    excess.mul_add(power, power)
}

/// The natural logarithm of positive, finite, normal numbers, and minus infinity for zero.
#[inline(always)]
pub fn ln<S: Simd, V: SimdFloat<S, Element = f64>>(x: V) -> V {
    const ATANH_SERIES: [f64; 10] = {
        let (mut series, mut power) = ([0.0; 10], 0);
        while power < 10 {
            series[power] = 2.0 / (2 * power + 3) as f64;
            power += 1;
        }
        series
    };
    const LOWEST: u64 = FRAC_1_SQRT_2.to_bits();
    // Splits x into a power of two and a factor from 1/√2 to √2.
    let bits = x.to_bits() + (1f64.to_bits() - LOWEST);
    let biased = V::from_bits((bits >> 52) | TWO_TO_52.to_bits());
    let doublings = biased - (TWO_TO_52 + 1023.0);
    let factor = V::from_bits((bits & FRACTION) + LOWEST);

    let excess = factor - 1.0;
    let ratio = excess / (factor + 1.0);
    let square = ratio * ratio;
    let shortfall = ratio * (excess - square * polynomial(square, &ATANH_SERIES));
    let log = doublings.mul_add(LN_2[0], excess - doublings.mul_add(-LN_2[1], shortfall));
    (x.simd_eq(0.0)).select(V::splat(x.token(), f64::NEG_INFINITY), log)
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch, f64x4};
    use rand::RngExt;

    use super::*;

    #[test]
    fn both_are_within_two_units_in_the_last_place() {
        let mut rng = crate::random::stream(0, 0);
        for level in [Level::new(), Level::baseline()] {
            for draw in 0..200_000 {
                let x = rng.random_range(-708.0..708.0) / [1.0, 700.0, 1e9][draw % 3];
                let y = f64::exp(x) * rng.random_range(1.0..1.000_001);
                let found = dispatch!(level, simd => {
                    [exp(f64x4::splat(simd, x))[0], ln(f64x4::splat(simd, y))[3]]
                });
                for (found, truth) in found.into_iter().zip([x.exp(), y.ln()]) {
                    assert!(found.to_bits().abs_diff(truth.to_bits()) <= 2, "at {x}");
                }
            }
            let edges = dispatch!(level, simd => {
                [exp(f64x4::splat(simd, 0.0))[0], ln(f64x4::splat(simd, 0.0))[0]]
            });
            assert_eq!(edges, [1.0, f64::NEG_INFINITY]);
        }
    }
}
