//! Instruction sets, and compiling code for each.

use std::fmt;
use std::str::FromStr;

use fearless_simd::{Simd, SimdBase};
use truesum_exact::{Error, Result, refuse};

/// A family of vector instructions. None changes a result.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum InstructionSet {
    /// Plain Rust, for any processor.
    Scalar,
    /// Arm's 128-bit vectors.
    Neon,
    /// x86-64-v3.
    Avx2,
    /// AVX-512, from Ice Lake and Zen 4 on.
    Avx512,
}

impl InstructionSet {
    const ALL: [InstructionSet; 4] = [Self::Scalar, Self::Neon, Self::Avx2, Self::Avx512];

    /// The sets that this processor has, the narrowest first.
    pub fn available() -> Vec<InstructionSet> {
        Self::ALL.into_iter().filter(|&set| Level::of(set).is_some()).collect()
    }

    /// The widest set that this processor has.
    pub fn best() -> InstructionSet {
        Self::Avx512.capped()
    }

    pub(crate) fn capped(self) -> InstructionSet {
        let allowed = Self::ALL[..=self as usize].iter().copied();
        allowed.rev().find(|&set| Level::of(set).is_some()).unwrap_or(Self::Scalar)
    }

    /// The name that `TRUESUM_SIMD` takes.
    pub fn name(self) -> &'static str {
        ["scalar", "neon", "avx2", "avx512"][self as usize]
    }
}

impl fmt::Display for InstructionSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for InstructionSet {
    type Err = Error;

    fn from_str(text: &str) -> Result<InstructionSet> {
        match Self::ALL.into_iter().find(|set| set.name().eq_ignore_ascii_case(text)) {
            Some(set) => Ok(set),
            None => refuse!(Invalid, "{text:?} is not scalar, avx2, avx512 or neon"),
        }
    }
}

/// Proof that the processor has an instruction set.
#[derive(Clone, Copy)]
pub enum Level {
    Scalar(fearless_simd::Fallback),
    #[cfg(target_arch = "aarch64")]
    Neon(fearless_simd::Neon),
    #[cfg(target_arch = "x86_64")]
    Avx2(fearless_simd::Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(fearless_simd::Avx512),
}

impl Level {
    pub(crate) const SCALAR: Level = Level::Scalar(fearless_simd::Fallback::new());

    pub(crate) fn of(set: InstructionSet) -> Option<Level> {
        match set {
            InstructionSet::Scalar => Some(Level::SCALAR),
            #[cfg(target_arch = "aarch64")]
            InstructionSet::Neon => fearless_simd::Level::new().as_neon().map(Level::Neon),
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 => fearless_simd::Level::new().as_avx2().map(Level::Avx2),
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512 => fearless_simd::Level::new().as_avx512().map(Level::Avx512),
            _ => None,
        }
    }
}

/// Whether a token is known to be that of scalar code. On x86-64 no other has vectors of 128 bits, but on Arm a constant cannot tell.
pub const fn is_scalar<S: Simd>() -> bool {
    cfg!(target_arch = "x86_64") && <S::f64s as SimdBase<S>>::LEN == 2
}

/// Evaluates `$body` in place, but in scalar code as a function of its own. Eight lanes of scalar code are very
/// long, and some of the compiler's passes take time as the square of a function's length.
#[macro_export]
macro_rules! apart_if_scalar {
    ($token:ty, $body:expr) => {
        $crate::call_apart_if_scalar::<$token, _>(
            #[inline(always)]
            || $body,
        )
    };
}

#[doc(hidden)]
#[inline(always)]
pub fn call_apart_if_scalar<S: Simd, R>(body: impl FnOnce() -> R) -> R {
    #[inline(never)]
    fn apart<R>(body: impl FnOnce() -> R) -> R {
        body()
    }
    if const { is_scalar::<S>() } { apart(body) } else { body() }
}

/// Evaluates `$body` with `$simd` bound to the level's token.
#[macro_export]
macro_rules! with_token {
    ($level:expr, $simd:ident => $body:expr) => {
        match $level {
            $crate::Level::Scalar($simd) => $body,
            #[cfg(target_arch = "aarch64")]
            $crate::Level::Neon($simd) => $body,
            #[cfg(target_arch = "x86_64")]
            $crate::Level::Avx2($simd) => $body,
            #[cfg(target_arch = "x86_64")]
            $crate::Level::Avx512($simd) => $body,
        }
    };
}

/// Compiles `$body`, and all that is inlined into it, for a token's instruction set.
#[macro_export]
macro_rules! vectorize {
    ($simd:expr, $body:expr) => {
        $crate::fearless_simd::Simd::vectorize(
            $simd,
            #[inline(always)]
            || $body,
        )
    };
}

/// The same for a [`Level`]'s.
#[macro_export]
macro_rules! vectorized {
    ($level:expr, $simd:ident => $body:expr) => {
        $crate::with_token!($level, $simd => $crate::vectorize!($simd, $body))
    };
    ($level:expr, $body:expr) => {
        $crate::vectorized!($level, simd => $body)
    };
}
