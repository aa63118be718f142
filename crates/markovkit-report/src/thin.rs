//! Chooses the points of a long series that are worth drawing.

use std::collections::HashSet;

/// At most about `most` of `rows`, in order: the ends, and of each short stretch the rows where any
/// of `series` is lowest or highest. So no spike is lost.
pub(crate) fn extremes(rows: &[usize], series: &[&[f64]], most: usize) -> Vec<usize> {
    if rows.len() <= most {
        return rows.to_vec();
    }
    let stretches = (most / (2 * series.len().max(1))).max(1);
    let mut kept = vec![0, rows.len() - 1];
    let length = rows.len().div_ceil(stretches);
    for start in (0..rows.len()).step_by(length) {
        for values in series {
            let value = |place: &usize| values[rows[*place]];
            let present =
                (start..rows.len().min(start + length)).filter(|place| !value(place).is_nan());
            let order = |one: &usize, other: &usize| value(one).total_cmp(&value(other));
            kept.extend(
                present
                    .clone()
                    .min_by(order)
                    .into_iter()
                    .chain(present.max_by(order)),
            );
        }
    }
    kept.sort_unstable();
    kept.dedup();
    kept.into_iter().map(|place| rows[place]).collect()
}

/// At most about `most` of `rows`, to draw as points. [Extremes](extremes) alone would leave the
/// middle of the cloud empty, so most are evenly spaced.
pub(crate) fn cloud(rows: &[usize], series: &[&[f64]], most: usize) -> Vec<usize> {
    if rows.len() <= most {
        return rows.to_vec();
    }
    let farthest: HashSet<usize> = extremes(rows, series, most / 8).into_iter().collect();
    let spacing = rows.len().div_ceil(most - most / 8);
    let is_kept = |(place, row): &(usize, usize)| place % spacing == 0 || farthest.contains(row);
    rows.iter()
        .copied()
        .enumerate()
        .filter(is_kept)
        .map(|(_, row)| row)
        .collect()
}

/// At most `most` of `rows`, evenly spaced.
pub(crate) fn evenly(rows: &[usize], most: usize) -> Vec<usize> {
    rows.iter()
        .copied()
        .step_by(rows.len().div_ceil(most).max(1))
        .collect()
}

/// The positions of the `most` largest `values`, largest first.
pub(crate) fn largest(values: &[f64], most: usize) -> Vec<usize> {
    let mut places: Vec<usize> = (0..values.len())
        .filter(|&place| !values[place].is_nan())
        .collect();
    places.sort_by(|&one, &other| values[other].total_cmp(&values[one]));
    places.truncate(most);
    places
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thinning_keeps_the_ends_and_every_spike() {
        let mut values = vec![0.0; 100_000];
        (values[777], values[778], values[90_001], values[5]) = (9.0, -9.0, 3.0, f64::NAN);
        let kept = extremes(&Vec::from_iter(0..values.len()), &[&values], 100);
        assert!(kept.len() <= 102 && kept.is_sorted());
        assert!(
            [0, 777, 778, 90_001, 99_999]
                .iter()
                .all(|row| kept.contains(row))
        );
    }
}
