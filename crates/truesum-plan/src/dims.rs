//! Axes that step through several arrays at once.

use std::ops::{Add, Index, IndexMut, Mul, Range, Sub};

use smallvec::SmallVec;

pub const VALUES: usize = 0;
pub const SECOND: usize = 1;
pub const MASK: usize = 2;
pub const OUT: usize = 3;

/// A byte offset into each of a job's arrays.
#[derive(Debug, Clone, Copy, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Offsets(pub [isize; 4]);

impl Offsets {
    pub const ZERO: Offsets = Offsets([0; 4]);

    #[inline]
    pub fn of(slot: usize, offset: isize) -> Offsets {
        Offsets(std::array::from_fn(|at| if at == slot { offset } else { 0 }))
    }
}

impl Index<usize> for Offsets {
    type Output = isize;

    #[inline]
    fn index(&self, slot: usize) -> &isize {
        &self.0[slot]
    }
}

impl IndexMut<usize> for Offsets {
    #[inline]
    fn index_mut(&mut self, slot: usize) -> &mut isize {
        &mut self.0[slot]
    }
}

impl Add for Offsets {
    type Output = Offsets;

    #[inline]
    fn add(self, other: Offsets) -> Offsets {
        Offsets(std::array::from_fn(|slot| self[slot] + other[slot]))
    }
}

impl Sub for Offsets {
    type Output = Offsets;

    #[inline]
    fn sub(self, other: Offsets) -> Offsets {
        Offsets(std::array::from_fn(|slot| self[slot] - other[slot]))
    }
}

impl Mul<usize> for Offsets {
    type Output = Offsets;

    #[inline]
    fn mul(self, times: usize) -> Offsets {
        Offsets(self.0.map(|offset| offset * times as isize))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Dim {
    pub len: usize,
    pub step: Offsets,
}

/// Outermost first.
pub type Dims = SmallVec<[Dim; 4]>;

impl Dim {
    pub const ONCE: Dim = Dim { len: 1, step: Offsets::ZERO };

    /// How far a step moves through the data. An axis that does not move belongs outside all others.
    #[inline]
    pub fn pace(&self) -> usize {
        (self.step[VALUES].unsigned_abs().saturating_add(self.step[SECOND].unsigned_abs())).wrapping_sub(1)
    }
}

/// Drops the axes of one element and joins those that continue each other, leaving at least one.
pub fn simplify(dims: &mut Dims) {
    dims.retain(|dim| dim.len != 1);
    dims.dedup_by(|inner, outer| {
        let continues = outer.step == inner.step * inner.len;
        if continues {
            *outer = Dim { len: outer.len * inner.len, step: inner.step };
        }
        continues
    });
    if dims.is_empty() {
        dims.push(Dim::ONCE);
    }
}

/// How far apart the furthest elements of each array start.
pub fn reach(dims: &[Dim]) -> Offsets {
    dims.iter().fold(Offsets::ZERO, |far, dim| far + Offsets(dim.step.0.map(isize::abs)) * (dim.len - 1))
}

/// The offsets of the element with this index in C order.
#[inline]
pub fn locate(dims: &[Dim], mut index: usize) -> Offsets {
    let mut at = Offsets::ZERO;
    for dim in dims[1..].iter().rev() {
        at = at + dim.step * (index % dim.len);
        index /= dim.len;
    }
    at + dims[0].step * index
}

/// Consecutive elements along the innermost axis.
#[derive(Debug, Clone, Copy)]
pub struct Run {
    /// The first one's index in C order.
    pub first: usize,
    pub at: Offsets,
    pub dim: Dim,
}

/// The runs that make up a range of indices in C order.
#[inline]
pub fn runs(dims: &[Dim], range: Range<usize>) -> impl Iterator<Item = Run> + Clone {
    let (inner, mut first) = (dims[dims.len() - 1], range.start);
    std::iter::from_fn(move || {
        (first < range.end).then(|| {
            let along = if first < inner.len { first } else { first % inner.len };
            let len = (inner.len - along).min(range.end - first);
            let run = Run { first, at: locate(dims, first), dim: Dim { len, ..inner } };
            first += len;
            run
        })
    })
}
