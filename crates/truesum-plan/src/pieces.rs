//! Cuts a loop into boxes, for work that is too large to do in one go.

use crate::{Dim, Dims, MASK, OUT, Offsets, SECOND, VALUES, reach};

/// A loop, and the length of a box along each of its axes.
pub struct Grid<'a> {
    whole: &'a [Dim],
    /// The first box. Those at the far edges may be smaller.
    pub cell: Dims,
}

impl<'a> Grid<'a> {
    pub fn whole(dims: &'a [Dim]) -> Grid<'a> {
        Grid { whole: dims, cell: Dims::from_slice(dims) }
    }

    /// Cuts the outermost axes until a box has at most `most` elements.
    pub fn at_most(dims: &'a [Dim], most: usize) -> Grid<'a> {
        let (mut grid, mut room) = (Grid::whole(dims), most);
        for dim in grid.cell.iter_mut().rev() {
            dim.len = dim.len.min(room.max(1));
            room /= dim.len;
        }
        grid
    }

    /// Halves axes until a box spans no more bytes of any array than `room` allows.
    pub fn within(mut self, room: Offsets) -> Grid<'a> {
        for slot in [VALUES, SECOND, MASK, OUT] {
            while reach(&self.cell)[slot] > room[slot].max(0) {
                let span = |dim: &&mut Dim| (dim.len - 1) * dim.step[slot].unsigned_abs();
                let widest = self.cell.iter_mut().max_by_key(span).expect("a loop has an axis");
                // Boxes along a long axis start as well aligned as the first.
                widest.len = widest.len.div_ceil(2).next_multiple_of(if widest.len > 64 { 16 } else { 1 });
            }
        }
        self
    }

    pub fn count(&self) -> usize {
        self.whole.iter().zip(&self.cell).map(|(whole, cell)| whole.len.div_ceil(cell.len)).product()
    }

    /// Each box's first offsets and its axes, in C order.
    pub fn boxes(&self) -> impl Iterator<Item = (Offsets, Dims)> {
        (0..self.count()).map(|mut index| {
            let (mut at, mut dims) = (Offsets::ZERO, self.cell.clone());
            for (dim, whole) in dims.iter_mut().zip(self.whole).rev() {
                let across = whole.len.div_ceil(dim.len);
                let first = index % across * dim.len;
                index /= across;
                at = at + whole.step * first;
                dim.len = dim.len.min(whole.len - first);
            }
            (at, dims)
        })
    }
}
