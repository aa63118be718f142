//! A stream's state as JSON, and the checkpoint file that holds it.

use std::path::Path;
use std::time::Instant;

use markovkit_io::Input;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{Stream, StreamOptions};
use crate::labels::Interner;
use crate::options::explain;
use crate::{Error, Reading, Result, Verbs, write_text};

const VERSION: u32 = 1;

/// Saving takes at most one part in this many of a stream's time.
const THRIFT: u32 = 10;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct State {
    options: StreamOptions,
    reading: Reading,
    ids: Vec<String>,
    latest: Vec<f64>,
    filters: Box<RawValue>,
}

impl Stream {
    /// All that the stream remembers, apart from its model.
    pub fn to_json(&self) -> Result<String> {
        serde_json::to_string(&self.state()?).map_err(Error::model)
    }

    /// The stream of `model` that [`Self::to_json`] described. Everything in it is checked.
    pub fn from_json(model: &dyn Verbs, json: &str) -> Result<Self> {
        Self::from_state(model, serde_json::from_str(json).map_err(unreadable)?)
    }

    fn state(&self) -> Result<State> {
        Ok(State {
            options: self.options.clone(),
            reading: self.reading.clone(),
            ids: self.ids.labels().map(String::from).collect(),
            latest: self.latest.clone(),
            filters: self
                .follower
                .save(self.latest.len())
                .map_err(Error::model)?,
        })
    }

    fn from_state(model: &dyn Verbs, state: State) -> Result<Self> {
        let mut stream = model.stream(&state.options)?;
        let ids: Interner = state.ids.iter().collect();
        let has_times = state.reading.time.is_some() == state.reading.time_style.is_some();
        stream.settle(state.reading)?;
        let filters = stream.follower.restore(&state.filters, &ids)?;
        if !has_times || filters != ids.len() || state.latest.len() != ids.len() {
            return Err(misfit());
        }
        Ok(Self {
            ids,
            latest: state.latest,
            ..stream
        })
    }
}

pub(crate) fn unreadable(error: serde_json::Error) -> Error {
    Error::model(format!(
        "this is not the saved state of a stream ({})",
        explain(&error)
    ))
}

pub(crate) fn misfit() -> Error {
    Error::model("the saved state does not fit this model; remove it to start afresh")
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    markovkit_checkpoint: u32,
    /// A hash of the model's file.
    model: String,
    rows: u64,
    header: Vec<String>,
    state: Box<RawValue>,
}

/// How far the input has been read, over all runs.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Progress {
    /// Bad ones included.
    pub rows: u64,
    pub header: Vec<String>,
}

/// The file in which a pipe keeps its stream.
pub(super) struct Checkpoint<'a> {
    path: &'a Path,
    model: String,
    saved: Progress,
    due: Instant,
}

impl<'a> Checkpoint<'a> {
    /// Replaces `stream` by the one in the file, or else starts the file, so that a path that
    /// cannot be written fails before any row is taken.
    pub fn open(path: &'a Path, stream: &mut Stream) -> Result<(Self, Progress)> {
        if path == Path::new("-") || (path.exists() && !path.is_file()) {
            return Err(Error::usage(
                "--checkpoint takes the name of an ordinary file",
            ));
        }
        let hash = xxhash_rust::xxh3::xxh3_64(stream.model().to_json()?.as_bytes());
        let mut checkpoint = Self {
            path,
            model: format!("{hash:016x}"),
            saved: Progress::default(),
            due: Instant::now(),
        };
        // An empty file is what `mktemp` leaves.
        let text = path
            .exists()
            .then(|| Input::new(path).read_to_string())
            .transpose()?;
        match text.filter(|text| !text.is_empty()) {
            Some(text) => checkpoint
                .resume(&text, stream)
                .map_err(|error| error.about(path.display()))?,
            None => checkpoint.save(stream, &Progress::default())?,
        }
        let progress = checkpoint.saved.clone();
        Ok((checkpoint, progress))
    }

    fn resume(&mut self, text: &str, stream: &mut Stream) -> Result<()> {
        let file: File = serde_json::from_str(text).map_err(unreadable)?;
        if file.markovkit_checkpoint != VERSION {
            return Err(Error::model(
                "a later release of markovkit wrote this checkpoint; upgrade",
            ));
        }
        if file.model != self.model {
            return Err(Error::model(
                "this is the checkpoint of another model; name another file, or remove it to start afresh",
            ));
        }
        let resumed = Stream::from_json(stream.model(), file.state.get())?;
        if resumed.options != stream.options {
            let options = serde_json::json!(resumed.options);
            return Err(Error::usage(format!(
                "this checkpoint was made with other options, {options}; give the same, or name another file"
            )));
        }
        (*stream, self.saved) = (
            resumed,
            Progress {
                rows: file.rows,
                header: file.header,
            },
        );
        Ok(())
    }

    /// Whether `progress` is unsaved, and saving now would not crowd out the rows.
    pub fn is_due(&self, progress: &Progress) -> bool {
        self.saved != *progress && Instant::now() >= self.due
    }

    pub fn save(&mut self, stream: &Stream, progress: &Progress) -> Result<()> {
        let started = Instant::now();
        let file = File {
            markovkit_checkpoint: VERSION,
            model: self.model.clone(),
            rows: progress.rows,
            header: progress.header.clone(),
            state: serde_json::value::to_raw_value(&stream.state()?).map_err(Error::model)?,
        };
        write_text(
            self.path,
            &serde_json::to_string(&file).map_err(Error::model)?,
        )?;
        (self.saved, self.due) = (progress.clone(), started + THRIFT * started.elapsed());
        Ok(())
    }
}
