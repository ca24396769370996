//! Which elements feed which output: by axes, or by the tiles of a coarser grid.

use smallvec::{SmallVec, smallvec};

use super::Reduction;
use crate::Result;
use crate::array::pairing::reduced_axes;
use truesum_exact::refuse;
use truesum_plan::PerAxis;

/// Equal tiles along one axis of the input.
#[derive(Debug, Clone, Copy)]
pub(super) struct Stretch {
    /// The index of the first tile, and of its first element.
    pub first_tile: usize,
    pub first_element: usize,
    pub count: usize,
    pub len: usize,
}

/// A reduction over axes is the grid with one tile along each reduced axis, and tiles of one element
/// along the others.
pub(super) struct Partition {
    /// Stretch along each axis of the input.
    pub grid: PerAxis<usize>,
    /// The result's shape.
    pub shape: PerAxis<usize>,
    /// Along each axis: the equal tiles, then a longer last one if there is a remainder.
    stretches: PerAxis<SmallVec<[Stretch; 2]>>,
}

impl Partition {
    pub fn new(request: &Reduction<'_>, input: &[usize]) -> Result<Partition> {
        match (&request.grid, &request.axes) {
            (Some(_), Some(_)) => refuse!(Invalid, "give either axes or a shape to coarsen to, not both"),
            (Some(grid), None) => Partition::coarse(grid, input),
            (None, axes) => Partition::by_axes(axes.as_deref(), request.keepdims, input),
        }
    }

    fn by_axes(axes: Option<&[isize]>, keepdims: bool, input: &[usize]) -> Result<Partition> {
        let reduced = reduced_axes(axes, input.len())?;
        let mut partition =
            Partition { grid: PerAxis::new(), shape: PerAxis::new(), stretches: PerAxis::new() };
        for (&len, reduced) in input.iter().zip(reduced) {
            let (count, len) = if reduced { (1, len) } else { (len, 1) };
            partition.grid.push(count);
            partition.shape.extend((keepdims || !reduced).then_some(count));
            partition.stretches.push(smallvec![Stretch { first_tile: 0, first_element: 0, count, len }]);
        }
        Ok(partition)
    }

    fn coarse(grid: &[usize], input: &[usize]) -> Result<Partition> {
        if grid.len() != input.len() || grid.iter().zip(input).any(|(count, len)| !(1..=*len).contains(count))
        {
            refuse!(
                Invalid,
                "cannot coarsen {input:?} to {grid:?}: each axis needs a length from 1 to its own"
            );
        }
        let stretches = grid.iter().zip(input).map(|(&count, &whole)| {
            let (equal, last) =
                (Stretch { first_tile: 0, first_element: 0, count, len: whole / count }, count - 1);
            let first_element = last * equal.len;
            match whole % count {
                0 => smallvec![equal],
                _ => smallvec![
                    Stretch { count: last, ..equal },
                    Stretch { first_tile: last, first_element, count: 1, len: whole - first_element },
                ],
            }
        });
        Ok(Partition { grid: grid.into(), shape: grid.into(), stretches: stretches.collect() })
    }

    /// The boxes within which all tiles have one shape.
    pub fn regions(&self) -> impl Iterator<Item = PerAxis<Stretch>> {
        let count = self.stretches.iter().map(|along| along.len()).product();
        (0..count).map(|mut index: usize| {
            let pick = |along: &SmallVec<[Stretch; 2]>| {
                let tiles = along[index % along.len()];
                index /= along.len();
                tiles
            };
            self.stretches.iter().map(pick).collect()
        })
    }
}
