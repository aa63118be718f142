//! The transitions in every form that a recursion needs, each made at its first use.

use std::sync::OnceLock;

use super::moves::Moves;
use super::scaled::{MIXING, floored};
use super::sweep::Matrix;
use crate::hmm::Transitions;

#[derive(Debug, Clone)]
pub(in crate::hmm) struct Links {
    /// The probabilities, raised to the floor of scaled arithmetic.
    pub(super) floored: Transitions,
    /// Whether every state leads to every other, and none too rarely.
    pub(super) mixing: bool,
    /// Whether some belief is all but sure to fade beyond what scaled arithmetic can hold.
    pub(super) fading: bool,
    pub(super) forward: Matrix,
    backward: OnceLock<Matrix>,
    logs: OnceLock<LogLinks>,
    arrivals: OnceLock<Vec<Vec<Moves>>>,
    departures: OnceLock<Vec<Vec<Moves>>>,
}

/// The logarithms of the transitions.
#[derive(Debug, Clone)]
pub(super) struct LogLinks {
    /// Each state's move to itself, if states mostly last; otherwise empty.
    pub staying: Vec<f64>,

    pub incoming: Transitions,
    pub forward: Matrix,
    pub backward: Matrix,
}

impl Links {
    pub fn new(transitions: &Transitions) -> Self {
        let floored = transitions.map(floored);
        Self {
            mixing: floored.is_complete() && floored.values().iter().all(|value| *value >= MIXING),
            fading: !floored.is_complete() && has_remote_state(&floored),
            forward: Matrix::new(&floored, false, 0.0),
            floored,
            backward: OnceLock::new(),
            logs: OnceLock::new(),
            arrivals: OnceLock::new(),
            departures: OnceLock::new(),
        }
    }

    pub(super) fn backward(&self) -> &Matrix {
        self.backward
            .get_or_init(|| Matrix::new(&self.floored, true, 0.0))
    }

    pub(super) fn arrivals(&self, transitions: &Transitions) -> &[Vec<Moves>] {
        self.arrivals.get_or_init(|| Moves::of(transitions, false))
    }

    pub(super) fn departures(&self, transitions: &Transitions) -> &[Vec<Moves>] {
        self.departures.get_or_init(|| Moves::of(transitions, true))
    }

    pub(super) fn logs(&self, transitions: &Transitions) -> &LogLinks {
        self.logs.get_or_init(|| {
            let outgoing = transitions.map(f64::ln);
            let stay = |state| transitions.0.get(state, state as u32);
            let staying: Vec<_> = (0..transitions.states()).map(stay).collect();
            let lasting = staying.iter().sum::<f64>() > 0.7 * staying.len() as f64;
            LogLinks {
                staying: staying
                    .iter()
                    .filter(|_| lasting)
                    .map(|stay| stay.ln())
                    .collect(),
                incoming: outgoing.transposed(),
                forward: Matrix::new(&outgoing, false, f64::NEG_INFINITY),
                backward: Matrix::new(&outgoing, true, f64::NEG_INFINITY),
            }
        })
    }
}

/// Whether a state can be entered, but from two others at most, and from under half of them.
fn has_remote_state(transitions: &Transitions) -> bool {
    let mut others = vec![None; transitions.states()];
    for (from, to, _) in transitions.entries() {
        *others[to].get_or_insert(0) += usize::from(from != to);
    }
    let remote = |count: &usize| *count <= 2 && 2 * count + 1 < transitions.states();
    others.iter().flatten().any(remote)
}
