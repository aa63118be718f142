//! A covariance matrix as L D Lᵀ.

/// What typing a singular matrix to eight digits can leave of a zero.
const ROUNDING: f64 = 1e-7;

/// Whether a symmetric matrix has no negative variance in any direction. It may be singular.
pub(crate) fn is_covariance(matrix: &[f64], size: usize) -> bool {
    // A pivot near zero would magnify rounding, and could turn a later one negative.
    let mut widened = matrix.to_vec();
    widened
        .iter_mut()
        .step_by(size + 1)
        .for_each(|variance| *variance *= 1.0 + ROUNDING);
    decompose_padded(&mut widened, size, size)
}

/// Factors a row-major covariance in place: D on the diagonal and L below it.
pub(crate) fn decompose(matrix: &mut [f64], size: usize) {
    decompose_padded(matrix, size, size);
}

/// Like [`decompose`], for rows that are `stride` apart. False if a variance came out negative.
pub(crate) fn decompose_padded(matrix: &mut [f64], size: usize, stride: usize) -> bool {
    let mut is_covariance = true;
    for row in 0..size {
        let (done, line) = matrix.split_at_mut(row * stride);
        let (variance, line) = (line[row], &mut line[..=row]);
        for pivot in 0..row {
            let earlier = done[pivot * stride..][..pivot].iter().zip(&*line);
            line[pivot] -= earlier.map(|(share, entry)| share * entry).sum::<f64>();
        }
        for pivot in 0..row {
            let (entry, weight) = (line[pivot], done[pivot * stride + pivot]);
            if weight == 0.0 {
                let explained =
                    |at: usize| done[pivot * stride + at].powi(2) * done[at * stride + at];
                let other: f64 = (0..pivot).map(explained).sum();
                is_covariance &= entry * entry <= ROUNDING * other * variance;
            }
            line[pivot] = if weight == 0.0 { 0.0 } else { entry / weight };
            line[row] -= line[pivot] * entry;
        }
        is_covariance &= line[row] >= -ROUNDING * variance.abs();
        if line[row] <= 8.0 * f64::EPSILON * variance {
            line[row] = 0.0;
        }
    }
    is_covariance
}
