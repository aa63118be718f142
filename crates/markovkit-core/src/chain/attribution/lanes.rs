//! What removal loses, by sweeps that serve many states at a time.
//!
//! Of the walkers that enter a node, some share has already been to the removed state. That share
//! is 1 at the state's own nodes, and elsewhere the mean over the nodes that they came from. The
//! others who enter the state's nodes are there for the first time, and their prospects are lost.
//!
//! A sweep waits mostly for memory, so each node holds its shares for several states side by side.
//! The slowest error has about the shape of the walkers' ages, and is taken out after each sweep.

use std::sync::atomic::{AtomicU64, Ordering};

use fearless_simd::Simd;
use fearless_simd_macros::simd;

use super::Loss;
use crate::chain::Sparse;
use crate::chain::model::Walk;
use crate::chain::solve::System;
use crate::chain::sparse::Unsorted;
use crate::simd::vectorised;
use crate::{Error, Result, job, parallel};

/// States that are solved together.
pub(super) const LANES: usize = 16;
/// A bound on the relative error of a loss. The error itself is far smaller.
const TOLERANCE: f64 = 1e-6;
/// After this many sweeps, a solve for each state on its own is the better bet.
const MOST_SWEEPS: usize = 150;
/// The bytes that all threads together may take for their lanes.
const MOST_BYTES: usize = 2 << 30;
const ABSENT: u32 = u32::MAX;

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Lanes([f64; LANES]);

/// What every sweep reads of a node.
#[derive(Clone, Copy, Default)]
struct Node {
    /// The place of its state among those asked for.
    asked: u32,
    /// Its age less the mean of those before it: 1, but for rounding.
    ageing: f64,
    /// The walkers that go from it to nodes which a sweep has passed by then.
    backflow: f64,
}

/// What is read of a node only if its state is removed.
#[derive(Clone, Copy)]
struct Stake {
    /// How often it is entered, its moves to itself aside.
    entries: f64,
    /// The nodes that a walker has entered by then, on average.
    age: f64,
    prospects: Loss,
}

/// What a sweep finds for one state.
#[derive(Clone, Copy, Default)]
struct Finding {
    loss: Loss,
    /// How far the loss may be off for each unit by which a share is.
    exposure: f64,
    /// The ages of the walkers that reach the state for the first time.
    ages: f64,
}

/// The walk backwards in time, over the nodes that can convert.
struct Origins {
    /// For each node, the shares of its entries that come from each other one.
    sources: Sparse,
    nodes: Vec<Node>,
    stakes: Vec<Stake>,
    entries: f64,
}

/// The loss of each of `states`, or `None` for those that sweeps do not settle.
pub(super) fn losses(
    walk: &Walk<'_>,
    system: &System<'_>,
    states: &[u32],
    prospects: [&[f64]; 2],
) -> Result<Vec<Option<Loss>>> {
    let (origins, done) = (
        Origins::new(walk, system, states, prospects)?,
        AtomicU64::new(0),
    );
    let solve = |firsts: &[usize]| {
        let (mut rests, mut found) = (Vec::new(), Vec::new());
        for &first in firsts {
            found.extend(origins.solve(first as u32, &mut rests)?);
            let done = done.fetch_add(LANES as u64, Ordering::Relaxed);
            job::progress("attribution", done, Some(states.len() as u64));
        }
        Ok::<_, Error>(found)
    };
    let firsts = Vec::from_iter((0..states.len()).step_by(LANES));
    // Sweeps are given up if they fail on the first states, as they do in a chain that mixes slowly.
    let (trial, others) = firsts.split_at(firsts.len().min(2));
    let mut found = parallel::map(trial.chunks(1), solve)?.concat();
    if found.iter().flatten().count() * 2 > found.len() {
        let tasks = (MOST_BYTES / size_of::<Lanes>() / (origins.nodes.len() + 1))
            .clamp(1, parallel::threads());
        let each = others.len().div_ceil(tasks).max(1);
        found.extend(parallel::map(others.chunks(each), solve)?.concat());
    }
    found.resize(states.len(), None);
    Ok(found)
}

