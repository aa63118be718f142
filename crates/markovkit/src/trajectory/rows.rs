//! `smooth` and `score`: the curves beside rows of data.

use markovkit_core::parallel;

use super::Trajectory;
use super::file::Object;
use crate::series::Series;
use crate::table::Block;
use crate::timeline::ticks_or_steps;
use crate::{Data, Error, Kind, Result, StateOptions, Table, limits};

/// What is given of each column, after its name.
const ENDINGS: [&str; 6] = [
    "",
    "_sd",
    "_velocity",
    "_velocity_sd",
    "_acceleration",
    "_acceleration_sd",
];
/// Rows that one task evaluates.
const RUN_ROWS: usize = 1 << 12;

impl Trajectory {
    /// Fits the same powers to `data`, and gives the curves at its rows or at other times.
    pub(super) fn fitted_rows(&self, data: &Data<'_>, options: &StateOptions) -> Result<Table> {
        crate::options::only(options, &["at", "every"], Kind::Trajectory, "smooth")?;
        let (series, weights) = self.read(data)?;
        let model = Self::of_series(&series, weights.as_deref(), &self.options)?;
        let timeline = model.timeline();
        let spans = model
            .objects
            .iter()
            .map(|object| (timeline.ticks(object.first), timeline.ticks(object.last)));
        let table =
            match timeline.within(options, spans, ENDINGS.len() * model.reading.columns.len())? {
                None => series.per_row(
                    model.evaluate(&ticks_or_steps(&series), series.sequences().bounds())?,
                ),
                Some(schedule) => {
                    let keys = schedule.keys(&model.ids, timeline, Some("step"));
                    keys.beside(model.evaluate(&schedule.ticks, &schedule.bounds)?)
                        .account(&series.intake)
                }
            };
        Ok(table.warn(model.warnings))
    }

    /// Each object's curves at its own run of `ticks`.
    fn evaluate(&self, ticks: &[f64], bounds: &[usize]) -> Result<Table> {
        let width = ENDINGS.len() * self.reading.columns.len();
        let mut cells = vec![f64::NAN; limits::cells(&[ticks.len(), width], "give fewer rows")?];
        parallel::map(
            cells.chunks_mut(RUN_ROWS * width).enumerate(),
            |(run, cells)| {
                let mut sequence = bounds.partition_point(|&first| first <= run * RUN_ROWS) - 1;
                for (row, cells) in (run * RUN_ROWS..).zip(cells.chunks_exact_mut(width)) {
                    sequence += usize::from(row == bounds[sequence + 1]);
                    let object = &self.objects[sequence];
                    let time = self.elapsed(object, ticks[row]);
                    for (curve, cells) in object
                        .curves
                        .iter()
                        .zip(cells.chunks_exact_mut(ENDINGS.len()))
                    {
                        let Some(curve) = curve else { continue };
                        for (order, pair) in cells.chunks_exact_mut(2).enumerate() {
                            let estimate = curve.at(&self.powers, time, order);
                            pair.copy_from_slice(&[estimate.value, estimate.std_error]);
                        }
                    }
                }
                Ok::<_, Error>(())
            },
        )?;
        let names = self
            .reading
            .columns
            .iter()
            .flat_map(|column| ENDINGS.map(|ending| format!("{column}{ending}")));
        let block = Block::new(cells, width);
        Ok(names.enumerate().fold(Table::new(), |table, (at, name)| {
            table.strided(name, &block, at)
        }))
    }

    /// The fitted object of each sequence: the only one, or the one with its id.
    fn objects_of(&self, series: &Series<'_>) -> Result<Vec<&Object>> {
        let sequences = 0..series.sequences().len();
        if let [only] = &self.objects[..] {
            return Ok(sequences.map(|_| only).collect());
        }
        let labels = (0..self.objects.len()).map(|object| self.ids.label(object));
        let known: foldhash::HashMap<String, &Object> = labels.zip(&self.objects).collect();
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
            let (object, mut total) = (objects[sequence], 0.0);
            for (column, curve) in object.curves.iter().enumerate() {
                let Some(curve) = curve else { continue };
                let (mut count, mut squares) = (0, 0.0);
                for row in sequences.range(sequence) {
                    let (value, weight) = (
                        sequences.rows().row(row)[column],
                        weights.as_ref().map_or(1.0, |weights| weights[row]),
                    );
                    if weight > 0.0 && !value.is_nan() {
                        let residual = value
                            - curve
                                .at(&self.powers, self.elapsed(object, ticks[row]), 0)
                                .value;
                        (count, squares) = (count + 1, squares + weight * residual * residual);
                        total += if weight == 1.0 {
                            0.0
                        } else {
                            0.5 * weight.ln()
                        };
                    }
                }
                total += curve.log_likelihood(count, squares);
            }
            if object.curves.iter().any(Option::is_some) {
                total
            } else {
                f64::NAN
            }
        };
        let batches = parallel::map(sequences.batches(RUN_ROWS), |batch| {
            Ok::<Vec<f64>, Error>(batch.map(score).collect())
        })?;
        let totals = batches.concat();
        let steps: Vec<i64> = (0..sequences.len())
            .map(|sequence| sequences.range(sequence).len() as i64)
            .collect();
        let per_step = totals
            .iter()
            .zip(&steps)
            .map(|(total, &steps)| total / steps as f64)
            .collect();
        let table = Table::new()
            .integers("steps", steps)
            .numbers("log_likelihood", totals)
            .numbers("per_step", per_step);
        Ok(series.per_sequence(table.integers("unseen", vec![0; sequences.len()])))
    }
}
