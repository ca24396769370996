//! The `truesum` command.

fn main() -> std::process::ExitCode {
    // Windows leaves it to a program to expand `shard*.csv`. Elsewhere these are the arguments as given.
    truesum_cli::run(wild::args_os()).into()
}
