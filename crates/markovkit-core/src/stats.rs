//! Quantiles and intervals that several kinds of model need.

use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::function::erf::erf_inv;

/// Half-width, in standard deviations, of the central interval that holds `level` percent of a
/// normal distribution.
pub fn normal_half_width(level: f64) -> f64 {
    std::f64::consts::SQRT_2 * erf_inv(level / 100.0)
}

/// Like [`normal_half_width`], for Student's t distribution. NaN without degrees of freedom.
pub fn student_half_width(level: f64, freedom: usize) -> f64 {
    let normal = normal_half_width(level);
    match freedom as f64 {
        // Fisher's expansion, where the general inverse is slow and loses digits.
        many @ 1e4.. => {
            let square = normal * normal;
            let second = ((5.0 * square + 16.0) * square + 3.0) / (96.0 * many);
            normal * (1.0 + ((square + 1.0) / 4.0 + second) / many)
        }
        few => {
            StudentsT::new(0.0, 1.0, few).map_or(f64::NAN, |t| t.inverse_cdf(0.5 + level / 200.0))
        }
    }
}

/// The value that `share` of the positive ones lie below, judging by some thousands of them.
pub fn positive_quantile(values: impl Iterator<Item = f64>, share: f64) -> Option<f64> {
    let mut positive: Vec<f64> = values.filter(|&value| value > 0.0).collect();
    if positive.len() > 1 << 14 {
        positive = positive
            .iter()
            .copied()
            .step_by((positive.len() >> 13) | 1)
            .collect();
    }
    let rank = (positive.len().checked_sub(1)? as f64 * share) as usize;
    Some(*positive.select_nth_unstable_by(rank, f64::total_cmp).1)
}

/// Wilson's 95% interval for a rate of `count` in `total`.
pub fn wilson_interval(count: f64, total: f64) -> (f64, f64) {
    const Z: f64 = 1.959_963_984_540_054;
    let centre = count + Z * Z / 2.0;
    let spread = Z * (count * (total - count).max(0.0) / total + Z * Z / 4.0).sqrt();
    let bound = |value: f64| (value / (total + Z * Z)).clamp(0.0, 1.0);
    (bound(centre - spread), bound(centre + spread))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_widths_match_the_normal_table() {
        assert!((normal_half_width(95.0) - 1.959_963_985).abs() < 1e-9);
        assert!((normal_half_width(80.0) - 1.281_551_566).abs() < 1e-9);
    }

    #[test]
    fn student_half_widths_match_the_t_table() {
        assert!((student_half_width(95.0, 10) - 2.228_138_852).abs() < 1e-8);
        assert!((student_half_width(95.0, 10_000) - 1.960_201_240).abs() < 1e-8);
        assert!(student_half_width(95.0, 0).is_nan());
    }

    #[test]
    fn wilson_bounds_are_where_the_score_test_starts_to_reject() {
        let (low, high) = wilson_interval(81.0, 263.0);
        for (bound, sign) in [(low, 1.0), (high, -1.0)] {
            let score = (81.0 / 263.0 - bound) / (bound * (1.0 - bound) / 263.0).sqrt();
            assert!((score - sign * normal_half_width(95.0)).abs() < 1e-9);
        }
    }
}
