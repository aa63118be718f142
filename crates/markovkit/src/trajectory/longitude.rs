//! Longitudes, which are fitted as if they went on past the date line.

use markovkit_core::Sequences;

use super::{Owned, Trajectory};
use crate::kalman::named_globe;

/// Which of `columns` holds longitudes, if another holds latitudes.
pub(super) fn find(columns: &[String]) -> Option<usize> {
    named_globe(columns).map(|[_, longitude]| longitude)
}

/// The angle within 180° of `centre` that means the same.
pub(super) fn wrap(degrees: f64, centre: f64) -> f64 {
    match (degrees - centre).abs() > 180.0 {
        true => degrees - 360.0 * ((degrees - centre) / 360.0).round(),
        false => degrees,
    }
}

/// The cells of `sequences`, with each longitude in `column` the nearest to the one before it.
pub(super) fn unwrapped(sequences: Sequences<'_>, column: usize) -> Vec<f64> {
    let (mut cells, width) = (sequences.rows().values().to_vec(), sequences.rows().width());
    for &[start, end] in sequences.bounds().array_windows() {
        let longitudes = cells[start * width..end * width]
            .iter_mut()
            .skip(column)
            .step_by(width);
        let mut before = f64::NAN;
        for longitude in longitudes.filter(|longitude| !longitude.is_nan()) {
            *longitude = wrap(*longitude, before);
            before = *longitude;
        }
    }
    cells
}

impl Trajectory {
    /// A curve's `position`. A longitude counts from -180°, or from 0° if its object starts past 180°.
    pub(super) fn on_globe(&self, owned: Owned<'_>, position: f64) -> f64 {
        if self.longitude != Some(owned.column) {
            return position;
        }
        let first = self.elapsed(owned.object, self.timeline().ticks(owned.object.first));
        let is_eastward = owned.curve.value(&self.powers, first) > 181.0;
        wrap(position, if is_eastward { 180.0 } else { 0.0 })
    }
}
