use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use truesum_exact::{Error, Result, refuse};

use crate::{InstructionSet, Level};

const MAX_THREADS: usize = 1024;

/// How the host runs reductions. What is not set here comes from [`set_threads`], `TRUESUM_THREADS` and
/// `TRUESUM_SIMD`, or else is all that the machine has.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[must_use]
pub struct Cpu {
    threads: Option<usize>,
    cap: Option<InstructionSet>,
}

static CHOSEN_THREADS: AtomicUsize = AtomicUsize::new(0);

/// Sets the threads for the whole process, in place of `TRUESUM_THREADS`: from 1 to 1024.
pub fn set_threads(threads: usize) -> Result<()> {
    CHOSEN_THREADS.store(checked_threads(threads)?, Ordering::Relaxed);
    Ok(())
}

fn checked_threads(threads: usize) -> Result<usize> {
    if !(1..=MAX_THREADS).contains(&threads) {
        refuse!(Invalid, "the number of threads must be from 1 to {MAX_THREADS}, not {threads}");
    }
    Ok(threads)
}

/// An environment variable's value, unless it is unset or empty.
fn variable<T>(name: &str, parse: impl Fn(&str) -> Result<T>) -> Result<Option<T>> {
    let text = std::env::var_os(name).unwrap_or_default();
    let value = Some(text.to_string_lossy().trim()).filter(|text| !text.is_empty()).map(parse).transpose();
    value.map_err(|error| Error::Invalid(format!("{name}: {error}")))
}

impl Cpu {
    /// The usual settings.
    pub const fn new() -> Cpu {
        Cpu { threads: None, cap: None }
    }

    /// Uses this many threads, from 1 to 1024.
    pub const fn threads(self, threads: usize) -> Cpu {
        Cpu { threads: Some(threads), ..self }
    }

    /// Uses this instruction set, or the widest narrower one that the processor has.
    pub const fn instruction_set(self, cap: InstructionSet) -> Cpu {
        Cpu { cap: Some(cap), ..self }
    }

    /// The number of threads that a large reduction will use.
    pub fn threads_in_use(&self) -> Result<usize> {
        static USUAL: OnceLock<Result<usize>> = OnceLock::new();
        let usual = || {
            let parse = |text: &str| match text.parse() {
                Ok(threads) => checked_threads(threads),
                Err(_) => refuse!(Invalid, "{text:?} is not a number of threads"),
            };
            let cores = || std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
            Ok(variable("TRUESUM_THREADS", parse)?.unwrap_or_else(cores))
        };
        match (self.threads, CHOSEN_THREADS.load(Ordering::Relaxed)) {
            (Some(threads), _) => checked_threads(threads),
            (None, 0) => USUAL.get_or_init(usual).clone(),
            (None, chosen) => Ok(chosen),
        }
    }

    /// The instruction set that reductions will use.
    pub fn instruction_set_in_use(&self) -> Result<InstructionSet> {
        static USUAL: OnceLock<Result<InstructionSet>> = OnceLock::new();
        let usual = || Ok(variable("TRUESUM_SIMD", str::parse)?.unwrap_or(InstructionSet::Avx512).capped());
        match self.cap {
            Some(cap) => Ok(cap.capped()),
            None => USUAL.get_or_init(usual).clone(),
        }
    }

    #[doc(hidden)]
    pub fn level(&self) -> Result<Level> {
        Ok(Level::of(self.instruction_set_in_use()?).unwrap_or(Level::SCALAR))
    }
}
