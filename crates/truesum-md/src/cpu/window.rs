//! Each thread adds to a window of its own. The amounts are whole numbers, so the windows give the same totals however many there are.

use std::ops::Range;

use super::block::{Rows, Triples};
use super::list::List;
use super::sweep::Crossings;
use crate::arithmetic::Arithmetic;

/// A thread's list, and what its pairs give to the blocks of its window.
pub struct Part<A: Arithmetic> {
    pub list: List,
    pub densities: Vec<Rows<A::Count, 1>>,
    pub forces: Vec<Triples<A::Count>>,
    pub crossings: Crossings,
}

impl<A: Arithmetic> Default for Part<A> {
    fn default() -> Self {
        Part { list: List::default(), densities: Vec::new(), forces: Vec::new(), crossings: [0; 3] }
    }
}

/// Some threads' amounts, each for consecutive blocks from a first one. That may wrap below zero.
pub struct Windows<'a, A: Arithmetic, const ROWS: usize>(Vec<(usize, &'a [Rows<A::Count, ROWS>])>);

impl<'a, A: Arithmetic, const ROWS: usize> Windows<'a, A, ROWS> {
    /// Those that hold any of these blocks, of `len` in all.
    pub fn over(
        parts: &'a [Part<A>],
        blocks: Range<usize>,
        len: usize,
        of: fn(&Part<A>) -> &[Rows<A::Count, ROWS>],
    ) -> Self {
        let laps = parts.iter().flat_map(|part| [(part, 0), (part, len)]);
        let near = laps.filter(|(part, lap)| {
            part.list.window.start < blocks.end + lap && blocks.start + lap < part.list.window.end
        });
        Windows(near.map(|(part, lap)| (part.list.window.start.wrapping_sub(lap), of(part))).collect())
    }

    #[inline(always)]
    pub fn total(&self, block: usize) -> Rows<A::Count, ROWS> {
        let mut total = Rows::default();
        for (first, amounts) in &self.0 {
            if let Some(more) = amounts.get(block.wrapping_sub(*first)) {
                let sums = total.0.as_flattened_mut().iter_mut().zip(more.0.as_flattened());
                sums.for_each(|(total, more)| *total = A::wrapping_add(*total, *more));
            }
        }
        total
    }
}
