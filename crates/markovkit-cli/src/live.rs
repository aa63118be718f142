//! `filter --live`.

use std::path::Path;

use markovkit::live::{Event, Pipe, StreamOptions};
use markovkit::{Error, ErrorKind, Model, Result, StateOptions};

use crate::arguments::{Live, OnData};
use crate::commands::check_outputs;
use crate::watch::watched;
use crate::{print, signals};

/// Returns the exit status, which is 1 if any line was left out.
pub(crate) fn run(OnData { question, input }: &OnData<StateOptions>, live: &Live) -> Result<u8> {
    let [path] = &input.data[..] else {
        return Err(Error::new(
            ErrorKind::Usage,
            "--live reads one file or pipe",
        ));
    };
    let (output, checkpoint) = (question.output.as_deref(), live.checkpoint.as_deref());
    check_outputs(output, checkpoint, &[path, &question.model])?;
    let pipe = Pipe {
        input: path,
        reading: &input.reading,
        output: output.unwrap_or(Path::new("-")),
        checkpoint,
    };
    let options = StreamOptions {
        lag: live.lag.unwrap_or(0),
        outliers: question.options.outliers,
        accuracy: question.options.accuracy.clone(),
        ..StreamOptions::default()
    };
    let stream = watched(|| Model::load(&question.model)?.stream(&options))?;
    if checkpoint.is_some() {
        signals::be_patient();
    }
    let mut report = |event: Event<'_>| match event {
        Event::Note(note) => print::remark("note", note),
        Event::Warning(warning) => print::remark("warning", warning),
        Event::BadLine(error) => print::remark("error", &error.to_string()),
    };
    let tally = watched(|| stream.run(pipe, &mut report))?;
    Ok(u8::from(tally.left_out > 0))
}
