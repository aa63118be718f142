//! The choice of a method for one strongly connected component.

use std::sync::OnceLock;

use super::dense::Dense;
use super::elimination::Elimination;
use super::iterate::{Effort, Iteration};
use super::ordering::Plan;
use super::piece::{Cutout, Piece};
use super::{Direction, normalised, traps};
use crate::chain::graph::Components;
use crate::{Error, Result, parallel};

/// Up to this many nodes a dense factorisation takes a fraction of a millisecond.
const SMALL: usize = 128;
/// The most nodes to factorise densely, in half a gigabyte.
const LARGEST_DENSE: usize = 8192;
/// How many multiplications dense kernels do in the time of one in a sweep, and of one in a sparse
/// factorisation.
const DENSE_OVER_SWEEP: f64 = 20.0;
const DENSE_OVER_SPARSE: f64 = 3.0;
/// The sweeps that a solve is expected to take.
const USUAL_SWEEPS: f64 = 80.0;

enum Factors {
    Dense(Dense),
    Sparse(Elimination),
}

/// What has been worked out about a component, to serve later solves.
#[derive(Default)]
pub(super) struct Cache {
    cutout: OnceLock<Cutout>,
    /// Where the component all but falls apart, the part that each member belongs to.
    traps: OnceLock<Option<Vec<u32>>>,
    resists_sweeps: OnceLock<bool>,
    /// `None` inside if a factorisation would take too much time or memory.
    factors: OnceLock<Option<Factors>>,
}

/// What `cell` holds, which is first made if need be.
fn cached<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => make().map(|value| cell.get_or_init(|| value)),
    }
}

/// A component of several nodes. Its vectors have an entry for each member.
pub(super) struct Block<'a> {
    pub piece: Piece<'a>,
    pub components: &'a Components,
    pub is_closed: bool,
    pub cache: &'a Cache,
}

impl Block<'_> {
    fn nodes(&self) -> usize {
        self.piece.members.len()
    }

    /// The component on its own, with its nodes numbered from zero.
    fn cutout(&self) -> Piece<'_> {
        match self.nodes() == self.piece.moves.rows() {
            true => self.piece,
            false => (self.cache.cutout)
                .get_or_init(|| Cutout::new(self.piece, self.components))
                .piece(),
        }
    }

    /// A component that is most of its chain is iterated on where it lies, which saves a copy.
    fn workspace(&self) -> Piece<'_> {
        match self.nodes() * 2 > self.piece.moves.rows() {
            true => self.piece,
            false => self.cutout(),
        }
    }

    fn traps(&self) -> Result<Option<&[u32]>> {
        let find = || traps::find(self.workspace(), self.is_closed);
        cached(&self.cache.traps, find).map(Option::as_deref)
    }

    /// The multiplications of a dense factorisation, if it fits in memory.
    fn dense_cost(&self) -> f64 {
        match self.nodes() {
            nodes @ ..=LARGEST_DENSE => (nodes as f64).powi(3) / 3.0,
            _ => f64::INFINITY,
        }
    }

    fn factors(&self) -> Result<Option<&Factors>> {
        let factorise = || {
            let (nodes, Piece { moves, leak, .. }) = (self.nodes(), self.cutout());
            let is_sparse = nodes > SMALL && moves.stored() < nodes * nodes / 20;
            let plan = if is_sparse { Plan::new(moves)? } else { None };
            Ok(
                match plan.filter(|plan| plan.cost * DENSE_OVER_SPARSE < self.dense_cost()) {
                    Some(plan) => Some(Factors::Sparse(Elimination::new(plan, moves, leak)?)),
                    None if nodes > LARGEST_DENSE => None,
                    None => Some(Factors::Dense(Dense::new(moves, leak)?)),
                },
            )
        };
        cached(&self.cache.factors, factorise).map(Option::as_ref)
    }

    /// Whether sweeps are unsuited to the component, or slower than factors for that many `solves`.
    pub fn favours_factors(&self, solves: usize) -> Result<bool> {
        let resists_sweeps = || {
            Ok(self.nodes() <= SMALL || self.workspace().is_elongated() || self.traps()?.is_some())
        };
        let sweeping = || USUAL_SWEEPS * solves as f64 * self.piece.stored() as f64;
        Ok(
            (solves > 0 && self.dense_cost() / DENSE_OVER_SWEEP < sweeping())
                || *cached(&self.cache.resists_sweeps, resists_sweeps)?,
        )
    }

    /// Tries iteration where it promises to be quick, then a factorisation, then long iteration.
    fn attempt<T>(
        &self,
        iterate: impl Fn(Effort) -> Result<Option<T>>,
        substitute: impl FnOnce(&Factors) -> Result<T>,
    ) -> Result<T> {
        let first = if self.nodes() <= LARGEST_DENSE {
            Effort::Wary
        } else {
            Effort::Quick
        };
        if self.cache.factors.get().is_none()
            && !self.favours_factors(0)?
            && let Some(answer) = iterate(first)?
        {
            return Ok(answer);
        }
        if let Some(factors) = self.factors()? {
            return substitute(factors);
        }
        iterate(Effort::Last)?.ok_or_else(|| {
            Error::Model(format!(
                "{} states reach each other so rarely, and in so many ways, that the chain cannot \
                 be solved accurately; group them into fewer states",
                self.nodes()
            ))
        })
    }

    pub fn solve(&self, direction: Direction, right: &[f64]) -> Result<Vec<f64>> {
        let iterate = |effort| match self.traps()? {
            // A small residual says nothing about the weights of parts that hardly meet.
            Some(_) => Ok(None),
            None => Iteration::new(self.workspace(), direction).solve(right, effort),
        };
        self.attempt(iterate, |factors| {
            Ok(match factors {
                Factors::Dense(dense) => dense.solve(direction, right),
                Factors::Sparse(sparse) => sparse.solve(direction, right),
            })
        })
    }

    /// The stationary distribution of a closed component.
    pub fn balance(&self) -> Result<Vec<f64>> {
        let iterate = |effort| match self.traps()? {
            Some(parts) => traps::balance(self.cutout(), parts, effort),
            None => Iteration::new(self.workspace(), Direction::Forward).balance(effort),
        };
        let weights = self.attempt(iterate, |factors| {
            Ok(match factors {
                Factors::Dense(dense) => dense.balance(),
                Factors::Sparse(sparse) => sparse.balance(),
            })
        });
        weights.map(normalised)
    }

    /// The diagonal of (I - Q)^-1 at the members in the places `nodes`.
    pub fn returns(&self, nodes: &[usize]) -> Result<Vec<f64>> {
        if self.favours_factors(nodes.len())? {
            self.factors()?;
        }
        let iterate = |effort| {
            if self.traps()?.is_some() {
                return Ok(None);
            }
            let iteration = Iteration::new(self.workspace(), Direction::Backward);
            let entry = |&node: &usize| {
                let unit = Vec::from_iter((0..self.nodes()).map(|other| f64::from(other == node)));
                Ok(iteration.solve(&unit, effort)?.map(|column| column[node]))
            };
            nodes.iter().map(entry).collect()
        };
        self.attempt(iterate, |factors| match factors {
            Factors::Dense(dense) => dense.returns(nodes),
            Factors::Sparse(sparse) => parallel::map(nodes, |&node| Ok(sparse.returns(node))),
        })
    }
}
