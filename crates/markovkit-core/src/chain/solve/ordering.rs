//! An order of elimination that keeps the factors sparse.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::sparse::SymbolicSparseColMatRef;
use faer::sparse::linalg::amd;

use crate::chain::Sparse;
use crate::{Result, parallel};

/// The most cells that either factor may have, and the most multiplications to find them.
const MOST_CELLS: f64 = 8e7;
const MOST_WORK: f64 = 5e11;
/// A matrix whose moves span no more nodes than this needs no better order than its own.
const NARROW_BAND: u32 = 16;

/// The nodes in the order in which they are taken out, and each one's place in it.
pub(super) struct Plan {
    pub order: Vec<u32>,
    pub place: Vec<u32>,
    /// The multiplications that it takes.
    pub cost: f64,
}

impl Plan {
    /// Orders by approximate minimum degree. `None` if even that is too costly.
    pub fn new(moves: &Sparse) -> Result<Option<Self>> {
        let nodes = moves.rows();
        let mut order = Vec::from_iter(0..nodes as u32);
        let mut place = order.clone();
        if moves
            .cells()
            .all(|(from, to, _)| from.abs_diff(to) <= NARROW_BAND)
        {
            let cost = moves.stored() as f64;
            return Ok(Some(Self { order, place, cost }));
        }
        let ends = (0..nodes).map(|node| moves.span(node).end as u32);
        let offsets: Vec<u32> = std::iter::once(0).chain(ends).collect();
        let columns: Vec<u32> = moves.cells().map(|cell| cell.1).collect();
        parallel::detached(move || {
            let pattern =
                SymbolicSparseColMatRef::new_checked(nodes, nodes, &offsets, None, &columns);
            let mut scratch =
                MemBuffer::try_new(amd::order_scratch::<u32>(nodes, columns.len())).ok()?;
            let (control, stack) = (amd::Control::default(), MemStack::new(&mut scratch));
            let work = amd::order(&mut order, &mut place, pattern, control, stack).ok()?;
            let cost = work.n_mult_subs_lu;
            (work.n_div <= MOST_CELLS && cost <= MOST_WORK).then_some(Self { order, place, cost })
        })
    }
}
