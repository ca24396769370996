//! NumPy's rules for bringing two arrays to one shape.

use truesum_exact::{Terms, refuse};
use truesum_plan::{PerAxis, checked_len};

use crate::{DType, Error, Op, Result, View};

/// An axis from the start, which may be given from the end.
pub(crate) fn resolve(axis: isize, rank: usize) -> Result<usize> {
    let from_start = if axis < 0 { axis + rank as isize } else { axis };
    usize::try_from(from_start).ok().filter(|&at| at < rank).ok_or(Error::Axis { axis, rank })
}

/// Whether each axis is among those given. With no list, all are.
pub(crate) fn reduced_axes(axes: Option<&[isize]>, rank: usize) -> Result<PerAxis<bool>> {
    let mut reduced = PerAxis::from_elem(axes.is_none(), rank);
    for &axis in axes.unwrap_or_default() {
        if std::mem::replace(&mut reduced[resolve(axis, rank)?], true) {
            refuse!(Invalid, "axis {axis} is given twice");
        }
    }
    Ok(reduced)
}

/// A reduction's values, second array and mask, in one shape.
pub(crate) fn aligned<'a>(
    terms: Terms,
    [values, second, mask]: [Option<View<'a>>; 3],
    axes: Option<&[isize]>,
) -> Result<[Option<View<'a>>; 3]> {
    let [values, second] = match [values, second] {
        [Some(a), Some(b)] => pair(terms, &a, &b, axes)?.map(Some),
        alone => alone,
    };
    let shape = values.as_ref().map_or(&[][..], View::shape);
    checked_len(shape)?;
    let mask = match mask.map(|mask| (broadcast(&mask, shape), mask)) {
        Some((_, mask)) if mask.dtype != DType::Bool => {
            refuse!(Type, "a mask must be bool, not {}", mask.dtype)
        }
        Some((None, mask)) => {
            refuse!(Invalid, "a mask of shape {:?} does not broadcast to {shape:?}", mask.shape())
        }
        mask => mask.and_then(|(repeated, _)| repeated),
    };
    Ok([values, second, mask])
}

/// The two arrays of `dot` or `average` in one shape, as the operation pairs their elements.
pub fn paired<'a>(op: Op, [a, b]: [View<'a>; 2], axes: Option<&[isize]>) -> Result<[View<'a>; 2]> {
    pair(op.definition().terms, &a, &b, axes)
}

/// Repeats a view along new leading axes, and along those of one element.
pub(crate) fn broadcast<'a>(view: &View<'a>, shape: &[usize]) -> Option<View<'a>> {
    let added = shape.len().checked_sub(view.shape.len())?;
    let stride = |(axis, &len): (usize, &usize)| match axis.checked_sub(added) {
        Some(own) if view.shape[own] == len => Some(view.strides[own]),
        Some(own) if view.shape[own] != 1 => None,
        _ => Some(0),
    };
    let strides = shape.iter().enumerate().map(stride).collect::<Option<_>>()?;
    Some(View { shape: shape.into(), strides, ..*view })
}

/// The two arrays of `dot` or `average`, in one shape.
fn pair<'a>(terms: Terms, a: &View<'a>, b: &View<'a>, axes: Option<&[isize]>) -> Result<[View<'a>; 2]> {
    let rank = a.shape.len().max(b.shape.len());
    let (mut left, mut right) = (a.clone(), b.clone());
    match (terms, axes) {
        (Terms::Products, None) if rank > 1 => {
            refuse!(
                Invalid,
                "dot of arrays with {rank} dimensions needs an axis; it is not a matrix product"
            );
        }
        // As in `np.vecdot`: each array has the axis as its own, and that axis does not broadcast.
        (Terms::Products, None | Some([_])) if rank > 0 => {
            let axis = axes.map_or(0, |axes| axes[0]);
            let target = resolve(axis, rank)?;
            for view in [&mut left, &mut right] {
                let own = resolve(axis, view.shape.len())?;
                *view = spread(view, rank, &[own], &[target]);
            }
            if left.shape[target] != right.shape[target] {
                refuse!(Invalid, "shapes {:?} and {:?} differ along axis {axis}", a.shape(), b.shape());
            }
        }
        // As in `np.average`: weights may have just the reduced axes.
        (Terms::Weighted, Some(axes))
            if b.shape.len() == axes.len() && a.shape != b.shape && a.shape.len() == rank =>
        {
            let targets = axes.iter().map(|&axis| resolve(axis, rank)).collect::<Result<PerAxis<_>>>()?;
            if targets.iter().map(|&axis| &a.shape[axis]).eq(&b.shape) {
                right = spread(b, rank, &(0..axes.len()).collect::<PerAxis<_>>(), &targets);
            }
        }
        _ => {}
    }
    let len = |view: &View<'_>, axis: usize| {
        (axis + view.shape.len()).checked_sub(rank).map_or(1, |own| view.shape[own])
    };
    let common = |axis| if len(&left, axis) == 1 { len(&right, axis) } else { len(&left, axis) };
    let shape: PerAxis<_> = (0..rank).map(common).collect();
    checked_len(&shape)?;
    match (broadcast(&left, &shape), broadcast(&right, &shape)) {
        (Some(left), Some(right)) => Ok([left, right]),
        _ => refuse!(Invalid, "shapes {:?} and {:?} do not broadcast together", a.shape(), b.shape()),
    }
}

/// The view with `rank` axes: its axes `own` at `targets`, and the others in order at the end.
fn spread<'a>(view: &View<'a>, rank: usize, own: &[usize], targets: &[usize]) -> View<'a> {
    let mut result =
        View { shape: PerAxis::from_elem(1, rank), strides: PerAxis::from_elem(0, rank), ..*view };
    let others = (0..view.shape.len()).rev().filter(|axis| !own.contains(axis));
    let free = (0..rank).rev().filter(|axis| !targets.contains(axis));
    for (from, to) in own.iter().copied().zip(targets.iter().copied()).chain(others.zip(free)) {
        (result.shape[to], result.strides[to]) = (view.shape[from], view.strides[from]);
    }
    result
}
