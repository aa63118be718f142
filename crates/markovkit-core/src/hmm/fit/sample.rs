//! A part of the data that stands in for all of it.

use crate::hmm::Observations;
use crate::{Rows, Sequences};

/// The most rows that are taken together from one sequence.
const STRETCH: usize = 1000;

/// Stretches of rows, spread evenly over the data.
pub(super) struct Sample {
    values: Vec<f64>,
    width: usize,
    bounds: Vec<usize>,
    labels: Option<Vec<f64>>,
}

impl Sample {
    /// About `rows` rows of `data`, or `None` if it has not many more. Sequences are cut only if
    /// `cut` allows it.
    pub fn of(data: Observations, rows: usize, cut: bool) -> Option<Self> {
        let all = data.sequences.rows();
        if all.len() < 2 * rows {
            return None;
        }
        let mut sample = Self {
            values: Vec::new(),
            width: all.width(),
            bounds: vec![0],
            labels: data.labels.map(|_| Vec::new()),
        };
        let mut taken = 0;
        for sequence in 0..data.sequences.len() {
            let range = data.sequences.range(sequence);
            let length = if cut { STRETCH } else { range.len().max(1) };
            for first in range.clone().step_by(length) {
                if taken as f64 > first as f64 / all.len() as f64 * rows as f64 {
                    continue;
                }
                let stretch = first..range.end.min(first + length);
                if stretch.len() > all.len() / 2 {
                    return None;
                }
                taken += stretch.len();
                sample.values.extend(all.slice(stretch.clone()).values());
                sample.bounds.push(taken);
                if let (Some(own), Some(labels)) = (&mut sample.labels, data.labels) {
                    own.extend(&labels[stretch]);
                }
            }
        }
        Some(sample)
    }

    pub fn observations(&self) -> Observations<'_> {
        Observations {
            sequences: Sequences::new(Rows::new(&self.values, self.width), &self.bounds),
            labels: self.labels.as_deref(),
        }
    }
}
