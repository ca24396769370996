//! From a magnitude to a grey level: the definition. The twins are `kernels/levels.cl` and `levels.wgsl`.

use truesum::DType;

use crate::real::Real;
use crate::{Compression, Mode};

/// The marks that stand for these among magnitudes.
pub const NAN_MARK: f32 = -1.0;
pub const INFINITY_MARK: f32 = -2.0;

/// A reference is scaled to about 2^this, so that every ratio that shows is that of two normal numbers.
const SCALED_EXPONENT: i32 = 20;

#[derive(Clone, Copy)]
pub struct Curve {
    pub mode: Mode,
    pub output: DType,
    /// Log and power: the level is `slope * log2(r) + offset`, and at least `floor`.
    /// Linear: it is `slope * r`, or zero if r is below `floor`.
    pub slope: f64,
    pub offset: f64,
    pub floor: f64,
}

impl Curve {
    pub fn new(&Compression { dynamic_range, gain, mode, dtype: output, .. }: &Compression) -> Curve {
        // Narrower than this, the curve is a step, and its slope would overflow.
        let range = dynamic_range.max(1e-30);
        let (slope, offset, floor) = match mode {
            Mode::Log | Mode::Power => {
                let lift = 255.0 * gain / range;
                (
                    255.0 * mode.decade() * std::f64::consts::LOG10_2 / range,
                    255.0 + lift,
                    if lift > 0.0 { lift.min(255.0) } else { 0.0 },
                )
            }
            Mode::Linear => {
                (255.0 * truesum_math::exp10(gain / 20.0), 0.0, truesum_math::exp10(-range / 20.0))
            }
        };
        Curve { mode, output, slope, offset, floor }
    }

    /// Fills `levels`, through `store`.
    #[inline(always)]
    pub fn apply<T: Real, L>(
        &self,
        reference: T,
        magnitudes: &[T],
        levels: &mut [L],
        store: impl Fn(T) -> L,
    ) {
        let [slope, offset, floor] = [self.slope, self.offset, self.floor].map(T::nearest);
        let (black, white) = (T::from(0.0), T::from(255.0));
        macro_rules! fill {
            (|$x:ident| $level:expr) => {
                for (&$x, level) in magnitudes.iter().zip(levels) {
                    let (plain, marked) = ($level, if $x < NAN_MARK.into() { white } else { black });
                    *level = store(if $x < black {
                        marked
                    } else if plain < white {
                        plain
                    } else {
                        white
                    });
                }
            };
        }
        if reference == black {
            fill!(|x| if x > black { white } else { black });
        } else if self.mode == Mode::Linear {
            fill!(|x| if x / reference < floor { black } else { x / reference * slope });
        } else {
            let scale = T::two_to((SCALED_EXPONENT - reference.log2().0).clamp(1 - T::BIAS, T::BIAS));
            let (top_whole, top_rest) = (reference * scale).log2();
            fill!(|x| {
                let (whole, rest) = (x * scale).log2();
                let level =
                    (T::from(whole.wrapping_sub(top_whole) as f32) + (rest - top_rest)).fma(slope, offset);
                if level > floor { level } else { floor }
            });
        }
    }
}
