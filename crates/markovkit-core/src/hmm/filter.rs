//! What is kept of a stream between its rows.

use serde::{Deserialize, Serialize};

use super::Hmm;
use super::engine::{Job, Question, plan};
use crate::{Result, Sequences};

/// All that one sequence's past says about its future. [`Hmm::step`] moves it on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(from = "Saved", into = "Saved")]
pub struct Filter {
    /// The logarithm of each state's probability at the next row.
    pub log_predicted: Vec<f64>,
    /// The log-likelihood of the rows so far.
    pub log_likelihood: f64,
}

/// A filter with null for minus infinity, which JSON lacks.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Saved {
    log_predicted: Vec<Option<f64>>,
    log_likelihood: Option<f64>,
}

impl From<Filter> for Saved {
    fn from(filter: Filter) -> Self {
        let finite = |log: f64| log.is_finite().then_some(log);
        Self {
            log_predicted: filter.log_predicted.into_iter().map(finite).collect(),
            log_likelihood: finite(filter.log_likelihood),
        }
    }
}

impl From<Saved> for Filter {
    fn from(saved: Saved) -> Self {
        let log = |log: Option<f64>| log.unwrap_or(f64::NEG_INFINITY);
        Self {
            log_predicted: saved.log_predicted.into_iter().map(log).collect(),
            log_likelihood: log(saved.log_likelihood),
        }
    }
}

impl Hmm {
    /// The filter of a sequence that has no rows yet.
    pub fn begin(&self) -> Filter {
        let log_predicted = self.log_start.as_flattened()[..self.states()].to_vec();
        Filter {
            log_predicted,
            log_likelihood: 0.0,
        }
    }

    /// Whether a filter that was read from a file holds probabilities of this model's states.
    pub fn accepts(&self, filter: &Filter) -> bool {
        let total: f64 = filter.log_predicted.iter().map(|log| log.exp()).sum();
        filter.log_predicted.len() == self.states() && (total - 1.0).abs() < 1e-6
    }

    /// The state probabilities at each of the next `steps` rows, as [`forecast`](Self::forecast)
    /// gives them.
    pub fn look_ahead(&self, filter: &Filter, steps: usize) -> Result<Vec<f64>> {
        let mut ahead: Vec<_> = filter
            .log_predicted
            .iter()
            .map(|log| log.exp().min(1.0))
            .collect();
        ahead.extend(self.forecast(&ahead, steps.saturating_sub(1))?);
        ahead.truncate(steps * self.states());
        Ok(ahead)
    }

    /// Moves each of `filters` on through its own one of `sequences`. An impossible row makes a
    /// log-likelihood minus infinity for good.
    pub fn advance_scores(&self, filters: &mut [Filter], sequences: Sequences) -> Result<()> {
        let job = Job {
            filters: Some(filters),
            ..Job::new(self, sequences.into(), Question::Score)
        };
        let windows = plan(&job);
        let (seams, _) = job.run(&windows, &mut vec![(); windows.len()], 0, &|_, _, _| {})?;
        for (window, seams) in windows.iter().zip(seams) {
            let filter = &mut filters[window.sequences.start];
            filter.log_likelihood += seams.scores.iter().sum::<f64>();
            if filter.log_likelihood.is_finite() {
                filter.log_predicted = seams.leaving;
            }
        }
        Ok(())
    }
}
