//! Progress at a terminal.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use markovkit::{Monitor, Result, monitored};

use crate::signals;

/// A job shorter than this shows no progress.
const QUIET: Duration = Duration::from_millis(500);

/// Runs `job` so that it shows its progress and Ctrl-C stops it.
pub(crate) fn watched<T>(job: impl FnOnce() -> Result<T>) -> Result<T> {
    signals::listen();
    monitored(Arc::new(Watch(Progress::new())), job)
}

struct Watch(Progress);

impl Monitor for Watch {
    fn should_stop(&self) -> bool {
        signals::status().is_some()
    }

    fn progress(&self, stage: &'static str, done: u64, total: Option<u64>) {
        self.0.show(stage, done, total);
    }
}

/// A progress bar on standard error, which appears only at a terminal and once a job proves long.
pub struct Progress {
    started: Instant,
    bar: OnceLock<ProgressBar>,
}

impl Progress {
    /// Starts the clock.
    #[expect(
        clippy::new_without_default,
        reason = "a default value should not read the clock"
    )]
    pub fn new() -> Self {
        Self {
            started: Instant::now(),
            bar: OnceLock::new(),
        }
    }

    /// Shows that `done` units of `stage` are finished, out of `total` if that is known.
    pub fn show(&self, stage: &'static str, done: u64, total: Option<u64>) {
        if self.started.elapsed() < QUIET {
            return;
        }
        let bar = self.bar.get_or_init(ProgressBar::no_length);
        if bar.is_hidden() {
            return;
        }
        if bar.message() != stage || bar.length() != total {
            let template = match total {
                Some(_) => "{msg} [{bar:30}] {human_pos}/{human_len} ({elapsed})",
                None => "{msg} {human_pos} ({elapsed})",
            };
            let style = ProgressStyle::with_template(template).expect("the template is valid");
            bar.set_style(style.progress_chars("=> "));
            bar.set_message(stage);
            total.map_or_else(|| bar.unset_length(), |total| bar.set_length(total));
        }
        bar.set_position(done);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar
            .get()
            .into_iter()
            .for_each(ProgressBar::finish_and_clear);
    }
}
