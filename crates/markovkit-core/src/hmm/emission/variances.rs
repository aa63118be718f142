//! Learning variances, which may be tied, fixed or at their floor.

use super::values::NO_WEIGHT;
use super::{ByState, Rules};

/// Each state's mean squares, from its weight and summed squares, pooled if `tied`.
/// `None` where it keeps the spread it has.
pub(super) fn learn_spreads(
    squares: Vec<(f64, Vec<f64>)>,
    tied: bool,
    held: impl Fn(usize) -> bool,
) -> Vec<Option<Vec<f64>>> {
    let mean = |(weight, squares): &(f64, Vec<f64>)| {
        (*weight > NO_WEIGHT).then(|| squares.iter().map(|square| square / weight).collect())
    };
    let states = squares.len();
    if !tied {
        return (0..states)
            .map(|state| mean(&squares[state]).filter(|_| !held(state)))
            .collect();
    }
    let pooled = squares
        .into_iter()
        .reduce(|(total, mut sums), (weight, squares)| {
            sums.iter_mut()
                .zip(squares)
                .for_each(|(sum, square)| *sum += square);
            (total + weight, sums)
        });
    vec![
        pooled
            .as_ref()
            .and_then(mean)
            .filter(|_| !(0..states).any(held));
        states
    ]
}

/// Learns one column of `variances` from each state's weight and summed squares, and returns the
/// states that are at the floor.
pub(super) fn learn_variances(
    variances: &mut ByState,
    column: usize,
    squares: Vec<(f64, Vec<f64>)>,
    tied: bool,
    rules: &Rules,
) -> Vec<usize> {
    let (floor, mut floored) = (rules.spreads[column].floor, Vec::new());
    let learnt = learn_spreads(squares, tied, |state| (rules.held)("variances", state));
    for (state, learnt) in learnt.iter().enumerate() {
        if let Some(learnt) = learnt {
            floored.extend((learnt[0] < floor).then_some(state));
            variances.0[state][column] = learnt[0].max(floor);
        }
    }
    floored
}
