//! Which nodes of a chain can reach each other.

use super::Sparse;

const UNSET: u32 = u32::MAX;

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
    pub fn new(graph: &Sparse) -> Self {
        Self::over(graph, |_, _| true)
    }

    /// The components over the edges for which `counts(from, value)` holds.
    ///
    /// This is Tarjan's search, with its own stack: a chain may be a line of a million nodes.
    pub fn over(graph: &Sparse, counts: impl Fn(usize, f64) -> bool) -> Self {
        let nodes = graph.rows();
        // A node's number in the search while it is open; UNSET - 1 once it has a component.
        let mut rank = vec![UNSET; nodes];
        let mut of = vec![UNSET; nodes];
        let (mut open, mut path, mut bounds) = (Vec::new(), Vec::new(), vec![0]);
        let mut unseen = nodes;
        for root in 0..nodes {
            let mut entered = (rank[root] == UNSET).then_some(root);
            loop {
                if let Some(node) = entered.take() {
                    (rank[node], unseen) = (open.len() as u32, unseen - 1);
                    path.push((node, rank[node], graph.row(node)));
                    open.push(node);
                }
                let Some((node, lowest, edges)) = path.last_mut() else {
                    break;
                };
                // Further edges can tell nothing once they lead neither to a new node nor lower.
                while entered.is_none()
                    && (unseen > 0 || *lowest > 0)
                    && let Some((next, value)) = edges.next()
                {
                    if counts(*node, value) {
                        *lowest = rank[next as usize].min(*lowest);
                        entered = (rank[next as usize] == UNSET).then_some(next as usize);
                    }
                }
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
        let (mut members, mut next, mut place) = (rank, bounds.clone(), Vec::with_capacity(nodes));
        for (node, component) in (0..).zip(of.iter().map(|&component| component as usize)) {
            members[next[component]] = node;
            place.push((next[component] - bounds[component]) as u32);
            next[component] += 1;
        }
        Self {
            of,
            place,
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
