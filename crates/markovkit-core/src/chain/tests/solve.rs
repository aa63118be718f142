//! Each method of solving, against dense algebra and closed forms.

use proptest::prelude::*;
use rand::RngExt;

use super::assert_close;
use crate::chain::solve::{System, normalised};
use crate::chain::{Sparse, stationary};
use crate::{linalg, random};

/// Rows of `weights` scaled to sum to 1 with their `leak`.
fn stochastic(weights: &Sparse, leak: f64) -> Sparse {
    let scale = |(from, to, weight): (u32, u32, f64)| {
        let total = weights.total(from as usize);
        (from, to, weight / total * (1.0 - leak))
    };
    Sparse::from_cells(weights.rows(), weights.cells().map(scale))
}

/// A ring with `degree` further random edges from each node.
fn tangle(nodes: u32, degree: u32, seed: u64) -> Vec<(u32, u32, f64)> {
    let mut rng = random::stream(seed, 0);
    let mut cells = Vec::from_iter((0..nodes).map(|node| (node, (node + 1) % nodes, 0.5)));
    for edge in 0..nodes * degree {
        cells.push((edge / degree, rng.random_range(0..nodes), rng.random()));
    }
    cells
}

fn grid(side: u32) -> Vec<(u32, u32, f64)> {
    let across = (0..side * side).filter(|node| (node + 1) % side != 0);
    let across = across.map(|node| (node, node + 1, 1.0));
    let down = (side..side * side).map(|node| (node - side, node, 2.0));
    across.chain(down).collect()
}

/// The walk on an undirected graph, whose stationary shares go by each node's total weight.
fn reversible(nodes: usize, edges: &[(u32, u32, f64)]) -> (Sparse, Vec<f64>) {
    let both =
        (edges.iter()).flat_map(|&(from, to, weight)| [(from, to, weight), (to, from, weight)]);
    let weights = Sparse::from_cells(nodes, both);
    let totals = (0..nodes).map(|node| weights.total(node)).collect();
    (stochastic(&weights, 0.0), normalised(totals))
}

fn long_run(moves: &Sparse) -> Vec<f64> {
    let nodes = moves.rows();
    let no_leak = vec![0.0; nodes];
    let system = System::new(moves, &no_leak).unwrap();
    normalised(system.long_run(&vec![1.0; nodes]).unwrap())
}

fn assert_matches_the_inverse(moves: &Sparse, tolerance: f64) {
    let nodes = moves.rows();
    let identity =
        Vec::from_iter((0..nodes * nodes).map(|cell| f64::from(cell % (nodes + 1) == 0)));
    let mut matrix = identity.clone();
    for (from, to, chance) in moves.cells() {
        matrix[from as usize * nodes + to as usize] -= chance;
    }
    let inverse = linalg::solve(&matrix, &identity, nodes).unwrap();
    let leak = Vec::from_iter((0..nodes).map(|node| 1.0 - moves.total(node)));
    let system = System::new(moves, &leak).unwrap();
    let vector = Vec::from_iter((0..nodes).map(|node| 1.0 + (node % 7) as f64));
    let product = |row: usize, column: usize| {
        let entry = |node| {
            (0..nodes)
                .map(|k| inverse[node * row + k * column] * vector[k])
                .sum()
        };
        Vec::from_iter((0..nodes).map(entry))
    };
    assert_close(
        &system.expected(&vector).unwrap(),
        &product(nodes, 1),
        tolerance,
    );
    assert_close(
        &system.visits(&vector).unwrap(),
        &product(1, nodes),
        tolerance,
    );
    for step in [nodes.div_ceil(9), 1] {
        let asked = Vec::from_iter((0..nodes as u32).rev().step_by(step));
        let diagonal = Vec::from_iter(
            asked
                .iter()
                .map(|&node| inverse[node as usize * (nodes + 1)]),
        );
        assert_close(&system.returns(&asked).unwrap(), &diagonal, tolerance);
    }
}

proptest! {
    #![proptest_config(super::seeded())]

    #[test]
    fn small_reducible_systems_match_the_inverse(
        nodes in 1..60_u32,
        edges in prop::collection::vec((0..60_u32, 0..60_u32, 0.01..1.0), 0..150),
    ) {
        let cells = edges.iter().map(|&(from, to, weight)| (from % nodes, to % nodes, weight));
        let weights = Sparse::from_cells(nodes as usize, cells);
        assert_matches_the_inverse(&stochastic(&weights, 0.05), 1e-11);
    }
}

