//! Where Baum-Welch is heading (SQUAREM, by Varadhan and Roland).

use crate::hmm::Parameters;
use crate::hmm::emission::Domain;
use crate::hmm::parameters::List;

/// A coordinate in which a number is of order 1 and may move freely.
fn unfold(domain: Domain, value: f64, unit: f64) -> f64 {
    match domain {
        Domain::Real | Domain::Covariance => value / unit,
        Domain::Positive => value.ln(),
        Domain::NonNegative | Domain::Probabilities => value.sqrt(),
    }
}

fn fold(domain: Domain, coordinate: f64, unit: f64) -> f64 {
    match domain {
        Domain::Real | Domain::Covariance => coordinate * unit,
        Domain::Positive => coordinate.exp(),
        Domain::NonNegative | Domain::Probabilities => coordinate * coordinate,
    }
}

/// Continues the curve through three successive models, and tells how many steps' worth.
pub(super) fn extrapolate(
    [mut first, mut second, mut third]: [Parameters; 3],
    reach: f64,
) -> (Parameters, f64) {
    let (mut lists, second, third) = (first.lists(), second.lists(), third.lists());
    let curve = |(first, (second, third)): (&List, (&List, &List))| -> Vec<[f64; 3]> {
        let point = |index: usize| {
            let unit = second.unit(index);
            let [a, b, c] = [
                first.values[index],
                second.values[index],
                third.values[index],
            ]
            .map(|value| unfold(first.domain, value, unit));
            [a, b - a, (c - b) - (b - a)]
        };
        (0..first.values.len()).map(point).collect()
    };
    let curves: Vec<_> = lists
        .iter()
        .zip(second.iter().zip(&third))
        .map(curve)
        .collect();
    let length = |part: usize| {
        curves
            .iter()
            .flatten()
            .map(|point| point[part] * point[part])
            .sum::<f64>()
    };
    let stride = (length(1) / length(2).max(f64::MIN_POSITIVE))
        .sqrt()
        .clamp(1.0, reach);
    for ((list, second), curve) in lists.iter_mut().zip(&second).zip(&curves) {
        // Fixed numbers keep their bits.
        let moving = || {
            curve
                .iter()
                .enumerate()
                .filter(|(_, point)| point[1] != 0.0 || point[2] != 0.0)
        };
        let sum = |list: &List| moving().map(|(index, _)| list.values[index]).sum::<f64>();
        let before = sum(list);
        for (index, [place, speed, bend]) in moving() {
            list.values[index] = fold(
                list.domain,
                place + stride * (2.0 * speed + stride * bend),
                second.unit(index),
            );
        }
        if list.domain == Domain::Probabilities {
            let scale = before / sum(list).max(f64::MIN_POSITIVE);
            moving().for_each(|(index, _)| list.values[index] *= scale);
        }
    }
    drop(lists);
    (first, stride)
}
