//! `filter` for one row at a time.

mod coverage;
mod track;

use std::borrow::Cow;
use std::sync::Arc;

use markovkit_core::ets::{Levels, check_values};
use markovkit_io::TimeFormat;
use markovkit_io::names::quoted;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use self::coverage::Coverage;
use self::track::{Parked, Track};
use super::filter::{PARTS, qualified};
use super::gathering::Aggregate;
use super::predict::{self, Stretch};
use super::time::Clock;
use super::{Entry, Ets};
use crate::labels::Interner;
use crate::live::{self, Answers, Coding, Field, Follow, Input, Row, Shape};
use crate::series::{Ids, JOINT};
use crate::{Error, PredictOptions, Reading, Result, Table, Verbs, limits};

pub(super) struct Follower {
    model: Ets,
    /// The model's ids.
    known: Interner,
    inputs: Vec<Input>,
    shape: Arc<Shape>,
    has_ids: bool,
    /// Present if the rows' times can be placed on the model's calendars. Else each is a step.
    clock: Option<Clock>,
    tracks: Vec<Track>,
    coverage: Coverage,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Saved {
    tracks: Vec<Parked>,
    coverage: Coverage,
}

impl Follower {
    pub fn new(model: &Ets) -> Self {
        let names = model.column_names();
        let coding = match model.gathering.aggregate {
            Some(Aggregate::Count) => Coding::Presence,
            _ => Coding::Number,
        };
        let parts = |column| PARTS.map(|part| (qualified(part, &names, column), Field::Number));
        let columns = (0..names.len()).flat_map(parts).collect();
        Self {
            known: (0..model.entries.len() / model.width())
                .map(|sequence| model.ids.label(sequence))
                .collect(),
            inputs: names
                .iter()
                .map(|name| Input::new(name, coding.clone()))
                .collect(),
            shape: Arc::new(Shape {
                columns,
                views: Vec::new(),
            }),
            has_ids: false,
            clock: None,
            tracks: Vec::new(),
            coverage: Coverage::default(),
            model: model.clone(),
        }
    }

    fn ended(&self, sequence: u32, answers: &mut Answers) -> Cow<'_, Track> {
        self.tracks[sequence as usize].ended(
            (&self.model, self.clock.as_ref()),
            &self.coverage,
            sequence,
            answers,
        )
    }

    /// The number of the model's sequence that stands for `id`.
    fn match_id(&self, id: &str) -> Result<usize> {
        let known = match self.known.len() == 1 && (self.model.ids.is_empty() || !self.has_ids) {
            true => 0,
            false => self.known.find(id).ok_or_else(|| {
                let id = quoted(&id.replace(JOINT, ", "));
                Error::data(format!(
                    "the model has no id {id}; fit it again to include it"
                ))
            })? as usize,
        };
        match self
            .model
            .entries_of(known)
            .iter()
            .any(|entry| entry.fit.is_some())
        {
            true => Ok(known),
            false => Err(Error::data(self.model.failure(known * self.model.width()))
                .about("it could not be fitted")),
        }
    }
}

impl Ets {
    /// The series of one sequence, a column each.
    fn entries_of(&self, sequence: usize) -> &[Entry] {
        &self.entries[sequence * self.width()..][..self.width()]
    }
}

impl Follow for Follower {
    fn model(&self) -> &dyn Verbs {
        &self.model
    }

    fn inputs(&self) -> &[Input] {
        &self.inputs
    }

    fn shape(&self) -> &Arc<Shape> {
        &self.shape
    }

    fn settle(&mut self, reading: &Reading) -> Result<()> {
        self.has_ids = !reading.id.is_empty();
        if !self.has_ids && self.known.len() > 1 {
            return Err(super::history::which_id());
        }
        let style = reading.time_style.as_ref();
        let shares_times = style.is_some_and(|style| {
            self.model
                .has_calendars(Some(style.format != TimeFormat::Number))
        });
        self.clock = shares_times.then(|| Clock::new(style)).transpose()?;
        Ok(())
    }

    fn step(&mut self, row: Row<'_>, answers: &mut Answers) -> Result<()> {
        check_values(row.cells).map_err(|error| match error {
            markovkit_core::Error::Row { message, .. } => Error::data(message),
            other => other.into(),
        })?;
        if row.is_first {
            self.tracks.truncate(row.sequence as usize);
            self.tracks
                .push(Track::new(self.match_id(row.id)?, self.model.width()));
        }
        let track = &mut self.tracks[row.sequence as usize];
        match self.clock.as_ref().zip(row.time) {
            None => track.take_step(&self.model, row, answers),
            Some((_, moment)) if self.model.gathering.aggregate.is_none() => {
                track.take_dated(&self.model, row, moment, answers)?
            }
            Some((clock, moment)) => track.gather(
                (&self.model, clock),
                &mut self.coverage,
                row,
                moment,
                answers,
            )?,
        }
        Ok(())
    }

    fn pending(&mut self, sequence: u32, answers: &mut Answers) -> Result<()> {
        self.ended(sequence, answers);
        Ok(())
    }

    fn predict(
        &self,
        sequences: &[u32],
        reading: &Reading,
        options: &PredictOptions,
    ) -> Result<Table> {
        self.model.check_predict(options)?;
        let (levels, steps, width) = (
            Levels::new(&options.level),
            options.steps,
            self.model.width(),
        );
        let cells = limits::cells(
            &[sequences.len() * width, steps, levels.width()],
            "ask for fewer steps",
        )?;
        let (mut numbers, mut stretches) = (vec![f64::NAN; cells], Vec::new());
        for (&sequence, rows) in sequences
            .iter()
            .zip(numbers.chunks_mut(cells / sequences.len()))
        {
            let (calendar, first) = self.ended(sequence, &mut Answers::default()).forecast(
                &self.model,
                &levels,
                rows,
            )?;
            let calendar = calendar.filter(|_| self.clock.is_some());
            stretches.extend(std::iter::repeat_n(
                Stretch {
                    calendar,
                    first,
                    steps,
                },
                width,
            ));
        }
        let rows = (0..stretches.len()).flat_map(|series| std::iter::repeat_n(series, steps));
        let keys = super::keys(
            &Ids::default(),
            predict::times(reading, &stretches)?,
            &self.model.column_names(),
            rows,
        );
        Ok(keys.beside(predict::tabulate(numbers, options)))
    }

    fn save(&self, sequences: usize) -> serde_json::Result<Box<RawValue>> {
        let tracks = self.tracks[..sequences].iter().map(Track::park).collect();
        serde_json::value::to_raw_value(&Saved {
            tracks,
            coverage: self.coverage.clone(),
        })
    }

    fn restore(&mut self, saved: &RawValue, ids: &Interner) -> Result<usize> {
        let Saved { tracks, coverage } =
            serde_json::from_str(saved.get()).map_err(live::unreadable)?;
        let resume =
            |(parked, id): (Parked, &str)| parked.resume(&self.model, self.match_id(id).ok()?);
        let tracks: Option<Vec<Track>> = tracks.into_iter().zip(ids.labels()).map(resume).collect();
        (self.tracks, self.coverage) = (tracks.ok_or_else(live::misfit)?, coverage);
        Ok(self.tracks.len())
    }
}
