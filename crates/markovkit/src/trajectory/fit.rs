//! `fit`.

use markovkit_core::trajectory::{self, Observations, Powers, Unfit};
use markovkit_core::{Rows, Sequences, parallel};
use markovkit_io::names::quoted;
use markovkit_io::{Times, UNIX_SECONDS};

use super::file::Object;
use super::{Trajectory, TrajectoryOptions, longitude};
use crate::options::Time;
use crate::series::{Candidates, Selection, Series};
use crate::table::plural;
use crate::timeline::{Timeline, ticks_or_steps, usual_gap};
use crate::{Data, Error, Quality, Result};

/// A series, and its rows' weights.
type Weighted<'a> = (Series<'a>, Option<Vec<f64>>);

fn read<'a>(mut selection: Selection<'a, '_>, weights: Option<&str>) -> Result<Weighted<'a>> {
    let width = selection.names().len();
    weights.map(|name| selection.push(name)).transpose()?;
    selection.keep_fine_times();
    let mut series = selection.read()?;
    let weights = series.split_off(width).pop();
    if let Some(row) = weights.iter().flatten().position(|&weight| weight < 0.0) {
        return Err(
            Error::data("the weight is negative; write 0 to leave the row out")
                .about(series.place(row)),
        );
    }
    Ok((series, weights))
}

/// Whether the times are timestamps. Beside an array, those finer than a microsecond stay plain.
fn is_stamped(series: &Series<'_>) -> bool {
    match &series.times {
        Some(Times::Plain(times)) => {
            series.reading.time_format.is_none()
                && times.iter().all(|time| UNIX_SECONDS.contains(time))
        }
        clock => clock.is_some(),
    }
}

impl Trajectory {
    /// Fits a curve to each column of each sequence of `data`.
    pub fn fit(data: &Data<'_>, options: &TrajectoryOptions) -> Result<Self> {
        let weights = options.weights.as_deref();
        let (series, weights) = read(
            Selection::infer(data, Candidates::Numbers, weights.as_slice())?,
            weights,
        )?;
        Self::of_series(&series, weights.as_deref(), options)
    }

