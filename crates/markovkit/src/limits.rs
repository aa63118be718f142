//! Refuses requests that no machine could serve, before any memory is taken for them.

use crate::{Error, Result};

/// The most cells in one result: 8 GB as numbers.
const MOST_CELLS: usize = 1_000_000_000;

/// The number of cells in a result whose dimensions are `sizes`, unless there are too many.
///
/// `advice` says how to ask for less.
pub(crate) fn cells(sizes: &[usize], advice: &str) -> Result<usize> {
    let product = sizes
        .iter()
        .try_fold(1, |product: usize, &size| product.checked_mul(size));
    product.filter(|&cells| cells <= MOST_CELLS).ok_or_else(|| {
        Error::usage(format!(
            "the result would hold more than the limit of a billion cells; {advice}"
        ))
    })
}
