//! The quick form of a group's sums: whole numbers of a fixed width, side by side, so that a row touches one cache line.
//!
//! A term is an i128, and a table has at most 2^53 rows, so a sum is below 2^180 and three words hold it. A factor is below
//! 2^[`FACTOR_BITS`], so a sum of products is below 2^255 and four words hold it. Nothing ever overflows or is rounded.

use truesum::Result;
use truesum_exact::superaccumulator::{COUNT, DIGIT, LINEAR, QUADRATIC, Sum, prefetch};
use truesum_exact::{Superaccumulator, Terms};

use crate::memory::{collected, reserve};

pub const FACTOR_BITS: u32 = 101;
/// The group of a row that is to be passed over.
pub const NO_GROUP: u32 = u32::MAX;

/// In more bytes of registers than this, each is first asked for.
const DISTANT_BYTES: usize = 128 << 10;

/// An i128 as its low and its high word, in which form the compiler can make vectors of them.
pub type Term = [u64; 2];

/// A count and a sum, a count and an extreme, or a sum of products. The least word of each is first.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Register([u64; 4]);

#[inline(always)]
fn whole([low, high]: Term) -> i128 {
    (u128::from(high) << 64 | u128::from(low)) as i128
}

#[inline(always)]
pub fn term(whole: i128) -> Term {
    [whole as u64, (whole >> 64) as u64]
}

/// Of a term, as the word above it.
#[inline(always)]
fn sign_of(term: Term) -> u64 {
    (term[1] as i64 >> 63) as u64
}

impl Register {
    #[inline(always)]
    fn add_counted(&mut self, [count, low, high, top]: [u64; 4]) {
        let Register(own) = self;
        let (sum, carry) = (whole([own[1], own[2]]) as u128).overflowing_add(whole([low, high]) as u128);
        *own = [
            own[0] + count,
            sum as u64,
            (sum >> 64) as u64,
            own[3].wrapping_add(top).wrapping_add(carry.into()),
        ];
    }

    #[inline(always)]
    fn add_wide(&mut self, words: [u64; 4], mut carry: bool) {
        for (own, word) in self.0.iter_mut().zip(words) {
            (*own, carry) = own.carrying_add(word, carry);
        }
    }

    #[inline(always)]
    fn add_product(&mut self, x: Term, y: Term) {
        let (low, high) = whole(x).unsigned_abs().carrying_mul(whole(y).unsigned_abs(), 0);
        let sign = sign_of(x) ^ sign_of(y);
        let words = [low as u64, (low >> 64) as u64, high as u64, (high >> 64) as u64];
        self.add_wide(words.map(|word| word ^ sign), sign != 0);
    }

    #[inline(always)]
    fn add_extreme(&mut self, terms: Terms, [count, low, high, top]: [u64; 4]) {
        let Register(own) = self;
        let is_better = (whole([low, high]) < whole([own[1], own[2]])) == (terms == Terms::Least);
        if count > 0 && (own[0] == 0 || is_better) {
            own[1..].copy_from_slice(&[low, high, top]);
        }
        own[0] += count;
    }
}

#[inline(always)]
fn counted(term: Term) -> [u64; 4] {
    [1, term[0], term[1], sign_of(term)]
}

pub struct Registers {
    terms: Terms,
    /// For each group one, and if the terms have products, a second.
    all: Vec<Register>,
}

impl Registers {
    pub fn new(terms: Terms) -> Registers {
        Registers { terms, all: Vec::new() }
    }

    fn stride(&self) -> usize {
        1 + usize::from(self.terms.has_quadratic_sum())
    }

    /// Makes room for at least so many groups.
    pub fn grow(&mut self, groups: usize) -> Result<()> {
        let more = (groups * self.stride()).saturating_sub(self.all.len());
        reserve(&mut self.all, more).map(|()| self.all.resize(self.all.len() + more, Register::default()))
    }

