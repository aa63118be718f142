//! Transitions that must also explain where sequences start, by their stationary distribution.

use crate::hmm::{Parameters, Statistics};
use crate::{Result, linalg};

/// Rounds of [`learn`]. Later steps of learning carry on where it stops.
const ROUNDS: usize = 3;

/// Improves the transitions and the start together. `apply` sets transitions from counts.
///
/// There is no closed form. Each round adds to the counts the pull of the starts on each move,
/// which makes the optimum a fixed point, and shortens its stride until the objective rises.
pub(super) fn learn(
    parameters: &mut Parameters,
    statistics: &Statistics,
    apply: impl Fn(&mut Parameters, &[f64]),
) -> Result<()> {
    let (mut best, sequences) = (
        objective(parameters, statistics),
        statistics.starts.iter().sum::<f64>(),
    );
    for _ in 0..ROUNDS {
        let pulls = pulls(parameters, statistics);
        let mut improved = false;
        for inertia in [0.0, 1.0, 10.0, 100.0] {
            let moves = parameters
                .transitions
                .values()
                .iter()
                .zip(&statistics.moves)
                .zip(&pulls);
            let counts: Vec<_> = moves
                .map(|((value, count), pull)| count + value * (pull + inertia * sequences))
                .collect();
            let mut trial = parameters.clone();
            apply(&mut trial, &counts);
            trial.start = trial.long_run()?;
            let value = objective(&trial, statistics);
            if value >= best {
                (improved, best, *parameters) = (value > best + 1e-9, value, trial);
                break;
            }
        }
        if !improved {
            break;
        }
    }
    Ok(())
}

fn objective(parameters: &Parameters, statistics: &Statistics) -> f64 {
    let moves = statistics.moves.iter().zip(parameters.transitions.values());
    let terms = moves.chain(statistics.starts.iter().zip(&parameters.start));
    terms
        .filter(|(count, _)| **count > 1e-30)
        .map(|(count, probability)| count * probability.ln())
        .sum()
}

/// The derivative of the starts' log-likelihood by each listed transition, but for a constant in
/// each row that keeps it from being negative.
pub(super) fn pulls(parameters: &Parameters, statistics: &Statistics) -> Vec<f64> {
    let (shares, transitions) = (&parameters.start, &parameters.transitions);
    let states = shares.len();
    let entry = |(cell, value): (usize, f64)| {
        f64::from(cell / states == cell % states) - value + shares[cell % states]
    };
    let system: Vec<_> = transitions
        .dense()
        .into_iter()
        .enumerate()
        .map(entry)
        .collect();
    let worth = |(count, share): (&f64, &f64)| if *share > 0.0 { count / share } else { 0.0 };
    let worths: Vec<_> = statistics.starts.iter().zip(shares).map(worth).collect();
    let potentials = linalg::solve(&system, &worths, states).unwrap_or(vec![0.0; states]);
    let least = potentials.iter().copied().fold(f64::INFINITY, f64::min);
    transitions
        .entries()
        .map(|(from, to, _)| shares[from] * (potentials[to] - least))
        .collect()
}
