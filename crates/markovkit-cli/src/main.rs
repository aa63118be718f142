//! The `markovkit` command.

fn main() -> std::process::ExitCode {
    markovkit_cli::run(std::env::args_os()).into()
}
