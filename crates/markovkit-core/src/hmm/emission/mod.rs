//! What a state shows of itself. A family is one file, and a line in each list below.

mod categorical;
mod cells;
mod correlated;
mod covariances;
mod gaussian;
mod mixture;
mod poisson;
mod regression;
mod student;
mod values;

use std::fmt::Debug;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use categorical::Categorical;
pub use gaussian::{Covariance, Gaussian};
pub use mixture::GaussianMixture;
pub use poisson::Poisson;
pub use regression::Regression;
pub use student::StudentT;
pub(super) use values::{Block, Domain, Sums};
pub use values::{ByState, Matrices};

use super::fit::Spread;
use super::lanes::Quad;
use crate::random::Rng;
use crate::{Result, Rows};

/// The distribution of a group of neighbouring cells in each state.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "family", rename_all = "kebab-case")]
pub enum Emission {
    /// One of a list of symbols.
    Categorical(Categorical),
    /// Normally distributed numbers.
    Gaussian(Gaussian),
    /// Numbers from one of several normal distributions.
    GaussianMixture(GaussianMixture),
    /// Counts.
    Poisson(Poisson),
    /// Numbers with heavy tails.
    StudentT(StudentT),
    /// A number that is normal around a linear function of others.
    Regression(Regression),
}

/// An emission whose parameters are yet to be learnt.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[expect(
    missing_docs,
    reason = "each variant gives the sizes of its namesake in `Emission`"
)]
pub enum Shape {
    Categorical {
        symbols: usize,
    },
    Gaussian {
        columns: usize,
        covariance: Covariance,
    },
    GaussianMixture {
        columns: usize,
        covariance: Covariance,
        components: usize,
    },
    Poisson {
        columns: usize,
    },
    StudentT {
        columns: usize,
    },
    Regression {
        lags: usize,
        inputs: usize,
        tied: bool,
    },
}

impl Shape {
    /// A one-state emission that covers the data, whose cells come first in `spreads`.
    pub(super) fn blank(self, spreads: &[Spread]) -> Emission {
        match self {
            Self::Categorical { symbols } => Emission::Categorical(Categorical::blank(symbols)),
            Self::Gaussian {
                columns,
                covariance,
            } => Emission::Gaussian(Gaussian::blank(&spreads[..columns], covariance)),
            Self::GaussianMixture {
                columns,
                covariance,
                components,
            } => Emission::GaussianMixture(GaussianMixture::blank(
                &spreads[..columns],
                covariance,
                components,
            )),
            Self::Poisson { columns } => Emission::Poisson(Poisson::blank(&spreads[..columns])),
            Self::StudentT { columns } => Emission::StudentT(StudentT::blank(&spreads[..columns])),
            Self::Regression { lags, inputs, tied } => {
                Emission::Regression(Regression::blank(&spreads[..=lags + inputs], lags, tied))
            }
        }
    }
}

macro_rules! each_family {
    ($emission:expr) => {
        match $emission {
            Emission::Categorical(family) => family,
            Emission::Gaussian(family) => family,
            Emission::GaussianMixture(family) => family,
            Emission::Poisson(family) => family,
            Emission::StudentT(family) => family,
            Emission::Regression(family) => family,
        }
    };
}

impl Emission {
    /// The cells of a row that it reads.
    pub fn cells(&self) -> usize {
        self.family().cells()
    }

    pub(super) fn family(&self) -> &dyn Family {
        each_family!(self)
    }

    pub(super) fn family_mut(&mut self) -> &mut dyn Family {
        each_family!(self)
    }
}

/// What limits an emission's update.
pub(super) struct Rules<'a> {
    /// One for each of its cells.
    pub spreads: &'a [Spread],
    /// Whether the block of this name is fixed in this state.
    pub held: &'a dyn Fn(&str, usize) -> bool,
}

/// The distribution of one number in one state.
pub(super) struct Law {
    /// The mean, or the median where there may be no mean.
    pub centre: f64,
    /// A distance over which `cdf` changes much.
    pub width: f64,
    /// Whether only whole numbers occur.
    pub whole: bool,
    pub cdf: Box<dyn Fn(f64) -> f64 + Send + Sync>,
}

/// The parameters of a family, and what is done with them one state at a time.
pub(super) trait Family {
    fn cells(&self) -> usize;

    /// Every parameter. Must not panic on parameters of the wrong shape.
    fn blocks(&mut self) -> Vec<Block<'_>>;

    /// Checks what [`blocks`](Self::blocks) cannot express.
    fn validate(&self) -> Result<()> {
        Ok(())
    }

    /// Takes note of the data's location and scale, before learning from it.
    fn adapt(&mut self, _spreads: &[Spread]) {}

    /// The tables for rows whose cells from `first` on are the family's.
    fn kernel(&self, first: usize) -> Result<Arc<dyn Kernel>>;

    /// Moves to the parameters that best explain `sums`, which its own kernel accumulated. Returns
    /// the states whose variance is held up by its floor.
    fn update(&mut self, sums: Sums, rules: &Rules) -> Vec<usize>;

    /// The smallest share of a state's rows from which any of its parameters is learnt.
    fn least_share(&self, _state: usize) -> f64 {
        1.0
    }

    /// The log-likelihood's derivative by each number of each block in `state`.
    fn gradient(&self, sums: Sums, state: usize) -> Vec<Vec<f64>>;

    /// A typical value of each measured cell, by which states are ordered.
    fn level(&self, state: usize) -> Vec<f64>;

    /// The distribution of a cell, if it is a number that depends on the state alone.
    fn law(&self, _state: usize, _cell: usize) -> Option<Law> {
        None
    }

    /// A function that draws the cells of a row in a state. It finds those of the row before in
    /// their place, or NaN.
    fn sampler(&self) -> Result<Sampler<'_>>;
}

pub(super) type Sampler<'a> = Box<dyn Fn(usize, &mut Rng, &mut [f64]) + Sync + 'a>;

/// A family's work on blocks of rows, for all states at once.
pub(super) trait Kernel: Debug + Send + Sync {
    /// Writes each row's log-likelihoods, with minus infinity as padding, or adds them if `add`.
    /// A missing cell contributes nothing.
    fn log_likelihoods(&self, rows: Rows, logs: &mut [Quad], add: bool);

    /// Writes floored likelihoods, if that is quicker than by way of their logarithms.
    fn look_up(&self, _rows: Rows, _likelihoods: &mut [Quad]) -> bool {
        false
    }

    /// Number of sums that it keeps for each state.
    fn slots(&self) -> usize;

    /// Adds the rows to `sums`, which has one row of vectors per slot, in proportion to `weights`.
    fn accumulate(&self, rows: Rows, weights: &[Quad], sums: &mut [Quad]);
}
