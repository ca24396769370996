//! Stores quantiles, given the keys of their neighbours.

use truesum_cpu::ball::{Ball, HUGE};
use truesum_cpu::round::to_float;
use truesum_exact::{DType, Format, Keying, Number, Rank, Rule};
use truesum_simd::lanes::*;
use truesum_simd::{Level, vectorized};

/// Those that lie between two elements wait here, to be estimated eight at a time.
pub struct Interpolator<'a> {
    rule: &'a Rule,
    keying: Keying,
    level: Level,
    waiting: Vec<(Rank, [u64; 2], *mut u8)>,
}

impl<'a> Interpolator<'a> {
    pub fn new(rule: &'a Rule, level: Level) -> Interpolator<'a> {
        Interpolator { rule, keying: rule.keying(), level, waiting: Vec::with_capacity(LANES) }
    }

    /// The bits of the element that has this key, zero-extended.
    #[inline]
    fn bits_of(&self, key: i64) -> u64 {
        let flipped = key ^ self.keying.flip;
        (flipped ^ (flipped >> 63 & self.keying.magnitude)) as u64
            & u64::MAX >> (64 - 8 * self.rule.input.size())
    }

    /// # Safety
    /// As [`push`](Self::push).
    #[inline]
    unsafe fn store(&self, bits: u64, to: *mut u8) {
        // SAFETY: the caller's promise.
        unsafe {
            match self.rule.output.size() {
                1 => to.write(bits as u8),
                2 => to.cast::<u16>().write_unaligned(bits as u16),
                4 => to.cast::<u32>().write_unaligned(bits as u32),
                _ => to.cast::<u64>().write_unaligned(bits),
            }
        }
    }

    /// Takes the keys at a rank's two indices, or nothing for a result of NaN. Either the output is a float, or it is the input's type
    /// and the rank is whole.
    ///
    /// # Safety
    /// `to` must stay room for a result, which nothing else touches, until the next [`flush`](Self::flush).
    #[inline]
    pub unsafe fn push(&mut self, found: Option<(Rank, [i64; 2])>, to: *mut u8) {
        let Rule { input, output, .. } = *self.rule;
        let format = output.format().unwrap_or(Format::F64);
        let bits = match found {
            None => format.nan(),
            Some((rank, keys)) if keys[0] != keys[1] => {
                self.waiting.push((rank, keys.map(|key| self.bits_of(key)), to));
                return if self.waiting.len() == LANES {
                    self.flush()
                };
            }
            Some((_, [key, _])) if input == output && input != DType::Bool => self.bits_of(key),
            Some((_, [key, _])) => Number::decode(input, self.bits_of(key)).cast(output).unwrap_or_default(),
        };
        // SAFETY: the caller's promise.
        unsafe { self.store(bits, to) }
    }

    /// An integer too long for f64 becomes infinity.
    #[inline]
    fn value_of(&self, bits: u64) -> f64 {
        match self.rule.input {
            DType::F64 => f64::from_bits(bits),
            DType::F32 => f32::from_bits(bits as u32).into(),
            input => match Number::decode(input, bits) {
                Number::Finite { magnitude, .. } if magnitude > 1 << 53 => f64::INFINITY,
                number => number.to_f64(),
            },
        }
    }

    /// Must come last.
    pub fn flush(&mut self) {
        let (mut lanes, format) = ([Word::default(); 5], self.rule.output.format().unwrap_or(Format::F64));
        for (lane, (rank, bits, _)) in self.waiting.iter().enumerate() {
            let numbers =
                [self.value_of(bits[0]), self.value_of(bits[1]), rank.share[0], rank.share[1], rank.whole];
            lanes.iter_mut().zip(numbers).for_each(|(word, number)| word.0[lane] = number);
        }
        let (bits, decided) = vectorized!(self.level, simd => {
            let (lower, upper, whole) = (lanes[0].load(simd), lanes[1].load(simd), lanes[4].load(simd));
            let share = Ball::exact_pair((lanes[2].load(simd), lanes[3].load(simd)));
            let rest = share.negated().plus_number(whole);
            let mut sum = Ball::exact(lower).times(rest).plus(Ball::exact(upper).times(share));
            if whole.simd_gt(1.0).any_true() {
                sum = sum.divided_by(Ball::exact(whole));
            }
            let outcome = to_float(sum, format).encode(format).only_if((lower.abs() + upper.abs()).simd_lt(HUGE));
            (outcome.bits.to_array(), outcome.decided.to_bitmask())
        });
        for (lane, &(rank, neighbours, to)) in self.waiting.iter().enumerate() {
            let exactly =
                || rank.interpolate(neighbours.map(|bits| Number::decode(self.rule.input, bits)), format);
            // SAFETY: the promise that came with it.
            unsafe { self.store(if decided >> lane & 1 != 0 { bits[lane] } else { exactly() }, to) };
        }
        self.waiting.clear();
    }
}
