//! Where finished sequences go: into counts, or into a list to be scored.

use markovkit_core::chain::{Credit, Tally};
use markovkit_io::NO_LABEL;

/// How often one sequence of states was seen, by how it ended.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Outcome {
    /// The times it ended without converting.
    pub exits: f64,
    pub converted: Credit,
    /// Whether its last state is a goal.
    pub at_goal: bool,
}

impl Outcome {
    /// Seen once, and no conversion.
    pub const LEFT: Self = Self {
        exits: 1.0,
        converted: Credit {
            conversions: 0.0,
            value: 0.0,
        },
        at_goal: false,
    };

    /// Seen `conversions` times, up to a goal.
    pub fn at_goal(conversions: f64, value: f64) -> Self {
        Self {
            exits: 0.0,
            converted: Credit { conversions, value },
            at_goal: true,
        }
    }

    pub fn weight(&self) -> f64 {
        self.exits + self.converted.conversions
    }
}

/// Where a sequence began.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Origin {
    /// Among all rows of the data.
    pub row: u64,
    /// As in an event.
    pub time: i64,
}

/// Sequences, one after another.
#[derive(Default)]
pub(crate) struct Sequences {
    states: Vec<u32>,
    ends: Vec<usize>,

    pub origins: Vec<Origin>,
}

impl Sequences {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn states(&self, index: usize) -> &[u32] {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.states[start..self.ends[index]]
    }

    pub fn push(&mut self, states: &[u32], origin: Origin) {
        self.states.extend_from_slice(states);
        self.close(origin);
    }

    fn close(&mut self, origin: Origin) {
        self.ends.push(self.states.len());
        self.origins.push(origin);
    }
}

/// Sequences, each with how often it was seen and how it ended.
#[derive(Default)]
pub(crate) struct Outcomes {
    pub sequences: Sequences,
    outcomes: Vec<Outcome>,
}

impl Outcomes {
    fn close(&mut self, outcome: Outcome, origin: Origin) {
        self.sequences.close(origin);
        self.outcomes.push(outcome);
    }

    /// Adds what one row holds, cut after each goal and at each empty cell between two states.
    pub fn push_row(&mut self, cells: &[u32], outcome: Outcome, row: usize, cuts: &Cuts) {
        let origin = Origin {
            row: row as u64,
            time: 0,
        };
        let cells = &cells[..cells
            .iter()
            .rposition(|&cell| cell != NO_LABEL)
            .map_or(0, |last| last + 1)];
        let (mut previous, mut start) = (NO_LABEL, self.sequences.states.len());
        for &state in cells {
            if state == std::mem::replace(&mut previous, state) && cuts.collapse_repeats {
                continue;
            }
            let ending = if state == NO_LABEL {
                Outcome {
                    exits: outcome.weight(),
                    ..Outcome::default()
                }
            } else {
                self.sequences.states.push(state);
                if !cuts.goals.contains(&state) {
                    continue;
                }
                Outcome::at_goal(outcome.weight(), outcome.weight())
            };
            if self.sequences.states.len()
                > std::mem::replace(&mut start, self.sequences.states.len())
            {
                self.close(ending, origin);
            }
        }
        if self.sequences.states.len() > start {
            self.close(outcome, origin);
        }
    }
}

/// What ends a sequence early or shortens it.
pub(crate) struct Cuts {
    pub goals: Vec<u32>,
    pub collapse_repeats: bool,
}

impl Cuts {
    pub fn are_none(&self) -> bool {
        self.goals.is_empty() && !self.collapse_repeats
    }
}

pub(crate) enum Sink {
    Count(Tally),
    Keep(Sequences),
}

impl Sink {
    /// Adds the sequences of a batch that begins at row `first_row`.
    pub fn add_all(&mut self, batch: &Outcomes, first_row: u64) {
        for (index, outcome) in batch.outcomes.iter().enumerate() {
            let (states, origin) = (
                batch.sequences.states(index),
                batch.sequences.origins[index],
            );
            match self {
                Self::Keep(kept) => kept.push(
                    states,
                    Origin {
                        row: origin.row + first_row,
                        ..origin
                    },
                ),
                Self::Count(tally) => {
                    let Some(end) = tally.follow(states, outcome.weight()) else {
                        continue;
                    };
                    tally.ending(end).exits += outcome.exits;
                    if outcome.converted.conversions > 0.0 {
                        tally.convert(states, outcome.at_goal, outcome.converted);
                    }
                }
            }
        }
    }
}
