//! `filter` for one row at a time.

use markovkit_core::kalman::{Estimates, Row, Stepper, System, Verdict};

use super::Kalman;
use super::columns::Travel;
use super::geography::{Compass, check_fix, flatten_row};
use super::given::Extras;
use super::track::{Track, blank_unseen};
use crate::timeline::Timeline;
use crate::{Error, Reading, Result};

/// Moves any number of [`Track`]s on row by row, to exactly the values that `filter` gives.
pub(super) struct Follower {
    system: System,
    globe: Option<[usize; 2]>,
    outliers: bool,
    /// How many control inputs a row has, or `None` for a motion, whose rows may have an accuracy.
    inputs: Option<usize>,
    stepper: Box<dyn Stepper>,
    names: Vec<String>,
    /// The place in `estimates` of each number that has a deviation.
    places: Vec<usize>,
    travel: Option<Travel>,
    values: Vec<f64>,
    estimates: Estimates,
    numbers: Vec<f64>,
}

/// One row of the result of `filter`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Estimate<'f> {
    /// A number for each of [`Follower::names`], with NaN for "no value".
    pub numbers: &'f [f64],
    /// The mean of the state.
    pub means: &'f [f64],
    /// Its covariance matrix, if the follower keeps that.
    pub covariances: &'f [f64],
    /// Whether the row was set aside.
    pub outlier: bool,
    /// Whether the track started afresh there.
    pub jump: bool,
}

impl Kalman {
    /// A follower for rows whose times are as `reading` says. `outliers` overrides the model's.
    pub(super) fn follower(&self, reading: &Reading, outliers: Option<bool>) -> Follower {
        let (columns, tick) = (&self.reading.columns, Timeline::of(reading).tick());
        let (estimated, travel) = (self.estimated(columns), self.travel(columns));
        let names = estimated
            .iter()
            .flat_map(|(name, _)| [name.clone(), format!("{name}_sd")]);
        let of_travel = travel
            .iter()
            .flat_map(|travel| travel.names)
            .map(|&name| name.into());
        let outliers = outliers.unwrap_or(self.outliers);
        Follower {
            outliers,
            system: self.system.clone(),
            globe: self.law.globe(),
            inputs: self.law.moving().is_none().then(|| self.law.inputs().len()),
            stepper: self.system.stepper(tick, outliers),
            names: names.chain(of_travel).collect(),
            places: estimated.iter().map(|&(_, place)| place).collect(),
            travel,
            values: vec![0.0; columns.len()],
            estimates: Estimates::new(&self.system, 1, false),
            numbers: Vec::new(),
        }
    }
}

impl Follower {
    /// Says whether to keep the whole covariance matrix in a result.
    pub fn with_covariances(self, keeps: bool) -> Self {
        Self {
            estimates: Estimates::new(&self.system, 1, keeps),
            ..self
        }
    }

    /// The names of the numbers in a result. In `filter`, `outlier` and `jump` come after them.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Takes the next row of `track`. Once that has seen a few, nothing is allocated.
    ///
    /// `time` is in microseconds since 1970 on a clock, and otherwise the plain number. `cells` are
    /// the measurements, with NaN for none, then the control inputs or the accuracy, which
    /// may be left off. A row that is refused for its time or its cells changes nothing.
    pub fn step(
        &mut self,
        track: &mut Track,
        time: Option<f64>,
        cells: &[f64],
    ) -> Result<Estimate<'_>> {
        let (is_first, gap) = (
            track.rows() == 0,
            time.zip(track.time()).map(|(time, last)| time - last),
        );
        let (accuracy, inputs) = self.check(track, time, cells)?;
        let (values, globe) = (&mut self.values[..], self.globe);
        values.copy_from_slice(&cells[..values.len()]);
        let mut is_null = false;
        if let Some(globe) = globe {
            let atlas = track.atlas.get_or_insert_default();
            is_null = flatten_row(atlas, (time, values), globe, self.outliers);
            atlas.trim();
        }
        let row = Row {
            values,
            time,
            accuracy,
            inputs,
        };
        let verdict = self
            .stepper
            .step(&mut track.state, row, &mut self.estimates)?;
        track.gap.vote(gap.unwrap_or(0.0));

        let Estimates {
            means,
            sds,
            covariances,
            ..
        } = &mut self.estimates;
        if self.inputs.is_none() {
            blank_unseen(&mut track.seen, is_first, values, means);
        }
        if let Some((globe, atlas)) = globe.zip(track.atlas.as_deref()) {
            Compass::new(globe, self.system.band()).restore(
                (atlas, atlas.pin()),
                false,
                [means, sds, covariances],
            );
        }
        self.numbers.clear();
        for &place in &self.places {
            self.numbers.extend([means[place], sds[place]]);
        }
        if let Some(travel) = &self.travel {
            self.numbers
                .extend((0..travel.names.len()).map(|place| travel.figure(place, means)));
        }
        Ok(Estimate {
            numbers: &self.numbers,
            means,
            covariances,
            outlier: is_null || verdict == Verdict::Outlier,
            jump: verdict == Verdict::Jump,
        })
    }

    /// The accuracy and the inputs of a row that can follow `track`.
    fn check<'c>(
        &self,
        track: &Track,
        time: Option<f64>,
        cells: &'c [f64],
    ) -> Result<(f64, &'c [f64])> {
        track.check(&self.system)?;
        let width = self.values.len();
        let (extras, counts) = match self.inputs {
            None => (Extras::Accuracy, 0..=1),
            Some(count) => (Extras::Inputs, count..=count),
        };
        let Some(extra) = cells
            .get(width..)
            .filter(|extra| counts.contains(&extra.len()))
        else {
            let (needed, given) = (width + counts.start(), cells.len());
            return Err(Error::usage(format!(
                "the model takes rows of {needed} cells, not {given}"
            )));
        };
        let problem = if cells.iter().any(|cell| cell.is_infinite())
            || time.is_some_and(|time| !time.is_finite())
        {
            Some("a cell is infinite; correct it, or leave it empty if it was not measured")
        } else if time
            .zip(track.time())
            .is_some_and(|(time, last)| time < last)
        {
            Some("the time is before that of the sequence's last row")
        } else {
            extras.fault(extra).map(|(_, problem)| problem)
        };
        problem.map_or(Ok(()), |problem| Err(Error::data(problem)))?;
        self.globe.map_or(Ok(()), |globe| check_fix(cells, globe))?;
        Ok(match extras {
            Extras::Inputs => (f64::NAN, extra),
            _ => (extra.first().copied().unwrap_or(f64::NAN), &[]),
        })
    }
}
