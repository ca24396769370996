//! What each family does with one tile of elements, eight lanes at a time. The twins are in
//! `kernels/families/` of `truesum-gpu`. In the bounds, u = 2^-53 and n is the number of steps in the tile.

mod dot;
mod exponentials;
mod extremum;
mod moments;
mod plain;
mod product;
mod sum;

pub use dot::{NarrowDot, WideDot};
pub use exponentials::ExponentialSum;
pub use extremum::{Extremum, Position};
pub use moments::{FromPivot, FromWholePivot, NarrowMoments, Rescaled, WideMoments};
pub use plain::{PlainNarrowSum, PlainSum, PlainWideSum};
pub use product::Product;
pub use sum::{LongSum, NarrowSum, ShortSum, WideSum};

use crate::finish::Finish;
use truesum_exact::Keying;
use truesum_simd::lanes::*;

/// The lanes that take part in a step; `None` is all of them.
pub type Keep<S> = Option<mask32x8<S>>;

/// The steps of a tile, and the positions that they stand for.
#[derive(Clone, Copy)]
pub struct Steps {
    pub count: usize,
    pub first_position: f64,
    pub position_step: f64,
}

/// The state of eight lanes within a tile.
pub trait Estimator<S: Simd>: Copy {
    type Lanes: Lanes<S>;
    type Partial: Finish<S>;

    /// Whether it reads the second array.
    const PAIRED: bool = false;

    /// `origin` is the pivot of a variance, a norm's scale, the maximum of `logsumexp`, or each lane's first position.
    fn begin(origin: f64x8<S>) -> Self;

    /// Called at most [`MAX_STEPS`](crate::kernel::MAX_STEPS) + 1 times.
    fn add(&mut self, x: Self::Lanes, y: Self::Lanes, keep: Keep<S>, keying: &Keying);

    /// Takes twice so many whole steps of one array, which `load` gives two at a time.
    #[inline(always)]
    fn add_pairs(&mut self, pairs: usize, load: impl Fn(usize) -> [Self::Lanes; 2], keying: &Keying) {
        for pair in 0..pairs {
            let [first, second] = load(pair);
            self.add(first, first, None, keying);
            self.add(second, second, None, keying);
        }
    }

    fn close(self, steps: Steps, origin: f64x8<S>) -> Self::Partial;

    /// Whether it is used enough to repay extra loops for short rows, few steps and pairs of steps. If so, it has
    /// [`Estimator::join_lanes`]; otherwise lanes are joined as partials, which costs more.
    const IS_HOT: bool = false;

    /// One state whose lane r stands for all the lanes of `rows[r]`.
    fn join_lanes(_rows: [Self; LANES]) -> Self {
        unreachable!("this family joins lanes as partials")
    }

    #[inline(always)]
    fn is_number(x: Self::Lanes, _: &Keying) -> mask32x8<S> {
        x.is_number()
    }
}
