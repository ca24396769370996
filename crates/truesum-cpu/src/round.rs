//! From an estimate to the bits of a result, where every value it allows gives the same bits. The twin
//! of `round.h` in `truesum-gpu`.

use truesum_math::ROUNDER;

use crate::ball::Ball;
use truesum_exact::DType;
use truesum_exact::Format;
use truesum_simd::apart_if_scalar;
use truesum_simd::lanes::*;

/// Results in the low bytes of each lane. Those not `decided` must be recomputed.
#[derive(Clone, Copy)]
pub struct Outcome<S: Simd> {
    pub bits: u64x8<S>,
    pub decided: mask64x8<S>,
}

impl<S: Simd> Outcome<S> {
    #[inline(always)]
    pub fn certain(bits: u64x8<S>) -> Self {
        Outcome { bits, decided: mask64x8::splat(bits.simd, true) }
    }

    #[inline(always)]
    pub fn only_if(self, is_valid: mask64x8<S>) -> Self {
        Outcome { decided: self.decided & is_valid, ..self }
    }
}

/// Values that a float format holds, or that overflow it.
#[derive(Clone, Copy)]
pub struct Rounded<S: Simd> {
    pub value: f64x8<S>,
    pub decided: mask64x8<S>,
}

impl<S: Simd> Rounded<S> {
    /// The lanes of `mask` become `value`, and are decided.
    #[inline(always)]
    pub fn unless(self, mask: mask64x8<S>, value: f64x8<S>) -> Self {
        Rounded { value: mask.select(value, self.value), decided: self.decided | mask }
    }

    #[inline(always)]
    pub fn encode(self, format: Format) -> Outcome<S> {
        Outcome { bits: encode(self.value, format), decided: self.decided }
    }
}

/// Half the gap between a narrow format's values around `x`.
#[inline(always)]
fn half_gap<S: Simd>(x: f64x8<S>, format: Format) -> f64x8<S> {
    let binade: f64x8<S> = (x.to_bits() & EXPONENT_BITS).bitcast();
    binade.max(two_to(1 - format.bias())).min(two_to(200)) * two_to(-(format.precision as i32))
}

/// Rounds to a narrow format by adding and removing a number whose last place is that format's.
#[inline(always)]
fn to_gap<S: Simd>(x: f64x8<S>, half_gap: f64x8<S>) -> f64x8<S> {
    let rounder = half_gap * (2.0 * ROUNDER);
    ((x + rounder) - rounder).copysign(x)
}

/// The bits of `x`, rounded to `format`.
#[inline(always)]
pub fn encode<S: Simd>(x: f64x8<S>, format: Format) -> u64x8<S> {
    apart_if_scalar!(S, {
        let (simd, nan) = (x.simd, u64x8::splat(x.simd, format.nan()));
        let bits = match format.precision {
            53 => x.to_bits(),
            24 => u64x8::load_array(simd, x.to_array().map(|x| (x as f32).to_bits().into())),
            precision => {
                // Scaling lines the format's subnormals up with f64's, so one shift serves all values.
                let magnitude = to_gap(x, half_gap(x, format)).abs().min(two_to(format.bias() + 1));
                let unsigned = (magnitude * two_to(format.bias() - 1023)).to_bits() >> (53 - precision);
                unsigned | (x.to_bits() >> 63 << (precision - 1 + format.exponent_bits))
            }
        };
        x.simd_eq(x).select(bits, nan)
    })
}

/// Rounds a finite ball to a float format.
#[inline(always)]
pub fn to_float<S: Simd>(ball: Ball<S>, format: Format) -> Rounded<S> {
    apart_if_scalar!(S, {
        let Ball { high, low, error } = ball.normalized();
        let exact = error.simd_eq(0.0);
        if format == Format::F64 {
            // Rounding is monotonic, so equal ends decide all between. The second term covers the rounding
            // of `low +- reach`.
            let reach = only(!exact, error * 2.0 + low.abs() * two_to(-50));
            let (below, above) = (high + (low - reach), high + (low + reach));
            return Rounded { value: below, decided: below.simd_eq(above) };
        }
        // `high` is a whole number of its own last places from the nearest tie, and `low` is at most half of
        // one, so `low` matters only on the tie itself. Just above a power of two the tie below is nearer, at
        // half the distance; and a ball around zero would leave the sign open.
        let half = half_gap(high, format);
        let nearest = to_gap(high, half);
        let to_tie = half - (high - nearest).abs();
        let on_tie = to_tie.simd_eq(0.0);
        let value = (on_tie & low.simd_ne(0.0)).select((high + half.copysign(low)).copysign(high), nearest);
        let margin = on_tie.select(low.abs(), to_tie - low.abs()).min(half * 0.25).min(high.abs() * 0.5);
        let overflows = high.abs().simd_ge(two_to(200)) & (error * 4.0).simd_lt(high.abs());
        Rounded { value, decided: exact | overflows | (error * 2.0).simd_lt(margin) }
    })
}

/// The integer that a ball holds. One that does not fit `dtype` is undecided, and the exact path reports it.
#[inline(always)]
pub fn to_integer<S: Simd>(ball: Ball<S>, dtype: DType) -> Outcome<S> {
    apart_if_scalar!(S, {
        let (Ball { high, low, error }, simd) = (ball.normalized(), ball.high.simd);
        let (least, greatest) = dtype.range().unwrap_or_default();
        let sharp = error.simd_lt(0.125);
        if high.abs().simd_lt(two_to(50)).all_true() {
            // Here |low| <= 1/16, so the integer is the one nearest to `high`.
            let shifted = high + ROUNDER;
            let fits = (shifted - ROUNDER).simd_ge(least as i64 as f64)
                & (shifted - ROUNDER).simd_le(greatest as u64 as f64);
            return Outcome { bits: shifted.to_bits() - ROUNDER.to_bits(), decided: sharp & fits };
        }
        let (whole, mut bits, mut fits) = (high.round_ties_even(), [0; LANES], 0);
        let rest = ((high - whole) + low).round_ties_even();
        for lane in 0..LANES {
            let value = (whole[lane] as i128).saturating_add(rest[lane] as i128);
            bits[lane] = value as u64;
            // Far beyond every type, the two parts could saturate with opposite signs, and cancel.
            fits |= u64::from(whole[lane].abs() <= two_to(64) && (least..=greatest).contains(&value)) << lane;
        }
        Outcome { bits: u64x8::load_array(simd, bits), decided: sharp & mask64x8::from_bitmask(simd, fits) }
    })
}
