//! `filter` for one row at a time.

use markovkit_core::Rows;
use markovkit_core::hmm::Scratch;
use markovkit_io::names::quoted;

use super::Hmm;
use super::layout::may_be_count;
use super::track::{Backlog, Track};
use crate::{Error, Result};

/// The most rows that an answer can wait for.
const LONGEST_LAG: usize = 10_000;

/// Moves any number of [`Track`]s on row by row, to the values that `filter` gives.
#[derive(Debug)]
pub(super) struct Follower {
    model: Hmm,
    lag: usize,
    columns: Vec<Column>,
    /// For each cell that the emissions read, its column and how many rows back it lies.
    sources: Vec<(usize, usize)>,
    /// Whether a track must keep its last row.
    regresses: bool,
    /// The latest row, as the emissions read it.
    cells: Vec<f64>,
    scratch: Scratch,
    /// The answer for a row that has waited.
    late: Vec<f64>,
}

#[derive(Debug)]
enum Column {
    Numbers,
    Counts,
    Symbols(usize),
}

/// One row of the result of `filter`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Belief<'f> {
    /// The time that came with the row that it is about.
    pub time: Option<f64>,
    /// The most probable state, by its place among [`Hmm::states`].
    pub state: usize,
    /// The probability of each state.
    pub probabilities: &'f [f64],
}

impl<'f> Belief<'f> {
    fn new(time: Option<f64>, probabilities: &'f [f64]) -> Self {
        let higher = |best: usize, state| {
            if probabilities[state] > probabilities[best] {
                state
            } else {
                best
            }
        };
        Self {
            time,
            state: (1..probabilities.len()).fold(0, higher),
            probabilities,
        }
    }
}

impl Hmm {
    /// A follower whose answers come `lag` rows late, each given all the rows so far: what `smooth`
    /// would say of it then. A row costs in proportion to the lag.
    pub(super) fn follower(&self, lag: usize) -> Result<Follower> {
        if lag > LONGEST_LAG {
            return Err(Error::usage(format!(
                "--lag is limited to {LONGEST_LAG} rows"
            )));
        }
        let layout = &self.layout;
        let mut columns = Vec::from_iter(
            layout
                .columns
                .iter()
                .chain(&layout.inputs)
                .map(|_| Column::Numbers),
        );
        for group in &layout.groups {
            for &column in &group.columns {
                match &group.symbols {
                    Some(symbols) => columns[column] = Column::Symbols(symbols.len()),
                    None if group.counts => columns[column] = Column::Counts,
                    None => {}
                }
            }
        }
        Ok(Follower {
            model: self.clone(),
            lag,
            columns,
            sources: layout.sources().collect(),
            regresses: layout.regresses(),
            cells: Vec::new(),
            scratch: Scratch::default(),
            late: Vec::new(),
        })
    }
}

impl Follower {
    /// The columns of a row, each with its symbols if it holds such: the measurements, then any inputs.
    pub fn columns(&self) -> impl ExactSizeIterator<Item = (&str, Option<&[String]>)> {
        let layout = &self.model.layout;
        (0..self.columns.len()).map(|place| {
            let group = layout.groups.iter().find(|group| group.columns == [place]);
            (
                layout.name(place),
                group.and_then(|group| group.symbols.as_deref()),
            )
        })
    }

    /// The names of the probabilities in a result. In `filter`, `state` comes before them.
    pub fn names(&self) -> &[String] {
        self.model.states.headings.as_slice()
    }

