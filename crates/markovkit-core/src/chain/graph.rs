//! Which nodes of a chain can reach each other.

use super::Sparse;

const UNSET: u32 = u32::MAX;

/// The strongly connected components of a graph. Edges never lead to a later component.
pub(super) struct Components {
    /// Each node's component.
    pub of: Vec<u32>,
    members: Vec<u32>,
    bounds: Vec<usize>,
}

impl Components {
    /// Tarjan's search, with its own stack: a chain may be a line of a million nodes.
    pub fn new(graph: &Sparse) -> Self {
        let nodes = graph.rows();
        // A node's number in the search while it is open; UNSET - 1 once it has a component.
        let mut rank = vec![UNSET; nodes];
        let mut of = vec![UNSET; nodes];
        let (mut open, mut path, mut bounds) = (Vec::new(), Vec::new(), vec![0]);
        for root in 0..nodes {
            let mut entered = (rank[root] == UNSET).then_some(root);
            loop {
                if let Some(node) = entered.take() {
                    rank[node] = open.len() as u32;
                    path.push((node, rank[node], graph.columns(node).iter()));
                    open.push(node);
                }
                let Some((node, lowest, edges)) = path.last_mut() else {
                    break;
                };
                entered = edges.map(|&next| next as usize).find(|&next| {
                    *lowest = rank[next].min(*lowest);
                    rank[next] == UNSET
                });
                if entered.is_some() {
                    continue;
                }
                let (node, lowest) = (*node, *lowest);
                path.pop();
                if lowest == rank[node] {
                    let component = bounds.len() - 1;
                    bounds.push(bounds[component] + open.len() - lowest as usize);
                    for member in open.drain(lowest as usize..) {
                        (rank[member], of[member]) = (UNSET - 1, component as u32);
                    }
                } else if let Some(parent) = path.last_mut() {
                    parent.1 = parent.1.min(lowest);
                }
            }
        }
        let (mut members, mut next) = (rank, bounds.clone());
        for (node, &component) in (0..).zip(&of) {
            members[next[component as usize]] = node;
            next[component as usize] += 1;
        }
        Self {
            of,
            members,
            bounds,
        }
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

fn common_divisor(mut one: u32, mut other: u32) -> u32 {
    while other != 0 {
        (one, other) = (other, one % other);
    }
    one
}

/// Whether it takes many steps to get from the busiest node of a connected graph to half of the
/// others. Such graphs (lines, bands, grids) mix slowly, but factorise with little fill.
pub(super) fn is_elongated(graph: &Sparse) -> bool {
    let nodes = graph.rows();
    let busiest = (0..nodes).max_by_key(|&node| graph.columns(node).len());
    let mut queue = Vec::from_iter(busiest);
    let mut seen = vec![false; nodes];
    let mut done = 0;
    for _ in 0..2 * nodes.ilog2() {
        for place in std::mem::replace(&mut done, queue.len())..done {
            for &next in graph.columns(queue[place]) {
                if !std::mem::replace(&mut seen[next as usize], true) {
                    queue.push(next as usize);
                }
            }
            if queue.len() * 2 > nodes {
                return false;
            }
        }
    }
    true
}
