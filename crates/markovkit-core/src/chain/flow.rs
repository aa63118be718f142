//! How sequences spread over their first steps.

use std::collections::BTreeMap;

use super::Chain;
use crate::{Result, job};

/// Where sequences are at one step.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stop {
    /// In one of the step's likeliest states.
    State(u32),
    /// In any other state.
    Elsewhere,
    /// They have ended.
    Ended,
}

/// The share of all sequences that goes from one stop to one at the next step.
pub type Flows = BTreeMap<(Stop, Stop), f64>;

impl Chain {
    /// The flows out of each of the first `steps` steps, between each one's `top` likeliest states.
    pub fn flow(&self, steps: usize, top: usize) -> Result<Vec<Flows>> {
        let walk = self.journey()?;
        let stops = |shares: &[f64]| {
            let by_state = self.counts.by_state(|node| shares[node]);
            let mut likeliest =
                Vec::from_iter((0..by_state.len()).filter(|&state| by_state[state] > 0.0));
            likeliest.sort_by(|&one, &other| by_state[other].total_cmp(&by_state[one]));
            let mut stops = vec![Stop::Elsewhere; by_state.len()];
            (likeliest.into_iter().take(top))
                .for_each(|state| stops[state] = Stop::State(state as u32));
            move |state: u32| stops[state as usize]
        };
        let mut shares = walk.start.clone();
        let step = |_| {
            job::checkpoint()?;
            let mut next = vec![0.0; shares.len()];
            let occupied = || (0..shares.len()).filter(|&node| shares[node] > 0.0);
            occupied().for_each(|node| walk.moves.spread(node, shares[node], &mut next));
            let (here, there, mut flows) = (stops(&shares), stops(&next), Flows::new());
            for node in occupied() {
                job::checkpoint_at(node)?;
                let moves = walk
                    .moves
                    .row(node)
                    .map(|(to, chance)| (there(walk.state[to as usize]), chance));
                for (to, chance) in moves
                    .chain([(Stop::Ended, walk.leak[node])])
                    .filter(|way| way.1 > 0.0)
                {
                    *flows.entry((here(walk.state[node]), to)).or_default() +=
                        shares[node] * chance;
                }
            }
            shares = next;
            Ok(flows)
        };
        (0..steps).map(step).collect()
    }
}
