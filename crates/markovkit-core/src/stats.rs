//! Quantiles and intervals that several kinds of model need.

use statrs::function::erf::erf_inv;

/// Half-width, in standard deviations, of the central interval that holds `level` percent of a
/// normal distribution.
pub fn normal_half_width(level: f64) -> f64 {
    std::f64::consts::SQRT_2 * erf_inv(level / 100.0)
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
    fn wilson_bounds_are_where_the_score_test_starts_to_reject() {
        let (low, high) = wilson_interval(81.0, 263.0);
        for (bound, sign) in [(low, 1.0), (high, -1.0)] {
            let score = (81.0 / 263.0 - bound) / (bound * (1.0 - bound) / 263.0).sqrt();
            assert!((score - sign * normal_half_width(95.0)).abs() < 1e-9);
        }
    }
}
