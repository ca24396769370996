//! Whole numbers of any size, with just the arithmetic that finishing needs.

use std::cmp::Ordering;

use smallvec::SmallVec;

/// 64-bit limbs, the least first, with no zero on top.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Natural(SmallVec<[u64; 6]>);

impl Natural {
    pub fn from_limbs(limbs: impl IntoIterator<Item = u64>) -> Natural {
        Natural(limbs.into_iter().collect()).trimmed()
    }

    fn trimmed(mut self) -> Natural {
        while self.0.last() == Some(&0) {
            self.0.pop();
        }
        self
    }

    pub fn limbs(&self) -> &[u64] {
        &self.0
    }

    fn limb(&self, at: usize) -> u64 {
        self.0.get(at).copied().unwrap_or(0)
    }

    pub fn is_zero(&self) -> bool {
        self.0.is_empty()
    }

    pub fn bits(&self) -> usize {
        self.0.last().map_or(0, |top| 64 * self.0.len() - top.leading_zeros() as usize)
    }

    pub fn trailing_zeros(&self) -> usize {
        let lowest = self.0.iter().position(|&limb| limb != 0);
        lowest.map_or(0, |at| 64 * at + self.0[at].trailing_zeros() as usize)
    }

    pub fn to_u128(&self) -> Option<u128> {
        (self.0.len() <= 2).then(|| u128::from(self.limb(1)) << 64 | u128::from(self.limb(0)))
    }

    pub fn shifted_left(&self, bits: usize) -> Natural {
        let pair = |at: usize| u128::from(self.limb(at)) << 64 | u128::from(self.limb(at.wrapping_sub(1)));
        let limbs = (0..=self.0.len()).map(|at| (pair(at) << (bits % 64) >> 64) as u64);
        Natural::from_limbs(std::iter::repeat_n(0, bits / 64).chain(limbs))
    }

    /// The floor of the quotient by 2^`bits`, and whether anything was dropped.
    pub fn shifted_right(&self, bits: usize) -> (Natural, bool) {
        let pair = |at: usize| u128::from(self.limb(at + 1)) << 64 | u128::from(self.limb(at));
        let limbs = (bits / 64..self.0.len()).map(|at| (pair(at) >> (bits % 64)) as u64);
        (Natural::from_limbs(limbs), !self.is_zero() && self.trailing_zeros() < bits)
    }

    pub fn plus(&self, other: &Natural) -> Natural {
        let mut carry = false;
        Natural::from_limbs((0..=self.0.len().max(other.0.len())).map(|at| {
            let sum;
            (sum, carry) = self.limb(at).carrying_add(other.limb(at), carry);
            sum
        }))
    }

    /// `other` must be no greater.
    pub fn minus(&self, other: &Natural) -> Natural {
        debug_assert!(self >= other);
        let mut borrow = false;
        Natural::from_limbs((0..self.0.len()).map(|at| {
            let difference;
            (difference, borrow) = self.limb(at).borrowing_sub(other.limb(at), borrow);
            difference
        }))
    }

    pub fn times(&self, other: &Natural) -> Natural {
        let mut product = SmallVec::from_elem(0, self.0.len() + other.0.len());
        for (i, &a) in self.0.iter().enumerate() {
            let mut carry = 0;
            for (j, &b) in other.0.iter().enumerate() {
                (product[i + j], carry) = a.carrying_mul_add(b, carry, product[i + j]);
            }
            product[i + other.0.len()] = carry;
        }
        Natural(product).trimmed()
    }

    /// The floor of a quotient below 2^128, and whether there is a remainder.
    pub fn divided(&self, divisor: &Natural) -> (u128, bool) {
        debug_assert!(self.bits() < divisor.bits() + 128 && !divisor.is_zero());
        if let (Some(dividend), Some(divisor)) = (self.to_u128(), divisor.to_u128()) {
            return (dividend / divisor, dividend % divisor != 0);
        }
        if let [divisor] = divisor.0[..] {
            let step = |(quotient, rest): (u128, u128), &limb: &u64| {
                let part = rest << 64 | u128::from(limb);
                (quotient << 64 | (part / u128::from(divisor)), part % u128::from(divisor))
            };
            let (quotient, rest) = self.0.iter().rev().fold((0, 0), step);
            return (quotient, rest != 0);
        }
        // The divisor's leading limb is rounded up, so each digit is too small if anything, and has some 60 right bits.
        let (mut quotient, mut rest, dropped) = (0, self.clone(), divisor.bits() - 64);
        let leading =
            |number: &Natural, bits| number.shifted_right(bits).0.to_u128().expect("it is below 2^126");
        let top = leading(divisor, dropped) + 1;
        while rest >= *divisor {
            let shift = rest.bits().saturating_sub(dropped + 126);
            let digit = (leading(&rest, dropped + shift) / top).max(1);
            rest = rest.minus(&divisor.times(&(digit as u64).into()).shifted_left(shift));
            quotient += digit << shift;
        }
        (quotient, !rest.is_zero())
    }
}

impl From<u64> for Natural {
    fn from(value: u64) -> Natural {
        Natural::from_limbs([value])
    }
}

impl Ord for Natural {
    fn cmp(&self, other: &Natural) -> Ordering {
        self.0.len().cmp(&other.0.len()).then_with(|| self.0.iter().rev().cmp(other.0.iter().rev()))
    }
}

impl PartialOrd for Natural {
    fn partial_cmp(&self, other: &Natural) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
