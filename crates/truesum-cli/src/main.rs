//! The `truesum` command.

fn main() -> std::process::ExitCode {
    truesum_cli::run(std::env::args_os()).into()
}
