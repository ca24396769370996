use super::{Estimator, Keep, Steps};
use crate::ball::{Ball, two_sum};
use truesum_exact::Keying;
use truesum_simd::lanes::*;
use truesum_simd::splitter::Extent;

/// The least n such that `count <= 2^n`.
#[inline(always)]
fn bits_to_count(count: usize) -> i32 {
    count.next_power_of_two().trailing_zeros() as i32
}

/// f32 elements in a plain f64 sum, beside their greatest and least nonzero magnitudes.
#[derive(Clone, Copy)]
pub struct NarrowSum<S: Simd> {
    sum: f64x8<S>,
    /// Bits shifted left, to drop the sign. The least is less one, which sends zeros to the top.
    greatest: u32x8<S>,
    least: u32x8<S>,
}

impl<S: Simd> NarrowSum<S> {
    /// Every partial sum is a multiple of the least element's last place, and below n times the greatest.
    /// So all are exact if 24 + span + log2 n <= 53.
    #[inline(always)]
    fn may_be_rounded(self, count: usize) -> mask32x8<S> {
        let span = (self.greatest >> 24).cast_signed() - (self.least >> 24).cast_signed();
        span.simd_gt(29 - bits_to_count(count))
    }
}

impl<S: Simd> Estimator<S> for NarrowSum<S> {
    type Lanes = f32x8<S>;
    type Partial = Ball<S>;

    #[inline(always)]
    fn begin(origin: f64x8<S>) -> Self {
        let simd = origin.simd;
        NarrowSum {
            sum: splat(simd, 0.0),
            greatest: u32x8::splat(simd, 0),
            least: u32x8::splat(simd, u32::MAX),
        }
    }

    #[inline(always)]
    fn add(&mut self, x: f32x8<S>, _: f32x8<S>, keep: Keep<S>, _: &Keying) {
        let x = x.or_neutral(keep, f32x8::splat(x.simd, 0.0));
        let magnitude = x.to_bits() + x.to_bits();
        self.greatest = self.greatest.max(magnitude);
        self.least = self.least.min(magnitude - 1);
        self.sum += to_f64(x);
    }

    /// With AVX-512, the magnitudes of both steps are one vector.
    #[inline(always)]
    fn add_pairs(&mut self, pairs: usize, load: impl Fn(usize) -> [f32x8<S>; 2], _: &Keying) {
        let (mut greatest, mut least) =
            (self.greatest.combine(self.greatest), self.least.combine(self.least));
        let mut other_sum = splat(self.sum.simd, 0.0);
        for pair in 0..pairs {
            let [first, second] = load(pair);
            let bits = first.combine(second).to_bits();
            (greatest, least) = (greatest.max(bits + bits), least.min(bits + bits - 1));
            self.sum += to_f64(first);
            other_sum += to_f64(second);
        }
        let (greatest, least) = (greatest.split(), least.split());
        (self.greatest, self.least) = (greatest.0.max(greatest.1), least.0.min(least.1));
        self.sum += other_sum;
    }

    /// If any is rounded, n additions lose at most u n greatest each.
    #[inline(always)]
    fn close(self, steps: Steps, _: f64x8<S>) -> Ball<S> {
        let greatest = (self.greatest >> 1) & self.may_be_rounded(steps.count).to_vector().cast_unsigned();
        Ball::around(self.sum, to_f64(greatest.bitcast()) * (steps.count.pow(2) as f64 * two_to(-53)))
    }

    const IS_HOT: bool = true;

    #[inline(always)]
    fn join_lanes(rows: [Self; LANES]) -> Self {
        NarrowSum {
            sum: sums_across_lanes(rows.map(|row| row.sum)),
            greatest: across_lanes(
                rows.map(|row| row.greatest),
                #[inline(always)]
                |a, b| a.max(b),
            ),
            least: across_lanes(
                rows.map(|row| row.least),
                #[inline(always)]
                |a, b| a.min(b),
            ),
        }
    }
}

/// f64 elements in a compensated sum.
#[derive(Clone, Copy)]
pub struct WideSum<S: Simd> {
    high: f64x8<S>,
    low: f64x8<S>,
    extent: Extent<S>,
}

