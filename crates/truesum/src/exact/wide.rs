//! A fixed-point accumulator wide enough that no sum of elements, or of their products, is rounded.

use super::Number;
use super::dyadic::Dyadic;
use super::natural::Natural;
use crate::DType;

/// The exponents that terms can have.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Span {
    /// Every term is a multiple of 2^least.
    pub least: i32,
    /// Every term is below 2^(least + bits).
    pub bits: i32,
}

impl Span {
    pub fn of(dtype: DType) -> Span {
        match dtype.format() {
            Some(f) => Span { least: f.least_exponent(), bits: f.bias() + 1 - f.least_exponent() },
            None => Span { least: 0, bits: 8 * dtype.size() as i32 },
        }
    }

    pub fn times(self, other: Span) -> Span {
        Span { least: self.least + other.least, bits: self.bits + other.bits }
    }

    /// Words in an accumulator: the digits, with room for the five that a product touches and for the
    /// carries of 2^53 terms, then the counts of NaNs, positive and negative infinities.
    pub fn words(self) -> usize {
        self.bits as usize / 32 + 5 + SPECIALS
    }
}

const SPECIALS: usize = 3;

/// A word takes this many 32-bit digits, with room to spare, before its carries must move up.
const ADDS_BETWEEN_CARRIES: u32 = 1 << 29;

/// 32-bit digits in signed 64-bit words, so that adding needs no carrying.
#[derive(Clone)]
pub(super) struct Wide {
    least: i32,
    words: Vec<i64>,
    adds: u32,
}

impl Wide {
    pub fn new(span: Span) -> Wide {
        Wide { least: span.least, words: vec![0; span.words()], adds: 0 }
    }

    #[inline]
    pub fn add(&mut self, x: Number) {
        match x {
            Number::Finite { negative, magnitude, exponent } => self.deposit(negative, magnitude, exponent),
            _ => self.count_special(x),
        }
    }

    #[inline]
    pub fn add_product(&mut self, x: Number, y: Number) {
        let negative = x.is_negative() != y.is_negative();
        match (x, y) {
            (
                Number::Finite { magnitude: a, exponent: e, .. },
                Number::Finite { magnitude: b, exponent: f, .. },
            ) => {
                let (low, high) = a.carrying_mul(b, 0);
                self.deposit(negative, low, e + f);
                self.deposit(negative, high, e + f + 64);
            }
            _ if [x, y].iter().any(|&n| n == Number::Nan || n.is_zero()) => self.count_special(Number::Nan),
            _ => self.count_special(Number::Infinite { negative }),
        }
    }

    #[inline]
    fn deposit(&mut self, negative: bool, magnitude: u64, exponent: i32) {
        let (place, sign) = ((exponent - self.least) as usize, 1 - 2 * i64::from(negative));
        let shifted = u128::from(magnitude) << (place % 32);
        for (digit, word) in self.words[place / 32..][..3].iter_mut().enumerate() {
            *word += sign * i64::from((shifted >> (32 * digit)) as u32);
        }
        self.adds += 1;
        if self.adds == ADDS_BETWEEN_CARRIES {
            self.carry();
        }
    }

    fn count_special(&mut self, x: Number) {
        let at = self.words.len() - SPECIALS + usize::from(x != Number::Nan) + usize::from(x.is_negative());
        self.words[at] += 1;
    }

    /// Leaves every digit but the top one in 0..2^32.
    fn carry(&mut self) {
        for at in 1..self.words.len() - SPECIALS {
            self.words[at] += self.words[at - 1] >> 32;
            self.words[at - 1] &= 0xffff_ffff;
        }
        self.adds = 0;
    }

    pub fn words(&self) -> &[i64] {
        &self.words
    }

    /// Adds another accumulator's words, each below 2^62.
    pub fn add_words(&mut self, words: &[i64]) {
        self.words.iter_mut().zip(words).for_each(|(word, other)| *word += other);
        self.carry();
    }

    /// The exact sum, or else the infinity or NaN that it is.
    pub fn total(mut self) -> Result<Dyadic, Number> {
        let digits = self.words.len() - SPECIALS;
        Number::of_specials(&self.words[digits..]).map_or(Ok(()), Err)?;
        self.carry();
        let negative = self.words[digits - 1] < 0;
        if negative {
            self.words.iter_mut().for_each(|word| *word = -*word);
            self.carry();
        }
        let join = |pair: &[i64]| pair[0] as u64 | (pair.get(1).map_or(0, |&high| high as u64) << 32);
        let magnitude = Natural::from_limbs(self.words[..digits].chunks(2).map(join));
        Ok(Dyadic::new(negative, &magnitude, self.least.into()))
    }
}
