//! The models from which learning sets out.

use rand::RngExt;
use rand_distr::StandardNormal;

use super::climb::{Climb, Slope};
use super::{Design, Learner, grouping};
use crate::Result;
use crate::hmm::emission::Domain;
use crate::hmm::parameters::List;
use crate::hmm::{Observations, Parameters, Transitions};
use crate::random::{self, Rng};

/// The share of each row of probabilities that is spread evenly, so that no start rules anything out.
const DOUBT: f64 = 0.1;

/// A model whose states are all alike and cover the data.
fn blank(design: &Design, learner: &Learner) -> Parameters {
    let (states, mut emissions, mut first) = (design.states, Vec::new(), 0);
    for shape in &design.shapes {
        let emission = shape.blank(&learner.spreads[first..]);
        first += emission.cells();
        emissions.push(emission);
    }
    let even = vec![1.0 / states as f64; states];
    let mut blank = Parameters {
        transitions: Transitions::from_dense(&vec![even.clone(); states]),
        start: even,
        stationary: false,
        emissions,
    };
    blank.copy_emissions(&vec![0; states]);
    blank
}

/// The model that a guess at each row's state suggests.
pub(super) fn guessed(
    design: &Design,
    slope: Slope,
    start: usize,
    rng: &mut Rng,
) -> Result<Parameters> {
    let blank = blank(design, slope.learner);
    let guess = match design.left_to_right {
        true => grouping::stages(design.states, slope.data, start, rng),
        false => grouping::guess(&blank, &slope.learner.spreads, slope.data, start, rng)?,
    };
    let blank = slope.learner.adopt(blank)?;
    let statistics = blank.accumulate(Observations {
        labels: Some(&guess),
        ..slope.data
    })?;
    let (mut parameters, _) = slope.learner.improve(blank.parameters(), &statistics)?;
    soften(&mut parameters, DOUBT);
    // The components of a mixture are still all alike.
    for list in parameters
        .lists()
        .iter_mut()
        .filter(|list| list.component.is_some() && list.domain == Domain::Real)
    {
        (0..list.values.len()).for_each(|index| {
            list.values[index] += 0.7 * list.unit(index) * rng.sample::<f64, _>(StandardNormal)
        });
    }
    let sequences = slope.data.sequences;
    Ok(shaped(
        parameters,
        design,
        sequences.rows().len() as f64 / sequences.len() as f64,
    ))
}

/// Gives `parameters` the start and the moves of `design`, for sequences of so many `rows`.
fn shaped(mut parameters: Parameters, design: &Design, rows: f64) -> Parameters {
    parameters.stationary = design.stationary;
    parameters.start.fill(1.0 / design.states as f64);
    if design.left_to_right {
        let (last, leave) = (design.states - 1, (design.states as f64 / rows).min(0.5));
        let row = |state| {
            if state < last {
                vec![(state, 1.0 - leave), (state + 1, leave)]
            } else {
                vec![(state, 1.0)]
            }
        };
        parameters.transitions = Transitions::from_rows((0..=last).map(row));
        parameters.start = (0..=last).map(|state| f64::from(state == 0)).collect();
    }
    parameters
}

/// The number of parameters that a model of `design` learns.
pub(super) fn count_free(design: &Design, learner: &Learner) -> usize {
    learner.count_free(&shaped(blank(design, learner), design, 1.0))
}

/// Spreads a share of each row of probabilities evenly, and lifts rates off zero, from where they
/// could never move. A model that lacks some moves keeps its start.
pub(super) fn soften(parameters: &mut Parameters, share: f64) {
    let complete = parameters.transitions.is_complete();
    let rows = |list: &&mut List| {
        list.domain == Domain::Probabilities && (complete || list.name != "start")
    };
    let mut lists = parameters.lists();
    let rates = lists
        .iter_mut()
        .filter(|list| list.domain == Domain::NonNegative);
    (rates.flat_map(|list| &mut *list.values)).for_each(|rate| *rate = rate.max(share * share));
    for list in lists.iter_mut().filter(rows) {
        let (even, total) = (
            share / list.values.len() as f64,
            list.values.iter().sum::<f64>(),
        );
        list.values
            .iter_mut()
            .for_each(|value| *value = (1.0 - share) * *value / total + even);
    }
}