impl<S: Simd> Estimator<S> for WideSum<S> {
    type Lanes = f64x8<S>;
    type Partial = Ball<S>;

    #[inline(always)]
    fn begin(f64x8 { simd, .. }: f64x8<S>) -> Self {
        let zero = splat(simd, 0.0);
        WideSum { high: zero, low: zero, extent: Extent::new(simd) }
    }

    #[inline(always)]
    fn add(&mut self, x: f64x8<S>, _: f64x8<S>, keep: Keep<S>, _: &Keying) {
        let x = x.or_neutral(keep, splat(x.simd, 0.0));
        self.extent.take(x);
        let (high, carry) = two_sum(self.high, x);
        self.high = high;
        self.low += carry;
    }

    /// With every element below g, each carry is at most u n g, so `low` stays below u n^2 g. It is a
    /// multiple of the least element's last place, hence exact if span + 2 log2 n <= 53. Otherwise its n
    /// additions lose at most u^2 n^3 g. A bound that underflows still holds, as losses are whole subnormals.
    #[inline(always)]
    fn close(self, steps: Steps, _: f64x8<S>) -> Ball<S> {
        let (greatest, least): (u64x8<S>, u64x8<S>) =
            (self.extent.greatest.bitcast(), self.extent.least.bitcast());
        let span = (greatest >> 53).cast_signed() - (least >> 53).cast_signed();
        let rounded = span.simd_gt(i64::from(53 - 2 * bits_to_count(steps.count)));
        let above_all = f64x8::from_bits(((greatest >> 53) + 1) << 52);
        let error = only(rounded, above_all * (steps.count.pow(3) as f64 * two_to(-106)));
        let nan = (greatest >> 33).cast_signed().simd_gt(0x7ff0_0000);
        Ball { high: self.high, low: self.low, error }.guarded(nan)
    }
}

/// Integers of up to 16 bits, whose sum over a tile fits 32.
#[derive(Clone, Copy)]
pub struct ShortSum<S: Simd>(i32x8<S>);

impl<S: Simd> Estimator<S> for ShortSum<S> {
    type Lanes = i32x8<S>;
    type Partial = Ball<S>;

    #[inline(always)]
    fn begin(origin: f64x8<S>) -> Self {
        ShortSum(i32x8::splat(origin.simd, 0))
    }

    #[inline(always)]
    fn add(&mut self, x: i32x8<S>, _: i32x8<S>, keep: Keep<S>, _: &Keying) {
        self.0 += x.or_neutral(keep, i32x8::splat(x.simd, 0));
    }

    #[inline(always)]
    fn close(self, _: Steps, _: f64x8<S>) -> Ball<S> {
        Ball::exact(whole_to_f64(self.0))
    }
}

/// 64-bit integers, as the sums of their two halves.
#[derive(Clone, Copy)]
pub struct LongSum<S: Simd, const SIGNED: bool> {
    upper: i64x8<S>,
    lower: i64x8<S>,
}

impl<S: Simd, const SIGNED: bool> Estimator<S> for LongSum<S, SIGNED> {
    type Lanes = i64x8<S>;
    type Partial = Ball<S>;

    #[inline(always)]
    fn begin(f64x8 { simd, .. }: f64x8<S>) -> Self {
        LongSum { upper: i64x8::splat(simd, 0), lower: i64x8::splat(simd, 0) }
    }

    #[inline(always)]
    fn add(&mut self, x: i64x8<S>, _: i64x8<S>, keep: Keep<S>, _: &Keying) {
        let x = x.or_neutral(keep, i64x8::splat(x.simd, 0));
        self.upper += if SIGNED { x >> 32 } else { (x.cast_unsigned() >> 32).cast_signed() };
        self.lower += x & 0xffff_ffff;
    }

    #[inline(always)]
    fn close(self, _: Steps, _: f64x8<S>) -> Ball<S> {
        Ball::exact_pair(two_sum(self.upper.to_float::<f64x8<S>>() * two_to(32), self.lower.to_float()))
    }
}