    /// Adds each `y`, and its product with `x`, to its group.
    pub fn add(&mut self, groups: &[u32], x: &[Term], y: &[Term]) {
        if size_of_val(&self.all[..]) > DISTANT_BYTES {
            let (first, stride) = (self.all.as_ptr(), self.stride());
            for part in 0..stride {
                groups
                    .iter()
                    .for_each(|&group| prefetch(first.wrapping_add(group as usize * stride + part).cast()));
            }
        }
        let (terms, rows) = (self.terms, groups.iter().map(|&group| group as usize).zip(y));
        if terms.has_quadratic_sum() {
            let pairs = self.all.as_chunks_mut().0;
            for ((group, &y), &x) in rows.zip(x) {
                if let Some([linear, quadratic]) = pairs.get_mut(group) {
                    linear.add_counted(counted(y));
                    quadratic.add_product(x, y);
                }
            }
        } else if terms.is_extremum() {
            for (group, &y) in rows {
                self.all.get_mut(group).into_iter().for_each(|own| own.add_extreme(terms, counted(y)));
            }
        } else {
            let all = &mut self.all[..];
            for (group, &y) in rows {
                all.get_mut(group).into_iter().for_each(|own| own.add_counted(counted(y)));
            }
        }
    }

    /// Adds another's group `from` to this one's `to`, for each such pair.
    pub fn merge(&mut self, other: &Registers, moves: impl Iterator<Item = (usize, usize)>) {
        let stride = self.stride();
        for (from, to) in moves.filter(|(from, _)| from * stride < other.all.len()) {
            let (ours, theirs) =
                (&mut self.all[to * stride..][..stride], &other.all[from * stride..][..stride]);
            match self.terms.is_extremum() {
                true => ours[0].add_extreme(self.terms, theirs[0].0),
                false => ours[0].add_counted(theirs[0].0),
            }
            ours[1..].iter_mut().zip(&theirs[1..]).for_each(|(ours, theirs)| ours.add_wide(theirs.0, false));
        }
    }

    /// Adds all to a superaccumulator with an output for each group, where an extreme takes the place of the sum. The terms
    /// counted in these powers of two, which are multiples of eight.
    pub fn drain(self, [x, y]: [i32; 2], into: &mut Superaccumulator) -> Result<()> {
        let groups = || self.all.chunks_exact(self.stride());
        into.prepare(1)?;
        into.plane(COUNT)?.iter_mut().zip(groups()).for_each(|(count, group)| *count += group[0].0[0] as i64);
        if self.terms.has_linear_sum() || self.terms.is_extremum() {
            let sum = |Register([_, low, high, top]): Register| [low, high, top, sign_of([0, top])];
            add_digits(groups().map(|group| sum(group[0])), (LINEAR, y), into)?;
        }
        if self.terms.has_quadratic_sum() {
            add_digits(groups().map(|group| group[1].0), (QUADRATIC, x + y), into)?;
        }
        Ok(())
    }
}

/// Adds a two's complement to each output, as digits of its magnitude, so that only the planes that it reaches are made.
fn add_digits(
    totals: impl ExactSizeIterator<Item = [u64; 4]>,
    (sum, exponent): (Sum, i32),
    into: &mut Superaccumulator,
) -> Result<()> {
    let apart = collected(totals.map(|words| {
        let (sign, mut magnitude) = (sign_of([0, words[3]]), Register::default());
        magnitude.add_wide(words.map(|word| word ^ sign), sign != 0);
        (bytemuck::cast::<_, [u32; 8]>(magnitude.0), sign as i64)
    }))?;
    for digit in (0..8).filter(|&digit| apart.iter().any(|(digits, _)| digits[digit] != 0)) {
        let plane = into.plane(sum.units.strict_add_signed(exponent as isize / 8) + DIGIT * digit)?;
        plane
            .iter_mut()
            .zip(&apart)
            .for_each(|(word, (digits, sign))| *word += (i64::from(digits[digit]) ^ sign) - sign);
    }
    Ok(())
}
