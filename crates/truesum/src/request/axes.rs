//! Which elements feed which output: by axes, or by the tiles of a coarser grid.

use smallvec::{SmallVec, smallvec};

use super::Reduction;
use crate::array::PerAxis;
use crate::error::refuse;
use crate::{Error, Result};

/// Equal tiles along one axis of the input.
#[derive(Debug, Clone, Copy)]
pub(super) struct Tiles {
    /// The index of the first tile, and of its first element.
    pub first_tile: usize,
    pub first_element: usize,
    pub count: usize,
    pub len: usize,
}

/// A reduction over axes is the grid with one tile along each reduced axis, and tiles of one element
/// along the others.
pub(super) struct Tiling {
    /// Tiles along each axis of the input.
    pub grid: PerAxis<usize>,
    /// The result's shape.
    pub shape: PerAxis<usize>,
    /// Along each axis: the equal tiles, then a longer last one if there is a remainder.
    stretches: PerAxis<SmallVec<[Tiles; 2]>>,
}

pub(crate) fn resolve(axis: isize, rank: usize) -> Result<usize> {
    let from_start = if axis < 0 { axis + rank as isize } else { axis };
    usize::try_from(from_start).ok().filter(|&at| at < rank).ok_or(Error::Axis { axis, rank })
}

impl Tiling {
    pub fn new(request: &Reduction<'_>, input: &[usize]) -> Result<Tiling> {
        match (&request.grid, &request.axes) {
            (Some(_), Some(_)) => refuse!(Invalid, "give either axes or a shape to coarsen to, not both"),
            (Some(grid), None) => Tiling::coarse(grid, input),
            (None, axes) => Tiling::by_axes(axes.as_deref(), request.keepdims, input),
        }
    }

    fn by_axes(axes: Option<&[isize]>, keepdims: bool, input: &[usize]) -> Result<Tiling> {
        let mut reduced = PerAxis::from_elem(axes.is_none(), input.len());
        for &axis in axes.unwrap_or_default() {
            if std::mem::replace(&mut reduced[resolve(axis, input.len())?], true) {
                refuse!(Invalid, "axis {axis} is given twice");
            }
        }
        let mut tiling = Tiling { grid: PerAxis::new(), shape: PerAxis::new(), stretches: PerAxis::new() };
        for (&len, reduced) in input.iter().zip(reduced) {
            let (count, len) = if reduced { (1, len) } else { (len, 1) };
            tiling.grid.push(count);
            tiling.shape.extend((keepdims || !reduced).then_some(count));
            tiling.stretches.push(smallvec![Tiles { first_tile: 0, first_element: 0, count, len }]);
        }
        Ok(tiling)
    }

    fn coarse(grid: &[usize], input: &[usize]) -> Result<Tiling> {
        if grid.len() != input.len() || grid.iter().zip(input).any(|(count, len)| !(1..=*len).contains(count))
        {
            refuse!(
                Invalid,
                "cannot coarsen {input:?} to {grid:?}: each axis needs a length from 1 to its own"
            );
        }
        let stretches = grid.iter().zip(input).map(|(&count, &whole)| {
            let (equal, last) =
                (Tiles { first_tile: 0, first_element: 0, count, len: whole / count }, count - 1);
            let first_element = last * equal.len;
            match whole % count {
                0 => smallvec![equal],
                _ => smallvec![
                    Tiles { count: last, ..equal },
                    Tiles { first_tile: last, first_element, count: 1, len: whole - first_element },
                ],
            }
        });
        Ok(Tiling { grid: grid.into(), shape: grid.into(), stretches: stretches.collect() })
    }

    /// The boxes within which all tiles have one shape.
    pub fn regions(&self) -> impl Iterator<Item = PerAxis<Tiles>> {
        let count = self.stretches.iter().map(|along| along.len()).product();
        (0..count).map(|mut index: usize| {
            let pick = |along: &SmallVec<[Tiles; 2]>| {
                let tiles = along[index % along.len()];
                index /= along.len();
                tiles
            };
            self.stretches.iter().map(pick).collect()
        })
    }
}
