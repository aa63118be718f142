//! Data as the kernels take it: measurements in a plane, times, accuracies and inputs.

use std::borrow::Cow;

use markovkit_core::kalman::{Tracks, Verdict};
use markovkit_core::{Rows, Sequences, parallel};
use markovkit_io::names::quoted;

use super::Kalman;
use super::geography::{Map, check_degrees};
use crate::series::{Candidates, Selection, Series};
use crate::timeline::{self, Schedule, Timeline};
use crate::{Data, Error, Result};

/// The columns that follow the measurements in each row of a series.
#[derive(Clone, Copy)]
pub(super) enum Extras {
    None,
    Accuracy,
    Inputs,
}

impl Extras {
    /// The first of these cells that cannot be used, and why.
    pub fn fault(self, cells: &[f64]) -> Option<(usize, &'static str)> {
        let (is_faulty, problem): (fn(&f64) -> bool, _) = match self {
            Self::None => return None,
            Self::Accuracy => (
                |&sd| sd < 0.0,
                "the accuracy is negative, but must be a standard deviation; leave it empty if it \
                 is not known",
            ),
            Self::Inputs => (
                |input| input.is_nan(),
                "a control input is missing; write 0 for none",
            ),
        };
        cells.iter().position(is_faulty).map(|cell| (cell, problem))
    }
}

/// The rows of a series, or those and blank rows at other times.
pub(super) struct Given<'s> {
    pub values: Cow<'s, [f64]>,
    pub width: usize,
    pub bounds: Cow<'s, [usize]>,
    pub ticks: Option<Cow<'s, [f64]>>,
    pub tick: f64,
    pub accuracy: Option<Vec<f64>>,
    pub inputs: Option<Vec<f64>>,
    /// Present once latitude and longitude have become metres.
    pub map: Option<Map>,
    /// Rows that have been emptied, as outliers that need no judging.
    pub voided: Vec<usize>,
}

impl Kalman {
    /// Reads `data` as this model takes it. Columns without names get the model's.
    pub(super) fn read<'a>(
        &self,
        data: &Data<'a>,
        accuracy: Option<&str>,
    ) -> Result<(Series<'a>, Extras)> {
        let (selection, extras) = self.select(data, accuracy)?;
        Ok((self.read_selection(&selection)?, extras))
    }

    pub(super) fn read_selection<'a>(&self, selection: &Selection<'a, '_>) -> Result<Series<'a>> {
        let mut series = selection.read()?;
        check_degrees(&series, self.law.globe())?;
        series.reading.columns = self.result_names(&series.reading.columns).to_vec();
        Ok(series)
    }

    /// The data's `columns`, or the model's if they have no names.
    pub(super) fn result_names<'n>(&'n self, columns: &'n [String]) -> &'n [String] {
        match (0..)
            .zip(columns)
            .all(|(index, name)| *name == format!("x{index}"))
        {
            true => &self.reading.columns,
            false => columns,
        }
    }

    /// The columns of `data` that this model takes. `accuracy` replaces the model's own.
    pub(super) fn select<'a>(
        &self,
        data: &Data<'a>,
        accuracy: Option<&str>,
    ) -> Result<(Selection<'a, 'static>, Extras)> {
        let own = self
            .law
            .moving()
            .and_then(|moving| moving.accuracy.as_deref());
        let inputs = self.law.inputs().iter().map(String::as_str);
        let reserved: Vec<&str> = inputs.chain(accuracy.or(own)).collect();
        let width = self.reading.columns.len();
        let mut selection =
            Selection::recall(data, &self.reading, width, Candidates::Numbers, &reserved)?;
        let extras = match (self.law.moving(), accuracy) {
            (None, Some(_)) => return Err(accuracy_needs_motion()),
            (None, None) if !reserved.is_empty() => Extras::Inputs,
            (_, Some(_)) => Extras::Accuracy,
            (_, None) if own.is_some_and(|own| selection.has(own)) => Extras::Accuracy,
            _ => return Ok((selection, Extras::None)),
        };
        for name in reserved {
            selection.push(name).map_err(|error| match extras {
                Extras::Inputs => error.about("the model needs its control inputs"),
                _ => error,
            })?;
        }
        Ok((selection, extras))
    }
}

pub(super) fn accuracy_needs_motion() -> Error {
    Error::usage("--accuracy is for motions; let observation_noise vary by step instead")
}

