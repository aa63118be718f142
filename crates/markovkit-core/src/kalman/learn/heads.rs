//! The first rows of each sequence, while some of its state is still unknown.
//!
//! The backward pass cannot say how the transition and the sensors shape a diffuse start. So these
//! few rows are differentiated numerically, and the rest of the sequence through its [`Seam`].

use crate::kalman::algebra::large::Large;
use crate::kalman::{System, Tracks, Verdict};
use crate::{Result, Rows, Sequences, job};

/// The slopes of a sequence's later log-likelihood in the belief at the end of its head.
pub(super) struct Seam {
    pub of_mean: Vec<f64>,
    /// Row-major.
    pub of_covariance: Vec<f64>,
}

impl Seam {
    pub fn new(states: usize) -> Self {
        Self {
            of_mean: vec![0.0; states],
            of_covariance: vec![0.0; states * states],
        }
    }
}

/// A copy of the first rows of each sequence.
pub(super) struct Heads {
    pub lengths: Vec<usize>,
    values: Vec<f64>,
    width: usize,
    inputs: Option<(Vec<f64>, usize)>,
    verdicts: Vec<Verdict>,
    bounds: Vec<usize>,
}

impl Heads {
    /// For each sequence, the rows up to the last that a diffuse state reaches. The `system` must
    /// have padded columns.
    pub fn diffuse_lengths(system: &System, tracks: &Tracks<'_>) -> Result<Vec<usize>> {
        let mut filter = system.new_filter::<Large>(tracks);
        let length = |sequence| {
            job::checkpoint()?;
            let (track, mut length) = (tracks.track(system, sequence)?, 0);
            system.each_row(0..track.rows.len(), |row| {
                filter.step(&track.reading(row));
                for gains in filter.parts.iter().map(|part| part.gains()) {
                    let mut updates = gains.updates.iter();
                    if gains.factor.is_diffuse() {
                        length = row + 2;
                    } else if updates.any(|update| update.measured && update.precision < 0.0) {
                        length = length.max(row + 1);
                    }
                }
            })?;
            Ok(length.min(track.rows.len()))
        };
        (0..tracks.sequences.len()).map(length).collect()
    }

    pub fn new(tracks: &Tracks<'_>, lengths: Vec<usize>) -> Self {
        let firsts = tracks.sequences.bounds().iter();
        let runs = || {
            firsts
                .clone()
                .zip(&lengths)
                .map(|(&first, length)| first..first + length)
        };
        let copy = |rows: Rows<'_>| {
            Vec::from_iter(runs().flat_map(|run| rows.slice(run).values()).copied())
        };
        let verdict = |row| {
            tracks
                .verdicts
                .map_or(Verdict::Kept, |verdicts| verdicts[row])
        };
        let mut bounds = vec![0];
        for length in &lengths {
            bounds.push(bounds[bounds.len() - 1] + length);
        }
        Self {
            values: copy(tracks.sequences.rows()),
            width: tracks.sequences.rows().width(),
            inputs: tracks.inputs.map(|inputs| (copy(inputs), inputs.width())),
            verdicts: runs().flatten().map(verdict).collect(),
            bounds,
            lengths,
        }
    }

    /// How many rows they have in all.
    pub fn rows(&self) -> usize {
        self.verdicts.len()
    }

    /// A function of the model with the slopes that the backward pass leaves out.
    pub fn log_likelihood(&self, system: &System, seams: &[Option<Seam>]) -> Result<f64> {
        let tracks = Tracks {
            inputs: self
                .inputs
                .as_ref()
                .map(|(inputs, width)| Rows::new(inputs, *width)),
            verdicts: Some(&self.verdicts),
            ..Tracks::new(Sequences::new(
                Rows::new(&self.values, self.width),
                &self.bounds,
            ))
        };
        if seams.iter().all(Option::is_none) {
            return Ok(system.evidence(&tracks)?.predictive());
        }
        let (scores, states) = system.advance(&tracks, false)?;
        let dot = |slopes: &[f64], values: &[f64]| {
            slopes.iter().zip(values).map(|(a, b)| a * b).sum::<f64>()
        };
        let later = seams.iter().zip(&states).filter_map(|(seam, state)| {
            let (seam, moments) = (seam.as_ref()?, system.moments(state));
            Some(dot(&seam.of_mean, &moments.mean) + dot(&seam.of_covariance, &moments.covariance))
        });
        Ok(later
            .chain(scores.iter().map(|score| score.evidence.predictive()))
            .sum())
    }
}
