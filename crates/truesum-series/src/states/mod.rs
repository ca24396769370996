//! What eight lanes know of the elements that they have passed. The twins are in `kernels/series/states` of `truesum-gpu`.
//!
//! No state ever takes an element back out, so one that has left a window leaves no trace, not even in an error bound.

mod extremum;
mod moments;
mod product;
mod sum;
mod sweeps;

pub use sweeps::{Results, Run, Sweeps, sweeps_for};
use truesum_cpu::finish::Ending;
use truesum_cpu::round::Outcome;
use truesum_exact::{DType, Keying, Rule};
use truesum_simd::lanes::*;

/// A rule, with what the states need of it worked out once.
pub struct Setting {
    pub rule: Rule,
    /// The type of 64 bits that elements come in.
    pub lane: DType,
    ending: Ending,
    keying: Keying,
    min_count: f64,
}

impl Setting {
    fn new(rule: &Rule, lane: DType, min_count: usize) -> Setting {
        let keying = Rule { input: lane, ..*rule }.keying();
        Setting { rule: *rule, lane, ending: Ending::new(rule), keying, min_count: min_count as f64 }
    }
}

/// Each field of one is eight lanes of 64 bits.
trait State<S: Simd>: Copy {
    fn empty(simd: S) -> Self;

    /// Adds the lanes of `keep`.
    fn add(&mut self, x: f64x8<S>, keep: mask64x8<S>, setting: &Setting);

    /// The state of both's elements, of which `other` has `count`.
    fn join(self, other: Self, count: f64x8<S>) -> Self;

    fn finish(self, count: f64x8<S>, setting: &Setting) -> Outcome<S>;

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
