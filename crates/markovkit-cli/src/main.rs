//! The `markovkit` command.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    markovkit_cli::run(std::env::args_os()).into()
}
