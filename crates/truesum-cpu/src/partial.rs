//! What is known of eight outputs part of the way through, and how two such parts join.

use crate::ball::Ball;
use truesum_simd::lanes::*;

/// The lanes of a partial, padded to the most that any has.
pub type Words<S> = [f64x8<S>; 6];

pub trait Partial<S: Simd>: Copy {
    const WORDS: usize;

    fn empty(simd: S) -> Self;
    fn merge(self, other: Self) -> Self;
    fn from_words(words: Words<S>) -> Self;
    fn to_words(self) -> Words<S>;

    #[inline(always)]
    fn load(simd: S, from: &[Word]) -> Self {
        let (mut words, from) = ([splat(simd, 0.0); 6], &from[..Self::WORDS]);
        for at in 0..Self::WORDS {
            words[at] = from[at].load(simd);
        }
        Self::from_words(words)
    }

    #[inline(always)]
    fn store(self, to: &mut [Word]) {
        let (words, to) = (self.to_words(), &mut to[..Self::WORDS]);
        for at in 0..Self::WORDS {
            to[at] = Word(words[at].to_array());
        }
    }

    /// Joins neighbouring lanes: this partial's into the first four, and `other`'s into the last four.
    #[inline(always)]
    fn merge_pairs(self, other: Self) -> Self {
        let (mut even, mut odd) = (self.to_words(), other.to_words());
        for at in 0..Self::WORDS {
            let (a, b) = (even[at], odd[at]);
            (even[at], odd[at]) = (a.unzip_low(b), a.unzip_high(b));
        }
        Self::from_words(even).merge(Self::from_words(odd))
    }
}

impl<S: Simd> Partial<S> for Ball<S> {
    const WORDS: usize = 3;

    #[inline(always)]
    fn empty(simd: S) -> Self {
        Ball::zero(simd)
    }

    #[inline(always)]
    fn merge(self, other: Self) -> Self {
        self.plus(other)
    }

    #[inline(always)]
    fn from_words([high, low, error, ..]: Words<S>) -> Self {
        Ball { high, low, error }
    }

    #[inline(always)]
    fn to_words(self) -> Words<S> {
        [self.high, self.low, self.error, self.low, self.low, self.low]
    }
}

/// Two sums: of squares and of elements; of products and of weights; or of the exponentials below one
/// and of those that are one.
#[derive(Clone, Copy)]
pub struct Pair<S: Simd>(pub Ball<S>, pub Ball<S>);

impl<S: Simd> Partial<S> for Pair<S> {
    const WORDS: usize = 6;

    #[inline(always)]
    fn empty(simd: S) -> Self {
        Pair(Ball::zero(simd), Ball::zero(simd))
    }

    #[inline(always)]
    fn merge(self, other: Self) -> Self {
        Pair(self.0.plus(other.0), self.1.plus(other.1))
    }

    #[inline(always)]
    fn from_words([a, b, c, d, e, f]: Words<S>) -> Self {
        Pair(Ball { high: a, low: b, error: c }, Ball { high: d, low: e, error: f })
    }

    #[inline(always)]
    fn to_words(self) -> Words<S> {
        [self.0.high, self.0.low, self.0.error, self.1.high, self.1.low, self.1.error]
    }
}

/// The sum and the sum of squares in single f64s, which is enough for a narrow result.
#[derive(Clone, Copy)]
pub struct Rough<S: Simd> {
    pub sum: f64x8<S>,
    pub squares: f64x8<S>,
    pub sum_error: f64x8<S>,
    pub squares_error: f64x8<S>,
}

impl<S: Simd> Partial<S> for Rough<S> {
    const WORDS: usize = 4;

    #[inline(always)]
    fn empty(simd: S) -> Self {
        Self::from_words([splat(simd, 0.0); 6])
    }

    /// Each addition loses at most u of its result.
    #[inline(always)]
    fn merge(self, other: Self) -> Self {
        let (sum, squares) = (self.sum + other.sum, self.squares + other.squares);
        let sum_error = self.sum_error + other.sum_error + sum.abs() * two_to(-53);
        Rough {
            sum,
            squares,
            sum_error,
            squares_error: self.squares_error + other.squares_error + squares * two_to(-53),
        }
    }

