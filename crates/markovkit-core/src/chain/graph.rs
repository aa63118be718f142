//! Which nodes of a chain can reach each other.

use super::Sparse;
use super::sparse::both;
use crate::{Result, job};

const UNSET: u32 = u32::MAX;
/// The rank of a node that has its component.
const PLACED: u32 = UNSET - 1;
/// Passes over the rows that may go into finding who reaches whom, before a search does it.
const PASSES: usize = 8;

/// The strongly connected components of a graph. Edges never lead to a later component.
pub(super) struct Components {
    /// Each node's component.
    pub of: Vec<u32>,
    /// Each node's place among the members of its component.
    pub place: Vec<u32>,
    members: Vec<u32>,
    bounds: Vec<usize>,
}

impl Components {
    pub fn new(graph: &Sparse) -> Result<Self> {
        Self::over(graph, |_, _| true)
    }

    /// The components over the edges for which `counts(from, value)` holds.
    ///
    /// Most chains have one giant component, which a few passes in the order of memory find far
    /// sooner than a search does. The search is left with the nodes after it and before it.
    pub fn over(graph: &Sparse, counts: impl Fn(usize, f64) -> bool + Sync) -> Result<Self> {
        let nodes = graph.rows();
        let mut search = Search {
            rank: vec![UNSET; nodes],
            of: vec![UNSET; nodes],
            bounds: vec![0],
            unseen: nodes,
        };
        if let Some(hub) = (0..nodes).max_by_key(|&node| graph.span(node).len()) {
            let mut reaches = vec![false; nodes];
            reaches[hub] = true;
            let (reached, is_complete) = both(
                graph.stored(),
                || descendants(graph, hub, &counts),
                || mark_ancestors(graph, &mut reaches, &counts),
            );
            if let (Some(reached), true) = (reached?, is_complete?) {
                let reached = (0..nodes).filter(|&node| reached[node]);
                search.run(
                    graph,
                    reached.clone().filter(|&node| !reaches[node]),
                    &counts,
                )?;
                search.unseen -= search.place(reached.filter(|&node| reaches[node]));
            }
        }
        search.run(graph, 0..nodes, &counts)?;
        let Search {
            rank, of, bounds, ..
        } = search;
        let (mut members, mut next, mut place) = (rank, bounds.clone(), Vec::with_capacity(nodes));
        for (node, component) in (0..).zip(of.iter().map(|&component| component as usize)) {
            members[next[component]] = node;
            place.push((next[component] - bounds[component]) as u32);
            next[component] += 1;
        }
        Ok(Self {
            of,
            place,
            members,
            bounds,
        })
    }

    pub fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    /// A component's nodes, ascending.
    pub fn members(&self, component: usize) -> &[u32] {
        &self.members[self.bounds[component]..self.bounds[component + 1]]
    }

    /// The edges that leave a component, as `(from, to)`.
    pub fn exits<'a>(
        &'a self,
        graph: &'a Sparse,
        component: usize,
    ) -> impl Iterator<Item = (u32, u32)> + 'a {
        let edges = |&from: &u32| (graph.columns(from as usize).iter()).map(move |&to| (from, to));
        let all = self.members(component).iter().flat_map(edges);
        all.filter(move |&(_, to)| self.of[to as usize] as usize != component)
    }

    /// Each component's period: the greatest common divisor of the lengths of its cycles, or
    /// zero if it has none.
    pub fn periods(&self, graph: &Sparse) -> Vec<u32> {
        let mut depth = vec![UNSET; graph.rows()];
        let mut queue = std::collections::VecDeque::new();
        let period = |component: usize| {
            let root = self.members(component)[0] as usize;
            depth[root] = 0;
            queue.push_back(root);
            let mut period = 0;
            while let Some(node) = queue.pop_front() {
                let edges = graph.columns(node).iter().map(|&next| next as usize);
                for next in edges.filter(|&next| self.of[next] as usize == component) {
                    if depth[next] == UNSET {
                        depth[next] = depth[node] + 1;
                        queue.push_back(next);
                    } else if period != 1 {
                        period = common_divisor(period, depth[node] + 1 - depth[next]);
                    }
                }
            }
            period
        };
        (0..self.len()).map(period).collect()
    }
}

