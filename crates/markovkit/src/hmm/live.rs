//! A hidden Markov model as a stream.

use std::sync::Arc;

use serde_json::value::RawValue;

use super::Hmm;
use super::follower::{Belief, Follower};
use super::track::Track;
use crate::calendar::Moment;
use crate::labels::Interner;
use crate::live::{self, Answers, Coding, Field, Follow, Input, Row, Shape, Stream, StreamOptions};
use crate::options::only;
use crate::{Kind, PredictOptions, Reading, Result, Table, Verbs};

struct Live {
    model: Hmm,
    follower: Follower,
    inputs: Vec<Input>,
    shape: Arc<Shape>,
    tracks: Vec<Track>,
}

pub(super) fn stream(model: &Hmm, options: &StreamOptions) -> Result<Stream> {
    only(options, &["lag"], Kind::Hmm, "a stream")?;
    let follower = model.follower(options.lag)?;
    let input = |(place, (name, symbols)): (usize, (&str, Option<&[String]>))| {
        let coding = match symbols {
            Some(symbols) => Coding::Symbols(symbols.iter().collect()),
            None if place < model.layout.columns.len() => Coding::Number,
            None => Coding::Extra,
        };
        Input::new(name, coding)
    };
    let state = ("state".into(), Field::Label(model.states().to_vec()));
    let probabilities = follower
        .names()
        .iter()
        .map(|name| (name.clone(), Field::Number));
    let shape = Shape {
        columns: [state].into_iter().chain(probabilities).collect(),
        views: vec![("probabilities", 1, vec![model.states().len()])],
    };
    let inputs = follower.columns().enumerate().map(input).collect();
    let live = Live {
        model: model.clone(),
        follower,
        inputs,
        shape: Arc::new(shape),
        tracks: Vec::new(),
    };
    Ok(Stream::new(live, options))
}

fn answer(sequence: u32, belief: Belief<'_>, answers: &mut Answers) {
    let cells = answers.push(sequence, belief.time.unwrap_or(0.0));
    cells.push(belief.state as f64);
    cells.extend_from_slice(belief.probabilities);
}

impl Follow for Live {
    fn model(&self) -> &dyn Verbs {
        &self.model
    }

    fn inputs(&self) -> &[Input] {
        &self.inputs
    }

    fn shape(&self) -> &Arc<Shape> {
        &self.shape
    }

    fn step(&mut self, row: Row<'_>, answers: &mut Answers) -> Result<()> {
        if row.is_first {
            self.tracks
                .resize_with(row.sequence as usize + 1, Track::default);
        }
        let track = &mut self.tracks[row.sequence as usize];
        let belief = self
            .follower
            .step(track, row.time.map(Moment::ticks), row.cells)?;
        belief
            .into_iter()
            .for_each(|belief| answer(row.sequence, belief, answers));
        Ok(())
    }

    fn pending(&mut self, sequence: u32, answers: &mut Answers) -> Result<()> {
        let mut track = self.tracks[sequence as usize].clone();
        self.follower
            .flush(&mut track)?
            .for_each(|belief| answer(sequence, belief, answers));
        Ok(())
    }

    fn predict(&self, sequences: &[u32], _: &Reading, options: &PredictOptions) -> Result<Table> {
        let tracks = sequences
            .iter()
            .map(|&sequence| &self.tracks[sequence as usize]);
        self.model.predict_tracks(tracks, options)
    }

    fn save(&self, sequences: usize) -> serde_json::Result<Box<RawValue>> {
        serde_json::value::to_raw_value(&self.tracks[..sequences])
    }

    fn restore(&mut self, saved: &RawValue, _: &Interner) -> Result<usize> {
        self.tracks = serde_json::from_str(saved.get()).map_err(live::unreadable)?;
        self.tracks
            .iter()
            .try_for_each(|track| self.model.check_track(track))?;
        Ok(self.tracks.len())
    }
}