    #[inline(always)]
    fn from_words([sum, squares, sum_error, squares_error, ..]: Words<S>) -> Self {
        Rough { sum, squares, sum_error, squares_error }
    }

    #[inline(always)]
    fn to_words(self) -> Words<S> {
        [self.sum, self.squares, self.sum_error, self.squares_error, self.sum, self.sum]
    }
}

/// A product: `sign * mantissa * 2^exponent`.
#[derive(Clone, Copy)]
pub struct Scaled<S: Simd> {
    /// From 1 to 2.
    pub mantissa: Ball<S>,
    pub exponent: f64x8<S>,
    /// 1 or -1; or, if there was a zero, an infinity or a NaN, the IEEE product of those and the signs.
    pub sign: f64x8<S>,
}

impl<S: Simd> Scaled<S> {
    /// Moves the exponent out of a mantissa that is at least one.
    #[inline(always)]
    pub fn rescaled(self) -> Self {
        let Ball { high, low, error } = self.mantissa;
        let field = high.to_bits() >> 52;
        let scale: f64x8<S> = ((u64x8::splat(high.simd, 2046) - field) << 52).bitcast();
        let moved = f64x8::from_bits(field | two_to(52).to_bits()) - (two_to(52) + 1023.0);
        let mantissa = Ball { high: high * scale, low: low * scale, error: error * scale };
        Scaled { mantissa, exponent: self.exponent + moved, ..self }
    }
}

impl<S: Simd> Partial<S> for Scaled<S> {
    const WORDS: usize = 5;

    #[inline(always)]
    fn empty(simd: S) -> Self {
        Scaled { mantissa: Ball::exact(splat(simd, 1.0)), exponent: splat(simd, 0.0), sign: splat(simd, 1.0) }
    }

    #[inline(always)]
    fn merge(self, other: Self) -> Self {
        let mantissa = self.mantissa.times(other.mantissa);
        Scaled { mantissa, exponent: self.exponent + other.exponent, sign: self.sign * other.sign }.rescaled()
    }

    #[inline(always)]
    fn from_words([high, low, error, exponent, sign, _]: Words<S>) -> Self {
        Scaled { mantissa: Ball { high, low, error }, exponent, sign }
    }

    #[inline(always)]
    fn to_words(self) -> Words<S> {
        [self.mantissa.high, self.mantissa.low, self.mantissa.error, self.exponent, self.sign, self.sign]
    }
}

/// The greatest key, as [`Keying`](truesum_exact::Keying) makes them.
#[derive(Clone, Copy)]
pub struct Best<S: Simd>(pub i64x8<S>);

impl<S: Simd> Partial<S> for Best<S> {
    const WORDS: usize = 1;

    #[inline(always)]
    fn empty(simd: S) -> Self {
        Best(i64x8::splat(simd, i64::MIN))
    }

    #[inline(always)]
    fn merge(self, other: Self) -> Self {
        Best(self.0.max(other.0))
    }

    #[inline(always)]
    fn from_words(words: Words<S>) -> Self {
        Best(words[0].bitcast())
    }

    #[inline(always)]
    fn to_words(self) -> Words<S> {
        [self.0.bitcast(); 6]
    }
}

/// The greatest key and its first position, which is infinite while there is no element.
#[derive(Clone, Copy)]
pub struct Found<S: Simd> {
    pub key: i64x8<S>,
    pub position: f64x8<S>,
}

impl<S: Simd> Partial<S> for Found<S> {
    const WORDS: usize = 2;

    #[inline(always)]
    fn empty(simd: S) -> Self {
        Found { key: i64x8::splat(simd, i64::MIN), position: splat(simd, f64::INFINITY) }
    }

    #[inline(always)]
    fn merge(self, other: Self) -> Self {
        let wins = other.key.simd_gt(self.key)
            | (other.key.simd_eq(self.key) & other.position.simd_lt(self.position));
        Found { key: wins.select(other.key, self.key), position: wins.select(other.position, self.position) }
    }

    #[inline(always)]
    fn from_words([key, position, ..]: Words<S>) -> Self {
        Found { key: key.bitcast(), position }
    }

    #[inline(always)]
    fn to_words(self) -> Words<S> {
        let position = self.position;
        [self.key.bitcast(), position, position, position, position, position]
    }
}
