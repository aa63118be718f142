//! A Kalman filter as a stream.

use std::sync::Arc;

use serde_json::value::RawValue;

use super::{Follower, Kalman, Track};
use crate::calendar::Moment;
use crate::labels::Interner;
use crate::live::{self, Answers, Coding, Field, Follow, Input, Row, Shape, Stream, StreamOptions};
use crate::options::only;
use crate::{Kind, PredictOptions, Reading, Result, Table, Verbs};

struct Live {
    model: Kalman,
    options: StreamOptions,
    follower: Follower,
    inputs: Vec<Input>,
    shape: Arc<Shape>,
    tracks: Vec<Track>,
}

pub(super) fn stream(model: &Kalman, options: &StreamOptions) -> Result<Stream> {
    only(
        options,
        &["outliers", "accuracy", "covariances"],
        Kind::Kalman,
        "a stream",
    )?;
    let measured = model
        .reading
        .columns
        .iter()
        .map(|name| Input::new(name, Coding::Number));
    let extras: Vec<_> = match (model.law.moving(), &options.accuracy) {
        (None, Some(_)) => return Err(super::given::accuracy_needs_motion()),
        (None, None) => model
            .law
            .inputs()
            .iter()
            .map(|name| Input::new(name, Coding::Extra))
            .collect(),
        (Some(_), Some(name)) => vec![Input::new(name, Coding::Extra)],
        (Some(moving), None) => moving
            .accuracy
            .iter()
            .map(|name| Input::new(name, Coding::Optional))
            .collect(),
    };
    let follower = follower(model, &model.reading, options);
    let numbers = follower
        .names()
        .iter()
        .map(|name| (name.clone(), Field::Number));
    let columns =
        Vec::from_iter(numbers.chain(["outlier", "jump"].map(|name| (name.into(), Field::Flag))));
    let size = model.system.width();
    let mut views = vec![("means", columns.len(), vec![size])];
    views.extend(
        options
            .covariances
            .then(|| ("covariances", columns.len() + size, vec![size, size])),
    );
    let live = Live {
        model: model.clone(),
        options: options.clone(),
        follower,
        inputs: measured.chain(extras).collect(),
        shape: Arc::new(Shape { columns, views }),
        tracks: Vec::new(),
    };
    Ok(Stream::new(live, options))
}

fn follower(model: &Kalman, reading: &Reading, options: &StreamOptions) -> Follower {
    model
        .follower(reading, options.outliers)
        .with_covariances(options.covariances)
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

    fn settle(&mut self, reading: &Reading) -> Result<()> {
        self.follower = follower(&self.model, reading, &self.options);
        Ok(())
    }

    fn warning(&self, reading: &Reading) -> Option<String> {
        self.model
            .time_warning(crate::timeline::Timeline::of(reading))
    }

    fn step(&mut self, row: Row<'_>, answers: &mut Answers) -> Result<()> {
        if row.is_first {
            self.tracks
                .resize_with(row.sequence as usize + 1, Track::default);
        }
        let track = &mut self.tracks[row.sequence as usize];
        let estimate = self
            .follower
            .step(track, row.time.map(Moment::ticks), row.cells)?;
        let flags = [estimate.outlier, estimate.jump].map(f64::from);
        let cells = answers.push(row.sequence, row.ticks());
        for part in [
            estimate.numbers,
            &flags,
            estimate.means,
            estimate.covariances,
        ] {
            cells.extend_from_slice(part);
        }
        Ok(())
    }

    fn predict(
        &self,
        sequences: &[u32],
        reading: &Reading,
        options: &PredictOptions,
    ) -> Result<Table> {
        let tracks = sequences
            .iter()
            .map(|&sequence| &self.tracks[sequence as usize]);
        self.model.predict_tracks(tracks, reading, options)
    }

    fn save(&self, sequences: usize) -> serde_json::Result<Box<RawValue>> {
        serde_json::value::to_raw_value(&self.tracks[..sequences])
    }

    fn restore(&mut self, saved: &RawValue, _: &Interner) -> Result<usize> {
        self.tracks = serde_json::from_str(saved.get()).map_err(live::unreadable)?;
        self.tracks
            .iter()
            .try_for_each(|track| track.check(&self.model.system))?;
        Ok(self.tracks.len())
    }
}