/// Tarjan's search, with its own stack: a chain may be a line of a million nodes.
struct Search {
    /// A node's number in the search while it is open.
    rank: Vec<u32>,
    of: Vec<u32>,
    bounds: Vec<usize>,
    unseen: usize,
}

impl Search {
    /// Makes `members` the next component, and says how many they are.
    fn place(&mut self, members: impl Iterator<Item = usize>) -> usize {
        let (component, mut size) = (self.bounds.len() - 1, 0);
        for member in members {
            (self.rank[member], self.of[member]) = (PLACED, component as u32);
            size += 1;
        }
        self.bounds.push(self.bounds[component] + size);
        size
    }

    /// Places all nodes that can be reached from `roots`.
    fn run(
        &mut self,
        graph: &Sparse,
        roots: impl Iterator<Item = usize>,
        counts: impl Fn(usize, f64) -> bool,
    ) -> Result<()> {
        let (mut open, mut path) = (Vec::new(), Vec::new());
        for root in roots {
            let mut entered = (self.rank[root] == UNSET).then_some(root);
            loop {
                if let Some(node) = entered.take() {
                    (self.rank[node], self.unseen) = (open.len() as u32, self.unseen - 1);
                    path.push((node, self.rank[node], graph.row(node)));
                    open.push(node);
                    job::checkpoint_at(self.unseen)?;
                }
                let Some((node, lowest, edges)) = path.last_mut() else {
                    break;
                };
                // Further edges can tell nothing once they lead neither to a new node nor lower.
                while entered.is_none()
                    && (self.unseen > 0 || *lowest > 0)
                    && let Some((next, value)) = edges.next()
                {
                    if counts(*node, value) {
                        *lowest = self.rank[next as usize].min(*lowest);
                        entered = (self.rank[next as usize] == UNSET).then_some(next as usize);
                    }
                }
                if entered.is_some() {
                    continue;
                }
                let (node, lowest) = (*node, *lowest);
                path.pop();
                if lowest == self.rank[node] {
                    self.place(open.drain(lowest as usize..));
                } else if let Some(parent) = path.last_mut() {
                    parent.1 = parent.1.min(lowest);
                }
            }
        }
        Ok(())
    }
}

/// Passes up and down the nodes until `visit` changes none, and says whether it came to that.
fn settles(nodes: usize, mut visit: impl FnMut(usize) -> bool) -> Result<bool> {
    for pass in 0..PASSES {
        job::checkpoint()?;
        let node = |step| {
            if pass % 2 == 0 {
                step
            } else {
                nodes - 1 - step
            }
        };
        if !(0..nodes).fold(false, |changed, step| changed | visit(node(step))) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Marks nodes that reach a marked one, and says whether a few passes have found them all.
pub(super) fn mark_ancestors(
    graph: &Sparse,
    marks: &mut [bool],
    counts: impl Fn(usize, f64) -> bool,
) -> Result<bool> {
    settles(marks.len(), |node| {
        let leads_on = |(next, value): (u32, f64)| marks[next as usize] && counts(node, value);
        let is_new = !marks[node] && graph.row(node).any(leads_on);
        marks[node] |= is_new;
        is_new
    })
}

/// Which nodes `root` reaches, if a few passes can tell.
fn descendants(
    graph: &Sparse,
    root: usize,
    counts: impl Fn(usize, f64) -> bool,
) -> Result<Option<Vec<bool>>> {
    let nodes = graph.rows();
    let (mut reached, mut followed, mut left) = (vec![false; nodes], vec![false; nodes], nodes - 1);
    reached[root] = true;
    let is_complete = settles(nodes, |node| {
        let is_due = left > 0 && reached[node] && !std::mem::replace(&mut followed[node], true);
        if is_due {
            for (next, _) in graph.row(node).filter(|edge| counts(node, edge.1)) {
                left -= usize::from(!std::mem::replace(&mut reached[next as usize], true));
            }
        }
        is_due
    })?;
    Ok(is_complete.then_some(reached))
}

fn common_divisor(mut one: u32, mut other: u32) -> u32 {
    while other != 0 {
        (one, other) = (other, one % other);
    }
    one
}
