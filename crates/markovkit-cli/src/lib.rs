//! The `markovkit` command, as a library that both its `main` and the Python package call.

mod arguments;
mod commands;
mod live;
mod print;
mod signals;
mod watch;

use std::ffi::OsString;
use std::io::ErrorKind::BrokenPipe;

use clap::Parser;
use markovkit::ErrorKind;

pub use self::watch::Progress;

// Here, it serves the binary and all of the Python package.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs the command line, the program's name included, and returns its exit status:
/// 0 when done, 1 for bad data or a failed job, 2 for wrong usage.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let command = match arguments::Command::try_parse_from(arguments) {
        Ok(command) => command,
        Err(error) => {
            // Nothing is left to tell anyone if even this cannot be printed.
            let _ = error.print();
            return error.exit_code() as u8;
        }
    };
    let error = match commands::run(command) {
        Ok(status) => return status,
        Err(error) => error,
    };
    let status = match error.kind() {
        ErrorKind::System(BrokenPipe) => return 0,
        ErrorKind::Interrupted => signals::status().unwrap_or(1),
        ErrorKind::Usage => 2,
        _ => 1,
    };
    print::remark("error", &error.to_string());
    status
}
