//! What eight lanes know of the elements that they have passed. The twins are in `kernels/series/states` of `truesum-gpu`.
//!
//! No state ever takes an element back out, so one that has left a window leaves no trace, not even in an error bound.

mod extremum;
mod loops;
mod moments;
mod product;
mod sum;
mod sweeps;

pub use loops::sweeps_for;
pub use sweeps::{Results, Run, Sweeps};
use truesum_cpu::finish::Ending;
use truesum_cpu::round::{Outcome, encode};
use truesum_exact::{DType, Format, Keying, Ratio, Rule};
use truesum_simd::lanes::*;

/// What the states need of a rule at each step. It is small enough for a loop to keep in registers.
#[derive(Clone, Copy)]
struct Form {
    /// The type of 64 bits that elements come in.
    lane: DType,
    output: DType,
    keying: Keying,
    ratio: Ratio,
    ddof: f64,
    min_count: f64,
    skip_nan: bool,
}

impl Form {
    /// The bits of an f32 or f64 result.
    #[inline(always)]
    fn encoded<S: Simd>(self, x: f64x8<S>) -> u64x8<S> {
        if self.output == DType::F32 { encode(x, Format::F32) } else { encode(x, Format::F64) }
    }
}

struct Setting {
    rule: Rule,
    form: Form,
    ending: Ending,
}

impl Setting {
    fn new(rule: &Rule, lane: DType, min_count: usize) -> Setting {
        let (&Rule { output, skip_nan, .. }, keying) = (rule, Rule { input: lane, ..*rule }.keying());
        let form = Form {
            lane,
            output,
            keying,
            ratio: rule.definition.ratio(),
            ddof: rule.ddof as f64,
            min_count: min_count as f64,
            skip_nan,
        };
        Setting { rule: *rule, form, ending: Ending::new(rule) }
    }
}

/// Each field of one is eight lanes of 64 bits.
trait State<S: Simd>: Copy {
    fn empty(simd: S) -> Self;

    /// Adds the lanes of `keep`.
    fn add(&mut self, x: f64x8<S>, keep: mask64x8<S>, form: Form);

    /// The state of both's elements, of which `other` has `count`.
    fn join(self, other: Self, count: f64x8<S>) -> Self;

    fn finish(self, count: f64x8<S>, setting: &Setting) -> Outcome<S>;

    /// Whether it has a [glance](State::glance) for results of this form.
    #[inline(always)]
    fn glances_at(_form: Form) -> bool {
        false
    }

    /// A short finisher for ordinary data. A run in which it leaves any lane undecided is done again with the full one.
    #[inline(always)]
    fn glance(self, count: f64x8<S>, _form: Form) -> Outcome<S> {
        Outcome { bits: count.to_bits(), decided: mask64x8::splat(count.simd, false) }
    }

    /// An empty state for the elements that follow these.
    #[inline(always)]
    fn sequel(self, simd: S) -> Self {
        Self::empty(simd)
    }

    /// Joins a suffix of some elements with their [sequel](State::sequel), for finishing.
    #[inline(always)]
    fn with_sequel(self, sequel: Self, count: f64x8<S>) -> Self {
        self.join(sequel, count)
    }

    /// The same state, in the form that loses least from here on.
    #[inline(always)]
    fn tidied(self) -> Self {
        self
    }

    /// In the lanes of `mask`, takes a fresh estimate of the sum: two f64s and a bound on the rest.
    #[inline(always)]
    fn restarted(self, _mask: mask64x8<S>, _sum: [f64; 3]) -> Self {
        self
    }
}

/// Adds to a sum that no finite elements can overflow, and which is therefore the IEEE result of any others.
#[inline(always)]
fn with_special<S: Simd>(specials: f64x8<S>, x: f64x8<S>) -> f64x8<S> {
    x.mul_add(two_to(-60), specials)
}
