//! `predict`: the filter goes on from each sequence's end, with nothing measured.

use markovkit_core::kalman::globe::Atlas;
use markovkit_core::kalman::{Estimates, State, Tracks};
use markovkit_core::parallel;
use markovkit_core::stats::normal_half_width;

use super::ends::{End, Ends};
use super::given::Given;
use super::{Kalman, Track};
use crate::timeline::Timeline;
use crate::{Data, Error, Kind, PredictOptions, Reading, Result, Table};

/// Metres in a degree of a great circle, for the bounds of an interval.
const DEGREE: f64 = 111_195.0;

impl Kalman {
    fn check_predict(&self, options: &PredictOptions) -> Result<()> {
        let honoured = ["steps", "level", "at", "every", "covariances"];
        crate::options::only(options, &honoured, Kind::Kalman, "predict")?;
        options.check()?;
        if options.every.is_some() || options.at.is_some() {
            self.require_motion()?;
        }
        if !self.law.inputs().is_empty() {
            return Err(Error::usage(
                "this model needs future control inputs to predict: add rows that hold them and no \
                 measurements to the data, and filter that",
            ));
        }
        Ok(())
    }

    /// What `predict` gives after the rows of each of `tracks` in turn, without id columns. Times
    /// are as `reading` says, and steps as long as a track's own if those are even, or else the fitted data's.
    pub(super) fn predict_tracks<'t>(
        &self,
        tracks: impl IntoIterator<Item = &'t Track>,
        reading: &Reading,
        options: &PredictOptions,
    ) -> Result<Table> {
        self.check_predict(options)?;
        let end = |track: &Track| {
            track.check(&self.system)?;
            Ok((track.rows() > 0).then(|| self.end_of(track, Timeline::of(reading))))
        };
        let states: Option<Vec<End>> = tracks.into_iter().map(end).collect::<Result<_>>()?;
        let states = states
            .filter(|states| !states.is_empty())
            .ok_or_else(|| Error::usage("there are no rows to go on from yet"))?;
        let reading = Reading {
            columns: self.reading.columns.clone(),
            ..reading.clone()
        };
        self.go_on(
            &Ends {
                states,
                ..Ends::default()
            },
            &reading,
            options,
        )
    }

    pub(super) fn look_ahead(
        &self,
        data: Option<&Data<'_>>,
        options: &PredictOptions,
    ) -> Result<Table> {
        self.check_predict(options)?;
        let Some(data) = data else {
            return match self.ends.is_empty() {
                true => Err(Error::usage(
                    "this model was not fitted to data; give predict the data to go on from",
                )),
                false => self.go_on(&self.ends, &self.reading, options),
            };
        };
        let (series, extras) = self.read(data, None)?;
        let mut given = Given::new(&series, extras)?;
        given.void_null_starts(self.law.globe().filter(|_| self.outliers));
        given.flatten(self.law.globe(), Vec::new(), self.outliers)?;
        let (ends, _) =
            self.run_to_ends(&series, &given, &self.verdicts(&given, self.outliers)?)?;
        let table = self.go_on(&ends, &series.reading, options)?;
        Ok(table
            .warn(self.time_warning(Timeline::of(&series.reading)))
            .account(&series.intake))
    }

    /// The filter's state at `end`, and if it is on the globe, an atlas around that place.
    fn resume(&self, end: &End, timeline: Timeline<'_>) -> (State, Atlas) {
        let (mut moments, mut atlas) = (end.moments(), Atlas::default());
        if let Some(globe) = self.law.globe() {
            let positions = globe.map(|column| column * self.system.band());
            atlas = Atlas::around(positions.map(|at| std::mem::take(&mut moments.mean[at])));
        }
        (
            self.system
                .state(end.rows, timeline.ticks(end.time), &moments),
            atlas,
        )
    }

    fn go_on(&self, ends: &Ends, reading: &Reading, options: &PredictOptions) -> Result<Table> {
        let timeline = Timeline::of(reading);
        let paces = ends.states.iter().map(|end| end.pace(timeline));
        let schedule = timeline.ahead(options, paces, 2 * self.system.width())?;
        self.check_size(schedule.ticks.len(), options.covariances)?;
        let (states, atlases): (Vec<_>, Vec<_>) = ends
            .states
            .iter()
            .map(|end| self.resume(end, timeline))
            .unzip();
        let is_ahead = |(sequence, state): (usize, &State)| {
            std::iter::once(&state.time)
                .chain(schedule.of(sequence))
                .is_sorted()
        };
        if !states.iter().enumerate().all(is_ahead) {
            return Err(Error::usage(
                "--at must go forward from the end of the data; use smooth --at for times within it",
            ));
        }
        let mut given = Given::blank(&schedule, reading.columns.len(), timeline.tick());
        given.flatten(self.law.globe(), atlases, false)?;
        let tracks = Tracks {
            resume: Some(&states),
            ..given.tracks()
        };
        let (mut estimates, _) = self.system.filter(&tracks, false, options.covariances)?;
        if let Some(map) = &given.map {
            map.restore(&mut estimates, self.system.band(), false)?;
        }
        let intervals = self.intervals(&estimates, ends, &reading.columns, &options.level)?;
        let steps =
            Table::new().integers("step", schedule.places().map(|(_, step)| step).collect());
        let keys = schedule.keys(&ends.ids, timeline, None).beside(steps);
        Ok(keys
            .beside(self.tabulate(estimates, &reading.columns)?)
            .beside(intervals))
    }

    /// Where each column's future measurements are expected, their own errors included.
    fn intervals(
        &self,
        estimates: &Estimates,
        ends: &Ends,
        columns: &[String],
        levels: &[f64],
    ) -> Result<Table> {
        let (width, signals) = (self.system.width(), self.system.signals());
        let (rows, globe) = (estimates.means.len() / width, self.law.globe());
        let steps = rows / ends.states.len();
        let reaches = levels.iter().map(|&level| normal_half_width(level));
        let reaches = Vec::from_iter(reaches.flat_map(|reach| [-reach, reach]));
        if reaches.is_empty() {
            return Ok(Table::new());
        }
        let cells = parallel::rows(rows, columns.len() * reaches.len(), &|row, cells| {
            let (means, sds) = (
                &estimates.means[row * width..],
                &estimates.sds[row * width..],
            );
            let own_row = ends.states[row / steps].rows + row % steps;
            for (column, bounds) in cells.chunks_exact_mut(reaches.len()).enumerate() {
                let noise = self.law.observation_variance(column, own_row);
                let (mean, sd) = (
                    means[signals[column]],
                    (sds[signals[column]].powi(2) + noise).sqrt(),
                );
                for (bound, reach) in bounds.iter_mut().zip(&reaches) {
                    *bound = match globe {
                        Some([lat, _]) if column == lat => {
                            (mean + reach * sd / DEGREE).clamp(-90.0, 90.0)
                        }
                        Some([lat, lon]) if column == lon => {
                            let degree = DEGREE * means[signals[lat]].to_radians().cos();
                            mean + (reach * sd / degree).clamp(-180.0, 180.0)
                        }
                        _ => mean + reach * sd,
                    };
                }
            }
        })?;
        let names = columns.iter().flat_map(|name| {
            levels
                .iter()
                .flat_map(move |level| ["low", "high"].map(|side| format!("{name}_{side}_{level}")))
        });
        Ok(Table::of_rows(names, cells))
    }
}