impl Origins {
    fn new(
        walk: &Walk<'_>,
        system: &System<'_>,
        states: &[u32],
        prospects: [&[f64]; 2],
    ) -> Result<Self> {
        let (moves, visits) = (&walk.moves, system.visits(&walk.start)?);
        let outflow = |node: usize| walk.leak[node] + moves.total_without(node, node as u32);
        let entries = Vec::from_iter((0..visits.len()).map(|node| visits[node] * outflow(node)));
        let aged_visits = system.visits(&entries)?;
        let matters = |&node: &usize| entries[node].is_normal() && prospects[0][node] > 0.0;
        let mut order = Vec::from_iter((0..visits.len()).filter(matters));
        let mut degrees = vec![0_u32; visits.len()];
        for (_, to, _) in moves.cells() {
            degrees[to as usize] += 1;
        }
        // Busy nodes stay in the cache together, and rows of one length keep branches predictable.
        parallel::sort_by(&mut order, |&one, &other| degrees[other].cmp(&degrees[one]))?;
        let mut places = vec![ABSENT; visits.len()];
        (order.iter().zip(0..)).for_each(|(&node, place)| places[node] = place);

        let lengths = order.iter().map(|&node| degrees[node] as usize);
        let mut sources = Unsorted::new(order.len(), (0..).zip(lengths));
        let mut nodes = vec![Node::default(); order.len()];
        let arrivals = moves
            .cells()
            .filter(|cell| places[cell.1 as usize] != ABSENT);
        for (step, (from, to, chance)) in arrivals.enumerate() {
            job::checkpoint_at(step)?;
            let (source, row) = (places[from as usize], places[to as usize]);
            let counts = source != ABSENT && source != row;
            let flow = f64::from(counts) * visits[from as usize] * chance;
            sources.add(row, [(source, flow / entries[to as usize])]);
            if counts && source > row {
                nodes[source as usize].backflow += flow;
            }
        }
        let sources = sources.finish()?;

        let ages = Vec::from_iter(order.iter().map(|&node| aged_visits[node] / visits[node]));
        let asked = foldhash::HashMap::from_iter(states.iter().copied().zip(0..));
        for (place, node) in nodes.iter_mut().enumerate() {
            node.asked = *asked.get(&walk.state[order[place]]).unwrap_or(&ABSENT);
            node.ageing = ages[place] - sources.dot(place, &ages);
        }
        let stake = |(&node, age): (&usize, f64)| Stake {
            entries: entries[node],
            age,
            prospects: prospects.map(|prospects| prospects[node]),
        };
        Ok(Self {
            sources,
            nodes,
            stakes: order.iter().zip(ages).map(stake).collect(),
            entries: order.iter().map(|&node| entries[node]).sum(),
        })
    }

    /// The losses of the states from place `first` on.
    fn solve(&self, first: u32, rests: &mut Vec<Lanes>) -> Result<[Option<Loss>; LANES]> {
        // A node's share is its lane of `rests`, plus its age times the lane's slope.
        rests.clear();
        rests.resize(self.nodes.len(), Lanes::default());
        let (mut slopes, mut least) = ([0.0; LANES], [f64::INFINITY; LANES]);
        let mut losses = [None; LANES];
        for _ in 0..MOST_SWEEPS {
            job::checkpoint()?;
            let (findings, [changes, pending]) = vectorised!(sweep(self, first, slopes, rests));
            for (lane, found) in findings.iter().enumerate() {
                if changes[lane] * found.exposure <= TOLERANCE * found.loss[0] {
                    losses[lane] = Some(found.loss.map(|loss| loss.max(0.0)));
                }
                // Sweeps alone always converge, so a slope changes only while that helps.
                if changes[lane] < least[lane] {
                    least[lane] = changes[lane];
                    slopes[lane] += pending[lane] / (self.entries + found.ages.max(0.0));
                }
            }
            if !losses.contains(&None) {
                break;
            }
        }
        Ok(losses)
    }
}

/// Gives each lane's finding, its largest change, and the walkers that it has yet to pass on.
#[simd]
fn sweep<S: Simd>(
    _: S,
    origins: &Origins,
    first: u32,
    slopes: [f64; LANES],
    rests: &mut [Lanes],
) -> ([Finding; LANES], [[f64; LANES]; 2]) {
    let mut findings = [Finding::default(); LANES];
    let (mut changes, mut pending) = ([0.0; LANES], [0.0; LANES]);
    for (place, node) in origins.nodes.iter().enumerate() {
        let mut sums = [0.0; LANES];
        for lane in 0..LANES {
            sums[lane] = -slopes[lane] * node.ageing;
        }
        for (source, share) in origins.sources.row(place) {
            let Lanes(others) = &rests[source as usize];
            for lane in 0..LANES {
                sums[lane] += share * others[lane];
            }
        }
        let Lanes(old) = std::mem::replace(&mut rests[place], Lanes(sums));
        let lane = node.asked.wrapping_sub(first) as usize;
        if lane < LANES {
            let (stake, found) = (&origins.stakes[place], &mut findings[lane]);
            let whole = 1.0 - slopes[lane] * stake.age;
            let new = stake.entries * (whole - std::mem::replace(&mut rests[place].0[lane], whole));
            (0..2).for_each(|of| found.loss[of] += new * stake.prospects[of]);
            found.exposure += stake.entries * stake.age * stake.prospects[0];
            found.ages += new * stake.age;
        }
        let Lanes(new) = &rests[place];
        for lane in 0..LANES {
            let change = new[lane] - old[lane];
            pending[lane] += change * node.backflow;
            changes[lane] = if change.abs() > changes[lane] {
                change.abs()
            } else {
                changes[lane]
            };
        }
    }
    (findings, [changes, pending])
}
