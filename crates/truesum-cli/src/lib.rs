//! The `truesum` command, as a library so that the Python package can carry it too.

// What only a missing tool uses is left to the linker.
#![cfg_attr(not(feature = "default"), allow(dead_code))]
// The help of flags such as --device has brackets that are no links.
#![allow(rustdoc::broken_intra_doc_links)]

mod bench;
#[cfg(feature = "bmode")]
mod bmode;
mod claim;
mod completions;
mod coordinates;
mod devices;
mod dimensions;
#[cfg(feature = "lattice")]
mod lattice;
mod matmul;
#[cfg(feature = "md")]
mod md;
mod missing;
mod options;
mod paths;
mod present;
mod reduce;
mod scan;
#[cfg(feature = "settings")]
mod settings;
mod signals;
#[cfg(feature = "soil")]
mod soil;
mod stdout;
mod tables;
mod units;
mod verify;

use std::ffi::OsString;
use std::io::{BufWriter, Write};

#[cfg(feature = "bmode")]
pub use bmode::{probe_values, probe_waves};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

/// Reductions with one right answer: exact, rounded once, the same bits on every CPU and GPU.
#[derive(Parser)]
#[command(
    name = "truesum",
    bin_name = "truesum",
    version,
    after_help = "Examples:
  truesum reduce mean images.npy --axis 1,2
  truesum verify
  truesum md --help"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Reduce(Box<reduce::Reduce>),
    Merge(reduce::Merge),
    Scan(Box<scan::Scan>),
    Matmul(matmul::Matmul),
    Verify(verify::Verify),
    Devices(devices::Devices),
    Bench(bench::Bench),
    #[cfg(feature = "bmode")]
    Bmode(Box<bmode::Bmode>),
    #[cfg(feature = "lattice")]
    Lattice(Box<lattice::Lattice>),
    #[cfg(feature = "soil")]
    Soil(Box<soil::Soil>),
    #[cfg(feature = "md")]
    Md(Box<md::Md>),
    Completions(completions::Completions),
}

/// The commands that each have a Cargo feature of the same name.
const TOOLS: [&str; 4] = ["bmode", "lattice", "md", "soil"];

/// Gives each of a command's jobs the examples that name it.
fn share_examples(command: clap::Command) -> clap::Command {
    let (name, examples) =
        (command.get_name().to_owned(), command.get_after_help().cloned().unwrap_or_default().to_string());
    command.mut_subcommands(|job| {
        let start = format!("  truesum {name} {} ", job.get_name());
        let own: Vec<_> = examples.lines().filter(|line| line.starts_with(&start)).collect();
        job.after_help(format!("Examples:\n{}", own.join("\n")))
    })
}

/// Runs a command line, whose first word is the program's name, and returns the exit status. It takes over
/// the process's Ctrl-C, so it is for `main` alone.
#[doc(hidden)]
pub fn run(args: impl IntoIterator<Item = OsString>) -> u8 {
    let args = Vec::from_iter(args);
    let (cli, asked) = (Cli::command(), args.iter().skip(1).find(|&arg| arg != "help"));
    if let Some(tool) = TOOLS
        .iter()
        .find(|&tool| asked.is_some_and(|asked| asked == tool) && cli.find_subcommand(tool).is_none())
    {
        present::say(format_args!("error: this build leaves out the Cargo feature `{tool}`"));
        return 1;
    }
    let matches = cli.mut_subcommands(share_examples).try_get_matches_from(&args);
    let command = match matches.and_then(|matches| Cli::from_arg_matches(&matches)) {
        Ok(cli) => cli.command,
        Err(usage) => {
            // Among its colours, an argument's own escape codes could not be told apart.
            if usage.use_stderr() && args.iter().any(|arg| arg.to_string_lossy().contains(present::is_a_code))
            {
                present::say(usage.to_string().trim_end());
            } else {
                let _ = usage.print();
            }
            return usage.exit_code() as u8;
        }
    };
    signals::watch();
    let mut out = BufWriter::new(stdout::Stdout::lock());
    let outcome = match command {
        Command::Reduce(command) => command.run(&mut out),
        Command::Merge(command) => command.run(&mut out),
        Command::Scan(command) => command.run(&mut out),
        Command::Matmul(command) => command.run(&mut out),
        Command::Verify(command) => command.run(&mut out),
        Command::Devices(command) => command.run(&mut out),
        Command::Bench(command) => command.run(&mut out),
        #[cfg(feature = "bmode")]
        Command::Bmode(command) => command.run(&mut out),
        #[cfg(feature = "lattice")]
        Command::Lattice(command) => command.run(&mut out),
        #[cfg(feature = "soil")]
        Command::Soil(command) => command.run(&mut out),
        #[cfg(feature = "md")]
        Command::Md(command) => command.run(&mut out),
        Command::Completions(command) => command.run(&mut out),
    };
    let flushed = out.flush();
    match outcome.and(flushed.map_err(Into::into)) {
        Ok(()) => 0,
        Err(error) if error.is::<signals::Interrupted>() => {
            present::say(error);
            signals::STOPPED
        }
        Err(error) => {
            present::say(format_args!("error: {error}"));
            1
        }
    }
}
