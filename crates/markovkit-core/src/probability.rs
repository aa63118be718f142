//! Rows of probabilities as people type them.

use crate::{Error, Result};

/// How far from 1 a row may sum before it counts as a mistake rather than as rounding.
const ROUNDING: f64 = 0.011;

/// Rescales a row that sums to 1 but for rounding, and refuses any other, calling it `name`.
///
/// A row that is already right to machine precision keeps its bits, so that a model survives
/// saving and loading unchanged.
pub fn normalise(row: &mut [f64], name: impl std::fmt::Display) -> Result<()> {
    if let Some(bad) = row.iter().find(|p| !(p.is_finite() && **p >= 0.0)) {
        return Err(Error::Model(format!(
            "{name} holds {bad}, but a probability is a number from 0 to 1"
        )));
    }
    let sum: f64 = row.iter().sum();
    if (sum - 1.0).abs() > ROUNDING {
        return Err(Error::Model(format!(
            "{name} sums to {sum:.4}, but probabilities must sum to 1"
        )));
    }
    if (sum - 1.0).abs() > 4.0 * f64::EPSILON * row.len() as f64 {
        row.iter_mut().for_each(|p| *p /= sum);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_is_mended_and_mistakes_are_named() {
        let mut thirds = [0.333; 3];
        normalise(&mut thirds, "row a").unwrap();
        assert!(thirds.iter().all(|p| (p - 1.0 / 3.0).abs() < 1e-15));
        for mut row in [[0.5, 0.4], [1.5, -0.5], [f64::NAN, 1.0]] {
            let error = normalise(&mut row, "row a").unwrap_err();
            assert!(error.to_string().starts_with("row a"));
        }
    }
}
