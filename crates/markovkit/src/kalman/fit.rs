//! `fit`: a motion and its noise, or the entries of given matrices.

use markovkit_core::kalman::learn::{Group, Noise, Unknown, fit_matrices, fit_motion};
use markovkit_core::kalman::{Axis, Check, Motion, Verdict};
use markovkit_core::stats::positive_quantile;
use markovkit_io::names::quoted;
use serde_json::Value;

use super::file::{Learnt, Tried};
use super::geography::{check_degrees, find_globe};
use super::given::{Extras, Given};
use super::law::{Law, Moving, uses_accuracy};
use super::tables::entry_name;
use super::{Kalman, KalmanOptions, MotionChoice};
use crate::series::{Candidates, Selection, Series};
use crate::{Data, Error, Model, Quality, Result};

impl Kalman {
    /// Learns a model from `data`. All its sequences share the one model.
    pub fn fit(data: &Data<'_>, options: &KalmanOptions) -> Result<Self> {
        match &options.init {
            Some(init) => Self::fit_matrices(data, options, init),
            None if options.learn.is_empty() && options.max_iterations.is_none() => {
                Self::fit_motion(data, options)
            }
            None => Err(Error::usage(
                "--learn and --max-iterations are for a model of matrices; give it with --init",
            )),
        }
    }

    fn fit_motion(data: &Data<'_>, options: &KalmanOptions) -> Result<Self> {
        let reserved = Vec::from_iter(options.accuracy.as_deref());
        let mut selection = Selection::infer(data, Candidates::Numbers, &reserved)?;
        let extras = match &options.accuracy {
            Some(name) => selection.push(name).map(|_| Extras::Accuracy)?,
            None => Extras::None,
        };
        let series = selection.read()?;
        let columns = &series.reading.columns;
        let globe = find_globe(columns, options.geographic)?;
        check_degrees(&series, globe)?;
        let mut given = Given::new(&series, extras)?;
        given.check_measured(columns)?;
        let outliers = options.outliers.unwrap_or(true);
        given.void_null_starts(globe.filter(|_| outliers));
        given.flatten(globe, Vec::new(), outliers)?;

        let groups = groups(options, globe, &given)?;
        let fit = fit_motion(
            &given.tracks(),
            options.motion.candidates(),
            &groups,
            outliers,
        )?;
        let noise_of = |column: usize| {
            let mut pairs = groups.iter().zip(&fit.noises);
            pairs
                .find(|(group, _)| group.channels.contains(&column))
                .expect("every column is in a group")
        };
        let axis = |column: usize| Axis {
            process_sd: noise_of(column).1.process_sd.estimate,
            observation_sd: noise_of(column).1.observation_sd.estimate,
            uses_accuracy: uses_accuracy(globe, column),
        };
        let moving = Moving {
            motion: fit.motion,
            axes: (0..columns.len()).map(axis).collect(),
            globe,
            accuracy: options.accuracy.clone(),
        };
        let mut model = Self::new(Law::Moving(moving), outliers, series.reading.clone())?;
        for (column, name) in columns.iter().enumerate() {
            model.findings.learnt.extend(learnt(name, noise_of(column)));
        }
        let tried = |motion: Motion, log_likelihood, measurements| Tried {
            motion,
            log_likelihood,
            measurements,
        };
        let scores = fit
            .candidates
            .iter()
            .map(|tried_one| (tried_one.motion, tried_one.evidence));
        let scores = scores.filter(|(_, evidence)| evidence.predictive().is_finite());
        model.findings.selection = scores
            .map(|(motion, evidence)| tried(motion, evidence.predictive(), evidence.count))
            .collect();
        let unknowns = groups
            .iter()
            .flat_map(|group| [group.process_sd, group.observation_sd]);
        model.conclude(
            &series,
            &given,
            &given.with_voided(fit.verdicts),
            (unknowns.filter(Option::is_none).count(), true),
        )
    }

    fn fit_matrices(data: &Data<'_>, options: &KalmanOptions, init: &Value) -> Result<Self> {
        let gives_noise = !options.process_sd.is_empty() || !options.observation_sd.is_empty();
        if gives_noise
            || options.motion != MotionChoice::Auto
            || options.accuracy.is_some()
            || options.geographic.is_some()
        {
            return Err(Error::usage(
                "--init takes the place of a motion and its options; leave those out",
            ));
        }
        let start = match init {
            Value::String(path) => Model::load(path),
            json => Model::from_json(&json.to_string()),
        }?;
        let not_matrices =
            || Error::usage("--init must be a Kalman model of matrices; a motion needs no start");
        let Model::Kalman(start) = start else {
            return Err(not_matrices());
        };
        let Law::Linear(mut linear) = start.law.clone() else {
            return Err(not_matrices());
        };
        let (series, extras) = start.read(data, None)?;
        let given = Given::new(&series, extras)?;
        given.check_measured(&series.reading.columns)?;

        let mut unknowns = options.learn.clone();
        if unknowns.is_empty() {
            unknowns = vec![Unknown::ProcessNoise, Unknown::ObservationNoise];
        }
        unknowns.sort_by_key(|&unknown| unknown as usize);
        unknowns.dedup();
        let (outliers, iterations) = (
            options.outliers.unwrap_or(start.outliers),
            options.max_iterations.unwrap_or(500),
        );
        let fit = fit_matrices(
            &given.tracks(),
            &linear.matrices,
            &unknowns,
            outliers,
            iterations,
        )?;
        linear.matrices = fit.matrices;
        let mut model = Self::new(Law::Linear(linear), outliers, series.reading.clone())?;
        let learnt = fit.entries.iter().map(|entry| Learnt {
            column: None,
            name: entry_name(entry.matrix.name(), entry.place),
            std_error: entry.value.std_error.filter(|error| error.is_finite()),
        });
        model.findings.learnt = learnt.collect();
        model.conclude(
            &series,
            &given,
            &fit.verdicts,
            (fit.entries.len(), fit.converged),
        )
    }

