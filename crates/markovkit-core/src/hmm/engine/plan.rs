//! Cuts the rows into windows: runs of short sequences, or pieces of a long one.
//!
//! The cut depends on the data and the model alone, never on the number of threads.

use std::ops::Range;

use super::sweep::ABREAST;
use super::workspace::Workspace;
use super::{Job, Question, solve};

/// The most cells in one buffer for one window.
const CAPACITY: usize = 1 << 18;

/// What a window knows of the rows beyond one of its ends.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Edge {
    /// The sequence starts or ends here.
    Closed,
    /// Nothing, so it runs through this many of them first, hoping that all further ones are
    /// forgotten by then.
    Margin(usize),
    /// Nothing, and the model forgets too slowly to guess.
    Unknown,
    /// The log-prediction for its first row, or the posterior of the row after its last.
    Known(Vec<f64>),
}

#[derive(Debug, Clone)]
pub(in crate::hmm) struct Window {
    /// The rows that it answers for.
    pub rows: Range<usize>,
    pub sequences: Range<usize>,
    pub(super) entry: Edge,
    pub(super) exit: Edge,
}

pub(in crate::hmm) fn plan(job: &Job) -> Vec<Window> {
    let sequences = job.data.sequences;
    let (rows, width) = (sequences.rows().len(), 4 * job.model.quads());
    let capacity = (CAPACITY / width).max(64);
    let packed = (4000 / width)
        .max(120)
        .min(capacity)
        .min(rows.div_ceil(ABREAST));
    // Margins are wasted work, so a sequence stays whole if there are enough others beside it.
    let whole = match job.question {
        Question::Filter => piece_length(job, rows, filter_margin(capacity), capacity),
        _ if width <= 16 => 4096,
        _ => (rows / 8).clamp(512, 2048),
    };
    let (mut windows, mut margin): (Vec<Window>, _) = (Vec::new(), None);
    let mut sequence = 0;
    while sequence < sequences.len() {
        let range = sequences.range(sequence);
        if range.len() > whole.min(capacity) {
            let margin = *margin.get_or_insert_with(|| find_margin(job, sequence, capacity));
            let length = piece_length(job, range.len(), margin, capacity);
            let edge = |closed| match (closed, margin) {
                (true, _) => Edge::Closed,
                (false, Some(margin)) => Edge::Margin(margin),
                (false, None) => Edge::Unknown,
            };
            windows.extend(range.clone().step_by(length).map(|first| Window {
                rows: first..range.end.min(first + length),
                sequences: sequence..sequence + 1,
                entry: edge(first == range.start),
                exit: edge(first + length >= range.end),
            }));
            sequence += 1;
        } else {
            let ends = &sequences.bounds()[sequence + 2..];
            let more = ends
                .iter()
                .take_while(|end| job.filters.is_none() && **end <= range.start + packed)
                .count();
            let members = sequence..sequence + 1 + more;
            sequence = members.end;
            let rows = range.start..sequences.bounds()[sequence];
            if !rows.is_empty() {
                windows.push(Window {
                    rows,
                    sequences: members,
                    entry: Edge::Closed,
                    exit: Edge::Closed,
                });
            }
        }
    }
    if let Some(filters) = job.filters {
        for window in windows
            .iter_mut()
            .filter(|window| window.entry == Edge::Closed)
        {
            window.entry = Edge::Known(filters[window.sequences.start].log_predicted.clone());
        }
    }
    windows
}

fn piece_length(job: &Job, rows: usize, margin: Option<usize>, capacity: usize) -> usize {
    let Some(margin) = margin else {
        // Few enough to stay in the cache, and to leave work for another core.
        return capacity.min(3000);
    };
    // Not a power of two, or the windows of a group would compete for the same cache lines.
    let wanted = (15 * margin).max(600).min(capacity);
    match job.question {
        Question::Filter => wanted,
        _ => {
            // Enough for two cores, unless that would be mostly margins.
            let together = if rows > 30 * margin {
                2 * ABREAST
            } else {
                ABREAST
            };
            rows.div_ceil(rows.div_ceil(wanted).next_multiple_of(together))
                .max(margin)
        }
    }
}

/// Fixed, so that later rows cannot change how earlier ones are computed.
fn filter_margin(capacity: usize) -> Option<usize> {
    const MARGIN: usize = 200;
    (4 * MARGIN <= capacity).then_some(MARGIN)
}

/// Measures after how many rows of `sequence` a belief no longer depends on where it began.
/// A wrong answer costs time only: every guess is checked.
fn find_margin(job: &Job, sequence: usize, capacity: usize) -> Option<usize> {
    if job.question == Question::Filter {
        return filter_margin(capacity);
    }
    let (range, states) = (job.data.sequences.range(sequence), job.model.states());
    let job = job.forward_only();
    // At two places, two beliefs that lean opposite ways.
    let mut probes = std::array::from_fn::<_, ABREAST, _>(|probe| {
        let first = range.start + range.len() / 3 * (1 + probe / 2);
        let tilt = if probe % 2 == 0 { -3.0 } else { 3.0 } / states as f64;
        Window {
            rows: first..first,
            sequences: sequence..sequence + 1,
            entry: Edge::Known((0..states).map(|state| tilt * state as f64 - 3.0).collect()),
            exit: Edge::Unknown,
        }
    });
    let mut reach = 0;
    while 12 * reach < range.len().min(2 * capacity) {
        let stride = (reach / 3).max(16);
        reach += stride;
        probes
            .iter_mut()
            .for_each(|probe| probe.rows = probe.rows.end..probe.rows.end + stride);
        let solved = Workspace::lend(|space| solve::solve(&job, space, &probes.each_ref()));
        if solved
            .iter()
            .any(|solved| solved.seams.impossible.is_some())
        {
            break;
        }
        if solved
            .chunks(2)
            .all(|pair| pair[0].seams.leads_to(&pair[1].seams.leaving))
        {
            // Two places say little of the slowest among many, and a wrong guess is dear.
            return Some(if range.len() > 500 * reach {
                3 * reach + 32
            } else {
                7 * reach / 4 + 16
            });
        }
        (probes.iter_mut().zip(solved))
            .for_each(|(probe, solved)| probe.entry = Edge::Known(solved.seams.leaving));
    }
    None
}