    /// Takes the next row of `track`. Once that has seen a few, nothing is allocated.
    ///
    /// The answer is about the row that came `lag` rows before, and is `None` until there is one.
    /// `time` only orders the rows. `cells` has a number or a symbol's place for each
    /// of the [columns](Self::columns), with NaN for none. A row that is refused changes nothing.
    pub fn step(
        &mut self,
        track: &mut Track,
        time: Option<f64>,
        cells: &[f64],
    ) -> Result<Option<Belief<'_>>> {
        self.check(track, time)?;
        self.check_cells(cells)?;
        self.cells.clear();
        for (cell, &(column, lag)) in self.sources.iter().enumerate() {
            // A lag is the cell before it, a row earlier.
            self.cells.push(match lag {
                0 => cells[column],
                _ => track.last.get(cell - 1).copied().unwrap_or(f64::NAN),
            });
        }
        let model = &self.model.model;
        let before = (self.lag > 0 && track.backlog.is_none())
            .then(|| track.filter.clone().unwrap_or_else(|| model.begin()));
        let mut first = None;
        let filter = track
            .filter
            .as_mut()
            .unwrap_or_else(|| first.insert(model.begin()));
        model
            .step(filter, &self.cells, &mut self.scratch)
            .map_err(without_row)?;
        if first.is_some() {
            track.filter = first;
        }
        track.rows = track.rows.saturating_add(1);
        track.time = time.or(track.time);
        if self.regresses {
            track.last.clone_from(&self.cells);
        }
        if let Some(filter) = before {
            track.backlog = Some(Box::new(Backlog {
                filter,
                cells: Vec::new(),
                times: Vec::new(),
            }));
        }
        match &mut track.backlog {
            Some(backlog) => self.answer_late(backlog, time),
            None => Ok(Some(Belief::new(time, self.scratch.probabilities()))),
        }
    }

    /// Answers for the rows of `track` that still wait, oldest first. The track can go on afterwards.
    pub fn flush(
        &mut self,
        track: &mut Track,
    ) -> Result<impl Iterator<Item = Belief<'_>> + use<'_>> {
        self.check(track, None)?;
        let (mut times, mut probabilities) = (Vec::new(), &[][..]);
        if let Some(backlog) = track.backlog.take() {
            let rows = Rows::new(&backlog.cells, self.sources.len());
            probabilities = self
                .model
                .model
                .look_back(&backlog.filter, rows, &mut self.scratch)
                .map_err(without_row)?;
            times = backlog.times;
        }
        let rows = times
            .into_iter()
            .zip(probabilities.chunks(self.model.states().len()));
        Ok(rows.map(|(time, probabilities)| Belief::new(time, probabilities)))
    }

    /// Adds the latest row to `backlog`, and answers for the oldest if that has waited long enough.
    fn answer_late(
        &mut self,
        backlog: &mut Backlog,
        time: Option<f64>,
    ) -> Result<Option<Belief<'_>>> {
        backlog.cells.extend(&self.cells);
        backlog.times.push(time);
        if backlog.times.len() <= self.lag {
            return Ok(None);
        }
        let (model, rows) = (
            &self.model.model,
            Rows::new(&backlog.cells, self.cells.len()),
        );
        let smoothed = model
            .look_back(&backlog.filter, rows, &mut self.scratch)
            .map_err(without_row)?;
        self.late.clear();
        self.late.extend(&smoothed[..model.states()]);
        model
            .step(&mut backlog.filter, rows.row(0), &mut self.scratch)
            .map_err(without_row)?;
        backlog.cells.drain(..self.cells.len());
        Ok(Some(Belief::new(backlog.times.remove(0), &self.late)))
    }

    fn check(&self, track: &Track, time: Option<f64>) -> Result<()> {
        track.check_sizes(self.model.states().len(), self.sources.len())?;
        if let Some(waiting) = track
            .backlog
            .as_ref()
            .map(|backlog| backlog.times.len())
            .filter(|waiting| *waiting > self.lag)
        {
            return Err(Error::usage(format!(
                "the saved state has {waiting} row(s) that wait for their answers; give a --lag of that or more"
            )));
        }
        match (time, track.time) {
            (Some(time), _) if !time.is_finite() => {
                Err(Error::data("the time is not a finite number"))
            }
            (Some(time), Some(last)) if time < last => Err(Error::data(
                "the time is before that of the sequence's last row",
            )),
            _ => Ok(()),
        }
    }

    fn check_cells(&self, cells: &[f64]) -> Result<()> {
        let (layout, needed, given) = (&self.model.layout, self.columns.len(), cells.len());
        if needed != given {
            return Err(Error::usage(format!(
                "the model takes rows of {needed} cell(s), not {given}"
            )));
        }
        for (place, (column, &cell)) in self.columns.iter().zip(cells).enumerate() {
            let fault = match column {
                _ if cell.is_infinite() => {
                    "is infinite; correct it, or leave it empty if it was not measured"
                }
                Column::Counts if !may_be_count(cell) => {
                    return Err(layout.not_a_count(place, cell));
                }
                Column::Symbols(known) if !may_be_count(cell) || cell >= *known as f64 => {
                    "holds no symbol's code"
                }
                _ => continue,
            };
            return Err(Error::data(format!(
                "column {} {fault}",
                quoted(layout.name(place))
            )));
        }
        Ok(())
    }
}

