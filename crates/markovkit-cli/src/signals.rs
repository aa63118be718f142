//! Ctrl-C and `SIGTERM`, which ask a job to stop and then end the program.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::Duration;

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

/// How long a job has to stop by itself and remove its temporary files.
const GRACE: Duration = Duration::from_millis(700);
const POLL: Duration = Duration::from_millis(50);

static IS_PATIENT: AtomicBool = AtomicBool::new(false);

/// The exit status that a shell gives a program ended by the signal that came, or 0.
static STATUS: LazyLock<Arc<AtomicUsize>> = LazyLock::new(|| {
    let (status, is_second) = (Arc::<AtomicUsize>::default(), Arc::<AtomicBool>::default());
    for signal in [SIGINT, SIGTERM] {
        // Without a handler the signal still ends the program, only less tidily.
        let _ = flag::register_conditional_shutdown(signal, 128 + signal, is_second.clone());
        let _ = flag::register_usize(signal, status.clone(), 128 + signal as usize);
    }
    let _ = thread::Builder::new().spawn(move || {
        let status = loop {
            thread::sleep(POLL);
            if let Some(status) = self::status() {
                break status;
            }
        };
        thread::sleep(GRACE);
        match IS_PATIENT.load(Ordering::Relaxed) {
            true => is_second.store(true, Ordering::Relaxed),
            false => std::process::exit(status.into()),
        }
    });
    status
});

pub(crate) fn listen() {
    LazyLock::force(&STATUS);
}

/// Gives the job all the time that it needs to stop, unless a second signal comes.
pub(crate) fn be_patient() {
    IS_PATIENT.store(true, Ordering::Relaxed);
}

/// The status to exit with, once a signal has come.
pub(crate) fn status() -> Option<u8> {
    Some(STATUS.load(Ordering::Relaxed) as u8).filter(|&status| status != 0)
}