#[test]
fn iteration_and_both_factorisations_match_the_inverse() {
    for (nodes, cells) in [
        (700, tangle(700, 3, 1)),
        (120, tangle(120, 3, 2)),
        (200, tangle(200, 2000, 2)),
        // One large component among small ones, and two that are each under half.
        (
            700,
            tangle(700, 3, 7)
                .into_iter()
                .filter(|cell| cell.0 % 50 != 0)
                .collect(),
        ),
        (
            700,
            tangle(700, 6, 8)
                .into_iter()
                .filter(|cell| cell.0 / 300 <= cell.1 / 300)
                .collect(),
        ),
        (
            600,
            Vec::from_iter((0..600_u32).flat_map(|node| {
                (node.saturating_sub(3)..600.min(node + 5)).map(move |next| (node, next, 1.0))
            })),
        ),
        (900, tangle(900, 0, 3)),
        (1024, reversible(1024, &grid(32)).0.cells().collect()),
    ] {
        let weights = Sparse::from_cells(nodes, cells.into_iter());
        assert_matches_the_inverse(&stochastic(&weights, 0.01), 1e-8);
    }
}

#[test]
fn a_system_swept_in_stages_satisfies_its_equations() {
    let moves = stochastic(
        &Sparse::from_cells(30_000, tangle(30_000, 7, 3).into_iter()),
        0.1,
    );
    let (leak, given) = (
        vec![0.1; 30_000],
        Vec::from_iter((0..30_000).map(|node| f64::from(node % 7 + 1))),
    );
    let system = System::new(&moves, &leak).unwrap();
    for (matrix, solution) in [
        (&moves, system.expected(&given)),
        (&moves.transposed(), system.visits(&given)),
    ] {
        let solution = solution.unwrap();
        let again = (0..30_000).map(|node| given[node] + matrix.dot(node, &solution));
        assert_close(&Vec::from_iter(again), &solution, 1e-11);
    }
}

#[test]
fn walks_on_graphs_settle_by_weight() {
    for (nodes, edges) in [
        (20_000, tangle(20_000, 2, 4)),
        (20_000, tangle(20_000, 5, 4)),
        (6400, grid(80)),
    ] {
        let (moves, expected) = reversible(nodes, &edges);
        assert_close(&long_run(&moves), &expected, 1e-9);
    }
}

#[test]
fn nearly_separate_clusters_keep_their_weights_at_any_size() {
    for size in [20, 400, 15_000] {
        let mut edges = tangle(size, 6, 5);
        let heavier = tangle(size, 6, 6).into_iter();
        edges.extend(heavier.map(|(from, to, weight)| (from + size, to + size, 5.0 * weight)));
        edges.push((3, size + 7, 1e-12));
        let (moves, expected) = reversible(2 * size as usize, &edges);
        assert_close(&long_run(&moves), &expected, 1e-9);
    }
}

#[test]
fn a_long_line_with_a_drift_neither_overflows_nor_recurses() {
    let nodes = 500_000;
    for (up, peak, next) in [(0.2, 0, 1), (0.8, nodes - 1, nodes - 2)] {
        let steps = |node: u32| {
            let (below, above) = (node.saturating_sub(1), (node + 1).min(nodes as u32 - 1));
            [(node, below, 1.0 - up), (node, above, up)]
        };
        let shares = long_run(&Sparse::from_cells(
            nodes,
            (0..nodes as u32).flat_map(steps),
        ));
        assert_close(&[shares[peak], shares[next]], &[0.75, 0.1875], 1e-12);
        assert!(shares.iter().all(|&share| share >= 0.0));
    }
}

#[test]
fn closed_classes_are_weighted_by_the_start() {
    #[rustfmt::skip]
    let transitions = [
        0.2, 0.2, 0.0, 0.6,
        0.0, 0.0, 1.0, 0.0,
        0.0, 1.0, 0.0, 0.0,
        0.0, 0.0, 0.0, 1.0,
    ];
    let shares = stationary(&Sparse::from_dense(&transitions, 4), &[1.0, 0.0, 0.0, 0.0]).unwrap();
    assert_close(&shares, &[0.0, 0.125, 0.125, 0.75], 1e-14);
}

#[test]
fn tiny_probabilities_keep_their_digits() {
    let transitions = [1.0 - 1e-12, 1e-12, 3e-17, 1.0];
    let shares = stationary(&Sparse::from_dense(&transitions, 2), &[0.5, 0.5]).unwrap();
    assert_close(&shares, &[3e-5 / (1.0 + 3e-5), 1.0 / (1.0 + 3e-5)], 1e-14);
}

#[test]
fn a_barrier_of_many_likely_steps_is_not_taken_for_convergence() {
    // Two dense wells, joined by a ridge whose every step down is a thousand times its step up.
    let mut edges = tangle(200, 20, 9);
    let heavier = tangle(200, 20, 10).into_iter();
    edges.extend(heavier.map(|(from, to, weight)| (from + 200, to + 200, 5.0 * weight)));
    let ridge = [0, 400, 401, 402, 403, 404, 405, 406, 407, 200];
    for (step, pair) in (0..).zip(ridge.windows(2)) {
        edges.push((pair[0], pair[1], 1e-3_f64.powi(5 - i32::abs(step - 4))));
    }
    let (moves, expected) = reversible(408, &edges);
    assert_close(&long_run(&moves), &expected, 1e-9);
}
