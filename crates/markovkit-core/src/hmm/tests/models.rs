//! Random models, and data from them.

use rand::RngExt;

use crate::hmm::*;
use crate::random::{Rng, stream};
use crate::{Rows, Sequences};

pub const FAMILIES: usize = 9;

fn table(states: usize, width: usize, range: std::ops::Range<f64>, rng: &mut Rng) -> ByState {
    ByState(
        (0..states)
            .map(|_| {
                (0..width)
                    .map(|_| rng.random_range(range.clone()))
                    .collect()
            })
            .collect(),
    )
}

fn shares(mut table: ByState) -> ByState {
    for row in &mut table.0 {
        let total: f64 = row.iter().map(|value| value * value).sum();
        row.iter_mut().for_each(|value| *value *= *value / total);
    }
    table
}

fn gaussian(states: usize, columns: usize, covariance: Covariance, rng: &mut Rng) -> Gaussian {
    let matrix = |root: &Vec<f64>| {
        let entry = |a: usize, b: usize| {
            (0..columns)
                .map(|inner| root[a * columns + inner] * root[b * columns + inner])
                .sum::<f64>()
        };
        (0..columns * columns)
            .map(|cell| {
                entry(cell / columns, cell % columns) + 0.3 * f64::from(cell % (columns + 1) == 0)
            })
            .collect()
    };
    let (tied, diagonal) = (
        covariance == Covariance::Tied,
        covariance == Covariance::Diagonal,
    );
    let mut matrices: Vec<Vec<f64>> = table(states, columns * columns, -1.0..1.0, rng)
        .iter()
        .map(matrix)
        .collect();
    if tied {
        matrices = vec![matrices[0].clone(); states];
    }
    Gaussian {
        means: table(states, columns, -3.0..3.0, rng),
        variances: diagonal.then(|| table(states, columns, 0.3..2.0, rng)),
        covariances: (!diagonal).then_some(Matrices(matrices)),
        tied,
    }
}

pub fn emissions(family: usize, states: usize, rng: &mut Rng) -> Vec<Emission> {
    vec![match family {
        0 => Emission::Categorical(Categorical {
            probabilities: shares(table(states, 5, 0.1..1.0, rng)),
        }),
        1 => Emission::Gaussian(gaussian(states, 1, Covariance::Diagonal, rng)),
        2 => Emission::Gaussian(gaussian(states, 3, Covariance::Full, rng)),
        3 => Emission::Gaussian(gaussian(states, 2, Covariance::Tied, rng)),
        4 => Emission::Poisson(Poisson {
            rates: table(states, 2, 0.2..12.0, rng),
        }),
        5 => Emission::StudentT(StudentT {
            means: table(states, 2, -3.0..3.0, rng),
            scales: table(states, 2, 0.3..1.5, rng),
            degrees: table(states, 2, 2.0..6.0, rng),
        }),
        6 => Emission::GaussianMixture(GaussianMixture {
            weights: shares(table(states, 2, 0.5..1.0, rng)),
            components: [Covariance::Diagonal, Covariance::Full]
                .map(|covariance| gaussian(states, 2, covariance, rng))
                .into(),
        }),
        7 => Emission::Regression(Regression::new(
            2,
            table(states, 1, -3.0..3.0, rng),
            table(states, 2, -0.45..0.45, rng),
            table(states, 1, 0.2..1.0, rng),
        )),
        _ => {
            return [4, 0, 2, 1, 6, 5, 7]
                .into_iter()
                .flat_map(|family| emissions(family, states, rng))
                .collect();
        }
    }]
}

/// How the states of a random model connect.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Layout {
    Sticky,
    LeftToRight,
    /// Each state has three successors.
    Sparse,
    /// Odd and even states alternate, so the start is never forgotten.
    Periodic,
}

pub fn parameters(family: usize, states: usize, layout: Layout, seed: u64) -> Parameters {
    let rng = &mut stream(seed, 0);
    let mut weights = table(states, states, 0.2..1.0, rng);
    for (from, to) in (0..states).flat_map(|from| (0..states).map(move |to| (from, to))) {
        weights.0[from][to] *= match layout {
            Layout::Sticky if from == to => 3.0 * (states as f64).sqrt(),
            Layout::Sticky => 1.0,
            Layout::LeftToRight => 9.0 * f64::from(from == to) + f64::from(from + 1 == to),
            Layout::Sparse => {
                f64::from([from, (from + 1) % states, (7 * from + 3) % states].contains(&to))
            }
            Layout::Periodic => f64::from(states == 1 || (from + to) % 2 == 1),
        };
    }
    let mut start = shares(table(1, states, 0.2..1.0, rng)).0.remove(0);
    if layout == Layout::LeftToRight {
        start = (0..states).map(|state| f64::from(state == 0)).collect();
    }
    Parameters {
        start,
        stationary: false,
        transitions: Transitions::from_dense(&shares(weights)),
        emissions: emissions(family, states, rng),
    }
}

pub fn model(parameters: Parameters) -> Hmm {
    let names: Vec<_> = (0..parameters.start.len())
        .map(|state| state.to_string())
        .collect();
    Hmm::new(parameters, &names).unwrap()
}

pub struct Data {
    pub values: Vec<f64>,
    pub width: usize,
    pub bounds: Vec<usize>,
    pub states: Vec<u32>,
}

impl Data {
    /// Sequences of `lengths` from `model`, in which each cell is missing with chance `gaps`.
    pub fn draw(model: &Hmm, lengths: &[usize], gaps: f64, seed: u64) -> Self {
        let width = model
            .parameters()
            .emissions
            .iter()
            .map(Emission::cells)
            .sum();
        let mut data = Self {
            values: Vec::new(),
            width,
            bounds: vec![0],
            states: Vec::new(),
        };
        for (index, length) in lengths.iter().enumerate() {
            let drawn = model
                .simulate(*length, 1, seed.wrapping_add(index as u64))
                .unwrap();
            data.values.extend(drawn.values);
            data.states.extend(drawn.states);
            data.bounds.push(data.states.len());
        }
        let mut rng = stream(seed, 1);
        data.values
            .iter_mut()
            .filter(|_| rng.random_bool(gaps))
            .for_each(|value| *value = f64::NAN);
        data
    }

    pub fn rows(&self) -> Rows<'_> {
        Rows::new(&self.values, self.width)
    }

    pub fn observations(&self) -> Observations<'_> {
        Sequences::new(self.rows(), &self.bounds).into()
    }
}

#[track_caller]
pub fn assert_close(found: &[f64], truth: &[f64], tolerance: f64) {
    assert_eq!(found.len(), truth.len());
    for (index, (found, truth)) in found.iter().zip(truth).enumerate() {
        assert!(
            found == truth || (found - truth).abs() <= tolerance * truth.abs().max(1.0),
            "{found} is not {truth} at {index}"
        );
    }
}