    /// Records how the model fits the data that it was learnt from, and where that ended.
    fn conclude(
        mut self,
        series: &Series<'_>,
        given: &Given<'_>,
        verdicts: &[Verdict],
        (unknowns, converged): (usize, bool),
    ) -> Result<Self> {
        let check = || self.system.check(&given.judged(verdicts));
        let run = || self.run_to_ends(series, given, verdicts);
        let (checks, run) = match verdicts.len() < 4096 {
            true => (check(), run()),
            false => markovkit_core::parallel::join(check, run),
        };
        let (ends, evidence) = run?;
        let count = |wanted| {
            verdicts
                .iter()
                .filter(|&&verdict| verdict == wanted)
                .count()
        };
        (self.findings.outliers, self.findings.jumps) =
            (count(Verdict::Outlier), count(Verdict::Jump));
        self.findings.innovations = checks?;
        if self.law.moving().is_some() {
            check_clock(given, &self.findings.innovations)?;
        }
        let kept = (verdicts.len() - self.findings.outliers) as f64;
        self.quality = Quality::new(evidence.log_likelihood(), unknowns, kept, converged);
        (self.ends, self.intake) = (ends, series.intake.clone());
        Ok(self)
    }
}

/// Refuses rows that nearly all repeat a time and yet move steadily, as under a stopped clock.
fn check_clock(given: &Given<'_>, checks: &[Check]) -> Result<()> {
    let ticks = given.ticks.as_deref().unwrap_or_default();
    let repeats = ticks
        .array_windows()
        .filter(|[one, next]| one == next)
        .count();
    let drifts = checks
        .iter()
        .any(|check| check.is_correlated() && check.correlation > 0.9);
    match drifts && 10 * repeats > 9 * ticks.len() {
        true => Err(Error::data(format!(
            "too few distinct times: {repeats} of the {} rows have the time of the row before, yet they \
             move. If the clock is broken, use --time none; if there are several tracks, name their --id",
            ticks.len()
        ))),
        false => Ok(()),
    }
}

/// The noise of `column` that was not given.
fn learnt(column: &str, (group, noise): (&Group, &Noise)) -> impl Iterator<Item = Learnt> {
    let both = [
        ("process_sd", group.process_sd, noise.process_sd),
        ("observation_sd", group.observation_sd, noise.observation_sd),
    ];
    both.into_iter()
        .filter(|(_, given, _)| given.is_none())
        .map(move |(name, _, value)| Learnt {
            column: Some(column.into()),
            name: name.into(),
            std_error: value.std_error,
        })
}

/// Each column's deviation, from one for all or one for each. `None` if there are none.
pub(super) fn for_each_column(
    sds: &[f64],
    columns: usize,
    name: &str,
) -> Result<Option<Vec<f64>>, String> {
    match sds {
        [] => Ok(None),
        _ if !sds.iter().all(|sd| (0.0..1e150).contains(sd)) => Err(format!(
            "{name} is a standard deviation, so it must be a number of zero or more"
        )),
        &[sd] => Ok(Some(vec![sd; columns])),
        _ if sds.len() == columns => Ok(Some(sds.to_vec())),
        _ => Err(format!(
            "{name} has {} values; give one, or one for each of the {columns} columns",
            sds.len()
        )),
    }
}

/// Latitude and longitude share their noise, and every other column has its own.
fn groups(
    options: &KalmanOptions,
    globe: Option<[usize; 2]>,
    given: &Given<'_>,
) -> Result<Vec<Group>> {
    let process =
        for_each_column(&options.process_sd, given.width, "--process-sd").map_err(Error::usage)?;
    let observation = for_each_column(&options.observation_sd, given.width, "--observation-sd")
        .map_err(Error::usage)?;
    if let Some([lat, lon]) = globe
        && [&process, &observation]
            .into_iter()
            .flatten()
            .any(|sds| sds[lat] != sds[lon])
    {
        return Err(Error::usage(
            "latitude and longitude share their noise, in metres; give both the same",
        ));
    }
    let usual_accuracy = given.accuracy.as_ref().map(|accuracy| {
        positive_quantile(accuracy.iter().copied(), 0.5).ok_or_else(|| {
            let name = quoted(options.accuracy.as_deref().unwrap_or_default());
            Error::data(format!(
                "the column {name} has no accuracy above zero; leave out --accuracy"
            ))
        })
    });
    let usual_accuracy = usual_accuracy.transpose()?;
    let group = |column: usize| {
        let accuracy = usual_accuracy.filter(|_| uses_accuracy(globe, column));
        Group {
            channels: globe
                .filter(|globe| globe[0] == column)
                .map_or(vec![column], Vec::from),
            process_sd: process.as_ref().map(|sds| sds[column]),
            observation_sd: observation.as_ref().map(|sds| sds[column]).or(accuracy),
            uses_accuracy: accuracy.is_some(),
        }
    };
    Ok((0..given.width)
        .filter(|&column| globe.is_none_or(|globe| globe[1] != column))
        .map(group)
        .collect())
}
