//! Filters that take rows one at a time, for any number of ids, and answer each at once.
//!
//! ```
//! use markovkit::live::{Observation, StreamOptions, Value};
//! use markovkit::{Data, Kalman, KalmanOptions, PredictOptions, Verbs};
//!
//! let positions = [1.0, 2.2, 2.9, 4.1, 5.0, 5.8];
//! let model = Kalman::fit(&Data::values(&positions), &KalmanOptions::default())?;
//! let mut live = model.stream(&StreamOptions::default())?;
//! let belief = live.update(Observation::new(&[7.0]))?.expect("only a lag delays answers");
//! assert_eq!(belief.get("x0")?, Value::Number(7.0));
//! assert_eq!(live.predict(None, &PredictOptions::steps(3))?.len(), 3);
//! # Ok::<(), markovkit::Error>(())
//! ```

mod answers;
mod columns;
mod follow;
mod observation;
mod pipe;
mod saved;
mod sink;

use markovkit_io::TimeFormat;
use markovkit_io::names::quoted;
use serde::{Deserialize, Serialize};

pub(crate) use self::answers::{Answers, Field, Shape};
pub use self::answers::{Belief, Value};
pub use self::follow::Input;
pub(crate) use self::follow::{Coding, Follow, Row};
pub use self::observation::Observation;
pub use self::pipe::{Event, Pipe, Tally};
pub(crate) use self::saved::{misfit, unreadable};
use crate::calendar::Moment;
use crate::labels::Interner;
use crate::series::{Ids, JOINT};
use crate::timeline::Timeline;
use crate::{Error, PredictOptions, Reading, Result, Table, Verbs};

/// Options of a [`Stream`]. A kind refuses those that mean nothing to it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct StreamOptions {
    /// Answer each row in hindsight, once this many more of its id have come (hmm).
    pub lag: usize,
    /// Whether to set gross errors aside; by default as the model does (kalman).
    pub outliers: Option<bool>,
    /// The column of each row's standard deviation; by default the model's (kalman).
    pub accuracy: Option<String>,
    /// Keep each row's whole covariance matrix (kalman).
    pub covariances: bool,
}

/// A model's filter, with a state for each id. Its memory does not grow with the rows.
pub struct Stream {
    follower: Box<dyn Follow>,
    options: StreamOptions,
    /// The id and time columns: the model's until the first row settles them.
    reading: Reading,
    ids: Interner,
    /// Each id's latest time, in ticks.
    latest: Vec<f64>,
    answers: Answers,
}

impl Stream {
    pub(crate) fn new(follower: impl Follow + 'static, options: &StreamOptions) -> Self {
        Self {
            reading: follower.model().reading().clone(),
            answers: Answers::default(),
            follower: Box::new(follower),
            options: options.clone(),
            ids: Interner::default(),
            latest: Vec::new(),
        }
    }

    /// The model that it follows.
    pub fn model(&self) -> &dyn Verbs {
        self.follower.model()
    }

    /// What the cells of an observation are, in their order.
    pub fn inputs(&self) -> &[Input] {
        self.follower.inputs()
    }

    /// Whether it has taken no row yet.
    pub fn is_empty(&self) -> bool {
        self.latest.is_empty()
    }

    /// What its user must know before relying on it, which the first row may show.
    pub fn warning(&self) -> Option<String> {
        self.follower.warning(&self.reading)
    }

    /// Takes the next row, and gives the row that `filter` has for it. A refused row changes nothing.
    ///
    /// With a lag the answer is to an earlier row, and for a model that gathers rows it is to the
    /// period just ended. So at times there is none.
    pub fn update(&mut self, observation: Observation<'_>) -> Result<Option<Belief>> {
        let Observation { cells, time, id } = observation;
        if self.latest.is_empty() {
            self.settle(observation.keys_like(self.model().reading()))?;
        }
        if cells.len() != self.inputs().len() {
            let names = Vec::from_iter(self.inputs().iter().map(Input::name));
            return Err(Error::data(format!(
                "an observation has {} cell(s), {}, but this has {}",
                names.len(),
                markovkit_io::names::list(&names),
                cells.len()
            )));
        }
        if id.len() != self.reading.id.len() || time.is_some() != self.reading.time.is_some() {
            return Err(Error::usage(
                "give a time and an id for every row or for none, as for the first",
            ));
        }
        let time = time
            .map(|time| observation::moment(time, &self.reading))
            .transpose()?;
        self.answers.clear();
        match id {
            [only] => self.take(only, time, cells)?,
            several => self.take(&several.join(JOINT), time, cells)?,
        }
        Ok(self
            .answers
            .last(self.follower.shape(), Timeline::of(&self.reading)))
    }