/// A kernel's error, without its place among rows that the caller never saw together.
fn without_row(error: markovkit_core::Error) -> Error {
    match error {
        markovkit_core::Error::Row { message, .. } => Error::data(message),
        other => other.into(),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::{ArrayRef, Float64Array, RecordBatch, StringArray};

    use super::*;
    use crate::{Data, Model, PredictOptions, StateOptions, Table, Verbs};

    const MODEL: &str = r#"{"markovkit": 1, "kind": "hmm",
        "start": [0.6, 0.4, 0], "transitions": [[0.8, 0.1, 0.1], [0.3, 0.7, 0], [0.2, 0.2, 0.6]],
        "emissions": [
            {"family": "categorical", "column": "s", "symbols": ["a", "b", "never"],
             "probabilities": [[0.9, 0.1, 0], [0.4, 0.6, 0], [0.2, 0.8, 0]]},
            {"family": "poisson", "column": "n", "rates": [1, 2, 4]},
            {"family": "regression", "column": "y", "lags": 2, "inputs": ["u"], "intercepts": [0, 1, -1],
             "coefficients": [[0.5, 0.1, 1], [-0.3, 0.2, 0], [0, 0.4, -1]], "variances": [1, 2, 1]}]}"#;
    const ROWS: usize = 40;

    fn model() -> Hmm {
        let Ok(Model::Hmm(model)) = Model::from_json(MODEL) else {
            panic!()
        };
        *model
    }

    fn row(row: usize) -> (&'static str, [f64; 3]) {
        let response = if row % 11 == 4 {
            f64::NAN
        } else {
            (row as f64).sin()
        };
        (
            ["a", "b", "", "new", "b"][row * row % 7 % 5],
            [(row % 4) as f64, response, (0.7 * row as f64).cos()],
        )
    }

    fn cells(index: usize) -> [f64; 4] {
        let (symbol, [count, response, input]) = row(index);
        [
            ["a", "b"]
                .iter()
                .position(|known| *known == symbol)
                .map_or(f64::NAN, |place| place as f64),
            count,
            response,
            input,
        ]
    }

    fn data(rows: usize) -> Data<'static> {
        let numbers = |cell: usize| -> ArrayRef {
            Arc::new(Float64Array::from_iter_values(
                (0..rows).map(|index| row(index).1[cell]),
            ))
        };
        let symbols: ArrayRef = Arc::new(StringArray::from_iter_values(
            (0..rows).map(|index| row(index).0),
        ));
        let columns = [
            ("s", symbols),
            ("n", numbers(0)),
            ("y", numbers(1)),
            ("u", numbers(2)),
        ];
        Data::frame(vec![RecordBatch::try_from_iter(columns).unwrap()])
    }

    fn assert_agrees(belief: Belief<'_>, batch: &Table) {
        let row = belief.time.unwrap() as usize;
        for (state, probability) in belief.probabilities.iter().enumerate() {
            assert!(
                (probability - batch.to_numbers(&format!("p_{state}")).unwrap()[row]).abs() < 1e-13
            );
        }
        assert_eq!(
            belief.state.to_string(),
            batch.to_strings("state").unwrap()[row]
        );
    }

    #[test]
    fn a_track_that_is_saved_after_each_row_gives_what_the_verbs_give() {
        let model = model();
        let smooth = |rows| model.smooth(&data(rows), &StateOptions::default()).unwrap();
        for lag in [0, 1, 6] {
            let (mut follower, mut track) = (model.follower(lag).unwrap(), Track::default());
            for index in 0..ROWS {
                let cells = cells(index);
                let belief = follower
                    .step(&mut track, Some(index as f64), &cells)
                    .unwrap();
                assert_eq!(
                    belief.and_then(|belief| belief.time),
                    index.checked_sub(lag).map(|row| row as f64)
                );
                belief
                    .into_iter()
                    .for_each(|belief| assert_agrees(belief, &smooth(index + 1)));
                track = serde_json::from_str(&serde_json::to_string(&track).unwrap()).unwrap();
            }
            let last: Vec<_> = follower.flush(&mut track).unwrap().collect();
            assert_eq!(last.len(), lag);
            last.into_iter()
                .for_each(|belief| assert_agrees(belief, &smooth(ROWS)));

            let score = model
                .score(&data(ROWS))
                .unwrap()
                .to_numbers("log_likelihood")
                .unwrap();
            assert!((track.filter.as_ref().unwrap().log_likelihood - score[0]).abs() < 1e-11);
            let options = PredictOptions {
                steps: 3,
                ..PredictOptions::default()
            };
            let live = model.predict_tracks([&track], &options).unwrap();
            let batch = model.predict(Some(&data(ROWS)), &options).unwrap();
            assert_eq!(live.names(), batch.names());
            for name in batch.names().into_iter().skip(1) {
                let pairs = live
                    .to_numbers(name)
                    .unwrap()
                    .into_iter()
                    .zip(batch.to_numbers(name).unwrap());
                pairs.for_each(|(live, batch)| assert!((live - batch).abs() < 1e-9, "{name}"));
            }
        }
    }

    #[test]
    fn a_refused_row_changes_nothing() {
        let (mut follower, mut track) = (model().follower(2).unwrap(), Track::default());
        assert!(
            follower
                .step(&mut track, None, &[2.0, 1.0, 0.0, 0.0])
                .is_err()
        );
        assert_eq!(format!("{track:?}"), format!("{:?}", Track::default()));
        follower.step(&mut track, Some(5.0), &[0.0; 4]).unwrap();
        let before = format!("{track:?}");
        for (time, cells, cause) in [
            (4.0, &[0.0; 4][..], "before"),
            (6.0, &[0.0; 3], "4 cell"),
            (6.0, &[3.0, 1.0, 0.0, 0.0], "code"),
            (6.0, &[0.0, 1.5, 0.0, 0.0], "counts"),
            (6.0, &[0.0, 1.0, f64::INFINITY, 0.0], "infinite"),
            (6.0, &[2.0, 1.0, 0.0, 0.0], "no state"),
        ] {
            let error = follower.step(&mut track, Some(time), cells).unwrap_err();
            assert!(error.to_string().contains(cause), "{error}");
            assert_eq!(format!("{track:?}"), before);
        }
        assert!(
            model()
                .follower(0)
                .unwrap()
                .step(&mut track, None, &[0.0; 4])
                .is_err()
        );
        track.filter.as_mut().unwrap().log_predicted[0] += 1.0;
        assert!(model().check_track(&track).is_err());
    }
}