/// The start of this `number` from a given model: itself at first, then random variations.
pub(super) fn varied(
    model: &Parameters,
    learner: &Learner,
    number: usize,
    rng: &mut Rng,
) -> Parameters {
    let mut parameters = model.clone();
    if number > 0 {
        shake(&mut parameters, learner, |_| 1.0, false, rng);
    }
    parameters
}

/// Moves each free number of the emissions at random, by about `strength(state)` units. If `alike`,
/// all states take the same direction, so those with opposite strengths move apart.
fn shake(
    parameters: &mut Parameters,
    learner: &Learner,
    strength: impl Fn(usize) -> f64,
    alike: bool,
    rng: &mut Rng,
) {
    let (before, mut seed) = (parameters.clone(), 0);
    for list in parameters
        .lists()
        .iter_mut()
        .filter(|list| list.emission.is_some() && !list.tied)
    {
        if list.state == 0 || !alike {
            seed = rng.random();
        }
        if !(0..list.values.len()).any(|index| learner.is_free(&before, list, index)) {
            continue;
        }
        let (mut rng, strength) = (random::stream(seed, 0), strength(list.state));
        let mut noise = || strength * rng.sample::<f64, _>(StandardNormal);
        let common = noise();
        for index in 0..list.values.len() {
            match list.domain {
                Domain::Real => list.values[index] += noise() * list.unit(index),
                Domain::Covariance => list.values[index] *= (0.7 * common).exp(),
                Domain::NonNegative => {
                    list.values[index] *= (noise() / (1.0 + list.values[index]).sqrt()).exp()
                }
                Domain::Positive | Domain::Probabilities => {
                    list.values[index] *= (0.7 * noise()).exp()
                }
            }
        }
        if list.domain == Domain::Probabilities {
            let total: f64 = list.values.iter().sum();
            list.values.iter_mut().for_each(|value| *value /= total);
        }
    }
}

/// A way out of a local optimum: gives up one state, and splits another in two.
pub(super) fn reseated(climb: &Climb, learner: &Learner, rng: &mut Rng) -> Parameters {
    let mut parameters = climb.parameters.clone();
    let (states, mut occupancy) = (parameters.start.len(), climb.occupancy());
    occupancy.iter_mut().for_each(|rows| *rows += 1.0);
    let rarity: Vec<_> = occupancy.iter().map(|rows| 1.0 / rows).collect();
    let spare = random::pick(&random::cumulative(&rarity), rng);
    occupancy[spare] = 0.0;
    let split = random::pick(&random::cumulative(&occupancy), rng);

    let sources: Vec<_> = (0..states)
        .map(|state| if state == spare { split } else { state })
        .collect();
    parameters.copy_emissions(&sources);
    let (old, loyalty) = (parameters.transitions.dense(), rng.random_range(0.2..0.98));
    let chance = |from: usize, to: usize| {
        let share = match (sources[from] == split, sources[to] == split) {
            (_, false) => 1.0,
            (false, true) => 0.5,
            (true, true) if from == to => loyalty,
            (true, true) => 1.0 - loyalty,
        };
        share * old[sources[from] * states + sources[to]] + 1e-6
    };
    parameters.transitions = Transitions::from_rows(
        (0..states).map(|from| (0..states).map(move |to| (to, chance(from, to)))),
    );
    parameters.start.fill(1.0);
    soften(&mut parameters, DOUBT);
    let strength = |state| 0.6 * (f64::from(state == split) - f64::from(state == spare));
    shake(&mut parameters, learner, strength, true, rng);
    parameters
}
