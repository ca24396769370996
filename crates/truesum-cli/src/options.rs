//! Flags that several commands share.

use std::ops::RangeInclusive;
use std::path::Path;
use std::str::FromStr;

use anyhow::{Result, anyhow, bail};
use truesum::{Cpu, DType, Device};
use truesum_io::{Cause, Input, StoredArray};

use crate::present;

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

/// The first of some flags that is given.
pub fn first_given<'a>(flags: impl IntoIterator<Item = (&'a str, bool)>) -> Option<&'a str> {
    flags.into_iter().find(|(_, is_given)| *is_given).map(|(flag, _)| flag)
}

/// A count as people type it: `1000000`, `1_000_000` or `1e6`.
pub fn count<T: TryFrom<u64>>(text: &str) -> Result<T, String> {
    let digits = text.trim().replace('_', "");
    let as_float =
        || digits.parse().ok().filter(|count: &f64| (0.0..9e15).contains(count) && count.fract() == 0.0);
    let whole = digits.parse().ok().or_else(|| as_float().map(|count| count as u64));
    let whole = whole.ok_or_else(|| format!("{text:?} is not a whole number, 0 or more"))?;
    whole.try_into().map_err(|_| format!("{text} is too many"))
}

pub fn count_within(range: RangeInclusive<u32>) -> impl Fn(&str) -> Result<u32, String> + Clone {
    move |text| {
        let within = Some(count(text)?).filter(|count| range.contains(count));
        within.ok_or_else(|| format!("it must be from {} to {}", range.start(), range.end()))
    }
}

/// A [`count`] of steps, in a flag or a file. Their sums stay far from overflow.
#[derive(Clone, Copy)]
pub struct Steps(pub u64);

impl FromStr for Steps {
    type Err = String;

    fn from_str(text: &str) -> Result<Steps, String> {
        let steps = Some(count(text)?).filter(|&steps: &u64| steps <= 1 << 53);
        steps.map(Steps).ok_or_else(|| format!("{text} steps are past the limit of 2^53"))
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

/// Which array of a file to read, and how.
#[derive(clap::Args)]
pub struct Source {
    /// The array, in a file with several
    #[arg(long, value_name = "NAME")]
    array: Option<String>,

    /// Take a NetCDF variable's raw numbers, with none unpacked or skipped as missing
    #[arg(long)]
    stored: bool,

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
        self.open_with(path, &[])
    }

    /// `last` is axes that a raw array has after those of `--shape`, unless that ends in them.
    pub fn open_with(&self, path: &Path, last: &[usize]) -> Result<StoredArray> {
        let Some(dtype) = self.raw else { return self.open_named(path, self.array.as_deref(), "--array") };
        let shape = self.shape.as_ref().map_or(&[][..], |shape| &shape.0);
        let shape = [shape.strip_suffix(last).unwrap_or(shape), last].concat();
        Ok(truesum_io::read_raw(path, dtype, &shape, self.skip)?)
    }

    /// Opens an array that is not raw. `flag` is the one that names it, in a file with several.
    pub fn open_named(&self, path: &Path, name: Option<&str>, flag: &str) -> Result<StoredArray> {
        array_in(Input::open(path)?, name, flag, self.stored)
    }

    /// The array in a file, or else the file as a table.
    pub fn open_either(&self, path: &Path) -> Result<Result<StoredArray, Input>> {
        if self.raw.is_some() {
            return self.open(path).map(Ok);
        }
        match Input::open(path)? {
            table if table.is_table() && self.stored => {
                bail!("{} holds a table, and --stored is for NetCDF", table.path().display())
            }
            table if table.is_table() && self.array.is_none() => Ok(Err(table)),
            input => array_in(input, self.array.as_deref(), "--array", self.stored).map(Ok),
        }
    }

    pub fn array(&self) -> Option<&str> {
        self.array.as_deref()
    }

    pub fn is_raw(&self) -> bool {
        self.raw.is_some()
    }

    pub fn check_none_for_folder(&self, folder: &Path) -> Result<()> {
        let problem = || {
            anyhow!(
                "{} is a folder, and so a table; --array, --raw and --stored are for arrays",
                folder.display()
            )
        };
        self.check_unused().map_err(|_| problem())
    }

    /// For a command that was given no file.
    pub fn check_unused(&self) -> Result<()> {
        if self.array.is_some() || self.raw.is_some() || self.stored {
            bail!("--array, --raw and --stored describe a file, and none was given");
        }
        Ok(())
    }
}

/// `flag` is the one that names the array, in a file with several. If `is_stored`, a NetCDF variable gives its raw numbers.
pub fn array_in(input: Input, name: Option<&str>, flag: &str, is_stored: bool) -> Result<StoredArray> {
    let path = input.path().to_owned();
    let array = input.into_array(name).map_err(|error| match error.cause {
        Cause::SeveralArrays(_) => anyhow!("{error}; choose one with {flag}"),
        _ => error.into(),
    })?;
    let array = if is_stored { array.into_stored() } else { array };
    array.warnings().iter().for_each(|warning| present::warn(format_args!("{}: {warning}", path.display())));
    Ok(array)
}
