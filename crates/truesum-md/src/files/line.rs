//! Numbered lines of words, and errors that name them.

use std::borrow::Cow;
use std::fmt::Display;

use truesum::{Error, Result};

#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub number: usize,
    pub text: &'a str,
}

/// Returns a line's [error](Line::error), with a formatted message.
macro_rules! reject {
    ($line:expr, $($message:tt)*) => {
        return Err($line.error(format_args!($($message)*)))
    };
}
pub(super) use reject;

/// Old Mac files end their lines with a carriage return alone.
pub fn with_plain_ends(text: &str) -> Cow<'_, str> {
    if text.contains('\n') { text.into() } else { text.replace('\r', "\n").into() }
}

pub fn lines(text: &str) -> impl Iterator<Item = Line<'_>> + Clone {
    (1..).zip(text.lines()).map(|(number, text)| Line { number, text: text.trim() })
}

impl<'a> Line<'a> {
    /// The line up to any `#`, and what follows that.
    pub fn without_comment(self) -> (Line<'a>, &'a str) {
        let (text, comment) = self.text.split_once('#').unwrap_or((self.text, ""));
        (Line { text: text.trim(), ..self }, comment.trim())
    }

    pub fn words(self) -> Vec<&'a str> {
        self.text.split_whitespace().collect()
    }

    pub fn error(self, problem: impl Display) -> Error {
        Error::Invalid(format!("line {}: {problem}", self.number))
    }

    /// For something that files may hold and truesum does not simulate.
    pub fn unsupported(self, what: impl Display) -> Error {
        self.error(format_args!(
            "{what} not supported; truesum md has uncharged single atoms in an orthogonal, periodic box"
        ))
    }

    pub fn real(self, word: &str) -> Result<f64> {
        // Fortran writes exponents with a D.
        let number = word.parse().or_else(|_| word.replace(['d', 'D'], "e").replace('−', "-").parse());
        let hint = if word.contains(',') { "; use a decimal point, and spaces between numbers" } else { "" };
        let finite = number.ok().filter(|number: &f64| number.is_finite());
        finite.ok_or_else(|| self.error(format_args!("{:?} is not a finite number{hint}", shortened(word))))
    }

    pub fn reals<const N: usize>(self, words: &[&str]) -> Result<[f64; N]> {
        let numbers = words.iter().map(|word| self.real(word)).collect::<Result<Vec<_>>>()?;
        numbers
            .try_into()
            .map_err(|_| self.error(format_args!("there must be {N} numbers, not {}", words.len())))
    }

    /// Scripts often write whole numbers as `1.0` or `1.000e+00`.
    pub fn whole<T: TryFrom<i128>>(self, name: &str, word: &str) -> Result<T> {
        let as_real = || self.real(word).ok().filter(|real| real.fract() == 0.0 && real.abs() < 9e15);
        let number = word.parse().ok().or_else(|| as_real().map(|real| real as i128));
        let fitting = number.and_then(|number| number.try_into().ok());
        fitting.ok_or_else(|| self.error(format_args!("{:?} cannot be {name}", shortened(word))))
    }
}

pub fn shortened(text: &str) -> String {
    text.chars().take(60).collect()
}
