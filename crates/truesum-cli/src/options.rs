//! Flags that several commands share.

use std::path::Path;
use std::str::FromStr;

use anyhow::{Result, anyhow};
use truesum::{Cpu, Device};
use truesum_io::{Cause, StoredArray};

#[derive(clap::Args)]
pub struct Common {
    /// Threads for the CPU [default: TRUESUM_THREADS, or every core]
    #[arg(long, value_name = "N")]
    threads: Option<usize>,

    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

impl Common {
    pub fn cpu(&self) -> Result<Cpu> {
        let cpu = self.threads.into_iter().fold(Cpu::new(), Cpu::threads);
        cpu.threads_in_use()?;
        cpu.instruction_set_in_use()?;
        Ok(cpu)
    }

    pub fn device(&self, name: &str) -> Result<Device> {
        let cpu = self.cpu()?;
        Ok(match Device::open(name)? {
            Device::Cpu(_) => Device::Cpu(cpu),
            gpu => gpu,
        })
    }
}

/// Whole numbers as people type them: `1,2`, `(1, 2)` or `64x64`.
#[derive(Clone)]
pub struct Numbers<T>(pub Vec<T>);

impl<T: FromStr> FromStr for Numbers<T> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let words = text.split([',', ' ', 'x', '(', ')', '[', ']']).filter(|word| !word.is_empty());
        let numbers =
            words.map(|word| word.parse().map_err(|_| format!("{word:?} is not a whole number in range")));
        numbers.collect::<Result<_, _>>().map(Numbers)
    }
}

/// Opens an array. `flag` is the one that names it, in a file with several.
pub fn open(path: &Path, name: Option<&str>, flag: &str) -> Result<StoredArray> {
    truesum_io::read_array(path, name).map_err(|error| match error.cause {
        Cause::SeveralArrays(_) => anyhow!("{error}; choose one with {flag}"),
        _ => error.into(),
    })
}