impl<'s> Given<'s> {
    /// Takes the `extras` off the end of each row, and checks them.
    pub fn new(series: &'s Series<'_>, extras: Extras) -> Result<Self> {
        let (rows, width) = (series.rows(), series.reading.columns.len());
        let extra: Vec<f64> = match extras {
            Extras::None => Vec::new(),
            _ => rows.iter().flat_map(|row| &row[width..]).copied().collect(),
        };
        if let Some((cell, problem)) = extras.fault(&extra) {
            let row = cell / (rows.width() - width);
            return Err(Error::data(problem).about(series.place(row)));
        }
        let (accuracy, inputs) = match extras {
            Extras::None => (None, None),
            Extras::Accuracy => (Some(extra), None),
            Extras::Inputs => (None, Some(extra)),
        };
        Ok(Self {
            values: match extras {
                Extras::None => rows.values().into(),
                _ => rows.iter().flat_map(|row| &row[..width]).copied().collect(),
            },
            width,
            bounds: series.sequences().bounds().into(),
            ticks: timeline::ticks(series),
            tick: Timeline::of(&series.reading).tick(),
            accuracy,
            inputs,
            map: None,
            voided: Vec::new(),
        })
    }

    pub fn rows(&self) -> Rows<'_> {
        Rows::new(&self.values, self.width)
    }

    pub fn tracks(&self) -> Tracks<'_> {
        Tracks {
            times: self.ticks.as_deref(),
            tick: self.tick,
            accuracy: self.accuracy.as_deref(),
            inputs: (self.inputs.as_deref())
                .map(|inputs| Rows::new(inputs, inputs.len() / self.rows().len())),
            ..Tracks::new(Sequences::new(self.rows(), &self.bounds))
        }
    }

    /// The tracks under `verdicts`.
    pub fn judged<'g>(&'g self, verdicts: &'g [Verdict]) -> Tracks<'g> {
        Tracks {
            verdicts: Some(verdicts),
            ..self.tracks()
        }
    }

    /// `verdicts`, with the voided rows as outliers.
    pub fn with_voided(&self, mut verdicts: Vec<Verdict>) -> Vec<Verdict> {
        self.voided
            .iter()
            .for_each(|&row| verdicts[row] = Verdict::Outlier);
        verdicts
    }

    /// Refuses a column with nothing to learn from.
    pub fn check_measured(&self, names: &[String]) -> Result<()> {
        let is_empty = |column: &usize| self.rows().column(*column).all(f64::is_nan);
        match (0..self.width).find(is_empty) {
            Some(column) => Err(Error::data(format!(
                "the column {} has no measurements; choose the others with --columns",
                quoted(&names[column])
            ))),
            None => Ok(()),
        }
    }

    /// Rows with nothing measured, at the times of `schedule`.
    pub fn blank(schedule: &'s Schedule, width: usize, tick: f64) -> Self {
        Self {
            values: vec![f64::NAN; schedule.ticks.len() * width].into(),
            width,
            bounds: schedule.bounds[..].into(),
            ticks: Some(schedule.ticks[..].into()),
            tick,
            accuracy: None,
            inputs: None,
            map: None,
            voided: Vec::new(),
        }
    }

    /// Adds a blank row at each time of `schedule`, after any rows at that time, and returns where
    /// each one went. `ticks` are the present rows' times.
    pub fn add_blanks(&mut self, ticks: &[f64], schedule: &Schedule) -> Result<Vec<usize>> {
        let (present, mut order, mut bounds) = (ticks.len(), Vec::new(), vec![0]);
        let time = |item: usize| {
            if item < present {
                ticks[item]
            } else {
                schedule.ticks[item - present]
            }
        };
        for (own, wanted) in self.bounds.windows(2).zip(schedule.bounds.windows(2)) {
            let first = order.len();
            order.extend((own[0]..own[1]).chain(present + wanted[0]..present + wanted[1]));
            order[first..].sort_by(|&a, &b| (time(a) + 0.0).total_cmp(&(time(b) + 0.0)));
            bounds.push(order.len());
        }
        let spread = |cells: &[f64], width: usize| {
            parallel::rows(order.len(), width, &|row, own| match order[row] {
                item if item < present => own.copy_from_slice(&cells[item * width..][..width]),
                _ => own.fill(f64::NAN),
            })
        };
        self.values = spread(&self.values, self.width)?.into();
        self.accuracy = self
            .accuracy
            .as_ref()
            .map(|accuracy| spread(accuracy, 1))
            .transpose()?;
        self.ticks =
            Some(parallel::rows(order.len(), 1, &|row, own| own[0] = time(order[row]))?.into());
        self.bounds = bounds.into();
        let mut places = vec![0; schedule.ticks.len()];
        for (row, &item) in order
            .iter()
            .enumerate()
            .filter(|(_, item)| **item >= present)
        {
            places[item - present] = row;
        }
        Ok(places)
    }
}