    /// Reads other data as this model's own was. Its weights may be absent.
    pub(super) fn read<'a>(&self, data: &Data<'a>) -> Result<Weighted<'a>> {
        let (weights, width) = (self.options.weights.as_deref(), self.reading.columns.len());
        let selection = Selection::recall(
            data,
            &self.reading,
            width,
            Candidates::Numbers,
            weights.as_slice(),
        )?;
        let weights = weights.filter(|name| selection.has(name));
        read(selection, weights)
    }

    pub(super) fn of_series(
        series: &Series<'_>,
        weights: Option<&[f64]>,
        options: &TrajectoryOptions,
    ) -> Result<Self> {
        let powers = Powers::new(&options.powers).map_err(Error::usage)?;
        let (timeline, sequences, ticks) = (
            Timeline::of(&series.reading),
            series.sequences(),
            ticks_or_steps(series),
        );
        let common_origin = match &options.origin {
            Some(Time::Text(word)) if word == "first" => None,
            Some(time) => Some(timeline.read(time, "--origin")?),
            None => (!is_stamped(series)).then_some(0.0),
        };
        let firsts = sequences.bounds()[..sequences.len()].iter();
        let origins: Vec<f64> = firsts
            .map(|&first| common_origin.unwrap_or(ticks[first]))
            .collect();
        let (longitude, width) = (
            longitude::find(&series.reading.columns),
            series.reading.columns.len(),
        );
        let unwrapped = longitude.map(|column| longitude::unwrapped(sequences, column));
        let rows = unwrapped
            .as_ref()
            .map_or(series.rows(), |cells| Rows::new(cells, width));
        let observations = Observations {
            sequences: Sequences::new(rows, sequences.bounds()),
            times: &ticks,
            origins: &origins,
            tick: timeline.tick(),
            weights,
        };
        let curves =
            trajectory::fit(&observations, &powers).map_err(|error| series.locate(error))?;
        let mut warnings = Vec::from_iter(unfit(series, &curves, &powers)?);

        let gaps = parallel::rows(sequences.len(), 1, &|sequence, gap| {
            gap[0] = usual_gap(&ticks[sequences.range(sequence)]).unwrap_or(0.0);
        })?;
        let mut curves = curves.into_iter();
        let object = |(sequence, &origin): (usize, &f64)| {
            let times = &ticks[sequences.range(sequence)];
            let gap = Some(gaps[sequence]).filter(|&gap| gap > 0.0);
            Object {
                origin: timeline.units(origin),
                first: timeline.units(times[0]),
                last: timeline.units(times[times.len() - 1]),
                step: gap.map_or(1.0, |gap| timeline.units(gap)),
                calendar: timeline.calendar(series, sequences.range(sequence), gap),
                curves: curves.by_ref().take(width).map(Result::ok).collect(),
            }
        };
        let mut model = Self {
            objects: origins.iter().enumerate().map(object).collect(),
            powers,
            longitude,
            options: options.clone(),
            ids: series.ids.clone(),
            reading: series.reading.clone(),
            intake: series.intake.clone(),
            quality: Quality::default(),
            warnings: Vec::new(),
        };
        let weightless = weights
            .iter()
            .copied()
            .flatten()
            .filter(|weight| **weight == 0.0 || weight.is_nan());
        model
            .intake
            .leave_out("no weight", weightless.count() as u64);
        let joined = model
            .curves()
            .filter(|owned| owned.curve.degrees_of_freedom() == 0)
            .count() as u64;
        warnings.extend((joined > 0).then(|| {
            format!(
                "There are no standard errors or intervals for {} with as many rows as powers.",
                plural(joined, "curve")
            )
        }));
        (model.quality, model.warnings) = (model.measure_quality(series, weights), warnings);
        Ok(model)
    }

    fn measure_quality(&self, series: &Series<'_>, weights: Option<&[f64]>) -> Quality {
        let (mut log_likelihood, mut unknowns, mut rows) = (0.0, 0, 0);
        for owned in self.curves() {
            log_likelihood += owned
                .curve
                .log_likelihood(owned.curve.rows, owned.curve.residual_squares);
            if let Some(weights) = weights {
                let range = series.sequences().range(owned.sequence);
                let used = range.filter(|&row| {
                    weights[row] > 0.0 && !series.rows().row(row)[owned.column].is_nan()
                });
                log_likelihood += 0.5 * used.map(|row| weights[row].ln()).sum::<f64>();
            }
            (unknowns, rows) = (
                unknowns + self.powers.values().len() + 1,
                rows + owned.curve.rows,
            );
        }
        Quality::new(log_likelihood, unknowns, rows as f64, true)
    }
}

/// A warning if some curves could not be fitted, and an error if none could.
fn unfit<T>(
    series: &Series<'_>,
    curves: &[Result<T, Unfit>],
    powers: &Powers,
) -> Result<Option<String>> {
    let mut failures = curves
        .iter()
        .enumerate()
        .filter_map(|(at, curve)| Some((at, *curve.as_ref().err()?)));
    let Some((at, reason)) = failures.next() else {
        return Ok(None);
    };
    let (count, columns) = (1 + failures.count(), &series.reading.columns);
    let mut subject = quoted(&columns[at % columns.len()]);
    if !series.ids.is_empty() {
        subject += &format!(" of {}", series.ids.describe(at / columns.len()));
    }
    let problem = match reason {
        Unfit::TooFewTimes(times) => format!(
            "{subject} has too few distinct times: it has {times}, and the powers need {}; choose fewer with --powers",
            powers.values().len()
        ),
        Unfit::Degenerate => format!(
            "the times of {subject} cannot tell the powers apart, or its numbers overflow; move --origin \
             nearer to them, or choose other --powers"
        ),
    };
    match count == curves.len() {
        true => Err(Error::data(problem)),
        false => Ok(Some(format!(
            "Left out {} that could not be fitted. The first: {problem}.",
            plural(count as u64, "curve")
        ))),
    }
}
