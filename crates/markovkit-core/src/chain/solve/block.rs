//! One strongly connected component, and the choice of a method for it.

use std::sync::OnceLock;

use super::dense::Dense;
use super::elimination::{Elimination, Plan};
use super::iterate::{Iteration, LANES};
use super::{Direction, normalised, traps};
use crate::chain::{Sparse, graph};
use crate::{Error, Result, parallel};

/// Up to this many nodes a dense factorisation takes about a millisecond.
const SMALL: usize = 300;
/// The most nodes to factorise densely, in half a gigabyte.
const LARGEST_DENSE: usize = 8192;
/// How many multiplications dense kernels do in the time that sparse ones do one.
const DENSE_ADVANTAGE: f64 = 20.0;
/// Sweeps that a chain which mixes well needs, that one is given before a factorisation is
/// considered, and that it is given if none is affordable.
const USUAL_SWEEPS: f64 = 25.0;
const FIRST_SWEEPS: usize = 300;
const LAST_SWEEPS: usize = 20_000;

enum Factors {
    Dense(Dense),
    Sparse(Elimination),
}

pub(super) struct Block {
    /// Moves between different nodes of the component.
    moves: Sparse,
    /// Each node's chance of stopping or of leaving the component.
    leak: Vec<f64>,
    /// Each node's chance of not staying put.
    outflow: Vec<f64>,
    /// Where the component all but falls apart, the piece that each node belongs to.
    traps: Option<Vec<u32>>,
    prefers_factors: bool,
    /// `None` inside if a factorisation would take too much time or memory.
    factors: OnceLock<Option<Factors>>,
    transposed: OnceLock<Sparse>,
}

impl Block {
    pub fn new(moves: Sparse, leak: Vec<f64>) -> Self {
        let outflow = (0..leak.len()).map(|node| leak[node] + moves.total(node));
        let outflow: Vec<f64> = outflow.collect();
        let small = leak.len() <= SMALL;
        let traps = (!small).then(|| traps::find(&moves, &leak, &outflow));
        let traps = traps.flatten();
        Self {
            prefers_factors: small || traps.is_some() || graph::is_elongated(&moves),
            moves,
            leak,
            outflow,
            traps,
            factors: OnceLock::new(),
            transposed: OnceLock::new(),
        }
    }

    pub fn is_closed(&self) -> bool {
        self.leak.iter().all(|&leak| leak == 0.0)
    }

    /// The time that a dense factorisation takes, in sparse multiplications.
    fn dense_cost(&self) -> f64 {
        match self.leak.len() {
            nodes @ ..=LARGEST_DENSE => (nodes as f64).powi(3) / 3.0 / DENSE_ADVANTAGE,
            _ => f64::INFINITY,
        }
    }

    fn factors(&self) -> Result<Option<&Factors>> {
        if let Some(factors) = self.factors.get() {
            return Ok(factors.as_ref());
        }
        let nodes = self.leak.len();
        let is_sparse = nodes > SMALL && self.moves.stored() < nodes * nodes / 20;
        let plan = is_sparse.then(|| Plan::new(&self.moves)).flatten();
        let factors = match plan.filter(|plan| plan.cost < self.dense_cost()) {
            Some(plan) => Some(Factors::Sparse(plan.run(&self.moves, &self.leak)?)),
            None if nodes > LARGEST_DENSE => None,
            None => Some(Factors::Dense(Dense::new(&self.moves, &self.leak)?)),
        };
        Ok(self.factors.get_or_init(|| factors).as_ref())
    }

    fn iteration(&self, direction: Direction) -> Iteration<'_> {
        let moves = match direction {
            Direction::Forward => self.transposed.get_or_init(|| self.moves.transposed()),
            Direction::Backward => &self.moves,
        };
        Iteration::new(moves, &self.outflow)
    }

    /// Tries iteration where it promises to be quick, then a factorisation, then long iteration.
    fn attempt<T>(
        &self,
        iterate: impl Fn(usize) -> Result<Option<T>>,
        substitute: impl FnOnce(&Factors) -> Result<T>,
    ) -> Result<T> {
        if !self.prefers_factors
            && self.factors.get().is_none()
            && let Some(answer) = iterate(FIRST_SWEEPS)?
        {
            return Ok(answer);
        }
        if let Some(factors) = self.factors()? {
            return substitute(factors);
        }
        iterate(LAST_SWEEPS)?.ok_or_else(|| {
            Error::Model(format!(
                "{} states reach each other so rarely, and in so many ways, that the chain cannot \
                 be solved accurately; group them into fewer states",
                self.leak.len()
            ))
        })
    }

    pub fn solve(&self, direction: Direction, right: Vec<f64>) -> Result<Vec<f64>> {
        let iterate = |sweeps| match self.traps {
            // A small residual says nothing about the weights of pieces that hardly meet.
            Some(_) => Ok(None),
            None => self.iteration(direction).solve(&right, sweeps),
        };
        self.attempt(iterate, |factors| {
            Ok(match factors {
                Factors::Dense(dense) => dense.solve(direction, right.clone()),
                Factors::Sparse(sparse) => sparse.solve(direction, &right),
            })
        })
    }

    /// The stationary distribution of a closed component.
    pub fn balance(&self) -> Result<Vec<f64>> {
        let iterate = |sweeps| {
            let iteration = self.iteration(Direction::Forward);
            match &self.traps {
                Some(traps) => traps::balance(&self.moves, &iteration, traps, sweeps),
                None => iteration.balance(sweeps),
            }
        };
        let weights = self.attempt(iterate, |factors| {
            Ok(match factors {
                Factors::Dense(dense) => dense.balance(),
                Factors::Sparse(sparse) => sparse.balance(),
            })
        });
        weights.map(normalised)
    }

    /// The diagonal of (I - Q)^-1 at `nodes`.
    pub fn returns(&self, nodes: &[usize]) -> Result<Vec<f64>> {
        let sweeps = USUAL_SWEEPS * nodes.len() as f64 / LANES as f64;
        if self.dense_cost() < 2.0 * sweeps * self.moves.stored() as f64 {
            self.factors()?;
        }
        let iterate = |sweeps| {
            if self.traps.is_some() {
                return Ok(None);
            }
            let iteration = self.iteration(Direction::Backward);
            // The first few go ahead alone, to find out cheaply whether iteration works.
            let (first, rest) = nodes.split_at(nodes.len().min(LANES));
            let Some(first) = iteration.returns(first, sweeps)? else {
                return Ok(None);
            };
            let rest = parallel::map(rest.chunks(LANES), |nodes| iteration.returns(nodes, sweeps))?;
            let all: Option<Vec<_>> = std::iter::once(Some(first)).chain(rest).collect();
            Ok(all.map(|all| all.concat()))
        };
        self.attempt(iterate, |factors| match factors {
            Factors::Dense(dense) => dense.returns(nodes),
            Factors::Sparse(sparse) => parallel::map(nodes, |&node| {
                let mut unit = vec![0.0; self.leak.len()];
                unit[node] = 1.0;
                Ok(sparse.solve(Direction::Backward, &unit)[node])
            }),
        })
    }
}
