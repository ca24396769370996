//! From a block's estimate to its bits. The twin is `kernels/matrix/entry.h` in `truesum-gpu`.

use truesum_cpu::ball::Ball;
use truesum_cpu::round::{Outcome, encode, to_float, to_integer};
use truesum_exact::{DType, Format};
use truesum_plan::{Dim, OUT};
use truesum_simd::lanes::*;

use crate::estimate::{Estimate, joined};
use crate::panels::Panels;

/// Where a block's entries go.
pub struct Target<'a> {
    pub first: *mut u8,
    pub rows: Dim,
    pub columns: Dim,
    pub dtype: DType,
    /// Its lines are the columns, and it has a depth for each row, or one for all.
    pub bias: Option<&'a Panels>,
    /// Such an integer may have been read as infinity.
    pub has_long_integers: bool,
}

/// Rounding is monotonic, so equal ends decide all between. Forming an end loses at most u of it, and the bound's own roundings are
/// far below 2^-20 of it. `to_float` is slower, and would leave twice as many entries undecided.
#[inline(always)]
fn ends<S: Simd>(ball: Ball<S>) -> [f64x8<S>; 2] {
    let reach = ball.error + ball.low.abs();
    let reach = only(
        reach.simd_ne(0.0) & ball.high.is_finite(),
        ball.high.abs().mul_add(two_to(-52), reach * (1.0 + two_to(-20))),
    );
    [ball.high - reach, ball.high + reach]
}

impl Target<'_> {
    #[inline(always)]
    fn sum<S: Simd>(&self, simd: S, estimate: &impl Estimate, row: usize, octet: usize) -> Ball<S> {
        let ball = estimate.ball(simd, row, octet);
        let Some(bias) = self.bias.map(|bias| bias.panel(octet)) else { return ball };
        joined(ball, Ball::exact(bias[row.min(bias.len() - 1)].load(simd)))
    }

    #[inline(always)]
    fn outcome<S: Simd, E: Estimate>(&self, sum: Ball<S>) -> Outcome<S> {
        let is_finite = sum.high.is_finite();
        let Some(format) = self.dtype.format() else { return to_integer(sum, self.dtype).only_if(is_finite) };
        let outcome = if E::IS_ROUGH {
            let [below, above] = ends(sum);
            let bits = encode(below, format);
            Outcome { bits, decided: bits.simd_eq(encode(above, format)) }
        } else {
            to_float(sum, format).unless(!is_finite, sum.high).encode(format)
        };
        outcome.only_if(
            sum.error.is_finite() & (is_finite | mask64x8::splat(sum.high.simd, !self.has_long_integers)),
        )
    }

    /// Stores every entry, and lists the row and column of each that is undecided.
    ///
    /// # Safety
    /// The entries must be writable, and no other thread's.
    #[inline(always)]
    pub unsafe fn store<S: Simd, E: Estimate>(&self, simd: S, estimate: &E) -> Vec<[usize; 2]> {
        let (mut undecided, size, step) = (Vec::new(), self.dtype.size(), self.columns.step[OUT]);
        let is_dense = step == size as isize;
        for row in 0..self.rows.len {
            for (octet, first) in (0..self.columns.len).step_by(LANES).enumerate() {
                let to =
                    self.first.wrapping_offset(row as isize * self.rows.step[OUT] + first as isize * step);
                let (sum, len) = (self.sum(simd, estimate, row, octet), LANES.min(self.columns.len - first));
                // The commonest case stays in lanes of its own width.
                if E::IS_ROUGH
                    && is_dense
                    && len == LANES
                    && self.dtype.format() == Some(Format::F32)
                    && !self.has_long_integers
                {
                    let [below, above] = ends(sum);
                    let below = f32x8::load_array(simd, below.to_array().map(|end| end as f32));
                    let above = f32x8::load_array(simd, above.to_array().map(|end| end as f32));
                    if (below.simd_eq(above) & below.to_bits().simd_eq(above.to_bits())).all_true() {
                        // SAFETY: the caller's promise.
                        unsafe { to.cast::<[f32; LANES]>().write_unaligned(below.to_array()) };
                        continue;
                    }
                }
                let Outcome { bits, decided } = self.outcome::<S, E>(sum);
                // SAFETY: as above.
                unsafe { write(bits.to_array(), len, size, to, step) };
                if !decided.all_true() {
                    let decided = decided.to_bitmask();
                    undecided.extend(
                        (0..len).filter(|lane| decided >> lane & 1 == 0).map(|lane| [row, first + lane]),
                    );
                }
            }
        }
        undecided
    }
}

/// # Safety
/// There must be room for `len` elements of `size` bytes, `step` apart.
#[inline(always)]
unsafe fn write(bits: [u64; LANES], len: usize, size: usize, to: *mut u8, step: isize) {
    macro_rules! each {
        ($type:ty) => {
            for (lane, &bits) in bits.iter().enumerate().take(len) {
                // SAFETY: the caller's promise.
                unsafe { to.offset(lane as isize * step).cast::<$type>().write_unaligned(bits as $type) };
            }
        };
    }
    match size {
        1 => each!(u8),
        2 => each!(u16),
        4 => each!(u32),
        _ => each!(u64),
    }
}