    /// What `predict` gives after the rows so far: of one id, or else of every id.
    pub fn predict(&self, id: Option<&[&str]>, options: &PredictOptions) -> Result<Table> {
        let sequences = match id.map(|id| id.join(JOINT)) {
            None if self.latest.is_empty() => {
                return Err(Error::usage(
                    "the stream has no rows to go on from yet; the model's own predict goes on from the fitted data",
                ));
            }
            None => self.ids.sorted(),
            Some(id) => vec![self.ids.find(&id).ok_or_else(|| {
                Error::usage(format!(
                    "the stream has had no row of the id {}",
                    quoted(&id.replace(JOINT, ", "))
                ))
            })?],
        };
        let table = self.follower.predict(&sequences, &self.reading, options)?;
        let each = table.len() / sequences.len();
        let rows = sequences
            .iter()
            .flat_map(|&sequence| std::iter::repeat_n(sequence, each));
        Ok(self.id_columns(rows).beside(table))
    }

    /// The answers that are held back, as they would be if the rows ended here.
    pub fn pending(&mut self) -> Result<Table> {
        let mut answers = Answers::default();
        for sequence in 0..self.latest.len() as u32 {
            self.follower.pending(sequence, &mut answers)?;
        }
        Ok(self.tabulate(answers))
    }

    /// Says which id and time columns the rows will have.
    fn settle(&mut self, reading: Reading) -> Result<()> {
        let keys = |reading: &Reading| {
            let is_clock = reading
                .time_style
                .as_ref()
                .map(|style| style.format != TimeFormat::Number);
            (reading.id.len(), is_clock)
        };
        if !self.latest.is_empty() && keys(&reading) != keys(&self.reading) {
            return Err(Error::data(
                "the rows have other id or time columns than those before the checkpoint",
            ));
        }
        self.follower.settle(&reading)?;
        self.reading = reading;
        Ok(())
    }

    /// Moves an id's filter on, which adds to `answers`.
    #[inline]
    fn take(&mut self, id: &str, time: Option<Moment>, cells: &[f64]) -> Result<()> {
        let known = self.ids.find(id);
        let sequence = known.unwrap_or(self.latest.len() as u32);
        let row = Row {
            sequence,
            is_first: known.is_none(),
            id,
            time,
            cells,
        };
        if known.is_some() && row.ticks() < self.latest[sequence as usize] {
            let latest =
                Timeline::of(&self.reading).table(vec![self.latest[sequence as usize]], None);
            let latest = latest.to_strings(latest.names()[0])?.concat();
            return Err(Error::data(format!(
                "this row is late, as its sequence has already reached {latest}"
            )));
        }
        if let Some(cell) = cells.iter().position(|cell| cell.is_infinite()) {
            let name = quoted(self.inputs()[cell].name());
            return Err(Error::data(format!(
                "column {name} {}",
                crate::series::INFINITE
            )));
        }
        self.follower.step(row, &mut self.answers)?;
        match known {
            Some(_) => self.latest[sequence as usize] = row.ticks(),
            None => {
                self.ids.intern(id);
                self.latest.push(row.ticks());
            }
        }
        Ok(())
    }

    fn id_columns(&self, sequences: impl Iterator<Item = u32> + Clone) -> Table {
        let columns = Vec::from_iter(self.reading.id.iter().map(|name| (name.clone(), false)));
        Ids::from_labels(&columns, sequences.map(|sequence| self.ids.label(sequence))).each()
    }

    fn tabulate(&self, answers: Answers) -> Table {
        let ids = self.id_columns(answers.sequences.iter().copied());
        let times = Timeline::of(&self.reading).table(answers.times, None);
        ids.beside(times)
            .beside(self.follower.shape().tabulate(answers.cells))
    }
}

impl std::fmt::Debug for Stream {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut fields = formatter.debug_struct("Stream");
        fields
            .field("kind", &self.model().kind())
            .field("ids", &self.latest.len())
            .finish_non_exhaustive()
    }
}
