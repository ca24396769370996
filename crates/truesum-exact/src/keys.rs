//! Extrema of every type, as the maximum of integer keys.

use crate::{DType, Number, Rule, Terms};

/// The estimates' keys. It maps an element's bits, sign-extended, to an integer key such that the wanted element has the
/// greatest key: `(bits ^ (sign & magnitude)) ^ flip`. A NaN's key is the greatest there is.
#[derive(Debug, Clone, Copy)]
pub struct Keying {
    /// A float's bits without the sign; zero for an integer.
    pub magnitude: i64,
    /// A greater magnitude than this is a NaN.
    pub infinity: i64,
    pub flip: i64,
}

impl Rule {
    pub fn keying(&self) -> Keying {
        let below_sign = i64::MAX >> (64 - 8 * self.input.size());
        let reversed = -i64::from(self.terms() == Terms::Least);
        match self.input.format() {
            Some(format) => {
                Keying { magnitude: below_sign, infinity: format.infinity() as i64, flip: reversed }
            }
            None if self.input.is_signed_integer() => Keying { magnitude: 0, infinity: 0, flip: reversed },
            None => Keying { magnitude: 0, infinity: 0, flip: reversed ^ !below_sign },
        }
    }

    /// The key of `min` or `max` before any element: the initial value's, or a NaN's where only NaNs may
    /// have been skipped. The flag says whether it competes with the elements.
    pub fn key_of_nothing(&self) -> Option<(i64, bool)> {
        let Some(bits) = self.initial else {
            return self.skip_nan.then_some((i64::MAX, false));
        };
        let (keying, unused) = (self.keying(), 64 - 8 * self.input.size());
        let bits = (bits as i64) << unused >> unused;
        let is_nan = bits & keying.magnitude > keying.infinity;
        Some((if is_nan { i64::MAX } else { bits ^ (bits >> 63 & keying.magnitude) ^ keying.flip }, true))
    }

    /// What to flip in a lane to make its stored key, apart from a negative float's magnitude.
    #[inline(always)]
    pub fn stored_flip(&self) -> u64 {
        let sign = if self.input == DType::U64 { 0 } else { 1 << 63 };
        if self.terms() == Terms::Least { !sign } else { sign }
    }

    /// A superaccumulator's key, which is unsigned and the same for every type in one kind of lane. A number's is
    /// greater than [`ONLY_SKIPPED`] and less than [`NAN_KEY`], unless it is a long integer.
    #[inline(always)]
    pub(crate) fn stored_key(&self, lane: u64) -> u64 {
        match self.input.lane() {
            DType::F64 if f64::from_bits(lane).is_nan() => {
                if self.skip_nan {
                    ONLY_SKIPPED
                } else {
                    NAN_KEY
                }
            }
            DType::F64 => in_order(lane) ^ self.stored_flip(),
            _ => lane ^ self.stored_flip(),
        }
    }

    pub fn stored_key_of(&self, number: Number) -> Option<u64> {
        Some(self.stored_key(number.cast(self.input.lane())?))
    }

    pub fn stored_initial_key(&self) -> Option<u64> {
        self.stored_key_of(Number::decode(self.input, self.initial?))
    }

    pub fn number_of_stored(&self, key: u64) -> Number {
        match (self.input.lane(), key) {
            (DType::F64, 0 | ONLY_SKIPPED | NAN_KEY) => Number::Nan,
            (DType::F64, _) => Number::decode(DType::F64, in_order(key ^ self.stored_flip())),
            (lane, _) => Number::decode(lane, key ^ self.stored_flip()),
        }
    }
}

/// The stored key of an output that has seen only NaNs that were skipped. Zero has seen nothing.
const ONLY_SKIPPED: u64 = 1;
const NAN_KEY: u64 = u64::MAX;

/// An f64's bits as a signed integer in the order of the floats, and back.
#[inline(always)]
fn in_order(bits: u64) -> u64 {
    bits ^ ((bits as i64 >> 63) as u64 >> 1)
}
