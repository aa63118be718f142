//! What a state shows of itself. A family is one file, and an entry in the list of `families!`.

mod categorical;
mod cells;
mod correlated;
mod covariances;
mod gaussian;
mod lines;
mod mixture;
mod poisson;
mod regression;
mod student;
mod values;
mod variances;

use std::fmt::Debug;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use gaussian::Covariance;
pub(super) use values::{Block, Domain, Sums};
pub use values::{ByState, Matrices};

use super::fit::Spread;
use super::lanes::Quad;
use crate::random::Rng;
use crate::{Result, Rows};

/// Makes all that there is one of for each family. The words in brackets also name it in options.
macro_rules! families {
    ($($(#[$doc:meta])* $file:ident::$name:ident [$($alias:literal),*],)*) => {
        $(pub use $file::$name;)*

        /// The distribution of a group of neighbouring cells in each state.
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(tag = "family", rename_all = "kebab-case")]
        pub enum Emission {
            $($(#[$doc])* $name($name),)*
        }

        /// A family of emissions, as options name it.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(rename_all = "kebab-case")]
        pub enum FamilyName {
            $($(#[$doc])* $(#[serde(alias = $alias)])* $name,)*
        }

        impl FamilyName {
            /// Whether its cells must be whole numbers from zero up.
            pub fn takes_counts(self) -> bool {
                match self {
                    $(Self::$name => $name::takes_counts(),)*
                }
            }
        }

        impl Shape {
            /// A one-state emission that covers the data, whose cells come first in `spreads`.
            pub(super) fn blank(&self, spreads: &[Spread]) -> Emission {
                let spreads = &spreads[..self.cells];
                match self.family {
                    $(FamilyName::$name => Emission::$name($name::blank(self, spreads)),)*
                }
            }
        }

        impl Emission {
            /// The family that it belongs to.
            pub fn name(&self) -> FamilyName {
                match self {
                    $(Self::$name(_) => FamilyName::$name,)*
                }
            }

            pub(super) fn family(&self) -> &dyn Family {
                match self {
                    $(Self::$name(family) => family,)*
                }
            }

            pub(super) fn family_mut(&mut self) -> &mut dyn Family {
                match self {
                    $(Self::$name(family) => family,)*
                }
            }
        }
    };
}

families! {
    /// One of a list of symbols.
    categorical::Categorical [],
    /// Normally distributed numbers.
    gaussian::Gaussian ["normal"],
    /// Numbers from one of several normal distributions.
    mixture::GaussianMixture ["mixture", "gaussian_mixture"],
    /// Counts.
    poisson::Poisson [],
    /// Numbers with heavy tails.
    student::StudentT ["t", "student_t"],
    /// A number that is normal around a linear function of others.
    regression::Regression [],
}

/// An emission whose parameters are yet to be learnt. Each family heeds the fields that concern it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    /// Its family.
    pub family: FamilyName,
    /// The cells of a row that it reads, a regression's predictors included.
    pub cells: usize,
    /// Number of symbols.
    pub symbols: usize,
    /// How normal numbers vary together.
    pub covariance: Covariance,
    /// Number of parts in a mixture.
    pub components: usize,
    /// How many of a regression's predictors are earlier values of its response.
    pub lags: usize,
}

impl Emission {
    /// The cells of a row that it reads.
    pub fn cells(&self) -> usize {
        self.family().cells()
    }

    /// What completes "the column is", such as "Poisson".
    pub fn describe(&self) -> String {
        self.family().describe()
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
    /// One state that covers cells with these `spreads`.
    fn blank(shape: &Shape, spreads: &[Spread]) -> Self
    where
        Self: Sized;

    fn takes_counts() -> bool
    where
        Self: Sized,
    {
        false
    }

    fn describe(&self) -> String;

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
