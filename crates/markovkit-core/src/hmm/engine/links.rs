//! The transitions in every form that a recursion needs, each made at its first use.

use std::sync::OnceLock;

use super::exact::Arrivals;
use super::scaled::{MIXING, floored};
use super::sweep::Matrix;
use crate::hmm::Transitions;

#[derive(Debug, Clone)]
pub(in crate::hmm) struct Links {
    /// The probabilities, raised to the floor of scaled arithmetic.
    pub(super) floored: Transitions,
    /// Whether every state leads to every other, and none too rarely.
    pub(super) mixing: bool,
    pub(super) forward: Matrix,
    backward: OnceLock<Matrix>,
    logs: OnceLock<LogLinks>,
    arrivals: OnceLock<Arrivals>,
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
            forward: Matrix::new(&floored, false, 0.0),
            floored,
            backward: OnceLock::new(),
            logs: OnceLock::new(),
            arrivals: OnceLock::new(),
        }
    }

    pub(super) fn backward(&self) -> &Matrix {
        self.backward
            .get_or_init(|| Matrix::new(&self.floored, true, 0.0))
    }

    pub(super) fn arrivals(&self, transitions: &Transitions) -> &Arrivals {
        self.arrivals.get_or_init(|| Arrivals::new(transitions))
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
