//! Flags that several commands share.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Result, anyhow, bail};
use serde::{Deserialize, Deserializer};
use truesum::{Cpu, DType, Device};
use truesum_io::{Cause, Input, StoredArray};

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

    /// For a simulation, which picks its own device unless one is named.
    pub fn chosen_device(&self, name: Option<&str>) -> Result<Option<Device>> {
        truesum::set_threads(self.cpu()?.threads_in_use()?)?;
        name.map(|name| self.device(name)).transpose()
    }

    pub fn device(&self, name: &str) -> Result<Device> {
        let cpu = self.cpu()?;
        Ok(match Device::open(name)? {
            Device::Cpu(_) => Device::Cpu(cpu),
            gpu => gpu,
        })
    }
}

/// Numbers as people type them: `1,2`, `(1, 2)` or `64x64`.
#[derive(Clone, PartialEq)]
pub struct Numbers<T>(pub Vec<T>);

impl<T: FromStr> FromStr for Numbers<T> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let words = text.split([',', ' ', 'x', 'X', '(', ')', '[', ']']).filter(|word| !word.is_empty());
        let kinds = [("0.5", "a number"), ("-1", "a whole number")];
        let kind = kinds.iter().find(|(example, _)| example.parse::<T>().is_ok());
        let kind = kind.map_or("a whole number, 0 or more", |(_, kind)| kind);
        let numbers = words.map(|word| word.parse().map_err(|_| format!("{word:?} is not {kind}")));
        numbers.collect::<Result<_, _>>().map(Numbers)
    }
}

/// In a file of settings, one number, a list or the text of a flag.
impl<'de, T: FromStr> Deserialize<'de> for Numbers<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = toml::Value::deserialize(deserializer)?;
        value.as_str().unwrap_or(&value.to_string()).parse().map_err(serde::de::Error::custom)
    }
}

/// Opens an array. `flag` is the one that names it, in a file with several.
pub fn open(path: &Path, name: Option<&str>, flag: &str) -> Result<StoredArray> {
    array_in(Input::open(path)?, name, flag)
}

fn array_in(input: Input, name: Option<&str>, flag: &str) -> Result<StoredArray> {
    input.into_array(name).map_err(|error| match error.cause {
        Cause::SeveralArrays(_) => anyhow!("{error}; choose one with {flag}"),
        _ => error.into(),
    })
}

/// Which array of a file to read, and how.
#[derive(clap::Args)]
pub struct Source {
    /// The array, in a file with several
    #[arg(long, value_name = "NAME")]
    array: Option<String>,

    /// The file has no header, and holds this type, such as i16, f32, c64, rgba8 or rgba16
    #[arg(long, value_name = "TYPE", value_parser = truesum_io::packed_type, conflicts_with = "array")]
    raw: Option<DType>,

    /// The shape of a raw array, or of each of its frames, such as 512x256
    #[arg(long, requires = "raw")]
    shape: Option<Numbers<usize>>,

    /// The bytes before a raw array
    #[arg(long, value_name = "BYTES", requires = "raw", default_value_t = 0)]
    skip: usize,
}

impl Source {
    pub fn open(&self, path: &Path) -> Result<StoredArray> {
        let shape = self.shape.as_ref().map_or(&[][..], |shape| &shape.0);
        match self.raw {
            Some(dtype) => Ok(truesum_io::read_raw(path, dtype, shape, self.skip)?),
            None => open(path, self.array.as_deref(), "--array"),
        }
    }

    /// The array in a file, or else the file as a table.
    pub fn open_either(&self, path: &Path) -> Result<Result<StoredArray, Input>> {
        if self.raw.is_some() {
            return self.open(path).map(Ok);
        }
        match Input::open(path)? {
            table if table.is_table() && self.array.is_none() => Ok(Err(table)),
            input => array_in(input, self.array.as_deref(), "--array").map(Ok),
        }
    }

    /// For a command that was given no file.
    pub fn check_unused(&self) -> Result<()> {
        if self.array.is_some() || self.raw.is_some() {
            bail!("--array and --raw describe a file, and none was given");
        }
        Ok(())
    }
}

/// In lower case, or empty.
pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// Refuses to write over another of a command's files, whether or not that exists yet.
pub fn check_distinct(other: &Path, output: &Path) -> Result<()> {
    let [first, second] =
        [other, output].map(|path| path.canonicalize().or_else(|_| std::path::absolute(path)).ok());
    if first == second && !other.metadata().is_ok_and(|found| !found.is_file()) {
        bail!("{} is already in use here, and would be lost; give the output another name", output.display());
    }
    Ok(())
}

/// Checks, before a long run, that its output can be written, is no input, and has one of any extensions listed.
pub fn check_output(path: &Path, extensions: &[&str], inputs: &[PathBuf]) -> Result<()> {
    if !extensions.is_empty() && !extensions.contains(&extension(path).as_str()) {
        bail!("{}: this output's name must end in .{}", path.display(), extensions.join(" or ."));
    }
    inputs.iter().try_for_each(|input| check_distinct(input, path))?;
    Ok(truesum_io::WholeFile::create(path).map(drop)?)
}
