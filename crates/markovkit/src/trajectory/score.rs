//! `score`: the likelihood of data about the model's own curves.

use markovkit_core::parallel;

use super::longitude::wrap;
use super::{Owned, Trajectory};
use crate::series::Series;
use crate::timeline::ticks_or_steps;
use crate::{Data, Error, Result, Table};

/// Rows that one task scores, at least.
const BATCH_ROWS: usize = 1 << 12;

impl Trajectory {
    /// The fitted object of each sequence: the only one, or the one with its id.
    fn objects_of(&self, series: &Series<'_>) -> Result<Vec<usize>> {
        let sequences = 0..series.sequences().len();
        if self.objects.len() == 1 {
            return Ok(vec![0; sequences.len()]);
        }
        let labels = (0..self.objects.len()).map(|object| (self.ids.label(object), object));
        let known: foldhash::HashMap<String, usize> = labels.collect();
        let find = |sequence| {
            known.get(&series.ids.label(sequence)).copied().ok_or_else(|| {
                let id = series.ids.describe(sequence);
                Error::data(format!("the model has no curve for the id {id}; score compares each object with its own"))
            })
        };
        sequences.map(find).collect()
    }

    /// The likelihood of each sequence about the model's own curves.
    pub(super) fn score_rows(&self, data: &Data<'_>) -> Result<Table> {
        if self.curves().any(|owned| owned.curve.rows == 0) {
            return Err(Error::usage(
                "a curve written by hand has no noise to score data by; fit it instead",
            ));
        }
        let (series, weights) = self.read(data)?;
        let (sequences, ticks) = (series.sequences(), ticks_or_steps(&series));
        let objects = self.objects_of(&series)?;
        let score = |sequence: usize| {
            let of_curve = |owned: Owned<'_>| {
                let (mut count, mut squares, mut of_weights) = (0, 0.0, 0.0);
                for row in sequences.range(sequence) {
                    let value = sequences.rows().row(row)[owned.column];
                    let weight = weights.as_ref().map_or(1.0, |weights| weights[row]);
                    if weight > 0.0 && !value.is_nan() {
                        let mut residual = value - self.value_at(owned, ticks[row]);
                        if self.longitude == Some(owned.column) {
                            residual = wrap(residual, 0.0);
                        }
                        (count, squares) = (count + 1, squares + weight * residual * residual);
                        of_weights += if weight == 1.0 {
                            0.0
                        } else {
                            0.5 * weight.ln()
                        };
                    }
                }
                owned.curve.log_likelihood(count, squares) + of_weights
            };
            let total = self
                .curves_of(objects[sequence])
                .map(of_curve)
                .reduce(|sum, one| sum + one);
            (
                sequences.range(sequence).len(),
                total.unwrap_or(f64::NAN),
                0,
            )
        };
        let batches = parallel::map(sequences.batches(BATCH_ROWS), |batch| {
            Ok::<Vec<_>, Error>(batch.map(score).collect())
        })?;
        Ok(series.per_sequence(Table::scores(batches.iter().flatten().copied())))
    }
}
