//! The transitions in every form that a recursion needs, each made at its first use.

use std::sync::OnceLock;

use super::scaled::floored;
use super::sweep::Matrix;
use crate::hmm::Transitions;

#[derive(Debug, Clone)]
pub(in crate::hmm) struct Links {
    /// The probabilities, raised to the floor of scaled arithmetic.
    pub(super) floored: Transitions,
    pub(super) forward: Matrix,
    backward: OnceLock<Matrix>,
    logs: OnceLock<LogLinks>,
}

/// The logarithms of the transitions.
#[derive(Debug, Clone)]
pub(super) struct LogLinks {
    pub outgoing: Transitions,
    pub incoming: Transitions,
    pub forward: Matrix,
    pub backward: Matrix,
}

impl Links {
    pub fn new(transitions: &Transitions) -> Self {
        let floored = transitions.map(floored);
        Self {
            forward: Matrix::new(&floored, false, 0.0),
            floored,
            backward: OnceLock::new(),
            logs: OnceLock::new(),
        }
    }

    pub(super) fn backward(&self) -> &Matrix {
        self.backward
            .get_or_init(|| Matrix::new(&self.floored, true, 0.0))
    }

    pub(super) fn logs(&self, transitions: &Transitions) -> &LogLinks {
        self.logs.get_or_init(|| {
            let outgoing = transitions.map(f64::ln);
            LogLinks {
                incoming: outgoing.transposed(),
                forward: Matrix::new(&outgoing, false, f64::NEG_INFINITY),
                backward: Matrix::new(&outgoing, true, f64::NEG_INFINITY),
                outgoing,
            }
        })
    }
}
