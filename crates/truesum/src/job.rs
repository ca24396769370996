//! What a back end is given: a checked request, with nothing left of axes, shapes or broadcasting.

use crate::array::Memory;
use crate::op::{Family, Term};
use crate::plan::{MASK, Plan, SECOND, VALUES};
use crate::{DType, Op};

/// An array that a job reads.
#[derive(Clone, Copy)]
pub(crate) struct Operand<'a> {
    pub memory: Memory<'a>,
    pub dtype: DType,
    pub swapped: bool,
}

/// How each output is defined, apart from where the elements are.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Rule {
    pub op: Op,
    pub input: DType,
    /// For `dot` and `average`, the other factor; for `logsumexp`, the maximum; for a sum or mean, the
    /// other part of a complex number, whose NaN skips this part too.
    pub second: Option<DType>,
    pub output: DType,
    /// Set only where an input is a float.
    pub skip_nan: bool,
    pub ddof: u64,
    /// The bits of `min`'s or `max`'s initial value, in the input's type.
    pub initial: Option<u64>,
}

/// The plan's offsets stay inside the operands, and give each output its own bytes of `out`.
#[derive(Clone)]
pub(crate) struct Job<'a> {
    pub rule: Rule,
    /// Indexed by [`VALUES`], [`SECOND`] and [`MASK`].
    pub inputs: [Option<Operand<'a>>; 3],
    pub out: Memory<'a>,
    pub plan: Plan,
}

impl<'a> Job<'a> {
    pub fn values(&self) -> Operand<'a> {
        self.inputs[VALUES].expect("every job has values")
    }

    /// Whether some elements may be left out, so that the rest must be counted.
    pub fn is_masked(&self) -> bool {
        self.rule.skip_nan || self.inputs[MASK].is_some()
    }

    /// The operands that are read for each element.
    pub fn streamed(&self) -> impl Iterator<Item = (usize, Operand<'a>)> + use<'a> {
        let per_output = self.rule.second_of_each_element().is_none().then_some(SECOND);
        let present = self.inputs.into_iter().enumerate().filter_map(|(slot, input)| Some((slot, input?)));
        present.filter(move |(slot, _)| Some(*slot) != per_output)
    }
}

/// Maps an element's bits, sign-extended, to an integer key such that the wanted element has the
/// greatest key: `(bits ^ (sign & magnitude)) ^ flip`. A NaN's key is the greatest there is.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Keying {
    /// A float's bits without the sign; zero for an integer.
    pub magnitude: i64,
    /// A greater magnitude than this is a NaN.
    pub infinity: i64,
    pub flip: i64,
}

impl Rule {
    pub fn keying(&self) -> Keying {
        let below_sign = i64::MAX >> (64 - 8 * self.input.size());
        let reversed = -i64::from(matches!(self.op, Op::Min | Op::ArgMin));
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

    /// The second array's type, unless it is read only once for each output.
    pub fn second_of_each_element(&self) -> Option<DType> {
        self.second.filter(|_| self.op.family() != Family::Exponentials)
    }

    pub fn is_float_sum(&self) -> bool {
        let is_sum = matches!(self.op.family(), Family::Sum(Term::Value | Term::Magnitude));
        is_sum && self.input.is_float() && self.output.is_float()
    }

    /// Whether f32 elements, accumulated in single f64s, can usually decide the result.
    pub fn is_narrow(&self) -> bool {
        self.input.fits_f32()
            && self.second.is_none_or(DType::fits_f32)
            && self.output.size() <= 4
            && self.output.is_float()
    }
}
